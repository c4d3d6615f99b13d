"""Put a sample's facts in a standard order, so that samples which differ only in their order share a grounding.

Sorting would do, but for the names that `renaming.py` has numbered by first appearance. So those are numbered again, by
*colour refinement*. All names start with one colour. In each pass a name takes a new one, which is a hash of the facts
that it appears in, with the other names there replaced by their colours. In `link(#0, #1), link(#2, #0), start(#2)`,
one pass tells the three apart, whatever their numbers were.

Names that end with equal colours keep their order. Two such samples may then be grounded separately, which costs only
time. The order depends on the sample alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, INDEPENDENT, RELATION, VALUES
from compgen_scl.engine.grounding.sorting import sorted_order
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import Scalar

FEWEST_FACTS = 100
"""A smaller sample is grounded in about the time that it takes to order it."""
_MOST_PASSES = 32


def in_standard_order(table: Array, lengths: Sequence[int], is_name: Array) -> tuple[Array, list[Array]]:
    """Reorder the facts of some encoded samples, which `table` has one after another. It may be overwritten.

    `is_name` marks the cells that have been renamed. Give the new table and, for each sample, the position that each of
    its uncertain facts had among those of the sample as it was given.
    """
    bounds = [0, *accumulate(lengths)]
    for start, end in pairwise(bounds) if is_name.any() else ():
        _renumber(table[start:end], is_name[start:end])
    samples, is_uncertain = np.arange(len(lengths)).repeat(lengths), table[:, GROUP] != CERTAIN
    order = sorted_order([samples, table[:, RELATION], *table[:, VALUES:].T, np.minimum(table[:, GROUP], 0)])
    table, before = table.take(order, axis=0), np.append(0, is_uncertain.cumsum())
    origins = (before[order] - before[bounds][samples])[is_uncertain[order]]

    # A sample's groups are numbered again, in the order of their first members.
    [members] = (table[:, GROUP] > INDEPENDENT).nonzero()
    groups = Table((Scalar.i64, Scalar.i64))
    numbers = groups.number(np.column_stack([samples[members], table[members, GROUP]]))
    table[members, GROUP] = numbers - groups.rows[:, 0].searchsorted(np.arange(len(lengths)))[samples[members]]
    return table, [origins[start:end] for start, end in pairwise(before[bounds].tolist())]


def _renumber(table: Array, is_name: Array) -> None:
    if len(names := table[is_name]):
        first = names.min()
        table[is_name] = first + _ranks(_colours(table, is_name, names - first))[names - first]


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
