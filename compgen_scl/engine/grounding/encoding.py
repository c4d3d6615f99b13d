"""Check the facts that Python gives, and encode them.

A sample becomes the bytes of a table of 64-bit integers, with a row for each fact: its relation, its group label
and its values. Tables can be joined and filtered as they are, and equal samples have equal bytes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.grounding.symbols import NATIVE, Symbols
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.facts import Fact, Sample, columns_of
from compgen_scl.engine.values.types import BOUNDS, FLOAT, Scalar

RELATION, GROUP, VALUES = 0, 1, 2
CERTAIN, INDEPENDENT = -2, -1
"""The group labels of facts that are in no exclusive group. A group's own label is 0 or more."""

_PYTHON_TYPES = dict.fromkeys(NATIVE, int) | dict.fromkeys(FLOAT, float) | {Scalar.bool: bool, Scalar.String: str}


class Encoder:
    def __init__(self, program: Program, symbols: Symbols) -> None:
        self.program, self._symbols = program, symbols
        self.relations = list(program.types)
        self.numbers = {relation: number for number, relation in enumerate(self.relations)}
        self.width = VALUES + max(map(len, program.types.values()), default=0)

    def table(self, relation: str, rows: Sequence[Any], group_labels: Array | int) -> Array:
        table = np.zeros((len(rows), self.width), np.int64)
        if not self._encode_plain(relation, rows, table[:, VALUES:]):
            checked = [self.program.row(relation, row) for row in rows]
            self._symbols.encode_rows(checked, self.program.types[relation], table[:, VALUES:])
        table[:, RELATION], table[:, GROUP] = self.numbers[relation], group_labels
        return table

    def labels(self, relation: str, groups: Array) -> Array:
        """Group labels that no other relation has, for groups that are numbered from 0, with -1 for none."""
        return np.where(groups < 0, INDEPENDENT, groups * len(self.numbers) + self.numbers[relation])

    def split(self, table: Array, lengths: Sequence[int]) -> list[bytes]:
        data, size = table.tobytes(), 8 * table.shape[1]
        return [data[start * size : end * size] for start, end in pairwise(accumulate(lengths, initial=0))]

    def joined(self, samples: Sequence[bytes]) -> tuple[Array, list[int]]:
        """The inverse of `split`."""
        table = np.frombuffer(bytearray().join(samples), np.int64).reshape(-1, self.width)
        return table, [len(sample) // (8 * self.width) for sample in samples]

    def samples(self, samples: Sequence[Sample]) -> list[bytes]:
        places: dict[str, list[int]] = defaultdict(list)
        facts = [fact for sample in samples for fact in (*sample.certain, *sample.uncertain)]
        for place, (relation, _) in enumerate(facts):
            places[relation].append(place)
        self.program.pending_warnings.issue(passed=places)
        table = np.empty((len(facts), self.width), np.int64)
        for relation, own in places.items():
            table[own] = self.table(relation, [facts[place][1] for place in own], CERTAIN)
        table[:, GROUP] = list(chain.from_iterable(map(_group_labels, samples)))
        return self.split(table, [len(sample.certain) + len(sample.uncertain) for sample in samples])

    def wanted(self, relation: str, samples: Sequence[Sequence[Any]]) -> list[bytes]:
        """Each sample's rows. A first column holds 0, or -1 for a row that the relation's types cannot hold."""
        rows, types = list(chain.from_iterable(samples)), self.program.columns(relation)
        table = np.zeros((len(rows), 1 + len(types)), np.int64)
        if not self._encode_plain(relation, rows, table[:, 1:]):
            checked = [self.program.wanted_row(relation, row) for row in rows]
            possible = np.array([row is not None for row in checked], bool)
            values = np.zeros((possible.sum(), len(types)), np.int64)
            self._symbols.encode_rows([row for row in checked if row is not None], types, values)
            table[possible, 1:], table[~possible] = values, -1
        return self.split(table, list(map(len, samples)))

    def facts(self, sample: bytes) -> Iterator[tuple[Fact, int]]:
        """Yield each fact of the sample with its group label, which says whether it is certain or in which group."""
        for row in self.joined([sample])[0]:
            relation = self.relations[row[RELATION]]
            [values] = self._symbols.decode_rows(row[None, VALUES:], self.program.types[relation])
            yield (relation, values), int(row[GROUP])

    def uncertain_facts(self, sample: bytes) -> list[Fact]:
        return [fact for fact, label in self.facts(sample) if label != CERTAIN]

    def keeping(self, sample: bytes, kept: Array) -> bytes:
        """The sample with only some of its uncertain facts."""
        table, _ = self.joined([sample])
        stays = table[:, GROUP] == CERTAIN
        stays[~stays] = kept
        return table[stays].tobytes()

    def _encode_plain(self, relation: str, rows: Sequence[Any], into: Array) -> bool:
        """Encode rows a column at a time, if all are tuples of just the right Python types. Give whether they are."""
        types, shapes = self.program.columns(relation), set(map(type, rows))
        if shapes == {tuple} and set(map(len, rows)) != {len(types)}:
            return False
        columns: Sequence[Sequence[Any]] = columns_of(rows, len(types)) if shapes == {tuple} else [rows]
        if len(columns) != len(types):
            return False
        for place, (values, scalar) in enumerate(zip(columns, types, strict=True)):
            if set(map(type, values)) != {_PYTHON_TYPES.get(scalar)}:
                return False
            if scalar in BOUNDS and not BOUNDS[scalar][0] <= min(values) <= max(values) <= BOUNDS[scalar][1]:
                return False
            into[:, place] = self._symbols.encode(values, scalar)
            if scalar in FLOAT and not _fit_floats(into[:, place].view(np.float64), scalar):
                return False
        return True


def _fit_floats(column: Array, scalar: Scalar) -> bool:
    if scalar is Scalar.f32:
        with np.errstate(over="ignore"):
            column[:] = column.astype(np.float32)
    return not np.isnan(column).any()


def _group_labels(sample: Sample) -> list[int]:
    group_labels = [INDEPENDENT] * len(sample.uncertain)
    for group, members in enumerate(sample.groups):
        for position in members:
            if not 0 <= position < len(group_labels) or group_labels[position] not in (INDEPENDENT, group):
                problem = f"the exclusive group {members} names a fact that is missing, or is in another group"
                raise new_error(problem, "List each fact's position at most once.")
            group_labels[position] = group
    return [CERTAIN] * len(sample.certain) + group_labels
