"""A relation's rows while a batch is grounded."""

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
    """Each part is a column, the constant that stands in for NO_COLUMN, and a type."""
    rows = [(column, constant, _NEGATIVE_ZERO * (type in FLOAT)) for column, constant, type in parts]
    return np.array(rows, np.int64).reshape(-1, 3)


def terms_key(terms: Iterable[Term], columns: Sequence[str], symbols: Symbols) -> Array:
    """The key that reads some variables, from rows with those columns, and some literals."""

    def part(term: Term) -> tuple[int, int, Scalar | None]:
        if isinstance(term, Variable):
            return columns.index(term.name), 0, term.type
        if isinstance(term, Literal) and term.type:
            return NO_COLUMN, symbols.encode_one(term.value, term.type), term.type
        return NO_COLUMN, 0, None  # The sample, in a relation that does not vary.

    return key_of(map(part, terms))


def bits_key(terms: Iterable[Term], columns: Sequence[str], symbols: Symbols) -> Array:
    """Like `terms_key`, but it tells -0.0 from 0.0, as an expression may."""
    key = terms_key(terms, columns, symbols)
    key[:, 2] = 0
    return key


@lru_cache(maxsize=4096)
def columns_key(types: tuple[Scalar, ...], columns: Sequence[int]) -> Array:
    return key_of((column, 0, types[column]) for column in columns)


def _slots_for(rows: int) -> Array:
    return np.zeros(max(_FEWEST_SLOTS, 1 << (3 * rows).bit_length()), np.int32)


class Index:
    """The rows of a table, chained by their values in some columns."""

    def __init__(self, key: Array) -> None:
        self.key, self.slots, self.links, self._size = key, _NO_SLOTS, _NO_LINKS, 0

    def cover(self, rows: Array, size: int) -> Index:
        if size > len(self.links):
            self.slots, self._size = _slots_for(size), 0
            self.links = np.empty((len(self.slots) // 2, hashing.LINK_FIELDS), np.int32)
        if size > self._size:
            hashing.enter(rows, self._size, size, self.key, self.slots, self.links)
            self._size = size
        return self

    def pairs(
        self, rows: Array, key: Array, kept: Array, table: Array, end: int, taken: Array, width: int, once: bool = False
    ) -> Iterator[Array]:
        """Yield chunks of the `kept` columns of rows beside the `taken` ones of their matches. All use one buffer."""
        buffer, row, match = np.empty((min(hashing.CHUNK, len(rows) * end), width), np.int64), 0, hashing.ABSENT
        while row < len(rows):
            made, row, match = hashing.join(
                rows, row, match, key, kept, table, end, self.key, self.slots, self.links, taken, once, buffer
            )
            if made:
                yield buffer[:made]


class Table:
    """Distinct rows, in the order derived. After its typed columns, each has the node that says whether it holds.

    Rules see only the rows before `end`. Those from `newest` on came in the last round.
    """

    def __init__(self, types: tuple[Scalar, ...]) -> None:
        self.types, self.key = types, columns_key(types, range(len(types)))
        self.buffer, self._slots = np.empty((0, len(types) + 1), np.int64), _NO_SLOTS
        self.size = self.end = self.newest = 0
        self._indexes: dict[tuple[int, ...], Index] = {}
        self._counted: tuple[int, Array] | None = None
        """How many rows `sample_sizes` has gone through, and what it found."""

    @property
    def rows(self) -> Array:
        return self.buffer[: self.size]

    @property
    def nodes(self) -> Array:
        return self.buffer[: self.size, -1]

    def advance(self) -> bool:
        """End a round, and give whether it found any rows."""
        self.newest, self.end = self.end, self.size
        return self.newest < self.end

    def sample_sizes(self, samples: int, only_newest: bool) -> Array:
        """(samples,): how many of the rows that rules see have each sample in their first column."""
        if only_newest:
            return np.bincount(self.buffer[self.newest : self.end, 0], minlength=samples)
        start, counts = self._counted or (0, np.zeros(samples, np.int64))
        if start < self.end:
            counts = counts + np.bincount(self.buffer[start : self.end, 0], minlength=samples)
            self._counted = self.end, counts
        return counts

    def add(self, rows: Array, key: Array | None = None) -> None:
        """Add certain rows. Their values are in their first columns, unless a key says where."""
        self._intern(rows, key, NO_COLUMN, NO_COLUMN, 0, _NO_TERMS)

    def derive(
        self, rows: Array, key: Array | None, left: int, right: int, circuit: CircuitBuilder, kind: int = OR
    ) -> Array:
        """Add rows, and to each one's gate the product of the nodes in two columns. Give those gates."""
        terms, size = np.empty((len(rows), 3), np.int32), self.size
        self._intern(rows, key, left, right, circuit.nodes, terms)
        circuit.gates(self.size - size, kind)
        circuit.add_terms(terms)
        return terms[:, 0]

    def number(self, rows: Array, key: Array | None = None, first: int | None = None) -> Array:
        """Add rows to a table that has no other use, and give the number of each. New ones may start at `first`."""
        terms = np.empty((len(rows), 3), np.int32)
        self._intern(rows, key, NO_COLUMN, NO_COLUMN, self.size if first is None else first, terms)
        return terms[:, 0]

    def find(self, rows: Array, key: Array | None = None) -> Array:
        """The number of each row, or ABSENT."""
        found = np.empty(len(rows), np.int64)
        hashing.find(rows, self.key if key is None else key, self.buffer, self.key, self._slots, found)
        return found

    def nodes_of(self, rows: Array, key: Array | None, absent: int) -> Array:
        found = self.find(rows, key)
        return np.where(found == hashing.ABSENT, absent, self.nodes[found] if self.size else absent)

    def index(self, columns: tuple[int, ...]) -> Index:
        if columns not in self._indexes:
            self._indexes[columns] = Index(columns_key(self.types, columns))
        return self._indexes[columns].cover(self.buffer, self.end)

    def _intern(self, rows: Array, key: Array | None, left: int, right: int, first_gate: int, terms: Array) -> None:
        if self.size + len(rows) > len(self.buffer):
            old, self._slots = self.rows, _slots_for(self.size + len(rows))
            self.buffer = np.empty((len(self._slots) // 2, old.shape[1]), np.int64)
            if self.size:
                self.buffer[: self.size] = old
                hashing.enter(self.buffer, 0, self.size, self.key, self._slots, _NO_LINKS)
        key = self.key if key is None else key
        self.size = hashing.intern(
            rows, key, left, right, self.buffer, self.key, self.size, self._slots, first_gate, terms
        )
