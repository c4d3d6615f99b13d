"""Turn columns of text into columns of values.

Numbers that Python can read are converted a column at a time. The others are read one by one, as a spreadsheet in any
locale writes them. Whether "1,250" or "1.250" is over a thousand is told from the file's other numbers.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from compgen_scl.engine.builtins.fact_files.options import BadLine
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import BOUNDS, FLOAT, INTEGER, NUMBER, Scalar, Undefined, coerce, parse

_EXPONENT = r"(e[-+]?\d{1,4})?"
_WITH_DECIMAL_MARK = {
    ".": re.compile(rf"[-+]?(?=\.?\d)(\d*|[1-9]\d{{0,2}}([, ']\d{{3}})+)(\.\d*)?{_EXPONENT}|[-+]?inf(inity)?"),
    ",": re.compile(rf"[-+]?(?=,?\d)(\d*|[1-9]\d{{0,2}}([. ']\d{{3}})+)(,\d+)?{_EXPONENT}"),
}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")
_TYPOGRAPHY |= {0xFEE0 + ord(sign): ord(sign) for sign in "0123456789+-.,"}  # Their full-width forms.
_DAY_OR_MONTH_FIRST = re.compile(r"0?(1[0-2]|[1-9])[./-](?!0?\1\D)0?(1[0-2]|[1-9])[./-]\d")
_WIDE_INTEGERS = {Scalar.i128, Scalar.u128}


class TextColumn(NamedTuple):
    cells: Array
    """(rows,) of `StringDType`, without spaces around them."""
    lines: Array
    """(rows,) of integers: the line that each cell is on."""
    type: Scalar


class _BadCell(Exception):
    """Its arguments are the problem and a hint."""


def could_be(cell: str, type: Scalar) -> bool:
    """Whether a cell looks like a value of the type, which tells rows from headers, titles and comments."""
    if type in NUMBER:
        return bool(_readings(cell))
    try:
        parse(cell.lower() if type is Scalar.bool else cell, type)
    except Undefined:
        return False
    return True


def values_of(columns: Sequence[TextColumn], delimiter: str) -> list[Array]:
    """Give a (rows,) array for each column, whose `tolist` has the plain Python values of the column's type."""
    plain = [_plain_values(column) for column in columns]
    numbers = [column for column in columns if column.type in NUMBER]
    is_plain = all(values is not None for values, column in zip(plain, columns, strict=True) if column.type in NUMBER)
    marks = set() if is_plain else _decimal_marks(numbers)
    # Between commas, the "1,200" of an integer column is over a thousand.
    if not marks and delimiter == "," and any(_has(column, ",").any() for column in numbers if column.type in INTEGER):
        marks = {"."}
    return [
        _one_by_one(column, marks) if values is None or (column.type in FLOAT and marks == {","}) else values
        for values, column in zip(plain, columns, strict=True)
    ]


def _has(column: TextColumn, text: str) -> Array:
    return np.strings.find(column.cells, text) >= 0


def _plain_values(column: TextColumn) -> Array | None:
    """Convert a column at once, if it holds strings, or numbers of its type as Python writes them."""
    cells, _, type = column
    if type is Scalar.String:
        return cells
    if type not in NUMBER - _WIDE_INTEGERS or _has(column, "_").any():
        return None
    try:
        with np.errstate(over="ignore"):
            values = cells.astype(np.float64 if type in FLOAT else np.int64)
            values = values.astype(np.float32) if type is Scalar.f32 else values
    except (ValueError, OverflowError):
        return None
    if type in FLOAT:
        return None if np.isnan(values).any() else values
    least, most = BOUNDS[type]
    return values if least <= int(values.min(initial=0)) and int(values.max(initial=0)) <= most else None


def _decimal_marks(columns: Sequence[TextColumn]) -> set[str]:
    """The marks that some number shows to be decimal ones, as "2,5" does and "2,500" does not."""
    marks: set[str] = set()
    for mark in _WITH_DECIMAL_MARK:
        marked = (cell for column in columns for cell in column.cells[_has(column, mark)])
        for readings in map(_readings, marked):
            if len(readings) == 1:
                marks.update(readings)
                break
    return marks


def _one_by_one(column: TextColumn, marks: Collection[str]) -> Array:
    cells, values = column.cells.tolist(), dict[str, Any]()
    for cell in dict.fromkeys(cells):
        try:
            values[cell] = _value(cell, column.type, marks)
        except _BadCell as bad:
            problem, hint = bad.args
            raise BadLine(int(column.lines[cells.index(cell)]), f"{cell[:40]!r} {problem}", hint) from None
    return np.fromiter(map(values.__getitem__, cells), object, len(cells))


def _value(cell: str, type: Scalar, marks: Collection[str]) -> Any:
    if type is Scalar.DateTime and _DAY_OR_MONTH_FIRST.match(cell):
        raise _BadCell("may have its day or its month first", "Write it as 2024-02-29.")
    try:
        if type in NUMBER:
            number = _number(cell, type, marks)
            return coerce(_whole(number, type) if type in INTEGER else float(number), type)
        return parse(cell.lower() if type is Scalar.bool else cell, type)
    except Undefined:
        form = "dates are written as 2024-02-29" if type is Scalar.DateTime else "numbers are written as 1234.5"
        other = (
            "`has_comments=true` if this line is a comment"
            if cell.startswith("#")
            else "`has_header` if this row is a header"
        )
        raise _BadCell(f"is not of type {type}", f"Correct it ({form}), or set {other}.") from None


def _number(cell: str, type: Scalar, marks: Collection[str]) -> Decimal:
    readings = _readings(cell)
    if not readings:
        raise Undefined
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if len(marks) == 1:
        return readings[next(iter(marks))]
    if type in FLOAT and "," not in cell:
        return readings["."]
    small, large = sorted(readings.values(), key=abs)
    raise _BadCell(f"may be {small.normalize():f} or {large}", "Write it as one of those.")


def _readings(cell: str) -> dict[str, Decimal]:
    """The number that a cell is, under each decimal mark that makes it one."""
    text = (cell if cell.isascii() else cell.translate(_TYPOGRAPHY)).lower()
    return {
        mark: Decimal(text.replace(" ", "").replace("'", "").replace(".,".replace(mark, ""), "").replace(",", "."))
        for mark, pattern in _WITH_DECIMAL_MARK.items()
        if pattern.fullmatch(text)
    }


def _whole(number: Decimal, type: Scalar) -> int:
    if not number.is_finite() or number != number.to_integral_value():
        raise Undefined
    least, most = BOUNDS[type]
    if not least <= number <= most:
        raise _BadCell(f"is not of type {type}, which runs from {least} to {most}", "Give the column a wider type.")
    # R writes a round number as 1.5e+07, but a spreadsheet cuts a long one down to 1.23457E+11.
    _, digits, exponent = number.as_tuple()
    if len(digits) > 2 and int(exponent) > 0:
        raise _BadCell("may have lost its last digits", "Save the file with the number written in full.")
    return int(number)
