"""Find the quantities in a text, in digits or in words."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal, localcontext
from fractions import Fraction

from text_to_num import text2num

from compgen_scl.tasks.wps.language.function_words import (
    COORDINATORS,
    DEMONSTRATIVES,
    DETERMINERS,
    FUNCTION_WORDS,
    SUBJECT_PRONOUNS,
    SUBORDINATORS,
    TIMES,
)

MOST_DIGITS = 30

_DIGITS = rf"[0-9]{{1,{MOST_DIGITS}}}"
_NUMERAL = re.compile(rf"{_DIGITS}(\.{_DIGITS}|/(?!0){_DIGITS})?")

_UNITS = "one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_ORDINALS = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
_TO_99 = rf"(?:(?:{_TENS})(?:(?: ?- ?| )(?:{_UNITS}))?|{_TEENS}|{_UNITS})\b"
_TO_999 = rf"(?:(?:{_TO_99}|a)[ -]hundred\b(?:(?: and |[ -]){_TO_99})?|{_TO_99})"
_LARGE = "(?:thousand|million|billion)"
_CARDINAL = rf"(?:(?:{_TO_999}|a)[ -]{_LARGE}\b(?:(?: and |,? ){_TO_999}(?:[ -]{_LARGE}\b)?){{0,3}}|{_TO_999}|zero\b)"
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}

_START = r"(?<![\w/:#])(?<![0-9][.,])"
_END = r"(?![0-9]|[.,/:][0-9])"
_VALUE = rf"{_START}({_NUMERAL.pattern}){_END}"


def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


_GROUPED = _pattern(rf"{_START}[1-9]\d{{0,2}}(?:(?:,\d\d){{0,3}}(?:,\d{{3}})+|(?:'\d{{3}})+|(?: 0\d\d)+)(?!\d|,\d)")
_DECIMAL_COMMA = _pattern(rf"{_START}([1-9]\d{{0,2}}(?:\.\d{{3}})+|\d+),(\d\d?|(?<=\b0,)\d+){_END}")
_BARE_POINT = _pattern(r"(?<![\w.)])\.(?=\d)")
_POWER = _pattern(rf"{_START}(\d{{1,9}})\^(\d){_END}")
_IN_WORDS = _pattern(rf"\b(?!(?:{_TENS})[ -](?:{_ORDINALS})\b)({_CARDINAL})((?: point(?: (?:zero|{_UNITS})\b)+)?)")
_PART = _pattern(rf"{_START}(\d\d?|one|a)([ -])({'|'.join(_PARTS)})(s?)\b(?=( of an?\b)?)")
_HALF_A = _pattern(r"\bhalf(?: of)?[ -]an?\b|\bhalf(?=[ -]dozen\b)")
_AND_A_HALF = _pattern(rf"{_START}(\d{{1,9}}|one) and a half\b")
_MIXED = _pattern(rf"{_START}(\d{{1,9}}|one)(?: and |[ -])(\d{{1,3}})/([1-9]\d{{0,2}}){_END}")
_SCALED = _pattern(rf"(?:{_VALUE}[ -]|\b(?:an?|one)[ -]|(?<=\banother ))({'|'.join(_SCALES)})\b")

_BEFORE_A_PRONOUN = DEMONSTRATIVES | {"the", "each", "every", "no", "any", "which", "other", "last", "next", "first"}
_BEFORE_AN_ARTICLE = frozenset({"to", "from", "in", "into", "on", "at"})
_CLAUSE_EDGES = COORDINATORS | SUBORDINATORS | SUBJECT_PRONOUNS | {"", ".", "?", ",", "how"}


def amount_of(numeral: str) -> Fraction | None:
    """Read a numeral as `with_plain_numerals` writes it."""
    return Fraction(numeral) if _NUMERAL.fullmatch(numeral.removeprefix("-")) else None


def numeral_of(amount: Fraction) -> str:
    """Write an amount in one way, however it was typed: as a decimal if that is exact, and else as a fraction."""
    if 10**MOST_DIGITS % amount.denominator:
        return str(amount)
    with localcontext(prec=3 * MOST_DIGITS):
        return f"{Decimal(amount.numerator) / amount.denominator:f}"


def with_plain_digits(text: str) -> str:
    """Spell out what compatibility normalisation would run together: 2½, 5², and digits grouped by a thin space."""
    text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text)
    text = re.sub(r"(?<=\d)[²³¹⁰⁴-⁹]+(?![²³¹⁰⁴-⁹]*[/\u2044])", r"^\g<0>", text)
    text = re.sub(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}\b)", ",", text)
    return re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.digit(digit[0])), text)


def with_plain_numerals(text: str) -> str:
    """Write every quantity as 1200, 4.5 or 1/3. A lone "one" is left for `counts_one` to judge."""
    text = _GROUPED.sub(lambda match: re.sub(r"\D", "", match[0]), text)
    text = _DECIMAL_COMMA.sub(lambda match: f"{match[1].replace('.', '')}.{match[2]}", text)
    text = _BARE_POINT.sub("0.", text)
    text = _POWER.sub(lambda match: str(int(match[1]) ** int(match[2])), text)
    text = _IN_WORDS.sub(_cardinal, text)
    text = _AND_A_HALF.sub(r"\1 1/2", text)
    text = _HALF_A.sub("1/2", _PART.sub(_part, text))
    text = _MIXED.sub(_mixed, text)
    return _SCALED.sub(lambda match: numeral_of(Fraction(match[1] or 1) * _SCALES[match[3].lower()]), text)


def with_twice_as_a_number(text: str) -> str:
    """Only a reader that multiplies has any use for the 2 in "twice"."""
    return re.sub(r"(?i)\btwice\b", "2 times", text)


def counts_one(words: Sequence[str], i: int) -> bool:
    """Whether the "one" at `i` is a count, and no pronoun ("a red one") or article ("one day", "in one box")."""
    earlier, before = ["", "", *words[max(0, i - 2) : i]][-2:]
    after, later = [*words[i + 1 : i + 3], "", ""][:2]
    if after == "more":
        return True
    if before in _BEFORE_A_PRONOUN | _BEFORE_AN_ARTICLE or after in TIMES or after == "another":
        return False
    if ("by", "one") in ((before, earlier), (after, later)):
        return False
    if earlier in DETERMINERS and before.isalpha() and before not in FUNCTION_WORDS:
        names_a_thing = after.isalpha() and (after == "of" or after not in FUNCTION_WORDS)
        return earlier not in ("a", "an", "the") or names_a_thing  # "gave the dog one bone"
    if before in _CLAUSE_EDGES:  # In "One friend gave her 3", the friend is not what is counted.
        for word in words[i + 1 : i + 10]:
            if word in _CLAUSE_EDGES or amount_of(word) is not None:
                return word in _CLAUSE_EDGES
    return True


def _cardinal(match: re.Match[str]) -> str:
    if match[0].lower() == "one":
        return match[0]
    words = ["one" if word == "a" else word for word in re.findall("[a-z]+", match[1].lower()) if word != "and"]
    try:
        whole = text2num(" ".join(words), "en")
    except ValueError:  # "two thousand, three thousand"
        parts = re.split("(?i)(,| and )", match[0]) if re.search("(?i),| and ", match[0]) else []
        return "".join(_IN_WORDS.sub(_cardinal, part) for part in parts) or match[0]
    decimals = "".join(str(text2num(digit, "en")) for digit in match[2].lower().split()[1:])
    return f"{whole}.{decimals}" if decimals else str(whole)


def _part(match: re.Match[str]) -> str:
    """Read "two thirds", but leave the coins in "three quarters" and the order in "a third pen"."""
    count, joint, part, plural, of_a_whole = (group.lower() for group in match.groups(""))
    if of_a_whole or joint == "-" or part == "half" or (part != "quarter" and (plural or count == "one")):
        return f"{count if count.isdigit() else 1}/{_PARTS[part]}"
    return match[0]


def _mixed(match: re.Match[str]) -> str:
    whole, part = int(match[1]) if match[1].isdigit() else 1, Fraction(int(match[2]), int(match[3]))
    return numeral_of(whole + part) if part < 1 else match[0]
