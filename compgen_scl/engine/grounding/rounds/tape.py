"""Write a recursion's plans on a tape for the kernel, and lend the kernel a database's tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import OR, PARTIAL
from compgen_scl.engine.grounding.assembler import CompiledExpressions
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.rounds import interpreter as kernel
from compgen_scl.engine.grounding.rules import RuleGrounder
from compgen_scl.engine.grounding.stages import AntiJoinStage, JoinStage, ProjectStage, ScanStage, Stage, pair_key
from compgen_scl.engine.grounding.table import NO_COLUMN, Table, columns_key
from compgen_scl.engine.jit.pointers import address_of
from compgen_scl.engine.plan.operators import INTERMEDIATE, Age
from compgen_scl.engine.plan.planner import CHEAP_PLAN_ROWS
from compgen_scl.engine.plan.schedule import Schedule
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import Scalar

_AGES = {Age.ALL: kernel.ALL, Age.NEW: kernel.NEW, Age.OLD: kernel.OLD}
_MOST_ATOMS = 63 // kernel.BITS_IN_A_SIZE_CLASS
_MOST_TERMS = 2**14
_NOTHING = np.empty(0, np.int64)

_TableName = str | tuple[str, tuple[int, ...]]
"""A relation, or the arguments of `Database.negation_table`."""


class KernelProgress(NamedTuple):
    rounds: int
    """How many were ended."""
    next_rule: int
    """The first that has not run in the current one."""
    rules_run: int


class RecordedRules:
    """The plans that some recursive rules have needed so far, less any that the kernel cannot run."""

    def __init__(self, rules: Sequence[RuleGrounder], relations: Sequence[str], schedule: Schedule) -> None:
        self._program, self._recursive_tables = schedule.program, len(relations)
        self.plan_count = sum(len(rule.plans) for rule in rules)
        self._tables: dict[_TableName, int] = {name: number for number, name in enumerate(relations, 1)}
        self._indexes: dict[tuple[_TableName, tuple[int, ...]], int] = {}
        self._steps: list[list[int]] = []
        self._constants: list[Array] = []

        starts, atoms, plans = [(0, 0)], [], []
        for rule in rules:
            for place, name in rule.atoms.items():
                atoms.append((self._table(name), place == rule.delta, name in schedule.varying))
            for classes, plan in rule.plans.items():
                if len(classes) <= _MOST_ATOMS and all(map(_is_plain, plan.stages)):
                    packed = reduce(lambda packed, last: packed << kernel.BITS_IN_A_SIZE_CLASS | last, classes)
                    first_step = len(self._steps)
                    for stage in plan.stages:
                        self._record(stage)
                    plans.append((packed, first_step, len(self._steps)))
            starts.append((len(atoms), len(plans)))
        self.is_empty = not plans
        constants = np.concatenate([_NOTHING, *self._constants])
        records = (np.array(part, np.int64) for part in (starts, atoms, plans, self._steps))
        self._tape = kernel.Tape._make([*records, constants, constants.view(np.float64), CHEAP_PLAN_ROWS])
        width = max([1, *(step[kernel.WIDTH] for step in self._steps)])
        self._chunks = np.empty((3, kernel.MOST_ROWS * width), np.int64)
        """The kernel's two, and the rows of the intermediate table."""
        self._slots, room = np.empty(4 * kernel.MOST_ROWS, np.int32), min(kernel.MOST_ROWS, self._program.limits.tuples)
        self._intermediate = address_of(self._chunks[2]), 1, room, address_of(self._slots), 0, 0, 0, 0

    def _table(self, name: _TableName) -> int:
        if isinstance(name, str) and name.startswith(INTERMEDIATE):
            return kernel.INTERMEDIATE
        return self._tables.setdefault(name, len(self._tables) + 1)

    def _index(self, name: _TableName, columns: tuple[int, ...]) -> int:
        return self._indexes.setdefault((name, columns), len(self._indexes) + 1)

    def _table_key(self, relation: str, columns: Sequence[int]) -> Array:
        if relation.startswith(INTERMEDIATE):
            return columns_key((Scalar.i64,) * len(columns), columns)
        return columns_key((Scalar.i64, *self._program.types[relation]), columns)

    def _record(self, stage: Stage) -> None:
        for left, right in pairwise(stage.factors[:-1]) if isinstance(stage, ProjectStage) and stage.factors else ():
            self._record_product(left, right)
        step, arrays = [0] * kernel.KEY, [_NOTHING] * 4
        step[kernel.WIDTH] = self._steps[-1][kernel.WIDTH] if self._steps else 0
        if isinstance(stage, CompiledExpressions):
            step[kernel.OPERATION], arrays[0], arrays[2] = kernel.COMPUTE, stage.instructions, stage.registers
        elif isinstance(stage, ProjectStage):
            step[kernel.OPERATION], step[kernel.TABLE] = kernel.PROJECT, self._table(stage.relation)
            step[kernel.OPTION] = kernel.CERTAIN if stage.factors is None else OR if stage.is_head else PARTIAL
            step[kernel.LEFT], step[kernel.RIGHT] = [NO_COLUMN, NO_COLUMN, *(stage.factors or ())][-2:]
            step[kernel.WIDTH] = len(stage.key) + 1
            arrays[0] = stage.key
        elif isinstance(stage, AntiJoinStage):
            name: _TableName = stage.relation
            columns, table_key = stage.known, self._table_key(stage.relation, stage.known).copy()
            if stage.factor != NO_COLUMN:
                name, columns = (stage.relation, stage.known), tuple(range(len(columns)))
                table_key[:, 0] = columns
            step[kernel.OPERATION], step[kernel.TABLE] = kernel.ANTI_JOIN, self._table(name)
            step[kernel.INDEX], step[kernel.LEFT] = self._index(name, columns), stage.factor
            arrays[:2] = stage.key, table_key
        else:
            assert isinstance(stage, ScanStage | JoinStage)
            step[kernel.OPERATION], step[kernel.TABLE] = kernel.SCAN, self._table(stage.relation)
            step[kernel.AGE], step[kernel.WIDTH] = _AGES[stage.age], stage.width
            arrays = [stage.key, self._table_key(stage.relation, stage.known), _NOTHING, stage.taken]
            if isinstance(stage, JoinStage):
                step[kernel.OPERATION], step[kernel.INDEX] = kernel.JOIN, self._index(stage.relation, stage.known)
                step[kernel.OPTION], arrays[2] = stage.first_match_only, stage.kept
        self._append(step, arrays)

    def _record_product(self, left: int, right: int) -> None:
        step = [0] * kernel.KEY
        step[kernel.OPERATION], step[kernel.TABLE], step[kernel.OPTION] = kernel.MULTIPLY, kernel.INTERMEDIATE, PARTIAL
        step[kernel.LEFT], step[kernel.RIGHT], step[kernel.WIDTH] = left, right, 3
        self._append(step, [pair_key(left, right), _NOTHING, _NOTHING, _NOTHING])

    def _append(self, step: list[int], arrays: Sequence[Array]) -> None:
        start = self._steps[-1][kernel.END] if self._steps else 0
        self._steps.append([*step, *accumulate((array.size for array in arrays), initial=start)])
        self._constants += [array.ravel() for array in arrays]

    def run(self, database: Database, most_rounds: int) -> KernelProgress:
        """Go on from the start of a round, and end at most so many."""
        limits, circuit = self._program.limits, database.circuit
        tables = {name: _table_named(name, database) for name in self._tables}
        recursive = list(tables.values())[: self._recursive_tables]
        for table in recursive:
            table.reserve(128)
        # An index of a table that still grows gets as much room as the table has.
        indexes = [
            tables[name].index(columns, room=len(tables[name].buffer) * (tables[name] in recursive))
            for name, columns in self._indexes
        ]
        table_records = [
            (
                *_memory(table.buffer, table.slots, limits.rows_with(len(table.types) - 1)),
                table.size,
                table.delta_start,
                table.delta_end,
            )
            for table in tables.values()
        ]
        index_records = [(*_memory(index.links, index.slots, len(index.links)), index.size) for index in indexes]
        rounds, steps = min(most_rounds, 2**62), min(limits.steps - database.steps, 2**62)
        room = max(0, min(_MOST_TERMS, limits.circuit - circuit.size))
        state = kernel.RoundState(
            tables=np.array([self._intermediate, *table_records]),
            recursive_tables=len(recursive),
            indexes=np.array([(0,) * (kernel.SIZE + 1), *index_records]),
            sample_count=database.sample_count,
            chunks=self._chunks,
            counters=np.array([rounds, steps, 0, 0, 0]),
            first_gate=circuit.nodes,
            kinds=np.empty(room, np.uint8),
            terms=np.empty((room, 3), np.int32),
        )
        next_rule = kernel.run_rounds(self._tape, state)

        for table, record in zip(recursive, state.tables[1:, kernel.SIZE :].tolist(), strict=False):
            table.size, table.delta_start, table.delta_end = record
        for index, size in zip(indexes, state.indexes[1:, kernel.SIZE].tolist(), strict=True):
            index.size = size
        rounds_left, steps_left, gate_count, term_count, rules_run = state.counters.tolist()
        database.steps += steps - steps_left
        if term_count:
            circuit.gates_of(state.kinds[:gate_count])
            circuit.add_terms(state.terms[:term_count].copy())
        return KernelProgress(rounds - rounds_left, next_rule, rules_run)


def _is_plain(stage: Stage) -> bool:
    if isinstance(stage, ProjectStage):
        return not stage.tag_nodes
    return isinstance(stage, ScanStage | JoinStage | AntiJoinStage | CompiledExpressions)


def _table_named(name: _TableName, database: Database) -> Table:
    return database.tables[name] if isinstance(name, str) else database.negation_table(*name)


def _memory(rows: Array, slots: Array, most_rows: int) -> tuple[int, ...]:
    return address_of(rows), rows.shape[1], min(len(rows), most_rows), address_of(slots), len(slots)
