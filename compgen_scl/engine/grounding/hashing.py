"""The kernels behind every table: deduplication and hash joins, by open addressing with linear probing.

A *key* says how to read some values from a row. It is an int64 array (values, 3). For each value it has the column to
read, or -1; the constant to use in place of column -1; and a bit pattern that counts as 0, which for a float is that of
-0.0. So -0.0 equals 0.0, and a table always stores 0.0. Most kernels take two keys: `key` for the incoming rows, and
`table_key` for the table's.

`slots` is the hash table. Its length is a power of two, and each slot holds a row's number plus 1, or 0 if it is empty.
An index also has `links`, (rows, 2), which chains the rows with equal keys in the order that they came: for each row
the next one, and for the first of a chain also the last. Every array must be contiguous.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.jit import as_int64, lean_kernel, mixed, subroutine
from compgen_scl.engine.jit.primitives import Pointer, expect_short_loops, pointer_to
from compgen_scl.engine.values.arrays import Array

CHUNK = 8192
"""Rows go through a plan this many at a time, so that a wide join stays in the processor's cache."""
ABSENT = -1
LINK_FIELDS = 2
_NEXT, _LAST = range(LINK_FIELDS)
KEY_FIELDS = 3
_COLUMN, _CONSTANT, _ZERO_BITS = range(KEY_FIELDS)


class KeyedRows(NamedTuple):
    """Some rows, and the key that reads them."""

    rows: Pointer
    width: int
    key: Pointer
    values: int


@subroutine
def keyed(rows: Array, key: Array) -> KeyedRows:
    return KeyedRows(pointer_to(rows), rows.shape[1], pointer_to(key), len(key))


@subroutine
def key_value(rows: KeyedRows, row: int, place: int) -> int:
    part = rows.key[KEY_FIELDS * place :]
    value = rows.rows[row * rows.width + part[_COLUMN]] if part[_COLUMN] >= 0 else part[_CONSTANT]
    return 0 if value == part[_ZERO_BITS] else as_int64(value)


@subroutine
def _keys_equal(rows: KeyedRows, row: int, table: KeyedRows, table_row: int) -> bool:
    differences = 0
    for place in range(rows.values):
        differences |= key_value(rows, row, place) ^ key_value(table, table_row, place)
    return not differences


@subroutine
def _first_slot(digest: Any, slots: Array) -> int:
    return as_int64(mixed(digest, 0) >> np.uint64(32)) & (len(slots) - 1)


@subroutine
def _slot(rows: KeyedRows, row: int, table: KeyedRows, slots: Array) -> int:
    """The slot that holds a table row with the same key, or the empty one where that row belongs."""
    digest, entries = np.uint64(1), pointer_to(slots)
    for place in range(rows.values):
        digest = mixed(digest, key_value(rows, row, place))
    slot = _first_slot(digest, slots)
    while entries[slot] and not _keys_equal(rows, row, table, entries[slot] - 1):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@subroutine
def _copy_columns(source: Pointer, columns: Array, target: Pointer) -> None:
    for place in range(len(columns)):
        target[place] = source[pointer_to(columns)[place]]


@lean_kernel
def index_rows(table: Array, first: int, end: int, table_key: Array, slots: Array, links: Array) -> None:
    """Put some rows of a table into its slots. If `links` is not empty, chain the rows with equal keys."""
    expect_short_loops()
    known, entries, chains = keyed(table, table_key), pointer_to(slots), pointer_to(links)
    for row in range(first, end):
        slot = _slot(known, row, known, slots)
        head = entries[slot] - 1 if entries[slot] else row
        entries[slot] = head + 1
        if len(links):
            chains[LINK_FIELDS * row + _NEXT] = ABSENT
            if head != row:
                chains[LINK_FIELDS * chains[LINK_FIELDS * head + _LAST] + _NEXT] = row
            chains[LINK_FIELDS * head + _LAST] = row


@lean_kernel
def intern(
    rows: Array, key: Array, left: int, right: int, table: Array, size: int, slots: Array, first_gate: int, terms: Array
) -> int:
    """Append the rows that the table does not have yet, and give its new size. The table must have room for all.

    If `terms` is empty, new rows get the node ONE. Otherwise they get the gates from `first_gate` on, and `terms`,
    which is (rows, 3), receives a term for every incoming row: the gate of its table row, and the nodes in its columns
    `left` and `right`. A column of -1 stands for ONE.
    """
    expect_short_loops()
    given, cells, entries, node = keyed(rows, key), pointer_to(table), pointer_to(slots), len(key)
    for row in range(len(rows)):
        # The row is first written after the table's last. It stays there only if it is new.
        new, digest = cells[size * table.shape[1] :], np.uint64(1)
        for place in range(node):
            new[place] = key_value(given, row, place)
            digest = mixed(digest, new[place])
        slot, own = _first_slot(digest, slots), new
        while entries[slot]:
            own, differences = cells[(entries[slot] - 1) * table.shape[1] :], 0
            for place in range(node):
                differences |= own[place] ^ new[place]
            if not differences:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if not entries[slot]:
            own, new[node] = new, first_gate if len(terms) else ONE
            entries[slot], size, first_gate = size + 1, size + 1, first_gate + 1
        if len(terms):
            term, factors = pointer_to(terms)[3 * row :], given.rows[row * given.width :]
            term[0] = own[node]
            term[1], term[2] = factors[left] if left >= 0 else ONE, factors[right] if right >= 0 else ONE
    return size


@lean_kernel
def find(rows: Array, key: Array, table: Array, table_key: Array, slots: Array, found: Array) -> None:
    """Write into `found`, for each row, the number of the first table row with the same key, or ABSENT."""
    expect_short_loops()
    given, known = keyed(rows, key), keyed(table, table_key)
    for row in range(len(rows)):
        pointer_to(found)[row] = pointer_to(slots)[_slot(given, row, known, slots)] - 1


@lean_kernel
def select(table: Array, first: int, end: int, key: Array, table_key: Array, taken: Array, selected: Array) -> int:
    """Copy the columns `taken` of the rows that match the key's constants into `selected`, and give their number."""
    expect_short_loops()
    wanted, known, count = keyed(table, key), keyed(table, table_key), 0
    for row in range(first, end):
        if _keys_equal(wanted, row, known, row):
            _copy_columns(known.rows[row * known.width :], taken, pointer_to(selected)[count * selected.shape[1] :])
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
    expect_short_loops()
    given, known, count = keyed(rows, key), keyed(table, table_key), 0
    while row < len(rows):
        if match == ABSENT:
            match = pointer_to(slots)[_slot(given, row, known, slots)] - 1
        while ABSENT < match < end:
            if count == len(pairs):
                return count, row, match
            pair = pointer_to(pairs)[count * pairs.shape[1] :]
            _copy_columns(given.rows[row * given.width :], kept, pair)
            _copy_columns(known.rows[match * known.width :], taken, pair[len(kept) :])
            match = ABSENT if first_match_only else as_int64(pointer_to(links)[LINK_FIELDS * match + _NEXT])
            count += 1
        row, match = row + 1, ABSENT
    return count, row, match
