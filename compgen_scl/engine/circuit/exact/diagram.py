"""A reduced, ordered decision diagram in which an exclusive group costs only the members that matter.

Each node asks whether the input at its level holds, and leads to a *high* child if so and to a *low* one if not. For
independent inputs that is Bryant's binary decision diagram.

At most one member of a run (see `Levels`) holds. So a node's high child lies below the whole run, and the nodes within
a run form a list along their low edges, as the cases of a `switch` do. The list ends in its *default*, the first node
below the run. The default is taken when no listed member holds, and so a member that would lead there is left out.
With a group {a, b, c} and an independent x, the formula `a or (c and x)` is

    a? --high--> ONE
     | low
    c? --high--> x? --high--> ONE
     | low        | low
    ZERO         ZERO

A group may be spread over several runs. Its member is then the first whose own run picks it, and the later runs are
ignored. That lets a group that touches everything, such as where a player stands, follow a sweep across the board.

Equal nodes are stored once, so two formulas are equivalent exactly when they have the same root.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import ONE, ZERO
from compgen_scl.engine.circuit.exact.order import Levels
from compgen_scl.engine.jit import as_int64, lean_kernel, mixed, subroutine
from compgen_scl.engine.values.arrays import Array

LEVEL, LOW, HIGH, DEFAULT = range(4)
FIRST_DECISION = 2
_BOTTOM = 2**30
"""The level of ZERO and ONE."""


class Diagram(NamedTuple):
    nodes: Array
    """(room, 4) of int32. ZERO and ONE come first, and children come before their parents."""
    table: Array
    """A hash table of the decisions, in which ZERO marks an empty slot."""
    run_ends: Array
    used: Array
    """(1,): how many nodes there are."""


def new_diagram(levels: Levels, room: int) -> Diagram:
    """An empty diagram that can take so many decisions."""
    nodes = np.empty((FIRST_DECISION + room, 4), np.int32)
    nodes[ZERO], nodes[ONE] = (_BOTTOM, ZERO, ZERO, ZERO), (_BOTTOM, ONE, ONE, ONE)
    table = np.zeros(2 << room.bit_length(), np.int32)
    return Diagram(nodes, table, levels.run_ends, np.array([FIRST_DECISION], np.int64))


def collected(diagram: Diagram, roots: Array, levels: Levels, room: int) -> Diagram:
    """Collect garbage: copy what the roots reach into a new diagram, and renumber the roots in place."""
    new = new_diagram(levels, room)
    _copy_reachable(diagram, roots, new, np.zeros(diagram.used[0], np.int32))
    return new


@subroutine
def is_full(diagram: Diagram) -> bool:
    return bool(diagram.used[0] == len(diagram.nodes))


@subroutine
def decision(diagram: Diagram, level: int, low: int, high: int) -> int:
    """The node for "if the input at this level holds then `high`, else `low`". The diagram must not be full."""
    nodes, table = diagram.nodes, diagram.table
    default = as_int64(nodes[low, DEFAULT]) if nodes[low, LEVEL] < diagram.run_ends[level] else as_int64(low)
    if high == default:
        return as_int64(low)
    slot = as_int64(mixed(mixed(mixed(1, level), low), high)) & (len(table) - 1)
    while table[slot]:
        node = as_int64(table[slot])
        if nodes[node, LEVEL] == level and nodes[node, LOW] == low and nodes[node, HIGH] == high:
            return node
        slot = (slot + 1) & (len(table) - 1)
    node = as_int64(diagram.used[0])
    nodes[node, LEVEL], nodes[node, LOW], nodes[node, HIGH], nodes[node, DEFAULT] = level, low, high, default
    table[slot], diagram.used[0] = node, node + 1
    return node


@subroutine
def cofactor(diagram: Diagram, node: int, level: int, holds: bool) -> int:
    """What a node at or below the level comes to, once the input at that level is known to hold or to fail."""
    if diagram.nodes[node, LEVEL] == level:
        return as_int64(diagram.nodes[node, HIGH if holds else LOW])
    if holds and diagram.nodes[node, LEVEL] < diagram.run_ends[level]:
        return as_int64(diagram.nodes[node, DEFAULT])
    return as_int64(node)


@lean_kernel
def _copy_reachable(old: Diagram, roots: Array, new: Diagram, numbers: Array) -> None:
    nodes = old.nodes
    for root in roots:
        numbers[root] = 1
    for node in range(len(numbers) - 1, ONE, -1):
        if numbers[node]:
            numbers[nodes[node, LOW]] = numbers[nodes[node, HIGH]] = 1
    numbers[ZERO], numbers[ONE] = ZERO, ONE
    for node in range(FIRST_DECISION, len(numbers)):
        if numbers[node]:
            low, high = as_int64(numbers[nodes[node, LOW]]), as_int64(numbers[nodes[node, HIGH]])
            numbers[node] = decision(new, as_int64(nodes[node, LEVEL]), low, high)
    for place in range(len(roots)):
        roots[place] = numbers[roots[place]]
