"""`range` is common enough to be done without Python: as two comparisons if its number is known, or by counting."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.builtins import standard
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.hashing import CHUNK, read
from compgen_scl.engine.grounding.symbols import UNSIGNED_64, Symbols
from compgen_scl.engine.grounding.table import terms_key
from compgen_scl.engine.jit import as_int64, lean_kernel
from compgen_scl.engine.plan.operators import Compute, Invoke
from compgen_scl.engine.syntax.tree import Operation
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import Scalar

_PAST_END = {"range": 0, "range#inclusive": 1}
_ENDLESS = 2**48
"""A longer range is taken to be this long, so that the lengths of a chunk can be added up."""


def is_range(step: Invoke, program: Program) -> bool:
    name = step.atom.relation
    return name in _PAST_END and program.predicates[name] is standard.PREDICATES[name]


def comparisons(step: Invoke) -> Iterator[Compute]:
    low, high, number = step.atom.operands
    for operator, bound in (">=", low), ("<=" if _PAST_END[step.atom.relation] else "<", high):
        yield Compute(Operation(step.atom.span, operator, operands=(number, bound), type=Scalar.bool))


class Counting:
    """A join with a range of a native type. Its rows have the columns `kept`, and then the number if it `is_taken`."""

    def __init__(
        self, step: Invoke, columns: Sequence[str], kept: Array, is_taken: bool, width: int, symbols: Symbols
    ) -> None:
        bounds = step.atom.operands[:2]
        self._key, self._past_end = terms_key(bounds, columns, symbols), _PAST_END[step.atom.relation]
        self._flip = -(2**63) if bounds[0].type in UNSIGNED_64 else 0
        self._kept, self._is_taken, self._width = kept, is_taken, width

    def __call__(self, database: Database, rows: Array) -> Iterator[Array]:
        lengths, row, done = np.empty(len(rows), np.int64), 0, 0
        database.visit(total := _measure(rows, self._key, self._flip, self._past_end, lengths))
        for first in range(0, total, CHUNK):
            pairs = np.empty((min(CHUNK, total - first), self._width), np.int64)
            row, done = _count_up(rows, row, done, self._key, lengths, self._kept, self._is_taken, pairs)
            yield pairs


@lean_kernel
def _measure(rows: Array, key: Array, flip: int, past_end: int, lengths: Array) -> int:
    """Write the length of each row's range, and give their sum. With `flip`, the bounds compare as unsigned."""
    total = 0
    for row in range(len(rows)):
        low, high = read(rows, row, key, 0), read(rows, row, key, 1)
        distance = as_int64(min(np.uint64(high) - np.uint64(low), np.uint64(_ENDLESS)))
        lengths[row] = distance + past_end if low ^ flip <= high ^ flip else 0
        total += lengths[row]
    return total


@lean_kernel
def _count_up(
    rows: Array, row: int, done: int, key: Array, lengths: Array, kept: Array, is_taken: bool, pairs: Array
) -> tuple[int, int]:
    """Fill `pairs`, starting at a row of whose numbers some are `done`. Give where to go on from."""
    for pair in range(len(pairs)):
        while done == lengths[row]:
            row, done = row + 1, 0
        for place in range(len(kept)):
            pairs[pair, place] = rows[row, kept[place]]
        if is_taken:
            pairs[pair, len(kept)] = as_int64(np.uint64(read(rows, row, key, 0)) + np.uint64(done))
        done += 1
    return row, done
