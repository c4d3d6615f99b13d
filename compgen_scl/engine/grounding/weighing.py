"""Ground an aggregation that reads tags: evaluate its elements, and then choose among them or tag them anew."""

from __future__ import annotations

from itertools import pairwise
from zlib import crc32

import numpy as np

from compgen_scl.engine.analysis.program import Aggregation
from compgen_scl.engine.builtins.tag_aggregators import WEIGHING, Ranking, Reweighting, Sampler
from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.grounding.aggregates import enter_results, join_results
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.values.arrays import Array, Tags, as_doubles, is_tensor
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.types import Scalar


def ground_by_weight(aggregation: Aggregation, database: Database) -> None:
    """Fill the table of its result. Like any table's, the rows here start with the sample and end with the node."""
    aggregator, semantics, prefix = aggregation.aggregator, database.schedule.semantics, 1 + aggregation.shared
    rows, tags, log_weights = _possible_elements(aggregation, database)
    if not len(rows):
        return
    groups = Table(database.tables[aggregation.elements].types[:prefix])
    owners = groups.number(rows).astype(np.int64)
    bounds = list(pairwise(owners.searchsorted(np.arange(groups.size + 1)).tolist()))

    if isinstance(aggregator, Reweighting):
        if semantics.tagged and not semantics.costs:
            rows[:, -1] = _new_facts(aggregation, database, rows, owners, _shares(aggregator.score(tags), owners))
    elif isinstance(aggregator, Ranking | Sampler):
        kept = _chosen(aggregator, aggregation, database, [log_weights[start:end] for start, end in bounds])
        places = np.concatenate([start + own for (start, _), own in zip(bounds, kept, strict=True)])
        rows, owners = rows[places], owners[places]
        if Scalar.usize in aggregator.columns:
            rows = np.insert(rows, prefix, np.concatenate([np.arange(len(own)) for own in kept]), axis=1)
    elif aggregator == WEIGHING:
        weights = np.exp(log_weights) if semantics.costs else as_doubles(tags)
        rows = np.insert(rows, prefix, weights.view(np.int64), axis=1)

    if aggregation.groups:
        listed = database.rows(aggregation.groups)
    else:
        listed = np.column_stack([groups.rows[:, :-1], np.full(groups.size, ONE)])
    results = np.column_stack([owners, rows[:, prefix:]])
    enter_results(*join_results(listed, groups.find(listed), results, database), aggregation, database)


def _possible_elements(aggregation: Aggregation, database: Database) -> tuple[Array, Tags, Array]:
    """The elements whose weight is not 0, sorted, with their tags and the logarithms of their weights."""
    rows, semantics = database.rows(aggregation.elements), database.schedule.semantics
    if not len(rows) or not semantics.tagged:
        return rows, np.ones(len(rows)), np.zeros(len(rows))
    tags = database.tags(rows)
    if tags.ndim > 1 or not (tags >= 0).all():
        problem = f"`{aggregation.name}` needs a weight of 0 or more for each row, and this provenance gives others"
        raise new_error(problem, "Have the semiring's `recover` give one probability.", aggregation.span)
    with np.errstate(divide="ignore"):
        log_weights = -as_doubles(tags) if semantics.costs else np.log(as_doubles(tags))
    possible = np.flatnonzero(log_weights > -np.inf)
    return rows[possible], tags[possible], log_weights[possible]


def _chosen(
    aggregator: Ranking | Sampler, aggregation: Aggregation, database: Database, log_weights: list[Array]
) -> list[Array]:
    if isinstance(aggregator, Ranking):
        return [aggregator.keep(own, aggregator.parameter) for own in log_weights]
    # A context gives the same seed all through a run, and its samplers must still differ from each other.
    generator = np.random.default_rng([database.draw_seed(), crc32(aggregation.result.encode())])
    return [aggregator.draw(own, generator) for own in log_weights]


def _shares(scores: Tags, owners: Array) -> Tags:
    """Each score over the total of its group."""
    if not is_tensor(scores):
        return scores / np.bincount(owners, scores)[owners]
    index = scores.long().new_tensor(owners)
    return scores / scores.new_zeros(len(scores)).index_add(0, index, scores)[index]


def _new_facts(aggregation: Aggregation, database: Database, rows: Array, owners: Array, tags: Tags) -> list[int]:
    name = f"{aggregation.name} at {aggregation.span.location}"
    values = database.symbols.decode_rows(rows[:, 1:], database.tables[aggregation.elements].types[1:])
    return [
        database.leaves.add((name, row), tag, aggregation.span, (aggregation.result, owner))
        for row, tag, owner in zip(values, tags, owners.tolist(), strict=True)
    ]
