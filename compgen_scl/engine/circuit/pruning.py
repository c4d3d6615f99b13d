"""Extract the circuit of some outputs from a builder's gates.

We find the gates that the outputs depend on, and put them in topological order with each cycle together (Tarjan's
strongly connected components). Then we copy them in that order. On the way we fold constants, skip gates that only
repeat a node, and merge equal gates (hash consing). The new numbers depend only on the order in which the outputs reach
the nodes, so a sample gets the same code whichever other samples shared its builder.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, HEADER, NOT, ONE, PARTIAL, UNGROUPED, ZERO
from compgen_scl.engine.jit import as_int64, kernel, lean_kernel, mixed, subroutine
from compgen_scl.engine.values.arrays import Array

LEAF = 3
"""The kind of a builder's node that is a constant or an input."""


class _PrunedGates(NamedTuple):
    """The circuit that is being written. Every array but `factors` is indexed by the new node."""

    ends: Array
    """Where its factors end in `factors`. They start where those of the node before it end."""
    kinds: Array
    stages: Array
    depths: Array
    certain: Array
    """Whether it is ONE, or a partial sum of such nodes."""
    factors: Array


@kernel
def by_gate(terms: Array, nodes: int) -> tuple[Array, Array]:
    """Group terms, given as (terms, 3) of a gate and two factors. Give where each node's factors start, and those."""
    starts = np.zeros(nodes + 2, np.int32)
    for term in range(len(terms)):
        starts[terms[term, 0] + 2] += 2
    for node in range(nodes):
        starts[node + 2] += starts[node + 1]
    factors = np.empty(2 * len(terms), np.int32)
    for term in range(len(terms)):
        at = starts[terms[term, 0] + 1]
        factors[at], factors[at + 1] = terms[term, 1], terms[term, 2]
        starts[terms[term, 0] + 1] = at + 2
    return starts, factors


@lean_kernel
def _components(starts: Array, factors: Array, roots: Array, work: Array) -> int:
    """List in `order` the nodes that the roots depend on, each after those that it reads, and give their number.

    This is Tarjan's algorithm, with our own stack in place of recursion. The nodes of a cycle stand together in the
    list. Afterwards, `-marks[node]` is where the node's component ends in it.
    """
    marks, order, stack, path, cursors, places = work[0], work[1], work[2], work[3], work[4], work[5]
    count = height = 0
    for root in roots:
        if root <= ONE or marks[root]:
            continue
        depth, height = 0, 1
        path[0], cursors[0], places[0], marks[root], stack[1] = root, starts[root], 1, 1, root
        while depth >= 0:
            node, cursor = path[depth], cursors[depth]
            lowest, end = marks[node], starts[node + 1]
            while cursor < end and (factors[cursor] <= ONE or marks[factors[cursor]]):
                if marks[factors[cursor]] > 0:
                    lowest = min(lowest, marks[factors[cursor]])
                cursor += 1
            marks[node] = lowest
            if cursor < end:
                needed, cursors[depth] = factors[cursor], cursor
                depth, height = depth + 1, height + 1
                path[depth], cursors[depth], places[depth] = needed, starts[needed], height
                marks[needed], stack[height] = height, needed
                continue
            if lowest == places[depth]:
                last = count + height - lowest + 1
                for place in range(lowest, height + 1):
                    order[count], marks[stack[place]] = stack[place], -last
                    count += 1
                height = lowest - 1
            depth -= 1
    return count


@subroutine
def _copy_terms(starts: Array, factors: Array, node: int, numbers: Array, gates: _PrunedGates, at: int) -> int:
    """Write a node's terms in the new numbering, leaving out those with a factor ZERO. Give where they end."""
    for place in range(starts[node], starts[node + 1], 2):
        left, right = numbers[factors[place]], numbers[factors[place + 1]]
        if left != ZERO and right != ZERO:
            if left == ONE:
                left, right = right, left
            gates.factors[at], gates.factors[at + 1] = left, right
            at += 2
    return at


@subroutine
def _add_gate(gates: _PrunedGates, new: int, end: int, kind: int, hash_slots: Array) -> int:
    """Make a gate, `new`, of the terms just written. If a constant or an earlier node is equivalent, give that."""
    start = gates.ends[new - 1]
    stage, certain, digest = 0, True, np.uint64(kind)
    for place in range(start, end):
        factor = gates.factors[place]
        stage = max(stage, gates.stages[factor])
        certain = certain & gates.certain[factor]
        digest = mixed(digest, factor)
    if start == end or (certain and kind != PARTIAL):
        return ONE if (start == end) == (kind == NOT) else ZERO
    first = as_int64(gates.factors[start])
    is_lone = end == start + 2 and gates.factors[start + 1] == ONE
    if is_lone and kind != NOT and (kind == PARTIAL or gates.kinds[first] != PARTIAL):
        return first

    slot = as_int64(digest) & (len(hash_slots) - 1)
    while hash_slots[slot]:
        other = as_int64(hash_slots[slot])
        shift = gates.ends[other - 1] - start
        if gates.ends[other] == end + shift and gates.kinds[other] == kind:
            place = start
            while place < end and gates.factors[place] == gates.factors[place + shift]:
                place += 1
            if place == end:
                return other
        slot = (slot + 1) & (len(hash_slots) - 1)
    hash_slots[slot] = new
    gates.ends[new], gates.kinds[new], gates.stages[new], gates.certain[new] = end, kind, stage + 1, certain
    return new


@kernel
def _number_cycle(starts: Array, factors: Array, members: Array, numbers: Array, depths: Array, first: int) -> Array:
    """Number a cycle's gates from `first`, in order of depth, and give them in that order.

    It is a breadth-first search from the terms that read nothing on the cycle. A gate that it never reaches has no
    derivation, and becomes ZERO.
    """
    size = 0
    for member in members:
        size += starts[member + 1] - starts[member]
    # Each member has a linked list, in `readers`, of the terms that wait for it. Until the member gets its number,
    # `numbers` holds the head of that list: entry e is stored as -2 - e, and -1 ends a list.
    readers, waiting = np.empty((size, 3), np.int32), np.zeros(size // 2, np.int32)
    queue = np.empty((size // 2, 2), np.int32)
    for member in members:
        numbers[member] = -1
    term = queued = 0
    for member in members:
        for place in range(starts[member], starts[member + 1], 2):
            if numbers[factors[place]] != ZERO and numbers[factors[place + 1]] != ZERO:
                for side in range(2):
                    factor, entry = factors[place + side], 2 * term + side
                    if numbers[factor] < 0:
                        readers[entry, 0], readers[entry, 1], readers[entry, 2] = numbers[factor], term, member
                        numbers[factor] = -2 - entry
                        waiting[term] += 1
                if not waiting[term]:
                    queue[queued, 0], queue[queued, 1] = member, 1
                    queued += 1
            term += 1

    derived, count, served = np.empty(len(members), np.int32), 0, 0
    while served < queued:
        member, depth = queue[served, 0], queue[served, 1]
        served += 1
        link = numbers[member]
        if link < 0:
            derived[count], numbers[member], depths[first + count] = member, first + count, depth
            count += 1
        while link < -1:
            link, term, reader = readers[-2 - link, 0], readers[-2 - link, 1], readers[-2 - link, 2]
            waiting[term] -= 1
            if not waiting[term]:
                queue[queued, 0], queue[queued, 1] = reader, depth + 1
                queued += 1
    for member in members:
        numbers[member] = max(numbers[member], ZERO)
    return derived[:count]


@kernel
def _encoded(gates: _PrunedGates, groups: Array, end: int, roots: Array, numbers: Array) -> Array:
    """Pack the gates into a circuit's code."""
    first = FIRST_INPUT + len(groups)
    count, factors = end - first, gates.ends[end - 1]
    code = np.empty(HEADER + len(groups) + 4 * count + 1 + factors + len(roots), np.uint32)
    code[0], code[1], code[2], code[3] = len(groups), count, factors // 2, len(roots)
    for place in range(len(groups)):
        code[HEADER + place] = groups[place]
    at = HEADER + len(groups) + 1
    code[at - 1] = 0
    for gate in range(count):
        node, place = first + gate, at + gate
        code[place], code[place + count] = gates.ends[node] // 2, gates.kinds[node]
        code[place + 2 * count], code[place + 3 * count] = gates.stages[node], gates.depths[node]
    at += 4 * count
    for place in range(factors):
        code[at + place] = gates.factors[place]
    for place in range(len(roots)):
        code[at + factors + place] = numbers[roots[place]]
    return code


@kernel
def _numbered_groups(inputs: Array, groups: Array, firsts: Array) -> Array:
    """Rename each exclusive group after its first remaining input. A group with one member left is UNGROUPED."""
    numbered = np.zeros(len(inputs), np.int32)
    for node in inputs:
        firsts[groups[node]] = UNGROUPED
    for place in range(len(inputs)):
        group = groups[inputs[place]]
        if group != UNGROUPED and firsts[group]:
            numbered[place] = numbered[firsts[group] - FIRST_INPUT] = firsts[group]
        else:
            firsts[group] = FIRST_INPUT + place
    return numbered


@kernel
def prune(
    kinds: Array, groups: Array, starts: Array, factors: Array, roots: Array, kept_inputs: int, work: Array
) -> tuple[Array, Array]:
    """Give the code of the circuit whose outputs are `roots`, and the builder's node for each of its inputs.

    `work` is scratch space of the shape (7, nodes + 1). Its first row must hold zeros, and does so again afterwards.
    """
    marks, order, numbers = work[0], work[1], work[6]
    needed = _components(starts, factors, roots, work)
    inputs, count, size = np.empty(needed + kept_inputs, np.int32), kept_inputs, 0
    for node in range(FIRST_INPUT + kept_inputs):
        numbers[node] = node
    for place in range(kept_inputs):
        inputs[place] = FIRST_INPUT + place
    for node in order[:needed]:
        size += starts[node + 1] - starts[node]
        if kinds[node] == LEAF and node >= FIRST_INPUT + kept_inputs:
            inputs[count], numbers[node] = node, FIRST_INPUT + count
            count += 1

    next_node, capacity = FIRST_INPUT + count, 2
    table, certain = np.zeros((4, next_node + needed), np.int32), np.zeros(next_node + needed, np.bool_)
    gates = _PrunedGates(table[0], table[1], table[2], table[3], certain, np.empty(size, np.int32))
    certain[ONE] = True
    while capacity < 2 * needed:
        capacity *= 2
    hash_slots = np.zeros(capacity, np.int32)

    place = 0
    while place < needed:
        node = order[place]
        last = -marks[node]
        is_cycle = last > place + 1
        for at in range(starts[node], starts[node + 1]):
            is_cycle |= factors[at] == node
        if is_cycle:
            first, stage = next_node, 0
            for member in _number_cycle(starts, factors, order[place:last], numbers, gates.depths, first):
                gates.ends[next_node] = _copy_terms(starts, factors, member, numbers, gates, gates.ends[next_node - 1])
                gates.kinds[next_node] = kinds[member]
                next_node += 1
            for at in range(gates.ends[first - 1], gates.ends[next_node - 1]):
                stage = max(stage, gates.stages[gates.factors[at]])
            for gate in range(first, next_node):
                gates.stages[gate] = stage + 1
        elif kinds[node] != LEAF:
            end = _copy_terms(starts, factors, node, numbers, gates, gates.ends[next_node - 1])
            numbers[node] = _add_gate(gates, next_node, end, kinds[node], hash_slots)
            next_node += numbers[node] == next_node
        place = last

    for node in order[:needed]:
        marks[node] = 0
    numbered = _numbered_groups(inputs[:count], groups, work[2])
    return _encoded(gates, numbered, next_node, roots, numbers), inputs[:count]
