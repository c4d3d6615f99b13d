"""Put a sample's facts in a standard order, so that samples which differ only in their order share a grounding.

Sorting would do, but for the names that `renaming.py` has numbered by first appearance. So those are numbered again, by
*colour refinement*. All names start with one colour. In each pass a name takes a new one, which is a hash of the facts
that it appears in, with the other names there replaced by their colours. In `link(#0, #1), link(#2, #0), start(#2)`,
one pass tells the three apart, whatever their numbers were.

Names that end with equal colours keep their order. Two such samples may then be grounded separately, which costs only
time. The order depends on the sample alone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, INDEPENDENT, RELATION, VALUES
from compgen_scl.engine.values.arrays import Array

FEWEST_FACTS = 100
"""A smaller sample is grounded in about the time that it takes to order it."""
_MOST_PASSES = 32


class OrderedSample(NamedTuple):
    facts: bytes
    origins: Array
    """For each uncertain fact, its position among those of the sample as it was given."""


def in_standard_order(table: Array, is_name: Array) -> OrderedSample:
    """`table` is one encoded sample, which this overwrites, and `is_name` marks its cells that have been renamed."""
    if is_name.any():
        first = table[is_name].min()
        table[is_name] = first + _ranks(_colours(table, is_name, table[is_name] - first))[table[is_name] - first]
    order = np.lexsort([np.minimum(table[:, GROUP], 0), *table[:, VALUES:].T[::-1], table[:, RELATION]])
    is_uncertain = table[:, GROUP] != CERTAIN
    table, origins = table[order], (is_uncertain.cumsum() - 1)[order][is_uncertain[order]]
    is_grouped = table[:, GROUP] > INDEPENDENT
    _, first_members, groups = np.unique(table[is_grouped, GROUP], return_index=True, return_inverse=True)
    table[is_grouped, GROUP] = first_members[groups]
    return OrderedSample(table.tobytes(), origins)


def _colours(table: Array, is_name: Array, names: Array) -> Array:
    rows, columns = is_name.nonzero()
    places = _scrambled(np.arange(1, 1 + table.shape[1], dtype=np.uint64)) | np.uint64(1)
    plain = np.where(is_name, 0, table)
    plain[:, GROUP] = np.minimum(plain[:, GROUP], 0)
    plain_hashes, places = _scrambled(plain.view(np.uint64) + places).sum(1), places[columns]
    colours, distinct = np.zeros(names.max() + 1, np.uint64), 1
    for _ in range(_MOST_PASSES):
        fact_hashes = plain_hashes.copy()
        np.add.at(fact_hashes, rows, _scrambled(colours[names] + places))
        np.add.at(colours, names, _scrambled(fact_hashes[rows] * places))
        before, distinct = distinct, len(set(colours.tolist()))
        if distinct in (before, len(colours)):
            break
    return colours


def _scrambled(words: Array) -> Array:
    for _ in range(2):
        words = (words ^ (words >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    return words ^ (words >> np.uint64(32))


def _ranks(values: Array) -> Array:
    return values.argsort(kind="stable").argsort()
