"""The kernels behind every table: deduplication and joins, by open addressing.

A key says how to read some values from a row. It is (values, 3): a column, or -1; the constant to take in that case;
and an alias of zero, which makes a float's -0.0 equal to 0.0. A table stores it as 0.0, whichever came first.
"""

from __future__ import annotations

import numpy as np

from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.jit import as_int64, lean_kernel, mixed, subroutine
from compgen_scl.engine.values.arrays import Array

CHUNK = 8192
"""Rows go through a plan this many at a time, so that a wide join stays in the processor's cache."""
ABSENT = -1
LINK_FIELDS = 2
_NEXT, _LAST = range(LINK_FIELDS)


@subroutine
def read(rows: Array, row: int, key: Array, place: int) -> int:
    return as_int64(rows[row, key[place, 0]] if key[place, 0] >= 0 else key[place, 1])


@subroutine
def _canonical(rows: Array, row: int, key: Array, place: int) -> int:
    value = read(rows, row, key, place)
    return 0 if value == key[place, 2] else value


@subroutine
def _agree(rows: Array, row: int, key: Array, table: Array, other: int, own: Array) -> bool:
    place = 0
    while place < len(key) and _canonical(rows, row, key, place) == _canonical(table, other, own, place):
        place += 1
    return place == len(key)


@subroutine
def _slot(rows: Array, row: int, key: Array, table: Array, own: Array, slots: Array) -> int:
    """The slot that holds a table row with the same key, or the empty one where that row belongs."""
    digest = np.uint64(1)
    for place in range(len(key)):
        digest = mixed(digest, _canonical(rows, row, key, place))
    slot = as_int64(mixed(digest, 0) >> np.uint64(32)) & (len(slots) - 1)
    while slots[slot] and not _agree(rows, row, key, table, slots[slot] - 1, own):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@lean_kernel
def enter(table: Array, first: int, end: int, own: Array, slots: Array, links: Array) -> None:
    """Index some rows. A slot holds a key's first row, plus 1. Given `links`, its other rows are chained to that."""
    for row in range(first, end):
        slot = _slot(table, row, own, table, own, slots)
        head = slots[slot] - 1 if slots[slot] else row
        slots[slot] = head + 1
        if len(links):
            links[row, _NEXT] = ABSENT
            if head != row:
                links[links[head, _LAST], _NEXT] = row
            links[head, _LAST] = row


@lean_kernel
def intern(
    rows: Array, key: Array, left: int, right: int, table: Array, own: Array, size: int, slots: Array,
    first_gate: int, terms: Array,
) -> int:  # fmt: skip
    """Add the rows that the table lacks, and give its new size.

    Given `terms`, new rows get the gates from `first_gate` on, and each row gets a term: its gate, and the nodes in
    its columns `left` and `right`, or ONE for a column of -1. Otherwise new rows are certain.
    """
    node = len(key)
    for row in range(len(rows)):
        slot = _slot(rows, row, key, table, own, slots)
        if not slots[slot]:
            for place in range(len(key)):
                table[size, place] = _canonical(rows, row, key, place)
            table[size, node] = first_gate if len(terms) else ONE
            size, first_gate = size + 1, first_gate + 1
            slots[slot] = size
        if len(terms):
            terms[row, 0] = table[slots[slot] - 1, node]
            terms[row, 1] = rows[row, left] if left >= 0 else ONE
            terms[row, 2] = rows[row, right] if right >= 0 else ONE
    return size


@lean_kernel
def find(rows: Array, key: Array, table: Array, own: Array, slots: Array, found: Array) -> None:
    """For each row, the first table row with its key, or ABSENT."""
    for row in range(len(rows)):
        found[row] = slots[_slot(rows, row, key, table, own, slots)] - 1


@lean_kernel
def select(table: Array, first: int, end: int, key: Array, own: Array, taken: Array, selected: Array) -> int:
    """Copy some columns of the rows that hold the key's constants, and give how many did."""
    count = 0
    for row in range(first, end):
        if _agree(table, row, key, table, row, own):
            for place in range(len(taken)):
                selected[count, place] = table[row, taken[place]]
            count += 1
    return count


@lean_kernel
def join(
    rows: Array, row: int, match: int, key: Array, kept: Array, table: Array, end: int, own: Array, slots: Array,
    links: Array, taken: Array, once: bool, pairs: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Pair rows with the matching table rows before `end`, or `once` with the first of them, until `pairs` is full.

    Start at `row`, from its `match` unless that is ABSENT. Give the number of pairs, and where to go on from.
    """
    count = 0
    while row < len(rows):
        if match == ABSENT:
            match = slots[_slot(rows, row, key, table, own, slots)] - 1
        while ABSENT < match < end:
            if count == len(pairs):
                return count, row, match
            for place in range(len(kept)):
                pairs[count, place] = rows[row, kept[place]]
            for place in range(len(taken)):
                pairs[count, len(kept) + place] = table[match, taken[place]]
            match, count = ABSENT if once else as_int64(links[match, _NEXT]), count + 1
        row, match = row + 1, ABSENT
    return count, row, match
