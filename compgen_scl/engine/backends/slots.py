"""Plan a top-k search: give each node a slot for each proof that it can have, and find the terms that need care."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch, PackedCircuits, wiring_of
from compgen_scl.engine.backends.kernels.few_proofs import MOST_TERMS
from compgen_scl.engine.backends.kernels.proof_rows import (
    BITS,
    BY_KEYS,
    BY_OFFERS,
    BY_REFUTING,
    CANDIDATE_FIELDS,
    EMPTY_PROOF,
    FIRST_LITERAL,
    SPARE_SLOTS,
    UNROLLED_K,
    WORD,
    CircuitNotes,
    Format,
    Search,
    notes_at,
    sample_seed,
)
from compgen_scl.engine.circuit.circuit import (
    FIRST_INPUT,
    NOT,
    ONE,
    UNGROUPED,
    ZERO,
    Wiring,
    block_end,
    factors_of,
    terms_of,
    wiring_at,
)
from compgen_scl.engine.jit import as_int64, lean_kernel, subroutine
from compgen_scl.engine.jit.primitives import CHUNK, Pointer, expect_short_loops, pointer_to
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import LimitExceeded, Limits

_BUCKETS = 10
"""For the gates of a stage: one for its cycles, one for each way, and more for keys, by the number of terms."""
_LONGEST_RUN = 128
"""What the parts of `choose_by_keys` hand each other then stays in the processor's nearest cache."""


class SlotPlan(NamedTuple):
    format: Format
    k: int
    slots: int
    width: int
    """Of a proof's row."""
    widest: int
    """The most proofs that an output can have."""
    notes: Array
    """The `CircuitNotes` of each distinct circuit, one after another."""
    offsets: Array
    """Where each circuit's notes start."""


def plan_slots(batch: CircuitBatch, k: int, limits: Limits) -> SlotPlan:
    negation, groups, has_lone_facts = _survey(batch.code, batch.starts)
    literal_words = -(-(batch.inputs << negation) // WORD)
    format = Format(negation, literal_words, literal_words + -(-groups // WORD), has_lone_facts or negation > 0)
    _check_size(batch.nodes * literal_words, limits)
    sizes = (FIRST_INPUT + 2 * each.inputs + 4 * each.gate_count + each.term_count for each in batch.circuits)
    offsets = np.array([0, *accumulate(sizes)], np.int64)
    notes, room = np.zeros(offsets[-1], np.uint32), np.empty((1 + _BUCKETS) * (batch.nodes + 1), np.int64)
    slots, widest, candidates = _plan(batch.code, batch.starts, negation, k, notes, offsets, room)
    # A candidate that is kept takes a pass over the others, so a large k is limited by time as well as by memory.
    _check_size(max(slots, batch.outputs * widest, candidates * (k // 8)) * (2 + format.words) // 2, limits)
    return SlotPlan(format, k, slots, -(-(BITS + format.words) // CHUNK) * CHUNK, widest, notes, offsets)


def room_to_search(plan: SlotPlan, nodes: int, workers: int) -> tuple[int, int]:
    """The integers and the floats that one sample needs."""
    slots = plan.slots + workers * SPARE_SLOTS * plan.k
    return slots * (plan.width + 1) + 4 * nodes + workers * (2 * plan.k + 1) * CANDIDATE_FIELDS, UNROLLED_K * nodes


@subroutine
def search_of(
    circuits: PackedCircuits, sample: int, plan: SlotPlan, seed: int, room: tuple[Pointer, Pointer], worker: int,
    workers: int,
) -> Search:  # fmt: skip
    wiring, (rows, keys) = wiring_of(circuits, sample), room
    notes = notes_at(pointer_to(plan.notes)[plan.offsets[circuits.which[sample]] :], wiring)
    nodes, slots = wiring.first_gate + wiring.gate_count, plan.slots + workers * SPARE_SLOTS * plan.k
    costs = rows[slots * plan.width :]
    counts, candidates = costs[slots:], costs[slots + 4 * nodes + worker * (2 * plan.k + 1) * CANDIDATE_FIELDS :]
    return Search(
        plan.format, plan.k, sample_seed(seed, sample), wiring, notes, plan.width, rows, costs, counts, keys,
        counts[nodes:], counts[2 * nodes :], counts[3 * nodes :], candidates,
        plan.slots + worker * SPARE_SLOTS * plan.k,
    )  # fmt: skip


def _check_size(words: int, limits: Limits) -> None:
    if words > limits.proofs:
        raise LimitExceeded(
            "proofs", "there are too many proofs to search", "Lower k, or use a number-valued provenance"
        )


@lean_kernel
def _survey(code: Array, starts: Array) -> tuple[int, int, bool]:
    """Whether any circuit negates, the most groups in one, and whether any input is in no group."""
    negation, most, has_lone_facts = 0, 0, False
    for circuit in range(len(starts) - 1):
        wiring, groups = wiring_at(pointer_to(code), starts[circuit]), 0
        for gate in range(wiring.gate_count):
            negation |= wiring.kinds[gate] == NOT
        for fact in range(wiring.input_count):
            groups += wiring.groups[fact] == FIRST_INPUT + fact
            has_lone_facts |= wiring.groups[fact] == UNGROUPED
        most = max(most, groups)
    return negation, most, has_lone_facts


@subroutine
def _mark_entangled(wiring: Wiring, notes: CircuitNotes, variables: Pointer, supports: Pointer) -> None:
    """A node's support has a bit for each group, and for each lone fact, that its proofs may draw on.

    It is worked out a word at a time. All the cycles of a stage are given one support.
    """
    groups = count = 0
    for fact in range(wiring.input_count):
        first = fact if wiring.groups[fact] == UNGROUPED else as_int64(wiring.groups[fact]) - FIRST_INPUT
        if first == fact:
            variables[fact], notes.group_numbers[fact] = count, groups
            count, groups = count + 1, groups + (wiring.groups[fact] != UNGROUPED)
        variables[fact], notes.group_numbers[fact] = variables[first], notes.group_numbers[first]

    for word in range(count // WORD + 1):
        for node in range(wiring.first_gate + wiring.gate_count):
            supports[node] = 0
        for fact in range(wiring.input_count):
            supports[FIRST_INPUT + fact] = (variables[fact] // WORD == word) << variables[fact] % WORD
        first = 0
        while first < wiring.gate_count:
            end, support = block_end(wiring, first), 0
            for _ in range(2 if wiring.depths[first] else 1):
                for term in range(as_int64(wiring.starts[first]), as_int64(wiring.starts[end])):
                    left, right = factors_of(wiring, term)
                    support |= supports[left] | supports[right]
                    if supports[left] & supports[right]:
                        notes.entangled[term], notes.ways[first] = 1, BY_OFFERS
                for gate in range(first, end):
                    supports[wiring.first_gate + gate] = support
            first = end


@subroutine
def _sort_gates(wiring: Wiring, notes: CircuitNotes, k: int, buckets: Pointer, places: Pointer) -> None:
    """Choose each gate's way, and sort by counting. Loops over as many terms as the last are cheap to predict."""
    ready = 0
    for gate in range(wiring.gate_count):
        terms, way = as_int64(wiring.starts[gate + 1]) - as_int64(wiring.starts[gate]), as_int64(notes.ways[gate])
        if wiring.kinds[gate] == NOT:
            way = BY_REFUTING
        elif k > UNROLLED_K or wiring.depths[gate] or terms > MOST_TERMS:
            way = BY_OFFERS
        bucket = 0 if wiring.depths[gate] else way if way != BY_KEYS else min(BY_REFUTING + max(terms, 1), _BUCKETS - 1)
        notes.ways[gate], buckets[gate] = way, _BUCKETS * as_int64(wiring.stages[gate]) + bucket
        while ready <= buckets[gate]:
            places[ready], ready = 0, ready + 1
        places[buckets[gate]] += 1
    before = 0
    for bucket in range(ready):
        places[bucket], before = before, before + places[bucket]
    for gate in range(wiring.gate_count):
        notes.order[places[buckets[gate]]] = gate
        places[buckets[gate]] += 1


@subroutine
def _cut_runs(wiring: Wiring, notes: CircuitNotes) -> None:
    """A cycle has its shallowest gates first, so the next one starts where the depth falls."""
    run = first = 0
    for place in range(1, wiring.gate_count + 1):
        last, gate = notes.order[place - 1], notes.order[place if place < wiring.gate_count else 0]
        is_alike = wiring.stages[gate] == wiring.stages[last] and notes.ways[gate] == notes.ways[last]
        goes_on = wiring.depths[gate] >= wiring.depths[last] if wiring.depths[last] else place - first < _LONGEST_RUN
        if place == wiring.gate_count or not (is_alike and goes_on):
            notes.run_ends[run], run, first = place, run + 1, place


@subroutine
def _assign_slots(
    wiring: Wiring, notes: CircuitNotes, negation: int, k: int, widths: Pointer, layers: Pointer
) -> tuple[int, int, int]:
    """Give the number of slots, the most proofs of an output, and the most candidates in a layer."""
    for node in range(wiring.first_gate + wiring.gate_count):
        widths[node], layers[node + 1] = 1 if node < wiring.first_gate else k, 0
    notes.slots[ONE], widths[ZERO], layers[0] = EMPTY_PROOF, 0, 0
    for fact in range(wiring.input_count):
        notes.slots[FIRST_INPUT + fact] = FIRST_LITERAL + (fact << negation)
    free, widest, most_candidates = FIRST_LITERAL + (wiring.input_count << negation), 1, 0
    for place in range(wiring.gate_count):
        gate, candidates = as_int64(notes.order[place]), 0
        node, layer = wiring.first_gate + gate, as_int64(wiring.stages[gate]) + as_int64(wiring.depths[gate])
        for term in terms_of(wiring, gate):
            left, right = factors_of(wiring, term)
            candidates += widths[left] * widths[right]
        if wiring.kinds[gate] == NOT and left >= wiring.first_gate:
            candidates = 2 * k * wiring.input_count
        elif not wiring.depths[gate]:
            widths[node] = min(k, candidates)
        layers[layer] += candidates if candidates >= 8 else 0
        notes.slots[node], free, most_candidates = free, free + widths[node], max(most_candidates, layers[layer])
    for output in range(wiring.output_count):
        widest = max(widest, widths[wiring.outputs[output]])
    return free, widest, most_candidates


@lean_kernel
def _plan(
    code: Array, starts: Array, negation: int, k: int, all_notes: Array, offsets: Array, room: Array
) -> tuple[int, int, int]:
    """Fill in the notes, which hold zeros, and give the largest of each of `_assign_slots`'s figures."""
    expect_short_loops()
    most, short_row, long_row = (0, 0, 0), pointer_to(room), pointer_to(room)[len(room) // (1 + _BUCKETS) :]
    for circuit in range(len(starts) - 1):
        wiring = wiring_at(pointer_to(code), starts[circuit])
        notes = notes_at(pointer_to(all_notes)[offsets[circuit] :], wiring)
        _mark_entangled(wiring, notes, short_row, long_row)
        _sort_gates(wiring, notes, k, short_row, long_row)
        _cut_runs(wiring, notes)
        slots, widest, candidates = _assign_slots(wiring, notes, negation, k, short_row, long_row)
        most = max(most[0], slots), max(most[1], widest), max(most[2], candidates)
    return most
