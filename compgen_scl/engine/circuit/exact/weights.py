"""Turn a decision diagram into sums and products of the inputs' probabilities.

The branches of a decision exclude each other, and each is independent of what lies below it. So a node's probability
is a plain sum, over its branches, of the branch's chance times the child's probability. A list within one run becomes
one gate: a term for each listed member, and a term for the default, whose chance is 1 less the members' sum.

A group that is spread over several runs needs care, since its later runs count only if the earlier ones picked nothing.
Dividing by that chance would fail at 0, so it is left out instead: while a path passes over the group's members it
weighs 1, and the group is *open*. If the path then picks a member, that weighs its own probability. If it leads to a
node that no longer depends on the group, that edge takes the chance that none of the members so far holds.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import NOT, ONE, OR, PARTIAL, ZERO
from compgen_scl.engine.circuit.exact.diagram import DEFAULT, FIRST_DECISION, HIGH, LEVEL, LOW, Diagram
from compgen_scl.engine.circuit.exact.order import Levels, Order, SpreadGroups
from compgen_scl.engine.jit import as_int64, lean_kernel, subroutine
from compgen_scl.engine.jit.primitives import trailing_zeros
from compgen_scl.engine.values.arrays import Array

_NEXT_NODE, _NEXT_TERM = range(2)


class _NewGates(NamedTuple):
    """The gates being written. What does not fit is only counted, so that a first pass can say what room is needed."""

    first: int
    kinds: Array
    terms: Array
    """(terms, 3), as `CircuitBuilder.add_terms` takes them."""
    cursor: Array


class _Decisions(NamedTuple):
    """A diagram's nodes, with what is found out about each."""

    nodes: Array
    is_reached: Array
    is_head: Array
    """Whether a path reaches it from above its run. Only heads get gates."""
    open_groups: Array
    """A bit for each spread group that began above it and that it still depends on."""
    numbers: Array
    """Its node in the builder."""


def add_probabilities(builder: CircuitBuilder, order: Order, diagram: Diagram, roots: Array) -> Array:
    """Give the builder, which has the circuit's inputs, a node for the probability of each root."""
    count, first, levels = diagram.used[0], builder.nodes, order.levels
    decisions = _Decisions(diagram.nodes, *np.zeros((2, count), np.bool_), *np.zeros((2, count), np.int64))
    decisions.is_reached[roots] = decisions.is_head[roots] = True
    decisions.numbers[ONE] = ONE
    _survey(decisions, levels, order.spread)
    end, terms = first, 0
    for _ in range(2):
        gates = _NewGates(first, np.empty(end - first, np.uint8), np.empty((terms, 3), np.int32), np.array([first, 0]))
        _write_gates(gates, decisions, levels, order.spread, *np.zeros((2, len(levels.inputs) + 1), np.int32))
        end, terms = gates.cursor
    builder.gates_of(gates.kinds)
    builder.add_terms(gates.terms)
    return decisions.numbers[roots]


@lean_kernel
def _survey(decisions: _Decisions, levels: Levels, spread: SpreadGroups) -> None:
    """Go down from the roots, which are marked, to find the heads. Then go up to find the open groups."""
    nodes, is_reached, is_head, open_groups, _ = decisions
    for node in range(len(is_head) - 1, ONE, -1):
        if is_reached[node]:
            is_reached[nodes[node, LOW]] = is_reached[nodes[node, HIGH]] = True
            is_head[nodes[node, HIGH]] = is_head[nodes[node, DEFAULT]] = True
    for node in range(FIRST_DECISION, len(is_head)):
        level, below = nodes[node, LEVEL], open_groups[nodes[node, LOW]] | open_groups[nodes[node, HIGH]]
        is_first_run = levels.previous[levels.run_starts[level]] < 0
        open_groups[node] = below & ~spread.bits[level] if is_first_run else below | spread.bits[level]


@subroutine
def _gate(gates: _NewGates, kind: int) -> int:
    node = as_int64(gates.cursor[_NEXT_NODE])
    gates.cursor[_NEXT_NODE] += 1
    if len(gates.kinds):
        gates.kinds[node - gates.first] = kind
    return node


@subroutine
def _add_term(gates: _NewGates, gate: int, left: int, right: int) -> int:
    term = gates.cursor[_NEXT_TERM]
    gates.cursor[_NEXT_TERM] += 1
    if len(gates.terms):
        gates.terms[term, 0], gates.terms[term, 1], gates.terms[term, 2] = gate, left, right
    return gate


@subroutine
def _closing(gates: _NewGates, chance: int, closed: int, latest_members: Array, none_so_far: Array) -> int:
    """Multiply in, for each open group that is `closed` here, the chance that none of its members so far holds."""
    while closed:
        factor = as_int64(none_so_far[latest_members[trailing_zeros(closed)]])
        chance, closed = _add_term(gates, _gate(gates, PARTIAL), chance, factor), closed & closed - 1
    return chance


@lean_kernel
def _write_gates(
    gates: _NewGates, decisions: _Decisions, levels: Levels, spread: SpreadGroups, any_so_far: Array, none_so_far: Array
) -> None:
    """`any_so_far[level]` comes to sum its group's members down to that level. Its last place, for -1, stays ZERO."""
    nodes, _, is_head, open_groups, numbers = decisions
    for level in range(len(levels.inputs)):
        total = _add_term(gates, _gate(gates, OR), as_int64(any_so_far[levels.previous[level]]), ONE)
        any_so_far[level] = _add_term(gates, total, as_int64(levels.inputs[level]), ONE)
        none_so_far[level] = _add_term(gates, _gate(gates, NOT), total, ONE)

    for head in range(FIRST_DECISION, len(is_head)):
        if not is_head[head]:
            continue
        level, default = as_int64(nodes[head, LEVEL]), as_int64(nodes[head, DEFAULT])
        start, end, latest_members = levels.run_starts[level], levels.run_ends[level], spread.latest_members[level]
        others = open_groups[head] & ~spread.bits[level]
        gate = numbers[head] = _gate(gates, OR)

        node, listed = head, 0
        while node != default:
            child = as_int64(nodes[node, HIGH])
            if child != ZERO:
                member = as_int64(levels.inputs[nodes[node, LEVEL]])
                chance = _closing(gates, member, others & ~open_groups[child], latest_members, none_so_far)
                _add_term(gates, gate, chance, as_int64(numbers[child]))
            node, listed = as_int64(nodes[node, LOW]), listed + 1
        if default == ZERO:
            continue

        if open_groups[default] & spread.bits[level]:
            chance = as_int64(ONE)
        elif listed == end - start:
            chance = as_int64(none_so_far[end - 1])
        else:
            total, node = _add_term(gates, _gate(gates, OR), as_int64(any_so_far[levels.previous[start]]), ONE), head
            while node != default:
                _add_term(gates, total, as_int64(levels.inputs[nodes[node, LEVEL]]), ONE)
                node = as_int64(nodes[node, LOW])
            chance = _add_term(gates, _gate(gates, NOT), total, ONE)
        chance = _closing(gates, chance, others & ~open_groups[default], latest_members, none_so_far)
        _add_term(gates, gate, chance, as_int64(numbers[default]))
