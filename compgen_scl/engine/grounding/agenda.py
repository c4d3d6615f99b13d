"""Which rules of a recursion have new rows to read, so that a round's cost does not grow with the number of rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.grounding.rules import RuleGrounder
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import Table, key_of
from compgen_scl.engine.syntax.tree import Literal, Term
from compgen_scl.engine.values.arrays import Array

_FEW_RULES = 8
"""Up to this many rules are sooner tried than looked up."""


class Agenda:
    def __init__(self, rules: Sequence[RuleGrounder], symbols: Symbols) -> None:
        self._rules = rules
        alike: dict[tuple[str, tuple[int, ...]], dict[int, Term]] = defaultdict(dict)
        for number, rule in enumerate(rules):
            assert rule.delta is not None
            atom = rule.clause.body[rule.delta]
            columns = tuple(column for column, term in enumerate(atom.operands) if isinstance(term, Literal))
            alike[rule.atoms[rule.delta], columns][number] = atom
        self._readers: dict[str, list[int]] = defaultdict(list)
        self._lookups: dict[str, list[_Lookup]] = defaultdict(list)
        for (relation, columns), atoms in alike.items():
            if columns and len(atoms) > _FEW_RULES:
                self._lookups[relation].append(_Lookup(atoms, columns, symbols))
            else:
                self._readers[relation] += atoms

    def due(self, grown: Iterable[str], tables: Mapping[str, Table]) -> list[RuleGrounder]:
        """The rules that may match a new row of the relations that have grown, in their own order."""
        numbers: list[int] = []
        for relation in grown:
            numbers += self._readers[relation]
            for lookup in self._lookups[relation]:
                table = tables[relation]
                numbers += lookup.matching(table.rows[table.newest : table.end])
        return [self._rules[number] for number in sorted(numbers)]


class _Lookup:
    """Rules whose recursive atoms have constants in the same columns, such as `at(7, x)`, found by those constants."""

    def __init__(self, atoms: Mapping[int, Term], columns: Sequence[int], symbols: Symbols) -> None:
        types = [types_of(next(iter(atoms.values())))[column] for column in columns]
        self._key = key_of((1 + column, 0, type) for column, type in zip(columns, types, strict=True))
        self._constants, self._rules = Table(tuple(types)), defaultdict[int, list[int]](list)
        rows = np.empty((len(atoms), len(columns)), np.int64)
        constants = [
            tuple(term.value for term in atom.operands if isinstance(term, Literal)) for atom in atoms.values()
        ]
        symbols.encode_rows(constants, types, rows)
        for number, row in zip(atoms, self._constants.number(rows).tolist(), strict=True):
            self._rules[row].append(number)

    def matching(self, rows: Array) -> list[int]:
        found = np.unique(self._constants.find(rows, self._key)).tolist()
        return [number for row in found for number in self._rules.get(row, ())]
