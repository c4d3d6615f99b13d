"""The rows of a relation while a batch is grounded, with hash indexes for joins. `hashing.py` explains keys."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import OR
from compgen_scl.engine.grounding import hashing
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.syntax.tree import Literal, Term, Variable
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import FLOAT, Scalar

NO_COLUMN = -1

_FEWEST_SLOTS = 512
_NEGATIVE_ZERO = -(2**63)
_NO_TERMS = np.empty((0, 3), np.int32)
_NO_LINKS = np.empty((0, hashing.LINK_FIELDS), np.int32)
_NO_SLOTS = np.zeros(1, np.int32)


def key_of(parts: Iterable[tuple[int, int, Scalar | None]]) -> Array:
    """Build a key. Each part is a column, a constant to use if that column is NO_COLUMN, and the value's type."""
    rows = [(column, constant, _NEGATIVE_ZERO * (type in FLOAT)) for column, constant, type in parts]
    return np.array(rows, np.int64).reshape(-1, hashing.KEY_FIELDS)


def terms_key(terms: Iterable[Term], columns: Sequence[str], symbols: Symbols) -> Array:
    """The key that reads the values of some variables and literals, from rows whose variables are `columns`."""

    def part(term: Term) -> tuple[int, int, Scalar | None]:
        if isinstance(term, Variable):
            return columns.index(term.name), 0, term.type
        if isinstance(term, Literal) and term.type:
            return NO_COLUMN, symbols.encode_one(term.value, term.type), term.type
        return NO_COLUMN, 0, None  # The sample, in a relation that does not vary.

    return key_of(map(part, terms))


def bits_key(terms: Iterable[Term], columns: Sequence[str], symbols: Symbols) -> Array:
    """Like `terms_key`, but -0.0 and 0.0 are different, as they can be within an expression."""
    key = terms_key(terms, columns, symbols)
    key[:, 2] = 0
    return key


@lru_cache(maxsize=4096)
def columns_key(types: tuple[Scalar, ...], columns: Sequence[int]) -> Array:
    """The key that reads some columns of a table with these types."""
    return key_of((column, 0, types[column]) for column in columns)


def _slots_for(rows: int) -> Array:
    return np.zeros(max(_FEWEST_SLOTS, 1 << (3 * rows).bit_length()), np.int32)


def _positions(rows: Array, key: Array, table: Array, table_key: Array, slots: Array) -> Array:
    found = np.empty(len(rows), np.int64)
    hashing.find(np.ascontiguousarray(rows), key, table, table_key, slots, found)
    return found


class Index:
    """A hash index that finds a table's rows by their values in some columns."""

    def __init__(self, key: Array) -> None:
        self.key, self.slots, self.links, self.size = key, _NO_SLOTS, _NO_LINKS, 0

    def cover(self, rows: Array, size: int, room: int = 0) -> Index:
        """Extend the index to the first `size` rows of the table, with room for at least so many."""
        if max(size, room) > len(self.links):
            self.slots, self.size = _slots_for(max(size, room * 2 // 3)), 0
            self.links = np.empty((len(self.slots) // 2, hashing.LINK_FIELDS), np.int32)
        if size > self.size:
            hashing.index_rows(rows, self.size, size, self.key, self.slots, self.links)
            self.size = size
        return self

    def find(self, rows: Array, key: Array, table: Array) -> Array:
        """Give the position of each row's first match in the table, or ABSENT."""
        return _positions(rows, key, table, self.key, self.slots)

    def pairs(
        self,
        rows: Array,
        key: Array,
        kept: Array,
        table: Array,
        end: int,
        taken: Array,
        width: int,
        first_match_only: bool = False,
    ) -> Iterator[Array]:
        """Join rows with the table, as `hashing.join` does. Each chunk that is yielded overwrites the one before."""
        buffer, row, match = np.empty((min(hashing.CHUNK, len(rows) * end), width), np.int64), 0, hashing.ABSENT
        rows = np.ascontiguousarray(rows)
        while row < len(rows):
            made, row, match = hashing.join(
                rows,
                row,
                match,
                key,
                kept,
                table,
                end,
                self.key,
                self.slots,
                self.links,
                taken,
                first_match_only,
                buffer,
            )
            if made:
                yield buffer[:made]


class Table:
    """A set of rows of int64, in the order that they were derived. After its values, each row has its circuit node.

    For semi-naive evaluation the rows fall into three parts. Those before `delta_start` are old. Those from there to
    `delta_end` are the *delta*, which the last round found. The rest were found in the current round, and rules do not
    see them until `end_round`.
    """

    def __init__(self, types: tuple[Scalar, ...]) -> None:
        self.types, self.key = types, columns_key(types, range(len(types)))
        self.buffer, self.slots = np.empty((0, len(types) + 1), np.int64), _NO_SLOTS
        self.size = self.delta_end = self.delta_start = 0
        self._indexes: dict[tuple[int, ...], Index] = {}
        self._sample_sizes_so_far: tuple[int, Array] | None = None
        """How many rows `sample_sizes` has counted, and its result for them."""

    @property
    def rows(self) -> Array:
        return self.buffer[: self.size]

    @property
    def nodes(self) -> Array:
        return self.buffer[: self.size, -1]

    def end_round(self) -> bool:
        """Make the rows of the current round the new delta, and give whether there are any."""
        self.delta_start, self.delta_end = self.delta_end, self.size
        return self.delta_start < self.delta_end

    def sample_sizes(self, samples: int, only_delta: bool) -> Array:
        """(samples,): how many rows each sample has, of all that rules see or of the delta alone."""
        if only_delta:
            return np.bincount(self.buffer[self.delta_start : self.delta_end, 0], minlength=samples)
        start, counts = self._sample_sizes_so_far or (0, np.zeros(samples, np.int64))
        if start < self.delta_end:
            counts = counts + np.bincount(self.buffer[start : self.delta_end, 0], minlength=samples)
            self._sample_sizes_so_far = self.delta_end, counts
        return counts

    def add(self, rows: Array, key: Array | None = None) -> None:
        """Add certain rows. Their values are in their first columns, unless `key` says where they are."""
        self._intern(rows, key, NO_COLUMN, NO_COLUMN, 0, _NO_TERMS)

    def derive(
        self, rows: Array, key: Array | None, left: int, right: int, circuit: CircuitBuilder, kind: int = OR
    ) -> Array:
        """Add uncertain rows, and give the gate of each. A new row gets a new gate.

        Each incoming row adds a term to its gate: the product of the nodes in its columns `left` and `right`.
        """
        terms, size = np.empty((len(rows), 3), np.int32), self.size
        self._intern(rows, key, left, right, circuit.nodes, terms)
        circuit.gates(self.size - size, kind)
        circuit.add_terms(terms)
        return terms[:, 0]

    def number(self, rows: Array, key: Array | None = None, first: int | None = None) -> Array:
        """Add rows, and give each a number that it shares with the rows equal to it.

        New rows are numbered consecutively, from `first` or else from the table's size. The numbers are kept in the
        column of nodes, so such a table is of no use as a relation.
        """
        terms = np.empty((len(rows), 3), np.int32)
        self._intern(rows, key, NO_COLUMN, NO_COLUMN, self.size if first is None else first, terms)
        return terms[:, 0]

    def find(self, rows: Array, key: Array | None = None) -> Array:
        """Give the position of each row in the table, or ABSENT."""
        return _positions(rows, self.key if key is None else key, self.buffer, self.key, self.slots)

    def nodes_of(self, rows: Array, key: Array | None, absent: int) -> Array:
        """Give the node of each row, or `absent` for a row that the table lacks."""
        found = self.find(rows, key)
        return np.where(found == hashing.ABSENT, absent, self.nodes[found] if self.size else absent)

    def index(self, columns: tuple[int, ...], room: int = 0) -> Index:
        """Give an index on some columns, which covers all the rows that rules see."""
        if columns not in self._indexes:
            self._indexes[columns] = Index(columns_key(self.types, columns))
        return self._indexes[columns].cover(self.buffer, self.delta_end, room)

    def reserve(self, more: int) -> None:
        """Make room for so many more rows."""
        if self.size + more > len(self.buffer):
            old, self.slots = self.rows, _slots_for(self.size + more)
            self.buffer = np.empty((len(self.slots) // 2, old.shape[1]), np.int64)
            if self.size:
                self.buffer[: self.size] = old
                hashing.index_rows(self.buffer, 0, self.size, self.key, self.slots, _NO_LINKS)

    def _intern(self, rows: Array, key: Array | None, left: int, right: int, first_gate: int, terms: Array) -> None:
        self.reserve(len(rows))
        key = self.key if key is None else key
        self.size = hashing.intern(
            np.ascontiguousarray(rows), key, left, right, self.buffer, self.size, self.slots, first_gate, terms
        )
