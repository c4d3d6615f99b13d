"""Estimate probabilities by importance sampling of possible worlds, 64 to a machine word.

A *variable* is an exclusive group or an independent fact, and in each world it *picks* one of its members or none.
Every node has a row of words with a bit for each world, so one `and` of two words evaluates a term in 64 worlds.
With words of eight worlds, `wet = rain or sprinkler and not broken` might get

    rain       1 0 0 1 0 0 0 0
    sprinkler  0 1 1 1 0 1 0 0
    broken     0 0 1 0 0 0 0 1
    wet        1 1 0 1 0 1 0 0      4 of 8, so about 0.5

**Drawing** is bit-sliced too. A world's uniform number for a variable is spread over some rows of random words, its
*planes*, one for each binary digit. Comparing it with a threshold then takes one operation for each plane, and a pick
is the worlds that lie between two thresholds.

**Weights.** A pick that is never drawn would get no gradient, and a network could lose a class for good. So picks are
drawn from slightly flattened probabilities, and each world is weighted by its true probability over that of drawing
it. An output's estimate is the share of the total weight in the worlds where it holds.

**The gradient** is that of this estimate with the worlds held fixed, which is the score function estimator with the
estimate as its baseline. Draws follow from the seed, so the backward pass repeats them and nothing is stored.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, UNGROUPED, ZERO, Wiring, factors_of, terms_of
from compgen_scl.engine.jit import as_int64, mixed, subroutine, summing_subroutine
from compgen_scl.engine.values.arrays import Array

WORLDS_IN_A_WORD = 64
WEIGHTS, SQUARES = range(2)
"""The rows of the forward pass's results."""

_MOST_PLANES = 32
_A, _B, _C, _BELOW, _TAKEN, _FIRST_PLANE = range(6)
SPARE_ROWS = _FIRST_PLANE + _MOST_PLANES
_NEXT, _LIKELIEST, _PICKS = range(3)
VARIABLE_FIELDS = 3
_END = -1

_FLATTENING = 0.03
_TOTAL_FLATTENING = 0.5
"""Over all variables. More would leave a few worlds with all of the weight."""
FLOOR = 1e-12
"""The backward pass takes this for a probability of 0, so that it can be divided out of a world's weight."""


class Worlds(NamedTuple):
    """One worker's share of one sample's worlds.

    Picks are numbered: a fact is its own pick, and `inputs + v` is that of nothing by the variable whose first member
    is v.
    """

    seed: int
    first_word: int
    nodes: Array
    """(nodes + inputs, words) of int64. The rows past the circuit's nodes are for the picks of nothing."""
    spare: Array
    """(SPARE_ROWS, words) of int64: the state of each word's random generator, two working rows, and the planes."""
    weights: Array
    """(words, WORLDS_IN_A_WORD) of float64."""
    rewards: Array
    """The same: in the backward pass, what each world is worth to the loss."""
    chances: Array
    """(2 * inputs,) of float64, by pick."""
    picks: Array
    """(2 * inputs, VARIABLE_FIELDS) of int64. `_NEXT` chains a variable's picks, and its first has the rest."""


@subroutine
def _is_first_member(wiring: Wiring, fact: int) -> bool:
    return wiring.groups[fact] == UNGROUPED or as_int64(wiring.groups[fact]) == FIRST_INPUT + fact


@subroutine
def _row_of(wiring: Wiring, pick: int) -> int:
    return FIRST_INPUT + pick + (wiring.gate_count if pick >= wiring.input_count else 0)


@subroutine
def _list_picks(worlds: Worlds, wiring: Wiring, tags: Array) -> int:
    """Fill in `picks` and `chances`, and give the number of variables."""
    picks, chances, inputs, variables = worlds.picks, worlds.chances, wiring.input_count, 0
    for fact in range(inputs):
        first = fact if _is_first_member(wiring, fact) else as_int64(wiring.groups[fact]) - FIRST_INPUT
        if first == fact:
            picks[fact, _NEXT], picks[fact, _LIKELIEST], picks[fact, _PICKS] = inputs + fact, fact, 1
            picks[inputs + fact, _NEXT], chances[inputs + fact], variables = _END, 1, variables + 1
        else:
            picks[fact, _NEXT], picks[first, _NEXT] = picks[first, _NEXT], fact
        chances[fact], chances[inputs + first] = tags[fact], max(chances[inputs + first] - tags[fact], 0.0)
        picks[first, _PICKS] += 1
        if tags[fact] > chances[picks[first, _LIKELIEST]]:
            picks[first, _LIKELIEST] = fact
    for fact in range(inputs):
        if _is_first_member(wiring, fact) and chances[inputs + fact] > chances[picks[fact, _LIKELIEST]]:
            picks[fact, _LIKELIEST] = inputs + fact
    return variables


@subroutine
def _seed_generators(worlds: Worlds) -> None:
    """Each word has its own stream, so the worlds are the same however the words are shared out."""
    for word in range(worlds.spare.shape[1]):
        state = mixed(worlds.seed, worlds.first_word + word)
        for row in range(_A, _C + 1):
            state = mixed(mixed(state, row), worlds.seed)
            worlds.spare[row, word] = as_int64(state)


@subroutine
def _draw_plane(worlds: Worlds, plane: Array, counter: int) -> None:
    """One step of the generator SFC64, which needs no multiplication and so compiles to vector instructions."""
    first, second, third = worlds.spare[_A], worlds.spare[_B], worlds.spare[_C]
    for word in range(len(plane)):
        b, c = np.uint64(second[word]), np.uint64(third[word])
        drawn = np.uint64(first[word]) + b + np.uint64(counter)
        first[word], second[word] = as_int64(b ^ b >> np.uint64(11)), as_int64(c + (c << np.uint64(3)))
        third[word], plane[word] = as_int64((c << np.uint64(24) | c >> np.uint64(40)) + drawn), as_int64(drawn)


@subroutine
def _take_below(worlds: Worlds, planes: int, threshold: int, picked: Array) -> None:
    """Pick the worlds whose number is below the threshold, and that no earlier pick of the variable has taken."""
    below, taken = worlds.spare[_BELOW], worlds.spare[_TAKEN]
    for word in range(len(below)):
        below[word] = -(threshold >> planes)
    for digit in range(0 if threshold >> planes else planes):
        # From the lowest digit up. A plane has a 1 where the world's digit is 0.
        plane, is_set = worlds.spare[_FIRST_PLANE + digit], -(threshold >> digit & 1)
        for word in range(len(below)):
            below[word] = below[word] & plane[word] | (below[word] | plane[word]) & is_set
    for word in range(len(below)):
        picked[word], taken[word] = below[word] & ~taken[word], below[word]


@subroutine
def _scale_where(values: Array, row: Array, factor: float) -> None:
    for word in range(len(row)):
        bits, own = row[word], values[word]
        for bit in range(WORLDS_IN_A_WORD if bits else 0):
            own[bit] *= factor if bits >> bit & 1 else 1.0


@subroutine
def _add_where(values: Array, row: Array, amount: float) -> None:
    for word in range(len(row)):
        bits, own = row[word], values[word]
        for bit in range(WORLDS_IN_A_WORD if bits else 0):
            own[bit] += amount if bits >> bit & 1 else 0.0


@summing_subroutine
def _sums_where(values: Array, row: Array) -> tuple[float, float]:
    """The sum of the values in the worlds of the row, and that of their squares."""
    total = squares = 0.0
    for word in range(len(row)):
        bits, own = row[word], values[word]
        for bit in range(WORLDS_IN_A_WORD if bits else 0):
            value = own[bit]
            value = value if bits >> bit & 1 else 0.0
            total, squares = total + value, squares + value * value
    return total, squares


@subroutine
def _draw_variable(worlds: Worlds, wiring: Wiring, first: int, flattening: float, floor: float) -> None:
    """Fill the rows of its picks, and multiply each world's weight by its pick's ratio of true to drawn probability.

    A common factor cancels in the end. So ratios are taken relative to that of the likeliest pick, which is drawn
    first and whose worlds need no change.
    """
    picks, chances, likeliest = worlds.picks, worlds.chances, worlds.picks[first, _LIKELIEST]
    least_share, total, pick = flattening / picks[first, _PICKS], 0.0, first
    while pick != _END:
        total, pick = total + chances[pick], picks[pick, _NEXT]
    planes = min(int(2 - math.log2(least_share)), _MOST_PLANES)  # So that each pick has at least one number.
    for digit in range(planes):
        _draw_plane(worlds, worlds.spare[_FIRST_PLANE + digit], first * _MOST_PLANES + digit)
    for word in range(worlds.spare.shape[1]):
        worlds.spare[_TAKEN, word] = 0

    pick, reached, threshold, unit_ratio = likeliest, 0.0, 0, 1.0
    for _ in range(picks[first, _PICKS]):
        reached += (1 - flattening) * chances[pick] / total + least_share
        before, threshold = threshold, int(reached * (1 << planes) + 0.5)
        row = worlds.nodes[_row_of(wiring, pick)]
        _take_below(worlds, planes, threshold, row)
        ratio = max(chances[pick], floor) / max(threshold - before, 1)
        if pick == likeliest:
            unit_ratio = ratio
        else:
            _scale_where(worlds.weights, row, ratio / unit_ratio)
        pick = first if picks[pick, _NEXT] == _END else picks[pick, _NEXT]


@subroutine
def _evaluate_gate(nodes: Array, wiring: Wiring, gate: int) -> bool:
    """Add the worlds in which any of its terms holds, and give whether there were new ones."""
    own, flip, gained = nodes[wiring.first_gate + gate], -1 if wiring.kinds[gate] == NOT else 0, 0
    for term in terms_of(wiring, gate):
        left, right = factors_of(wiring, term)
        lefts, rights = nodes[left], nodes[right]
        for word in range(len(own)):
            holds = lefts[word] & rights[word] ^ flip
            gained |= holds & ~own[word]
            own[word] |= holds
    return gained != 0


@subroutine
def _evaluate_gates(nodes: Array, wiring: Wiring) -> None:
    for word in range(nodes.shape[1]):
        nodes[ZERO, word], nodes[ONE, word] = 0, -1
    first = 0
    while first < wiring.gate_count:
        # Take the fewest gates that read no later one: a single gate, or a cycle.
        end, gate = first + 1, first
        while gate < end:
            for term in terms_of(wiring, gate) if wiring.depths[gate] else range(0):
                left, right = factors_of(wiring, term)
                end = max(end, max(left, right) - wiring.first_gate + 1)
            for word in range(nodes.shape[1]):
                nodes[wiring.first_gate + gate, word] = 0
            gate += 1
        # A derivation may wind in either direction, so sweeps go forwards and backwards in turn.
        changed, forwards = True, True
        while changed:
            changed = False
            for place in range(end - first):
                changed |= _evaluate_gate(nodes, wiring, first + place if forwards else end - 1 - place)
            changed, forwards = changed and end - first > 1, not forwards
        first = end


@subroutine
def _draw_worlds(worlds: Worlds, wiring: Wiring, tags: Array, floor: float) -> None:
    flattening = min(_FLATTENING, _TOTAL_FLATTENING / max(_list_picks(worlds, wiring, tags), 1))
    _seed_generators(worlds)
    for word in range(len(worlds.weights)):
        for bit in range(WORLDS_IN_A_WORD):
            worlds.weights[word, bit] = 1
    for fact in range(wiring.input_count):
        if _is_first_member(wiring, fact):
            _draw_variable(worlds, wiring, fact, flattening, floor)
    _evaluate_gates(worlds.nodes, wiring)


@subroutine
def _differentiate(worlds: Worlds, wiring: Wiring, output_gradients: Array, gradients: Array) -> None:
    """A fact's gradient is how much more the worlds are worth where it is picked than where nothing is."""
    picks, rewards, inputs, total = worlds.picks, worlds.rewards, wiring.input_count, 0.0
    for word in range(len(rewards)):
        for bit in range(WORLDS_IN_A_WORD):
            rewards[word, bit] = -output_gradients[len(output_gradients) - 1]
    for output in range(wiring.output_count):
        if output_gradients[output]:
            _add_where(rewards, worlds.nodes[as_int64(wiring.outputs[output])], output_gradients[output])
    for word in range(len(rewards)):
        for bit in range(WORLDS_IN_A_WORD):
            rewards[word, bit] *= worlds.weights[word, bit]
            total += rewards[word, bit]

    # Each pick's chance gives way to its gradient, as if the chances of a variable's picks were free of each other.
    pick_gradients = worlds.chances
    for first in range(inputs):
        if _is_first_member(wiring, first):
            pick, likeliest, rest = first, picks[first, _LIKELIEST], total
            while pick != _END:
                if pick != likeliest:
                    reward, _ = _sums_where(rewards, worlds.nodes[_row_of(wiring, pick)])
                    pick_gradients[pick], rest = reward / max(worlds.chances[pick], FLOOR), rest - reward
                pick = picks[pick, _NEXT]
            pick_gradients[likeliest], pick = rest / worlds.chances[likeliest], first
            while pick < inputs:
                gradients[pick] += pick_gradients[pick] - pick_gradients[inputs + first]
                pick = picks[pick, _NEXT]


@subroutine
def weigh_worlds(
    worlds: Worlds, wiring: Wiring, backward: bool, tags: Array, output_gradients: Array, results: Array
) -> None:
    """Add these worlds' share to one sample's results: see `Backend.weigh_worlds`."""
    matters = False
    for output in range(wiring.output_count):
        matters |= wiring.outputs[output] != ZERO and (not backward or output_gradients[output] != 0)
    if not matters:
        return
    _draw_worlds(worlds, wiring, tags, FLOOR if backward else 0.0)
    if backward:
        _differentiate(worlds, wiring, output_gradients, results[0])
        return
    for output in range(-1, wiring.output_count):
        node, column = (as_int64(wiring.outputs[output]), output) if output >= 0 else (ONE, results.shape[1] - 1)
        total, squares = _sums_where(worlds.weights, worlds.nodes[node])
        results[WEIGHTS, column] += total
        results[SQUARES, column] += squares
