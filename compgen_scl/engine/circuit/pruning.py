"""Cut the circuit of some outputs out of a builder's gates: order it, fold its constants and merge equal gates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, HEADER, NOT, ONE, PARTIAL, UNGROUPED, ZERO
from compgen_scl.engine.jit import as_int64, kernel, lean_kernel, mixed, subroutine
from compgen_scl.engine.values.arrays import Array

LEAF = 3
"""The kind of a builder's node that is a constant or an input."""


class _Gates(NamedTuple):
    """The circuit being written. All but `factors` go by node."""

    ends: Array
    kinds: Array
    stages: Array
    depths: Array
    certain: Array
    """Whether it is ONE, or a partial sum of such nodes."""
    factors: Array


@kernel
def by_gate(terms: Array, nodes: int) -> tuple[Array, Array]:
    """Sort (terms, 3) of a gate and two factors. Give where each node's factors start, and the factors."""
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
    """Tarjan's method, without recursion. List the nodes that the roots need in `order`, each after all that it needs.

    Nodes on a cycle stand together, and `marks` is then minus the end of their run. Give the length of the list.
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
def _copy_terms(starts: Array, factors: Array, node: int, numbers: Array, gates: _Gates, at: int) -> int:
    """Write a node's terms in the new numbering, less those that cannot hold. Give the end of them."""
    for place in range(starts[node], starts[node + 1], 2):
        left, right = numbers[factors[place]], numbers[factors[place + 1]]
        if left != ZERO and right != ZERO:
            if left == ONE:
                left, right = right, left
            gates.factors[at], gates.factors[at + 1] = left, right
            at += 2
    return at


@subroutine
def _add_gate(gates: _Gates, new: int, end: int, kind: int, known: Array) -> int:
    """Make the terms just written the gate `new`, unless an earlier node means the same. Give the node."""
    start = gates.ends[new - 1]
    stage, certain, digest = 0, True, np.uint64(kind)
    for place in range(start, end):
        factor = gates.factors[place]
        stage, certain, digest = (
            max(stage, gates.stages[factor]),
            certain & gates.certain[factor],
            mixed(digest, factor),
        )
    if start == end or (certain and kind != PARTIAL):
        return ONE if (start == end) == (kind == NOT) else ZERO
    first = as_int64(gates.factors[start])
    is_lone = end == start + 2 and gates.factors[start + 1] == ONE
    if is_lone and kind != NOT and (kind == PARTIAL or gates.kinds[first] != PARTIAL):
        return first

    slot = as_int64(digest) & (len(known) - 1)
    while known[slot]:
        other = as_int64(known[slot])
        shift = gates.ends[other - 1] - start
        if gates.ends[other] == end + shift and gates.kinds[other] == kind:
            place = start
            while place < end and gates.factors[place] == gates.factors[place + shift]:
                place += 1
            if place == end:
                return other
        slot = (slot + 1) & (len(known) - 1)
    known[slot] = new
    gates.ends[new], gates.kinds[new], gates.stages[new], gates.certain[new] = end, kind, stage + 1, certain
    return new


@kernel
def _number_cycle(starts: Array, factors: Array, members: Array, numbers: Array, depths: Array, first: int) -> Array:
    """Number from `first`, shallowest first, the members that can be derived, and list them. The rest are ZERO."""
    size = 0
    for member in members:
        size += starts[member + 1] - starts[member]
    # Until it is numbered, a member's number heads a list of the terms that wait for it, as -2 - the entry.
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
def _encoded(gates: _Gates, groups: Array, end: int, roots: Array, numbers: Array) -> Array:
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
    """Name each group by its first input. A group of one is no group."""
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
    kinds: Array, groups: Array, starts: Array, factors: Array, roots: Array, kept: int, work: Array
) -> tuple[Array, Array]:
    """Give the code of the roots' circuit, and the node behind each input. The first `kept` inputs always stay.

    `work` is (7, nodes + 1). Its first row holds zeros, before and after.
    """
    marks, order, numbers = work[0], work[1], work[6]
    needed = _components(starts, factors, roots, work)
    inputs, count, size = np.empty(needed + kept, np.int32), kept, 0
    for node in range(FIRST_INPUT + kept):
        numbers[node] = node
    for place in range(kept):
        inputs[place] = FIRST_INPUT + place
    for node in order[:needed]:
        size += starts[node + 1] - starts[node]
        if kinds[node] == LEAF and node >= FIRST_INPUT + kept:
            inputs[count], numbers[node] = node, FIRST_INPUT + count
            count += 1

    new, capacity = FIRST_INPUT + count, 2
    table, certain = np.zeros((4, new + needed), np.int32), np.zeros(new + needed, np.bool_)
    gates = _Gates(table[0], table[1], table[2], table[3], certain, np.empty(size, np.int32))
    certain[ONE] = True
    while capacity < 2 * needed:
        capacity *= 2
    known = np.zeros(capacity, np.int32)

    place = 0
    while place < needed:
        node = order[place]
        last = -marks[node]
        is_cycle = last > place + 1
        for at in range(starts[node], starts[node + 1]):
            is_cycle |= factors[at] == node
        if is_cycle:
            first, stage = new, 0
            for member in _number_cycle(starts, factors, order[place:last], numbers, gates.depths, first):
                gates.ends[new] = _copy_terms(starts, factors, member, numbers, gates, gates.ends[new - 1])
                gates.kinds[new] = kinds[member]
                new += 1
            for at in range(gates.ends[first - 1], gates.ends[new - 1]):
                stage = max(stage, gates.stages[gates.factors[at]])
            for gate in range(first, new):
                gates.stages[gate] = stage + 1
        elif kinds[node] != LEAF:
            end = _copy_terms(starts, factors, node, numbers, gates, gates.ends[new - 1])
            numbers[node] = _add_gate(gates, new, end, kinds[node], known)
            new += numbers[node] == new
        place = last

    for node in order[:needed]:
        marks[node] = 0
    numbered = _numbered_groups(inputs[:count], groups, work[2])
    return _encoded(gates, numbered, new, roots, numbers), inputs[:count]
