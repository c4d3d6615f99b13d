"""Top-k's search: choose the k likeliest proofs of each gate, from those of its factors.

A *proof* is a set of literals (input facts, or their negations) that together make a node hold. The proofs of an `and`
are the unions of one proof from each factor, and those of an `or` are all of its terms' proofs. Keeping only the best k
at each gate is the top-k-proofs provenance of Huang et al. (Scallop, 2021). With k = 2 and the probabilities a 0.9,
b 0.5 and c 0.2, the gate `(a or c) and (b or c)` is offered {a, b} 0.45, {a, c} 0.18, {b, c} 0.1 and {c} 0.2, and keeps
{a, b} and {c}. A proof is dropped if it contains a better one, holds a fact and its negation, or holds two members of
an exclusive group. A cycle is swept until no gate changes, and `not` is a beam search for ways to break every proof.

The search needs no gradients. `counting.py` then gives the probability of the outputs' proofs, with gradients.

**Layout.** A proof is a row of integers: its cost, its signature, a bit for each literal and a bit for each exclusive
group that it draws on. The cost is its negative log probability in fixed point, so that equal proofs tie exactly. The
signature is the `or` of the literal words, which settles most comparisons of two proofs in one step. Each node has a
run of such rows, its *slots*, which `slots.py` plans. A candidate is only a pair of slots until its gate is done, so
that most are turned down before their bits are read.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.backends.kernels.arithmetic import log_complement
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, UNGROUPED, ZERO, Wiring, factors_of, terms_of
from compgen_scl.engine.jit import as_int64, lowest_bit, mixed, subroutine
from compgen_scl.engine.values.arrays import Array

WORD = 62
"""Bits used in a word: an even number, to keep a fact beside its negation, and clear of the sign."""
COST, SIGNATURE, BITS = 0, 1, 2
EMPTY_PROOF, FIRST_LITERAL = 0, 1
"""Slots. Those of the gates follow the literals'."""
SPARE_SLOTS = 4
"""A worker needs this many times k slots of its own."""
UNROLLED_K = 3
"""Up to this k, a gate's proofs stay in registers, and its loops are written out."""
CANDIDATE_FIELDS = 5
_RANK, _COST, _SIGNATURE, _LEFT, _RIGHT = range(CANDIDATE_FIELDS)

_UNITS_IN_A_NAT = 2.0**24
_ORIGINS = 2**14
ODD_BITS = int("10" * (WORD // 2), 2)
"""Where a format has negation, the bits of the negated literals."""


class Format(NamedTuple):
    negation: int
    """1 if each input has two literals, the second its negation. Otherwise 0."""
    literal_words: int
    words: int
    """The groups' words included."""


class Search(NamedTuple):
    """One worker's view of one sample."""

    format: Format
    k: int
    seed: int
    """If not 0, proofs are drawn at random, by probability."""
    slots: Array
    """(nodes,): each one's first slot."""
    entangled: Array
    """(terms,): whether the factors may share a fact or a group, so that their costs do not simply add."""
    groups: Array
    proofs: Array
    """(slots, BITS + words)"""
    counts: Array
    """(nodes,): how many proofs each has, best first."""
    stamps: Array
    """(nodes,): when each last changed, as sweep * nodes + node."""
    candidates: Array
    """(2 * k + 1, CANDIDATE_FIELDS), best first."""
    spare: int


@subroutine
def sample_seed(seed: int, sample: int) -> int:
    """A positive seed for each sample, or 0 for all."""
    return as_int64(mixed(mixed(seed, sample), seed) >> np.uint64(2)) + 1 if seed else 0


@subroutine
def start_search(search: Search) -> None:
    for column in range(BITS + search.format.words):
        search.proofs[EMPTY_PROOF, column] = 0
    search.counts[ZERO], search.counts[ONE], search.stamps[ZERO], search.stamps[ONE] = 0, 1, 0, 0


@subroutine
def enter_input(search: Search, fact: int, tag: float, log_space: bool, group_bit: int) -> None:
    format, proofs = search.format, search.proofs
    for negated in range(1 + format.negation):
        if log_space:
            logarithm = max(log_complement(tag, -math.inf) if negated else tag, -1e6)
        else:
            logarithm = math.log(max(1 - tag if negated else tag, 1e-300))
        literal = (fact << format.negation) + negated
        slot, bit = FIRST_LITERAL + literal, 1 << literal % WORD
        for word in range(format.words):
            proofs[slot, BITS + word] = 0
        # The extra unit makes a proof cost more than any that it contains, even where a probability is 1.
        proofs[slot, COST] = int(1.5 - _UNITS_IN_A_NAT * logarithm)
        proofs[slot, SIGNATURE] = proofs[slot, BITS + literal // WORD] = bit
        if search.groups[fact] != UNGROUPED and not negated:
            proofs[slot, BITS + format.literal_words + group_bit // WORD] = 1 << group_bit % WORD
    search.counts[FIRST_INPUT + fact], search.stamps[FIRST_INPUT + fact] = 1, 0


@subroutine
def contradict(format: Format, proofs: Array, left: int, right: int, bits: int) -> bool:
    """Whether two proofs, whose words start at column `bits`, hold a fact and its negation between them."""
    clashes = 0
    for word in range(bits, bits + format.negation * format.literal_words):
        union = proofs[left, word] | proofs[right, word]
        clashes |= union & union << 1 & ODD_BITS
    return clashes != 0


@subroutine
def _exclude(format: Format, groups: Array, proofs: Array, left: int, right: int) -> bool:
    """Whether they hold different members of a group: they then share more groups than members."""
    excess = 0
    for word in range(BITS + format.literal_words, BITS + format.words):
        shared = proofs[left, word] & proofs[right, word]
        while shared:
            shared &= shared - 1
            excess += 1
    for word in range(format.literal_words if excess else 0):
        shared = proofs[left, BITS + word] & proofs[right, BITS + word]
        while shared:
            literal = word * WORD + lowest_bit(shared)
            shared &= shared - 1
            if not literal & format.negation and groups[literal >> format.negation] != UNGROUPED:
                excess -= 1
    return excess > 0


@subroutine
def _shared_cost(search: Search, left: int, right: int) -> int:
    proofs, cost = search.proofs, 0
    for word in range(search.format.literal_words):
        shared = proofs[left, BITS + word] & proofs[right, BITS + word]
        while shared:
            cost += proofs[FIRST_LITERAL + word * WORD + lowest_bit(shared), COST]
            shared &= shared - 1
    return cost


@subroutine
def _contains(search: Search, left: int, right: int, other_left: int, other_right: int) -> bool:
    proofs = search.proofs
    for word in range(BITS, BITS + search.format.literal_words):
        if (proofs[other_left, word] | proofs[other_right, word]) & ~(proofs[left, word] | proofs[right, word]):
            return False
    return True


@subroutine
def _absorbs(search: Search, candidate: int, signature: int, left: int, right: int) -> bool:
    best = search.candidates
    if best[candidate, _SIGNATURE] & ~signature:
        return False
    return _contains(search, left, right, best[candidate, _LEFT], best[candidate, _RIGHT])


@subroutine
def _noise(search: Search, left: int, right: int) -> int:
    """Gumbel noise that is a function of the proof, so that a cycle still settles."""
    state = np.uint64(search.seed)
    for word in range(BITS, BITS + search.format.literal_words):
        state = mixed(mixed(state, search.proofs[left, word] | search.proofs[right, word]), word)
    uniform = (as_int64(mixed(state, 0) >> np.uint64(12)) + 0.5) / 2**52
    return int(math.log(-math.log(uniform)) * _UNITS_IN_A_NAT)


@subroutine
def _move(candidates: Array, source: int, target: int) -> None:
    for field in range(CANDIDATE_FIELDS):
        candidates[target, field] = candidates[source, field]


@subroutine
def _admit(search: Search, count: int, room: int, cost: int, left: int, right: int) -> int:
    """Put a candidate in its place, unless it contains a better one, and drop those that contain it."""
    best, signature = search.candidates, search.proofs[left, SIGNATURE] | search.proofs[right, SIGNATURE]
    rank = cost + _noise(search, left, right) if search.seed else cost
    place = 0
    while place < count and best[place, _RANK] <= rank:
        if _absorbs(search, place, signature, left, right):
            return count
        place += 1
    if place == room:
        return count
    for worse in range(count - 1, place - 1, -1):
        if not signature & ~best[worse, _SIGNATURE] and _contains(
            search, best[worse, _LEFT], best[worse, _RIGHT], left, right
        ):
            count -= 1
            for later in range(worse + 1, count + 1):
                _move(best, later + 1, later)
        else:
            _move(best, worse, worse + 1)
    best[place, _RANK], best[place, _COST], best[place, _SIGNATURE] = rank, cost, signature
    best[place, _LEFT], best[place, _RIGHT] = left, right
    return min(count + 1, room)


@subroutine
def _offer(
    search: Search, count: int, room: int, lefts: tuple[int, int], rights: tuple[int, int], entangled: bool
) -> tuple[int, bool]:
    """Offer each union of a left proof and a right one. Both runs of slots are sorted, unless proofs are drawn.

    Give the new count, and whether a full list shrank, so that something turned down before may now belong in it.
    """
    proofs, format, reopened = search.proofs, search.format, False
    worst = search.candidates[room - 1, _RANK] if count == room and not search.seed else 1 << 62
    for left in range(lefts[0], lefts[1]):
        if proofs[left, COST] >= worst:
            break
        for right in range(rights[0], rights[1]):
            cost = proofs[left, COST] + proofs[right, COST]
            if not entangled:
                if cost >= worst:
                    break
            else:
                if proofs[left, SIGNATURE] & proofs[right, SIGNATURE]:
                    cost -= _shared_cost(search, left, right)
                if cost >= worst or contradict(format, proofs, left, right, BITS):
                    continue
                if _exclude(format, search.groups, proofs, left, right):
                    continue
            was_full, count = count == room, _admit(search, count, room, cost, left, right)
            reopened |= was_full and count < room
            worst = search.candidates[room - 1, _RANK] if count == room and not search.seed else 1 << 62
    return count, reopened


@subroutine
def _least(keys: tuple[float, float, float], key: float) -> tuple[float, float, float]:
    """Keys are floats, since the compiler turns a choice between integers into a branch."""
    first, second, third = keys
    third, second = third if third < key else key, second if second < key else key
    return first if first < key else key, first if first > second else second, keys[1] if keys[1] > third else third


@subroutine
def _choose_few(search: Search, wiring: Wiring, gate: int) -> int:
    """Take the cheapest unions, with no branch on their costs. Give how many, or -1 if `_offer` has to decide.

    A key is a cost and its origin: a term, and the place of a proof in each factor. Without entanglement, a union of
    two proofs that are both not the best is never among the three cheapest.
    """
    proofs, best, start = search.proofs, search.candidates, as_int64(wiring.starts[gate])
    keys = math.inf, math.inf, math.inf
    for term in terms_of(wiring, gate):
        origin = (term - start) << 4
        if search.entangled[term] or origin >= _ORIGINS:
            return -1
        left, right = factors_of(wiring, term)
        lefts, rights = search.counts[left], search.counts[right]
        if lefts and rights:
            left, right = as_int64(search.slots[left]), as_int64(search.slots[right])
            base = float(proofs[right, COST]) * _ORIGINS + origin
            for place in range(UNROLLED_K):
                if place < lefts:
                    keys = _least(keys, float(proofs[left + place, COST]) * _ORIGINS + (base + 4 * place))
            base = float(proofs[left, COST]) * _ORIGINS + origin
            for place in range(1, UNROLLED_K):
                if place < rights:
                    keys = _least(keys, float(proofs[right + place, COST]) * _ORIGINS + (base + place))

    for count in range(search.k):
        if keys[count] >= 2**53:
            return count if keys[count] == math.inf else -1
        key = int(keys[count])
        left, right = factors_of(wiring, start + (key % _ORIGINS >> 4))
        left, right = as_int64(search.slots[left]) + (key >> 2 & 3), as_int64(search.slots[right]) + (key & 3)
        signature = proofs[left, SIGNATURE] | proofs[right, SIGNATURE]
        for better in range(count):
            if _absorbs(search, better, signature, left, right):
                return -1
        best[count, _COST], best[count, _SIGNATURE] = key // _ORIGINS, signature
        best[count, _LEFT], best[count, _RIGHT] = left, right
    return search.k


@subroutine
def _write(search: Search, count: int, first: int) -> None:
    proofs, best = search.proofs, search.candidates
    for place in range(count):
        proofs[first + place, COST] = best[place, _COST]
        for column in range(SIGNATURE, BITS + search.format.words):
            proofs[first + place, column] = proofs[best[place, _LEFT], column] | proofs[best[place, _RIGHT], column]


@subroutine
def _copy(search: Search, count: int, source: int, target: int) -> None:
    for place in range(count):
        for column in range(BITS + search.format.words):
            search.proofs[target + place, column] = search.proofs[source + place, column]


@subroutine
def _proofs_of(search: Search, node: int) -> tuple[int, int]:
    return as_int64(search.slots[node]), as_int64(search.slots[node]) + search.counts[node]


@subroutine
def _refute(search: Search, node: int, operand: int) -> bool:
    """Find ways to make every proof fail, by flipping a literal of each in turn, with a beam twice as wide as k."""
    room, filled = 2 * search.k, False
    beam, size = EMPTY_PROOF, 1
    first, end = _proofs_of(search, operand)
    for refuted in range(first, end):
        count, reopened = 0, True
        while reopened:
            reopened = False
            for word in range(search.format.literal_words):
                literals = search.proofs[refuted, BITS + word]
                while literals:
                    flip = FIRST_LITERAL + ((word * WORD + lowest_bit(literals)) ^ 1)
                    literals &= literals - 1
                    count, shrank = _offer(search, count, room, (beam, beam + size), (flip, flip + 1), True)
                    reopened |= shrank and not search.seed
        beam, size = search.spare + (refuted - first) % 2 * room, count
        _write(search, count, beam)
        filled |= count >= search.k
    search.counts[node] = min(size, search.k)
    _copy(search, search.counts[node], beam, as_int64(search.slots[node]))
    return filled


@subroutine
def search_gate(search: Search, wiring: Wiring, gate: int, sweep: int) -> tuple[bool, bool]:
    """Give whether the gate's proofs changed, and whether a larger k might find more.

    A cycle's first sweep, 0, takes its later gates as absent. Each other looks only at terms with a newer factor.
    """
    node, nodes = wiring.first_gate + gate, wiring.first_gate + len(wiring.kinds)
    if not sweep:
        search.stamps[node] = node if wiring.depths[gate] else 0
    if wiring.kinds[gate] == NOT:
        return True, _refute(search, node, as_int64(wiring.factors[2 * as_int64(wiring.starts[gate])]))

    best, slot = search.candidates, as_int64(search.slots[node])
    if search.k <= UNROLLED_K and not search.seed and not wiring.depths[gate]:
        count = search.counts[node] = _choose_few(search, wiring, gate)
        if count >= 0:
            _write(search, count, slot)
            return True, count == search.k
    count = known = search.counts[node] if sweep else 0
    for place in range(known):
        own = slot + place
        best[place, _COST], best[place, _SIGNATURE] = search.proofs[own, COST], search.proofs[own, SIGNATURE]
        best[place, _RANK] = best[place, _COST] + (_noise(search, own, own) if search.seed else 0)
        best[place, _LEFT], best[place, _RIGHT] = own, EMPTY_PROOF
    since, reopened = (sweep - 1) * nodes + node, True
    while reopened:
        reopened = False
        for term in terms_of(wiring, gate):
            left, right = factors_of(wiring, term)
            if max(search.stamps[left], search.stamps[right]) >= since if sweep else max(left, right) < node:
                lefts, rights = _proofs_of(search, left), _proofs_of(search, right)
                count, shrank = _offer(search, count, search.k, lefts, rights, search.entangled[term] != 0)
                reopened |= shrank and not search.seed
        since = 0

    changed = not sweep or count != known
    for place in range(count):
        changed |= best[place, _LEFT] != slot + place or best[place, _RIGHT] != EMPTY_PROOF
    if changed:
        _write(search, count, search.spare if sweep else slot)
        search.counts[node] = count
        if sweep:
            _copy(search, count, search.spare, slot)
            search.stamps[node] = sweep * nodes + node
    return changed, count == search.k


@subroutine
def export_proofs(search: Search, node: int, kept: Array) -> int:
    """Copy a node's bits to (proofs, words), and give how many proofs it has."""
    for place in range(search.counts[node]):
        for word in range(search.format.words):
            kept[place, word] = search.proofs[as_int64(search.slots[node]) + place, BITS + word]
    return as_int64(search.counts[node])
