"""Write values and terms as Scallop source."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import c_float
from typing import Any

import numpy as np

from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.facts import Row


def show_value(value: Any) -> str:
    """Write a value as source. None stands for any value, and is written `_`."""
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    if isinstance(value, float) and not value.is_integer() and c_float(value).value == value:
        return str(np.float32(value))  # An f32 of 0.1 would otherwise print as 0.10000000149011612.
    return "_" if value is None else str(value).lower()


def show_fact(relation: str, row: Row) -> str:
    return f"{relation}({', '.join(map(show_value, row))})"


def show(term: ast.Term, override: Callable[[ast.Term], str | None] = lambda _: None) -> str:
    """Write an atom or an expression, with every operation in parentheses.

    `override` is asked first about each part, and may give the text to use for it.
    """
    if text := override(term):
        return text
    operands = [show(operand, override) for operand in term.operands]
    match term:
        case ast.Variable() if "#" not in term.name:
            return term.name
        case ast.Literal():
            return term.span.text
        case ast.Not():
            return f"not {operands[0]}"
        case ast.Cast():
            return f"({operands[0]} as {term.target.text})"
        case ast.Operation(operator="if"):
            return "(if {} then {} else {})".format(*operands)
        case ast.Operation(operator=operator) if len(operands) == 1:
            return f"{operator}{operands[0]}"
        case ast.Operation(operator=operator):
            return f"({operands[0]} {operator} {operands[1]})"
        case ast.Call():
            name = term.function.partition("#")[0]
            return f"${name}({', '.join(operands)})" if name.isidentifier() else f"({f' {name} '.join(operands)})"
        case ast.New():
            return f"new {term.constructor}({', '.join(operands)})"
        case ast.Atom():
            return f"{term.relation}({', '.join(operands)})"
    return "_"
