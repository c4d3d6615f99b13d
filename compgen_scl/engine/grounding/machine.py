"""A register machine for expressions over numbers, which runs on each row of a chunk.

Registers start with the row's columns. Each holds 64 bits, read as the instruction's kind says. Where Scallop gives an
expression no value, as on division by zero, the row is dropped. So is one that overflows, but the caller gets a copy.
"""

from __future__ import annotations

import numpy as np

from compgen_scl.engine.jit import as_int64, lean_kernel, subroutine
from compgen_scl.engine.values.arrays import Array

COPY, REQUIRE, JUMP, JUMP_UNLESS, EQUAL, UNEQUAL, LESS, AT_MOST = range(8)
ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, WRAP, TRUNCATE, FROM_SIGNED, FROM_UNSIGNED = range(8, 17)
SIGNED, UNSIGNED, F32, F64 = range(4)
"""Kinds. Only integers of 64 bits need UNSIGNED; the rest are SIGNED, within bounds."""

_LEAST = -(2**63)


@subroutine
def _compare(operation: int, less: bool, equal: bool) -> bool:
    return (
        equal if operation == EQUAL else not equal if operation == UNEQUAL else less or (equal and operation == AT_MOST)
    )


@subroutine
def _signed(operation: int, left: int, right: int) -> tuple[int, bool]:
    """The result, and whether there is one. Numba takes signed overflow to be impossible, so it happens unsigned."""
    if operation == ADD:
        result = as_int64(np.uint64(left) + np.uint64(right))
        return result, (left ^ result) & (right ^ result) >= 0
    if operation == SUBTRACT:
        result = as_int64(np.uint64(left) - np.uint64(right))
        return result, (left ^ right) & (left ^ result) >= 0
    if operation == MULTIPLY:
        result = as_int64(np.uint64(left) * np.uint64(right))
        return result, abs(float(left) * float(right) - float(result)) < 2.0**62
    if right == 0 or (right == -1 and left == _LEAST):
        return 0, right != 0 and operation == REMAINDER
    quotient = left // right
    quotient += quotient < 0 and quotient * right != left
    return (quotient if operation == DIVIDE else left - quotient * right), True


@subroutine
def _unsigned(operation: int, left_bits: int, right_bits: int) -> tuple[int, bool]:
    left, right = np.uint64(left_bits), np.uint64(right_bits)
    if operation == ADD:
        return as_int64(left + right), bool(left + right >= left)
    if operation == SUBTRACT:
        return as_int64(left - right), bool(left >= right)
    if operation == MULTIPLY:
        return as_int64(left * right), abs(float(left) * float(right) - float(left * right)) < 2.0**62
    if right_bits == 0:
        return 0, False
    return as_int64(left // right if operation == DIVIDE else left % right), True


@subroutine
def _real(operation: int, left: float, right: float, bits: int) -> float:
    if operation == ADD:
        return left + right
    if operation == SUBTRACT:
        return left - right
    if operation == MULTIPLY:
        return left * right
    if operation == DIVIDE:
        return left / right
    if operation == REMAINDER:
        return np.fmod(left, right)  # type: ignore[no-any-return]
    return float(bits) if operation == FROM_SIGNED else float(np.uint64(bits))


@subroutine
def _truncated(value: float, kind: int, low: int, high: int) -> int:
    if kind == UNSIGNED:
        return 0 if value <= 0 else -1 if value >= 2.0**64 else as_int64(np.uint64(value))
    return low if value <= low else high if value >= high else int(value)


@lean_kernel
def execute(instructions: Array, registers: Array, reals: Array, rows: Array, overflowed: Array) -> tuple[int, int]:
    """Move the rows that are kept to the front, and copy those that overflow. Give how many there are of each.

    An instruction is an operation, a kind, a target, two operands and the bounds of a signed result.
    `reals` is `registers`, seen as floats.
    """
    kept = lost = 0
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            registers[column] = rows[row, column]
        at, defined, overflows = 0, True, False
        while defined and at < len(instructions):
            operation, kind, target = instructions[at, 0], instructions[at, 1], instructions[at, 2]
            a, b, low, high = instructions[at, 3], instructions[at, 4], instructions[at, 5], instructions[at, 6]
            left, right, at = registers[a], registers[b], at + 1
            if operation == COPY:
                registers[target] = left
            elif operation == REQUIRE:
                defined = left != 0
            elif operation <= JUMP_UNLESS:
                at = target if operation == JUMP or not left else at
            elif operation <= AT_MOST:
                if kind >= F32:
                    registers[target] = _compare(operation, reals[a] < reals[b], reals[a] == reals[b])
                else:
                    flip = _LEAST if kind == UNSIGNED else 0
                    registers[target] = _compare(operation, left ^ flip < right ^ flip, left == right)
            elif kind == F32 and operation >= FROM_SIGNED:
                # By way of a double, a long integer would be rounded twice.
                reals[target] = np.float32(left) if operation == FROM_SIGNED else np.float32(np.uint64(left))
            elif kind >= F32:
                real = _real(operation, reals[a], reals[b], left)
                reals[target], defined = np.float32(real) if kind == F32 else real, real == real
            elif operation == WRAP:
                registers[target] = (((left & (high - low)) - low) & (high - low)) + low
            elif operation == TRUNCATE:
                registers[target] = _truncated(reals[a], kind, low, high)
            elif kind == UNSIGNED:
                registers[target], defined = _unsigned(operation, left, right)
                overflows = not defined and operation in (ADD, MULTIPLY)
            else:
                registers[target], defined = _signed(operation, left, right)
                defined = defined and low <= registers[target] <= high
                overflows = not defined and right != 0 and (operation != SUBTRACT or low < 0)
        if overflows:
            for column in range(rows.shape[1]):
                overflowed[lost, column] = rows[row, column]
            lost += 1
        elif defined:
            for column in range(rows.shape[1]):
                rows[kept, column] = registers[column]
            kept += 1
    return kept, lost
