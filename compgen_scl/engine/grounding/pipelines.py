"""Run a plan: give each variable a column, and push chunks of rows through the operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, pairwise
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.program import FixedTag
from compgen_scl.engine.circuit.circuit import ONE, OR, PARTIAL, ZERO
from compgen_scl.engine.grounding import hashing, ranges
from compgen_scl.engine.grounding.assembler import Routine, is_native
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
from compgen_scl.engine.plan.planner import LAZY_OPERATORS, calls_user
from compgen_scl.engine.plan.schedule import Schedule
from compgen_scl.engine.syntax.tree import Atom, Literal, Term, Variable
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import LimitExceeded
from compgen_scl.engine.values.types import Scalar

Stage = Callable[[Database, Array], Iterable[Array]]
"""Takes a chunk of rows, which it may overwrite, and gives the chunks that it makes of them."""


class PartTooLarge(LimitExceeded):
    """A table in mid-rule has passed a limit. The rule's head has none of its rows yet."""


class LinkedPlan:
    def __init__(self, plan: Plan, schedule: Schedule, symbols: Symbols) -> None:
        self.plan, self._program, self._symbols = plan, schedule.program, symbols
        self._records = schedule.records(plan.clause)
        self._serials = count()
        steps = [[step for operator in pipeline for step in self._split(operator)] for pipeline in plan.pipelines]
        self._pipelines = [self._link(own, [*chain(*steps[number + 1 :])]) for number, own in enumerate(steps)]

    def __call__(self, database: Database) -> None:
        spent = None
        for pipeline, part in self._pipelines:
            if part is None:
                database.run(pipeline)
            else:
                # Its columns are mere bits, since a part of an expression must keep the sign of its zero.
                table = database.tables[part.relation] = Table((Scalar.i64,) * len(part.operands))
                database.run(pipeline)
                table.advance()
            if spent:
                del database.tables[spent.relation]
            spent = part

    def _link(self, operators: Sequence[Operator], later: Sequence[Operator]) -> tuple[Pipeline, Atom | None]:
        """Give a pipeline, and the table in mid-rule that it fills if there are `later` steps."""
        sink = operators[-1]
        assert isinstance(sink, Project)
        first = np.zeros((1, len(_written_in_place(operators))), np.int64)
        stages = list(self._stages(operators, later))
        unfiltered = [stage for stage in stages if not isinstance(stage, _ChosenSamples)]

        def pipeline(database: Database) -> None:
            _push(first, unfiltered if database.chosen is None else stages, database)

        return pipeline, sink.atom if later else None

    def _split(self, operator: Operator) -> Iterator[Operator]:
        """Give a step of its own to each part of an expression that needs Python, and to that part's operands."""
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
            if getattr(term, "operator", "") in LAZY_OPERATORS or self._has_fleeting_operand(term):
                return named(term)
            term = term.over(*map(native, term.operands))
            return term if is_native(term, self._program) else named(term.over(*map(named, term.operands)))

        last = replace(operator, term=native(operator.term))
        yield from (*steps, last)

    def _has_fleeting_operand(self, term: Term) -> bool:
        """Whether a step for an operand would save no calls, and only intern a string for each of the term's own."""
        return not any(calls_user(part, self._program) for part in term.walk()) and any(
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
                yield Routine(native, columns, self._symbols, check_from(place - len(native)))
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
                if SAMPLE in taken and not operator.reads_part:
                    yield _ChosenSamples(columns.index(SAMPLE))

    def _access(self, access: Access, columns: Sequence[str], kept: Array, taken: Sequence[str], width: int) -> Stage:
        """Its rows are new ones, with the columns `kept` and then the variables `taken`."""
        if isinstance(access, Invoke):
            if ranges.is_range(access, self._program) and access.atom.operands[0].type in NATIVE:
                return ranges.Counting(access, columns, kept, bool(taken), width, self._symbols)
            return Invocation(access, columns, kept, taken, width, self._program, self._symbols)
        names = [*(getattr(term, "name", None) for term in access.atom.operands), access.factor]
        taken_columns = np.array([names.index(name) for name in taken], np.int64)
        if isinstance(access, Scan):
            return self._scan(access, taken_columns, width)
        return self._join(access, columns, kept, taken_columns, width)

    def _probe(self, access: Access, columns: Sequence[str]) -> tuple[tuple[int, ...], Array]:
        """The columns of the relation that are known, and the key that reads their values from a row."""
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
            own, end = columns_key(table.types, known), table.newest if age is Age.OLD else table.end
            for first in range(table.newest if age is Age.NEW else 0, end, hashing.CHUNK):
                rows = np.empty((min(hashing.CHUNK, end - first), width), np.int64)
                database.visit(
                    selected := hashing.select(table.buffer, first, first + len(rows), key, own, taken, rows)
                )
                yield rows[:selected]

        return stage

    def _join(self, join: Access, columns: Sequence[str], kept: Array, taken: Array, width: int) -> Stage:
        (known, key), relation, age = self._probe(join, columns), join.atom.relation, join.age
        # Where only certain rows come of it, a match that binds nothing need be found only once.
        once = not len(taken) and not self._records

        def stage(database: Database, rows: Array) -> Iterator[Array]:
            table = database.tables[relation]
            end = table.newest if age is Age.OLD else table.end
            for pairs in table.index(known).pairs(rows, key, kept, table.buffer, end, taken, width, once):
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
            rows[:, factor] = database.absences(relation, known).nodes_of(rows, key, absent=ONE)
            return [rows.compress(rows[:, factor] != ZERO, axis=0)]

        return stage

    def _project(self, project: Project, columns: Sequence[str], is_head: bool) -> Stage:
        relation, limits = project.atom.relation, self._program.limits
        key = (terms_key if is_head else bits_key)(project.atom.operands, columns, self._symbols)
        factors = [columns.index(name) for name in project.factors or ()]
        exceeded = LimitExceeded if is_head else PartTooLarge

        def stage(database: Database, rows: Array) -> list[Array]:
            table, circuit = database.tables[relation], database.circuit
            database.instances += len(rows)
            if project.factors is None:
                table.add(rows, key)
            else:
                own = factors
                if project.tag:
                    rows, own = (
                        np.column_stack([rows, self._instances(project, columns, database, rows)]),
                        [*own, len(columns)],
                    )
                for left, right in pairwise(own[:-1]):
                    rows[:, right] = _products(rows, left, right, database)
                left, right = [NO_COLUMN, NO_COLUMN, *own][-2:]
                table.derive(rows, key, left, right, circuit, OR if is_head else PARTIAL)
                if circuit.size > limits.circuit:
                    raise exceeded("circuit", "has too many instances")
            if table.size > limits.tuples:
                raise exceeded("tuples", "derives too many rows")
            return []

        return stage

    def _instances(self, project: Project, columns: Sequence[str], database: Database, rows: Array) -> Array:
        """A tagged rule is one new fact for each instance."""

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
    """Each chunk goes all the way before the next is made. A long rule has more stages than Python has stack."""
    pending = [iter(stages[0](database, first))]
    while pending:
        for rows in pending[-1]:
            if len(rows):
                pending.append(iter(stages[len(pending)](database, rows)))
                break
        else:
            pending.pop()


@dataclass(frozen=True)
class _ChosenSamples:
    """The stage that drops the rows of the samples which chose another plan."""

    column: int

    def __call__(self, database: Database, rows: Array) -> list[Array]:
        assert database.chosen is not None
        return [rows.compress(database.chosen[rows[:, self.column]], axis=0)]


def _products(rows: Array, left: int, right: int, database: Database) -> Array:
    """For each row, a gate that is the product of the nodes in two of its columns.

    A pair gets one gate in a whole run of the pipeline. Where the chunks end depends on the batch, and must not show.
    """
    pairs, circuit = database.products.get(right), database.circuit
    if pairs is None:
        pairs = database.products[right] = Table((Scalar.i64, Scalar.i64))
    known, first = pairs.size, circuit.nodes
    gates = pairs.number(rows, key_of([(left, 0, None), (right, 0, None)]), first)
    circuit.gates(pairs.size - known, PARTIAL)
    circuit.add_products(pairs.nodes[known:], pairs.rows[known:, 0], pairs.rows[known:, 1])
    return gates


def _written_in_place(operators: Sequence[Operator]) -> list[str]:
    """The variables that are set before the rows are next copied."""
    names: list[str] = []
    for operator in operators:
        if not isinstance(operator, Compute | AntiJoin):
            break
        names += operator.writes
    return names
