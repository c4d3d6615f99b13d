"""A problem as the story reader takes it: sentences of words and numbers, with no grammar between it and the text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import takewhile

from compgen_scl.tasks.wps.language.names import has_telling_case
from compgen_scl.tasks.wps.language.numbers import amount_of
from compgen_scl.tasks.wps.language.tokens import CURRENCIES, STOPS, tokenise
from compgen_scl.tasks.wps.problems import fixed_point

_LONGEST_SENTENCE = 48
_LONGEST_WORD = 24
_PAUSES = frozenset({".", "?", ",", "and", "but", "#"})


@dataclass(frozen=True)
class Number:
    amount: Fraction
    position: int | None = None
    """Among the numbers of the problem as it was written. None for a distractor that augmentation added."""
    swapped: frozenset[int] = frozenset()
    """Two parts that augmentation has exchanged for it, as when it tells a transfer from the other side."""
    part: int | None = None
    """Of a distractor that was copied: the likeliest `Part` of the number that it was copied from."""
    is_rate: bool = False
    """Of such a distractor: whether that number was a rate."""
    is_total: bool | None = None
    """Of a distractor beside a product: whether it counts what the total does, or what the count does."""


Token = str | Number
Tokens = tuple[Token, ...]


@dataclass(frozen=True)
class Passage:
    told: tuple[Tokens, ...]
    question: Tokens

    @property
    def sentences(self) -> tuple[Tokens, ...]:
        return *self.told, self.question

    @cached_property
    def numbers(self) -> tuple[Number, ...]:
        return tuple(number for sentence in self.sentences for number in numbers_in(sentence))

    @cached_property
    def as_written(self) -> tuple[Number, ...]:
        """The numbers in the order of the text. That is another order if the question came first."""
        return tuple(sorted(self.numbers, key=lambda number: number.position or 0))

    @cached_property
    def amounts(self) -> tuple[int, ...]:
        """In fixed point, and in the order of the text."""
        return tuple(fixed_point(number.amount) for number in self.as_written)

    @cached_property
    def tokens(self) -> Tokens:
        return tuple(token for sentence in self.sentences for token in sentence)

    @cached_property
    def anchors(self) -> list[int]:
        """The place among `tokens` of each number, and then of the question word."""
        asking = len(self.tokens) - len(self.question) + question_word(self.question)
        return [*(at for at, token in enumerate(self.tokens) if isinstance(token, Number)), asking]

    def written(self, stand_ins: Sequence[int]) -> tuple[str, list[int]]:
        """Give the text, and the offset in it of each of `tokens`.

        Equal amounts become the same one of `stand_ins`, so their sizes tell a network nothing.
        """
        ranks = {amount: i for i, amount in enumerate(dict.fromkeys(number.amount for number in self.numbers))}
        text, offsets = "", []
        for token in self.tokens:
            word = token if isinstance(token, str) else str(stand_ins[ranks[token.amount] % len(stand_ins)])
            is_attached = word[0] in ".,?'%" or word == "n't" or not text or text[-1] in CURRENCIES
            text += "" if is_attached else " "
            offsets.append(len(text))
            text += word
        return text, offsets


def numbers_in(sentence: Tokens) -> list[Number]:
    return [token for token in sentence if isinstance(token, Number)]


def lower(token: Token) -> str:
    """Give a word in lower case, and "#" for a number."""
    return token.lower() if isinstance(token, str) else "#"


def clause_around(sentence: Tokens, at: int) -> Tokens:
    """Give a number with its words, as far as a pause or another number on each side."""

    def goes_on(token: Token) -> bool:
        return lower(token) not in _PAUSES

    before = tuple(takewhile(goes_on, sentence[:at][::-1]))[::-1]
    return *before, sentence[at], *takewhile(goes_on, sentence[at + 1 :])


def capitalised(sentence: Tokens) -> Tokens:
    first, *rest = sentence
    return (first[0].upper() + first[1:] if isinstance(first, str) else first, *rest)


def question_word(sentence: Tokens) -> int:
    return _asking(sentence)[1]


@lru_cache(maxsize=16_384)
def read_passage(text: str) -> Passage:
    sentences = list(_sentences(text)) or [("?",)]
    asked = max(range(len(sentences)), key=lambda i: (_asking(sentences[i])[0], sentences[i][-1] == "?", i))
    return Passage((*sentences[:asked], *sentences[asked + 1 :]), sentences[asked])


def _sentences(text: str) -> Iterator[Tokens]:
    words = tokenise(text)
    if not has_telling_case(words):
        words = [word.lower() for word in words]
    sentence: list[Token] = []
    position = 0
    for word in words:
        if (amount := amount_of(word)) is not None:
            sentence.append(Number(amount, position))
            position += 1
        else:
            sentence.append((word if sentence else word[0].upper() + word[1:])[:_LONGEST_WORD])
        if word in STOPS or len(sentence) == _LONGEST_SENTENCE:
            yield tuple(sentence)
            sentence = []
    if sentence:
        yield tuple(sentence)


def _asking(sentence: Tokens) -> tuple[int, int]:
    """Give how surely a sentence asks for an amount, and the position of the word that does."""
    words = [*map(lower, sentence), ""]
    found = ((1 + (words[i + 1] in ("many", "much")), i) for i in range(len(sentence)) if words[i] in ("how", "what"))
    return max(found, default=(0, 0))
