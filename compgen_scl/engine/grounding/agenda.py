"""Choose which recursive rules to run in a round: those whose delta atom may match a new row.

Without this, a long chain of rules would cost its number of rules in each of as many rounds.
"""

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
"""Up to this many similar rules, it is quicker to run them all than to look them up by their constants."""


class Agenda:
    def __init__(self, rules: Sequence[RuleGrounder], symbols: Symbols) -> None:
        self._rules = rules
        by_shape: dict[tuple[str, tuple[int, ...]], dict[int, Term]] = defaultdict(dict)
        for number, rule in enumerate(rules):
            assert rule.delta is not None
            atom = rule.clause.body[rule.delta]
            columns = tuple(column for column, term in enumerate(atom.operands) if isinstance(term, Literal))
            by_shape[rule.atoms[rule.delta], columns][number] = atom
        self._always_due: dict[str, list[int]] = defaultdict(list)
        self._lookups: dict[str, list[_RulesByConstants]] = defaultdict(list)
        for (relation, columns), atoms in by_shape.items():
            if columns and len(atoms) > _FEW_RULES:
                self._lookups[relation].append(_RulesByConstants(atoms, columns, symbols))
            else:
                self._always_due[relation] += atoms

    def due(self, grown: Iterable[str], tables: Mapping[str, Table]) -> list[RuleGrounder]:
        """Give the rules that may match a new row of the relations that have grown, in the program's order."""
        numbers: list[int] = []
        for relation in grown:
            numbers += self._always_due[relation]
            for lookup in self._lookups[relation]:
                table = tables[relation]
                numbers += lookup.matching(table.rows[table.delta_start : table.delta_end])
        return [self._rules[number] for number in sorted(numbers)]


class _RulesByConstants:
    """An index of the rules whose delta atoms have constants in the same columns, as `at(7, x)` and `at(8, x)` do."""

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
        """Give the numbers of the rules whose constants some of these rows have."""
        found = np.unique(self._constants.find(rows, self._key)).tolist()
        return [number for row in found for number in self._rules.get(row, ())]
