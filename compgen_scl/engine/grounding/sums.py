"""Count or add up uncertain elements, one after another, with a gate for each total that those so far could have."""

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


def can_add_up(type: Scalar, column: Array, owners: Array, groups: int) -> Array:
    """(groups,): whether each total that a group could have fits the type, and is one that a float holds exactly."""
    if type not in NATIVE:
        return np.zeros(groups, bool)
    amounts, (low, high) = _as_floats(column, type), BOUNDS.get(type, (-math.inf, math.inf))
    least, most = (np.bincount(owners, side(amounts, 0), groups) for side in (np.minimum, np.maximum))
    return np.asarray((least >= max(low, 1 - _LARGEST_EXACT)) & (most <= min(high, _LARGEST_EXACT - 1)))


def _as_floats(column: Array, type: Scalar) -> Array:
    return column.view(np.float64 if type in FLOAT else np.uint64 if type in UNSIGNED_64 else np.int64).astype(float)


def running_sums(type: Scalar, database: Database, column: Array, nodes: Array, bounds: Array) -> Array:
    """Rows of a group, a total and its node. Group g has the elements from `bounds[g]` to the next bound."""
    amounts, circuit = _as_floats(column, type), database.circuit
    arguments = bounds, amounts, nodes, circuit.negations(nodes), circuit.nodes
    most = database.schedule.program.limits.circuit
    gates, terms, totals = _add_up(*arguments, most, np.empty((0, 3), np.int32), np.empty((0, 3)))
    check_size(circuit.size + terms, database)
    block, results = np.empty((terms, 3), np.int32), np.empty((totals, 3))
    _add_up(*arguments, most, block, results)
    circuit.gates(gates, PARTIAL)
    circuit.add_terms(block)

    rows = results.astype(np.int64)
    if type in FLOAT:
        rows[:, 1] = results[:, 1].astype(np.float32 if type is Scalar.f32 else float).astype(float).view(np.int64)
    return rows


@kernel
def _add_up(
    bounds: Array, amounts: Array, present: Array, absent: Array, first_gate: int, most: int,
    terms: Array, results: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Give the numbers of gates, terms and results, and write the last two if there is room. Stop past `most` terms.

    The totals stay sorted, so each element merges them with themselves, shifted by its amount.
    """
    gates = size = found = 0
    for group in range(len(bounds) - 1):
        states, count = np.empty((1, 2)), 1
        states[0, 0], states[0, 1] = 0, ONE
        for element in range(bounds[group], bounds[group + 1]):
            if absent[element] == ZERO:
                for state in range(count):
                    states[state, 0] += amounts[element]
                continue
            merged, made, without, taken = np.empty((2 * count, 2)), 0, 0, 0
            while without < count or taken < count:
                stays = states[without, 0] if without < count else math.inf
                moves = states[taken, 0] + amounts[element] if taken < count else math.inf
                total, is_taken = min(stays, moves), moves <= stays
                if not made or merged[made - 1, 0] != total:
                    merged[made, 0], merged[made, 1] = total, first_gate + gates
                    made, gates = made + 1, gates + 1
                if size < len(terms):
                    terms[size, 0], terms[size, 1] = first_gate + gates - 1, states[taken if is_taken else without, 1]
                    terms[size, 2] = present[element] if is_taken else absent[element]
                taken, without, size = taken + is_taken, without + (not is_taken), size + 1
            states, count = merged, made
            if size > most:
                return gates, size, found
        for state in range(count):
            if found < len(results):
                results[found, 0], results[found, 1], results[found, 2] = group, states[state, 0], states[state, 1]
            found += 1
    return gates, size, found
