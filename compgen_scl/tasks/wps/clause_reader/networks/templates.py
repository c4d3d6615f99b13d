"""Strip a clause to what decides its role, so that a pretrained encoder's view of it does not vary with the rest."""

from __future__ import annotations

from itertools import takewhile

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story, StoryClause
from compgen_scl.tasks.wps.clause_reader.grammar.text import Word, read_word
from compgen_scl.tasks.wps.clause_reader.logic.transfers import common_subject
from compgen_scl.tasks.wps.language.function_words import DETERMINERS, looks_plural

_BEFORE_THE_NOUN = frozenset({"many", "much", "more", "of"}) | DETERMINERS
_ANY_NUMBER, _ACTOR, _ANOTHER = map(read_word, ("7", "Tom", "Sam"))


def templates(story: Story) -> tuple[StoryClause, ...]:
    """Give "Tom ate 7 at noon" for "she ate 12 of the red plums at noon", and the same for each other clause."""
    asked = story.question
    counted = {asked.words[i].stem for i in _noun_phrase(asked, frozenset({word.stem for word in story.words}))}
    return tuple(_template(clause, frozenset(counted)) for clause in story.clauses)


def _template(clause: StoryClause, counted: frozenset[str]) -> StoryClause:
    phrase = _noun_phrase(clause, counted)
    following = [word.lower for word in clause.words[clause.anchor + 1 : clause.anchor + 3]]
    end = (
        phrase.stop if phrase else clause.anchor + 1 + (2 if following == ["of", "them"] else following[:1] == ["more"])
    )
    dropped = {i for i in range(clause.anchor + 1, end) if clause.words[i].lower not in ("many", "much")}
    subject = common_subject(clause)
    dropped |= set(subject[1:])
    words: list[Word] = []
    for i, word in enumerate(clause.words):
        if i == clause.anchor:
            anchor = len(words)
        if word.amount is not None:
            words.append(_ANY_NUMBER)
        elif i not in dropped and (word.is_name or word.lower in ("he", "she") or i in subject):
            words.append(_ANOTHER if _ACTOR in words else _ACTOR)
        elif i not in dropped:
            words.append(word)
    return StoryClause(tuple(words), anchor)


def _noun_phrase(clause: StoryClause, known: frozenset[str]) -> range:
    """Find "red plums" in "12 of the red plums fell": up to a plural, or else the words that are known as nouns."""
    words = clause.words
    start = next(
        (i for i in range(clause.anchor + 1, len(words)) if words[i].lower not in _BEFORE_THE_NOUN), len(words)
    )
    run = list(takewhile(lambda i: words[i].is_content, range(start, len(words))))
    nouns = list(takewhile(lambda i: words[i].stem in known, run))
    plural = next((i for i in run if looks_plural(words[i].lower)), None)
    if plural is None or (nouns and plural not in nouns):  # "1 more toucan joins them"
        return range(start, start + len(nouns))
    return range(start, plural + 1)
