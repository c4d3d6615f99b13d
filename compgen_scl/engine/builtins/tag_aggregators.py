"""The aggregators that read their elements' tags. They run once the relation that they read has been evaluated.

An element's weight is its probability, e to the minus its cost, or 1 under a provenance that has neither.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from compgen_scl.engine.builtins.aggregators import KEYS, VALUES, Aggregator, Element, Listing, weighted_mean
from compgen_scl.engine.values.arrays import Array, Tags, exponential
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import FLOAT, Scalar


@dataclass(frozen=True, kw_only=True)
class Ranking(Aggregator):
    """An aggregator that orders the elements by weight, and keeps their tags. Ties stay in the order of their rows."""

    keep: Callable[[Array, Any], Array]
    """From a group's log weights and the parameter, the positions to keep, in order."""
    reads_tags: bool = True


@dataclass(frozen=True, kw_only=True)
class Sampler(Aggregator):
    """An aggregator that draws k times with replacement, and keeps the tags. A group of at most k is kept whole."""

    is_weighted: bool
    parameter: Any = 1
    reads_tags: bool = True

    def draw(self, log_weights: Array, generator: Generator) -> Array:
        if len(log_weights) <= self.parameter:
            return np.arange(len(log_weights))
        weights = np.exp(log_weights - log_weights.max()) if self.is_weighted else np.ones(len(log_weights))
        return np.flatnonzero(generator.multinomial(self.parameter, weights / weights.sum()))


@dataclass(frozen=True, kw_only=True)
class Reweighting(Aggregator):
    """An aggregator that makes the elements a new exclusive group, with tags in proportion to a score of each."""

    score: Callable[[Tags], Tags]
    reads_tags: bool = True


@dataclass(frozen=True, kw_only=True)
class Weighted(Listing):
    """An aggregator that runs on the result of `WEIGHING`, so that each element's first key is its weight."""


WEIGHING = Aggregator((Scalar.f64, KEYS, VALUES), reads_tags=True)


def _ranked(log_weights: Array, descending: bool) -> Array:
    return np.argsort(-log_weights if descending else log_weights, kind="stable")


def _top(log_weights: Array, k: int) -> Array:
    return _ranked(log_weights, descending=True)[:k]


def _weighted_sum(elements: Sequence[Element], _: None) -> list[Row]:
    return [(sum((keys[0] * values[0] for keys, values in elements), 0.0),)]


def _weighted_average(elements: Sequence[Element], _: None) -> list[Row]:
    weights = [keys[0] for keys, _ in elements]
    return [(weighted_mean([values[0] for _, values in elements], weights),)] if any(weights) else []


TAG_AGGREGATORS: dict[str, Aggregator] = {
    "top": Ranking((VALUES,), keep=_top, parameter=1),
    "unique": Ranking((VALUES,), keep=lambda log_weights, _: _top(log_weights, 1)),
    "rank": Ranking((Scalar.usize, VALUES), keep=_ranked, parameter=True),
    "categorical": Sampler((VALUES,), is_weighted=True),
    "uniform": Sampler((VALUES,), is_weighted=False),
    "normalize": Reweighting((VALUES,), score=lambda weights: weights),
    "softmax": Reweighting((VALUES,), score=exponential),
    "weighted_sum": Weighted((VALUES,), FLOAT, results=_weighted_sum),
    "weighted_avg": Weighted((VALUES,), FLOAT, results=_weighted_average),
}
