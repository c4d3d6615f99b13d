"""Scallop's standard foreign functions and predicates."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from compgen_scl.engine.facts import Row
from compgen_scl.engine.foreign.interface import ForeignFunction, ForeignPredicate, GenericTypeParameter
from compgen_scl.engine.values import ANY, FLOAT, INTEGER, NUMBER, Scalar, Undefined, fingerprint

_Results = Iterator[tuple[float | None, Row]]

_NUMBER, _INTEGER, _FLOAT = map(GenericTypeParameter, (NUMBER, INTEGER, FLOAT))
_TEXT, _INDEX = Scalar.String, Scalar.usize


def _ieee(function: Callable[..., Any]) -> Callable[..., float]:
    """NumPy gives infinities where `math` raises."""

    def quietly(*arguments: float) -> float:
        with np.errstate(all="ignore"):
            return float(function(*arguments))

    return quietly


def _rounding(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda number: function(number) if math.isfinite(number) else number


def _power(base: int, exponent: int) -> int:
    if exponent > 128 and abs(base) > 1:
        raise Undefined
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


_REAL_FUNCTIONS = {"exp": np.exp, "exp2": np.exp2, "log": np.log, "log2": np.log2, "sin": np.sin, "cos": np.cos}
_REAL_FUNCTIONS |= {"tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}

FUNCTIONS = {
    function.name: function
    for function in (
        *(ForeignFunction(name, _ieee(real), (_FLOAT,), _FLOAT) for name, real in _REAL_FUNCTIONS.items()),
        ForeignFunction("atan2", math.atan2, (_FLOAT, _FLOAT), _FLOAT),
        ForeignFunction("powf", _ieee(np.power), (_FLOAT, _FLOAT), _FLOAT),
        ForeignFunction("pow", _power, (_INTEGER, Scalar.u32), _INTEGER),
        ForeignFunction("abs", abs, (_NUMBER,), _NUMBER),
        ForeignFunction("sign", lambda number: (number > 0) - (number < 0), (_NUMBER,), _NUMBER),
        ForeignFunction("floor", _rounding(math.floor), (_NUMBER,), _NUMBER),
        ForeignFunction("ceil", _rounding(math.ceil), (_NUMBER,), _NUMBER),
        ForeignFunction("max", max, (_NUMBER,), _NUMBER, variadic=_NUMBER, selects=True),
        ForeignFunction("min", min, (_NUMBER,), _NUMBER, variadic=_NUMBER, selects=True),
        ForeignFunction("hash", lambda *values: fingerprint(values), (), Scalar.u64, variadic=ANY),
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
    )
}


def _range(name: str, past_end: int) -> ForeignPredicate:
    def numbers(low: int, high: int) -> _Results:
        return ((None, (number,)) for number in range(low, high + past_end))

    def holds(low: int, high: int, number: int) -> bool:
        return low <= number < high + past_end

    return ForeignPredicate(name, numbers, (_INTEGER, _INTEGER), (_INTEGER,), (_INTEGER,), holds=holds)


def _soft(name: str, probability: Callable[[float], float]) -> ForeignPredicate:
    def compare(left: float, right: float) -> _Results:
        yield probability(math.tanh((left - right) / 2) if left != right else 0.0), ()

    return ForeignPredicate(name, compare, (_NUMBER, _NUMBER), (), (_NUMBER,), tagged=True)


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


PREDICATES = {
    predicate.name: predicate
    for predicate in (
        _range("range", past_end=0),
        _range("range#inclusive", past_end=1),
        _soft("soft_gt", lambda tanh: (1 + tanh) / 2),
        _soft("soft_lt", lambda tanh: (1 - tanh) / 2),
        _soft("soft_eq", lambda tanh: math.sqrt(1 - tanh**2)),
        _soft("soft_neq", lambda tanh: 1 - math.sqrt(1 - tanh**2)),
        ForeignPredicate("float_eq", _float_eq, (_FLOAT, _FLOAT), (), (_FLOAT,)),
        ForeignPredicate("string_chars", _string_chars, (_TEXT,), (_INDEX, Scalar.char)),
        ForeignPredicate("string_index", _string_index, (_TEXT,), (_INDEX,)),
        ForeignPredicate("string_find", _string_find, (_TEXT, _TEXT), (_INDEX, _INDEX)),
        ForeignPredicate("string_split", _string_split, (_TEXT, _TEXT), (_TEXT,)),
    )
}

LEFT_OUT = {
    **dict.fromkeys(["DateTime", "Duration", "datetime_ymd", "datetime_year"], "dates and durations"),
    **dict.fromkeys(["datetime_month", "datetime_month0", "datetime_day"], "dates and durations"),
    **dict.fromkeys(["Tensor", "dim", "dot", "tensor_shape"], "tensors as values"),
    "parse_entity": "entities parsed from strings",
    "new_tag_variable": "tag variables",
}
"""Upstream's types, functions and predicates that are refused by name, with the feature that each belongs to."""
