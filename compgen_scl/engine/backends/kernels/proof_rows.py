"""How top-k's kernels store proofs.

A proof has a *slot*, which holds its cost and a row of words. The cost is its negative log probability in fixed point,
so that equal proofs tie exactly. The row has a signature, a bit for each literal and a bit for each exclusive group
that the proof draws on, and is padded to whole vectors. The signature is the `or` of the literal words, which settles
most comparisons of two proofs in one step. Each node has a run of slots, which `slots.py` plans.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.backends.kernels.arithmetic import log_complement
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, UNGROUPED, ZERO, Wiring
from compgen_scl.engine.jit import as_int64, mixed, subroutine
from compgen_scl.engine.jit.primitives import CHUNK, Pointer, exceeds, greater, pointer_to, unite
from compgen_scl.engine.values.arrays import Array

WORD = 62
"""Bits used in a word: an even number, to keep a fact beside its negation, and clear of the sign."""
ODD_BITS = int("10" * (WORD // 2), 2)
"""Where a format has negation, the bits of the negated literals."""
SIGNATURE, BITS = 0, 1
UNITS_IN_A_NAT = 2.0**24

EMPTY_PROOF, FIRST_LITERAL = 0, 1
"""Slots. Those of the gates follow the literals'."""
SPARE_SLOTS = 4
"""A worker needs this many times k slots of its own."""
CANDIDATE_FIELDS = CHUNK

UNROLLED_K = 3
"""Up to this k, a gate's proofs stay in registers, and its loops are written out."""
ORIGINS = 2**14
"""A *key* is a cost times this, which leaves its low bits free to say where a proof came from."""

BY_KEYS, BY_OFFERS, BY_REFUTING = range(3)
"""The ways to search a gate."""


class Format(NamedTuple):
    negation: int
    """1 if each input has two literals, the second its negation. Otherwise 0."""
    literal_words: int
    words: int
    """The groups' words included."""
    has_lone_literals: bool
    """Whether any literal has no group's bit: its input is in none, or it is a negation."""


class Proofs(NamedTuple):
    """What a search has found."""

    format: Format
    bits: Array
    """(samples, outputs, proofs, words) of int64, best first."""
    counts: Array
    """(samples, outputs) of int32."""
    most: int
    """No output has more."""
    filled: Array
    """(samples,): whether a larger k might find more."""


class CircuitNotes(NamedTuple):
    """What `slots.py` finds out about a circuit before any tags are known."""

    slots: Pointer
    """(nodes,): each one's first slot."""
    group_numbers: Pointer
    """(inputs,): the bit of each one's group."""
    ways: Pointer
    """(gates,): how each is searched."""
    order: Pointer
    """(gates,): in *runs*. A run is a cycle, or gates that are searched in one way and do not read each other."""
    run_ends: Pointer
    """(at most gates,)"""
    entangled: Pointer
    """(terms,): whether the factors may share a fact or a group, so that their costs do not simply add."""


class Search(NamedTuple):
    """One worker's view of one sample."""

    format: Format
    k: int
    seed: int
    """If not 0, proofs are drawn at random, by probability."""
    wiring: Wiring
    notes: CircuitNotes
    width: int
    """Of a proof's row."""
    rows: Pointer
    """(slots * width,)"""
    costs: Pointer
    """(slots,)"""
    counts: Pointer
    """(nodes,): how many proofs each has, best first."""
    keys: Pointer
    """(nodes * UNROLLED_K,) of float64: those of each one's best proofs, and infinity for one that it lacks."""
    stamps: Pointer
    """(nodes,): when each last changed, as sweep * nodes + node."""
    news: Pointer
    """(nodes,): a bit for each proof that this change brought."""
    footprints: Pointer
    """(nodes,): a bit for each lone literal and each group in its proofs, folded into one word. -1 if unknown."""
    candidates: Pointer
    """((2 * k + 1) * CANDIDATE_FIELDS,)"""
    spare: int
    """The first of the worker's own slots."""


@subroutine
def notes_at(notes: Pointer, wiring: Wiring) -> CircuitNotes:
    gates, numbers = wiring.gate_count, notes[wiring.first_gate + wiring.gate_count :]
    ways = numbers[wiring.input_count :]
    return CircuitNotes(notes, numbers, ways, ways[gates:], ways[2 * gates :], ways[3 * gates :])


@subroutine
def sample_seed(seed: int, sample: int) -> int:
    """A positive seed for each sample, or 0 for all."""
    return as_int64(mixed(mixed(seed, sample), seed) >> np.uint64(2)) + 1 if seed else 0


@subroutine
def first_slot(search: Search, node: int) -> int:
    return as_int64(search.notes.slots[node])


@subroutine
def row_of(search: Search, slot: int) -> Pointer:
    return search.rows[slot * search.width :]


@subroutine
def store_union(search: Search, slot: int, cost: int, left: int, right: int) -> None:
    search.costs[slot], union, lefts, rights = cost, row_of(search, slot), row_of(search, left), row_of(search, right)
    for word in range(0, search.width, CHUNK):
        unite(union[word:], lefts[word:], rights[word:])


@subroutine
def contains(search: Search, left: int, right: int, other_left: int, other_right: int) -> bool:
    """Whether the union of the first two proofs contains that of the other two."""
    lefts, rights = row_of(search, left), row_of(search, right)
    other_lefts, other_rights = row_of(search, other_left), row_of(search, other_right)
    lacks = False
    for word in range(0, search.width, CHUNK):
        lacks |= exceeds(other_lefts[word:], other_rights[word:], lefts[word:], rights[word:])
    return not lacks


@subroutine
def set_count(search: Search, node: int, count: int) -> None:
    """Say how many proofs a node has, once they are in its slots."""
    costs, search.counts[node] = search.costs[first_slot(search, node) :], count
    for place in range(UNROLLED_K):
        search.keys[UNROLLED_K * node + place] = float(costs[place]) * ORIGINS if place < count else math.inf
    format, footprint = search.format, 0
    for place in range(count):
        row = row_of(search, first_slot(search, node) + place)
        if format.has_lone_literals:
            footprint |= row[SIGNATURE] | (row[SIGNATURE] & ODD_BITS) >> format.negation
        for word in range(format.literal_words, format.words):
            footprint |= row[BITS + word]
    search.footprints[node] = footprint


@subroutine
def enter_constants(search: Search) -> None:
    search.costs[EMPTY_PROOF] = 0
    for word in range(search.width):
        row_of(search, EMPTY_PROOF)[word] = 0
    for node in range(ZERO, ONE + 1):
        set_count(search, node, node)
        search.stamps[node] = 0


@subroutine
def enter_input(search: Search, fact: int, tag: float, log_space: bool) -> None:
    format = search.format
    for negated in range(1 + format.negation):
        if log_space:
            logarithm = greater(log_complement(tag, -math.inf) if negated else tag, -1e6)
        else:
            logarithm = math.log(greater(1 - tag if negated else tag, 1e-300))
        literal = (fact << format.negation) + negated
        # The extra unit makes a proof cost more than any that it contains, even where a probability is 1.
        store_union(search, FIRST_LITERAL + literal, int(1.5 - UNITS_IN_A_NAT * logarithm), EMPTY_PROOF, EMPTY_PROOF)
        row = row_of(search, FIRST_LITERAL + literal)
        row[SIGNATURE] = row[BITS + literal // WORD] = 1 << literal % WORD
        if search.wiring.groups[fact] != UNGROUPED and not negated:
            group = as_int64(search.notes.group_numbers[fact])
            row[BITS + format.literal_words + group // WORD] = 1 << group % WORD
    set_count(search, FIRST_INPUT + fact, 1)
    search.stamps[FIRST_INPUT + fact] = 0


@subroutine
def contradict(format: Format, left: Pointer, right: Pointer) -> bool:
    """Whether the words of two proofs hold a fact and its negation between them."""
    for word in range(format.negation * format.literal_words):
        union = left[word] | right[word]
        if union & union << 1 & ODD_BITS:
            return True
    return False


@subroutine
def words_of(found: Proofs, sample: int, output: int) -> Pointer:
    """Those of an output's proofs, end to end."""
    _, outputs, proofs, words = found.bits.shape
    return pointer_to(found.bits)[(sample * outputs + output) * proofs * words :]


@subroutine
def export_proofs(search: Search, found: Proofs, sample: int, first: int, stride: int) -> None:
    """Copy out the proofs of every `stride`-th output."""
    wiring, words = search.wiring, search.format.words
    for output in range(first, found.counts.shape[1], stride):
        node = as_int64(wiring.outputs[output]) if output < wiring.output_count else ZERO
        found.counts[sample, output] = search.counts[node]
        rows, kept = row_of(search, first_slot(search, node)), words_of(found, sample, output)
        for place in range(search.counts[node]):
            for word in range(words):
                kept[place * words + word] = rows[place * search.width + BITS + word]
