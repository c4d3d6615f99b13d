"""Extract the circuit of some outputs from a builder's gates.

We find the gates that the outputs depend on, and put them in topological order with each cycle together (Tarjan's
strongly connected components). Then we copy them in that order. On the way we fold constants, skip gates that only
repeat a node, and merge equal gates (hash consing). The new numbers depend only on the order in which the outputs reach
the nodes, so a sample gets the same code whichever other samples shared its builder.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, HEADER, NOT, ONE, PARTIAL, UNGROUPED, ZERO, Circuit
from compgen_scl.engine.jit import as_int64, lean_kernel, mixed, subroutine
from compgen_scl.engine.jit.primitives import Pointer, expect_short_loops, pointer_to
from compgen_scl.engine.values.arrays import Array

LEAF = 3
"""The kind of a builder's node that is a constant or an input."""

_READER_FIELDS = 3
_NEXT, _TERM, _MEMBER = range(_READER_FIELDS)


class Pruner:
    """A builder's gates as they stand, from which any number of circuits can be extracted."""

    def __init__(self, kinds: Array, groups: Array, terms: Array, kept_inputs: int) -> None:
        """`kinds` and `groups` are by node, and `terms` is (terms, 3) of a gate and two factors, in any order."""
        self._kept_inputs = kept_inputs
        self._graph = kinds, groups, np.zeros(len(kinds) + 2, np.int32), np.empty(2 * len(terms), np.int32)
        group_by_gate(terms, *self._graph[2:])
        self._work = np.empty((len(_Walk._fields), len(kinds) + 1), np.int32)
        self._work[0] = 0

    def __call__(self, outputs: Array) -> tuple[Circuit, Array]:
        """Give the circuit whose outputs are some nodes, and the builder's node for each of its inputs.

        Inputs that no output needs are left out, except for the first `kept_inputs`.
        """
        outputs = np.ascontiguousarray(outputs, np.int64)
        needed, factors = _find_components(*self._graph[2:], self._work, outputs)
        nodes = FIRST_INPUT + self._kept_inputs + needed
        table = np.zeros((len(_PrunedGates._fields) - 1, nodes), np.int32)
        hash_slots = np.zeros(2 << needed.bit_length(), np.int32)
        new_factors = np.empty(factors, np.int32)
        # The code is written last, so until then its room serves `_number_cycle`.
        code = np.empty(HEADER + 4 * nodes + 5 * factors + len(outputs), np.int32)
        inputs, size = copy_gates(
            *self._graph, self._work, needed, self._kept_inputs, outputs, table, new_factors, hash_slots, code
        )
        return Circuit.of(code[:size]), table[0, FIRST_INPUT : FIRST_INPUT + inputs].copy()


class _Graph(NamedTuple):
    """The builder's gates. Every array but `factors` is indexed by the builder's node."""

    kinds: Pointer
    groups: Pointer
    starts: Pointer
    """Where its factors start in `factors`. They end where those of the next node start."""
    factors: Pointer


class _Walk(NamedTuple):
    """Scratch space, with a place for each of the builder's nodes."""

    marks: Pointer
    """By node: 0 until it is reached, then its lowest link, and at last minus where its component ends in `order`."""
    numbers: Pointer
    """By node: its number in the new circuit."""
    order: Pointer
    stack: Pointer
    """The nodes whose components are unfinished."""
    path: Pointer
    cursors: Pointer
    places: Pointer
    """These three stand for the recursion: at each depth the node, its next factor, and its place on the stack."""


class _PrunedGates(NamedTuple):
    """The circuit that is being written. Every array but `factors` is indexed by the new node."""

    sources: Pointer
    """The builder's node, for an input or a gate on a cycle."""
    ends: Pointer
    """Where its factors end in `factors`. They start where those of the node before it end."""
    kinds: Pointer
    stages: Pointer
    depths: Pointer
    certain: Pointer
    """Whether it is ONE, or a partial sum of such nodes."""
    factors: Pointer


@lean_kernel
def group_by_gate(terms: Array, starts: Array, factors: Array) -> None:
    """Fill in a `_Graph`'s last two arrays, by a counting sort. `starts` holds zeros, two more than there are nodes."""
    expect_short_loops()
    rows, counts, sorted_factors = pointer_to(terms), pointer_to(starts), pointer_to(factors)
    for term in range(len(terms)):
        counts[rows[3 * term] + 2] += 2
    for node in range(2, len(starts)):
        counts[node] += counts[node - 1]
    for term in range(len(terms)):
        gate = rows[3 * term]
        at, counts[gate + 1] = counts[gate + 1], counts[gate + 1] + 2
        sorted_factors[at], sorted_factors[at + 1] = rows[3 * term + 1], rows[3 * term + 2]


@subroutine
def _walk_in(work: Array) -> _Walk:
    rows, size = pointer_to(work), work.shape[1]
    return _Walk(
        rows, rows[size:], rows[2 * size :], rows[3 * size :], rows[4 * size :], rows[5 * size :], rows[6 * size :]
    )


@lean_kernel
def _find_components(all_starts: Array, all_factors: Array, work: Array, roots: Array) -> tuple[int, int]:
    """List in `order` the nodes that the roots depend on. Give their number, and that of their factors.

    This is Tarjan's algorithm. Each node comes after those that it reads, and the nodes of a cycle stand together.
    """
    starts, factors = pointer_to(all_starts), pointer_to(all_factors)
    marks, _, order, stack, path, cursors, places = _walk_in(work)
    count = size = 0
    marks[ZERO] = marks[ONE] = -1
    for place in range(len(roots)):
        root = pointer_to(roots)[place]
        if marks[root]:
            continue
        depth, height = 0, 1
        path[0], cursors[0], places[0], marks[root], stack[1] = root, starts[root], 1, 1, root
        while depth >= 0:
            node, cursor = path[depth], cursors[depth]
            lowest, end = marks[node], starts[node + 1]
            while cursor < end and marks[factors[cursor]]:
                mark = marks[factors[cursor]]
                lowest, cursor = mark if 0 < mark < lowest else lowest, cursor + 1
            marks[node] = lowest
            if cursor < end:
                needed, cursors[depth] = factors[cursor], cursor
                depth, height = depth + 1, height + 1
                path[depth], cursors[depth], places[depth] = needed, starts[needed], height
                marks[needed], stack[height] = height, needed
                continue
            size += end - starts[node]
            if lowest == places[depth]:
                last = count + height - lowest + 1
                while count < last:
                    member = stack[height + 1 - last + count]
                    order[count], marks[member], count = member, -last, count + 1
                height = lowest - 1
            depth -= 1
    return count, size


@subroutine
def _copy_terms(graph: _Graph, node: int, numbers: Pointer, gates: _PrunedGates, new: int) -> int:
    """Write a node's terms for the gate `new`, leaving out those with a factor ZERO. Give where they end."""
    at = as_int64(gates.ends[new - 1])
    for term in range(graph.starts[node] >> 1, graph.starts[node + 1] >> 1):
        left, right = numbers[graph.factors[2 * term]], numbers[graph.factors[2 * term + 1]]
        gates.factors[at], gates.factors[at + 1] = (right, left) if left == ONE else (left, right)
        at += 2 * ((left != ZERO) & (right != ZERO))
    return at


@subroutine
def _add_gate(gates: _PrunedGates, new: int, end: int, kind: int, hash_slots: Pointer, slot_count: int) -> int:
    """Make a gate, `new`, of the terms just written. If a constant or an earlier node is equivalent, give that."""
    start = gates.ends[new - 1]
    stage, certain, digest = 0, 1, np.uint64(kind)
    for term in range(start >> 1, end >> 1):
        left, right = gates.factors[2 * term], gates.factors[2 * term + 1]
        stage = max(stage, gates.stages[left], gates.stages[right])
        certain &= gates.certain[left] & gates.certain[right]
        digest = mixed(digest, as_int64(left) << 32 | right)
    if start == end or (certain and kind != PARTIAL):
        return ONE if (start == end) == (kind == NOT) else ZERO
    first = as_int64(gates.factors[start])
    is_lone = end == start + 2 and gates.factors[start + 1] == ONE
    if is_lone and kind != NOT and (kind == PARTIAL or gates.kinds[first] != PARTIAL):
        return first

    slot = as_int64(mixed(digest, 0)) & (slot_count - 1)
    while hash_slots[slot]:
        other = as_int64(hash_slots[slot])
        shift = gates.ends[other - 1] - start
        if gates.ends[other] == end + shift and gates.kinds[other] == kind:
            place = start
            while place < end and gates.factors[place] == gates.factors[place + shift]:
                place += 1
            if place == end:
                return other
        slot = (slot + 1) & (slot_count - 1)
    hash_slots[slot] = new
    gates.ends[new], gates.kinds[new], gates.stages[new], gates.certain[new] = end, kind, stage + 1, certain
    return new


@subroutine
def _number_cycle(
    graph: _Graph, members: Pointer, count: int, numbers: Pointer, gates: _PrunedGates, first: int, room: Pointer
) -> int:
    """Number a cycle's gates from `first`, in order of depth. Fill in their sources and depths, and give their end.

    It is a breadth-first search from the terms that read nothing on the cycle. A gate that it never reaches has no
    derivation, and becomes ZERO. `room` has nine places for each term.
    """
    starts, factors, terms = graph.starts, graph.factors, 0
    # Each member has a linked list, in `readers`, of the terms that wait for it. Until the member gets its number,
    # `numbers` holds the head of that list: entry e is stored as -2 - e, and -1 ends a list.
    for place in range(count):
        member = members[place]
        numbers[member], terms = -1, terms + (starts[member + 1] - starts[member] >> 1)
    waiting, queue, readers = room, room[terms:], room[3 * terms :]
    term = queued = 0
    for place in range(count):
        member = members[place]
        for pair in range(starts[member] >> 1, starts[member + 1] >> 1):
            if numbers[factors[2 * pair]] != ZERO and numbers[factors[2 * pair + 1]] != ZERO:
                waiting[term] = 0
                for side in range(2):
                    factor, entry = factors[2 * pair + side], 2 * term + side
                    if numbers[factor] < 0:
                        reader = readers[_READER_FIELDS * entry :]
                        reader[_NEXT], reader[_TERM], reader[_MEMBER] = numbers[factor], term, member
                        numbers[factor] = -2 - entry
                        waiting[term] += 1
                if not waiting[term]:
                    queue[2 * queued], queue[2 * queued + 1], queued = member, 1, queued + 1
                term += 1

    new, served = first, 0
    while served < queued:
        member, depth, served = queue[2 * served], queue[2 * served + 1], served + 1
        link = numbers[member]
        if link < 0:
            gates.sources[new], gates.depths[new], numbers[member], new = member, depth, new, new + 1
        while link < -1:
            reader = readers[_READER_FIELDS * (-2 - link) :]
            link = reader[_NEXT]
            waiting[reader[_TERM]] -= 1
            if not waiting[reader[_TERM]]:
                queue[2 * queued], queue[2 * queued + 1], queued = reader[_MEMBER], depth + 1, queued + 1
    for place in range(count):
        if numbers[members[place]] < 0:
            numbers[members[place]] = ZERO
    return new


@subroutine
def _add_cycle(graph: _Graph, numbers: Pointer, gates: _PrunedGates, first: int, end: int) -> None:
    """Copy the gates that `_number_cycle` has numbered. They share one stage."""
    stage = 0
    for new in range(first, end):
        gates.ends[new] = _copy_terms(graph, gates.sources[new], numbers, gates, new)
        gates.kinds[new] = graph.kinds[gates.sources[new]]
    for at in range(gates.ends[first - 1], gates.ends[end - 1]):
        stage = max(stage, gates.stages[gates.factors[at]])
    for new in range(first, end):
        gates.stages[new] = stage + 1


@subroutine
def _write_groups(graph: _Graph, sources: Pointer, first_gate: int, firsts: Pointer, written: Pointer) -> None:
    """Rename each exclusive group after its first remaining input. A group with one member left is UNGROUPED."""
    for node in range(FIRST_INPUT, first_gate):
        firsts[graph.groups[sources[node]]] = written[node - FIRST_INPUT] = UNGROUPED
    for node in range(FIRST_INPUT, first_gate):
        group = graph.groups[sources[node]]
        if group != UNGROUPED and firsts[group]:
            written[node - FIRST_INPUT] = written[firsts[group] - FIRST_INPUT] = firsts[group]
        else:
            firsts[group] = node


@subroutine
def _write_gates(gates: _PrunedGates, first: int, end: int, written: Pointer) -> int:
    """Write the part of a circuit's code from its `starts` to its `factors`, and give its length."""
    count, written[0] = end - first, 0
    for node in range(first, end):
        own = written[1 + node - first :]
        own[0], own[count] = gates.ends[node] >> 1, gates.kinds[node]
        own[2 * count], own[3 * count] = gates.stages[node], gates.depths[node]
    for place in range(gates.ends[end - 1]):
        written[1 + 4 * count + place] = gates.factors[place]
    return 1 + 4 * count + as_int64(gates.ends[end - 1])


@lean_kernel
def copy_gates(
    kinds: Array, groups: Array, starts: Array, factors: Array, work: Array, needed: int, kept_inputs: int,
    roots: Array, table: Array, new_factors: Array, hash_slots: Array, code: Array,
) -> tuple[int, int]:  # fmt: skip
    """Write the code of the nodes in `order`, and clear their marks. Give the number of inputs, and the code's size."""
    expect_short_loops()
    graph = _Graph(pointer_to(kinds), pointer_to(groups), pointer_to(starts), pointer_to(factors))
    walk, rows, size, written = _walk_in(work), pointer_to(table), table.shape[1], pointer_to(code)
    gates = _PrunedGates(
        rows, rows[size:], rows[2 * size :], rows[3 * size :], rows[4 * size :], rows[5 * size :],
        pointer_to(new_factors),
    )  # fmt: skip
    marks, numbers, order = walk.marks, walk.numbers, walk.order

    first_gate, gates.certain[ONE] = FIRST_INPUT + kept_inputs, True
    for node in range(first_gate):
        numbers[node] = gates.sources[node] = node
    for place in range(needed):
        node = order[place]
        if graph.kinds[node] == LEAF and node >= FIRST_INPUT + kept_inputs:
            gates.sources[first_gate], numbers[node], first_gate = node, first_gate, first_gate + 1

    place, new = 0, first_gate
    while place < needed:
        node = order[place]
        last, marks[node] = -marks[node], 0
        is_cycle = last > place + 1
        for at in range(graph.starts[node], graph.starts[node + 1]):
            is_cycle |= graph.factors[at] == node
        if is_cycle:
            first, new = new, _number_cycle(graph, order[place:], last - place, numbers, gates, new, written)
            _add_cycle(graph, numbers, gates, first, new)
            for member in range(place, last):
                marks[order[member]] = 0
        elif graph.kinds[node] != LEAF:
            end = _copy_terms(graph, node, numbers, gates, new)
            numbers[node] = _add_gate(gates, new, end, graph.kinds[node], pointer_to(hash_slots), len(hash_slots))
            new += numbers[node] == new
        place = last

    inputs = first_gate - FIRST_INPUT
    written[0], written[1], written[2], written[3] = inputs, new - first_gate, gates.ends[new - 1] >> 1, len(roots)
    _write_groups(graph, gates.sources, first_gate, walk.stack, written[HEADER:])
    size = HEADER + inputs + _write_gates(gates, first_gate, new, written[HEADER + inputs :])
    for place in range(len(roots)):
        written[size + place] = numbers[pointer_to(roots)[place]]
    return inputs, size + len(roots)
