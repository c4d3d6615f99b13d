"""Evaluate a typed expression on Python values: strings, foreign functions, and whatever else the machine cannot do."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.program import FixedTag, Program
from compgen_scl.engine.builtins.interface import Foreign, UnfitArguments
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values import types as scalars
from compgen_scl.engine.values.arrays import as_python_scalar
from compgen_scl.engine.values.errors import Span, new_error
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import BOUNDS, FLOAT, INTEGER, NUMBER, Scalar, Undefined

NO_VALUE = (ArithmeticError, ValueError, IndexError)


def _quotient(dividend: int, divisor: int) -> int:
    return dividend // divisor if (dividend < 0) == (divisor < 0) else -(-dividend // divisor)


def _remainder(dividend: int, divisor: int) -> int:
    return dividend % abs(divisor) if dividend >= 0 else dividend % -abs(divisor)


def _float_quotient(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


_UNARY: dict[str, Callable[[Any], Any]] = {"+": operator.pos, "-": operator.neg, "!": operator.not_}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": _quotient, "%": _remainder, "^": operator.ne},
    **{"==": operator.eq, "!=": operator.ne, **ORDERINGS},
}
_ON_FLOATS = _BINARY | {"/": _float_quotient, "%": math.fmod}


def function_of(term: ast.Term, variables: Sequence[str], program: Program) -> Callable[[Row], Any]:
    """From the values of the variables to that of the term. If there is none, it raises one of NO_VALUE."""
    if isinstance(term, ast.Variable):
        return operator.itemgetter(variables.index(term.name))
    if isinstance(term, ast.Literal | FixedTag):
        return lambda _: term.value
    parts = [function_of(operand, variables, program) for operand in term.operands]
    match term:
        case ast.Operation(operator="if"):
            return lambda row: parts[1 if parts[0](row) else 2](row)
        case ast.Operation(operator="&&" | "||"):
            quantifier = all if term.operator == "&&" else any
            return lambda row: quantifier(part(row) for part in parts)
        case ast.Operation(operands=[_, _]) if term.type and term.type in INTEGER:
            return _on_integers(_BINARY[term.operator], parts[0], parts[1], term.type)
    apply = operation_of(term, program)
    match parts:
        case [only]:
            return lambda row: apply(only(row))
        case [left, right]:
            return lambda row: apply(left(row), right(row))
    return lambda row: apply(*[part(row) for part in parts])


def _on_integers(
    compute: Callable[[int, int], int], left: Callable[[Row], int], right: Callable[[Row], int], type: Scalar
) -> Callable[[Row], int]:
    """All arithmetic of 128 bits comes here, so it is spared the calls that `_bounded` would add."""
    low, high = BOUNDS[type]

    def value(row: Row) -> int:
        result = compute(left(row), right(row))
        return result if low <= result <= high else scalars.coerce(result, type)

    return value


def operation_of(term: ast.Term, program: Program) -> Callable[..., Any]:
    """From the values of a term's operands to its own."""
    type, sources = term.type, types_of(term)
    assert type
    match term:
        case ast.Cast():
            return lambda operand: scalars.cast(operand, sources[0], type)
        case ast.New():
            return lambda *operands: scalars.fingerprint([term.constructor, *operands])
        case ast.Operation():
            operators = _UNARY if len(term.operands) == 1 else _ON_FLOATS if type in FLOAT else _BINARY
            return _bounded(operators[term.operator], term, program)
    assert isinstance(term, ast.Call)
    function = program.functions[term.function]
    checked = returned_by(function, type, term.span)
    if function.selects:
        return function.implementation if term.operands[1:] else lambda operand: operand

    def call(*operands: Any) -> Any:
        if function.takes_text:
            operands = tuple(scalars.cast(*pair, Scalar.String) for pair in zip(operands, sources, strict=True))
        try:
            return checked(function.implementation(*operands))
        except UnfitArguments as unfit:
            raise unfit.at(term.span) from None

    return _bounded(call, term, program) if type is Scalar.String else call


def _bounded(compute: Callable[..., Any], term: ast.Term, program: Program) -> Callable[..., Any]:
    """Keep a number within its type, and a string within the limit."""

    def text(*operands: Any) -> Any:
        if len(result := compute(*operands)) > program.limits.string:
            raise program.limits.exceeded("string", "this string grows too long", term.span, "Bound the recursion")
        return result

    if (type := term.type) and type in NUMBER:
        return lambda *operands: scalars.coerce(compute(*operands), type)
    return text if type is Scalar.String else compute


def returned_by(foreign: Foreign, type: Scalar, span: Span) -> Callable[[Any], Any]:
    """Check what foreign code gives. None is no value, a number may overflow, and any other type is a fault."""

    def checked(value: Any) -> Any:
        if type is Scalar.String and value.__class__ is str:
            return value
        try:
            return scalars.coerce(value, type)
        except Undefined:
            value = as_python_scalar(value)
            if value is None or (type in NUMBER and isinstance(value, Real if type in FLOAT else int)):
                raise
            problem = f"`{foreign.name}` gave {value!r:.60}, which is not of type {type}"
            raise new_error(problem, "Correct what it returns, or its annotation.", span) from None

    return checked
