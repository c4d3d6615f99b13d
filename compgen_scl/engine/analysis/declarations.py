"""Collect a program's types, constructors and constants, and resolve their names."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.errors import ScallopError, new_error, unknown
from compgen_scl.engine.values.types import FLOAT, NUMBER, SCALARS, Scalar, Undefined, coerce, fingerprint

Meaning = TypeVar("Meaning")

_ARITHMETIC: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


class Declarations:
    def __init__(self, items: Sequence[ast.Item]) -> None:
        self._types: dict[str, Scalar | ast.Name] = dict(SCALARS)
        self._names: dict[tuple[str, str], ast.Name] = {}
        self.relations: dict[str, ast.RelationType] = {}
        self.constructors: dict[str, ast.Constructor] = {}
        self.constants: dict[str, ast.Literal] = {}
        self.terms: dict[int, ast.Atom] = {}
        """The terms of data types that have been constructed, by identity. Their operands are literals."""

        for item in items:
            self._declare_types(item)
        for item in items:
            if isinstance(item, ast.Alias):
                self.scalar(item.name)
            elif isinstance(item, ast.Constant):
                value = self.constant_value(self.folded(item.value), self.scalar(item.type) if item.type else None)
                self._define(self.constants, "constant", item.name, value)

    def _declare_types(self, item: ast.Item) -> None:
        match item:
            case ast.Alias():
                self._define(self._types, "type", item.name, item.target)
            case ast.RelationType():
                # Two files may each declare a relation that they share.
                first = self.relations.get(item.name.text)
                if not first or first.signature != item.signature or first.name.span.source is item.name.span.source:
                    self._define(self.relations, "relation", item.name, item)
            case ast.DataType():
                self._define(self._types, "type", item.name, Scalar.Entity)
                for constructor in item.constructors:
                    self._define(self.constructors, "constructor", constructor.name, constructor)
            case ast.Enumeration():
                self._define(self._types, "type", item.name, Scalar.usize)
                number = -1
                for name, given in item.members:
                    if given is not None and given <= number:
                        raise new_error(
                            f"`{name.text}` is numbered out of order", f"Number it above {number}.", name.span
                        )
                    number = number + 1 if given is None else given
                    self._define(
                        self.constants, "constant", name, ast.Literal(name.span, number, frozenset({Scalar.usize}))
                    )

    def _define(self, meanings: dict[str, Meaning], kind: str, name: ast.Name, meaning: Meaning) -> None:
        if name.text in meanings:
            raise _declared_twice(kind, name, self._names.get((kind, name.text)))
        meanings[name.text], self._names[kind, name.text] = meaning, name

    def scalar(self, name: ast.Name) -> Scalar:
        for _ in self._types:
            if name.text not in self._types:
                raise unknown("type", name.text, self._types, name.span)
            meaning = self._types[name.text]
            if isinstance(meaning, Scalar):
                return meaning
            name = meaning
        raise new_error(
            f"the type `{name.text}` is an alias of itself", "End the chain in a type such as i32.", name.span
        )

    def fields(self, constructor: str, use: ast.Term) -> list[Scalar]:
        if constructor not in self.constructors:
            raise unknown("constructor", constructor, self.constructors, use.span)
        fields = self.constructors[constructor].fields
        if len(fields) != len(use.operands):
            problem = f"`{constructor}` has {len(fields)} fields, not {len(use.operands)}"
            raise new_error(problem, "Give one argument for each.", use.span)
        return [self.scalar(field) for field in fields]

    def constant_value(self, term: ast.Term, type: Scalar | None = None) -> ast.Literal:
        if isinstance(term, ast.Variable):
            if term.name not in self.constants:
                raise unknown("constant", term.name, self.constants, term.span, "Declare it first, with `const`.")
            term = replace(self.constants[term.name], span=term.span)
        elif isinstance(term, ast.Atom):
            term = self._construct(term)
        if not isinstance(term, ast.Literal):
            raise new_error(
                "this is not a constant", "Write a literal here, or compute the value in a rule.", term.span
            )
        return term if type is None else typed_literal(term, type)

    def folded(self, term: ast.Term) -> ast.Term:
        """Arithmetic on constants as one literal, worked out exactly, so that `1/4` is 0.25. Any other term stays."""
        if not isinstance(term, ast.Operation) or (number := self._exact_value(term)) is None:
            return term
        is_whole = number.denominator == 1 and all(
            isinstance(self.constant_value(leaf).value, int) for leaf in term.walk() if not leaf.operands
        )
        if abs(number) > sys.float_info.max:
            raise new_error("this number fits no type", "Write a smaller one.", term.span)
        return ast.Literal(term.span, int(number), NUMBER) if is_whole else ast.Literal(term.span, float(number), FLOAT)

    def _exact_value(self, term: ast.Term) -> Fraction | None:
        if isinstance(term, ast.Variable) and term.name in self.constants:
            term = self.constants[term.name]
        if isinstance(term, ast.Literal):
            return Fraction(str(term.value)) if term.family <= NUMBER and math.isfinite(term.value) else None
        if not isinstance(term, ast.Operation) or term.operator not in _ARITHMETIC:
            return None
        operands = [value for value in map(self._exact_value, term.operands) if value is not None]
        if len(operands) < len(term.operands):
            return None
        left, right = operands if len(operands) == 2 else (Fraction(0), *operands)
        if term.operator == "/" and not right:
            raise new_error("this divides by zero", "Change the divisor.", term.span)
        return _ARITHMETIC[term.operator](left, right)

    def _construct(self, term: ast.Atom) -> ast.Literal:
        fields = list(map(self.constant_value, term.operands, self.fields(term.relation, term)))
        identity = fingerprint([term.relation, *(field.value for field in fields)])
        self.terms.setdefault(identity, replace(term, operands=tuple(fields)))
        return ast.Literal(term.span, identity, frozenset({Scalar.Entity}))


def typed_literal(literal: ast.Literal, type: Scalar) -> ast.Literal:
    try:
        if type in literal.family:
            return ast.Literal(literal.span, coerce(literal.value, type), frozenset({type}), type=type)
    except Undefined:
        pass
    raise new_error(f"{literal.value!r:.60} is not of type {type}", "Change the value or the type.", literal.span)


def _declared_twice(kind: str, name: ast.Name, first: ast.Name | None) -> ScallopError:
    other = f"The other declaration is at {first.span.location}." if first else "It is built in."
    return new_error(f"the {kind} `{name.text}` is declared twice", f"{other} Remove or rename one of them.", name.span)
