"""Top-k's search for the usual gate: k is at most 3, and the costs of each term's factors simply add.

A processor cannot predict which of two costs is less, so this takes no branch on them. Each union of two proofs gets a
key, which is its cost followed by its *origin*: the term, and the place of a proof in each factor. Minima and maxima
then keep the three least keys in registers. Keys are floats, since the compiler makes a branch of a choice of integers.

One pass ranks the terms by their best unions. The cheapest union of all is then the first term's best. The next two are
among the best of the second and third terms, the first term's next four, and the second term's next two.

The work for one gate is a long chain of steps that each wait for the last. So it is cut in three, and each part is done
for a whole run of gates before the next, which lets the processor work on several gates at once.
"""

from __future__ import annotations

import math

from compgen_scl.engine.backends.kernels.proof_rows import (
    ORIGINS,
    UNROLLED_K,
    Search,
    first_slot,
    row_of,
)
from compgen_scl.engine.circuit.circuit import factors_of, terms_of
from compgen_scl.engine.jit import as_int64, subroutine
from compgen_scl.engine.jit.primitives import CHUNK, Pointer, exceeds, greater, lesser, unite

_RIGHT_PLACE, _LEFT_PLACE, _TERM = 1, 4, 16
"""What a step in each adds to an origin."""
MOST_TERMS = ORIGINS // _TERM
_EXACT = 2.0**53
"""A larger key has lost its origin to rounding."""
UNDECIDED = -1
"""The count of a gate that needs the general search."""


@subroutine
def _factors_behind(search: Search, gate: int, key: float) -> tuple[int, int]:
    return factors_of(search.wiring, as_int64(search.wiring.starts[gate]) + int(key) % ORIGINS // _TERM)


@subroutine
def _later_unions(search: Search, gate: int, key: float, place: int) -> tuple[float, float]:
    """From the key of a term's best union to those with a later proof of the left factor, and of the right one."""
    left, right = _factors_behind(search, gate, key)
    lefts, rights = search.keys[UNROLLED_K * left :], search.keys[UNROLLED_K * right :]
    return (
        key + place * _LEFT_PLACE + (lefts[place] - lefts[0]),
        key + place * _RIGHT_PLACE + (rights[place] - rights[0]),
    )


@subroutine
def _rank_terms(search: Search, gate: int, keys: Pointer) -> None:
    """Fill the gate's keys with the three least of its terms' best unions."""
    first = second = third = math.inf
    origin = 0.0
    for term in terms_of(search.wiring, gate):
        left, right = factors_of(search.wiring, term)
        key, origin = search.keys[UNROLLED_K * left] + search.keys[UNROLLED_K * right] + origin, origin + _TERM
        third = lesser(third, greater(second, key))
        second = lesser(second, greater(first, key))
        first = lesser(first, key)
    keys[0], keys[1], keys[2] = first, second, third


@subroutine
def _rank_unions(search: Search, gate: int, keys: Pointer) -> None:
    """Let the later unions of the first two terms compete for the second and third places."""
    first, second, third = keys[0], keys[1], keys[2]
    if second < _EXACT:
        by_left, by_right = _later_unions(search, gate, second, 1)
        third = lesser(third, lesser(by_left, by_right))
    if first < _EXACT:
        by_left, by_right = _later_unions(search, gate, first, 2)
        third = lesser(third, lesser(by_left, by_right))
        by_left, by_right = _later_unions(search, gate, first, 1)
        runner_up = lesser(by_left, by_right)
        third = lesser(lesser(third, greater(by_left, by_right)), greater(second, runner_up))
        second = lesser(second, runner_up)
    keys[1], keys[2] = second if search.k > 1 else math.inf, third if search.k > 2 else math.inf


@subroutine
def _rows_behind(search: Search, gate: int, key: float) -> tuple[Pointer, Pointer]:
    left, right = _factors_behind(search, gate, key)
    left_place, right_place = int(key) % _TERM // _LEFT_PLACE, int(key) % _LEFT_PLACE
    return row_of(search, first_slot(search, left) + left_place), row_of(
        search, first_slot(search, right) + right_place
    )


@subroutine
def _store(search: Search, gate: int, keys: Pointer) -> int:
    """Store the unions behind the keys, a, b and c, take the origins off the keys, and give the count."""
    # A proof that is lacking repeats the one before it, in the same slot.
    has_b, has_c = as_int64(keys[1] < math.inf), as_int64(keys[2] < math.inf)
    a, b, c = keys[0], keys[has_b], keys[has_b + has_c]
    if not c < _EXACT:
        return UNDECIDED
    slot = first_slot(search, search.wiring.first_gate + gate)
    search.costs[slot], search.costs[slot + has_b] = int(a) // ORIGINS, int(b) // ORIGINS
    search.costs[slot + has_b + has_c] = int(c) // ORIGINS
    keys[0], keys[1], keys[2] = a - int(a) % ORIGINS, keys[1] - int(b) % ORIGINS, keys[2] - int(c) % ORIGINS

    a_row, b_row, c_row = row_of(search, slot), row_of(search, slot + has_b), row_of(search, slot + has_b + has_c)
    a_left, a_right = _rows_behind(search, gate, a)
    b_left, b_right = _rows_behind(search, gate, b)
    c_left, c_right = _rows_behind(search, gate, c)
    a_exceeds_b, a_exceeds_c, b_exceeds_c = not has_b, not has_c, not has_c
    for word in range(0, search.width, CHUNK):
        in_a, in_b, in_c = a_row[word:], b_row[word:], c_row[word:]
        unite(in_a, a_left[word:], a_right[word:])
        unite(in_b, b_left[word:], b_right[word:])
        unite(in_c, c_left[word:], c_right[word:])
        a_exceeds_b |= exceeds(in_a, in_a, in_b, in_b)
        a_exceeds_c |= exceeds(in_a, in_a, in_c, in_c)
        b_exceeds_c |= exceeds(in_b, in_b, in_c, in_c)
    return 1 + has_b + has_c if a_exceeds_b & a_exceeds_c & b_exceeds_c else UNDECIDED


@subroutine
def choose_by_keys(search: Search, gates: Pointer, count: int) -> None:
    """Give some gates their cheapest unions. Leave one undecided if one contains another, or a key is inexact."""
    first_gate = search.wiring.first_gate
    keys = search.keys[UNROLLED_K * first_gate :]
    for place in range(count):
        gate = as_int64(gates[place])
        _rank_terms(search, gate, keys[UNROLLED_K * gate :])
    for place in range(count):
        gate = as_int64(gates[place])
        _rank_unions(search, gate, keys[UNROLLED_K * gate :])
    for place in range(count):
        gate = as_int64(gates[place])
        search.counts[first_gate + gate] = _store(search, gate, keys[UNROLLED_K * gate :])
        search.stamps[first_gate + gate], search.footprints[first_gate + gate] = 0, -1
