"""Compile expressions over numbers into instructions for the register machine of `machine.py`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.builtins import standard
from compgen_scl.engine.grounding import machine
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.overflow import OverflowCheck
from compgen_scl.engine.grounding.symbols import NATIVE, UNSIGNED_64, Symbols
from compgen_scl.engine.plan.operators import Compute
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import BOUNDS, FLOAT, Scalar

_ARITHMETIC = {
    "+": machine.ADD,
    "-": machine.SUBTRACT,
    "*": machine.MULTIPLY,
    "/": machine.DIVIDE,
    "%": machine.REMAINDER,
}
_COMPARISONS = {
    "==": machine.EQUAL,
    "!=": machine.UNEQUAL,
    "^": machine.UNEQUAL,
    "<": machine.LESS,
    "<=": machine.AT_MOST,
}
_MIRRORED = {">": "<", ">=": "<="}
_KINDS = {Scalar.f32: machine.F32, Scalar.f64: machine.F64} | dict.fromkeys(UNSIGNED_64, machine.UNSIGNED)


def is_native(term: ast.Term, program: Program) -> bool:
    """Whether the register machine can do a term's outermost operation. If not, Python does it (`calls.py`)."""
    if not term.operands and not isinstance(term, ast.Call | ast.New):
        return True
    if isinstance(term, ast.Operation) and term.operator in ("==", "!=", "if"):
        return True
    if isinstance(term, ast.Call):
        name = term.function
        return (
            name in ("max", "min", "abs")
            and program.functions[name] is standard.FUNCTIONS[name]
            and term.type in NATIVE
        )
    return not isinstance(term, ast.New) and NATIVE.issuperset([term.type, *types_of(term)])


class CompiledExpressions:
    """A stage of a pipeline that runs some consecutive `Compute` steps on the register machine.

    `columns` names the variable in each column of the rows, including those that the steps will write.
    """

    def __init__(
        self, steps: Sequence[Compute], columns: Sequence[str], symbols: Symbols, check: OverflowCheck
    ) -> None:
        self._columns, self._symbols, self._check = columns, symbols, check
        self._initial_registers = [0] * len(columns)
        self._code: list[list[int]] = []
        for step in steps:
            if step.variable:
                self._value(step.term, columns.index(step.variable))
            else:
                self._emit(machine.REQUIRE, Scalar.bool, 0, self._value(step.term))
        self.instructions = np.array(self._code, np.int64)
        self.registers = np.array(self._initial_registers, np.int64)
        self._reals = self.registers.view(np.float64)

    def __call__(self, database: Database, rows: Array) -> list[Array]:
        rows, overflowed = np.ascontiguousarray(rows), np.empty(rows.shape, np.int64)
        kept, overflow_count = machine.execute(self.instructions, self.registers, self._reals, rows, overflowed)
        if overflow_count:
            self._check(database, overflowed[:overflow_count])
        return [rows[:kept]]

    def _register(self, value: int = 0) -> int:
        self._initial_registers.append(value)
        return len(self._initial_registers) - 1

    def _constant(self, value: float, type: Scalar) -> int:
        return self._register(self._symbols.encode_one(value, type))

    def _emit(self, operation: int, type: Scalar, target: int | None, left: int = 0, right: int = 0) -> int:
        """Append an instruction, and give its target register. If `target` is None, it gets a new one."""
        kind, target = _KINDS.get(type, machine.SIGNED), self._register() if target is None else target
        bounds = BOUNDS.get(type, (0, 0)) if kind == machine.SIGNED and type in NATIVE else (0, 0)
        self._code.append([operation, kind, target, left, right, *bounds])
        return target

    def _value(self, term: ast.Term, target: int | None = None) -> int:
        """Emit the code of a term, and give the register that holds its value. That is `target`, if given."""
        assert term.type
        match term:
            case ast.Variable():
                return self._copied_to(self._columns.index(term.name), target)
            case ast.Literal():
                return self._copied_to(self._constant(term.value, term.type), target)
            case ast.Cast():
                return self._cast(self._value(term.operands[0]), types_of(term)[0], term.type, target)
            case ast.Call():
                return self._call(term.function, list(map(self._value, term.operands)), term.type, target)
        assert isinstance(term, ast.Operation)
        operator, (first, *rest) = term.operator, term.operands
        if operator in ("if", "&&", "||"):
            # `a && b` is `if a then b else false`, and `a || b` is `if a then true else b`.
            truth = ast.Literal(term.span, operator == "||", frozenset(), type=Scalar.bool)
            then, otherwise = rest if operator == "if" else (*rest, truth) if operator == "&&" else (truth, *rest)
            return self._branch(self._value(first), then, otherwise, self._register() if target is None else target)
        type, operands = types_of(term)[0], list(map(self._value, term.operands))
        if not rest:
            return self._unary(operator, operands[0], type, target)
        if operator in _MIRRORED:
            operator, operands = _MIRRORED[operator], operands[::-1]
        return self._emit((_ARITHMETIC | _COMPARISONS)[operator], type, target, *operands)

    def _copied_to(self, source: int, target: int | None) -> int:
        return source if target is None else self._emit(machine.COPY, Scalar.i64, target, source)

    def _unary(self, operator: str, operand: int, type: Scalar, target: int | None) -> int:
        if operator == "!":
            return self._emit(machine.EQUAL, type, target, operand, self._register(0))
        if operator == "+":
            return self._copied_to(operand, target)
        return self._emit(machine.SUBTRACT, type, target, self._constant(-0.0 if type in FLOAT else 0, type), operand)

    def _jump(self, operation: int, condition: int = 0) -> list[int]:
        self._emit(operation, Scalar.bool, 0, condition)
        return self._code[-1]

    def _patch_jump(self, jump: list[int]) -> None:
        """Make an earlier jump go to the next instruction that will be emitted."""
        jump[2] = len(self._code)

    def _branch(self, condition: int, then: ast.Term, otherwise: ast.Term, target: int) -> int:
        to_otherwise = self._jump(machine.JUMP_UNLESS, condition)
        self._value(then, target)
        to_end = self._jump(machine.JUMP)
        self._patch_jump(to_otherwise)
        self._value(otherwise, target)
        self._patch_jump(to_end)
        return target

    def _call(self, function: str, operands: list[int], type: Scalar, target: int | None) -> int:
        result = self._emit(machine.COPY, type, target, operands[0])
        if function == "abs":
            zero = self._register(0)
            skip = self._jump(machine.JUMP_UNLESS, self._emit(machine.AT_MOST, type, None, result, zero))
            self._emit(machine.SUBTRACT, type, result, zero, result)
            self._patch_jump(skip)
        for operand in operands[1:]:
            pair = (result, operand) if function == "max" else (operand, result)
            skip = self._jump(machine.JUMP_UNLESS, self._emit(machine.LESS, type, None, *pair))
            self._emit(machine.COPY, type, result, operand)
            self._patch_jump(skip)
        return result

    def _cast(self, operand: int, source: Scalar, type: Scalar, target: int | None) -> int:
        if source in FLOAT and type in FLOAT:
            return self._emit(machine.MULTIPLY, type, target, operand, self._constant(1.0, type))
        if type in FLOAT:
            operation = machine.FROM_UNSIGNED if source in UNSIGNED_64 else machine.FROM_SIGNED
        elif source in FLOAT:
            operation = machine.TRUNCATE
        else:
            operation = (
                machine.COPY if source is type or type in {Scalar.i64, Scalar.isize, *UNSIGNED_64} else machine.WRAP
            )
        return self._emit(operation, type, target, operand)
