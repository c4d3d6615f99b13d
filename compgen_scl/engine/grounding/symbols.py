"""Values as 64-bit integers: numbers by their bits, and everything else by its place in a table."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Sequence
from contextlib import nullcontext
from threading import Lock
from typing import Any

import numpy as np

from compgen_scl._collector import rare_collections
from compgen_scl.engine.grounding.sorting import sorted_order
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.facts import Row, columns_of
from compgen_scl.engine.values.types import FLOAT, NUMBER, ParsedEntity, Scalar

NATIVE = NUMBER - {Scalar.i128, Scalar.u128} | {Scalar.bool}
"""The types that kernels compute with."""
UNSIGNED_64 = frozenset({Scalar.u64, Scalar.usize})

_INTERNED = set(Scalar) - NATIVE
_MANY_ROWS = 500
_BYTES_IN_AN_ENTRY = 128
_STORAGE = dict.fromkeys(NATIVE, "q") | dict.fromkeys(UNSIGNED_64, "Q") | dict.fromkeys(FLOAT, "d")


class _Interned(dict[Any, int]):
    def __init__(self) -> None:
        self.by_number: list[Any] = []
        self.bytes = 0

    def __missing__(self, value: Any) -> int:
        self.by_number.append(value)
        self.bytes += _BYTES_IN_AN_ENTRY + sys.getsizeof(value)
        return self.setdefault(value, len(self))

    def keep_terms(self, entities: Sequence[int]) -> None:
        """An entity that came first as a bare number gets its term once that is known."""
        for entity in entities:
            if isinstance(entity, ParsedEntity) and not isinstance(self.by_number[self[entity]], ParsedEntity):
                self.by_number[self[entity]] = entity
                self.bytes += sys.getsizeof(entity)


class Symbols:
    def __init__(self) -> None:
        self._interned = {type: _Interned() for type in _INTERNED}
        self._lock = Lock()

    @property
    def words(self) -> int:
        """The memory that the values take, roughly."""
        return sum([interned.bytes for interned in self._interned.values()]) // 8

    def encode(self, values: Sequence[Any], type: Scalar) -> Array:
        """The values are plain, and of that type."""
        if type in NATIVE:
            return np.frombuffer(array(_STORAGE[type], values), np.int64)
        with self._lock:
            if type is Scalar.Entity:
                self._interned[type].keep_terms(values)
            return np.fromiter(map(self._interned[type].__getitem__, values), np.int64, len(values))

    def encode_one(self, value: Any, type: Scalar) -> int:
        return int(self.encode([value], type)[0])

    def encode_rows(self, rows: Sequence[Row], types: Sequence[Scalar], into: Array) -> None:
        for place, (values, type) in enumerate(zip(columns_of(rows, len(types)), types, strict=True)):
            into[:, place] = self.encode(values, type)

    def decode(self, column: Array, type: Scalar) -> list[Any]:
        if type not in NATIVE:
            return list(map(self._interned[type].by_number.__getitem__, column.tolist()))
        values: list[Any] = (column != 0 if type is Scalar.bool else column.view(_STORAGE[type])).tolist()
        return values

    def decode_rows(self, rows: Array, types: Sequence[Scalar]) -> list[Row]:
        columns = [self.decode(rows[:, place], type) for place, type in enumerate(types)]
        with rare_collections() if len(rows) > _MANY_ROWS else nullcontext():
            return list(zip(*columns, strict=True)) if columns else [()] * len(rows)

    def order(self, rows: Array, types: Sequence[Scalar]) -> Array:
        """The order in which the decoded rows would be sorted."""
        keys = [self.sort_key(rows[:, place], type) for place, type in enumerate(types)]
        return sorted_order(keys) if keys[1:] else keys[0].argsort() if keys else np.arange(len(rows))

    def ranks(self, rows: Array, types: Sequence[Scalar]) -> Array:
        """For each row, how many distinct ones would be sorted before it."""
        order, is_new, ranks = self.order(rows, types), np.zeros(len(rows), bool), np.empty(len(rows), np.int64)
        for place, type in enumerate(types):
            values = rows[order, place].view(_STORAGE.get(type, "q"))
            is_new[1:] |= values[1:] != values[:-1]
        ranks[order] = is_new.cumsum()
        return ranks

    def sort_key(self, column: Array, type: Scalar) -> Array:
        """Numbers that compare with one another as the values do."""
        if type in NATIVE:
            return column.view(_STORAGE[type])
        values = self._interned[type].by_number
        in_order, ranks = sorted(set(column.tolist()), key=values.__getitem__), np.empty(len(values), np.int64)
        ranks[in_order] = np.arange(len(in_order))
        return ranks[column]
