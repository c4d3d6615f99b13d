"""Ground an aggregation, for all of its groups at once.

When the elements are uncertain, so is the result. Each result that a group could have becomes a row, whose node says in
which worlds it is the result. Counting the elements a and b gives the rows 0, 1 and 2, with the nodes
`not a and not b`, `a and not b or not a and b` and `a and b`.

| Kind of aggregator                   | How its gates are made                                      |
|--------------------------------------|-------------------------------------------------------------|
| `Quantifier` (`exists`, `forall`)    | One `or` of the elements, and one `and` of their negations  |
| `Extreme` (`min`, `argmax`)          | An element wins if it holds and no better one does          |
| `Sum` (`count`, `sum`)               | A gate for each running total, in a kernel (`sums.py`)      |
| Any other `Fold`, and each `Listing` | In Python, by states or by subsets (`enumeration.py`)       |

Aggregators that read tags, such as `top`, are in `weighing.py`.
"""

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
    """Fill the table of the aggregation's result, from the finished tables of its elements and groups."""
    table, width = database.tables[aggregation.result], 1 + aggregation.shared
    semantics = database.schedule.semantics
    elements, *listed = (_sorted_rows(relation, aggregation, database) for relation in aggregation.sources())
    if aggregation.ignores_tags or not semantics.negates:
        elements = elements[possible(database, elements[:, 0], elements[:, -1])]
    elif aggregation.shared and not listed and semantics.empty_groups:
        # Otherwise a group whose elements are all impossible would exist, and report for certain that it is empty.
        elements = elements[possible(database, elements[:, 0], elements[:, -1], only_if_easy=True)]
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

    group_of_element = keys.find(elements)
    has_group = group_of_element != ABSENT
    grouped = _GroupedElements(aggregation, database, elements[has_group, width:], group_of_element[has_group], keys)
    results = grouped.results()
    groups, pairs = join_results(groups, keys.find(groups), results, database)
    reports_empty = aggregation.reports_empty or semantics.empty_groups
    if aggregation.shared and not listed and not reports_empty:
        # Such a group exists only in worlds where it has an element. So the result that an empty group would have,
        # which we read from the extra last group, counts only if some element holds.
        for if_empty in results[results[:, 0] == keys.size, 1:-1]:
            is_empty_result = (pairs[:, 1:-1] == if_empty).all(1)
            groups[is_empty_result, -1] = grouped.any_holds()[pairs[is_empty_result, 0]]
    enter_results(groups, pairs, aggregation, database)


def join_results(groups: Array, numbers: Array, results: Array, database: Database) -> tuple[Array, Array]:
    """Pair each row of `groups` with each result of that group, and give the pairs as two arrays of equal length.

    `numbers` has each group's number. A result's first column is its group's number, and the results are sorted by it.
    """
    starts, ends = results[:, 0].searchsorted([numbers, numbers + 1])
    counts = ends - starts
    database.visit(total := int(counts.sum()))
    return groups.repeat(counts, axis=0), results[np.arange(total) + (ends - counts.cumsum()).repeat(counts)]


def enter_results(groups: Array, results: Array, aggregation: Aggregation, database: Database) -> None:
    """Add a row to the aggregation's table for each pair of a group and a result. Its node is the `and` of theirs."""
    table, rows = database.tables[aggregation.result], np.column_stack([groups[:, :-1], results[:, 1:], groups[:, -1]])
    if aggregation.result in database.schedule.uncertain:
        table.derive(rows, None, len(table.types), len(table.types) + 1, database.circuit)
    else:
        table.add(rows)


def _sorted_rows(relation: str, aggregation: Aggregation, database: Database) -> Array:
    """The relation's rows that may hold. If the result is the same in all samples, only those of sample 0."""
    database.simplify(relation)
    rows = database.rows(relation)
    return rows[(rows[:, -1] != ZERO) & ((rows[:, 0] == 0) | (aggregation.result in database.schedule.varying))]


class _GroupedElements:
    """The elements of all groups, sorted by group. An extra group at the end is empty, to show what that gives."""

    def __init__(
        self, aggregation: Aggregation, database: Database, rows: Array, group_of_element: Array, groups: Table
    ) -> None:
        """Each of `rows` is an element's keys, values and node."""
        self._aggregation, self._database, self._circuit = aggregation, database, database.circuit
        self._rows, self._nodes, self._group_of_element = rows[:, :-1], rows[:, -1].copy(), group_of_element
        self._bounds = group_of_element.searchsorted(np.arange(groups.size + 2))
        self._groups = np.arange(groups.size + 1)
        self._samples = np.append(groups.rows[:, 0], 0)
        self._types = database.tables[aggregation.elements].types[1 + aggregation.shared :]

    def results(self) -> Array:
        """Give a row for each result that a group may have: the group's number, the result and its node, by group."""
        if self._database.schedule.semantics.negates or isinstance(self._aggregation.aggregator, Combination):
            results = self._results_given(self._nodes)
        else:
            # A provenance without negation aggregates over all the elements, and the result needs every one of them.
            results = self._results_given(np.full_like(self._nodes, ONE))
            results[:, -1] *= self._all_hold(self._nodes)[results[:, 0]]
        return results[results[:, -1] != ZERO]

    def any_holds(self, nodes: Array | None = None) -> Array:
        """For each group, give a node that says that at least one of its elements holds."""
        nodes, results = self._nodes if nodes is None else nodes, np.full_like(self._groups, ZERO)
        results[self._group_of_element[nodes == ONE]] = ONE
        is_open = results[self._group_of_element] == ZERO
        groups, places = np.unique(self._group_of_element[is_open], return_inverse=True)
        results[groups] = gates = self._circuit.gates(len(groups)) + np.arange(len(groups))
        self._circuit.add_products(gates[places], nodes[is_open])
        return results

    def _all_hold(self, nodes: Array) -> Array:
        return self._circuit.running_products(nodes, self._bounds, self._groups, self._bounds[1:])

    def _results_given(self, nodes: Array) -> Array:
        """As `results`, if the elements had these nodes."""
        aggregator = self._aggregation.aggregator
        if isinstance(aggregator, Quantifier):
            either = np.column_stack([self.any_holds(nodes), self._all_hold(self._circuit.negations(nodes))])
            truths = np.tile([aggregator.if_any, not aggregator.if_any], len(either))
            return np.column_stack([self._groups.repeat(2), truths, either.ravel()])
        if isinstance(aggregator, Extreme):
            return self._minima_or_maxima(aggregator, nodes)
        return self._sums(nodes) if isinstance(aggregator, Sum) else self._enumerated(nodes, self._groups)

    def _sums(self, nodes: Array) -> Array:
        """Add up in the kernel where a group's totals are exact as floats, and in Python elsewhere.

        The two ways make different gates. Each group's own elements decide, so that the batch cannot affect a circuit.
        """
        aggregation, database = self._aggregation, self._database
        type = database.tables[aggregation.result].types[-1]
        amounts = self._rows[:, aggregation.keys] if aggregation.aggregator.family else np.ones_like(nodes)
        in_kernel = can_add_up(type, amounts, self._group_of_element, len(self._groups))
        if not database.schedule.semantics.distributive:
            in_kernel[self._group_of_element[nodes != ONE]] = False
        if in_kernel.all():
            return running_sums(type, database, amounts, nodes, self._bounds)
        results = self._enumerated(nodes, self._groups[~in_kernel])
        if in_kernel.any():
            groups = self._groups[in_kernel]
            is_member, bounds = self._elements_of(groups)
            sums = running_sums(type, database, amounts[is_member], nodes[is_member], bounds)
            sums[:, 0] = groups[sums[:, 0]]
            results = np.concatenate([results, sums])
        return results[results[:, 0].argsort(kind="stable")]

    def _enumerated(self, nodes: Array, groups: Array) -> Array:
        is_member, bounds = self._elements_of(groups)
        elements = self._database.symbols.decode_rows(self._rows[is_member], self._types)
        enumeration = SubsetEnumeration(self._aggregation, self._database, self._samples[groups])
        results = enumeration.results(elements, nodes[is_member].tolist(), bounds.tolist())
        results[:, 0] = groups[results[:, 0]]
        return results

    def _elements_of(self, groups: Array) -> tuple[Array, Array]:
        """Give a mask of the elements of some groups, and the bounds of each group among those elements."""
        return np.isin(self._group_of_element, groups), np.append(0, np.diff(self._bounds)[groups].cumsum())

    def _minima_or_maxima(self, aggregator: Extreme, nodes: Array) -> Array:
        """An element is the result if it holds and no strictly better one does."""
        keys = self._aggregation.keys
        ranks = self._database.symbols.ranks(self._rows[:, keys:], self._types[keys:])
        order = np.lexsort([-ranks if aggregator.largest else ranks, self._group_of_element])
        is_first = (np.diff(ranks[order], prepend=-1) != 0) | (np.diff(self._group_of_element, prepend=-1) != 0)
        ties_start = np.maximum.accumulate(np.arange(len(order)) * is_first)
        absent = self._circuit.negations(nodes[order])
        none_better = self._circuit.running_products(absent, self._bounds, self._group_of_element, ties_start)
        results = self._rows[order, : None if VALUES in aggregator.columns else keys]
        return np.column_stack([self._group_of_element, results, self._circuit.products(none_better, nodes[order])])
