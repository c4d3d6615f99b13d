"""Ground an aggregation, for all its groups at once. Each possible result gets a node that says when it is the one."""

from __future__ import annotations

import numpy as np

from compgen_scl.engine.analysis.program import Aggregation
from compgen_scl.engine.builtins.aggregators import VALUES, Combination, Extreme, Quantifier, Sum
from compgen_scl.engine.circuit.circuit import ONE, ZERO
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.enumeration import SubsetEnumeration
from compgen_scl.engine.grounding.hashing import ABSENT
from compgen_scl.engine.grounding.possibility import possible
from compgen_scl.engine.grounding.sums import can_add_up, running_sums
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.plan.operators import SAMPLES
from compgen_scl.engine.values.arrays import Array


def ground_aggregation(aggregation: Aggregation, database: Database) -> None:
    """Fill the table of its result."""
    table, width = database.tables[aggregation.result], 1 + aggregation.shared
    semantics = database.schedule.semantics
    elements, *listed = (_sorted_rows(relation, aggregation, database) for relation in aggregation.sources())
    if aggregation.ignores_tags or not semantics.negates:
        elements = elements[possible(database, elements[:, 0], elements[:, -1])]
    elif aggregation.shared and not listed and semantics.empty_groups:
        # A group that only impossible elements name would report, with certainty, that it is empty.
        elements = elements[possible(database, elements[:, 0], elements[:, -1], if_easy=True)]
    if aggregation.ignores_tags:
        elements[:, -1] = ONE
    keys = Table(table.types[:width])
    if listed:
        keys.number(listed[0])
    elif aggregation.shared:
        keys.number(elements)
    else:
        keys.number(database.tables[SAMPLES].rows[: None if aggregation.result in database.schedule.varying else 1])
    groups = listed[0] if listed else np.column_stack([keys.rows[:, :-1], np.full(keys.size, ONE)])

    owners = keys.find(elements)
    members = _Members(aggregation, database, elements[owners != ABSENT, width:], owners[owners != ABSENT], keys)
    results = members.results()
    groups, pairs = join_results(groups, keys.find(groups), results, database)
    reports_empty = aggregation.reports_empty or semantics.empty_groups
    if aggregation.shared and not listed and not reports_empty:
        for if_empty in results[results[:, 0] == keys.size, 1:-1]:
            alike = (pairs[:, 1:-1] == if_empty).all(1)
            groups[alike, -1] = members.any()[pairs[alike, 0]]
    enter_results(groups, pairs, aggregation, database)


def join_results(groups: Array, numbers: Array, results: Array, database: Database) -> tuple[Array, Array]:
    """Pair each row of `groups` with each result that starts with its number. The results are sorted by that."""
    starts, ends = results[:, 0].searchsorted([numbers, numbers + 1])
    counts = ends - starts
    database.visit(total := int(counts.sum()))
    return groups.repeat(counts, axis=0), results[np.arange(total) + (ends - counts.cumsum()).repeat(counts)]


def enter_results(groups: Array, results: Array, aggregation: Aggregation, database: Database) -> None:
    """Each pair is a row of the aggregation's result, which holds if both of them do."""
    table, rows = database.tables[aggregation.result], np.column_stack([groups[:, :-1], results[:, 1:], groups[:, -1]])
    if aggregation.result in database.schedule.uncertain:
        table.derive(rows, None, len(table.types), len(table.types) + 1, database.circuit)
    else:
        table.add(rows)


def _sorted_rows(relation: str, aggregation: Aggregation, database: Database) -> Array:
    database.simplify(relation)
    rows = database.rows(relation)
    return rows[(rows[:, -1] != ZERO) & ((rows[:, 0] == 0) | (aggregation.result in database.schedule.varying))]


class _Members:
    """The elements of every group, sorted. One more group, the last, has none."""

    def __init__(self, aggregation: Aggregation, database: Database, rows: Array, owners: Array, groups: Table) -> None:
        """`rows` has the keys, the values and the node, and `owners` the number of each one's group."""
        self._aggregation, self._database, self._circuit = aggregation, database, database.circuit
        self._rows, self._nodes, self._owners = rows[:, :-1], rows[:, -1].copy(), owners
        self._bounds, self._groups = owners.searchsorted(np.arange(groups.size + 2)), np.arange(groups.size + 1)
        self._samples = np.append(groups.rows[:, 0], 0)
        self._types = database.tables[aggregation.elements].types[1 + aggregation.shared :]

    def results(self) -> Array:
        """Rows of a group, a result that it may have and that result's node, in the order of the groups."""
        if self._database.schedule.semantics.negates or isinstance(self._aggregation.aggregator, Combination):
            results = self._possible(self._nodes)
        else:
            results = self._possible(np.full_like(self._nodes, ONE))
            results[:, -1] *= self._all(self._nodes)[results[:, 0]]
        return results[results[:, -1] != ZERO]

    def any(self, nodes: Array | None = None) -> Array:
        """For each group, the node that says that it has a member."""
        nodes, results = self._nodes if nodes is None else nodes, np.full_like(self._groups, ZERO)
        results[self._owners[nodes == ONE]] = ONE
        doubtful = results[self._owners] == ZERO
        groups, places = np.unique(self._owners[doubtful], return_inverse=True)
        results[groups] = gates = self._circuit.gates(len(groups)) + np.arange(len(groups))
        self._circuit.add_products(gates[places], nodes[doubtful])
        return results

    def _all(self, nodes: Array) -> Array:
        return self._circuit.running_products(nodes, self._bounds, self._groups, self._bounds[1:])

    def _possible(self, nodes: Array) -> Array:
        aggregator = self._aggregation.aggregator
        if isinstance(aggregator, Quantifier):
            either = np.column_stack([self.any(nodes), self._all(self._circuit.negations(nodes))])
            truths = np.tile([aggregator.if_any, not aggregator.if_any], len(either))
            return np.column_stack([self._groups.repeat(2), truths, either.ravel()])
        if isinstance(aggregator, Extreme):
            return self._extremes(aggregator, nodes)
        return self._sums(nodes) if isinstance(aggregator, Sum) else self._enumerated(nodes, self._groups)

    def _sums(self, nodes: Array) -> Array:
        """The two methods make different gates, so each group gets the one that its own elements allow."""
        aggregation, database = self._aggregation, self._database
        type = database.tables[aggregation.result].types[-1]
        amounts = self._rows[:, aggregation.keys] if aggregation.aggregator.family else np.ones_like(nodes)
        in_kernel = can_add_up(type, amounts, self._owners, len(self._groups))
        if not database.schedule.semantics.distributive:
            in_kernel[self._owners[nodes != ONE]] = False
        if in_kernel.all():
            return running_sums(type, database, amounts, nodes, self._bounds)
        results = self._enumerated(nodes, self._groups[~in_kernel])
        if in_kernel.any():
            groups = self._groups[in_kernel]
            own, bounds = self._elements_of(groups)
            sums = running_sums(type, database, amounts[own], nodes[own], bounds)
            sums[:, 0] = groups[sums[:, 0]]
            results = np.concatenate([results, sums])
        return results[results[:, 0].argsort(kind="stable")]

    def _enumerated(self, nodes: Array, groups: Array) -> Array:
        own, bounds = self._elements_of(groups)
        elements = self._database.symbols.decode_rows(self._rows[own], self._types)
        enumeration = SubsetEnumeration(self._aggregation, self._database, self._samples[groups])
        results = enumeration.results(elements, nodes[own].tolist(), bounds.tolist())
        results[:, 0] = groups[results[:, 0]]
        return results

    def _elements_of(self, groups: Array) -> tuple[Array, Array]:
        """Which elements some groups have, and where among those each group starts and ends."""
        return np.isin(self._owners, groups), np.append(0, np.diff(self._bounds)[groups].cumsum())

    def _extremes(self, aggregator: Extreme, nodes: Array) -> Array:
        """An element wins if it holds and no better one does."""
        keys = self._aggregation.keys
        ranks = self._database.symbols.ranks(self._rows[:, keys:], self._types[keys:])
        order = np.lexsort([-ranks if aggregator.largest else ranks, self._owners])
        is_first = (np.diff(ranks[order], prepend=-1) != 0) | (np.diff(self._owners, prepend=-1) != 0)
        ties_start = np.maximum.accumulate(np.arange(len(order)) * is_first)
        absent = self._circuit.negations(nodes[order])
        none_better = self._circuit.running_products(absent, self._bounds, self._owners, ties_start)
        results = self._rows[order, : None if VALUES in aggregator.columns else keys]
        return np.column_stack([self._owners, results, self._circuit.products(none_better, nodes[order])])
