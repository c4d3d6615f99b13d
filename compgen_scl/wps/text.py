"""Cut text into sentences of words, and read the quantities among them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

import snowballstemmer
import spacy
from spacy.lang.en.stop_words import STOP_WORDS
from spacy.language import Language
from text_to_num import alpha2digit

MOST_DIGITS = 30

_DIGITS = rf"\d{{1,{MOST_DIGITS}}}"
_NUMERAL = re.compile(rf"(\d{{1,3}}(,\d{{3}})+|{_DIGITS})(\.{_DIGITS})?|\.{_DIGITS}|\d{{1,9}}/[1-9]\d{{0,8}}", re.ASCII)
_MISSING_SPACE = re.compile(r"(?<=[\da-z][.?!])(?=[A-Z])|(?<=\d)(?=[¢£¥\u20a0-\u20c0])|(?<=\d,)(?=[A-Za-z])")
_INVISIBLE = re.compile(r"[\x00-\x1f\u200b-\u200f\ufeff]")
_FRACTION_SIGN = re.compile("[¼-¾⅐-⅞]")
_MIXED_NUMBER = re.compile(r"(?<![\w.,/])(\d{1,3}) (\d/[1-9]\d?)\b", re.ASCII)
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2044", "''\"\"/")
_COUNTING_ONE = re.compile(r"(?<=[a-z] )one(?= more\b| of (?:them|it)\b|[.,]| to | away\b)(?<!each one)(?<!every one)")
_AFTER_AN_ADVERB = frozenset({",", "he", "she", "they", "we", "I", "it", "there"})
"""What shows that a sentence's first word is no name, in spite of its capital: "Later, ...", "Today she ..."."""
_TITLES = frozenset({"mr.", "mrs.", "ms.", "dr."})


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
        return self.text[0].isalpha() and self.lower not in STOP_WORDS and self.lower not in _TITLES

    @property
    def is_name(self) -> bool:
        return self.is_content and self.text[0].isupper()


Sentence = tuple[Word, ...]


def read_sentences(text: str) -> Iterator[Sentence]:
    for sentence in _english()(_normalise(text)).sents:
        words = [token.text for token in sentence]
        if len(words) > 1 and words[1] in _AFTER_AN_ADVERB:
            words[0] = words[0].lower()
        yield tuple(map(read_word, words))


@lru_cache(maxsize=50_000)
def read_word(text: str) -> Word:
    if _NUMERAL.fullmatch(text):
        return Word(text, text, Fraction(text.replace(",", "")))
    return Word(text, snowballstemmer.stemmer("english").stemWord(text.lower()))


def _normalise(text: str) -> str:
    text = unicodedata.normalize("NFKC", _FRACTION_SIGN.sub(r" \g<0>", text))
    text = " ".join(_INVISIBLE.sub(" ", text).translate(_PLAIN_PUNCTUATION).split())
    text = _MIXED_NUMBER.sub(lambda match: str(int(match[1]) + Fraction(match[2])), text)
    # On its own, "one" is more often a pronoun or an article ("each one", "one day") than a count.
    text = _COUNTING_ONE.sub("1", alpha2digit(text, "en", threshold=2))
    return _MISSING_SPACE.sub(" ", text)


@cache
def _english() -> Language:
    english = spacy.blank("en")
    english.add_pipe("sentencizer")
    return english
