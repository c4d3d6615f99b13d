"""Run a rule's plan on a database. Each operator becomes a *stage*, and chunks of rows are pushed through the stages.

A chunk is an int64 array with a row for each partial match of the rule's body, and a column for each variable that is
still needed. The sample and the node of each uncertain atom are variables like any other. A scan or a join writes new
chunks: the columns that are `kept` from its input, the variables that are `taken` from the relation, and blank columns
that the following `Compute` steps fill in place. The last stage adds its rows to a table, and for each row it adds the
product of the row's nodes to the gate of that table row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, pairwise
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.program import FixedTag
from compgen_scl.engine.circuit.circuit import ONE, OR, PARTIAL, ZERO
from compgen_scl.engine.grounding import hashing, ranges
from compgen_scl.engine.grounding.assembler import CompiledExpressions, is_native
from compgen_scl.engine.grounding.calls import Invocation, in_python
from compgen_scl.engine.grounding.database import Database, Pipeline
from compgen_scl.engine.grounding.overflow import OverflowCheck
from compgen_scl.engine.grounding.symbols import NATIVE, Symbols
from compgen_scl.engine.grounding.table import NO_COLUMN, Table, bits_key, columns_key, key_of, terms_key
from compgen_scl.engine.plan.operators import (
    SAMPLE,
    Access,
    Age,
    AntiJoin,
    Compute,
    Invoke,
    Operator,
    Plan,
    Project,
    Scan,
)
from compgen_scl.engine.plan.planner import LAZY_OPERATORS, calls_user_function
from compgen_scl.engine.plan.schedule import Schedule
from compgen_scl.engine.syntax.tree import Atom, Literal, Term, Variable
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import LimitExceeded
from compgen_scl.engine.values.types import Scalar

Stage = Callable[[Database, Array], Iterable[Array]]
"""Takes a chunk of rows, which it may overwrite, and gives any number of chunks."""


class IntermediateTooLarge(LimitExceeded):
    """An intermediate table has passed a limit. The head has no new row yet, so another plan can be tried."""


class ExecutablePlan:
    """A plan whose variables have been assigned to columns, and whose operators have become stages."""

    def __init__(self, plan: Plan, schedule: Schedule, symbols: Symbols) -> None:
        self.plan, self._program, self._symbols = plan, schedule.program, symbols
        self._builds_gates = schedule.builds_gates(plan.clause)
        self._serials = count()
        steps = [[step for operator in pipeline for step in self._split(operator)] for pipeline in plan.pipelines]
        self._pipelines = [
            self._pipeline(operators, [*chain(*steps[number + 1 :])]) for number, operators in enumerate(steps)
        ]

    def __call__(self, database: Database) -> None:
        previous = None
        for pipeline, intermediate in self._pipelines:
            if intermediate is None:
                database.run(pipeline)
            else:
                # We store every column as raw bits, since the value of a subexpression may be -0.0 and must stay so.
                table = database.tables[intermediate.relation] = Table((Scalar.i64,) * len(intermediate.operands))
                database.run(pipeline)
                table.end_round()
            if previous:
                del database.tables[previous.relation]
            previous = intermediate

    def _pipeline(self, operators: Sequence[Operator], later: Sequence[Operator]) -> tuple[Pipeline, Atom | None]:
        """Give a runnable pipeline, and the atom of the intermediate table that it fills, if `later` steps follow."""
        sink = operators[-1]
        assert isinstance(sink, Project)
        first = np.zeros((1, len(_written_in_place(operators))), np.int64)
        stages = list(self._stages(operators, later))
        unfiltered = [stage for stage in stages if not isinstance(stage, _SampleFilter)]

        def pipeline(database: Database) -> None:
            _push(first, unfiltered if database.active_samples is None else stages, database)

        return pipeline, sink.atom if later else None

    def _split(self, operator: Operator) -> Iterator[Operator]:
        """Yield the steps that replace an operator, so that each is either all native or one call of Python.

        A subexpression that needs Python gets a step of its own, as do its operands. Python is then called once for
        each distinct tuple of operands, and the arithmetic around it stays in the register machine.
        """
        if (
            isinstance(operator, Invoke)
            and ranges.is_range(operator, self._program)
            and operator.atom.is_ground(operator.bound)
        ):
            yield from (step for test in ranges.comparisons(operator) for step in self._split(test))
            return
        if not isinstance(operator, Compute):
            yield operator
            return
        steps: list[Compute] = []

        def named(term: Term) -> Term:
            if isinstance(term, Variable | Literal):
                return term
            steps.append(Compute(term, f"%%{next(self._serials)}"))
            return Variable(term.span, f"{steps[-1].variable}", type=term.type)

        def native(term: Term) -> Term:
            if self._is_native(term):
                return term
            if getattr(term, "operator", "") in LAZY_OPERATORS or self._has_single_use_operand(term):
                return named(term)
            term = term.over(*map(native, term.operands))
            return term if is_native(term, self._program) else named(term.over(*map(named, term.operands)))

        last = replace(operator, term=native(operator.term))
        yield from (*steps, last)

    def _has_single_use_operand(self, term: Term) -> bool:
        """Whether to compute a term in one call, because a step for its operand would only fill the table of strings.

        That is so if the operand is not a number and depends on all of the term's variables, as in
        `$string_concat(a, b) == "x"`.
        """
        return not any(calls_user_function(part, self._program) for part in term.walk()) and any(
            operand.operands and operand.type not in NATIVE and operand.names == term.names for operand in term.operands
        )

    def _is_native(self, term: Term) -> bool:
        return all(is_native(part, self._program) for part in term.walk())

    def _stages(self, operators: Sequence[Operator], later: Sequence[Operator]) -> Iterator[Stage]:
        def check_from(place: int) -> OverflowCheck:
            return OverflowCheck(self.plan.clause, [*operators[place:], *later], columns)

        last_read = {name: place for place, operator in enumerate(operators) for name in operator.reads}
        columns, native = _written_in_place(operators), []
        for place, operator in enumerate(operators):
            if isinstance(operator, Compute) and self._is_native(operator.term):
                native.append(operator)
                continue
            if native:
                yield CompiledExpressions(native, columns, self._symbols, check_from(place - len(native)))
                native = []
            if isinstance(operator, Compute):
                yield in_python(operator, columns, self._program, self._symbols, check_from(place))
            elif isinstance(operator, AntiJoin):
                yield self._anti_join(operator, columns)
            elif isinstance(operator, Project):
                yield self._project(operator, columns, is_head=not later)
            else:
                kept = [column for column, name in enumerate(columns) if last_read.get(name, 0) > place]
                taken = [name for name in operator.writes if name in last_read]
                widened = [columns[column] for column in kept] + taken + _written_in_place(operators[place + 1 :])
                yield self._access(operator, columns, np.array(kept, np.int64), taken, len(widened))
                columns = widened
                if SAMPLE in taken and not operator.reads_intermediate:
                    yield _SampleFilter(columns.index(SAMPLE))

    def _access(self, access: Access, columns: Sequence[str], kept: Array, taken: Sequence[str], width: int) -> Stage:
        """The stage of a scan, join or foreign predicate. It writes the columns `kept`, then the variables `taken`."""
        if isinstance(access, Invoke):
            if ranges.is_range(access, self._program) and access.atom.operands[0].type in NATIVE:
                return ranges.RangeJoin(access, columns, kept, bool(taken), width, self._symbols)
            return Invocation(access, columns, kept, taken, width, self._program, self._symbols)
        names = [*(getattr(term, "name", None) for term in access.atom.operands), access.factor]
        taken_columns = np.array([names.index(name) for name in taken], np.int64)
        if isinstance(access, Scan):
            return self._scan(access, taken_columns, width)
        return self._join(access, columns, kept, taken_columns, width)

    def _probe(self, access: Access, columns: Sequence[str]) -> tuple[tuple[int, ...], Array]:
        """Give the relation's columns whose values are known, and the key that reads those values from a row."""
        known = {
            place: term
            for place, term in enumerate(access.atom.operands)
            if isinstance(term, Literal) or (isinstance(term, Variable) and term.name in access.bound)
        }
        return tuple(known), terms_key(known.values(), columns, self._symbols)

    def _scan(self, scan: Scan, taken: Array, width: int) -> Stage:
        (known, key), relation, age = self._probe(scan, ()), scan.atom.relation, scan.age

        def stage(database: Database, _: Array) -> Iterator[Array]:
            table = database.tables[relation]
            table_key, end = columns_key(table.types, known), table.delta_start if age is Age.OLD else table.delta_end
            for first in range(table.delta_start if age is Age.NEW else 0, end, hashing.CHUNK):
                rows = np.empty((min(hashing.CHUNK, end - first), width), np.int64)
                database.visit(
                    selected := hashing.select(table.buffer, first, first + len(rows), key, table_key, taken, rows)
                )
                yield rows[:selected]

        return stage

    def _join(self, join: Access, columns: Sequence[str], kept: Array, taken: Array, width: int) -> Stage:
        (known, key), relation, age = self._probe(join, columns), join.atom.relation, join.age
        # If a join binds no variable and the rule builds no gates, every match would give the same row.
        first_match_only = not len(taken) and not self._builds_gates

        def stage(database: Database, rows: Array) -> Iterator[Array]:
            table = database.tables[relation]
            end = table.delta_start if age is Age.OLD else table.delta_end
            for pairs in table.index(known).pairs(rows, key, kept, table.buffer, end, taken, width, first_match_only):
                database.visit(len(pairs))
                yield pairs

        return stage

    def _anti_join(self, negation: AntiJoin, columns: Sequence[str]) -> Stage:
        (known, key), relation = self._probe(negation, columns), negation.atom.relation
        factor = columns.index(negation.factor) if negation.factor else None

        def stage(database: Database, rows: Array) -> list[Array]:
            if factor is None:
                table, found = database.tables[relation], np.empty(len(rows), np.int64)
                index = table.index(known)
                hashing.find(rows, key, table.buffer, index.key, index.slots, found)
                return [rows.compress(found == hashing.ABSENT, axis=0)]
            rows[:, factor] = database.negation_table(relation, known).nodes_of(rows, key, absent=ONE)
            return [rows.compress(rows[:, factor] != ZERO, axis=0)]

        return stage

    def _project(self, project: Project, columns: Sequence[str], is_head: bool) -> Stage:
        relation, limits = project.atom.relation, self._program.limits
        key = (terms_key if is_head else bits_key)(project.atom.operands, columns, self._symbols)
        factors = [columns.index(name) for name in project.factors or ()]
        exceeded = LimitExceeded if is_head else IntermediateTooLarge

        def stage(database: Database, rows: Array) -> list[Array]:
            table, circuit = database.tables[relation], database.circuit
            database.instances += len(rows)
            if project.factors is None:
                table.add(rows, key)
            else:
                factor_columns = factors
                if project.tag:
                    rows = np.column_stack([rows, self._instance_nodes(project, columns, database, rows)])
                    factor_columns = [*factor_columns, len(columns)]
                # A term has two factors, so we multiply all but the last into one.
                for left, right in pairwise(factor_columns[:-1]):
                    rows[:, right] = _product_gates(rows, left, right, database)
                left, right = [NO_COLUMN, NO_COLUMN, *factor_columns][-2:]
                table.derive(rows, key, left, right, circuit, OR if is_head else PARTIAL)
                if circuit.size > limits.circuit:
                    raise exceeded("circuit", "has too many instances")
            if table.size > limits.tuples:
                raise exceeded("tuples", "derives too many rows")
            return []

        return stage

    def _instance_nodes(self, project: Project, columns: Sequence[str], database: Database, rows: Array) -> Array:
        """For a rule with a tag, give each ground instance an input of its own, with that tag."""

        def values(term: Term) -> list[Any]:
            if isinstance(term, Literal | FixedTag):
                return [term.value] * len(rows)
            assert isinstance(term, Variable) and term.type
            return self._symbols.decode(rows[:, columns.index(term.name)], term.type)

        def tuples(terms: Sequence[Term]) -> Iterable[Row]:
            return zip(*map(values, terms), strict=True) if terms else [()] * len(rows)

        assert project.tag
        name, span, origin = f"rule at {project.atom.span.location}", project.tag.span, self.plan.clause.origin
        facts = [(name, row) for row in tuples(project.atom.operands[1:])]
        leaves, tags = database.leaves, values(project.tag)
        if not isinstance(project.tag, FixedTag):
            tags = list(map(leaves.without_rounding_error, tags))
        if origin is None:
            return np.array([leaves.add(fact, tag, span) for fact, tag in zip(facts, tags, strict=True)], np.int64)
        instances = zip(facts, tags, tuples(project.instance), strict=True)
        return np.array([leaves.instance(fact, tag, span, origin, row) for fact, tag, row in instances], np.int64)


def _push(first: Array, stages: Sequence[Stage], database: Database) -> None:
    """Push a chunk through the stages depth first, so that each stage holds at most one chunk at a time.

    We keep our own stack, since a long rule has more stages than Python's recursion allows.
    """
    pending = [iter(stages[0](database, first))]
    while pending:
        for rows in pending[-1]:
            if len(rows):
                pending.append(iter(stages[len(pending)](database, rows)))
                break
        else:
            pending.pop()


@dataclass(frozen=True)
class _SampleFilter:
    """The stage that drops the rows of samples for which another plan was chosen."""

    column: int

    def __call__(self, database: Database, rows: Array) -> list[Array]:
        assert database.active_samples is not None
        return [rows.compress(database.active_samples[rows[:, self.column]], axis=0)]


def _product_gates(rows: Array, left: int, right: int, database: Database) -> Array:
    """For each row, give a gate that is the product of the nodes in two of its columns.

    Equal pairs share a gate throughout a run of the pipeline, and not just within a chunk. Where a chunk ends depends
    on the rest of the batch, and that must not affect a sample's circuit.
    """
    pairs, circuit = database.product_gates.get(right), database.circuit
    if pairs is None:
        pairs = database.product_gates[right] = Table((Scalar.i64, Scalar.i64))
    old_size, first = pairs.size, circuit.nodes
    gates = pairs.number(rows, key_of([(left, 0, None), (right, 0, None)]), first)
    circuit.gates(pairs.size - old_size, PARTIAL)
    circuit.add_products(pairs.nodes[old_size:], pairs.rows[old_size:, 0], pairs.rows[old_size:, 1])
    return gates


def _written_in_place(operators: Sequence[Operator]) -> list[str]:
    """The variables that the leading operators write into their input rows, before a join makes new rows."""
    names: list[str] = []
    for operator in operators:
        if not isinstance(operator, Compute | AntiJoin):
            break
        names += operator.writes
    return names
