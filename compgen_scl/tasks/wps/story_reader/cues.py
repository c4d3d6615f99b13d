"""What the form of a story shows: which numbers compare, and which words come back. No verb or noun is listed.

These are only cues. The lexicon and the encoder are told of them, and learn what each is worth.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import dropwhile, pairwise, takewhile

from compgen_scl.tasks.wps.language.function_words import (
    AUXILIARIES,
    DISTRIBUTIVES,
    FUNCTION_WORDS,
    HAVE,
    OBJECT_PRONOUNS,
    SUBJECT_PRONOUNS,
    looks_plural,
)
from compgen_scl.tasks.wps.language.stems import stem_of
from compgen_scl.tasks.wps.language.tokens import CURRENCIES
from compgen_scl.tasks.wps.story_reader.passage import (
    Number,
    Passage,
    Token,
    Tokens,
    clause_around,
    lower,
    numbers_in,
    question_word,
)

_PAUSES = frozenset({".", "?", ",", "and", "but", "who", "which", "how", "#"})
_FEWER = frozenset({"fewer", "less"})
_MORE_OR_FEWER = _FEWER | {"more"}
_STAND_INS = frozenset({"them", "those", "these"})
_MONEY = "dollars"
_REACH = 4


class Cue(IntEnum):
    """What may be noticed of the clause of a number, or of the question."""

    GAP = 0
    """It is the 4 of "4 more than Ann"."""
    FACTOR = 1
    """It is the 3 of "3 times as many"."""
    DISTRIBUTES = 2
    """It has a word such as "each"."""
    COUNTS_UNITS = 3
    """It counts boxes, and the story also speaks of a single box."""
    NAMES_A_UNIT = 4
    """It speaks of that single box."""
    STANDARD_OF_THE_QUESTION = 5
    """It names what follows the question's "than"."""
    SUBJECT_OF_THE_QUESTION = 6
    """The question has a "than", and it does not name what follows."""
    STANDARD_OF_A_COMPARISON = 7
    SUBJECT_OF_A_COMPARISON = 8
    """These two are the same, for a comparison that the story tells."""
    COUNTS_WHAT_IS_ASKED = 9
    COUNTS_SOMETHING_ELSE = 10
    COUNTS_LIKE_A_RATE = 11
    """It counts what another number does, whose clause distributes."""
    PICKED_OUT = 12
    """It has a word of the question's that some other number's clause lacks."""
    PASSED_OVER = 13
    """It has no such word, though another clause has."""


class Cues:
    def __init__(self, passage: Passage) -> None:
        self._passage = passage
        self._question = passage.question[question_word(passage.question) :]
        self._clauses, self._following = {}, {}
        self.nouns: dict[Number, str | None] = {}
        """What each number is said to count: "pears" in both "4 pears" and "4 of the pears"."""
        for sentence in passage.sentences:
            for at, token in enumerate(sentence):
                if isinstance(token, Number):
                    is_money = at > 0 and sentence[at - 1] in CURRENCIES
                    self._clauses[token] = clause_around(sentence, at)
                    self._following[token] = after = sentence[at + 1 :]
                    is_part = after[:1] == ("of",) and after[1:2] != ("them",)
                    self.nouns[token] = _MONEY if is_money else counted_noun(after[2:] if is_part else after)
        compared = [comparison for sentence in passage.sentences for comparison in _comparisons(sentence)]
        self.comparisons = {number: cue for number, cue, _ in compared}
        """The numbers that are a GAP or a FACTOR."""
        self.directions = {number: word == "more" for number, _, word in compared if word in _MORE_OR_FEWER}
        """For a gap that is told with "more", "fewer" or "less": whether it is "more"."""
        question = list(map(lower, self._question))
        self.asks_than = "than" in question
        self.asks_did = "did" in question and HAVE.isdisjoint(question)
        """Whether it asks what was done, and not what was had."""
        self.asks_comparatively = "difference" in question or any(map(_looks_comparative, question[:_REACH]))

    @cached_property
    def standards(self) -> set[str]:
        """The stems of what something is compared with: "Ann" in both "4 more than Ann" and "as many as Ann"."""
        found = set()
        for sentence in [self._question] if self.asks_than else self._passage.sentences:
            words = list(map(lower, sentence))
            for at, word in enumerate(words):
                if word == "than" or (word == "as" and "as" in words[:at]):
                    standard = takewhile(lambda later: later not in _PAUSES, words[at + 1 :])
                    found |= _stems(standard) - _stems(words[:at])
        return found

    @cached_property
    def units(self) -> set[str]:
        """The stems that come in both the singular and the plural, as the unit of a rate does: "4 boxes; each box"."""
        words = set(filter(_is_content, map(lower, self._passage.tokens)))
        plurals = {word: {f"{word}s", f"{word}es", f"{word[:-1]}ies", f"{word[:-1]}ves"} & words for word in words}
        return {stem_of(form) for word, forms in plurals.items() if forms for form in (word, *forms)}

    @cached_property
    def nests_units(self) -> bool:
        """Whether two nouns are each counted, and spoken of singly too."""
        return len({noun for noun in self.nouns.values() if noun and stem_of(noun) in self.units}) > 1

    @cached_property
    def keys(self) -> dict[Number, set[str]]:
        """For each number, the stems of its clause that the question has, and that some other clause lacks."""
        asked = {stem_of(word) for word in map(lower, self._question) if _is_content(word)}
        echoes = {number: _stems(clause) & asked for number, clause in self._clauses.items()}
        for first, second, shared in self._lists():
            echoes[first] |= _stems(shared) & asked
            echoes[second] |= _stems(shared) & asked
        return {number: stems - asked.intersection(*echoes.values()) for number, stems in echoes.items()}

    def _lists(self) -> Iterator[tuple[Number, Number, Tokens]]:
        """Find the two numbers of "Bo has 5 red pears and 3 figs in a bag", and the words that go with both."""
        for sentence in self._passage.sentences:
            for first, second in pairwise(numbers_in(sentence)):
                one, other = self._clauses[first], self._clauses[second]
                if other[0] == second and self.nouns[first] == lower(one[-1]) and (noun := self.nouns[second]):
                    trailing = list(dropwhile(noun.__ne__, map(lower, other)))[1:]
                    yield first, second, (*one[: one.index(first)], *trailing)

    @cached_property
    def leaning(self) -> set[Number]:
        """The numbers that leave their noun to an earlier one, as in "gave 4 away" and "4 of them"."""
        found = set()
        for number, after in self._following.items():
            first, second, *_ = *map(lower, after[:2]), "", ""
            is_bare = second in _STAND_INS if first == "of" else first != "more" and not _is_content(first)
            if is_bare and not self.nouns[number]:
                found.add(number)
        return found

    @cached_property
    def of_anchors(self) -> list[list[Cue]]:
        """The cues of each number, and then those of the question."""
        told = [[*self._of_clause(self._clauses[n], self.nouns[n]), *self._of_number(n)] for n in self._passage.numbers]
        return [*told, list(self._of_clause(self._question, self._asked_noun))]

    @cached_property
    def _asked_noun(self) -> str | None:
        return _MONEY if "money" in self._question[:_REACH] else counted_noun(self._question[2:])

    def _of_clause(self, clause: Tokens, noun: str | None) -> Iterator[Cue]:
        if _distributes(clause):
            yield Cue.DISTRIBUTES
        if noun and stem_of(noun) in self.units:
            yield Cue.COUNTS_UNITS
        if _stems(token for token in clause if not looks_plural(lower(token))) & self.units:
            yield Cue.NAMES_A_UNIT
        is_standard = bool(_stems(clause) & self.standards)
        if self.asks_than:
            yield Cue.STANDARD_OF_THE_QUESTION if is_standard else Cue.SUBJECT_OF_THE_QUESTION
        elif self.comparisons and self.comparisons.keys().isdisjoint(clause):
            yield Cue.STANDARD_OF_A_COMPARISON if is_standard else Cue.SUBJECT_OF_A_COMPARISON

    def _of_number(self, number: Number) -> Iterator[Cue]:
        noun = self.nouns[number]
        if number in self.comparisons:
            yield self.comparisons[number]
        if noun and self._asked_noun:
            yield Cue.COUNTS_WHAT_IS_ASKED if noun == self._asked_noun else Cue.COUNTS_SOMETHING_ELSE
        alike = (other for other, counted in self.nouns.items() if noun and counted == noun and other != number)
        if any(_distributes(self._clauses[other]) for other in alike):
            yield Cue.COUNTS_LIKE_A_RATE
        if any(self.keys.values()):
            yield Cue.PICKED_OUT if self.keys[number] else Cue.PASSED_OVER


cues_of = lru_cache(maxsize=16_384)(Cues)


def counted_noun(following: Tokens) -> str | None:
    """Find "pears" in the words after a number, or after "how many": "more red pears"."""
    words = (lower(token) for token in following[:3] if token not in _MORE_OR_FEWER)
    return next(filter(looks_plural, takewhile(_is_content, words)), None)


def _stems(tokens: Iterable[Token]) -> set[str]:
    """Give the stems of the words that could stand for someone or something."""
    words = map(lower, tokens)
    return {stem_of(word) for word in words if _is_content(word) or word in SUBJECT_PRONOUNS | OBJECT_PRONOUNS}


def _is_content(word: str) -> bool:
    return (word.replace("-", "").isalpha() and word not in FUNCTION_WORDS) or word in ("first", "last")


def _distributes(clause: Tokens) -> bool:
    """Find "each box" or "per box", "5 miles a day", and "boxes of 8". In "each of the 8 tents", 8 is no rate."""
    words = ["", *map(lower, clause), ""]
    return any(
        (word in DISTRIBUTIVES and after != "of")
        or (word in ("a", "an") and (before == "#" or looks_plural(before)))
        or (word == "of" and after == "#" and looks_plural(before))
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
    )


def _comparisons(sentence: Tokens) -> Iterator[tuple[Number, Cue, str]]:
    """Give each number that compares, whether it is a gap or a factor, and the word that shows it."""
    words = list(map(lower, sentence))
    for at, number in enumerate(sentence):
        if not isinstance(number, Number):
            continue
        rest = list(takewhile("how".__ne__, words[at + 1 :]))
        near = list(takewhile(lambda word: word not in _PAUSES | AUXILIARIES, rest[:_REACH]))
        comparatives = sorted(filter(_looks_comparative, near), key=lambda word: word not in _MORE_OR_FEWER)
        if near[:1] == ["times"] and {"as", "the", "than"} & set(near[1:]):
            yield number, Cue.FACTOR, "times"
        elif comparatives and ("than" in rest or comparatives[0] in _FEWER):
            yield number, Cue.GAP, comparatives[0]


def _looks_comparative(word: str) -> bool:
    return word in _MORE_OR_FEWER or (word.endswith("er") and _is_content(word))
