"""Find the likeliest world in which a formula holds: its *most probable explanation*, by max-product on its diagram.

Each run of the diagram's order is taken for a choice of its own, among its members and "none of these". The weights of
a choice are scaled so that its best option weighs 1. A path may then skip a run at no cost, and the heaviest path to
ONE, with the best option in every run that it skips, is the likeliest world. Weights are logarithms here.

Where a group is spread over several runs, "none of these" is worth the best of the group's later members, or of no
member at all. Once a run has picked a member, the diagram ignores the group's later runs, and so does the world.
"""

from __future__ import annotations

import math

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, ZERO, Circuit
from compgen_scl.engine.circuit.exact.compiler import to_diagram
from compgen_scl.engine.circuit.exact.diagram import DEFAULT, FIRST_DECISION, HIGH, LEVEL, LOW, collected
from compgen_scl.engine.circuit.exact.order import Levels
from compgen_scl.engine.jit import as_int64, kernel, subroutine
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import Limits

_NONE = -1


class LikeliestSearch:
    def __init__(self, formula: Circuit, limits: Limits) -> None:
        """The circuit has one output."""
        order, diagram, roots = to_diagram(formula, limits)
        diagram = collected(diagram, roots, order.levels, int(diagram.used[0]))
        self._nodes, self._root, self._levels = diagram.nodes[: diagram.used[0]].copy(), int(roots[0]), order.levels
        self._variables = formula.variables[order.levels.inputs - FIRST_INPUT]
        self.size = self._nodes.size // 2 + 4 * formula.inputs

    def __call__(self, members: Array, nones: Array) -> Array | None:
        """Give whether each input holds in that world, or None if the formula holds in no possible one.

        `members` has each input's log probability. `nones` has, at the first member of each group and at each input
        that has no group, the log probability that none of it holds.
        """
        inputs = self._levels.inputs - FIRST_INPUT
        is_possible, picks = _best_picks(
            self._nodes, self._root, self._levels, self._variables, members[inputs], nones.copy()
        )
        levels = picks[picks != _NONE]
        _, first_of_each_group = np.unique(self._variables[levels], return_index=True)
        world = np.zeros(len(members), bool)
        world[inputs[levels[first_of_each_group]]] = True
        return world if is_possible else None


@subroutine
def _best_branch(
    nodes: Array, head: int, levels: Levels, weights: Array, passes: Array, best: Array
) -> tuple[float, int, int]:
    """The weight of the heaviest path from a node, the level that it picks in the node's run, and where that leads."""
    start, default = as_int64(levels.run_starts[nodes[head, LEVEL]]), as_int64(nodes[head, DEFAULT])
    weight, pick, target, node = passes[start] + best[default], as_int64(_NONE), default, as_int64(head)
    for level in range(start, levels.run_ends[start]):
        child = default
        if nodes[node, LEVEL] == level:
            child, node = as_int64(nodes[node, HIGH]), as_int64(nodes[node, LOW])
        if weights[level] + best[child] > weight:
            weight, pick, target = weights[level] + best[child], level, child
    return weight, pick, target


@kernel
def _best_picks(
    nodes: Array, root: int, levels: Levels, variables: Array, weights: Array, later: Array
) -> tuple[bool, Array]:
    """Give whether there is a path, and at the start of each run the level that it picks. It changes the last two."""
    picks, passes = np.empty(len(weights), np.int64), np.empty(len(weights))
    for start in range(len(weights) - 1, -1, -1):
        picks[start] = _NONE
        if levels.run_starts[start] == start:
            passing = most = later[variables[start]]
            for level in range(start, levels.run_ends[start]):
                if weights[level] > most:
                    most, picks[start] = weights[level], level
            later[variables[start]], scale = most, most if most > -math.inf else 0.0
            # An impossible remainder is only reached by a group that has already picked its member.
            passes[start] = passing - scale if most > -math.inf else 0.0
            for level in range(start, levels.run_ends[start]):
                weights[level] -= scale

    # A *head* is a node that a path reaches from above its run.
    is_head, best = np.zeros(len(nodes), np.bool_), np.zeros(len(nodes))
    is_head[root], best[ZERO] = True, -math.inf
    for node in range(FIRST_DECISION, len(nodes)):
        is_head[nodes[node, HIGH]] = is_head[nodes[node, DEFAULT]] = True
    for node in range(FIRST_DECISION, len(nodes)):
        if is_head[node]:
            best[node] = _best_branch(nodes, node, levels, weights, passes, best)[0]
    node = root
    while node > ONE:
        start = levels.run_starts[nodes[node, LEVEL]]
        _, picks[start], node = _best_branch(nodes, node, levels, weights, passes, best)
    return best[root] > -math.inf, picks
