"""Scallop's scalar types, and the Python values that inhabit them."""

from __future__ import annotations

import hashlib
import math
import sys
from collections.abc import Sequence
from ctypes import c_float
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any

import numpy as np

from compgen_scl.engine.values import dates
from compgen_scl.engine.values.arrays import as_python_scalar, is_tensor
from compgen_scl.engine.values.tensors import TensorValue


class Scalar(Enum):
    """The order is that of preference, where a program leaves a type open."""

    i32 = "i32"
    i64 = "i64"
    usize = "usize"
    u64 = "u64"
    u32 = "u32"
    isize = "isize"
    i128 = "i128"
    u128 = "u128"
    i16 = "i16"
    u16 = "u16"
    i8 = "i8"
    u8 = "u8"
    f32 = "f32"
    f64 = "f64"
    String = "String"
    char = "char"
    bool = "bool"
    Entity = "Entity"
    DateTime = "DateTime"
    Duration = "Duration"
    Tensor = "Tensor"

    __hash__ = object.__hash__  # Enum's own is written in Python, and types are looked up for every value.

    def __str__(self) -> str:
        return self.value

    # Upstream's types were once strings, and its plugins for images still treat them so.

    def __radd__(self, text: str) -> str:
        return text + self.value

    def lower(self) -> str:
        return self.value.lower()


Family = frozenset[Scalar]

ANY: Family = frozenset(Scalar)
ORDERED: Family = ANY - {Scalar.Tensor}
SIGNED: Family = frozenset(scalar for scalar in Scalar if scalar.value.startswith("i"))
UNSIGNED: Family = frozenset(scalar for scalar in Scalar if scalar.value.startswith("u"))
INTEGER: Family = SIGNED | UNSIGNED
FLOAT: Family = frozenset({Scalar.f32, Scalar.f64})
NUMBER: Family = INTEGER | FLOAT
TIME: Family = frozenset({Scalar.DateTime, Scalar.Duration})

SCALARS = {scalar.value: scalar for scalar in Scalar} | {"Symbol": Scalar.String, "&str": Scalar.String}
PYTHON_TYPES = {int: Scalar.i32, float: Scalar.f32, str: Scalar.String, bool: Scalar.bool}


def bit_width(number: Scalar) -> int:
    return int(number.value[1:].replace("size", "64"))


def _bounds(scalar: Scalar) -> tuple[int, int]:
    bits = bit_width(scalar)
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if scalar in SIGNED else (0, 2**bits - 1)


BOUNDS = {scalar: _bounds(scalar) for scalar in INTEGER} | {Scalar.Entity: _bounds(Scalar.u64)}


def to_scalar(type: Any) -> Scalar | None:
    """Read a type as the Python API takes it: `i32`, `"i32"`, `int` or `torch.Tensor`."""
    if isinstance(type, Scalar):
        return type
    if type is getattr(sys.modules.get("torch"), "Tensor", Scalar.Tensor):
        return Scalar.Tensor
    return SCALARS.get(type) if isinstance(type, str) else PYTHON_TYPES.get(type) if callable(type) else None


class ParsedEntity(int):
    """The identity of a term that was parsed from a string. It carries the term, so nothing else has to keep that."""

    constructor: str
    fields: tuple[Any, ...]

    def __sizeof__(self) -> int:
        return super().__sizeof__() + sum(map(sys.getsizeof, (vars(self), self.fields, *self.fields)))


class Undefined(ArithmeticError):
    """An expression has no value, so the derivation that needs it is dropped."""


class Overflow(Undefined):
    """An integer is too large for its type. Going below an unsigned zero is not that, and just has no value."""

    def __init__(self, value: int | None) -> None:
        """`value` is None if it is too large even to compute."""
        self.value = value


def to_f64(value: float) -> float:
    if value != value:
        raise Undefined
    return value


def to_f32(value: float) -> float:
    return c_float(to_f64(value)).value


def _nearest_f32(number: int | str) -> float:
    """Round once. The nearest double may lie just halfway between two floats, though the number is to one side."""
    single = to_f32(double := float(number))
    other = 2 * double - single
    if (
        single == double
        or math.isinf(single)
        or to_f32(other) != other
        or Decimal(number) == Decimal.from_float(double)
    ):
        return single
    return max(single, other) if Decimal(number) > Decimal.from_float(double) else min(single, other)


def coerce(value: Any, scalar: Scalar) -> Any:
    """Give `value` as a plain Python value of the type, or as a handle on a tensor, or raise `Undefined`."""
    bounds = BOUNDS.get(scalar)
    if type(value) is int and bounds and bounds[0] <= value <= bounds[1]:
        return value
    if type(value) not in PYTHON_TYPES:
        if scalar is Scalar.Tensor and (isinstance(value, TensorValue) or is_tensor(value)):
            return value if isinstance(value, TensorValue) else TensorValue(value)
        value = as_python_scalar(value)
    if scalar in TIME:
        return _to_time(value, scalar)
    if isinstance(value, bool):
        if scalar is Scalar.bool:
            return value
    elif isinstance(value, str):
        if scalar is Scalar.String or (scalar is Scalar.char and len(value) == 1):
            return str(value)
    elif bounds:
        if isinstance(value, Integral) and bounds[0] <= int(value) <= bounds[1]:
            return value if scalar is Scalar.Entity and isinstance(value, ParsedEntity) else int(value)
        if isinstance(value, Integral) and (scalar in SIGNED or int(value) > 0):
            raise Overflow(int(value))
    elif scalar in FLOAT and isinstance(value, float | Real):
        try:
            if scalar is Scalar.f32 and isinstance(value, int):
                return _nearest_f32(value)
            return to_f32(float(value)) if scalar is Scalar.f32 else to_f64(float(value))
        except OverflowError:
            pass
    raise Undefined


def _to_time(value: Any, scalar: Scalar) -> str:
    try:
        if scalar is Scalar.DateTime and isinstance(value, str | date):
            return dates.to_date_time(value)
        if scalar is Scalar.Duration and isinstance(value, str | timedelta):
            return dates.to_duration(value)
    except (ValueError, ArithmeticError):
        pass
    raise Undefined


def can_cast(source: Scalar, target: Scalar) -> bool:
    if source is target or target is Scalar.String:
        return True
    if Scalar.Tensor in (source, target):
        return False
    if source is Scalar.String:
        return target is not Scalar.Entity
    return target in NUMBER and source is not Scalar.Entity and source not in TIME


def cast(value: Any, source: Scalar, target: Scalar) -> Any:
    """Scallop's `as`. Between numbers it is Rust's: integers wrap, and floats truncate and saturate."""
    if source is target:
        return value
    if target is Scalar.String:
        return to_text(value, source)
    if source in (Scalar.String, Scalar.char):
        return parse(value, target)
    if target in FLOAT:
        return coerce(int(value) if source is Scalar.bool else value, target)
    low, high = BOUNDS[target]
    if source in FLOAT:
        return int(min(max(value, low), high))
    return (value - low) % (high - low + 1) + low


def parse(text: str, target: Scalar) -> Any:
    if target is Scalar.bool:
        return coerce({"true": True, "false": False}.get(text), target)
    if target not in NUMBER:
        return coerce(text, target)
    if "_" in text or text != text.strip() or not text.isascii():
        raise Undefined
    try:
        if target is Scalar.f32:
            return _nearest_f32(text)
        return coerce(float(text) if target in FLOAT else int(text), target)
    except ValueError:
        raise Undefined from None


def to_text(value: Any, scalar: Scalar) -> str:
    if scalar in FLOAT:
        return np.format_float_positional(np.float32(value) if scalar is Scalar.f32 else value, trim="-")
    return str(value).lower() if scalar is Scalar.bool else str(value)


def fingerprint(values: Sequence[Any]) -> int:
    """A 64-bit hash that is the same in every process. Equal terms of a data type get one identity from it."""
    return int.from_bytes(hashlib.blake2b(ascii(tuple(values)).encode(), digest_size=8).digest())
