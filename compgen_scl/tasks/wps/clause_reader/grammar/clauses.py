"""Give each quantity, and the question, a clause of its own.

The networks read one clause at a time. A clause looks the same however many others the story has,
which is what lets a reading learned from one update carry over to many.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import accumulate

from compgen_scl.tasks.wps.clause_reader.grammar.ellipsis import completed
from compgen_scl.tasks.wps.clause_reader.grammar.phrases import cut_into_phrases
from compgen_scl.tasks.wps.clause_reader.grammar.question import separate_question
from compgen_scl.tasks.wps.clause_reader.grammar.text import Sentence, read_sentences, read_word
from compgen_scl.tasks.wps.problems import fixed_point

_REACH = 16
"""How many words on each side of its quantity a clause keeps."""


@dataclass(frozen=True)
class StoryClause:
    words: Sentence
    anchor: int
    """The position of the quantity, or of the question word that stands for the unknown one."""

    @property
    def amount(self) -> Fraction:
        amount = self.words[self.anchor].amount
        assert amount is not None
        return amount


@dataclass(frozen=True)
class Story:
    quantities: tuple[StoryClause, ...]
    """In the order told."""
    question: StoryClause
    words: Sentence
    """Everything that is told outside the question, without its punctuation and the conjunctions between phrases."""
    has_question: bool = True
    """If not, `question` is a lone question mark."""

    @property
    def clauses(self) -> tuple[StoryClause, ...]:
        return *self.quantities, self.question

    @cached_property
    def amounts(self) -> tuple[int, ...]:
        """In fixed point."""
        return tuple(fixed_point(clause.amount) for clause in self.quantities)


@lru_cache(maxsize=16_384)
def read_story(text: str) -> Story:
    sentences, asked = separate_question(list(read_sentences(text)))
    told = [cut_into_phrases(sentence) for sentence in sentences]
    whole = [phrase for phrases in told for phrase in completed(phrases)]
    quantities = tuple(_clause(phrase.words, phrase.anchor) for phrase in whole if phrase.anchor is not None)
    question = _clause(asked.words, asked.anchor) if asked else StoryClause((read_word("?"),), 0)
    words = tuple(word for phrases in told for phrase in phrases for word in phrase.words)
    return Story(quantities, question, words, has_question=asked is not None)


def without_clauses(story: Story) -> Story:
    """Show each quantity the whole problem, as the paper does."""
    words = tuple(word for clause in story.clauses for word in clause.words)
    offsets = accumulate((len(clause.words) for clause in story.clauses), initial=0)
    *quantities, question = (
        replace(clause, words=words, anchor=offset + clause.anchor)
        for offset, clause in zip(offsets, story.clauses, strict=False)
    )
    return replace(story, quantities=tuple(quantities), question=question)


def _clause(words: Sentence, anchor: int) -> StoryClause:
    first = max(0, anchor - _REACH)
    return StoryClause(words[first : anchor + 1 + _REACH], anchor - first)
