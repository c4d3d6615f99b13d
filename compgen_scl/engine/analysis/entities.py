"""Terms of data types that arrive as strings, such as "Add(Const(1), Const(2))", from Python or from foreign code.

Such a term is parsed to a `ParsedEntity`: its identity, which carries its fields. Rules that the compiler adds then
collect those in `PARSED`, and unpack each into the relation of its constructor, where patterns find it.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from compgen_scl.engine.analysis.declarations import Declarations
from compgen_scl.engine.analysis.ordering import Predicates, order
from compgen_scl.engine.analysis.program import DEMAND, TERM, Clause
from compgen_scl.engine.builtins.interface import Foreign, ForeignFunction, ForeignPredicate
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.parser import parse_expression
from compgen_scl.engine.values.arrays import is_tensor
from compgen_scl.engine.values.errors import ScallopError, ScallopWarning, Source, Span, new_error
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import Limits
from compgen_scl.engine.values.types import ParsedEntity, Scalar, Undefined, fingerprint

Result = TypeVar("Result")

PARSED = DEMAND + "#parsed"
"""Like every demand, it has no tags: a term's shape is certain, however doubtful the fact that names it."""

_BYTES_IN_AN_ENTRY = 256


class _Memo:
    """The results of some functions. All are forgotten once they take too much memory."""

    def __init__(self, capacity: int) -> None:
        self._results: dict[Hashable, Any] = {}
        self._capacity, self._bytes = capacity, 0

    def of(self, function: Callable[..., Result], code: Foreign | None = None) -> Callable[..., Result]:
        """If the function calls neural `code`, nothing is kept here: each step remembers its own results."""

        def remembered(*arguments: Any) -> Any:
            if code and (code.is_neural or any(map(is_tensor, arguments))):
                return function(*arguments)
            key = function, arguments, tuple(map(type, arguments))
            if (result := self._results.get(key)) is None:
                result = function(*arguments)
                if code and code.is_neural:
                    return result
                if self._bytes > self._capacity:
                    self._results, self._bytes = {}, 0
                self._results[key] = result
                self._bytes += _BYTES_IN_AN_ENTRY + _bytes_in(arguments) + _bytes_in(result)
            return result

        return remembered


def _bytes_in(value: Any) -> int:
    return sys.getsizeof(value) + (sum(map(_bytes_in, value)) if isinstance(value, tuple | list) else 0)


class Entities:
    def __init__(self, declarations: Declarations, limits: Limits) -> None:
        self._declarations, self._limits = declarations, limits
        self._memo = _Memo(capacity=limits.cache)  # In bytes, so an eighth of the limit.
        self.parse: Callable[[str], int] = self._memo.of(self._parse)

    def _parse(self, text: str) -> Any:
        return self._value(parse_expression(Source("<entity>", text), self._limits), Scalar.Entity)

    def _value(self, term: ast.Term, type: Scalar) -> Any:
        if not isinstance(term, ast.Atom):
            return self._declarations.constant_value(term, type).value
        fields = tuple(map(self._value, term.operands, self._declarations.fields(term.relation, term)))
        if type is not Scalar.Entity:
            raise new_error(f"this term is not of type {type}", "Change the value or the type.", term.span)
        entity = ParsedEntity(fingerprint([term.relation, *fields]))
        entity.constructor, entity.fields = term.relation, fields
        return entity

    def _returned(self, name: str, value: Any) -> Any:
        """Foreign code may give a term that is malformed, as a learnt parser does. That drops one derivation."""
        try:
            return self.parse(value) if isinstance(value, str) else value
        except ScallopError as error:
            warnings.warn(f"`{name}` gave no entity, so a derivation was dropped\n{error}", ScallopWarning, 1)
            raise Undefined from None

    def parsing_function(self, function: ForeignFunction) -> ForeignFunction:
        """Calls are cached, because the rule that collects the terms must see the same ones as the user's rule."""

        def call(*arguments: Any) -> Any:
            return self._returned(function.name, function(*arguments))

        if function.result is not Scalar.Entity:
            return function
        return replace(function, implementation=self._memo.of(call, function))

    def parsing_predicate(self, predicate: ForeignPredicate) -> ForeignPredicate:
        columns = [column for column, type in enumerate(predicate.outputs) if type is Scalar.Entity]

        def call(*arguments: Any) -> list[tuple[Any, Row]]:
            results = []
            for tag, row in predicate(*arguments):
                try:
                    parsed = [self._returned(predicate.name, v) if i in columns else v for i, v in enumerate(row)]
                except Undefined:
                    continue
                results.append((tag, tuple(parsed)))
            return results

        return replace(predicate, implementation=self._memo.of(call, predicate)) if columns else predicate

    def unpacking(self, types: Mapping[str, Sequence[Scalar]]) -> tuple[list[Clause], dict[str, ForeignPredicate]]:
        """The rules that unpack `PARSED`, and the predicates that they call."""
        clauses, predicates = [], {}
        for name, constructor in self._declarations.constructors.items():
            term = _atom_of_variables(constructor.name.span, TERM + name, types[TERM + name])
            entity, *fields = term.operands
            unpack = f"fields#{name}"
            outputs = tuple(types[term.relation][1:])
            predicates[unpack] = ForeignPredicate(unpack, partial(_fields, name), (Scalar.Entity,), outputs)
            body = (_parsed(entity), replace(term, relation=unpack))
            clauses.append(Clause(term, body))
            clauses += [Clause(_parsed(field), body) for field in fields if field.type is Scalar.Entity]
        return clauses, predicates


def _fields(constructor: str, entity: int) -> Iterator[tuple[None, Row]]:
    if isinstance(entity, ParsedEntity) and entity.constructor == constructor:
        yield None, entity.fields


def collecting_input(span: Span, relation: str, types: Sequence[Scalar]) -> list[Clause]:
    """The rules that collect the entities of a relation that Python feeds."""
    atom = _atom_of_variables(span, relation, types)
    return [Clause(_parsed(column), (atom,)) for column in atom.operands if column.type is Scalar.Entity]


def collecting_calls(
    clause: Clause, functions: Mapping[str, ForeignFunction], predicates: Predicates
) -> Iterator[Clause]:
    """The rules that collect the entities that foreign code gives to this clause."""
    for position, condition in enumerate([*clause.body, clause.head]):
        earlier, later = clause.body[:position], clause.body[position + 1 :]
        if isinstance(condition, ast.Atom) and (predicate := predicates.get(condition.relation)):
            inputs = condition.operands[: len(predicate.parameters)]
            outputs = _atom_of_variables(
                condition.span, condition.relation, [t.type for t in condition.operands[len(inputs) :]]
            )
            call = condition.over(*inputs, *outputs.operands)
            for output, type in zip(outputs.operands, predicate.outputs, strict=True):
                if type is Scalar.Entity:
                    body = _conditions_binding(inputs, condition, earlier, later, predicates)
                    yield Clause(_parsed(output), (*body, call))
        for term in condition.walk():
            if isinstance(term, ast.Call) and functions[term.function].result is Scalar.Entity:
                yield Clause(_parsed(term), _conditions_binding(term.operands, condition, earlier, later, predicates))


def _conditions_binding(
    arguments: Sequence[ast.Term],
    user: ast.Term,
    earlier: Sequence[ast.Term],
    later: Sequence[ast.Term],
    predicates: Predicates,
) -> tuple[ast.Term, ...]:
    """The conditions that give a call its arguments, without any that wait for the entity that it gives."""
    needed = {name for argument in arguments for name in argument.variables()}
    given = {term.name for term in user.walk() if isinstance(term, ast.Variable) and term.type is Scalar.Entity}
    candidates = [term for term in (*earlier, *later) if not isinstance(term, ast.Not)]
    for excluded in (given - needed, set()):
        usable = _connected(needed, [term for term in candidates if excluded.isdisjoint(term.names)])
        for length in range(sum(term in earlier for term in usable), len(usable) + 1):
            steps, bound = order(usable[:length], predicates)
            if bound >= needed:
                return tuple(usable[position] for position in sorted(step.position for step in steps))
    return tuple(candidates)


def _connected(variables: Collection[str], terms: Sequence[ast.Term]) -> list[ast.Term]:
    touching = [term for term in terms if not term.names.isdisjoint(variables)]
    reached = {name for term in touching for name in term.variables()}
    return touching if reached.issubset(variables) else _connected(reached, terms)


def _atom_of_variables(span: Span, relation: str, types: Sequence[Scalar | None]) -> ast.Atom:
    columns = tuple(ast.Variable(span, f"column#{column}", type=type) for column, type in enumerate(types))
    return ast.Atom(span, relation, operands=columns, type=Scalar.bool)


def _parsed(entity: ast.Term) -> ast.Atom:
    return ast.Atom(entity.span, PARSED, operands=(entity,), type=Scalar.bool)
