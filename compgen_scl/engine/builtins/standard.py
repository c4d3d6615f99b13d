"""Scallop's standard foreign functions and predicates."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from siphash24 import siphash13

from compgen_scl.engine.builtins import tensors
from compgen_scl.engine.builtins.interface import ForeignFunction, ForeignPredicate, GenericTypeParameter
from compgen_scl.engine.values import dates
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import (
    ANY,
    FLOAT,
    INTEGER,
    NUMBER,
    ORDERED,
    SIGNED,
    Overflow,
    Scalar,
    Undefined,
    bit_width,
)

_Results = Iterator[tuple[float | None, Row]]

_NUMBER, _INTEGER, _FLOAT = map(GenericTypeParameter, (NUMBER, INTEGER, FLOAT))
_TEXT, _INDEX, _MOMENT, _LENGTH = Scalar.String, Scalar.usize, Scalar.DateTime, Scalar.Duration


def _without_errors(function: Callable[..., Any]) -> Callable[..., float]:
    """NumPy gives infinities where `math` raises."""

    def quietly(*arguments: float) -> float:
        with np.errstate(all="ignore"):
            return float(function(*arguments))

    return quietly


def _rounding(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda number: function(number) if math.isfinite(number) else number


def _power(base: int, exponent: int) -> int:
    if exponent > 128 and abs(base) > 1:
        raise Overflow(None)
    return int(base**exponent)


def _utf8(text: str) -> bytes:
    """Lengths and positions count bytes, as upstream's do."""
    return text.encode(errors="surrogatepass")


def _substring(text: str, start: int, end: int | None = None) -> str:
    encoded = _utf8(text)
    if not start <= (len(encoded) if end is None else end) <= len(encoded):
        raise Undefined
    return encoded[start:end].decode()


def _format(template: str, *arguments: str) -> str:
    first, *rest = template.split("{}")
    return first + "".join(arguments[position] + piece for position, piece in enumerate(rest))


def _hash(types: Sequence[Scalar], *values: Any) -> int:
    """Rust's default hash of the values, so that both engines give the same number."""
    message = _rust_bytes(len(values), _INDEX) + b"".join(map(_rust_bytes, values, types))
    return int.from_bytes(siphash13(message).digest(), "little")


def _rust_bytes(value: Any, type: Scalar) -> bytes:
    if type in INTEGER:
        return int(value).to_bytes(bit_width(type) // 8, "little", signed=type in SIGNED)
    if type in FLOAT:
        return np.array(value, f"<f{bit_width(type) // 8}").tobytes()
    if type is Scalar.char:
        return _rust_bytes(ord(value), Scalar.u32)
    return bytes([value]) if type is Scalar.bool else _utf8(str(value)) + b"\xff"


_REAL_FUNCTIONS = {"exp": np.exp, "exp2": np.exp2, "log": np.log, "log2": np.log2, "sin": np.sin, "cos": np.cos}
_REAL_FUNCTIONS |= {"tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}

FUNCTIONS = {
    function.name: function
    for function in (
        *(ForeignFunction(name, _without_errors(real), (_FLOAT,), _FLOAT) for name, real in _REAL_FUNCTIONS.items()),
        ForeignFunction("atan2", math.atan2, (_FLOAT, _FLOAT), _FLOAT),
        ForeignFunction("powf", _without_errors(np.power), (_FLOAT, _FLOAT), _FLOAT),
        ForeignFunction("pow", _power, (_INTEGER, Scalar.u32), _INTEGER),
        ForeignFunction("abs", abs, (_NUMBER,), _NUMBER),
        ForeignFunction("sign", lambda number: (number > 0) - (number < 0), (_NUMBER,), _NUMBER),
        ForeignFunction("floor", _rounding(math.floor), (_NUMBER,), _NUMBER),
        ForeignFunction("ceil", _rounding(math.ceil), (_NUMBER,), _NUMBER),
        ForeignFunction("max", max, (_NUMBER,), _NUMBER, variadic=_NUMBER, selects=True),
        ForeignFunction("min", min, (_NUMBER,), _NUMBER, variadic=_NUMBER, selects=True),
        ForeignFunction("hash", _hash, (), Scalar.u64, variadic=ORDERED, takes_types=True),
        ForeignFunction("format", _format, (_TEXT,), _TEXT, variadic=ANY, takes_text=True),
        ForeignFunction("string_concat", lambda *texts: "".join(texts), (), _TEXT, variadic=_TEXT),
        ForeignFunction("string_length", lambda text: len(_utf8(text)), (_TEXT,), _INDEX),
        ForeignFunction("string_char_at", str.__getitem__, (_TEXT, _INDEX), Scalar.char),
        ForeignFunction("string_index_of", lambda text, part: _utf8(text).index(_utf8(part)), (_TEXT, _TEXT), _INDEX),
        ForeignFunction("string_replace", str.replace, (_TEXT, _TEXT, _TEXT), _TEXT),
        ForeignFunction("string_upper", str.upper, (_TEXT,), _TEXT),
        ForeignFunction("string_lower", str.lower, (_TEXT,), _TEXT),
        ForeignFunction("string_trim", str.strip, (_TEXT,), _TEXT),
        ForeignFunction("substring", _substring, (_TEXT, _INDEX), _TEXT, optional=(_INDEX,)),
        ForeignFunction("parse_entity", str, (_TEXT,), Scalar.Entity),
        ForeignFunction("datetime_year", lambda moment: dates.moment_of(moment).year, (_MOMENT,), Scalar.i32),
        ForeignFunction("datetime_month", lambda moment: dates.moment_of(moment).month, (_MOMENT,), Scalar.u32),
        ForeignFunction("datetime_month0", lambda moment: dates.moment_of(moment).month - 1, (_MOMENT,), Scalar.u32),
        ForeignFunction("datetime_day", lambda moment: dates.moment_of(moment).day, (_MOMENT,), Scalar.u32),
        *tensors.FUNCTIONS,
    )
}

_TIME_OPERATORS = (
    ForeignFunction("+", dates.shifted, (_MOMENT, _LENGTH), _MOMENT),
    ForeignFunction("+", lambda length, moment: dates.shifted(moment, length), (_LENGTH, _MOMENT), _MOMENT),
    ForeignFunction("+", dates.added, (_LENGTH, _LENGTH), _LENGTH),
    ForeignFunction("-", partial(dates.shifted, sign=-1), (_MOMENT, _LENGTH), _MOMENT),
    ForeignFunction("-", dates.between, (_MOMENT, _MOMENT), _LENGTH),
    ForeignFunction("-", partial(dates.added, sign=-1), (_LENGTH, _LENGTH), _LENGTH),
    ForeignFunction("*", dates.scaled, (_LENGTH, Scalar.i32), _LENGTH),
    ForeignFunction("*", lambda factor, length: dates.scaled(length, factor), (Scalar.i32, _LENGTH), _LENGTH),
    ForeignFunction("/", lambda length, by: dates.scaled(length, Fraction(1, by)), (_LENGTH, Scalar.i32), _LENGTH),
)

OVERLOADS = {
    operator: [function for function in (*_TIME_OPERATORS, *tensors.OPERATORS) if function.name == operator]
    for operator in "+-*/"
}
"""What each arithmetic operator means for dates, durations and tensors."""


def _range(name: str, past_end: int) -> ForeignPredicate:
    def numbers(low: int, high: int) -> _Results:
        return ((None, (number,)) for number in range(low, high + past_end))

    return ForeignPredicate(name, numbers, (_INTEGER, _INTEGER), (_INTEGER,), (_INTEGER,))


def _soft_sign(left: float, right: float) -> float:
    """From -1, where the left is far smaller, to 1. Two equal infinities have no difference to take."""
    return math.tanh((left - right) / 2) if left != right else 0.0


def _soft_order(name: str, direction: int) -> ForeignPredicate:
    def compare(left: float, right: float) -> _Results:
        yield (1 + direction * _soft_sign(left, right)) / 2, ()

    return ForeignPredicate(name, compare, (_NUMBER, _NUMBER), (), (_NUMBER,), tagged=True)


def _soft_equality(name: str, negated: bool) -> ForeignPredicate:
    def compare(left: float, right: float) -> _Results:
        equality = math.sqrt(1 - _soft_sign(left, right) ** 2)
        yield 1 - equality if negated else equality, ()

    compared = GenericTypeParameter(NUMBER | {Scalar.Tensor})
    on_tensors = partial(tensors.soft_equalities, negated=negated)
    return ForeignPredicate(name, compare, (compared, compared), (), (compared,), tagged=True, on_tensors=on_tensors)


def _float_eq(left: float, right: float) -> _Results:
    if abs(left - right) < 0.001:
        yield None, ()


def _string_chars(text: str) -> _Results:
    return ((None, pair) for pair in enumerate(text))


def _string_index(text: str) -> _Results:
    return ((None, (position,)) for position in range(len(_utf8(text))))


def _string_find(text: str, part: str) -> _Results:
    return ((None, found.span()) for found in re.finditer(re.escape(_utf8(part)), _utf8(text)))


def _string_split(text: str, separator: str) -> _Results:
    parts = text.split(separator) if separator else ["", *text]
    return ((None, (part,)) for part in dict.fromkeys(parts))


def _datetime_ymd(date_time: str) -> _Results:
    moment = dates.moment_of(date_time)
    yield None, (moment.year, moment.month, moment.day)


def _always_possible(*_: Any) -> _Results:
    yield 1.0, ()


def choice(name: str, columns: int, shared: int) -> ForeignPredicate:
    """A predicate that tags every row 1, but makes the rows that agree in the first `shared` columns exclusive."""
    return ForeignPredicate(name, _always_possible, (ANY,) * columns, tagged=True, exclusive=shared)


PREDICATES = {
    predicate.name: predicate
    for predicate in (
        _range("range", past_end=0),
        _range("range#inclusive", past_end=1),
        _soft_order("soft_gt", direction=1),
        _soft_order("soft_lt", direction=-1),
        _soft_equality("soft_eq", negated=False),
        _soft_equality("soft_neq", negated=True),
        ForeignPredicate("float_eq", _float_eq, (_FLOAT, _FLOAT), (), (_FLOAT,)),
        ForeignPredicate("string_chars", _string_chars, (_TEXT,), (_INDEX, Scalar.char)),
        ForeignPredicate("string_index", _string_index, (_TEXT,), (_INDEX,)),
        ForeignPredicate("string_find", _string_find, (_TEXT, _TEXT), (_INDEX, _INDEX)),
        ForeignPredicate("string_split", _string_split, (_TEXT, _TEXT), (_TEXT,)),
        ForeignPredicate("datetime_ymd", _datetime_ymd, (_MOMENT,), (Scalar.i32, Scalar.u32, Scalar.u32)),
        *tensors.PREDICATES,
    )
}
