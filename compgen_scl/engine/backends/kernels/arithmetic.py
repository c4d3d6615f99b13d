"""The built-in semirings, forward and backward.

Arrays are (nodes, lanes), with a lane for each of the samples that share a circuit, so that the innermost loops use
vector instructions. An algebra is a sum of the flags below. It is a constant of each kernel, so its tests cost nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from compgen_scl.engine.circuit.circuit import NOT, ONE, OR, ZERO, Wiring, factors_of, terms_of
from compgen_scl.engine.jit import as_int64, subroutine
from compgen_scl.engine.values.arrays import Array

SUM_PRODUCT, CLAMPED, NOISY_OR, MAX, MIN, LOG_SPACE = 0, 1, 2, 4, 8, 16
_IN_DOUBLES = NOISY_OR | LOG_SPACE
"""Their sums get branches of their own. Numba would otherwise widen every algebra's floats, at half the speed."""

LOG_FLOOR = -300.0
"""The backward pass takes this for the logarithm of 1 - 1, so that a gradient passes through it."""
_COMPLEMENT_FLOOR = 2.0**-60
"""The same for noisy-or, which divides each term's complement out of their product."""

Push = Callable[[Array, int, int, float], None]
"""Adds to `gradients[node, lane]`: plainly on the CPU, and atomically on a GPU."""


@subroutine
def log_complement(tag: float, floor: float) -> float:
    if tag >= 0:
        return floor
    return math.log(-math.expm1(tag)) if tag > -1 else math.log1p(-math.exp(tag))


@subroutine
def _log_sum(left: float, right: float) -> float:
    low, high = min(left, right), max(left, right)
    return high if low < high - 40 or low == -math.inf else high + math.log1p(math.exp(low - high))


@subroutine
def _add(algebra: int, left: float, right: float) -> float:
    if algebra & LOG_SPACE:
        return _log_sum(left, right + log_complement(left, -math.inf) if algebra & NOISY_OR else right)
    return left + (1 - left) * right


@subroutine
def _mult(algebra: int, left: float, right: float) -> float:
    if algebra & MIN:
        return left if left <= right else right
    return left + right if algebra & LOG_SPACE else left * right


@subroutine
def _complement(algebra: int, tag: float) -> float:
    return max(-math.expm1(tag) if algebra & LOG_SPACE else 1 - tag, _COMPLEMENT_FLOOR)


@subroutine
def set_constants(algebra: int, values: Array) -> None:
    for lane in range(values.shape[1]):
        values[ZERO, lane] = -math.inf if algebra & LOG_SPACE else 0
        values[ONE, lane] = 0 if algebra & LOG_SPACE else 1


@subroutine
def within_range(algebra: int, tag: float) -> float:
    """Only rounding takes a tag out of it."""
    return min(tag, 0) if algebra & LOG_SPACE else min(max(tag, 0), 1)


@subroutine
def seed_gradient(algebra: int, tag: float, output_gradient: float) -> float:
    return 0 if algebra & LOG_SPACE and tag == -math.inf else output_gradient


@subroutine
def evaluate_gate(algebra: int, wiring: Wiring, gate: int, values: Array, notes: Array, floor: float) -> None:
    """A gate's first value. Under MAX, `notes` gets the best term; a cycle's later gates count as absent."""
    node, lanes, start = wiring.first_gate + gate, values.shape[1], as_int64(wiring.starts[gate])
    if wiring.kinds[gate] == NOT:
        operand, _ = factors_of(wiring, start)
        for lane in range(lanes):
            tag = values[operand, lane]
            values[node, lane] = log_complement(tag, floor) if algebra & LOG_SPACE else 1 - tag
        return
    if algebra & MAX:
        for lane in range(lanes):
            values[node, lane], notes[node, lane] = -math.inf, -1
        improve_gate(algebra, wiring, gate, values, notes, node)
        return
    left, right = factors_of(wiring, start)
    for lane in range(lanes):
        values[node, lane] = _mult(algebra, values[left, lane], values[right, lane])
    for term in range(start + 1, as_int64(wiring.starts[gate + 1])):
        left, right = factors_of(wiring, term)
        for lane in range(lanes):
            tag = _mult(algebra, values[left, lane], values[right, lane])
            if algebra & _IN_DOUBLES:
                values[node, lane] = _add(algebra, values[node, lane], tag)
            else:
                values[node, lane] += tag
    if algebra & CLAMPED and wiring.kinds[gate] == OR:
        for lane in range(lanes):
            values[node, lane] = min(values[node, lane], values[ONE, lane])


@subroutine
def improve_gate(algebra: int, wiring: Wiring, gate: int, values: Array, notes: Array, before: int) -> bool:
    """Under MAX, take any better term whose factors are `before` that node. A tie stays, so no best term loops."""
    node, changed, start = wiring.first_gate + gate, False, as_int64(wiring.starts[gate])
    for term in terms_of(wiring, gate):
        left, right = factors_of(wiring, term)
        if max(left, right) < before:
            for lane in range(values.shape[1]):
                tag, best = _mult(algebra, values[left, lane], values[right, lane]), values[node, lane]
                values[node, lane] = tag if tag > best else best
                notes[node, lane] = term - start if tag > best else notes[node, lane]
                changed |= tag > best
    return changed


@subroutine
def _push_product(
    algebra: int, left: int, right: int, lane: int, gradient: float, values: Array, gradients: Array, push: Push
) -> None:
    if algebra & MIN:
        push(gradients, left if values[left, lane] <= values[right, lane] else right, lane, gradient)
    else:
        to_left = gradient if algebra & LOG_SPACE else gradient * values[right, lane]
        to_right = gradient if algebra & LOG_SPACE else gradient * values[left, lane]
        push(gradients, left, lane, to_left)
        push(gradients, right, lane, to_right)


@subroutine
def differentiate_gate(
    algebra: int, wiring: Wiring, gate: int, values: Array, notes: Array, gradients: Array, push: Push
) -> bool:
    """Pass a gate's gradient to its factors. Under MAX it is moved, and a cycle is swept while any gate had one."""
    node, lanes, start = wiring.first_gate + gate, values.shape[1], as_int64(wiring.starts[gate])
    if wiring.kinds[gate] == NOT:
        operand, _ = factors_of(wiring, start)
        for lane in range(lanes):
            scale = math.exp(values[operand, lane] - values[node, lane]) if algebra & LOG_SPACE else 1
            push(gradients, operand, lane, -scale * gradients[node, lane])
        return False
    if algebra & MAX:
        moved = False
        for lane in range(lanes):
            gradient = gradients[node, lane]
            if gradient != 0 and notes[node, lane] >= 0:
                gradients[node, lane], moved = 0, True
                left, right = factors_of(wiring, start + int(notes[node, lane]))
                _push_product(algebra, left, right, lane, gradient, values, gradients, push)
        return moved

    if algebra & NOISY_OR:
        for lane in range(lanes):
            notes[node, lane] = 1
        for term in terms_of(wiring, gate):
            left, right = factors_of(wiring, term)
            for lane in range(lanes):
                notes[node, lane] *= _complement(algebra, _mult(algebra, values[left, lane], values[right, lane]))
    for term in terms_of(wiring, gate):
        left, right = factors_of(wiring, term)
        for lane in range(lanes):
            if not algebra & _IN_DOUBLES:
                _push_product(algebra, left, right, lane, gradients[node, lane], values, gradients, push)
                continue
            gradient, tag = gradients[node, lane], _mult(algebra, values[left, lane], values[right, lane])
            if algebra & NOISY_OR:
                gradient *= notes[node, lane] / _complement(algebra, tag)
            if algebra & LOG_SPACE:
                gradient *= 0 if tag == -math.inf else math.exp(tag - values[node, lane])
            _push_product(algebra, left, right, lane, gradient, values, gradients, push)
    return False
