"""Write a typed expression as Python source. No text of the user's goes into it: values are bound to names."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, NoReturn

from compgen_scl.engine import values
from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.program import FixedTag, Program
from compgen_scl.engine.errors import Span, fault
from compgen_scl.engine.foreign.interface import Foreign
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values import BOUNDS, FLOAT, INTEGER, NUMBER, Scalar, Undefined

NO_VALUE = (ArithmeticError, ValueError, IndexError)

_PYTHON_OPERATORS = {"&&": "and", "||": "or", "^": "!=", "!": "not "}


def _undefined() -> NoReturn:
    raise Undefined


def _quotient(dividend: int, divisor: int) -> int:
    return dividend // divisor if (dividend < 0) == (divisor < 0) else -(-dividend // divisor)


def _remainder(dividend: int, divisor: int) -> int:
    return dividend - divisor * _quotient(dividend, divisor)


def _float_quotient(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


class ExpressionWriter:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._variables: dict[str, str] = {}
        self._temporaries = 0
        self.namespace: dict[str, Any] = {}

    def constant(self, value: Any) -> str:
        name = f"c{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def variable(self, name: str) -> str:
        return self._variables.setdefault(name, f"v{len(self._variables)}")

    def temporary(self) -> str:
        self._temporaries += 1
        return f"t{self._temporaries}"

    def write(self, term: ast.Term) -> str:
        if isinstance(term, ast.Variable):
            return self.variable(term.name)
        if isinstance(term, ast.Literal | FixedTag):
            return self.constant(term.value)
        assert term.type
        operands = [self.write(operand) for operand in term.operands]
        match term:
            case ast.Cast():
                return self._cast(operands[0], types_of(term)[0], term.type)
            case ast.New():
                return self._apply(values.fingerprint, f"[{', '.join([self.constant(term.constructor), *operands])}]")
            case ast.Call():
                function = self._program.functions[term.function]
                if function.selects:
                    return self._apply(function.implementation, *operands) if operands[1:] else operands[0]
                if function.takes_text:
                    operands = [self._cast(*pair, Scalar.String) for pair in zip(operands, types_of(term), strict=True)]
                result = self._apply(function.implementation, *operands)
                return self._fitted(self._apply(returned_by(function, term.type, term.span), result), term)
            case ast.Operation(operator="if"):
                return "({1} if {0} else {2})".format(*operands)
            case ast.Operation(operator="/" | "%"):
                integer, real = (_quotient, _float_quotient) if term.operator == "/" else (_remainder, math.fmod)
                return self._fitted(self._apply(real if term.type in FLOAT else integer, *operands), term)
        assert isinstance(term, ast.Operation)
        operator = _PYTHON_OPERATORS.get(term.operator, term.operator)
        return self._fitted(f"({' '.join([*operands[:-1], operator, operands[-1]])})", term)

    def _apply(self, function: Callable[..., Any], *arguments: str) -> str:
        return f"{self.constant(function)}({', '.join(arguments)})"

    def _cast(self, source: str, type: Scalar, target: Scalar) -> str:
        return self._apply(partial(values.cast, source=type, target=target), source)

    def _fitted(self, source: str, term: ast.Term) -> str:
        """Make the result a value of its type: an integer out of range has none."""
        if term.type in INTEGER and not isinstance(term, ast.Call):
            low, high = BOUNDS[term.type]
            result = self.temporary()
            return f"({result} if {low} <= ({result} := {source}) <= {high} else {self._apply(_undefined)})"
        if term.type in FLOAT:
            return self._apply(values.to_f32 if term.type is Scalar.f32 else values.to_f64, source)
        if term.type is Scalar.String:
            return self._apply(partial(self._bounded, term.span), source)
        return source

    def _bounded(self, span: Span, text: str) -> str:
        limits = self._program.limits
        if len(text) > limits.string:
            raise limits.exceeded("string", "this string grows too long", span, "Bound the recursion")
        return text


def returned_by(foreign: Foreign, type: Scalar, span: Span) -> Callable[[Any], Any]:
    """Check what foreign code gives. None, or a number that the type cannot hold, is no value; the rest is a fault."""

    def checked(value: Any) -> Any:
        if getattr(value, "ndim", None) == 0:
            value = value.item()
        try:
            return values.coerce(value, type)
        except Undefined:
            if value is None or (type in NUMBER and isinstance(value, Real if type in FLOAT else int)):
                raise
            problem = f"`{foreign.name}` gave {value!r:.60}, which is not of type {type}"
            raise fault(problem, "Correct what it returns, or its annotation.", span) from None

    return checked
