"""The CUDA kernels: a block of threads for each sample, a thread for each gate of a layer, and one launch a pass.

Where there are fewer blocks than samples, each takes several in turn. Scratch arrays have a row for each block.
"""

from __future__ import annotations

import math
from functools import partial

from numba import cuda

from compgen_scl.engine.backends.base import Pass
from compgen_scl.engine.backends.batch import PackedCircuits, wiring_of
from compgen_scl.engine.backends.kernels import arithmetic, counting, proof_rows, worlds
from compgen_scl.engine.backends.kernels.proof_rows import Proofs
from compgen_scl.engine.backends.kernels.proofs import search_run
from compgen_scl.engine.backends.schedule import LayerSchedule
from compgen_scl.engine.backends.slots import SlotPlan, search_of
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ZERO
from compgen_scl.engine.jit import as_int64, cached
from compgen_scl.engine.jit.primitives import pointer_to
from compgen_scl.engine.values.arrays import Array

_kernel = partial(cached, cuda.jit)


@cuda.jit(device=True)
def _push(gradients: Array, node: int, lane: int, amount: float) -> None:
    cuda.atomic.add(gradients, (node, lane), amount)


@_kernel
def calculate(circuits: PackedCircuits, schedule: LayerSchedule, algebra: int, step: Pass, space: Array) -> None:
    """`space` is (blocks, 3, nodes, 1). Gradients are added atomically, in an order that differs between runs."""
    (circuit_blocks, blocks, layers, gates), (backward, tags, output_gradients, results) = schedule, step
    thread, threads = cuda.threadIdx.x, cuda.blockDim.x
    values, notes, gradients = space[cuda.blockIdx.x, 0], space[cuda.blockIdx.x, 1], space[cuda.blockIdx.x, 2]
    floor = arithmetic.LOG_FLOOR if backward else -math.inf
    for sample in range(cuda.blockIdx.x, len(circuits.which), cuda.gridDim.x):
        circuit, wiring = circuits.which[sample], wiring_of(circuits, sample)
        facts, nodes = wiring.input_count, wiring.first_gate + wiring.gate_count
        cuda.syncthreads()
        if thread == 0:
            arithmetic.set_constants(algebra, values)
        for node in range(thread, nodes, threads):
            gradients[node, 0] = 0
        for fact in range(thread, facts, threads):
            values[FIRST_INPUT + fact, 0] = tags[sample, fact]
        cuda.syncthreads()

        for block in range(circuit_blocks[circuit], circuit_blocks[circuit + 1]):
            is_first, again = True, True
            while again:
                changed = is_first
                for layer in range(blocks[block], blocks[block + 1]):
                    for place in range(layers[layer] + thread, layers[layer + 1], threads):
                        if is_first:
                            arithmetic.evaluate_gate(algebra, wiring, gates[place], values, notes, floor)
                        else:
                            changed |= arithmetic.improve_gate(algebra, wiring, gates[place], values, notes, nodes)
                    cuda.syncthreads()
                is_first = False
                again = wiring.depths[gates[layers[blocks[block]]]] > 0 and cuda.syncthreads_or(int(changed)) != 0

        for output in range(thread, (output_gradients if backward else results).shape[1], threads):
            node = as_int64(wiring.outputs[output]) if output < wiring.output_count else ZERO
            if backward:
                gradient = arithmetic.seed_gradient(algebra, values[node, 0], output_gradients[sample, output])
                _push(gradients, node, 0, gradient)
            else:
                results[sample, output] = arithmetic.within_range(algebra, values[node, 0])
        if not backward:
            continue
        cuda.syncthreads()

        for block in range(circuit_blocks[circuit + 1] - 1, circuit_blocks[circuit] - 1, -1):
            again = True
            while again:
                moved = False
                for layer in range(blocks[block + 1] - 1, blocks[block] - 1, -1):
                    for place in range(layers[layer] + thread, layers[layer + 1], threads):
                        moved |= arithmetic.differentiate_gate(
                            algebra, wiring, gates[place], values, notes, gradients, _push
                        )
                    cuda.syncthreads()
                again = wiring.depths[gates[layers[blocks[block]]]] > 0 and cuda.syncthreads_or(int(moved)) != 0
        for fact in range(thread, results.shape[1], threads):
            results[sample, fact] = gradients[FIRST_INPUT + fact, 0] if fact < facts else 0


@_kernel
def search_proofs(
    circuits: PackedCircuits, schedule: LayerSchedule, plan: SlotPlan, tags: Array, log_space: bool, seed: int,
    found: Proofs, integers: Array, floats: Array,
) -> None:  # fmt: skip
    (circuit_blocks, blocks, layers, gates), thread, threads = (
        schedule,
        as_int64(cuda.threadIdx.x),
        as_int64(cuda.blockDim.x),
    )
    room = pointer_to(integers[cuda.blockIdx.x]), pointer_to(floats[cuda.blockIdx.x])
    for sample in range(as_int64(cuda.blockIdx.x), len(circuits.which), cuda.gridDim.x):
        circuit, search = circuits.which[sample], search_of(circuits, sample, plan, seed, room, thread, threads)
        cuda.syncthreads()
        if thread == 0:
            proof_rows.enter_constants(search)
            found.filled[sample] = False
        cuda.syncthreads()
        for fact in range(thread, search.wiring.input_count, threads):
            proof_rows.enter_input(search, fact, tags[sample, fact], log_space)
        cuda.syncthreads()

        for block in range(circuit_blocks[circuit], circuit_blocks[circuit + 1]):
            sweep, again, is_cycle = as_int64(0), True, search.wiring.depths[gates[layers[blocks[block]]]] > 0
            while again:
                any_changed = False
                for layer in range(blocks[block], blocks[block + 1]):
                    for place in range(layers[layer] + thread, layers[layer + 1], threads):
                        changed, full = search_run(search, pointer_to(gates)[place:], 1, sweep)
                        any_changed |= changed
                        if full:
                            found.filled[sample] = True
                    cuda.syncthreads()
                sweep, again = sweep + 1, is_cycle and cuda.syncthreads_or(int(any_changed)) != 0
        proof_rows.export_proofs(search, found, sample, thread, threads)


@_kernel
def count(
    circuits: PackedCircuits, found: Proofs, are_few: bool, log_space: bool, siblings: Array, step: Pass,
    integers: Array, floats: Array,
) -> None:  # fmt: skip
    """Each thread has its own shares of the gradient, so that their sum is the same in every run."""
    thread, threads = as_int64(cuda.threadIdx.x), as_int64(cuda.blockDim.x)
    room = pointer_to(integers[cuda.blockIdx.x]), pointer_to(floats[cuda.blockIdx.x])
    for sample in range(as_int64(cuda.blockIdx.x), len(circuits.which), cuda.gridDim.x):
        wiring = wiring_of(circuits, sample)
        own = counting.counter_of(found, sample, log_space, siblings, wiring.input_count, room, thread)
        cuda.syncthreads()
        if thread == 0:
            counting.mark_exclusive(own, wiring)
        for fact in range(thread, wiring.input_count, threads):
            counting.enter_literals(own, fact, step.tags[sample, fact], step.is_backward)
        for literal in range(2 * wiring.input_count if step.is_backward else 0):
            own.shares[literal] = 0
        cuda.syncthreads()
        if are_few:
            counting.count_outputs(counting.count_few, own, found, sample, step, thread, threads)
        else:
            counting.count_outputs(counting.count_any, own, found, sample, step, thread, threads)
        cuda.syncthreads()
        for fact in range(thread, step.results.shape[1] if step.is_backward else 0, threads):
            gradient = 0.0
            for other in range(threads if fact < wiring.input_count else 0):
                shares = counting.counter_of(found, sample, log_space, siblings, wiring.input_count, room, other).shares
                gradient += counting.input_gradient(own, shares, fact)
            step.results[sample, fact] = gradient


@_kernel
def weigh_worlds(
    circuits: PackedCircuits, words: int, seed: int, step: Pass, rows: Array, picks: Array, weights: Array,
    chances: Array, shares: Array,
) -> None:  # fmt: skip
    """Worlds do not depend on each other, so each thread takes a word of them through the whole circuit.

    The scratch arrays are (blocks, threads, ...), and `shares` has each thread's part of a sample's results.
    """
    block, thread, threads = cuda.blockIdx.x, as_int64(cuda.threadIdx.x), as_int64(cuda.blockDim.x)
    own_rows, own_shares, size = rows[block, thread], shares[block, thread], shares.shape[2] * shares.shape[3]
    for sample in range(as_int64(block), len(circuits.which), cuda.gridDim.x):
        wiring, own_seed = wiring_of(circuits, sample), proof_rows.sample_seed(seed, sample)
        cuda.syncthreads()
        for place in range(size):
            pointer_to(own_shares)[place] = 0
        for word in range(thread, words, threads):
            own = worlds.Worlds(
                own_seed, word, own_rows[worlds.SPARE_ROWS :], own_rows[: worlds.SPARE_ROWS],
                weights[block, thread, 0], weights[block, thread, 1], chances[block, thread], picks[block, thread],
            )  # fmt: skip
            worlds.weigh_worlds(
                own, wiring, step.is_backward, step.tags[sample], step.output_gradients[sample], own_shares
            )
        cuda.syncthreads()
        for place in range(thread, size, threads):
            total = 0.0
            for other in range(threads):
                total += pointer_to(shares[block, other])[place]
            pointer_to(step.results[sample])[place] = total
