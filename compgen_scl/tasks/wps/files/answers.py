"""Read the answers of a file, as a spreadsheet in any locale writes them, with a unit, or after their working."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from decimal import Decimal
from fractions import Fraction

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.files.fields import ProblemEntry, quantities_of
from compgen_scl.tasks.wps.files.records import at
from compgen_scl.tasks.wps.language.numbers import amount_of, with_plain_digits, with_plain_numerals
from compgen_scl.tasks.wps.language.tokens import CURRENCIES
from compgen_scl.tasks.wps.limits import LARGEST_AMOUNT

_LONGEST = 60
_MOST_UNIT_WORDS = 4
_DECORATION = str.maketrans({"\u2212": "-", "\u2044": "/", "\u2019": "'"} | dict.fromkeys(CURRENCIES, ""))
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_WITH_DECIMAL_MARK = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d\d)*([, ']\d{3})+)(\.\d*)?(e[-+]?\d+)?", re.ASCII),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?(e[-+]?\d+)?", re.ASCII),
}
_AFTER_WORKING = re.compile(r"#### *(.+)$|\\boxed\{([^{}]+)\}[$.\s]*$")
"""The last line of an answer in GSM8K, and in MATH."""
_UNIT_IN_BRACKETS = re.compile(r" ?\((?:[^\d()]|(?<=[a-z^])[23])+\)$")
_LAST_WORD = re.compile(r"(?: |(?<=\d))((?:[^\W\d_]|°)+(?:[/-][^\W\d_]+)*(?:(?:\^|(?<=m))[23])?)\.?$")
_CHANGES_THE_NUMBER = re.compile(
    r"percent|k|bn|mn|e|[ap]m|st|nd|rd|th|and|or|not|minus|negative|below|squared|cubed|pi"
    r"|hal(f|ves)|(third|fourth|fifth|tenth|dozen|hundred|thousand|million|billion)(th)?s?"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)


def read_answers(entries: Sequence[ProblemEntry], needed: bool) -> list[float | None]:
    """Whether 1,250 is over a thousand is told from the file's other answers, or else from the problem's quantities.

    A problem of ASDiv whose answer is not one number gets None. So does any unusable answer that is not `needed`.
    """
    numerals = [_numeral(entry.answer) if isinstance(entry.answer, str) else "" for entry in entries]
    shown = [_marks(_unsigned(numeral)) for numeral in numerals]
    marks = {fitting[0] for fitting in shown if len(fitting) == 1}
    answers = []
    for entry, numeral in zip(entries, numerals, strict=True):
        answer = None
        with at(entry.place), nullcontext() if needed else suppress(InputError):
            answer = None if entry.answer is None else _answer(entry, numeral, marks)
        answers.append(answer)
    return answers


def _answer(entry: ProblemEntry, numeral: str, marks: set[str]) -> float | None:
    answer = written = entry.answer
    if isinstance(written, str):
        answer = _number(numeral, entry.text, {"."} if _AFTER_WORKING.search(written[-200:]) else marks)
        if answer is None and entry.is_asdiv:
            return None
    elif isinstance(written, Decimal):
        answer = float(written)
    if isinstance(answer, bool) or not isinstance(answer, int | float) or not abs(answer) <= LARGEST_AMOUNT:
        raise InputError(
            f'"answer" must be a number between -{LARGEST_AMOUNT:,} and {LARGEST_AMOUNT:,}, not {written!r:.40}'
        )
    return float(answer)


def _numeral(written: str) -> str:
    """Drop the working and the unit. Of "2 dozen eggs", "2 dozen" stays."""
    result = _AFTER_WORKING.search(written[-200:])
    numeral = _UNIT_IN_BRACKETS.sub("", _plain(result[1] or result[2] if result else written))
    for _ in range(_MOST_UNIT_WORDS):
        word = _LAST_WORD.search(numeral)
        if not word or _in_words(_unsigned(numeral)) is not None or _in_words(word[1]) is not None:
            break
        if _CHANGES_THE_NUMBER.fullmatch(word[1]) or numeral.endswith("per cent"):
            break
        numeral = numeral[: word.start()].rstrip()
    return numeral


def _number(written: str, text: str, marks: set[str]) -> float | None:
    digits = _unsigned(written)
    sign = -1 if written.startswith("-") else 1
    if _EITHER_WAY.fullmatch(digits):
        mark = next(iter(marks)) if len(marks) == 1 else _unless_doubtful(digits, text)
    else:
        mark = next(iter(_marks(digits)), "")
    if mark:
        return sign * float(re.sub(rf"[^\de+\-{mark}]", "", digits).replace(",", "."))
    amount = _in_words(digits)
    return None if amount is None else sign * float(amount)


def _in_words(numeral: str) -> Fraction | None:
    """Read "twelve", "2 million" or "1 1/2"."""
    return amount_of("1" if numeral == "one" else with_plain_numerals(numeral))


def _unless_doubtful(digits: str, text: str) -> str:
    """Take the English reading if it is whole just when the problem's quantities are."""
    if all(amount.denominator == 1 for amount in quantities_of(text)) == ("," in digits):
        return "."
    whole, decimal = re.sub(r"\D", "", digits), digits.replace(",", ".")
    raise InputError(f"the answer {digits} could be {whole} or {float(decimal):g}; write it as {whole} or {decimal}0")


def _marks(digits: str) -> list[str]:
    """Give the decimal marks under which this is a number."""
    if not re.match(r"[.,]?\d", digits):
        return []
    return [mark for mark, pattern in _WITH_DECIMAL_MARK.items() if pattern.fullmatch(digits)]


def _unsigned(written: str) -> str:
    return re.sub(r"^[-+] ?", "", written)


def _plain(written: str) -> str:
    if len(written) > _LONGEST:
        return ""
    spaced = re.sub(r"\s", " ", written)
    return unicodedata.normalize("NFKC", with_plain_digits(spaced)).translate(_DECORATION).strip("' ").lower()
