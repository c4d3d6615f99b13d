"""Decide whether an integer overflow is an error. It is one only if the rule would otherwise have derived a row.

A plan computes each expression as early as it can, so it may overflow on a row that a later condition would have
dropped, as when `x * x` comes before `small(x)`. Whether that is an error must not depend on the order of the plan. So
the plan drops the row and hands it to this module, which takes it through the rest of the rule in Python, where
integers have no bounds. The overflow is reported only if the row passes every condition.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.program import DEMAND, Clause
from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.expressions import NO_VALUE, operation_of
from compgen_scl.engine.grounding.table import columns_key
from compgen_scl.engine.plan.operators import Access, AntiJoin, Compute, Invoke, Operator
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import ScallopError, Span, new_error
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import BOUNDS, SIGNED, Overflow, Scalar

Values = dict[str, Any]
"""The values of a row's variables. A variable is missing if it is not bound yet, or was too large to compute."""

_WIDE_SIGNED, _WIDE_UNSIGNED = (Scalar.i32, Scalar.i64, Scalar.i128), (Scalar.u32, Scalar.u64, Scalar.u128)
_OF_ANY_INTEGERS = {"abs", "min", "max", "sign", "pow"}


def overflow_error(subject: str, overflow: Overflow, type: Scalar, span: Span) -> ScallopError:
    value, candidates = overflow.value, _WIDE_SIGNED if type in SIGNED else _WIDE_UNSIGNED
    wider = next((candidate for candidate in candidates if value is not None and _fits(value, candidate)), Scalar.f64)
    shown = "" if wider is Scalar.f64 else f" with {value:,}"
    hint = f"Use a wider type such as {wider}: declare it with `type`, or cast the operands with `as {wider}`."
    return new_error(f"{subject} overflows {type}{shown}", hint, span)


def _fits(value: Any, type: Scalar | None) -> bool:
    return type not in BOUNDS or BOUNDS[type][0] <= value <= BOUNDS[type][1]


class _Undecidable(Exception):
    """A value is too large to compute. A condition that needs it is taken to hold."""


class OverflowCheck:
    def __init__(self, clause: Clause, remaining: Sequence[Operator], columns: Sequence[str]) -> None:
        """`remaining` is the plan from the step that may overflow to its end. `columns` names that step's columns."""
        self._clause, self._remaining, self._columns = clause, remaining, columns

    @cached_property
    def _steps(self) -> list[Compute | Access]:
        """The remaining steps, without those that write or read an intermediate table, which only merge rows."""
        steps = (step for step in self._remaining if isinstance(step, Compute | Access))
        return [step for step in steps if isinstance(step, Compute) or not step.reads_intermediate]

    @cached_property
    def _inputs(self) -> dict[str, Scalar]:
        """The variables that those steps read and do not themselves bind, with their types."""
        terms = [step.term if isinstance(step, Compute) else step.atom for step in self._steps]
        types = {part.name: part.type for term in terms for part in term.walk() if isinstance(part, ast.Variable)}
        written = {name for step in self._steps for name in step.writes}
        return {name: type for name, type in types.items() if type and name not in written}

    def __call__(self, database: Database, rows: Array) -> None:
        """Raise the error if one of these rows, which have overflowed, would have reached the rule's head."""
        if database.dry_run_to or not database.schedule.program.refuses_overflow:
            return
        places = [self._columns.index(name) for name in self._inputs]
        interpreter = _RowInterpreter(database)
        for row in database.symbols.decode_rows(rows[:, places], list(self._inputs.values())):
            if found := interpreter.overflow_at_head(self._steps, dict(zip(self._inputs, row, strict=True))):
                term, overflow = found
                relation = self._clause.head.relation.removeprefix(DEMAND)
                assert term.type
                subject = "this rule" if "#" in relation else f"this rule for `{relation}`"
                raise overflow_error(subject, overflow, term.type, term.span)


class _RowInterpreter:
    """Runs a plan's steps on one row at a time, depth first."""

    def __init__(self, database: Database) -> None:
        self._database, self._program = database, database.schedule.program
        self._operation: Callable[[ast.Term], Callable[..., Any]] = cache(partial(operation_of, program=self._program))
        self._first_overflow: tuple[ast.Term, Overflow] | None = None

    def overflow_at_head(self, steps: Sequence[Compute | Access], values: Values) -> tuple[ast.Term, Overflow] | None:
        """Give the row's first overflow and the term that caused it, or None if some step drops the row."""
        self._first_overflow, pending = None, [iter([values])]
        while pending:
            if (found := next(pending[-1], None)) is None:
                pending.pop()
            elif len(pending) > len(steps):
                return self._first_overflow
            else:
                step = steps[len(pending) - 1]
                pending.append(self._computed(step, found) if isinstance(step, Compute) else self._joined(step, found))
        return None

    def _computed(self, step: Compute, values: Values) -> Iterator[Values]:
        try:
            value = self._value(step.term, values)
        except _Undecidable:
            yield values
        except NO_VALUE:
            return
        else:
            if step.variable or value:
                yield values | {step.variable: value} if step.variable else values

    def _value(self, term: ast.Term, values: Values) -> Any:
        match term:
            case ast.Literal():
                return term.value
            case ast.Variable() if term.name in values:
                return values[term.name]
            case ast.Variable():
                raise _Undecidable
            case ast.Operation(operator="if", operands=[condition, then, otherwise]):
                return self._value(then if self._value(condition, values) else otherwise, values)
            case ast.Operation(operator="&&" | "||"):
                return (all if term.operator == "&&" else any)(
                    self._value(operand, values) for operand in term.operands
                )
        operands = [self._value(operand, values) for operand in term.operands]
        takes_any = isinstance(term, ast.Operation) or getattr(term, "function", None) in _OF_ANY_INTEGERS
        if not takes_any and not all(map(_fits, operands, types_of(term))):
            raise _Undecidable
        try:
            return self._operation(term)(*operands)
        except Overflow as overflow:
            self._first_overflow = self._first_overflow or (term, overflow)
            if overflow.value is None:
                raise _Undecidable from None
            return overflow.value

    def _joined(self, step: Access, values: Values) -> Iterator[Values]:
        known = {}
        for place, term in enumerate(step.atom.operands):
            with suppress(_Undecidable):
                if not isinstance(term, ast.Wildcard):
                    known[place] = self._value(term, values)
        if isinstance(step, AntiJoin):
            is_known = step.atom.names <= values.keys()
            if not is_known or not any(node == ONE or not step.factor for *_, node in self._matches(step, known)):
                yield values
            return
        names = {place: term.name for place, term in enumerate(step.atom.operands) if isinstance(term, ast.Variable)}
        for row in self._results(step, known) if isinstance(step, Invoke) else self._matches(step, known):
            self._database.visit(1)
            yield values | {name: row[place] for place, name in names.items() if place < len(row)}

    def _matches(self, step: Access, known: dict[int, Any]) -> Iterator[Row]:
        """The relation's rows that have the known values, each with its node."""
        table, symbols = self._database.tables[step.atom.relation], self._database.symbols
        types = tuple(table.types[place] for place in known)
        if all(map(_fits, known.values(), types)):
            probe = np.array([list(map(symbols.encode_one, known.values(), types))], np.int64)
            key, columns = columns_key(types, range(len(types))), np.arange(len(table.types) + 1)
            index = table.index(tuple(known))
            for rows in index.pairs(probe, key, columns[:0], table.buffer, table.delta_end, columns, len(columns)):
                yield from symbols.decode_rows(rows, (*table.types, Scalar.i64))

    def _results(self, step: Invoke, known: dict[int, Any]) -> Iterator[Row]:
        """Yield the predicate's rows that have the known values.

        If an argument is too large to call it with, we assume that it holds, and yield one empty row.
        """
        predicate, types = self._program.predicates[step.atom.relation], types_of(step.atom)
        inputs = range(len(predicate.parameters))
        if not all(place in known and _fits(known[place], types[place]) for place in inputs):
            yield ()
            return
        arguments = tuple(known[place] for place in inputs)
        for _, outputs in predicate.implementation(*arguments):
            row = (*arguments, *outputs)
            if len(row) == len(types) and all(row[place] == value for place, value in known.items()):
                yield row
