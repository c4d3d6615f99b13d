"""Decide which outputs of a circuit hold in at least one world. In a world, at most one member of a group holds.

This is SAT, and hard in general, but cheap tests settle most outputs:

1. Look for a *witness*, a partial assignment that makes the output hold. Each gate takes the first of its terms whose
   factors' witnesses agree.
2. That pass assumes that the `not` of a complex gate can hold. A witness that relies on this is checked, by evaluating
   the circuit in the world where all other inputs fail.
3. Find the conditions that all of a gate's terms need. If they contradict each other, the gate never holds.

Only the outputs that are still undecided go to the exact compiler.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compgen_scl.engine.circuit.builder import with_outputs
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, UNGROUPED, ZERO, Circuit
from compgen_scl.engine.circuit.exact.compiler import to_sum_product
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import Limits

Assignment = dict[int, int]
"""Maps some nodes to 1 or 0. If a member of a group is 1, the negative of the group maps to that member."""

_UNVERIFIED = ZERO
"""This key marks a witness that assumes the `not` of some gate other than an `or` of inputs."""
_WORLDS_AT_ONCE = 2048


def satisfiable(circuit: Circuit, limits: Limits) -> Array:
    """(outputs,), of bool. Raises `LimitExceeded` if the exact compiler is needed, and refuses."""
    wiring = circuit.wiring
    if not wiring.groups.any() and NOT not in wiring.kinds:
        return np.asarray(wiring.outputs != ZERO)
    by_node = _witnesses(circuit)
    witnesses = [by_node[node] for node in wiring.outputs.tolist()]
    holds = np.array([witness is not None and _UNVERIFIED not in witness for witness in witnesses], bool)
    unverified = [witness for witness in witnesses if witness and _UNVERIFIED in witness]
    for first in range(0, len(unverified), _WORLDS_AT_ONCE):
        holds |= _hold_in_any(circuit, unverified[first : first + _WORLDS_AT_ONCE])

    undecided = ~holds & (wiring.outputs != ZERO)
    if undecided.any():
        needs = _necessary_conditions(circuit)
        undecided &= [needs[node] is not None for node in wiring.outputs.tolist()]
    if undecided.any():
        holds[undecided] = (
            to_sum_product(with_outputs(circuit, wiring.outputs[undecided]), limits).wiring.outputs != ZERO
        )
    return holds


def _input_assignments(circuit: Circuit) -> dict[int, Assignment | None]:
    inputs = enumerate(circuit.wiring.groups.tolist(), FIRST_INPUT)
    return {ZERO: None, ONE: {}} | {
        node: {node: 1} | ({} if group == UNGROUPED else {-group: node}) for node, group in inputs
    }


def _merged(one: Assignment | None, other: Assignment | None) -> Assignment | None:
    """Give the union of two assignments, or None if either is None or they conflict."""
    if one is None or other is None or any(one[key] != other[key] for key in one.keys() & other.keys()):
        return None
    return one | other if other else one


def _witnesses(circuit: Circuit) -> dict[int, Assignment | None]:
    """Give each node's witness, or None. One pass does for a cycle too, since its gates are in order of depth."""
    witnesses = _input_assignments(circuit)
    refutations = {node: {node: 0} for node in range(FIRST_INPUT, circuit.wiring.first_gate)}
    for node, gate in circuit.gates():
        if gate.kind == NOT:
            witnesses[node] = refutations.get(gate.terms[0][0], {_UNVERIFIED: 1})
            continue
        found = (_merged(witnesses.get(left), witnesses.get(right)) for left, right in gate.terms)
        witnesses[node] = next((witness for witness in found if witness is not None), None)
        if all(right == ONE and ONE < left < circuit.wiring.first_gate for left, right in gate.terms):
            refutations[node] = {left: 0 for left, _ in gate.terms}
    return witnesses


def _necessary_conditions(circuit: Circuit) -> dict[int, Assignment | None]:
    """For each node, give some values that every world has in which it holds. None if no world can have them."""
    needs, certain = _input_assignments(circuit), {ONE}
    for node, gate in circuit.gates():
        if gate.kind == NOT:
            operand = gate.terms[0][0]
            needs[node] = None if operand in certain else {operand: 0}
            continue
        if any(map(certain.issuperset, gate.terms)):
            certain.add(node)
        # Nothing is known yet of a later gate on the same cycle.
        terms = (_merged(needs.get(left, {}), needs.get(right, {})) for left, right in gate.terms)
        possible = [set(term.items()) for term in terms if term is not None]
        needs[node] = dict(set.intersection(*possible)) | {node: 1} if possible else None
    return needs


def _hold_in_any(circuit: Circuit, worlds: Sequence[Assignment]) -> Array:
    """(outputs,) of bool: whether each holds in any of the worlds. We evaluate them all at once, a bit for each."""
    everywhere, values = (1 << len(worlds)) - 1, [0] * (circuit.wiring.first_gate + circuit.gate_count)
    values[ONE] = everywhere
    for number, world in enumerate(worlds):
        for node, value in world.items():
            if node >= FIRST_INPUT and value:
                values[node] |= 1 << number
    for is_cycle, block in circuit.blocks():
        changed = True
        while changed:
            changed = False
            for node, gate in block:
                value = 0
                for left, right in gate.terms:
                    value |= values[left] & values[right]
                value ^= everywhere if gate.kind == NOT else 0
                changed |= is_cycle and value != values[node]
                values[node] = value
    return np.array([values[node] != 0 for node in circuit.wiring.outputs.tolist()], bool)
