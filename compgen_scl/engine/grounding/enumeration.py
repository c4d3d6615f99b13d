"""Ground the aggregates whose results are computed in Python.

We take a group's elements one by one, and keep a node for each *state* that the elements so far could leave. For a
`Fold` the state is the running total, so this is dynamic programming. For a `Listing` it is the subset of elements that
hold, so n uncertain elements give 2^n states.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import groupby, pairwise, product
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.program import Aggregation
from compgen_scl.engine.builtins.aggregators import Combination, Element, Fold, Listing
from compgen_scl.engine.circuit.circuit import ONE, ZERO, Term
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.overflow import overflow_error
from compgen_scl.engine.grounding.possibility import possible
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import LimitExceeded
from compgen_scl.engine.values.types import Overflow, Scalar, Undefined, coerce

Members = Sequence[tuple[Element, int]]
"""The elements of one group, each with its node."""


def check_size(size: int, database: Database) -> None:
    if size > database.schedule.program.limits.circuit:
        raise LimitExceeded("circuit", "has too many possible results", "Aggregate over fewer uncertain facts")


class SubsetEnumeration:
    def __init__(self, aggregation: Aggregation, database: Database, samples: Array) -> None:
        """`samples` has the sample of each group."""
        self._aggregation, self._database, self._circuit = aggregation, database, database.circuit
        self._samples = samples

    def results(self, elements: Sequence[Row], nodes: Sequence[int], bounds: Sequence[int]) -> Array:
        """Give rows of a group's number, a result and its node. Group g has the elements from `bounds[g]` on."""
        aggregation, tables, keys = self._aggregation, self._database.tables, self._aggregation.keys
        grouping = len(tables[aggregation.groups].types) if aggregation.groups else 1 + aggregation.shared
        members = [((row[:keys], row[keys:]), node) for row, node in zip(elements, nodes, strict=True)]
        types, found = tables[aggregation.result].types[grouping:], []
        overflows: list[tuple[int, int, Overflow]] = []
        joins_strings = isinstance(aggregation.aggregator.parameter, str)
        for group, (start, end) in enumerate(pairwise(bounds)):
            for result, node in self._results_of_group(members[start:end]):
                if joins_strings:
                    self._database.count_text(self._database.symbols.encode(result, Scalar.String)[:, None], types)
                try:
                    found.append((group, *map(coerce, result, types), node))
                except Overflow as overflow:
                    overflows.append((group, node, overflow.with_traceback(None)))
                except Undefined:
                    continue
        if overflows:
            self._refuse_if_possible(overflows, types[-1])
        rows = np.empty((len(found), len(types) + 2), np.int64)
        self._database.symbols.encode_rows(found, (Scalar.i64, *types, Scalar.i64), rows)
        return rows

    def _refuse_if_possible(self, overflows: Sequence[tuple[int, int, Overflow]], type: Scalar) -> None:
        """Report an overflow only if its result holds in some world. A sum of exclusive elements does not."""
        groups, nodes = np.array([overflow[:2] for overflow in overflows], np.int64).T
        is_possible = np.ones(len(nodes), bool)
        with suppress(LimitExceeded):
            is_possible = possible(self._database, self._samples[groups], nodes)
        if is_possible.any():
            subject = f"this `{self._aggregation.name}`"
            raise overflow_error(subject, overflows[int(is_possible.argmax())][2], type, self._aggregation.span)

    def _results_of_group(self, members: Members) -> Iterator[tuple[Row, int]]:
        match aggregator := self._aggregation.aggregator:
            case Fold() if self._database.schedule.semantics.distributive:
                totals = self._reachable_states(
                    members, aggregator.initial, lambda total, element: aggregator.step(total, element[1])
                )
                yield from (((total,), node) for total, node in totals.items())
            case Fold():
                for subset, node in self._subsets(members):
                    yield (reduce(aggregator.step, (values for _, values in subset), aggregator.initial),), node
            case Combination():
                for picked in self._combinations(members):
                    self._check_length(picked, aggregator.parameter)
                    elements = [element for element, _ in picked]
                    node = self._circuit.all_of(node for _, node in picked)
                    yield from ((result, node) for result in aggregator.results(elements, aggregator.parameter))
            case Listing():
                self._check_length(members, aggregator.parameter)
                for subset, node in self._subsets(members):
                    yield from ((result, node) for result in aggregator.results(subset, aggregator.parameter))

    def _combinations(self, members: Members) -> Iterator[Members]:
        by_key = [list(same_key) for _, same_key in groupby(members, lambda member: member[0][0] or member)]
        check_size(math.prod(map(len, by_key)) * len(by_key), self._database)
        return product(*by_key)

    def _subsets(self, members: Members) -> Iterator[tuple[list[Element], int]]:
        certain = [element for element, node in members if node == ONE]
        uncertain = [member for member in members if member[1] != ONE]
        check_size(len(members) << len(uncertain) if uncertain else 0, self._database)
        for subset, node in self._reachable_states(uncertain, (), lambda subset, element: (*subset, element)).items():
            yield sorted([*certain, *subset]), node

    def _reachable_states(self, members: Members, initial: Any, step: Callable[[Any, Element], Any]) -> dict[Any, int]:
        """Give a node for each state that `step` can reach from `initial`, when each element holds or does not."""
        circuit, states = self._circuit, {initial: ONE}
        certain = [*(place for place, (_, present) in enumerate(members) if present == ONE), len(members)]
        for place, (element, present) in enumerate(members):
            # Until the next certain element every state stays, and takes two terms a step. So we can refuse early.
            check_size(circuit.size + 2 * len(states) * (certain[bisect_left(certain, place)] - place), self._database)
            absent = circuit.negate(present)
            ways: dict[Any, list[Term]] = defaultdict(list)
            for state, node in states.items():
                ways[step(state, element)].append((node, present))
                if absent != ZERO:
                    ways[state].append((node, absent))
            states = {state: circuit.sum_of(way) if way[1:] else circuit.both(*way[0]) for state, way in ways.items()}
        return states

    def _check_length(self, members: Members, separator: object) -> None:
        limits = self._database.schedule.program.limits
        if isinstance(separator, str):
            length = sum(len(values[0]) + len(separator) for (_, values), _ in members) - len(separator)
            if length > limits.string:
                raise limits.exceeded("string", "this string grows too long", self._aggregation.span)
