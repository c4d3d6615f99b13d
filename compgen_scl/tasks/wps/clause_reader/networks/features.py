"""What the networks see of a story."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story, StoryClause
from compgen_scl.tasks.wps.clause_reader.grammar.text import Word, read_word
from compgen_scl.tasks.wps.clause_reader.logic.people import ResolvedStory
from compgen_scl.tasks.wps.clause_reader.networks.mentions import Mentions
from compgen_scl.tasks.wps.clause_reader.networks.templates import templates

UNKNOWN = 0
FARTHEST = 6
"""Words further than this from the quantity all share one offset on each side."""
_STEM = " (stem)"


class WordShape(IntEnum):
    FUNCTION = 0
    NAME = 1
    NUMBER = 2
    ENDS_IN_S = 3
    ENDS_IN_ED_OR_ING = 4
    OTHER = 5


class Features(NamedTuple):
    """The clauses of a batch, story after story. Each field is (clauses, words), and 0 past a clause's end."""

    present: Tensor
    word: Tensor
    stem: Tensor
    shape: Tensor
    offset: Tensor
    """From the quantity, within plus or minus FARTHEST."""
    thing: Tensor
    """Equal within a story for words that name one thing, and 0 for a word that is no container or entity."""
    elidable: Tensor
    """Whether the word repeats the question, like "pens" in "She lost 2 pens", and so could go unsaid."""
    sign: Tensor
    """One more than the `Sign` that the logic suggests for the clause, and 0 for none."""
    asks_about_name: Tensor
    clauses_to_question: Tensor

    @classmethod
    def of(cls, stories: Sequence[EncodedStory], device: torch.device) -> Features:
        clauses = [clause for story in stories for clause in story.clauses]
        return cls(*pad_sequence(clauses, batch_first=True).to(device).unbind(-1))


@dataclass(frozen=True, eq=False)
class EncodedStory:
    resolved: ResolvedStory
    clauses: tuple[Tensor, ...]
    """Each is (words, features), in the order of `Story.clauses`."""
    things: tuple[Mapping[int, str], ...]
    """What each clause could be about, by the position of its word."""

    @property
    def story(self) -> Story:
        return self.resolved.story

    @cached_property
    def candidates(self) -> tuple[tuple[str, ...], ...]:
        return tuple(tuple(things.values()) for things in self.things)

    @cached_property
    def templates(self) -> tuple[StoryClause, ...]:
        return templates(self.story)


class Vocabulary:
    """The words and stems of the training stories. Names and numbers are left out: only their shape is seen."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self.counts = dict(sorted(counts.items()))
        self._ids = {entry: i for i, entry in enumerate(self.counts, start=UNKNOWN + 1)}
        self._former_stems = _former_stems(self.counts)

    @classmethod
    def of(cls, stories: Iterable[Story]) -> Vocabulary:
        words = [word for story in stories for word in story.words + story.question.words]
        common = [word for word in words if word.amount is None and not word.is_name]
        return cls(Counter(entry for word in common for entry in _entries(word)))

    def encode(self, resolved: ResolvedStory) -> EncodedStory:
        story = resolved.story
        mentions = Mentions(story)
        things = tuple(map(mentions.things, story.clauses))
        numbers = {thing: i for i, thing in enumerate(sorted({t for named in things for t in named.values()}), start=1)}
        clauses = []
        for index, (clause, named) in enumerate(zip(story.clauses, things, strict=True)):
            to_question = len(story.quantities) - index
            of_clause = resolved.signs.get(index, -1) + 1, mentions.asks_about_name, to_question
            rows = [
                (
                    True,
                    *(self._ids.get(entry, UNKNOWN) for entry in self._known_as(word)),
                    self._shape(word),
                    max(-FARTHEST, min(FARTHEST, i - clause.anchor)),
                    numbers[named[i]] if i in named else 0,
                    to_question > 0 and i > clause.anchor and word.stem in mentions.recurring and not word.is_name,
                    *of_clause,
                )
                for i, word in enumerate(clause.words)
            ]
            clauses.append(torch.tensor(rows))
        return EncodedStory(resolved, tuple(clauses), things)

    def _known_as(self, word: Word) -> tuple[str, str]:
        text, stem = _entries(word)
        return text, self._former_stems.get(text, stem)

    def _shape(self, word: Word) -> WordShape:
        if word.amount is not None:
            return WordShape.NUMBER
        if not word.is_content:
            return WordShape.FUNCTION
        if word.is_name:
            return WordShape.NAME
        if word.lower.endswith("s"):
            return WordShape.ENDS_IN_S
        return WordShape.ENDS_IN_ED_OR_ING if word.lower.endswith(("ed", "ing")) else WordShape.OTHER


def _entries(word: Word) -> tuple[str, str]:
    return word.lower, word.stem + _STEM


def _former_stems(counts: Mapping[str, int]) -> dict[str, str]:
    """Give the stems that a saved vocabulary has for the words that today's snowballstemmer stems otherwise.

    A stem was counted once with each of its words, so the counts show which words have moved: "added" was "ad" in
    version 2, and is "add" in version 3.
    """
    stems = {word: _entries(read_word(word))[1] for word in counts if not word.endswith(_STEM)}
    unclaimed = Counter({entry: count for entry, count in counts.items() if entry.endswith(_STEM)})
    for word, stem in stems.items():
        unclaimed[stem] -= counts[word]
    moved = {}
    for word in sorted(stems, key=len, reverse=True):
        if counts[word] > -unclaimed[stems[word]]:
            continue
        spare = (stem for stem, count in unclaimed.items() if count >= counts[word])
        if fitting := [stem for stem in spare if word.startswith(stem.removesuffix(_STEM).rstrip("eiy"))]:
            moved[word] = max(fitting, key=len)
            unclaimed.update({stems[word]: counts[word], moved[word]: -counts[word]})
    return moved
