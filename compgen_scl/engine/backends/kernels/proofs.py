"""Top-k's search: choose the k likeliest proofs of each gate, from those of its factors.

A *proof* is a set of literals (input facts, or their negations) that together make a node hold. The proofs of an `and`
are the unions of one proof from each factor, and those of an `or` are all of its terms' proofs. Keeping only the best k
at each gate is the top-k-proofs provenance of Huang et al. (Scallop, 2021). With k = 2 and the probabilities a 0.9,
b 0.5 and c 0.2, the gate `(a or c) and (b or c)` is offered {a, b} 0.45, {a, c} 0.18, {b, c} 0.1 and {c} 0.2, and keeps
{a, b} and {c}. A proof is dropped if it contains a better one, holds a fact and its negation, or holds two members of
an exclusive group. A cycle is swept until no gate changes, and `not` is a beam search for ways to break every proof.

A *candidate* is only the two proofs that it unites until its gate is done, so that most are turned down before their
bits are read. `proof_rows.py` says how proofs are stored, and `few_proofs.py` has a quicker way for the usual gate.

The search needs no gradients. `counting.py` then gives the probability of the outputs' proofs, with gradients.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.backends.kernels.few_proofs import UNDECIDED, choose_by_keys
from compgen_scl.engine.backends.kernels.proof_rows import (
    BITS,
    BY_KEYS,
    BY_REFUTING,
    CANDIDATE_FIELDS,
    EMPTY_PROOF,
    FIRST_LITERAL,
    ORIGINS,
    SIGNATURE,
    UNITS_IN_A_NAT,
    UNROLLED_K,
    WORD,
    Search,
    contains,
    contradict,
    first_slot,
    row_of,
    set_count,
    store_union,
)
from compgen_scl.engine.circuit.circuit import UNGROUPED, factors_of, terms_of
from compgen_scl.engine.jit import as_int64, mixed, subroutine
from compgen_scl.engine.jit.primitives import Pointer, bit_count, greater, trailing_zeros, unite

_RANK, _SIGNATURE, _LEFT, _RIGHT = range(CANDIDATE_FIELDS)
"""A candidate is one vector of these. Its rank is its cost, with noise if proofs are drawn."""
_NO_BOUND = 1 << 62
_ALL_NEW = -1


class _Offered(NamedTuple):
    """A run of proofs, which is sorted unless proofs are drawn."""

    first: int
    number: int
    news: int
    """A bit for each that the gate has not been offered before. Where one word is too few, all are set."""


@subroutine
def _exclude(search: Search, left: Pointer, right: Pointer) -> bool:
    """Whether the words of two proofs hold different members of a group: they then share more groups than members."""
    format, excess = search.format, 0
    for word in range(format.literal_words, format.words):
        if left[word] & right[word]:
            excess += bit_count(left[word] & right[word])
    for word in range(format.literal_words if excess else 0):
        shared = left[word] & right[word]
        while shared:
            literal, shared = word * WORD + trailing_zeros(shared), shared & shared - 1
            excess -= not literal & format.negation and search.wiring.groups[literal >> format.negation] != UNGROUPED
    return excess > 0


@subroutine
def _can_both_hold(search: Search, left: int, right: int) -> bool:
    lefts, rights = row_of(search, left)[BITS:], row_of(search, right)[BITS:]
    return not contradict(search.format, lefts, rights) and not _exclude(search, lefts, rights)


@subroutine
def _shared_cost(search: Search, left: int, right: int) -> int:
    lefts, rights, cost = row_of(search, left), row_of(search, right), 0
    for word in range(search.format.literal_words if lefts[SIGNATURE] & rights[SIGNATURE] else 0):
        shared = lefts[BITS + word] & rights[BITS + word]
        while shared:
            literal, shared = word * WORD + trailing_zeros(shared), shared & shared - 1
            cost += search.costs[FIRST_LITERAL + literal]
    return cost


@subroutine
def _noise(search: Search, left: int, right: int) -> int:
    """Where proofs are drawn, the cost gets Gumbel noise. It is a function of the proof, so that a cycle settles."""
    if not search.seed:
        return 0
    state = np.uint64(search.seed)
    for word in range(BITS, BITS + search.format.literal_words):
        state = mixed(mixed(state, row_of(search, left)[word] | row_of(search, right)[word]), word + 1)
    uniform = (as_int64(mixed(state, 0) >> np.uint64(12)) + 0.5) / 2**52
    return int(math.log(-math.log(uniform)) * UNITS_IN_A_NAT)


@subroutine
def _candidate(search: Search, place: int) -> Pointer:
    return search.candidates[place * CANDIDATE_FIELDS :]


@subroutine
def _move(search: Search, source: int, target: int) -> None:
    unite(_candidate(search, target), _candidate(search, source), _candidate(search, source))


@subroutine
def _admit(search: Search, count: int, room: int, cost: int, left: int, right: int) -> int:
    """Put a candidate in its place, unless it contains a better one, and drop those that contain it."""
    signature = row_of(search, left)[SIGNATURE] | row_of(search, right)[SIGNATURE]
    rank, place, may_absorb = cost + _noise(search, left, right), 0, False
    for other in range(count):
        rival = _candidate(search, other)
        both = signature | rival[_SIGNATURE]
        place, may_absorb = (
            place + (rival[_RANK] <= rank),
            may_absorb | (both == signature) | (both == rival[_SIGNATURE]),
        )
    if may_absorb:
        for other in range(place):
            better = _candidate(search, other)
            if contains(search, left, right, better[_LEFT], better[_RIGHT]):
                return count
        kept = place
        for other in range(place, count):
            worse = _candidate(search, other)
            if not contains(search, worse[_LEFT], worse[_RIGHT], left, right):
                _move(search, other, kept)
                kept += 1
        count = kept
    for other in range(count, place, -1):
        _move(search, other - 1, other)
    own = _candidate(search, place)
    own[_RANK], own[_SIGNATURE], own[_LEFT], own[_RIGHT] = rank, signature, left, right
    return count + (count < room)


@subroutine
def _bound(search: Search, count: int, room: int) -> int:
    """What a candidate must cost less than."""
    return as_int64(_candidate(search, room - 1)[_RANK]) if count == room and not search.seed else _NO_BOUND


@subroutine
def _offer(
    search: Search, count: int, room: int, lefts: _Offered, rights: _Offered, entangled: bool, reopened: bool
) -> tuple[int, bool]:
    """Offer each union of a left proof and a right one, of which at least one is new.

    Give the new count, and whether the list is *reopened*: it was full and has shrunk, so that a union that was turned
    down before may now belong in it.
    """
    costs, bound = search.costs, _bound(search, count, room)
    # One loop serves both places, since the compiler would prepare longer for an inner one than it runs.
    left_place, right_place = 0 if rights.number else lefts.number, 0
    while left_place < lefts.number:
        left, right = lefts.first + left_place, rights.first + right_place
        is_due = (lefts.news >> left_place % 64 | rights.news >> right_place % 64) & 1 | reopened
        cost, is_last_right = costs[left] + costs[right], right_place + 1 == rights.number
        if entangled:
            if costs[left] >= bound:
                break
            if costs[right] >= bound:
                is_due, is_last_right = False, True
            if is_due:
                cost -= _shared_cost(search, left, right)
                is_due = cost < bound and _can_both_hold(search, left, right)
        elif cost >= bound:
            if not right_place:
                break
            is_due, is_last_right = False, True
        if is_due:
            was_full, count = count == room, _admit(search, count, room, cost, left, right)
            reopened, bound = reopened | (was_full and count < room), _bound(search, count, room)
        left_place, right_place = left_place + is_last_right, 0 if is_last_right else right_place + 1
    return count, reopened


@subroutine
def _write(search: Search, count: int, first: int) -> None:
    """Store the first so many candidates as proofs."""
    for place in range(count):
        best = _candidate(search, place)
        left, right = best[_LEFT], best[_RIGHT]
        store_union(search, first + place, best[_RANK] - _noise(search, left, right), left, right)


@subroutine
def _recall(search: Search, count: int, first: int) -> None:
    """Make a run of proofs the candidates."""
    for place in range(count):
        own, slot = _candidate(search, place), first + place
        own[_RANK], own[_SIGNATURE] = search.costs[slot] + _noise(search, slot, slot), row_of(search, slot)[SIGNATURE]
        own[_LEFT], own[_RIGHT] = slot, EMPTY_PROOF


@subroutine
def _keep(search: Search, node: int, count: int, first: int) -> None:
    """Copy a run of proofs to a node's slots."""
    for place in range(count):
        store_union(search, first_slot(search, node) + place, search.costs[first + place], first + place, first + place)
    set_count(search, node, count)


@subroutine
def _refute(search: Search, node: int, operand: int) -> bool:
    """Find ways to make every proof fail, by flipping a literal of each in turn, with a beam twice as wide as k."""
    room, filled, beam = 2 * search.k, False, _Offered(EMPTY_PROOF, 1, _ALL_NEW)
    for place in range(search.counts[operand]):
        refuted, count, again = row_of(search, first_slot(search, operand) + place), 0, True
        while again:
            reopened = False
            for word in range(search.format.literal_words):
                literals = refuted[BITS + word]
                while literals:
                    flipped, literals = word * WORD + trailing_zeros(literals) ^ 1, literals & literals - 1
                    flip = _Offered(FIRST_LITERAL + flipped, 1, _ALL_NEW)
                    count, reopened = _offer(search, count, room, beam, flip, True, reopened)
            again = reopened and not search.seed
        beam = _Offered(search.spare + place % 2 * room, count, _ALL_NEW)
        _write(search, count, beam.first)
        filled |= count >= search.k
    _keep(search, node, beam.number if beam.number < search.k else search.k, beam.first)
    return filled


@subroutine
def _proofs_since(search: Search, node: int, since: int) -> _Offered:
    """A node's proofs. Where they are drawn, one that was turned down may yet be kept, so all count as new."""
    news = _ALL_NEW if since <= 0 or search.seed else search.news[node] if search.stamps[node] >= since else 0
    return _Offered(first_slot(search, node), search.counts[node], news)


@subroutine
def _news(search: Search, count: int, first_known: int, end_known: int) -> int:
    """A bit for each candidate that was not recalled from those slots."""
    news = 0
    for place in range(count):
        best = _candidate(search, place)
        is_known = (best[_RIGHT] == EMPTY_PROOF) & (best[_LEFT] >= first_known) & (best[_LEFT] < end_known)
        news |= 0 if is_known else 1 << place if place < WORD else _ALL_NEW
    return news


@subroutine
def _least_cost(search: Search, left: int, right: int, entangled: bool) -> float:
    """No union of the factors' proofs costs less. It reads only their keys, which lie close together."""
    lefts, rights = search.keys[UNROLLED_K * left], search.keys[UNROLLED_K * right]
    return (greater(lefts, rights) if entangled else lefts + rights) / ORIGINS


@subroutine
def _choose_by_offers(search: Search, gate: int, sweep: int) -> bool:
    """Give whether the gate's proofs changed.

    A cycle's first sweep, 0, takes its later gates as absent. Each other sweep looks only at the terms with a factor
    that has changed since the gate's last turn.
    """
    wiring, stamps, footprints = search.wiring, search.stamps, search.footprints
    node, nodes = wiring.first_gate + gate, wiring.first_gate + wiring.gate_count
    own, known, since = first_slot(search, node), search.counts[node] if sweep else 0, (sweep - 1) * nodes + node
    count, is_recalled, again = known, False, True
    bound = search.costs[own + known - 1] if known == search.k and not search.seed else _NO_BOUND
    while again:
        reopened = False
        for term in terms_of(wiring, gate):
            left, right = factors_of(wiring, term)
            is_due = (stamps[left] >= since) | (stamps[right] >= since) if sweep else (left < node) & (right < node)
            if not is_due:
                continue
            entangled = (search.notes.entangled[term] != 0) & (footprints[left] & footprints[right] != 0)
            if _least_cost(search, left, right, entangled) < float(bound):
                if not is_recalled:
                    _recall(search, known, own)
                    is_recalled = True
                lefts, rights = _proofs_since(search, left, since), _proofs_since(search, right, since)
                count, reopened = _offer(search, count, search.k, lefts, rights, entangled, reopened)
                bound = _bound(search, count, search.k)
        since, again = 0, reopened and not search.seed

    if not sweep:
        _write(search, count, own)
        set_count(search, node, count)
        return True
    news = _news(search, count, own, own + known) if is_recalled else 0
    if news:
        _write(search, count, search.spare)
        _keep(search, node, count, search.spare)
        stamps[node], search.news[node] = sweep * nodes + node, news
    return news != 0


@subroutine
def search_run(search: Search, gates: Pointer, count: int, sweep: int) -> tuple[bool, bool]:
    """Take one sweep over a run of gates. Give whether any changed, and whether a larger k might find more."""
    wiring, way, changed, filled = search.wiring, search.notes.ways[gates[0]], False, False
    has_keys = way == BY_KEYS and not search.seed
    if has_keys:
        choose_by_keys(search, gates, count)
    for place in range(count):
        gate = as_int64(gates[place])
        node = wiring.first_gate + gate
        if not has_keys or search.counts[node] == UNDECIDED:
            if not sweep:
                search.stamps[node], search.news[node] = node if wiring.depths[gate] else 0, _ALL_NEW
            if way == BY_REFUTING:
                filled |= _refute(search, node, factors_of(wiring, as_int64(wiring.starts[gate]))[0])
            else:
                changed |= _choose_by_offers(search, gate, sweep)
        filled |= search.counts[node] == search.k
    return changed, filled
