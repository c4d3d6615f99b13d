"""Plan a top-k search: give each node a slot for each proof that it can have, and find the terms that need care."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.kernels.proofs import BITS, EMPTY_PROOF, FIRST_LITERAL, WORD, Format
from compgen_scl.engine.circuit.circuit import (
    FIRST_INPUT,
    NOT,
    ONE,
    UNGROUPED,
    Wiring,
    block_end,
    factors_of,
    terms_of,
    wiring_at,
)
from compgen_scl.engine.jit import as_int64, kernel, subroutine
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import LimitExceeded, Limits


class SlotPlan(NamedTuple):
    format: Format
    k: int
    slots: int
    widest: int
    """The most proofs that an output can have."""
    notes: Array
    offsets: Array
    """Where each circuit's notes start."""


@subroutine
def notes_at(notes: Array, at: int, wiring: Wiring) -> tuple[Array, Array, Array]:
    """Each node's first slot, whether each term is entangled, and the number of each input's group."""
    terms = at + wiring.first_gate + len(wiring.kinds)
    inputs = terms + len(wiring.factors) // 2
    return notes[at:terms], notes[terms:inputs], notes[inputs : inputs + len(wiring.groups)]


def plan_slots(batch: CircuitBatch, k: int, limits: Limits) -> SlotPlan:
    negation, groups = _survey(batch.code, batch.starts)
    literal_words = -(-(batch.inputs << negation) // WORD)
    format = Format(negation, literal_words, literal_words + -(-groups // WORD))
    _check_size(batch.nodes * literal_words, limits)
    sizes = (FIRST_INPUT + 2 * each.inputs + each.gate_count + each.term_count for each in batch.circuits)
    offsets = np.array([0, *accumulate(sizes)], np.int64)
    notes = np.zeros(offsets[-1], np.uint32)
    slots, widest, candidates = _plan(batch.code, batch.starts, negation, k, notes, offsets)
    # A candidate that is kept takes a pass over the others, so a large k is limited by time as well as by memory.
    _check_size(max(slots, batch.outputs * widest, candidates * (k // 8)) * (BITS + format.words) // 2, limits)
    return SlotPlan(format, k, slots, widest, notes, offsets)


def _check_size(words: int, limits: Limits) -> None:
    if words > limits.proofs:
        raise LimitExceeded(
            "proofs", "there are too many proofs to search", "Lower k, or use a number-valued provenance"
        )


@kernel
def _survey(code: Array, starts: Array) -> tuple[int, int]:
    """Whether any circuit negates, and the most groups in one."""
    negation = most = 0
    for at in starts[:-1]:
        wiring, groups = wiring_at(code, at), 0
        for kind in wiring.kinds:
            negation |= kind == NOT
        for fact in range(len(wiring.groups)):
            groups += wiring.groups[fact] == FIRST_INPUT + fact
        most = max(most, groups)
    return negation, most


@subroutine
def _mark_entangled(wiring: Wiring, entangled: Array, numbers: Array) -> None:
    """A node's support has a bit for each group, and for each lone fact, that its proofs may draw on."""
    variables, groups, count = np.empty(len(wiring.groups), np.int64), 0, 0
    for fact in range(len(wiring.groups)):
        first = fact if wiring.groups[fact] == UNGROUPED else as_int64(wiring.groups[fact]) - FIRST_INPUT
        if first == fact:
            variables[fact], numbers[fact] = count, groups
            count, groups = count + 1, groups + (wiring.groups[fact] != UNGROUPED)
        variables[fact], numbers[fact] = variables[first], numbers[first]
    words = count // WORD + 1
    supports = np.zeros((wiring.first_gate + len(wiring.kinds), words), np.int64)
    for fact in range(len(variables)):
        supports[FIRST_INPUT + fact, variables[fact] // WORD] = 1 << variables[fact] % WORD

    first = 0
    while first < len(wiring.kinds):
        end, node = block_end(wiring, first), wiring.first_gate + first
        terms = range(as_int64(wiring.starts[first]), as_int64(wiring.starts[end]))
        for word in range(words):
            support = 0
            for term in terms:
                left, right = factors_of(wiring, term)
                support |= supports[left, word] | supports[right, word]
            for member in range(node, node + end - first):
                supports[member, word] = support
            for term in terms:
                left, right = factors_of(wiring, term)
                entangled[term] |= supports[left, word] & supports[right, word] != 0
        first = end


@kernel
def _plan(code: Array, starts: Array, negation: int, k: int, notes: Array, offsets: Array) -> tuple[int, int, int]:
    """Give the most slots in a circuit, the most proofs of an output, and the most candidates in a layer."""
    most_slots, widest, most_candidates = 0, 1, 0
    for circuit in range(len(starts) - 1):
        wiring = wiring_at(code, starts[circuit])
        slots, entangled, numbers = notes_at(notes, offsets[circuit], wiring)
        _mark_entangled(wiring, entangled, numbers)

        widths, layers = np.zeros(len(slots), np.int64), np.zeros(len(slots) + 1, np.int64)
        slots[ONE], widths[ONE] = EMPTY_PROOF, 1
        for fact in range(len(wiring.groups)):
            slots[FIRST_INPUT + fact], widths[FIRST_INPUT + fact] = FIRST_LITERAL + (fact << negation), 1
        for gate in range(len(wiring.kinds)):
            widths[wiring.first_gate + gate] = k
        free = FIRST_LITERAL + (len(wiring.groups) << negation)
        for gate in range(len(wiring.kinds)):
            node, candidates = wiring.first_gate + gate, 0
            for term in terms_of(wiring, gate):
                left, right = factors_of(wiring, term)
                candidates += widths[left] * widths[right]
            if wiring.kinds[gate] == NOT and left >= wiring.first_gate:
                candidates = 2 * k * len(wiring.groups)
            elif not wiring.depths[gate]:
                widths[node] = min(k, candidates)
            layer = as_int64(wiring.stages[gate]) + as_int64(wiring.depths[gate])
            layers[layer] += candidates if candidates >= 8 else 0
            slots[node], free, most_candidates = free, free + widths[node], max(most_candidates, layers[layer])
        for output in wiring.outputs:
            widest = max(widest, widths[output])
        most_slots = max(most_slots, free)
    return most_slots, widest, most_candidates
