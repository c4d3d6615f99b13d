"""The built-in semirings on the CPU."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

from compgen_scl.engine.backends.base import Pass
from compgen_scl.engine.backends.batch import PackedCircuits, wiring_of
from compgen_scl.engine.backends.kernels import arithmetic, sums
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ZERO, block_end
from compgen_scl.engine.jit import as_int64, lean_kernel, subroutine
from compgen_scl.engine.jit.primitives import LANES, Pointer, aligned, pointer_to
from compgen_scl.engine.values.arrays import Array

FEWEST_LANES = 3
"""For fewer samples, a vector of sums is slower than taking them in turn."""


@subroutine
def _push(gradients: Array, node: int, lane: int, amount: float) -> None:
    gradients[node, lane] += amount


@subroutine
def _sharing_circuit(circuits: PackedCircuits, samples: Pointer, most: int) -> int:
    """How many of the samples, from the first on, have one circuit."""
    which, count = pointer_to(circuits.which), 1
    while count < most and which[samples[count]] == which[samples[0]]:
        count += 1
    return count


@cache
def calculator(algebra: int) -> Callable[..., None]:
    @lean_kernel
    def calculate(circuits: PackedCircuits, order: Array, most_lanes: int, step: Pass, space: Array) -> None:
        """Samples that share a circuit go through it together, each in a lane of every node's row.

        The backward pass computes the values again, which is quicker than fetching them from main memory.
        """
        (backward, tags, output_gradients, results), done = step, 0
        while done < len(order):
            samples, wiring = pointer_to(order)[done:], wiring_of(circuits, order[done])
            lanes = _sharing_circuit(circuits, samples, min(most_lanes, len(order) - done))
            done += lanes
            facts, gates, nodes = wiring.input_count, wiring.gate_count, wiring.first_gate + wiring.gate_count
            values = space[0, : nodes * lanes].reshape(nodes, lanes)
            notes = space[1, : nodes * lanes].reshape(nodes, lanes)
            gradients = space[2, : nodes * lanes].reshape(nodes, lanes)

            arithmetic.set_constants(algebra, values)
            for fact in range(facts):
                for lane in range(lanes):
                    values[FIRST_INPUT + fact, lane] = tags[samples[lane], fact]
            first, floor = 0, arithmetic.LOG_FLOOR if backward else -math.inf
            while first < gates:
                end, changed = block_end(wiring, first), wiring.depths[first] > 0
                for gate in range(first, end):
                    arithmetic.evaluate_gate(algebra, wiring, gate, values, notes, floor)
                while algebra & arithmetic.MAX and changed:
                    changed = False
                    for gate in range(first, end):
                        changed |= arithmetic.improve_gate(algebra, wiring, gate, values, notes, nodes)
                first = end
            if not backward:
                for output in range(results.shape[1]):
                    node = as_int64(wiring.outputs[output]) if output < wiring.output_count else ZERO
                    for lane in range(lanes):
                        results[samples[lane], output] = arithmetic.within_range(algebra, values[node, lane])
                continue

            for place in range(nodes * lanes):
                space[2, place] = 0
            for output in range(wiring.output_count):
                node = as_int64(wiring.outputs[output])
                for lane in range(lanes):
                    gradient = output_gradients[samples[lane], output]
                    gradients[node, lane] += arithmetic.seed_gradient(algebra, values[node, lane], gradient)
            end = gates
            while end:
                first, moved = end - 1, True
                while first and wiring.depths[first] > 0 and wiring.stages[first - 1] == wiring.stages[first]:
                    if not wiring.depths[first - 1]:
                        break
                    first -= 1
                while moved:
                    moved = False
                    for gate in range(end - 1, first - 1, -1):
                        moved |= arithmetic.differentiate_gate(algebra, wiring, gate, values, notes, gradients, _push)
                    moved &= wiring.depths[first] > 0
                end = first
            for fact in range(results.shape[1]):
                for lane in range(lanes):
                    results[samples[lane], fact] = gradients[FIRST_INPUT + fact, lane] if fact < facts else 0

    return calculate


@lean_kernel
def sum_products(circuits: PackedCircuits, order: Array, most_lanes: int, step: Pass, space: Array) -> None:
    """The same for plain sums and products. Samples go through a circuit one at a time, or in a full vector."""
    values, gradients = aligned(pointer_to(space)), aligned(pointer_to(space)[space.shape[1] :])
    samples, left = pointer_to(order), len(order)
    while left:
        lanes = _sharing_circuit(circuits, samples, most_lanes if most_lanes < left else left)
        lanes, width = (lanes, LANES) if lanes >= FEWEST_LANES else (1, 1)
        rows = sums.LaneRows(wiring_of(circuits, samples[0]), samples, lanes, width, values, gradients)
        sums.enter_tags(rows, pointer_to(step.tags), step.tags.shape[1])
        sums.sum_gates(rows)
        if step.is_backward:
            sums.enter_gradients(rows, pointer_to(step.output_gradients), step.output_gradients.shape[1])
            sums.differentiate_gates(rows)
        sums.export_results(rows, step.is_backward, pointer_to(step.results), step.results.shape[1])
        samples, left = samples[lanes:], left - lanes
