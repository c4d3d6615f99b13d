"""The CPU back end: each thread takes some of the samples, and walks each one's gates in order."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.backends.base import Backend, Proofs
from compgen_scl.engine.backends.kernels import arithmetic, counting, proofs, worlds
from compgen_scl.engine.backends.kernels.proofs import Format
from compgen_scl.engine.backends.slots import SlotPlan, notes_at
from compgen_scl.engine.backends.threads import in_parallel
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ZERO, block_end, wiring_at
from compgen_scl.engine.compiled import Array, lean_kernel, subroutine, whole

_MOST_LANES = 64
_MOST_WORDS = 64
_WORDS_OF_NODES = 2**20
"""A large circuit takes fewer words of worlds at a time, so that its rows stay in the processor's cache."""


class CpuBackend(Backend):
    def calculate(self, algebra: int, tags: Tensor, upstream: Tensor | None = None) -> Tensor:
        batch, given = self.batch, tags.numpy()
        slopes = None if upstream is None else upstream.numpy()
        results = np.empty((len(batch), batch.outputs if slopes is None else batch.inputs), given.dtype)
        order, lanes = batch.by_circuit, min(_MOST_LANES, len(batch) - len(batch.circuits) + 1)

        def work(first: int, end: int) -> None:
            space = np.empty((3, batch.nodes * lanes), given.dtype)
            arrays = given, results if slopes is None else slopes, results, space
            _calculator(algebra)(
                batch.code, batch.starts, batch.which, order[first:end], lanes, slopes is not None, *arrays
            )

        in_parallel(work, len(batch), batch.work // 16, pieces_each=1)
        return torch.from_numpy(results)

    def search(self, plan: SlotPlan, tags: Tensor, log_space: bool, seed: int) -> tuple[Proofs, Tensor]:
        batch, given, words = self.batch, tags.numpy(), plan.format.words
        bits = np.empty((len(batch), batch.outputs, plan.widest, words), np.int64)
        counts, filled = np.zeros(bits.shape[:2], np.int32), np.zeros(len(batch), np.bool_)

        def work(first: int, end: int) -> None:
            slots = np.empty((plan.slots + proofs.SPARE_SLOTS * plan.k, proofs.BITS + words), np.int64)
            nodes = np.empty((2, batch.nodes), np.int64)
            candidates = np.empty((2 * plan.k + 1, proofs.CANDIDATE_FIELDS), np.int64)
            _search(
                *(batch.code, batch.starts, batch.which, first, end, plan.notes, plan.offsets, *plan.format, plan.k),
                *(given, log_space, seed, slots, nodes, candidates, bits, counts, filled),
            )

        in_parallel(work, len(batch), batch.work * plan.k * (1 + 3 * plan.format.negation))
        found = Proofs(plan.format, torch.from_numpy(bits), torch.from_numpy(counts), plan.widest)
        return found, torch.from_numpy(filled)

    def count(self, proofs: Proofs, tags: Tensor, log_space: bool, siblings: Tensor, upstream: Tensor | None) -> Tensor:
        batch, given, bits, counts = self.batch, tags.numpy(), proofs.bits.numpy(), proofs.counts.numpy()
        results = np.zeros((len(batch), batch.outputs if upstream is None else batch.inputs))
        slopes = results if upstream is None else upstream.numpy()

        def work(first: int, end: int) -> None:
            literals, subsets = np.empty((2, 2 * batch.inputs)), np.empty((3, counting.subsets_of(proofs.most)))
            _count(
                *(batch.code, batch.starts, batch.which, first, end, *proofs.format, log_space, siblings.numpy()),
                *(upstream is not None, given, bits, counts, slopes, results, literals, subsets),
            )

        in_parallel(work, len(batch), counts.size * 4 << proofs.most)
        return torch.from_numpy(results)

    def weigh_worlds(self, words: int, seed: int, tags: Tensor, upstream: Tensor | None = None) -> Tensor:
        batch, given = self.batch, tags.numpy()
        results = np.zeros((len(batch), 2, batch.outputs + 1) if upstream is None else (len(batch), 1, batch.inputs))
        slopes = given if upstream is None else upstream.numpy()
        words_at_once = min(words, _MOST_WORDS, max(4, 1 << (_WORDS_OF_NODES // batch.nodes).bit_length()))

        def work(first: int, end: int) -> None:
            _weigh_worlds(
                *(batch.code, batch.starts, batch.which, first, end, words, seed, upstream is not None),
                *(given, slopes, results, self._room_for_worlds(words_at_once)),
            )

        in_parallel(work, len(batch), (batch.work + 16 * given.size) * words // 16)
        return torch.from_numpy(results)

    def drawn_worlds(self, words: int, seed: int, tags: Tensor, sample: int) -> tuple[Array, Array]:
        """The worlds that `weigh_worlds` draws for a sample: its `nodes`, and (worlds,) of floored weights."""
        batch, room = self.batch, self._room_for_worlds(words)
        upstream, results = np.ones((len(batch), batch.outputs + 1)), np.zeros((len(batch), 1, batch.inputs))
        _weigh_worlds(
            *(batch.code, batch.starts, batch.which, sample, sample + 1, words, seed, True),
            *(tags.numpy(), upstream, results, room),
        )
        return room.nodes, room.weights.ravel()

    def _room_for_worlds(self, words: int) -> worlds.Worlds:
        nodes, inputs = self.batch.nodes, self.batch.inputs
        weights, rewards = np.zeros((2, words, worlds.WORLDS_IN_A_WORD))
        rows, spare = (np.empty((count, words), np.int64) for count in (nodes + inputs, worlds.SPARE_ROWS))
        picks = np.empty((2 * inputs, worlds.VARIABLE_FIELDS), np.int64)
        return worlds.Worlds(0, 0, rows, spare, weights, rewards, np.empty(2 * inputs), picks)


@subroutine
def _push(slopes: Array, node: int, lane: int, amount: float) -> None:
    slopes[node, lane] += amount


@cache
def _calculator(algebra: int) -> Callable[..., None]:
    @lean_kernel
    def calculate(
        code: Array, starts: Array, which: Array, order: Array, most_lanes: int, backward: bool,
        tags: Array, upstream: Array, results: Array, space: Array,
    ) -> None:  # fmt: skip
        """The backward pass computes the values again, which is quicker than fetching them from main memory."""
        done = 0
        while done < len(order):
            circuit, lanes = which[order[done]], 1
            while lanes < most_lanes and done + lanes < len(order) and which[order[done + lanes]] == circuit:
                lanes += 1
            samples, done, wiring = order[done : done + lanes], done + lanes, wiring_at(code, starts[circuit])
            facts, gates, nodes = len(wiring.groups), len(wiring.kinds), wiring.first_gate + len(wiring.kinds)
            values = space[0, : nodes * lanes].reshape(nodes, lanes)
            notes = space[1, : nodes * lanes].reshape(nodes, lanes)
            slopes = space[2, : nodes * lanes].reshape(nodes, lanes)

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
                    node = whole(wiring.outputs[output]) if output < len(wiring.outputs) else ZERO
                    for lane in range(lanes):
                        results[samples[lane], output] = arithmetic.within_range(algebra, values[node, lane])
                continue

            for place in range(nodes * lanes):
                space[2, place] = 0
            for output in range(len(wiring.outputs)):
                node = whole(wiring.outputs[output])
                for lane in range(lanes):
                    slope = upstream[samples[lane], output]
                    slopes[node, lane] += arithmetic.seed_slope(algebra, values[node, lane], slope)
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
                        moved |= arithmetic.differentiate_gate(algebra, wiring, gate, values, notes, slopes, _push)
                    moved &= wiring.depths[first] > 0
                end = first
            for fact in range(results.shape[1]):
                for lane in range(lanes):
                    results[samples[lane], fact] = slopes[FIRST_INPUT + fact, lane] if fact < facts else 0

    return calculate


@lean_kernel
def _search(
    code: Array, starts: Array, which: Array, first_sample: int, end_sample: int, notes: Array, offsets: Array,
    negation: int, literal_words: int, words: int, k: int, tags: Array, log_space: bool, seed: int,
    slots: Array, nodes: Array, candidates: Array, bits: Array, counts: Array, filled: Array,
) -> None:  # fmt: skip
    format, spare = Format(negation, literal_words, words), len(slots) - proofs.SPARE_SLOTS * k
    for sample in range(first_sample, end_sample):
        wiring = wiring_at(code, starts[which[sample]])
        firsts, entangled, group_bits = notes_at(notes, offsets[which[sample]], wiring)
        own_seed = proofs.sample_seed(seed, sample)
        search = proofs.Search(
            format, k, own_seed, firsts, entangled, wiring.groups, slots, nodes[0], nodes[1], candidates, spare
        )
        proofs.start_search(search)
        for fact in range(len(wiring.groups)):
            proofs.enter_input(search, fact, tags[sample, fact], log_space, whole(group_bits[fact]))
        first, any_full = 0, False
        while first < len(wiring.kinds):
            end, sweep, again = block_end(wiring, first), whole(0), True
            while again:
                again = False
                for gate in range(first, end):
                    changed, full = proofs.search_gate(search, wiring, gate, sweep)
                    again, any_full = again | (changed and wiring.depths[gate] > 0), any_full | full
                sweep += 1
            first = end
        filled[sample] = any_full
        for output in range(len(wiring.outputs)):
            counts[sample, output] = proofs.export_proofs(search, whole(wiring.outputs[output]), bits[sample, output])


@lean_kernel
def _count(
    code: Array, starts: Array, which: Array, first_sample: int, end_sample: int,
    negation: int, literal_words: int, words: int, log_space: bool, siblings: Array, backward: bool,
    tags: Array, bits: Array, counts: Array, upstream: Array, results: Array, literals: Array, subsets: Array,
) -> None:  # fmt: skip
    format, shares = Format(negation, literal_words, words), literals[1]
    for sample in range(first_sample, end_sample):
        groups = wiring_at(code, starts[which[sample]]).groups
        counter = counting.Counter(format, log_space, siblings[sample], literals[0], subsets[0], subsets[1], subsets[2])
        for fact in range(len(groups)):
            counting.enter_literals(counter, fact, tags[sample, fact], backward)
            shares[2 * fact] = shares[2 * fact + 1] = 0
        counting.count_outputs(
            counter, 0, 1, bits[sample], counts[sample], backward, upstream[sample], results[sample], shares
        )
        for fact in range(len(groups) if backward else 0):
            results[sample, fact] = counting.input_slope(counter, shares, fact)


@lean_kernel
def _weigh_worlds(
    code: Array, starts: Array, which: Array, first_sample: int, end_sample: int, words: int, seed: int,
    backward: bool, tags: Array, upstream: Array, results: Array, room: worlds.Worlds,
) -> None:  # fmt: skip
    for sample in range(first_sample, end_sample):
        wiring = wiring_at(code, starts[which[sample]])
        for word in range(0, words, len(room.weights)):
            share = worlds.Worlds(proofs.sample_seed(seed, sample), word, *room[2:])
            worlds.weigh_worlds(share, wiring, backward, tags[sample], upstream[sample], results[sample])
