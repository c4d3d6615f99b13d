"""Plain sums and products on the CPU, forward and backward. They evaluate what `exact` and `auto` have compiled.

`arithmetic.py` has them too, among all the other semirings. They are the default path, so they have code of their own
that is quick to compile and to run. A node has a row of numbers, with a *lane* for each sample that is evaluated at
once. A row is one number, or a vector for which a term is a few instructions. A sample's results are the same in both.
"""

from __future__ import annotations

from typing import NamedTuple

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, ZERO, Wiring, factors_of, terms_of
from compgen_scl.engine.jit import as_int64, subroutine
from compgen_scl.engine.jit.primitives import LANES, Pointer, add_products, greater, lesser


class LaneRows(NamedTuple):
    """Some samples that go through one circuit together."""

    wiring: Wiring
    samples: Pointer
    """(lanes,): the sample in each lane."""
    lanes: int
    width: int
    """1 or `LANES`. The lanes that are left over repeat the first."""
    values: Pointer
    """(nodes * width,)"""
    gradients: Pointer


@subroutine
def enter_tags(rows: LaneRows, tags: Pointer, columns: int) -> None:
    wiring, samples, lanes, width, values, _ = rows
    for lane in range(width):
        values[ZERO * width + lane], values[ONE * width + lane] = 0, 1
        own = tags[samples[lane if lane < lanes else 0] * columns :]
        for fact in range(wiring.input_count):
            values[(FIRST_INPUT + fact) * width + lane] = own[fact]


@subroutine
def sum_gates(rows: LaneRows) -> None:
    wiring, _, _, width, values, _ = rows
    for gate in range(wiring.gate_count):
        own = values[(wiring.first_gate + gate) * width :]
        if wiring.kinds[gate] == NOT:
            operand, _ = factors_of(wiring, as_int64(wiring.starts[gate]))
            for lane in range(width):
                own[lane] = values[ONE * width] - values[operand * width + lane]
        elif width == 1:
            total = values[ZERO]
            for term in terms_of(wiring, gate):
                left, right = factors_of(wiring, term)
                total += values[left] * values[right]
            own[0] = total
        else:
            for lane in range(LANES):
                own[lane] = 0
            for term in terms_of(wiring, gate):
                left, right = factors_of(wiring, term)
                add_products(own, values[left * LANES :], values[right * LANES :])


@subroutine
def enter_gradients(rows: LaneRows, output_gradients: Pointer, columns: int) -> None:
    wiring, samples, lanes, width, _, gradients = rows
    for place in range((wiring.first_gate + wiring.gate_count) * width):
        gradients[place] = 0
    for lane in range(lanes):
        own = output_gradients[samples[lane] * columns :]
        for output in range(wiring.output_count):
            gradients[as_int64(wiring.outputs[output]) * width + lane] += own[output]


@subroutine
def differentiate_gates(rows: LaneRows) -> None:
    wiring, _, _, width, values, gradients = rows
    for gate in range(wiring.gate_count - 1, -1, -1):
        own = gradients[(wiring.first_gate + gate) * width :]
        if wiring.kinds[gate] == NOT:
            operand, _ = factors_of(wiring, as_int64(wiring.starts[gate]))
            for lane in range(width):
                gradients[operand * width + lane] -= own[lane]
        elif width == 1:
            gradient = own[0]
            for term in terms_of(wiring, gate):
                left, right = factors_of(wiring, term)
                gradients[left] += gradient * values[right]
                gradients[right] += gradient * values[left]
        else:
            for term in terms_of(wiring, gate):
                left, right = factors_of(wiring, term)
                add_products(gradients[left * LANES :], own, values[right * LANES :])
                add_products(gradients[right * LANES :], own, values[left * LANES :])


@subroutine
def export_results(rows: LaneRows, is_backward: bool, results: Pointer, columns: int) -> None:
    """Copy out the inputs' gradients, or the outputs' values, which only rounding takes out of range."""
    wiring, samples, lanes, width, values, gradients = rows
    zero, one = values[ZERO * width], values[ONE * width]
    for lane in range(lanes):
        own = results[samples[lane] * columns :]
        for column in range(columns):
            if column >= (wiring.input_count if is_backward else wiring.output_count):
                own[column] = zero
            elif is_backward:
                own[column] = gradients[(FIRST_INPUT + column) * width + lane]
            else:
                own[column] = lesser(one, greater(zero, values[as_int64(wiring.outputs[column]) * width + lane]))
