"""The CPU back end: each thread takes some of the samples, and walks each one's gates in order."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.backends.base import Backend, Pass, Proofs
from compgen_scl.engine.backends.batch import PackedCircuits, wiring_of
from compgen_scl.engine.backends.kernels import arithmetic, counting, proofs, worlds
from compgen_scl.engine.backends.slots import SlotPlan, notes_at
from compgen_scl.engine.backends.threads import in_parallel
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ZERO, block_end
from compgen_scl.engine.jit import as_int64, lean_kernel, subroutine
from compgen_scl.engine.values.arrays import Array

_MOST_LANES = 64
_MOST_WORDS = 64
_WORDS_OF_NODES = 2**20
"""A large circuit takes fewer words of worlds at a time, so that its rows stay in the processor's cache."""


class _SearchRoom(NamedTuple):
    """One thread's scratch for `proofs.Search`."""

    slots: Array
    nodes: Array
    candidates: Array


class CpuBackend(Backend):
    def calculate(self, algebra: int, tags: Array, output_gradients: Array | None = None) -> Array:
        batch = self.batch
        results = np.empty((len(batch), batch.outputs if output_gradients is None else batch.inputs), tags.dtype)
        step, lanes = Pass.of(tags, output_gradients, results), min(_MOST_LANES, len(batch) - len(batch.circuits) + 1)

        def work(first: int, end: int) -> None:
            room = np.empty((3, batch.nodes * lanes), tags.dtype)
            _calculator(algebra)(batch.packed, batch.by_circuit[first:end], lanes, step, room)

        in_parallel(work, len(batch), batch.work // 16, pieces_each=1)
        return results

    def search(self, plan: SlotPlan, tags: Array, log_space: bool, seed: int) -> tuple[Proofs, Array]:
        batch, words = self.batch, plan.format.words
        bits = np.empty((len(batch), batch.outputs, plan.widest, words), np.int64)
        found = Proofs(plan.format, bits, np.zeros(bits.shape[:2], np.int32), plan.widest)
        filled = np.zeros(len(batch), np.bool_)

        def work(first: int, end: int) -> None:
            room = _SearchRoom(
                np.empty((plan.slots + proofs.SPARE_SLOTS * plan.k, proofs.BITS + words), np.int64),
                np.empty((2, batch.nodes), np.int64),
                np.empty((2 * plan.k + 1, proofs.CANDIDATE_FIELDS), np.int64),
            )
            _search(batch.packed, first, end, plan, tags, log_space, seed, room, found, filled)

        in_parallel(work, len(batch), batch.work * plan.k * (1 + 3 * plan.format.negation))
        return found, filled

    def count(
        self, proofs: Proofs, tags: Array, log_space: bool, siblings: Array, output_gradients: Array | None
    ) -> Array:
        batch = self.batch
        results = np.zeros((len(batch), batch.outputs if output_gradients is None else batch.inputs))
        step = Pass.of(tags, output_gradients, results)

        def work(first: int, end: int) -> None:
            literals, subsets = np.empty((2, 2 * batch.inputs)), np.empty((3, counting.subsets_of(proofs.most)))
            _count(batch.packed, first, end, proofs, log_space, siblings, step, literals, subsets)

        in_parallel(work, len(batch), proofs.counts.size * 4 << proofs.most)
        return results

    def weigh_worlds(self, words: int, seed: int, tags: Array, output_gradients: Array | None = None) -> Array:
        batch = self.batch
        results = np.zeros((len(batch), *((2, batch.outputs + 1) if output_gradients is None else (1, batch.inputs))))
        step = Pass.of(tags, output_gradients, results)
        words_at_once = min(words, _MOST_WORDS, max(4, 1 << (_WORDS_OF_NODES // batch.nodes).bit_length()))

        def work(first: int, end: int) -> None:
            _weigh_worlds(batch.packed, first, end, words, step, self._room_for_worlds(words_at_once, seed))

        in_parallel(work, len(batch), (batch.work + 16 * tags.size) * words // 16)
        return results

    def drawn_worlds(self, words: int, seed: int, tags: Array, sample: int) -> tuple[Array, Array]:
        """The worlds that `weigh_worlds` draws for a sample: its `nodes`, and (worlds,) of floored weights."""
        batch, room = self.batch, self._room_for_worlds(words, seed)
        step = Pass.of(tags, np.ones((len(batch), batch.outputs + 1)), np.zeros((len(batch), 1, batch.inputs)))
        _weigh_worlds(batch.packed, sample, sample + 1, words, step, room)
        return room.nodes, room.weights.ravel()

    def _room_for_worlds(self, words: int, seed: int) -> worlds.Worlds:
        nodes, inputs = self.batch.nodes, self.batch.inputs
        weights, rewards = np.zeros((2, words, worlds.WORLDS_IN_A_WORD))
        rows, spare = (np.empty((count, words), np.int64) for count in (nodes + inputs, worlds.SPARE_ROWS))
        picks = np.empty((2 * inputs, worlds.VARIABLE_FIELDS), np.int64)
        return worlds.Worlds(seed, 0, rows, spare, weights, rewards, np.empty(2 * inputs), picks)


@subroutine
def _push(gradients: Array, node: int, lane: int, amount: float) -> None:
    gradients[node, lane] += amount


@cache
def _calculator(algebra: int) -> Callable[..., None]:
    @lean_kernel
    def calculate(circuits: PackedCircuits, order: Array, most_lanes: int, step: Pass, space: Array) -> None:
        """Samples that share a circuit go through it together, each in a lane of every node's row.

        The backward pass computes the values again, which is quicker than fetching them from main memory.
        """
        which, (backward, tags, output_gradients, results) = circuits.which, step
        done = 0
        while done < len(order):
            circuit, lanes = which[order[done]], 1
            while lanes < most_lanes and done + lanes < len(order) and which[order[done + lanes]] == circuit:
                lanes += 1
            samples, done, wiring = order[done : done + lanes], done + lanes, wiring_of(circuits, order[done])
            facts, gates, nodes = len(wiring.groups), len(wiring.kinds), wiring.first_gate + len(wiring.kinds)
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
                    node = as_int64(wiring.outputs[output]) if output < len(wiring.outputs) else ZERO
                    for lane in range(lanes):
                        results[samples[lane], output] = arithmetic.within_range(algebra, values[node, lane])
                continue

            for place in range(nodes * lanes):
                space[2, place] = 0
            for output in range(len(wiring.outputs)):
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
def _search(
    circuits: PackedCircuits, first_sample: int, end_sample: int, plan: SlotPlan, tags: Array, log_space: bool,
    seed: int, room: _SearchRoom, found: Proofs, filled: Array,
) -> None:  # fmt: skip
    spare, bits, counts = len(room.slots) - proofs.SPARE_SLOTS * plan.k, found.bits, found.counts
    for sample in range(first_sample, end_sample):
        wiring = wiring_of(circuits, sample)
        firsts, entangled, group_bits = notes_at(plan.notes, plan.offsets[circuits.which[sample]], wiring)
        search = proofs.Search(
            plan.format, plan.k, proofs.sample_seed(seed, sample), firsts, entangled, wiring.groups,
            room.slots, room.nodes[0], room.nodes[1], room.candidates, spare,
        )  # fmt: skip
        proofs.start_search(search)
        for fact in range(len(wiring.groups)):
            proofs.enter_input(search, fact, tags[sample, fact], log_space, as_int64(group_bits[fact]))
        first, any_full = 0, False
        while first < len(wiring.kinds):
            end, sweep, again = block_end(wiring, first), as_int64(0), True
            while again:
                again = False
                for gate in range(first, end):
                    changed, full = proofs.search_gate(search, wiring, gate, sweep)
                    again, any_full = again | (changed and wiring.depths[gate] > 0), any_full | full
                sweep += 1
            first = end
        filled[sample] = any_full
        for output in range(len(wiring.outputs)):
            counts[sample, output] = proofs.export_proofs(
                search, as_int64(wiring.outputs[output]), bits[sample, output]
            )


@lean_kernel
def _count(
    circuits: PackedCircuits, first_sample: int, end_sample: int, found: Proofs, log_space: bool, siblings: Array,
    step: Pass, literals: Array, subsets: Array,
) -> None:  # fmt: skip
    (backward, tags, output_gradients, results), shares = step, literals[1]
    for sample in range(first_sample, end_sample):
        inputs = len(wiring_of(circuits, sample).groups)
        counter = counting.Counter(
            found.format, log_space, siblings[sample], literals[0], subsets[0], subsets[1], subsets[2]
        )
        for fact in range(inputs):
            counting.enter_literals(counter, fact, tags[sample, fact], backward)
            shares[2 * fact] = shares[2 * fact + 1] = 0
        bits, counts = found.bits[sample], found.counts[sample]
        counting.count_outputs(counter, 0, 1, bits, counts, backward, output_gradients[sample], results[sample], shares)
        for fact in range(inputs if backward else 0):
            results[sample, fact] = counting.input_gradient(counter, shares, fact)


@lean_kernel
def _weigh_worlds(
    circuits: PackedCircuits, first_sample: int, end_sample: int, words: int, step: Pass, room: worlds.Worlds
) -> None:
    backward, tags, output_gradients, results = step
    for sample in range(first_sample, end_sample):
        wiring = wiring_of(circuits, sample)
        for word in range(0, words, len(room.weights)):
            share = worlds.Worlds(proofs.sample_seed(room.seed, sample), word, *room[2:])
            worlds.weigh_worlds(share, wiring, backward, tags[sample], output_gradients[sample], results[sample])
