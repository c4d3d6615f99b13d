"""The CUDA back end: a block of threads for each sample, a thread for each gate of a layer, and one launch a pass."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import torch
from numba import cuda
from torch import Tensor

from compgen_scl.engine.backends.base import Backend, Proofs
from compgen_scl.engine.backends.kernels import arithmetic, counting, proofs, worlds
from compgen_scl.engine.backends.kernels.proofs import Format
from compgen_scl.engine.backends.schedule import schedule
from compgen_scl.engine.backends.slots import SlotPlan, notes_at
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ZERO, wiring_at
from compgen_scl.engine.compiled import Array, cached, whole

THREADS = 64
_WORKSPACE = 2**27
"""Words. Where a block for each sample would need more, each block takes several samples in turn."""

_kernel = partial(cached, cuda.jit)


class CudaBackend(Backend):
    """Under Numba's simulator, the device is the CPU."""

    _planned: tuple[SlotPlan, list[Tensor]] | None = None

    def calculate(self, algebra: int, tags: Tensor, upstream: Tensor | None = None) -> Tensor:
        batch, blocks = self.batch, self._blocks(3 * self.batch.nodes)
        results = tags.new_empty(len(batch), batch.outputs if upstream is None else batch.inputs)
        space = tags.new_empty(blocks, 3, batch.nodes, 1)
        arrays = tags, results if upstream is None else upstream, results, space
        self._launch(_calculate, blocks, *self._layers, algebra, upstream is not None, *arrays)
        return results

    def search(self, plan: SlotPlan, tags: Tensor, log_space: bool, seed: int) -> tuple[Proofs, Tensor]:
        planned = self._planned
        if planned is None or planned[0] is not plan:
            planned = self._planned = plan, self._uploaded(plan.notes, plan.offsets)
        batch, integers = self.batch, partial(tags.new_empty, dtype=torch.int64)
        shape = plan.slots + THREADS * proofs.SPARE_SLOTS * plan.k, proofs.BITS + plan.format.words
        blocks = self._blocks(math.prod(shape))
        space = integers((blocks, *shape)), integers((blocks, 2, batch.nodes))
        candidates = integers((blocks, THREADS, 2 * plan.k + 1, proofs.CANDIDATE_FIELDS))
        bits = integers((len(batch), batch.outputs, plan.widest, plan.format.words))
        counts, filled = (
            tags.new_zeros(bits.shape[:2], dtype=torch.int32),
            tags.new_zeros(len(batch), dtype=torch.int32),
        )
        settings = *plan.format, plan.k, plan.slots, log_space, seed
        self._launch(
            _search, blocks, *self._layers, *planned[1], *settings, tags, *space, candidates, bits, counts, filled
        )
        return Proofs(plan.format, bits, counts, plan.widest), filled

    def count(self, proofs: Proofs, tags: Tensor, log_space: bool, siblings: Tensor, upstream: Tensor | None) -> Tensor:
        batch, literals, subsets = self.batch, 2 * self.batch.inputs, counting.subsets_of(proofs.most)
        blocks = self._blocks(THREADS * (literals + 3 * subsets))
        results = tags.new_zeros(len(batch), batch.outputs if upstream is None else batch.inputs)
        space = tags.new_empty(blocks, THREADS + 1, literals), tags.new_empty(blocks, THREADS, 3, subsets)
        arrays = tags, proofs.bits, proofs.counts, results if upstream is None else upstream, results, *space
        self._launch(_count, blocks, *proofs.format, log_space, siblings, upstream is not None, *arrays)
        return results

    def weigh_worlds(self, words: int, seed: int, tags: Tensor, upstream: Tensor | None = None) -> Tensor:
        batch, rows = self.batch, self.batch.nodes + self.batch.inputs + worlds.SPARE_ROWS
        picks, shape = 2 * batch.inputs, (2, batch.outputs + 1) if upstream is None else (1, batch.inputs)
        blocks = self._blocks(THREADS * (rows + (1 + worlds.VARIABLE_FIELDS) * picks + 2 * worlds.WORLDS_IN_A_WORD))
        shares = tags.new_zeros(len(batch), THREADS, *shape)
        room = (
            tags.new_empty(blocks, THREADS, rows, 1, dtype=torch.int64),
            tags.new_empty(blocks, THREADS, 2, 1, worlds.WORLDS_IN_A_WORD),
            tags.new_empty(blocks, THREADS, picks),
            tags.new_empty(blocks, THREADS, picks, worlds.VARIABLE_FIELDS, dtype=torch.int64),
        )
        arrays = tags, tags if upstream is None else upstream, shares, *room
        self._launch(_weigh_worlds, blocks, words, seed, upstream is not None, *arrays)
        return shares.sum(1)

    @cached_property
    def _circuits(self) -> list[Tensor]:
        return self._uploaded(self.batch.code, self.batch.starts, self.batch.which)

    @cached_property
    def _layers(self) -> list[Tensor]:
        return self._uploaded(*schedule(self.batch))

    def _uploaded(self, *arrays: Array) -> list[Tensor]:
        signed = (array.view(f"i{array.itemsize}") for array in arrays)  # Not every torch hands over unsigned ones.
        return [torch.tensor(array, device=self.device) for array in signed]

    def _blocks(self, words_for_one: int) -> int:
        return max(1, min(len(self.batch), _WORKSPACE // max(1, words_for_one)))

    def _launch(self, kernel: Any, blocks: int, *arguments: Any) -> None:
        arguments = *self._circuits, *arguments
        if self.device.type != "cuda":
            kernel[blocks, THREADS](*(each.numpy() if isinstance(each, Tensor) else each for each in arguments))
            return
        with torch.cuda.device(self.device), cuda.gpus[self.device.index]:
            stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
            views = (cuda.as_cuda_array(each, sync=False) if isinstance(each, Tensor) else each for each in arguments)
            kernel[blocks, THREADS, stream](*views)


@cuda.jit(device=True)
def _push(slopes: Array, node: int, lane: int, amount: float) -> None:
    cuda.atomic.add(slopes, (node, lane), amount)


@_kernel
def _calculate(
    code: Array, starts: Array, which: Array, circuits: Array, blocks: Array, layers: Array, gates: Array,
    algebra: int, backward: bool, tags: Array, upstream: Array, results: Array, space: Array,
) -> None:  # fmt: skip
    thread, threads = cuda.threadIdx.x, cuda.blockDim.x
    values, notes, slopes = space[cuda.blockIdx.x, 0], space[cuda.blockIdx.x, 1], space[cuda.blockIdx.x, 2]
    floor = arithmetic.LOG_FLOOR if backward else -math.inf
    for sample in range(cuda.blockIdx.x, len(which), cuda.gridDim.x):
        circuit = which[sample]
        wiring = wiring_at(code, starts[circuit])
        facts, nodes = len(wiring.groups), wiring.first_gate + len(wiring.kinds)
        cuda.syncthreads()
        if thread == 0:
            arithmetic.set_constants(algebra, values)
        for node in range(thread, nodes, threads):
            slopes[node, 0] = 0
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

        for output in range(thread, upstream.shape[1], threads):
            node = whole(wiring.outputs[output]) if output < len(wiring.outputs) else ZERO
            if backward:
                _push(slopes, node, 0, arithmetic.seed_slope(algebra, values[node, 0], upstream[sample, output]))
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
                            algebra, wiring, gates[place], values, notes, slopes, _push
                        )
                    cuda.syncthreads()
                again = wiring.depths[gates[layers[blocks[block]]]] > 0 and cuda.syncthreads_or(int(moved)) != 0
        for fact in range(thread, results.shape[1], threads):
            results[sample, fact] = slopes[FIRST_INPUT + fact, 0] if fact < facts else 0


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
            proofs.enter_input(search, fact, tags[sample, fact], log_space, whole(group_bits[fact]))
        cuda.syncthreads()

        for block in range(circuits[circuit], circuits[circuit + 1]):
            sweep, again = whole(0), True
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
            counts[sample, output] = proofs.export_proofs(search, whole(wiring.outputs[output]), bits[sample, output])


@_kernel
def _count(
    code: Array, starts: Array, which: Array, negation: int, literal_words: int, words: int,
    log_space: bool, siblings: Array, backward: bool,
    tags: Array, bits: Array, counts: Array, upstream: Array, results: Array, literals: Array, subsets: Array,
) -> None:  # fmt: skip
    """Each thread has a row of `literals` for its own slopes, so that their sum is the same in every run."""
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
            counter, thread, threads, bits[sample], counts[sample], backward, upstream[sample], results[sample], shares
        )
        cuda.syncthreads()
        for fact in range(thread, len(groups) if backward else 0, threads):
            for other in range(threads):
                results[sample, fact] += counting.input_slope(counter, literals[own, other], fact)


@_kernel
def _weigh_worlds(
    code: Array, starts: Array, which: Array, words: int, seed: int, backward: bool,
    tags: Array, upstream: Array, shares: Array, rows: Array, weights: Array, chances: Array, picks: Array,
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
            worlds.weigh_worlds(share, wiring, backward, tags[sample], upstream[sample], shares[sample, thread])
