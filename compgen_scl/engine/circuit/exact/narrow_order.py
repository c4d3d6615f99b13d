"""Find an order of a circuit's inputs under which its decision diagram is narrow.

A diagram must remember, at each level, whatever the inputs above have left undecided. So inputs that interact should
stand close together. We call a set of such inputs a *tie*: an exclusive group, or the inputs that meet at one gate.
A tie is *open* at a level if some of its inputs are above that level and some below, and a diagram's width tends to
grow exponentially with the number of open ties. (This is the cutwidth of the hypergraph of ties.)

The search is greedy: it closes the open tie that opens the fewest others, again and again. It restarts from other
inputs with some noise, and keeps the best order. On a grid, where the ties are the edges around each cell, that is a
sweep from one corner to the opposite one.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, Circuit
from compgen_scl.engine.circuit.exact.budget import STEPS_FOR_A_TERM_IN_PYTHON, Budget
from compgen_scl.engine.circuit.exact.order import Order
from compgen_scl.engine.jit import as_int64, kernel, mixed, subroutine
from compgen_scl.engine.values.arrays import Array

Tie = frozenset[int]

_MOST_INPUTS_IN_A_FACT = 2
"""A gate over at most this many inputs, such as an edge that holds in either direction, counts as those inputs."""
_VISITS = 20_000_000
"""How many times the search may look at an input's tie, over all its restarts."""
_VISITS_IN_A_STEP = 32


class _Lists(NamedTuple):
    """List i is `items[starts[i] : starts[i + 1]]`."""

    starts: Array
    items: Array


def narrow_order(circuit: Circuit, budget: Budget) -> Order:
    budget.spend(STEPS_FOR_A_TERM_IN_PYTHON * circuit.term_count)
    ties = _ties(circuit)
    if not ties:
        return Order.as_read(circuit)
    pairs = np.array([(number, node - FIRST_INPUT) for number, tie in enumerate(ties) for node in sorted(tie)])
    by_input = pairs[pairs[:, 1].argsort(kind="stable")]
    members = _Lists(pairs[:, 0].searchsorted(np.arange(len(ties) + 1)), pairs[:, 1].copy())
    memberships = _Lists(by_input[:, 1].searchsorted(np.arange(circuit.inputs + 1)), by_input[:, 0].copy())
    facts, visits = _search(members, memberships)
    budget.spend(visits // _VISITS_IN_A_STEP)
    return Order(circuit, FIRST_INPUT + facts)


def _ties(circuit: Circuit) -> list[Tie]:
    # A node is *small* if it is an input, or a gate that reads only a few. `supports` has the inputs of each.
    supports = {ONE: Tie()} | {node: Tie([node]) for node in range(FIRST_INPUT, circuit.wiring.first_gate)}
    ties: list[Tie] = []
    single: defaultdict[int, set[int]] = defaultdict(set)
    paired: defaultdict[int, set[int]] = defaultdict(set)
    for node, gate in circuit.gates():
        factors = [factor for term in gate.terms for factor in term]
        if not gate.depth and all(factor in supports for factor in factors):
            support = Tie().union(*(supports[factor] for factor in factors))
            if len(support) <= _MOST_INPUTS_IN_A_FACT:
                supports[node] = support
                continue
        for left, right in gate.terms:
            if left in supports and right in supports:
                ties.append(supports[left] | supports[right])
            # An edge, which is a small factor, touches both the gate that it leads to and the one that it leads from.
            for small, other in ((left, right), (right, left)):
                for end in {node, other} - supports.keys() if supports.get(small) else ():
                    (single if len(supports[small]) == 1 else paired)[end] |= supports[small]

    groups = defaultdict(set)
    for node, variable in enumerate(circuit.variables.tolist(), FIRST_INPUT):
        groups[variable].add(node)
    every_tie = [*_ties_of_gates(single, paired), *ties, *map(Tie, groups.values())]
    return [tie for tie in dict.fromkeys(every_tie) if len(tie) > 1]


def _ties_of_gates(single: dict[int, set[int]], paired: dict[int, set[int]]) -> list[Tie]:
    """Each gate touches some inputs singly, and others in pairs.

    Gates that touch the same single inputs, as `path(a, b)` does for every `a`, are copies of one place in a graph.
    They make one tie, which also takes the paired inputs that most of them touch.
    """
    copies = defaultdict(list)
    for node, inputs in paired.items():
        copies[Tie(single.get(node) or inputs)].append(inputs)
    ties = []
    for tie in dict.fromkeys([*map(Tie, single.values()), *copies]):
        counts = Counter(node for inputs in copies[tie] for node in inputs)
        ties.append(tie | {node for node, count in counts.items() if 2 * count > len(copies[tie])})
    return ties


@subroutine
def _list(lists: _Lists, number: int) -> Array:
    return lists.items[lists.starts[number] : lists.starts[number + 1]]


class _Progress(NamedTuple):
    """One order in the making."""

    is_placed: Array
    """(inputs,)"""
    unplaced: Array
    """(ties,): how many of its inputs are still to be placed."""
    hits: Array
    """(ties,) of scratch, all 0 between uses."""


@subroutine
def _growth_of_closing(tie: int, members: _Lists, memberships: _Lists, progress: _Progress) -> tuple[int, int]:
    """How many more ties would be open once the rest of this one is placed, and the visits that it took to say."""
    is_placed, unplaced, hits = progress
    growth = visits = 0
    for fact in _list(members, tie):
        visits += 1
        for other in _list(memberships, fact)[: 0 if is_placed[fact] else len(hits)]:
            opens = not hits[other] and unplaced[other] == members.starts[other + 1] - members.starts[other]
            hits[other] += 1
            growth, visits = growth + opens - (hits[other] == unplaced[other]), visits + 1
    for fact in _list(members, tie):
        for other in _list(memberships, fact)[: 0 if is_placed[fact] else len(hits)]:
            hits[other] = 0
    return growth, visits


@kernel
def _search(members: _Lists, memberships: _Lists) -> tuple[Array, int]:
    """Give the best order, as positions among the inputs, and the visits that were made."""
    count, sizes = len(memberships.starts) - 1, members.starts[1:] - members.starts[:-1]
    best, best_cost, visits, random = np.arange(count), np.inf, 0, np.uint64(1)
    for restart in range(2 * count):
        progress = _Progress(np.zeros(count, np.bool_), sizes.copy(), np.zeros(len(sizes), np.int64))
        order, open_ties = np.empty(count, np.int64), np.empty(len(sizes), np.int64)
        placed, width, cost, noise = 0, 0, 0.0, 0.5 * (restart % 4)
        while placed < count and cost < best_cost and visits < _VISITS:
            chosen, least = -1, np.inf
            for age in range(width):
                growth, looked_at = _growth_of_closing(open_ties[age], members, memberships, progress)
                random, visits = mixed(random, visits), visits + looked_at
                # Between equals, prefer a tie with little left to place, and then the oldest.
                score = growth + 0.1 * progress.unplaced[open_ties[age]] + 0.001 * age
                score += noise * (as_int64(random) & 0xFFFF) / 0xFFFF
                if score < least:
                    chosen, least = open_ties[age], score
            if chosen >= 0:
                facts = _list(members, chosen)
            else:  # Start from the first input, then from the last, and after that from anywhere.
                free, random, visits = np.flatnonzero(~progress.is_placed), mixed(random, restart), visits + count // 8
                facts = free[-restart if restart < 2 else (as_int64(random) >> 1) % len(free) :][:1]
            for fact in facts:
                if not progress.is_placed[fact]:
                    progress.is_placed[fact], order[placed], placed = True, fact, placed + 1
                    width = _update_open_ties(fact, memberships, sizes, progress.unplaced, open_ties, width)
                    cost += 3.0 ** min(width, 600)
        if placed == count and cost < best_cost:
            best, best_cost = order, cost
        if visits >= _VISITS:
            break
    return best, visits


@subroutine
def _update_open_ties(
    fact: int, memberships: _Lists, sizes: Array, unplaced: Array, open_ties: Array, width: int
) -> int:
    """Open and close the ties of an input that has been placed. Give how many are open now."""
    for tie in _list(memberships, fact):
        if unplaced[tie] == sizes[tie]:
            open_ties[width], width = tie, width + 1
        unplaced[tie] -= 1
    kept = 0
    for place in range(width):
        if unplaced[open_ties[place]]:
            open_ties[kept], kept = open_ties[place], kept + 1
    return kept
