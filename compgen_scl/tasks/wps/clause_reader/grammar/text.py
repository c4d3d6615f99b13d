"""Read text as sentences of words, the same however it was typed.

Only names keep a capital, and a quantity is spelt as its value.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from compgen_scl.tasks.wps.language.function_words import (
    DETERMINERS,
    FUNCTION_WORDS,
    PREPOSITIONS,
    TITLES,
    looks_gerund,
    looks_past,
)
from compgen_scl.tasks.wps.language.names import ALSO_NAMES, find_names, has_telling_case
from compgen_scl.tasks.wps.language.numbers import amount_of, numeral_of
from compgen_scl.tasks.wps.language.stems import stem_of
from compgen_scl.tasks.wps.language.tokens import STOPS, tokenise

_ALWAYS_CAPITAL = TITLES | {"i"}


@dataclass(frozen=True)
class Word:
    text: str
    stem: str
    amount: Fraction | None = None

    @property
    def lower(self) -> str:
        return self.text.lower()

    @property
    def is_content(self) -> bool:
        """Whether the word could name a container or an entity."""
        return self.is_name or (self.text[0].isalpha() and self.lower not in FUNCTION_WORDS)

    @property
    def is_name(self) -> bool:
        return self.text[0].isupper() and self.lower not in _ALWAYS_CAPITAL


Sentence = tuple[Word, ...]


def read_sentences(text: str) -> Iterator[Sentence]:
    """A sentence keeps its commas and its question mark, but not its full stop."""
    tokens = tokenise(text)
    names = find_names(tokens)
    unmarked = _starts_without_a_stop(tokens) - names
    cased = [
        token.capitalize() if i in names or token.lower() in _ALWAYS_CAPITAL else token.lower()
        for i, token in enumerate(tokens)
    ]
    after_a_stop = {i for i in range(1, len(tokens)) if tokens[i - 1] in STOPS and tokens[i] not in STOPS}
    for start, end in pairwise(sorted({0, *unmarked, *after_a_stop, len(tokens)})):
        if words := tuple(read_word(token) for token in cased[start:end] if token != "."):
            yield words


@lru_cache(maxsize=50_000)
def read_word(text: str) -> Word:
    if (amount := amount_of(text)) is not None:
        return Word(numeral_of(amount), numeral_of(amount), amount)
    return Word(text, stem_of(text))


def _starts_without_a_stop(tokens: Sequence[str]) -> set[int]:
    """A function word, a participle or a word seen in lower case has a capital only to start a sentence."""
    if not has_telling_case(tokens):
        return set()
    common = (FUNCTION_WORDS | set(tokens)) - _ALWAYS_CAPITAL - ALSO_NAMES
    return {
        i
        for i, token in enumerate(tokens)
        if token[0].isupper()
        and token.istitle()
        and (token.lower() in common or looks_gerund(token) or looks_past(token))
        and (token.lower() in FUNCTION_WORDS or not _leads_to_a_noun(tokens[i - 1].lower()))
    }


def _leads_to_a_noun(token: str) -> bool:
    return token in DETERMINERS or token in PREPOSITIONS or token in ("many", "more") or amount_of(token) is not None
