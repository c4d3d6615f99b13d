"""The steps of a plan that call Python. Each does so once for each distinct set of arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.builtins import standard
from compgen_scl.engine.builtins.interface import ExclusiveTag, UnfitArguments
from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.expressions import NO_VALUE, ORDERINGS, function_of, returned_by
from compgen_scl.engine.grounding.hashing import ABSENT
from compgen_scl.engine.grounding.overflow import OverflowCheck, overflow_error
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import NO_COLUMN, Index, Table, bits_key, key_of, terms_key
from compgen_scl.engine.plan.operators import Compute, Invoke
from compgen_scl.engine.syntax.tree import Literal, Operation, Variable
from compgen_scl.engine.values.arrays import Array, as_python_scalar
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import LimitExceeded
from compgen_scl.engine.values.types import FLOAT, Overflow, Scalar

_UNDEFINED, _DEFINED, _OVERFLOWED = range(3)

_Yielded = Iterable[tuple[Any, Row]]
"""What one call of a predicate gives: `(tag, outputs)` pairs."""


def in_python(
    step: Compute, columns: Sequence[str], program: Program, symbols: Symbols, check: OverflowCheck
) -> Callable[[Database, Array], list[Array]]:
    """A `Compute` step that the machine cannot do."""
    is_plain = all(isinstance(operand, Variable | Literal) for operand in step.term.operands)
    if isinstance(step.term, Operation) and step.term.operator in ORDERINGS and is_plain:
        return _Ordering(step, columns, symbols)
    return _Computation(step, columns, program, symbols, check)


class _Ordering:
    """Compare values by their ranks, so that Python sorts the distinct values and never sees the pairs."""

    def __init__(self, step: Compute, columns: Sequence[str], symbols: Symbols) -> None:
        assert step.variable and isinstance(step.term, Operation)
        self._compare, self._type, self._symbols = ORDERINGS[step.term.operator], types_of(step.term)[0], symbols
        self._places, self._constants, _ = terms_key(step.term.operands, columns, symbols).T
        self._is_constant, self._target = self._places == NO_COLUMN, columns.index(step.variable)

    def __call__(self, database: Database, rows: Array) -> list[Array]:
        pairs = np.where(self._is_constant, self._constants, rows.take(self._places, axis=1))
        ranks = self._symbols.sort_key(pairs.ravel(), self._type)
        rows[:, self._target] = self._compare(ranks[::2], ranks[1::2])
        return [rows]


class _Computation:
    def __init__(
        self, step: Compute, columns: Sequence[str], program: Program, symbols: Symbols, check: OverflowCheck
    ) -> None:
        assert step.variable and step.term.type
        self._check = check
        variables = {term.name: term for term in step.term.walk() if isinstance(term, Variable)}
        self._function, self._type = function_of(step.term, list(variables), program), step.term.type
        self._types, self._symbols = [term.type for term in variables.values() if term.type], symbols
        self._key, self._target = bits_key(list(variables.values()), columns, symbols), columns.index(step.variable)

    def __call__(self, database: Database, rows: Array) -> list[Array]:
        if database.dry_run_to is self:
            return []
        # A table's nodes number its rows; the results grow beside it, as a value and whether there is one.
        seen, results = database.memo.get(self) or (Table((Scalar.i64,) * len(self._key)), np.empty((0, 2), np.int64))
        if database.dry_run_to:
            rows = rows.compress(seen.find(rows, self._key) != ABSENT, axis=0)
        known, numbers = seen.size, seen.number(rows, self._key)
        if seen.size > len(results):
            results = np.resize(results, (len(seen.buffer), 2))
        database.memo[self] = seen, results
        if seen.size > database.schedule.program.limits.tuples:
            del database.memo[self]  # Arguments that seldom recur would fill the memory before `steps` ran out.
        if seen.size > known:
            self._compute(database, seen.rows[known:], results[known : seen.size])
            database.count_calls(self, seen.size - known)
        found = results.take(numbers, axis=0)
        rows[:, self._target] = found[:, 0]
        kept = rows.compress(found[:, 1] == _DEFINED, axis=0)
        if len(kept) < len(rows) and _OVERFLOWED in found[:, 1]:
            self._check(database, rows[found[:, 1] == _OVERFLOWED])
        return [kept]

    def _compute(self, database: Database, arguments: Array, results: Array) -> None:
        function, values, outcomes = self._function, [], np.full(len(arguments), _DEFINED)
        for place, row in enumerate(self._symbols.decode_rows(arguments, self._types)):
            try:
                values.append(function(row))
            except NO_VALUE as error:
                outcomes[place] = _OVERFLOWED if isinstance(error, Overflow) else _UNDEFINED
        encoded = self._symbols.encode(values, self._type)
        database.count_text(encoded[:, None], [self._type])
        results[:, 0][outcomes == _DEFINED], results[:, 1] = encoded, outcomes


class Invocation:
    """A join with a foreign predicate. Its rows have the columns `kept`, and then the variables `taken`."""

    def __init__(
        self, step: Invoke, columns: Sequence[str], kept: Array, taken: Sequence[str], width: int,
        program: Program, symbols: Symbols,
    ) -> None:  # fmt: skip
        self._step, self._kept, self._width, self._symbols = step, kept, width, symbols
        self._predicate, self._types = program.predicates[step.atom.relation], types_of(step.atom)
        self._is_standard = self._predicate is standard.PREDICATES.get(step.atom.relation)
        self._inputs, operands = len(self._predicate.parameters), step.atom.operands
        self._checks = [returned_by(self._predicate, type, step.atom.span) for type in self._types[self._inputs :]]

        known = [i for i, term in enumerate(operands) if isinstance(term, Literal) or step.bound & term.names]
        self._key = bits_key([operands[place] for place in known], columns, symbols)
        self._own = key_of((place, 0, None if place < self._inputs else self._types[place]) for place in known)
        self._key[:, 2] = self._own[:, 2]
        names = [*(getattr(term, "name", None) for term in operands), step.factor]
        self._taken = np.array([names.index(name) for name in taken], np.int64)

    def __call__(self, database: Database, rows: Array) -> Iterator[Array]:
        if database.dry_run_to:
            return
        calls = Table((Scalar.i64,) * self._inputs)
        calls.add(rows, self._key[: self._inputs])
        database.count_calls(self, calls.size)
        try:
            facts = self._facts(database, calls.rows)
        except UnfitArguments as unfit:
            raise unfit.at(self._step.atom.span) from None
        index = Index(self._own).cover(facts, len(facts))
        for pairs in index.pairs(rows, self._key, self._kept, facts, len(facts), self._taken, self._width):
            database.visit(len(pairs))
            yield pairs

    def _facts(self, database: Database, calls: Array) -> Array:
        """The predicate's rows for these calls, each with its node."""
        limits = database.schedule.program.limits
        found: list[Row] = []
        nodes: list[int] = []
        decoded = self._symbols.decode_rows(calls, self._types[: self._inputs])
        for arguments, results in zip(decoded, self._results(decoded), strict=True):
            for row, node in self._with_nodes(database, arguments, results):
                found.append(row)
                nodes.append(node)
                if len(found) > limits.steps - database.steps or len(found) > limits.tuples:
                    database.visit(len(found))
                    raise LimitExceeded("tuples", "derives too many rows")
        facts = np.empty((len(found), len(self._types) + 1), np.int64)
        self._symbols.encode_rows(found, self._types, facts)
        outputs, types = facts[:, self._inputs : -1], self._types[self._inputs :]
        database.count_text(outputs, types)
        for column in (place for place, type in enumerate(types) if type in FLOAT):
            outputs[:, column].view(np.float64)[:] += 0.0  # Like a relation, it binds no variable to -0.0.
        facts[:, -1] = nodes
        return facts

    def _results(self, calls: Sequence[Row]) -> Iterable[_Yielded]:
        if self._predicate.on_tensors and Scalar.Tensor in self._types:
            return ([(tag, ())] for tag in self._predicate.on_tensors(calls))
        return starmap(self._predicate.implementation, calls)

    def _with_nodes(self, database: Database, arguments: Row, results: _Yielded) -> Iterator[tuple[Row, int]]:
        predicate, span, semantics = self._predicate, self._step.atom.span, database.schedule.semantics
        for tag, outputs in results:
            try:
                row = arguments + (outputs if self._is_standard else self._checked(outputs))
            except NO_VALUE:
                continue
            group = None if predicate.exclusive is None else (predicate.name, row[: predicate.exclusive])
            if type(tag) is ExclusiveTag:
                tag, group = tag.probability, (predicate.name, (tag.group,))
            if semantics.refuses_tags and tag is not None and as_python_scalar(tag) != 1:
                raise semantics.unexpected_tag(predicate.name, span)
            yield row, database.leaves.foreign((predicate.name, row), tag, span, group) if self._step.factor else ONE

    def _checked(self, outputs: Row) -> tuple[Any, ...]:
        if len(outputs) != len(self._checks):
            problem = f"`{self._predicate.name}` yielded {len(outputs)} outputs, not {len(self._checks)}"
            raise new_error(problem, "Correct what it yields, or its annotation.", self._step.atom.span)
        checked: list[Any] = []
        try:
            for check, value in zip(self._checks, outputs, strict=True):
                checked.append(check(value))
        except Overflow as overflow:
            subject, type = f"`{self._predicate.name}`", self._types[self._inputs + len(checked)]
            raise overflow_error(subject, overflow, type, self._step.atom.span) from None
        return tuple(checked)
