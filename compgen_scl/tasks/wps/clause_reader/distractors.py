"""Make distractors from the training stories themselves.

Few real problems hold an irrelevant quantity, so their answers say almost nothing about containers and entities.
A clause that is copied with another name or noun leaves the answer as it was, and the only way to explain that
answer is to notice what the copy names.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from random import Random

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story, StoryClause
from compgen_scl.tasks.wps.clause_reader.grammar.text import Sentence, Word, read_word
from compgen_scl.tasks.wps.language.function_words import DETERMINERS, SUBJECT_PRONOUNS, looks_plural

_LABEL_SHARE = 0.1
_KIND_SHARE = 0.15

Finder = Callable[[StoryClause, Story], list[int]]
"""Gives the positions in a quantity's clause of one phrase that ties it to the question."""


def _counted_noun(clause: StoryClause, story: Story) -> list[int]:
    """Find "toy cars" in "12 more toy cars", if the question counts them too."""
    asked = {story.question.words[i].stem for i in _phrase_after_anchor(story.question)}
    return list(takewhile(lambda i: clause.words[i].stem in asked, _phrase_after_anchor(clause)))


def _person(clause: StoryClause, story: Story) -> list[int]:
    """Find the person whom the question names, or else a pronoun in their place."""
    counted = _phrase_after_anchor(story.question)
    asked = {word.stem for i, word in enumerate(story.question.words) if word.is_name and i not in counted}
    asked &= {word.stem for word in story.words}
    named = [i for i, word in enumerate(clause.words) if word.is_name and word.stem in asked]
    pronouns = [i for i, word in enumerate(clause.words[: clause.anchor]) if word.lower in SUBJECT_PRONOUNS]
    found = named or pronouns
    return found if len(asked) == len(found) == 1 else []


def _place(clause: StoryClause, story: Story) -> list[int]:
    """Find "jar" in "7 eggs in a jar", if the question speaks of the jar too."""
    asked = {story.question.words[i].stem for i in _after_determiners(story.question)}
    found = [i for i in _after_determiners(clause) if clause.words[i].stem in asked]
    return found if len(asked) == len(found) == 1 and found[0] not in _phrase_after_anchor(clause) else []


def _phrase_after_anchor(clause: StoryClause) -> list[int]:
    rest = range(clause.anchor + 1, len(clause.words))
    fillers = {"many", "much", "more", "of"} | DETERMINERS
    start = next((i for i in rest if clause.words[i].lower not in fillers), rest.stop)
    return list(takewhile(lambda i: clause.words[i].is_content, range(start, rest.stop)))


def _after_determiners(clause: StoryClause) -> list[int]:
    words = clause.words
    return [i for i in range(1, len(words)) if words[i].is_content and words[i - 1].lower in {"a", "an", "the"}]


def _kind(clause: StoryClause) -> Word | None:
    """Find "toy" in "12 toy cars"."""
    phrase = [clause.words[i] for i in _phrase_after_anchor(clause)[:2]]
    return phrase[0] if [looks_plural(word.lower) for word in phrase] == [False, True] else None


def _qualified(clause: StoryClause, kind: Word) -> StoryClause:
    noun = _phrase_after_anchor(clause)[0]
    return StoryClause((*clause.words[:noun], kind, *clause.words[noun:]), clause.anchor)


class Distractors:
    def __init__(self, stories: Sequence[Story], random: Random) -> None:
        self._random = random
        self._numbers = [clause.words[clause.anchor] for story in stories for clause in story.quantities]
        self._phrases: dict[Finder, list[Sentence]] = {
            find: [
                phrase
                for story in stories
                for clause in story.quantities
                if (phrase := tuple(clause.words[i] for i in find(clause, story)))
                and phrase[0].lower not in SUBJECT_PRONOUNS
            ]
            for find in (_counted_noun, _person, _place)
        }
        kinds = (_kind(clause) for story in stories for clause in story.quantities)
        self._kinds = list(dict.fromkeys(filter(None, kinds)))

    def add_to(self, story: Story) -> Story:
        """Give the story with one more quantity, which is irrelevant, or as it is if no clause can be copied."""
        choices = [
            (clause, found, phrases)
            for clause in story.quantities
            for find, phrases in self._phrases.items()
            if phrases and (found := find(clause, story))
        ]
        draw = self._random.random()
        if draw < _LABEL_SHARE:
            return self._with_label(story)
        if draw < _LABEL_SHARE + _KIND_SHARE and (told_apart := self._with_kinds(story)):
            return told_apart
        if not choices:
            return story
        clause, found, phrases = self._random.choice(choices)
        used = {word.stem for word in story.words + story.question.words}
        draws = (self._random.choice(phrases) for _ in range(10))
        phrase = next((phrase for phrase in draws if used.isdisjoint(word.stem for word in phrase)), None)
        if phrase is None:
            return story

        words = list(clause.words)
        words[clause.anchor] = self._random.choice(self._numbers)
        words[found[0] : found[-1] + 1] = phrase
        anchor = clause.anchor + (len(words) - len(clause.words) if found[0] < clause.anchor else 0)
        return self._with(story, StoryClause(tuple(words), anchor))

    def _with_label(self, story: Story) -> Story:
        """Add a number that labels a noun and counts nothing, as in "on day 3" or "Ann lives in room 12"."""
        used = {word.stem for word in story.words + story.question.words}
        nouns = [phrase for phrase in self._phrases[_place] + self._phrases[_person][::8] if phrase[0].stem not in used]
        if not nouns or not story.quantities:
            return story
        clause = self._random.choice(story.quantities)
        lead = self._random.choice([(), clause.words[: clause.anchor]])
        words = (*lead, read_word(self._random.choice(("on", "in", "at"))), *self._random.choice(nouns))
        return self._with(story, StoryClause((*words, self._random.choice(self._numbers)), len(words)))

    def _with_kinds(self, story: Story) -> Story | None:
        """Make the story's "pens" into "red pens", and add some "blue pens"."""
        counted = [clause for clause in story.quantities if len(_counted_noun(clause, story)) == 1]
        if len(self._kinds) < 2 or not counted or len(_phrase_after_anchor(story.question)) != 1:
            return None
        asked, other = self._random.sample(self._kinds, 2)
        copy = self._random.choice(counted)
        words = (*copy.words[: copy.anchor], self._random.choice(self._numbers), *copy.words[copy.anchor + 1 :])
        quantities = tuple(_qualified(clause, asked) if clause in counted else clause for clause in story.quantities)
        story = replace(
            story, quantities=quantities, question=_qualified(story.question, asked), words=(*story.words, asked)
        )
        return self._with(story, _qualified(StoryClause(words, copy.anchor), other))

    def _with(self, story: Story, clause: StoryClause) -> Story:
        quantities = list(story.quantities)
        quantities.insert(self._random.randint(0, len(quantities)), clause)
        return replace(story, quantities=tuple(quantities))
