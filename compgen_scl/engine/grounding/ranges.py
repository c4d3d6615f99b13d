"""Run `x in low..high` without Python: as two comparisons if `x` is known already, and otherwise by counting."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.builtins import standard
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.hashing import CHUNK, key_value, keyed
from compgen_scl.engine.grounding.symbols import UNSIGNED_64, Symbols
from compgen_scl.engine.grounding.table import terms_key
from compgen_scl.engine.jit import as_int64, lean_kernel
from compgen_scl.engine.plan.operators import Compute, Invoke
from compgen_scl.engine.syntax.tree import Operation
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import Scalar

_IS_INCLUSIVE = {"range": 0, "range#inclusive": 1}
_LONGEST_RANGE = 2**48
"""We cap lengths here so that their sum cannot overflow. Such a range passes the limit `steps` anyway."""


def is_range(step: Invoke, program: Program) -> bool:
    name = step.atom.relation
    return name in _IS_INCLUSIVE and program.predicates[name] is standard.PREDICATES[name]


def comparisons(step: Invoke) -> Iterator[Compute]:
    low, high, number = step.atom.operands
    for operator, bound in (">=", low), ("<=" if _IS_INCLUSIVE[step.atom.relation] else "<", high):
        yield Compute(Operation(step.atom.span, operator, operands=(number, bound), type=Scalar.bool))


class RangeJoin:
    """The stage that joins rows with a range. It writes the columns `kept`, then the number if that `is_taken`."""

    def __init__(
        self, step: Invoke, columns: Sequence[str], kept: Array, is_taken: bool, width: int, symbols: Symbols
    ) -> None:
        bounds = step.atom.operands[:2]
        self._key, self._is_inclusive = terms_key(bounds, columns, symbols), _IS_INCLUSIVE[step.atom.relation]
        self._sign_flip = -(2**63) if bounds[0].type in UNSIGNED_64 else 0
        self._kept, self._is_taken, self._width = kept, is_taken, width

    def __call__(self, database: Database, rows: Array) -> Iterator[Array]:
        rows, lengths, row, done = np.ascontiguousarray(rows), np.empty(len(rows), np.int64), 0, 0
        database.visit(total := _range_lengths(rows, self._key, self._sign_flip, self._is_inclusive, lengths))
        for first in range(0, total, CHUNK):
            pairs = np.empty((min(CHUNK, total - first), self._width), np.int64)
            row, done = _count_up(rows, row, done, self._key, lengths, self._kept, self._is_taken, pairs)
            yield pairs


@lean_kernel
def _range_lengths(rows: Array, key: Array, sign_flip: int, is_inclusive: int, lengths: Array) -> int:
    """Write the length of each row's range, and give their sum. `sign_flip` is the sign bit for unsigned bounds."""
    bounds, total = keyed(rows, key), 0
    for row in range(len(rows)):
        low, high = key_value(bounds, row, 0), key_value(bounds, row, 1)
        distance = as_int64(min(np.uint64(high) - np.uint64(low), np.uint64(_LONGEST_RANGE)))
        lengths[row] = distance + is_inclusive if low ^ sign_flip <= high ^ sign_flip else 0
        total += lengths[row]
    return total


@lean_kernel
def _count_up(
    rows: Array, row: int, done: int, key: Array, lengths: Array, kept: Array, is_taken: bool, pairs: Array
) -> tuple[int, int]:
    """Fill `pairs`, skipping the first `done` numbers of the first `row`. Give the `row` and `done` to resume from."""
    bounds = keyed(rows, key)
    for pair in range(len(pairs)):
        while done == lengths[row]:
            row, done = row + 1, 0
        for place in range(len(kept)):
            pairs[pair, place] = rows[row, kept[place]]
        if is_taken:
            pairs[pair, len(kept)] = as_int64(np.uint64(key_value(bounds, row, 0)) + np.uint64(done))
        done += 1
    return row, done
