"""A small register machine that evaluates expressions over numbers, on one row after another.

`assembler.py` writes its instructions. Interpreting them in one kernel means that nothing is compiled for a program.
The first registers are loaded with the row's columns. Each holds 64 bits, which an instruction reads according to its
kind. A row is dropped if a test fails or an expression has no value, as after a division by zero. A row that overflows
is dropped too, but the caller gets a copy, to decide whether that is an error (`overflow.py`).
"""

from __future__ import annotations

import numpy as np

from compgen_scl.engine.jit import as_int64, lean_kernel, subroutine
from compgen_scl.engine.jit.primitives import expect_short_loops, pointer_to
from compgen_scl.engine.values.arrays import Array

COPY, REQUIRE, JUMP, JUMP_UNLESS, EQUAL, UNEQUAL, LESS, AT_MOST = range(8)
ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, WRAP, TRUNCATE, FROM_SIGNED, FROM_UNSIGNED = range(8, 17)
SIGNED, UNSIGNED, F32, F64 = range(4)
"""How an instruction reads its registers. Only `u64` and `usize` are UNSIGNED: narrower types fit in SIGNED."""

INSTRUCTION_FIELDS = 7
_INT64_MIN = -(2**63)


@subroutine
def _compare(operation: int, less: bool, equal: bool) -> bool:
    return (
        equal if operation == EQUAL else not equal if operation == UNEQUAL else less or (equal and operation == AT_MOST)
    )


@subroutine
def _signed(operation: int, left: int, right: int) -> tuple[int, bool]:
    """Give the result, and whether it is defined and fits in 64 bits.

    Numba assumes that signed arithmetic never overflows, so we compute in unsigned integers, which wrap around.
    """
    if operation == ADD:
        result = as_int64(np.uint64(left) + np.uint64(right))
        return result, (left ^ result) & (right ^ result) >= 0
    if operation == SUBTRACT:
        result = as_int64(np.uint64(left) - np.uint64(right))
        return result, (left ^ right) & (left ^ result) >= 0
    if operation == MULTIPLY:
        result = as_int64(np.uint64(left) * np.uint64(right))
        return result, abs(float(left) * float(right) - float(result)) < 2.0**62
    if right == 0 or (right == -1 and left == _INT64_MIN):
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
def execute(instructions: Array, integers: Array, floats: Array, rows: Array, overflowed: Array) -> tuple[int, int]:
    """Move the rows that pass to the front of `rows`, and copy those that overflow. Give the number of each.

    `instructions` is (instructions, 7): the operation, the kind, the target register, two operand registers, and the
    least and greatest value that a signed result may have. `integers` and `floats` are two views of the registers.
    """
    expect_short_loops()
    registers, reals, cells, width = pointer_to(integers), pointer_to(floats), pointer_to(rows), rows.shape[1]
    kept = overflow_count = 0
    for row in range(len(rows)):
        for column in range(width):
            registers[column] = cells[row * width + column]
        counter, defined, overflows = 0, True, False
        while defined and counter < len(instructions):
            fields = pointer_to(instructions)[counter * INSTRUCTION_FIELDS :]
            operation, kind, target = fields[0], fields[1], fields[2]
            a, b, low, high = fields[3], fields[4], fields[5], fields[6]
            left, right, counter = registers[a], registers[b], counter + 1
            if operation == COPY:
                registers[target] = left
            elif operation == REQUIRE:
                defined = left != 0
            elif operation <= JUMP_UNLESS:
                counter = target if operation == JUMP or not left else counter
            elif operation <= AT_MOST:
                if kind >= F32:
                    registers[target] = _compare(operation, reals[a] < reals[b], reals[a] == reals[b])
                else:
                    sign_flip = _INT64_MIN if kind == UNSIGNED else 0
                    registers[target] = _compare(operation, left ^ sign_flip < right ^ sign_flip, left == right)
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
            for column in range(width):
                pointer_to(overflowed)[overflow_count * width + column] = cells[row * width + column]
            overflow_count += 1
        elif defined:
            for column in range(width):
                cells[kept * width + column] = registers[column]
            kept += 1
    return kept, overflow_count
