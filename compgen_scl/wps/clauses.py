"""Give each quantity, and the question, a clause of its own.

The networks read one clause at a time. A clause looks the same however many others the story has,
which is what lets a reading learned from one update carry over to many.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

from compgen_scl.wps.problems import fixed_point
from compgen_scl.wps.text import Sentence, read_sentences, read_word

SUBJECT_PRONOUNS = frozenset({"he", "she", "they", "we", "i", "you"})
DETERMINERS = frozenset({"a", "an", "the", "his", "her", "their", "its", "my", "our", "your", "'s"})

_QUESTION_WORDS = frozenset({"how", "what"})
_JOINS = frozenset({",", ";", ":", "and", "but", "then", "so", "if", "while", "when", "because", "since", "until"})
_WEAK_JOINS = frozenset({"after", "before", "to", "that", "with"}) | SUBJECT_PRONOUNS
_AUXILIARIES = frozenset({"is", "are", "was", "were", "has", "have", "had", "get", "got", "will"})
_REACH = 16
"""How many words on each side of its quantity a clause keeps."""


@dataclass(frozen=True)
class Clause:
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
    quantities: tuple[Clause, ...]
    """In the order told."""
    question: Clause
    words: Sentence
    """Everything that is told outside the question."""

    @property
    def clauses(self) -> tuple[Clause, ...]:
        return *self.quantities, self.question

    @cached_property
    def amounts(self) -> tuple[int, ...]:
        """In fixed point."""
        return tuple(fixed_point(clause.amount) for clause in self.quantities)


_UNSAID = Clause((read_word("?"),), 0)


@lru_cache(maxsize=16_384)
def read_story(text: str) -> Story:
    sentences = list(read_sentences(text)) or [()]
    asking = max(range(len(sentences)), key=lambda i: (_question_signs(sentences[i]), i))
    before, question, after = _isolate_question(sentences[asking])
    told = [*sentences[:asking], before, after, *sentences[asking + 1 :]]
    quantities = tuple(clause for sentence in told for clause in _quantity_clauses(sentence))
    return Story(quantities, question, tuple(word for sentence in told for word in sentence))


def without_clauses(story: Story) -> Story:
    """Show each quantity the whole problem, as the paper does."""
    words = tuple(word for clause in story.clauses for word in clause.words)
    starts = accumulate((len(clause.words) for clause in story.clauses), initial=0)
    *quantities, question = (Clause(words, start + c.anchor) for start, c in zip(starts, story.clauses, strict=False))
    return Story(tuple(quantities), question, story.words)


def _question_signs(sentence: Sentence) -> tuple[bool, bool]:
    words = {word.lower for word in sentence}
    return "?" in words, "how" in words


def _isolate_question(sentence: Sentence) -> tuple[Sentence, Clause, Sentence]:
    """Split "If he had 5, how many must he buy to have 8?" into what is told before, asked, and told after."""
    asking = [i for i, word in enumerate(sentence) if word.lower in _QUESTION_WORDS]
    anchor = max(asking, key=lambda i: (sentence[i].lower == "how", i), default=None)
    if anchor is None:  # "Find the number left."
        return ((), _clause(sentence, 0), ()) if sentence and not _amounts_at(sentence) else (sentence, _UNSAID, ())
    # A capital shows where the question starts when the full stop is missing.
    start = anchor if sentence[anchor].text.istitle() or _amounts_at(sentence[:anchor]) else 0
    later = [i for i in _amounts_at(sentence) if i > anchor]
    end = _cut(sentence, anchor, later[0]) if later else len(sentence)
    return sentence[:start], _clause(sentence[start:end], anchor - start), sentence[end:]


def _quantity_clauses(sentence: Sentence) -> Iterator[Clause]:
    amounts = _amounts_at(sentence)
    cuts = [0, *(_cut(sentence, left, right) for left, right in pairwise(amounts)), len(sentence)]
    joins = [i for i, word in enumerate(sentence) if word.lower in _JOINS]
    previous: Sentence = ()
    for amount, (first, last) in zip(amounts, pairwise(cuts), strict=False):
        start = max([first, *(i + 1 for i in joins if i < amount)])
        end = min([last, *(i for i in joins if i > amount)])
        lead, rest = sentence[start:amount], sentence[amount:end]
        if _lacks_verb(lead, rest):  # "Ann sold 3 cakes and | 4 pies"
            lead = previous or tuple(word for word in sentence[first:amount] if word.lower not in _JOINS)
        elif _lacks_subject(lead):  # "Ann sold 3 cakes and | ate 2"
            lead = _subject(previous or sentence[:start]) + lead
        previous = lead
        yield _clause(lead + rest, len(lead))


def _lacks_verb(lead: Sentence, rest: Sentence) -> bool:
    follows = any(word.lower in _AUXILIARIES or word.lower.endswith("ed") for word in rest[:4])
    return not follows and not any(word.text.isalpha() for word in lead)


def _lacks_subject(lead: Sentence) -> bool:
    return bool(lead) and not _subject(lead) and not any(word.lower in DETERMINERS | {"there"} for word in lead[:1])


def _subject(words: Sentence) -> Sentence:
    return tuple(word for word in words if word.is_name or word.lower in SUBJECT_PRONOUNS)[:1]


def _cut(sentence: Sentence, left: int, right: int) -> int:
    """Choose where the clause of the word at `right` starts, somewhere after `left`."""
    for joins in _JOINS, _WEAK_JOINS:
        if found := [i for i in range(left + 1, right) if sentence[i].lower in joins]:
            return found[-1]
    return right - (right - 1 > left and sentence[right - 1].text == "$")


def _amounts_at(sentence: Sentence) -> list[int]:
    return [i for i, word in enumerate(sentence) if word.amount is not None]


def _clause(words: Sentence, anchor: int) -> Clause:
    """Trim the edges, so that a clause reads the same wherever it stood in its sentence."""
    start, end = max(0, anchor - _REACH), min(len(words), anchor + 1 + _REACH)
    while end > anchor + 1 and (words[end - 1].lower in _JOINS or words[end - 1].text in ".?!"):
        end -= 1
    return Clause(words[start:end], anchor - start)
