"""A relation's rows while a program is grounded."""

from __future__ import annotations

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from compgen_scl.engine.facts import Row

Index = dict[Any, list[Row]]


class Table:
    __slots__ = ("_indexes", "rows")

    def __init__(self, rows: dict[Row, int]) -> None:
        self.rows = rows
        """Each row that could hold, with the circuit node that says whether it does."""
        self._indexes: dict[tuple[int, ...], Index] = {}

    def index(self, columns: tuple[int, ...]) -> Index:
        """Rows by their values in the columns: a bare value for one column, else a tuple."""
        index = self._indexes.get(columns)
        if index is None:
            index = self._indexes[columns] = {}
            _enter(index, columns, self.rows)
        return index

    def extend(self, fresh: dict[Row, int]) -> None:
        self.rows.update(fresh)
        for columns, index in self._indexes.items():
            _enter(index, columns, fresh)


def _enter(index: Index, columns: tuple[int, ...], rows: Iterable[Row]) -> None:
    key = itemgetter(*columns) if columns else lambda _: ()
    for row in rows:
        index.setdefault(key(row), []).append(row)
