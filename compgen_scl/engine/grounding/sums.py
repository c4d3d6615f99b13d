"""Ground `count` and `sum` over uncertain elements, by dynamic programming over the running total.

After each element there is a gate for each total that the elements so far could have. The total t arises from t if the
element is absent, or from t less its amount if it is present. So counting n elements takes about n² terms, not 2^n.
"""

from __future__ import annotations

import math

import numpy as np

from compgen_scl.engine.circuit.circuit import ONE, PARTIAL, ZERO
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.enumeration import check_size
from compgen_scl.engine.grounding.symbols import NATIVE, UNSIGNED_64
from compgen_scl.engine.jit import kernel
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import BOUNDS, FLOAT, Scalar

_LARGEST_EXACT = 2.0**53


def can_add_up(type: Scalar, column: Array, group_of_element: Array, groups: int) -> Array:
    """(groups,) of bool: whether every total that a group could have fits the type, and is exact as a float."""
    if type not in NATIVE:
        return np.zeros(groups, bool)
    amounts, (low, high) = _as_floats(column, type), BOUNDS.get(type, (-math.inf, math.inf))
    least, most = (np.bincount(group_of_element, side(amounts, 0), groups) for side in (np.minimum, np.maximum))
    return np.asarray((least >= max(low, 1 - _LARGEST_EXACT)) & (most <= min(high, _LARGEST_EXACT - 1)))


def _as_floats(column: Array, type: Scalar) -> Array:
    return column.view(np.float64 if type in FLOAT else np.uint64 if type in UNSIGNED_64 else np.int64).astype(float)


def running_sums(type: Scalar, database: Database, column: Array, nodes: Array, bounds: Array) -> Array:
    """Give rows of a group's number, a total and its node. Group g has the elements from `bounds[g]` to the next."""
    amounts, circuit = _as_floats(column, type), database.circuit
    arguments = bounds, amounts, nodes, circuit.negations(nodes), circuit.nodes
    most_terms = database.schedule.program.limits.circuit
    gates, terms, totals = _add_up(*arguments, most_terms, np.empty((0, 3), np.int32), np.empty((0, 3)))
    check_size(circuit.size + terms, database)
    block, results = np.empty((terms, 3), np.int32), np.empty((totals, 3))
    _add_up(*arguments, most_terms, block, results)
    circuit.gates(gates, PARTIAL)
    circuit.add_terms(block)

    rows = results.astype(np.int64)
    if type in FLOAT:
        rows[:, 1] = results[:, 1].astype(np.float32 if type is Scalar.f32 else float).astype(float).view(np.int64)
    return rows


@kernel
def _add_up(
    bounds: Array, amounts: Array, present: Array, absent: Array, first_gate: int, most_terms: int,
    terms: Array, results: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Give the numbers of gates, terms and results. Call it once with empty arrays to count, and again to fill them.

    It stops early once there are more than `most_terms`. A state is a total and its node. The states stay sorted by
    total, so each element is a merge of two sorted lists: the states as they are, and the states plus its amount.
    """
    gates = term_count = result_count = 0
    for group in range(len(bounds) - 1):
        states, count = np.empty((1, 2)), 1
        states[0, 0], states[0, 1] = 0, ONE
        for element in range(bounds[group], bounds[group + 1]):
            if absent[element] == ZERO:
                for state in range(count):
                    states[state, 0] += amounts[element]
                continue
            merged, merged_count, next_without, next_with = np.empty((2 * count, 2)), 0, 0, 0
            while next_without < count or next_with < count:
                total_without = states[next_without, 0] if next_without < count else math.inf
                total_with = states[next_with, 0] + amounts[element] if next_with < count else math.inf
                total, adds_element = min(total_without, total_with), total_with <= total_without
                if not merged_count or merged[merged_count - 1, 0] != total:
                    merged[merged_count, 0], merged[merged_count, 1] = total, first_gate + gates
                    merged_count, gates = merged_count + 1, gates + 1
                if term_count < len(terms):
                    terms[term_count, 0] = first_gate + gates - 1
                    terms[term_count, 1] = states[next_with if adds_element else next_without, 1]
                    terms[term_count, 2] = present[element] if adds_element else absent[element]
                next_with = next_with + adds_element
                next_without = next_without + (not adds_element)
                term_count = term_count + 1
            states, count = merged, merged_count
            if term_count > most_terms:
                return gates, term_count, result_count
        for state in range(count):
            if result_count < len(results):
                results[result_count, 0] = group
                results[result_count, 1] = states[state, 0]
                results[result_count, 2] = states[state, 1]
            result_count += 1
    return gates, term_count, result_count
