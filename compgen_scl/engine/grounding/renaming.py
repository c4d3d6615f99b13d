"""Replace the names in a sample by numbers, so that samples which differ only in their names share a grounding.

`plan/names.py` finds the columns whose values the program only compares for equality. In those, we number a sample's
values in order of first appearance. Then `likes("ann", "bo")` and `likes("cy", "di")` both become `likes(#0, #1)`.
Values that the program itself mentions are left alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.grounding.canonical import in_standard_order
from compgen_scl.engine.grounding.encoding import RELATION, VALUES, Encoder
from compgen_scl.engine.grounding.hashing import ABSENT
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.plan.names import Domain
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import Scalar

_FIRST_NAME, _LAST_NAME = -(2**62), -(2**61)
"""The range of the new numbers. A domain is not renamed if one of its constants lies in it."""


class OrderedSample(NamedTuple):
    facts: bytes
    origins: Array
    """For each uncertain fact, its position among those of the sample as it was given."""


class Renamer:
    def __init__(self, domains: Sequence[Domain], encoder: Encoder, symbols: Symbols) -> None:
        self._encoder, self._constants = encoder, Table((Scalar.i64, Scalar.i64))
        self._domains = np.full((len(encoder.relations), encoder.width), ABSENT, np.int64)
        for number, domain in enumerate(domains):
            constants = symbols.encode(list(domain.constants), domain.type)
            if not ((constants >= _FIRST_NAME) & (constants < _LAST_NAME)).any():
                self._constants.add(np.column_stack([np.full_like(constants, number), constants]))
                for relation, place in domain.columns:
                    self._domains[encoder.numbers[relation], VALUES + place] = number

    def __call__(self, samples: list[bytes]) -> list[bytes]:
        if (self._domains == ABSENT).all():
            return samples
        table, lengths = self._encoder.joined(samples)
        domains, cells = self._domains[table[:, RELATION]].ravel(), table.reshape(-1)
        places = np.flatnonzero(domains != ABSENT)
        sample_of_cell = np.arange(len(samples)).repeat(lengths)[places // table.shape[1]]
        names = np.column_stack([domains[places], cells[places], sample_of_cell])
        if self._constants.size:
            is_renamed = self._constants.find(names) == ABSENT
            places, sample_of_cell, names = places[is_renamed], sample_of_cell[is_renamed], names[is_renamed]
        distinct = Table((Scalar.i64,) * 3)
        numbers = distinct.number(names)
        firsts = distinct.rows[:, 2].searchsorted(np.arange(len(samples)))
        cells[places] = numbers - firsts[sample_of_cell] + _FIRST_NAME
        return self._encoder.split(table, lengths)

    def reordered(self, renamed: Sequence[bytes]) -> list[OrderedSample]:
        """Give samples that have been renamed with their facts, and their names, in a standard order."""
        table, lengths = self._encoder.joined(renamed)
        is_name = (table >= _FIRST_NAME) & (table < _LAST_NAME)
        if is_name.any():
            is_name &= self._domains[table[:, RELATION]] != ABSENT
        table, origins = in_standard_order(table, lengths, is_name)
        return list(map(OrderedSample, self._encoder.split(table, lengths), origins))
