"""Find the names and pronouns of a story, as the facts that `people.scl` takes. Only their form tells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, groupby, pairwise, takewhile

from compgen_scl.engine import Fact
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story, StoryClause
from compgen_scl.tasks.wps.clause_reader.grammar.text import Sentence, Word
from compgen_scl.tasks.wps.clause_reader.logic.relations import Pronoun
from compgen_scl.tasks.wps.language.function_words import DETERMINERS, MONTHS, SUBJECT_PRONOUNS

_PRONOUNS = {
    **dict.fromkeys(("he", "him", "his"), Pronoun.HE),
    **dict.fromkeys(("she", "her"), Pronoun.SHE),
    **dict.fromkeys(("they", "them", "their"), Pronoun.THEY),
}
_SPEAKERS = {"i": "i", "me": "i", "my": "i", "we": "we", "us": "we", "our": "we", "you": "you", "your": "you"}
_TITLES = {"mr.": Pronoun.HE, "mrs.": Pronoun.SHE, "ms.": Pronoun.SHE, "miss": Pronoun.SHE}
_BEFORE_A_TIME_OR_PLACE = frozenset({"on", "in", "at", "during", "last", "next", "every", "this", "until"})
_FILLERS = frozenset({"$", "another", "back"})

Suggestion = Callable[[str], Pronoun | None]
"""Gives the pronoun that a name suggests, if it is clear."""


@dataclass(frozen=True)
class _Mention:
    position: int
    last: int
    person: str | None = None
    pronoun: Pronoun | None = None


class Persons:
    def __init__(self, story: Story, suggest: Suggestion) -> None:
        words = story.words + story.question.words
        self._counts = Counter(word.stem for word in words)
        pairs = [pair for clause in story.clauses for pair in pairwise(clause.words)]
        counted = {b.stem for a, b in pairs if a.amount is not None or a.lower == "many"}
        self._is_name = lambda word: word.is_name and word.stem not in counted
        titled = {(a.lower, b.stem) for a, b in pairwise(words) if a.lower in _TITLES}
        self._shared_surnames = {stem for stem, count in Counter(stem for _, stem in titled).items() if count > 1}
        self._suggest = suggest

        self.names: list[Sentence] = []
        """How each person is first called, by their number."""
        self.pronouns: dict[tuple[int, int], tuple[Pronoun, bool]] = {}
        """By clause and position, each pronoun that a name could replace, and whether it acts."""
        self._numbers: dict[str, int] = {}
        self.facts = tuple(dict.fromkeys(self._facts(story)))

    def _facts(self, story: Story) -> Iterator[Fact]:
        first = story.clauses[0]
        opening = tuple(takewhile(lambda word: word.amount is None, story.words))
        opening = opening[: max(0, len(opening) - first.anchor)]
        for c, clause in enumerate([StoryClause(opening, len(opening)), *story.clauses]):
            yield from self._clause_facts(c, clause, is_question=clause is story.question)
        yield "question", (len(story.clauses),)
        for who, name in enumerate(self.names):
            if name[0].lower in _SPEAKERS:
                yield "speaker", (who,)
            elif (suggested := _TITLES.get(name[0].lower, self._suggest(name[0].text))) is not None:
                yield "unlike", (who, (Pronoun.SHE if suggested == Pronoun.HE else Pronoun.HE).value)

    def _clause_facts(self, c: int, clause: StoryClause, is_question: bool) -> Iterator[Fact]:
        mentions = sorted(self._mentions(clause.words), key=lambda mention: mention.position)
        lead = len(clause.words) if is_question else clause.anchor
        parties = _from_the_subject(mentions, clause.words, lead)
        first = next((mention for mention in parties if mention.position < lead), None)
        acts = first is not None and _is_subject(first, clause.words[:lead])
        if _acts_on_someone(parties, clause.words, lead):
            yield "acted_on", (c,)
        has_name = any(mention.person for mention in mentions)
        for mention in mentions:
            is_actor = acts and mention is first
            if mention.person is not None:
                who = self._number(mention, clause.words)
                yield from [("names", (c, who)), ("acts", (c, who))][: 1 + is_actor]
            elif mention.pronoun is not None and is_actor:
                self.pronouns[c, mention.position] = mention.pronoun, True
                yield from [("pronoun", (c, mention.pronoun.value)), ("pronoun_acts", (c, mention.pronoun.value))]
            elif mention.pronoun is not None and _is_object(mention, clause.words):
                self.pronouns[c, mention.position] = mention.pronoun, False
                yield "pronoun", (c, mention.pronoun.value)
            # In "Ann sold her hens" and "after Bo ate, he had 3", the pronoun is just the name again.
            elif mention.pronoun is not None and mention.pronoun != Pronoun.THEY and not has_name:
                yield "pronoun", (c, mention.pronoun.value)

    def _mentions(self, words: Sentence) -> Iterator[_Mention]:
        for is_name, group in groupby(range(len(words)), key=lambda i: self._is_name(words[i])):
            run = list(group)
            before = words[run[0] - 1].lower if run[0] else ""
            if not is_name:
                yield from (_Mention(i, i, _SPEAKERS[w]) for i in run if (w := words[i].lower) in _SPEAKERS)
                yield from (_Mention(i, i, None, _PRONOUNS[w]) for i in run if (w := words[i].lower) in _PRONOUNS)
            elif not _is_time_or_place(before, words[run[0]]) or len(run) > 1 or _follows(words, run[-1]) == "'s":
                # Of "Yesterday Ann" or "Ann Smith", the name is the part that the story uses most.
                i = max(run, key=lambda i: (self._counts[words[i].stem], i))
                title = before if words[i].stem in self._shared_surnames else ""
                yield _Mention(i, run[-1], title + words[i].stem)

    def _number(self, mention: _Mention, words: Sentence) -> int:
        assert mention.person is not None
        if mention.person not in self._numbers:
            self._numbers[mention.person] = len(self.names)
            has_title = mention.position > 0 and words[mention.position - 1].lower in _TITLES
            self.names.append(words[mention.position - has_title : mention.position + 1])
        return self._numbers[mention.person]


def _is_time_or_place(before: str, name: Word) -> bool:
    return before in _BEFORE_A_TIME_OR_PLACE or (name.lower in MONTHS and before in ("by", "since", "before", "after"))


def _from_the_subject(mentions: list[_Mention], words: Sentence, lead: int) -> list[_Mention]:
    """Drop the "his" of "For his birthday he got 5" and the name of "For Easter he got 5", who are no parties to it."""

    def sets_the_scene(mention: _Mention) -> bool:
        is_owner = mention.pronoun is not None and _is_possessive(mention, words)
        return is_owner or (mention.position == 1 and words[0].lower == "for")

    rest = list(dropwhile(sets_the_scene, mentions))
    return rest if rest and rest[0].position < lead and _is_subject(rest[0], words[:lead]) else mentions


def _is_subject(mention: _Mention, lead: Sentence) -> bool:
    word = lead[mention.position].lower
    if word in _PRONOUNS or word in _SPEAKERS:
        return word in SUBJECT_PRONOUNS
    following = [word.lower for word in lead[mention.last + 1 :] if word.lower not in _FILLERS]
    return bool(following) and following[0] not in DETERMINERS


def _acts_on_someone(mentions: list[_Mention], words: Sentence, lead: int) -> bool:
    """`lead` is how many of the words come before the number."""
    persons = [mention for mention in mentions if mention.pronoun != Pronoun.THEY or mention.position < lead]
    if not persons or not lead:
        return False
    first = persons[0]
    if first.position >= lead:
        return any(words[person.position - 1].lower in ("to", "from") for person in persons)
    if _is_subject(first, words[:lead]):
        return len(persons) > 1
    # "Her aunt ate 3 of her figs" only says whose aunt, and whose figs.
    return not all(_is_possessive(person, words) for person in persons)


def _is_object(mention: _Mention, words: Sentence) -> bool:
    word = words[mention.position].lower
    if word == "her":
        return mention.position + 1 == len(words) or not words[mention.position + 1].is_content
    return word == "him" or (word == "them" and words[mention.position - 1].lower != "of")


def _is_possessive(mention: _Mention, words: Sentence) -> bool:
    is_determiner = words[mention.position].lower in DETERMINERS and not _is_object(mention, words)
    return is_determiner or _follows(words, mention.last) == "'s"


def _follows(words: Sentence, position: int) -> str:
    return words[position + 1].lower if position + 1 < len(words) else ""
