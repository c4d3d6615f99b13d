"""Cut typed text into tokens, in one spelling whatever keyboard it came from. Only their case is left as typed."""

from __future__ import annotations

import html
import re
import unicodedata
from functools import lru_cache

from compgen_scl.tasks.wps.language.function_words import TITLES
from compgen_scl.tasks.wps.language.numbers import counts_one, with_plain_digits, with_plain_numerals

STOPS = frozenset(".?")
CURRENCIES = frozenset("$£€¥₹")

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
    | dict.fromkeys("\u2010\u2011\u2013\u2212", "-")
    | dict.fromkeys("\u2014;", ", ")
    | dict.fromkeys("!\u3002", ". ")
    | dict.fromkeys("\u00ad\u200c\u200d\u2060", "")
    | {"\u2044": "/", "&": " and ", "ß": "ss"}
    | {"ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "\u0131": "i"}  # Accents that do not decompose.
)
_MARKUP = re.compile(r"</?[A-Za-z][^<>]{0,200}>|\x1b\[[\d;]*m|\*\*+")
"""HTML tags, a terminal's colour codes and Markdown's bold, which come along with pasted text."""
_ENTITY = re.compile(r"&#?\w{1,8};")
_NUMBERING = re.compile(r"^(?:(?:problem|question|exercise|q) ?#?\d{1,3}[.:)]?|\(?\d{1,3}[.)]) (?=\S)", re.IGNORECASE)
_ABBREVIATION = re.compile(r"\b(mrs?|ms|dr|prof|st|mt|jr|lbs?|oz|ft|approx|etc)\.", re.IGNORECASE)
_TRAILING_CURRENCY = re.compile(rf"(?<![\w./])([\d./]*\d) ?([{''.join(CURRENCIES)}])(?!\d)(?!(?<= .) \d)")
_MINUS = re.compile(
    rf"(?<![\w.,)-])(?<!\d )(?:-|negative |(?:(?<=was )|(?<=is |at |to ))minus )([{''.join(CURRENCIES)}]?)(?=\d)",
    re.IGNORECASE,
)
_CONTRACTIONS = {"can't": "can n't", "won't": "will n't", "cannot": "can not"}
_TOKEN = re.compile(
    r"""
      \d+(?::\d\d)?\ ?(?:[ap]\.m\b\.?|[ap]m\b|o'clock\b)  # 3 pm
    | \d+(?:st|nd|rd|th|s|d)\b | \#\d+(?:\.\d+)?  # 3rd, the 1990s, 3D, #4
    | \d+(?:\.\d+)?[ex]\d+ | (?:(?<![\w.,)-])(?<!\d\ )-)?\d+(?:[.,/:^]\d+)*  # -5, but not 9 -5
    | [^\W\d_]+?(?=n't\b) | n't\b | '(?:s|d|ll|m|re|ve)\b
    | [^\W\d_][^\W_]*(?:-[^\W\d_]+|(?<=\b\w)'[^\W\d_]{3,})*  # mp3, yo-yo, O'Neil
    | [.?,:()%+=*\u00d7\u00f7$\u00a2-\u00a5\u20a0-\u20c0] | (?<=\ )-+(?=\ )
    """,
    re.VERBOSE | re.IGNORECASE,
)


def tokenise(text: str) -> list[str]:
    """Every pause becomes ",", every sentence's end "." or "?", and every quantity a plain numeral."""
    return list(_tokens(text))


@lru_cache(maxsize=4096)
def _tokens(text: str) -> tuple[str, ...]:
    text = _ABBREVIATION.sub(r"\1 ", _NUMBERING.sub("", _plain(text)))
    text = _TRAILING_CURRENCY.sub(r"\2\1", with_plain_numerals(" ".join(text.split())))
    text = _MINUS.sub(r"\1-", text)
    text = re.sub("(?i)" + "|".join(_CONTRACTIONS), lambda match: _CONTRACTIONS[match[0].lower()], text)
    text = re.sub(r"(?<=\w[sS])'(?= \w)", "'s", text) if not re.search(r"(?<!\w)'\w", text) else text
    tokens = [_token(token) for token in _TOKEN.findall(text)]
    lower = [token.lower() for token in tokens]
    return tuple("1" if word == "one" and counts_one(lower, i) else tokens[i] for i, word in enumerate(lower))


def _plain(text: str) -> str:
    text = _ENTITY.sub(lambda match: html.unescape(match[0]), _MARKUP.sub(" ", text))
    text = unicodedata.normalize("NFKD", with_plain_digits(text).translate(_PLAIN)).translate(_PLAIN)
    kept = (char if char.isprintable() else " " for char in text if not unicodedata.combining(char))
    return " ".join("".join(kept).split())


def _token(token: str) -> str:
    if token in ":()" or not token.strip("-"):
        return ","
    return f"{token}." if f"{token.lower()}." in TITLES else token
