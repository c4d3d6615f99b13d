"""Run a rule's plan on a database. Each operator becomes a *stage*, and chunks of rows are pushed through the stages.

A chunk is an int64 array with a row for each partial match of the rule's body, and a column for each variable that is
still needed. The sample and the node of each uncertain atom are variables like any other. A scan or a join writes new
chunks: the columns that are `kept` from its input, the variables that are `taken` from the relation, and blank columns
that the following `Compute` steps fill in place. The last stage adds its rows to a table, and for each row it adds the
product of the row's nodes to the gate of that table row.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.program import FixedTag
from compgen_scl.engine.grounding import ranges
from compgen_scl.engine.grounding.assembler import CompiledExpressions, is_native
from compgen_scl.engine.grounding.calls import Invocation, in_python
from compgen_scl.engine.grounding.database import Database, Pipeline
from compgen_scl.engine.grounding.overflow import OverflowCheck
from compgen_scl.engine.grounding.stages import AntiJoinStage, JoinStage, ProjectStage, SampleFilter, ScanStage, Stage
from compgen_scl.engine.grounding.symbols import NATIVE, Symbols
from compgen_scl.engine.grounding.table import NO_COLUMN, Table, bits_key, terms_key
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
from compgen_scl.engine.values.types import Scalar


class ExecutablePlan:
    """A plan whose variables have been assigned to columns, and whose operators have become stages."""

    def __init__(self, plan: Plan, schedule: Schedule, symbols: Symbols) -> None:
        self.plan, self._program, self._symbols = plan, schedule.program, symbols
        self._builds_gates = schedule.builds_gates(plan.clause)
        self._serials = count()
        self.stages: list[Stage] = []
        """Those of all the pipelines in turn, as they run for a whole batch."""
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

    def least_visits(self, database: Database) -> float:
        """A lower bound on the rows that the plan will visit, from the cross product that it starts with."""
        rows = np.ones(database.sample_count) if database.active_samples is None else database.active_samples * 1.0
        for stage in self.stages:
            if not isinstance(stage, ScanStage | JoinStage) or any(stage.known) or stage.age is not Age.ALL:
                break
            if isinstance(stage, JoinStage) and stage.first_match_only:
                break
            table = database.tables[stage.relation]
            varies = stage.relation in database.schedule.varying
            sizes = table.sample_sizes(database.sample_count, only_delta=False) if varies else table.delta_end
            rows = np.minimum(rows * sizes, 1e100)
        return float(rows.max())

    def _pipeline(self, operators: Sequence[Operator], later: Sequence[Operator]) -> tuple[Pipeline, Atom | None]:
        """Give a runnable pipeline, and the atom of the intermediate table that it fills, if `later` steps follow."""
        sink = operators[-1]
        assert isinstance(sink, Project)
        first = np.zeros((1, len(_written_in_place(operators))), np.int64)
        stages = list(self._stages(operators, later))
        unfiltered = [stage for stage in stages if not isinstance(stage, SampleFilter)]
        self.stages += unfiltered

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
                factor = columns.index(operator.factor) if operator.factor else NO_COLUMN
                yield AntiJoinStage(*self._probe(operator, columns), factor)
            elif isinstance(operator, Project):
                yield self._project(operator, columns, is_head=not later)
            else:
                kept = [column for column, name in enumerate(columns) if last_read.get(name, 0) > place]
                taken = [name for name in operator.writes if name in last_read]
                widened = [columns[column] for column in kept] + taken + _written_in_place(operators[place + 1 :])
                yield self._access(operator, columns, np.array(kept, np.int64), taken, len(widened))
                columns = widened
                if SAMPLE in taken and not operator.reads_intermediate:
                    yield SampleFilter(columns.index(SAMPLE))

    def _access(self, access: Access, columns: Sequence[str], kept: Array, taken: Sequence[str], width: int) -> Stage:
        """The stage of a scan, join or foreign predicate. It writes the columns `kept`, then the variables `taken`."""
        if isinstance(access, Invoke):
            if ranges.is_range(access, self._program) and access.atom.operands[0].type in NATIVE:
                return ranges.RangeJoin(access, columns, kept, bool(taken), width, self._symbols)
            return Invocation(access, columns, kept, taken, width, self._program, self._symbols)
        names = [*(getattr(term, "name", None) for term in access.atom.operands), access.factor]
        taken_columns = np.array([names.index(name) for name in taken], np.int64)
        if isinstance(access, Scan):
            return ScanStage(*self._probe(access, ()), access.age, taken_columns, width)
        # If a join binds no variable and the rule builds no gates, every match would give the same row.
        first_match_only = not taken and not self._builds_gates
        return JoinStage(*self._probe(access, columns), access.age, kept, taken_columns, width, first_match_only)

    def _probe(self, access: Access, columns: Sequence[str]) -> tuple[str, tuple[int, ...], Array]:
        """Give the fields of a `TableStage`."""
        known = {
            place: term
            for place, term in enumerate(access.atom.operands)
            if isinstance(term, Literal) or (isinstance(term, Variable) and term.name in access.bound)
        }
        return access.atom.relation, tuple(known), terms_key(known.values(), columns, self._symbols)

    def _project(self, project: Project, columns: Sequence[str], is_head: bool) -> Stage:
        key = (terms_key if is_head else bits_key)(project.atom.operands, columns, self._symbols)
        factors = None if project.factors is None else list(map(columns.index, project.factors))
        tag_nodes = partial(self._instance_nodes, project, columns) if project.tag else None
        return ProjectStage(project.atom.relation, key, factors, tag_nodes, is_head, self._program.limits)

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


def _written_in_place(operators: Sequence[Operator]) -> list[str]:
    """The variables that the leading operators write into their input rows, before a join makes new rows."""
    names: list[str] = []
    for operator in operators:
        if not isinstance(operator, Compute | AntiJoin):
            break
        names += operator.writes
    return names
