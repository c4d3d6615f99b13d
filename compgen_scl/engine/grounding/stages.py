"""The stages of a pipeline that read and write tables. `pipelines.py` explains chunks, and `hashing.py` keys."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from compgen_scl.engine.circuit.circuit import ONE, OR, PARTIAL, ZERO
from compgen_scl.engine.grounding import hashing
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.table import NO_COLUMN, Table, columns_key, key_of
from compgen_scl.engine.plan.operators import Age
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import LimitExceeded, Limits
from compgen_scl.engine.values.types import Scalar

Stage = Callable[[Database, Array], Iterable[Array]]
"""Takes a chunk of rows, which it may overwrite, and gives any number of chunks."""


class IntermediateTooLarge(LimitExceeded):
    """An intermediate table has passed a limit. The head has no new row yet, so another plan can be tried."""


@dataclass(eq=False, slots=True)
class TableStage:
    """A stage that finds a relation's rows by the `known` columns, whose values `key` reads from an incoming row."""

    relation: str
    known: tuple[int, ...]
    key: Array


@dataclass(eq=False, slots=True)
class ScanStage(TableStage):
    age: Age
    taken: Array
    width: int

    def __call__(self, database: Database, _: Array) -> Iterator[Array]:
        table = database.tables[self.relation]
        table_key = columns_key(table.types, self.known)
        end = table.delta_start if self.age is Age.OLD else table.delta_end
        for first in range(table.delta_start if self.age is Age.NEW else 0, end, hashing.CHUNK):
            rows = np.empty((min(hashing.CHUNK, end - first), self.width), np.int64)
            selected = hashing.select(table.buffer, first, first + len(rows), self.key, table_key, self.taken, rows)
            database.visit(selected)
            yield rows[:selected]


@dataclass(eq=False, slots=True)
class JoinStage(TableStage):
    age: Age
    kept: Array
    taken: Array
    width: int
    first_match_only: bool

    def __call__(self, database: Database, rows: Array) -> Iterator[Array]:
        table = database.tables[self.relation]
        index, end = table.index(self.known), table.delta_start if self.age is Age.OLD else table.delta_end
        for pairs in index.pairs(
            rows, self.key, self.kept, table.buffer, end, self.taken, self.width, self.first_match_only
        ):
            database.visit(len(pairs))
            yield pairs


@dataclass(eq=False, slots=True)
class AntiJoinStage(TableStage):
    factor: int
    """The column that receives the node for "no match holds". With NO_COLUMN, a row that has a match is dropped."""

    def __call__(self, database: Database, rows: Array) -> list[Array]:
        if self.factor == NO_COLUMN:
            table = database.tables[self.relation]
            found = table.index(self.known).find(rows, self.key, table.buffer)
            return [rows.compress(found == hashing.ABSENT, axis=0)]
        rows[:, self.factor] = database.negation_table(self.relation, self.known).nodes_of(rows, self.key, absent=ONE)
        return [rows.compress(rows[:, self.factor] != ZERO, axis=0)]


@dataclass(eq=False, slots=True)
class ProjectStage:
    relation: str
    key: Array
    factors: Sequence[int] | None
    """The columns whose nodes are multiplied. None if the table is certain."""
    tag_nodes: Callable[[Database, Array], Array] | None
    """If the rule has a tag, this gives one more factor for each row."""
    is_head: bool
    limits: Limits

    def __call__(self, database: Database, rows: Array) -> list[Array]:
        table, circuit, factors = database.tables[self.relation], database.circuit, self.factors
        exceeded = LimitExceeded if self.is_head else IntermediateTooLarge
        database.instances += len(rows)
        if factors is None:
            table.add(rows, self.key)
        else:
            if self.tag_nodes:
                factors, rows = [*factors, rows.shape[1]], np.column_stack([rows, self.tag_nodes(database, rows)])
            # A term has two factors, so we multiply all but the last into one.
            for left, right in pairwise(factors[:-1]):
                rows[:, right] = _product_gates(rows, left, right, database)
            left, right = [NO_COLUMN, NO_COLUMN, *factors][-2:]
            table.derive(rows, self.key, left, right, circuit, OR if self.is_head else PARTIAL)
            if circuit.size > self.limits.circuit:
                raise exceeded("circuit", "has too many instances")
        if table.size > self.limits.rows_with(len(self.key) - 1):
            raise exceeded("tuples", "derives too many rows")
        return []


@dataclass(eq=False, slots=True)
class SampleFilter:
    """The stage that drops the rows of samples for which another plan was chosen."""

    column: int

    def __call__(self, database: Database, rows: Array) -> list[Array]:
        assert database.active_samples is not None
        return [rows.compress(database.active_samples[rows[:, self.column]], axis=0)]


@cache
def pair_key(left: int, right: int) -> Array:
    return key_of([(left, 0, None), (right, 0, None)])


def _product_gates(rows: Array, left: int, right: int, database: Database) -> Array:
    """For each row, give a gate that is the product of the nodes in two of its columns.

    Equal pairs share a gate throughout a run of the pipeline, and not just within a chunk. Where a chunk ends depends
    on the rest of the batch, and that must not affect a sample's circuit.
    """
    pairs, circuit = database.product_gates.get(right), database.circuit
    if pairs is None:
        pairs = database.product_gates[right] = Table((Scalar.i64, Scalar.i64))
    old_size, first = pairs.size, circuit.nodes
    gates = pairs.number(rows, pair_key(left, right), first)
    circuit.gates(pairs.size - old_size, PARTIAL)
    new = pairs.buffer[old_size : pairs.size]
    circuit.add_products(new[:, 2], new[:, 0], new[:, 1])
    return gates
