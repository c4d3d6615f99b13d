"""The kernels behind every table: deduplication and hash joins, by open addressing with linear probing.

A *key* says how to read some values from a row. It is an int64 array (values, 3). For each value it has the column to
read, or -1; the constant to use in place of column -1; and a bit pattern that counts as 0, which for a float is that of
-0.0. So -0.0 equals 0.0, and a table always stores 0.0. Most kernels take two keys: `key` for the incoming rows, and
`table_key` for the table's.

`slots` is the hash table. Its length is a power of two, and each slot holds a row's number plus 1, or 0 if it is empty.
An index also has `links`, (rows, 2), which chains the rows with equal keys in the order that they came: for each row
the next one, and for the first of a chain also the last.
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
def key_value(rows: Array, row: int, key: Array, place: int) -> int:
    return as_int64(rows[row, key[place, 0]] if key[place, 0] >= 0 else key[place, 1])


@subroutine
def _canonical(rows: Array, row: int, key: Array, place: int) -> int:
    value = key_value(rows, row, key, place)
    return 0 if value == key[place, 2] else value


@subroutine
def _keys_equal(rows: Array, row: int, key: Array, table: Array, table_row: int, table_key: Array) -> bool:
    place = 0
    while place < len(key) and _canonical(rows, row, key, place) == _canonical(table, table_row, table_key, place):
        place += 1
    return place == len(key)


@subroutine
def _slot(rows: Array, row: int, key: Array, table: Array, table_key: Array, slots: Array) -> int:
    """The slot that holds a table row with the same key, or the empty one where that row belongs."""
    digest = np.uint64(1)
    for place in range(len(key)):
        digest = mixed(digest, _canonical(rows, row, key, place))
    slot = as_int64(mixed(digest, 0) >> np.uint64(32)) & (len(slots) - 1)
    while slots[slot] and not _keys_equal(rows, row, key, table, slots[slot] - 1, table_key):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@lean_kernel
def index_rows(table: Array, first: int, end: int, table_key: Array, slots: Array, links: Array) -> None:
    """Put some rows of a table into its slots. If `links` is not empty, chain the rows with equal keys."""
    for row in range(first, end):
        slot = _slot(table, row, table_key, table, table_key, slots)
        head = slots[slot] - 1 if slots[slot] else row
        slots[slot] = head + 1
        if len(links):
            links[row, _NEXT] = ABSENT
            if head != row:
                links[links[head, _LAST], _NEXT] = row
            links[head, _LAST] = row


@lean_kernel
def intern(
    rows: Array, key: Array, left: int, right: int, table: Array, table_key: Array, size: int, slots: Array,
    first_gate: int, terms: Array,
) -> int:  # fmt: skip
    """Append the rows that the table does not have yet, and give its new size. The table must have room for all.

    If `terms` is empty, new rows get the node ONE. Otherwise they get the gates from `first_gate` on, and `terms`,
    which is (rows, 3), receives a term for every incoming row: the gate of its table row, and the nodes in its columns
    `left` and `right`. A column of -1 stands for ONE.
    """
    node = len(key)
    for row in range(len(rows)):
        slot = _slot(rows, row, key, table, table_key, slots)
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
def find(rows: Array, key: Array, table: Array, table_key: Array, slots: Array, found: Array) -> None:
    """Write into `found`, for each row, the number of the first table row with the same key, or ABSENT."""
    for row in range(len(rows)):
        found[row] = slots[_slot(rows, row, key, table, table_key, slots)] - 1


@lean_kernel
def select(table: Array, first: int, end: int, key: Array, table_key: Array, taken: Array, selected: Array) -> int:
    """Copy the columns `taken` of the rows that match the key's constants into `selected`, and give their number."""
    count = 0
    for row in range(first, end):
        if _keys_equal(table, row, key, table, row, table_key):
            for place in range(len(taken)):
                selected[count, place] = table[row, taken[place]]
            count += 1
    return count


@lean_kernel
def join(
    rows: Array, row: int, match: int, key: Array, kept: Array, table: Array, end: int, table_key: Array, slots: Array,
    links: Array, taken: Array, first_match_only: bool, pairs: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Fill `pairs` with the columns `kept` of each row, followed by the columns `taken` of each matching table row.

    Only table rows before `end` match. The join stops when `pairs` is full, and can be resumed: it gives the number of
    pairs, and the `row` and `match` to pass next time. Begin with row 0 and the match ABSENT.
    """
    count = 0
    while row < len(rows):
        if match == ABSENT:
            match = slots[_slot(rows, row, key, table, table_key, slots)] - 1
        while ABSENT < match < end:
            if count == len(pairs):
                return count, row, match
            for place in range(len(kept)):
                pairs[count, place] = rows[row, kept[place]]
            for place in range(len(taken)):
                pairs[count, len(kept) + place] = table[match, taken[place]]
            match, count = ABSENT if first_match_only else as_int64(links[match, _NEXT]), count + 1
        row, match = row + 1, ABSENT
    return count, row, match
