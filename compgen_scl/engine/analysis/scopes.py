"""Which variables an aggregate keeps to itself, and which it shares with the rule around it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from compgen_scl.engine.syntax import tree as ast


def local_names(aggregate: ast.Aggregate) -> set[str]:
    """The variables that it ranges over."""
    return {variable.name for variable in (*aggregate.keys, *aggregate.bindings)}


def mentioned(formula: ast.Term) -> Iterator[ast.Variable]:
    """Every variable but those that an inner aggregate ranges over."""
    for term in formula.walk():
        if isinstance(term, ast.Variable):
            yield term
        elif isinstance(term, ast.Aggregate):
            inner = [variable for part in (term.body, *term.results, *term.groups) for variable in mentioned(part)]
            yield from (variable for variable in inner if variable.name not in local_names(term))


def names_around(aggregate: ast.Aggregate, conditions: Iterable[ast.Term]) -> set[str]:
    """The variables that the other conditions of a body use. Of another aggregate, only its results count."""
    names = {name for term in conditions if term is not aggregate for name in _outer_names(term)}
    return names.difference(*(result.names for result in aggregate.results))


def names_bound_around(aggregate: ast.Aggregate, conditions: Iterable[ast.Term]) -> set[str]:
    """The variables to which those other conditions, none of them negated, give values."""
    names: set[str] = set()
    for term in conditions:
        if isinstance(term, ast.Atom | ast.Case | ast.Aggregate) and term is not aggregate:
            names |= _outer_names(term)
        elif isinstance(term, ast.Operation) and term.operator == "==":
            names |= {side.name for side in term.operands if isinstance(side, ast.Variable)}
    return names


def _outer_names(condition: ast.Term) -> set[str]:
    parts = condition.results if isinstance(condition, ast.Aggregate) else (condition,)
    return {name for part in parts for name in part.names}
