"""The CUDA back end: a block of threads for each sample, a thread for each gate of a layer, and one launch a pass."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from numba import cuda

from compgen_scl.engine.backends.base import Backend, Pass, Proofs
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.kernels import arithmetic, counting, proofs, worlds
from compgen_scl.engine.backends.kernels.proofs import Format
from compgen_scl.engine.backends.schedule import schedule
from compgen_scl.engine.backends.slots import SlotPlan, notes_at
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ZERO, wiring_at
from compgen_scl.engine.jit import as_int64, cached
from compgen_scl.engine.values.arrays import Array

THREADS = 64
_WORKSPACE = 2**27
"""Words. Where a block for each sample would need more, each block takes several samples in turn."""

_kernel = partial(cached, cuda.jit)


class CudaBackend(Backend):
    _planned: tuple[SlotPlan, list[Any]] | None = None

    def __init__(self, batch: CircuitBatch, gpu: int = 0) -> None:
        super().__init__(batch)
        self._gpu = cuda.gpus[gpu]

    def calculate(self, algebra: int, tags: Array, output_gradients: Array | None = None) -> Array:
        batch, blocks = self.batch, self._blocks(3 * self.batch.nodes)
        results = np.empty((len(batch), batch.outputs if output_gradients is None else batch.inputs), tags.dtype)
        step = Pass.of(tags, output_gradients, results)
        space = self._scratch((blocks, 3, batch.nodes, 1), tags.dtype)
        self._launch(_calculate, blocks, *self._layers, algebra, *step, space)
        return results

    def search(self, plan: SlotPlan, tags: Array, log_space: bool, seed: int) -> tuple[Proofs, Array]:
        planned = self._planned
        if planned is None or planned[0] is not plan:
            planned = self._planned = plan, self._uploaded(plan.notes, plan.offsets)
        batch, integers = self.batch, partial(self._scratch, dtype=np.int64)
        shape = plan.slots + THREADS * proofs.SPARE_SLOTS * plan.k, proofs.BITS + plan.format.words
        blocks = self._blocks(math.prod(shape))
        space = integers((blocks, *shape)), integers((blocks, 2, batch.nodes))
        candidates = integers((blocks, THREADS, 2 * plan.k + 1, proofs.CANDIDATE_FIELDS))
        bits = np.empty((len(batch), batch.outputs, plan.widest, plan.format.words), np.int64)
        counts, filled = np.zeros(bits.shape[:2], np.int32), np.zeros(len(batch), np.int32)
        settings = *plan.format, plan.k, plan.slots, log_space, seed
        self._launch(
            _search, blocks, *self._layers, *planned[1], *settings, tags, *space, candidates, bits, counts, filled
        )
        return Proofs(plan.format, bits, counts, plan.widest), filled

    def count(
        self, proofs: Proofs, tags: Array, log_space: bool, siblings: Array, output_gradients: Array | None
    ) -> Array:
        batch, literals, subsets = self.batch, 2 * self.batch.inputs, counting.subsets_of(proofs.most)
        blocks = self._blocks(THREADS * (literals + 3 * subsets))
        results = np.zeros((len(batch), batch.outputs if output_gradients is None else batch.inputs))
        space = self._scratch((blocks, THREADS + 1, literals)), self._scratch((blocks, THREADS, 3, subsets))
        is_backward, _, gradients, _ = Pass.of(tags, output_gradients, results)
        arrays = tags, proofs.bits, proofs.counts, gradients, results, *space
        self._launch(_count, blocks, *proofs.format, log_space, siblings, is_backward, *arrays)
        return results

    def weigh_worlds(self, words: int, seed: int, tags: Array, output_gradients: Array | None = None) -> Array:
        batch, rows = self.batch, self.batch.nodes + self.batch.inputs + worlds.SPARE_ROWS
        picks, shape = 2 * batch.inputs, (2, batch.outputs + 1) if output_gradients is None else (1, batch.inputs)
        blocks = self._blocks(THREADS * (rows + (1 + worlds.VARIABLE_FIELDS) * picks + 2 * worlds.WORLDS_IN_A_WORD))
        shares = np.zeros((len(batch), THREADS, *shape))
        room = (
            self._scratch((blocks, THREADS, rows, 1), np.int64),
            self._scratch((blocks, THREADS, 2, 1, worlds.WORLDS_IN_A_WORD)),
            self._scratch((blocks, THREADS, picks)),
            self._scratch((blocks, THREADS, picks, worlds.VARIABLE_FIELDS), np.int64),
        )
        self._launch(_weigh_worlds, blocks, words, seed, *Pass.of(tags, output_gradients, shares), *room)
        return shares.sum(1)

    @cached_property
    def _circuits(self) -> list[Any]:
        return self._uploaded(*self.batch.packed)

    @cached_property
    def _layers(self) -> list[Any]:
        return self._uploaded(*schedule(self.batch))

    def _uploaded(self, *arrays: Array) -> list[Any]:
        with self._gpu:
            return [cuda.to_device(array) for array in arrays]

    def _scratch(self, shape: tuple[int, ...], dtype: Any = np.float64) -> Any:
        with self._gpu:
            return cuda.device_array(shape, dtype)

    def _blocks(self, words_for_one: int) -> int:
        return max(1, min(len(self.batch), _WORKSPACE // max(1, words_for_one)))

    def _launch(self, kernel: Any, blocks: int, *arguments: Any) -> None:
        """Numba copies the host's arrays to the device, and back."""
        with self._gpu:
            kernel[blocks, THREADS](*self._circuits, *arguments)


@cuda.jit(device=True)
def _push(gradients: Array, node: int, lane: int, amount: float) -> None:
    cuda.atomic.add(gradients, (node, lane), amount)


@_kernel
def _calculate(
    code: Array, starts: Array, which: Array, circuits: Array, blocks: Array, layers: Array, gates: Array,
    algebra: int, backward: bool, tags: Array, output_gradients: Array, results: Array, space: Array,
) -> None:  # fmt: skip
    thread, threads = cuda.threadIdx.x, cuda.blockDim.x
    values, notes, gradients = space[cuda.blockIdx.x, 0], space[cuda.blockIdx.x, 1], space[cuda.blockIdx.x, 2]
    floor = arithmetic.LOG_FLOOR if backward else -math.inf
    for sample in range(cuda.blockIdx.x, len(which), cuda.gridDim.x):
        circuit = which[sample]
        wiring = wiring_at(code, starts[circuit])
        facts, nodes = len(wiring.groups), wiring.first_gate + len(wiring.kinds)
        cuda.syncthreads()
        if thread == 0:
            arithmetic.set_constants(algebra, values)
        for node in range(thread, nodes, threads):
            gradients[node, 0] = 0
        for fact in range(thread, facts, threads):
            values[FIRST_INPUT + fact, 0] = tags[sample, fact]
        cuda.syncthreads()

        for block in range(circuits[circuit], circuits[circuit + 1]):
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
            node = as_int64(wiring.outputs[output]) if output < len(wiring.outputs) else ZERO
            if backward:
                _push(
                    gradients,
                    node,
                    0,
                    arithmetic.seed_gradient(algebra, values[node, 0], output_gradients[sample, output]),
                )
            else:
                results[sample, output] = arithmetic.within_range(algebra, values[node, 0])
        if not backward:
            continue
        cuda.syncthreads()

        for block in range(circuits[circuit + 1] - 1, circuits[circuit] - 1, -1):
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
def _search(
    code: Array, starts: Array, which: Array, circuits: Array, blocks: Array, layers: Array, gates: Array,
    notes: Array, offsets: Array, negation: int, literal_words: int, words: int, k: int, spare: int,
    log_space: bool, seed: int,
    tags: Array, slots: Array, nodes: Array, candidates: Array, bits: Array, counts: Array, filled: Array,
) -> None:  # fmt: skip
    own, thread, threads = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    for sample in range(own, len(which), cuda.gridDim.x):
        circuit = which[sample]
        wiring = wiring_at(code, starts[circuit])
        firsts, entangled, group_bits = notes_at(notes, offsets[circuit], wiring)
        search = proofs.Search(
            Format(negation, literal_words, words), k, proofs.sample_seed(seed, sample), firsts, entangled,
            wiring.groups, slots[own], nodes[own, 0], nodes[own, 1], candidates[own, thread],
            spare + thread * proofs.SPARE_SLOTS * k,
        )  # fmt: skip
        cuda.syncthreads()
        if thread == 0:
            proofs.start_search(search)
        for fact in range(thread, len(wiring.groups), threads):
            proofs.enter_input(search, fact, tags[sample, fact], log_space, as_int64(group_bits[fact]))
        cuda.syncthreads()

        for block in range(circuits[circuit], circuits[circuit + 1]):
            sweep, again = as_int64(0), True
            while again:
                any_changed = False
                for layer in range(blocks[block], blocks[block + 1]):
                    for place in range(layers[layer] + thread, layers[layer + 1], threads):
                        changed, full = proofs.search_gate(search, wiring, gates[place], sweep)
                        any_changed |= changed
                        if full:
                            filled[sample] = 1
                    cuda.syncthreads()
                sweep += 1
                again = wiring.depths[gates[layers[blocks[block]]]] > 0 and cuda.syncthreads_or(int(any_changed)) != 0
        for output in range(thread, len(wiring.outputs), threads):
            counts[sample, output] = proofs.export_proofs(
                search, as_int64(wiring.outputs[output]), bits[sample, output]
            )


@_kernel
def _count(
    code: Array, starts: Array, which: Array, negation: int, literal_words: int, words: int,
    log_space: bool, siblings: Array, backward: bool,
    tags: Array, bits: Array, counts: Array, output_gradients: Array, results: Array, literals: Array, subsets: Array,
) -> None:  # fmt: skip
    """Each thread has a row of `literals` for its own gradients, so that their sum is the same in every run."""
    own, thread, threads = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    format, shares = Format(negation, literal_words, words), literals[own, thread]
    for sample in range(own, len(which), cuda.gridDim.x):
        groups, scratch = wiring_at(code, starts[which[sample]]).groups, subsets[own, thread]
        counter = counting.Counter(
            format, log_space, siblings[sample], literals[own, threads], scratch[0], scratch[1], scratch[2]
        )
        cuda.syncthreads()
        for fact in range(thread, len(groups), threads):
            counting.enter_literals(counter, fact, tags[sample, fact], backward)
        for literal in range(len(shares) if backward else 0):
            shares[literal] = 0
        cuda.syncthreads()
        counting.count_outputs(
            counter,
            thread,
            threads,
            bits[sample],
            counts[sample],
            backward,
            output_gradients[sample],
            results[sample],
            shares,
        )
        cuda.syncthreads()
        for fact in range(thread, len(groups) if backward else 0, threads):
            for other in range(threads):
                results[sample, fact] += counting.input_gradient(counter, literals[own, other], fact)


@_kernel
def _weigh_worlds(
    code: Array, starts: Array, which: Array, words: int, seed: int, backward: bool,
    tags: Array, output_gradients: Array, shares: Array, rows: Array, weights: Array, chances: Array, picks: Array,
) -> None:  # fmt: skip
    """Worlds do not depend on each other, so each thread takes a word of them through the whole circuit."""
    own, thread = cuda.blockIdx.x, cuda.threadIdx.x
    for sample in range(own, len(which), cuda.gridDim.x):
        wiring, own_seed = wiring_at(code, starts[which[sample]]), proofs.sample_seed(seed, sample)
        for word in range(thread, words, cuda.blockDim.x):
            share = worlds.Worlds(
                own_seed, word, rows[own, thread, worlds.SPARE_ROWS :], rows[own, thread, : worlds.SPARE_ROWS],
                weights[own, thread, 0], weights[own, thread, 1], chances[own, thread], picks[own, thread],
            )  # fmt: skip
            worlds.weigh_worlds(share, wiring, backward, tags[sample], output_gradients[sample], shares[sample, thread])
