"""Read the row that a question is about."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from compgen_scl.engine.analysis.declarations import Declarations
from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.analysis.source import ProgramSource
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.parser import parse_expression
from compgen_scl.engine.syntax.printer import show_fact
from compgen_scl.engine.values.errors import Source, new_error
from compgen_scl.engine.values.facts import Fact, as_row
from compgen_scl.engine.values.types import Undefined, coerce


def read_pattern(relation: str, row: Any, source: ProgramSource, program: Program) -> Fact:
    """Give a relation and a checked row, in which None stands for any value.

    If `row` is None, `relation` is the text of a whole atom, such as `path(0, _)`.
    """
    relation, row = _parsed(relation, source) if row is None else (relation, as_row(row))
    types = program.columns(relation)
    with suppress(Undefined):
        if len(row) == len(types):
            columns = zip(row, types, strict=True)
            return relation, tuple(None if value is None else coerce(value, type) for value, type in columns)
    problem = f"{show_fact(relation, row):.200} is not a row of `{relation}({', '.join(map(str, types))})`"
    raise new_error(problem, "Give a value of each column's type, or `_` for any value.")


def _parsed(text: str, source: ProgramSource) -> Fact:
    atom = parse_expression(Source("<row>", text), source.limits)
    if not isinstance(atom, ast.Atom):
        raise new_error(
            f"`{text:.200}` is not a row", "Write a relation and its values, as in `path(0, _)` or `done()`."
        )
    declarations = Declarations(source.items)

    def value(term: ast.Term) -> Any:
        if isinstance(term, ast.Variable) and term.name not in declarations.constants:
            hint = f'Write `_` for any value, or "{term.name}" for the string.'
            raise new_error(f"`{term.name}` is not a constant", hint, term.span)
        return None if isinstance(term, ast.Wildcard) else declarations.constant_value(term).value

    return atom.relation, tuple(map(value, atom.operands))
