"""Once types are known, turn each operation whose meaning depends on them into a call of a plain function."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.program import Clause
from compgen_scl.engine.builtins.interface import ForeignFunction, candidates_of
from compgen_scl.engine.builtins.standard import OVERLOADS
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.types import Scalar


def resolve_overloads(clause: Clause, functions: dict[str, ForeignFunction]) -> Clause:
    """The functions that the clause comes to call are added to `functions`, under names such as `hash#i32#String`."""

    def resolved(term: ast.Term) -> ast.Term:
        if not term.operands:
            return term
        term, types = term.over(*map(resolved, term.operands)), tuple(types_of(term))
        if isinstance(term, ast.Operation) and (overload := _overload(term.operator, types)):
            function = overload
        elif isinstance(term, ast.Call) and (generic := functions[term.function]).takes_types:
            function = replace(generic, implementation=partial(generic.implementation, types), takes_types=False)
        else:
            return term
        name = "#".join([function.name, *map(str, types)])
        functions[name] = function
        return ast.Call(term.span, name, operands=term.operands, type=term.type)

    head = replace(clause.head, operands=tuple(map(resolved, clause.head.operands)))
    return replace(clause, head=head, body=tuple(map(resolved, clause.body)), tag=clause.tag and resolved(clause.tag))


def _overload(operator: str, types: tuple[Scalar, ...]) -> ForeignFunction | None:
    for function in OVERLOADS.get(operator, ()):
        accepted = list(map(candidates_of, function.parameters))
        if len(accepted) == len(types) and all(map(frozenset.__contains__, accepted, types)):
            return function
    return None
