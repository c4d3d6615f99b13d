"""Which outputs of a circuit hold in at least one world, where an exclusive group has at most one member that holds.

That is hard in general, but most outputs have a witness that is easy to find. One pass gives each gate the first of
its terms whose factors' witnesses agree. It takes the `not` of a complex gate on trust, so a witness with one is then
tried as a whole world, in which every other input is false. Another pass finds what all of a gate's terms need, which
refutes the outputs that plainly contradict themselves. Only those that are left go to the exact compiler.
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
"""Maps some nodes to 1 or 0, and minus each group that has a member among them to that member."""

_ON_TRUST = ZERO
"""A key of the witnesses that rest on the `not` of any gate but an `or` of inputs."""
_WORLDS_AT_ONCE = 2048


def satisfiable(circuit: Circuit, limits: Limits) -> Array:
    """(outputs,), of bool. Raises `LimitExceeded` if the exact compiler is needed, and refuses."""
    wiring = circuit.wiring
    if not wiring.groups.any() and NOT not in wiring.kinds:
        return np.asarray(wiring.outputs != ZERO)
    by_node = _witnesses(circuit)
    witnesses = [by_node[node] for node in wiring.outputs.tolist()]
    holds = np.array([witness is not None and _ON_TRUST not in witness for witness in witnesses], bool)
    trusted = [witness for witness in witnesses if witness and _ON_TRUST in witness]
    for first in range(0, len(trusted), _WORLDS_AT_ONCE):
        holds |= _hold_in_any(circuit, trusted[first : first + _WORLDS_AT_ONCE])

    undecided = ~holds & (wiring.outputs != ZERO)
    if undecided.any():
        needs = _needs(circuit)
        undecided &= [needs[node] is not None for node in wiring.outputs.tolist()]
    if undecided.any():
        holds[undecided] = (
            to_sum_product(with_outputs(circuit, wiring.outputs[undecided]), limits).wiring.outputs != ZERO
        )
    return holds


def _of_inputs(circuit: Circuit) -> dict[int, Assignment | None]:
    inputs = enumerate(circuit.wiring.groups.tolist(), FIRST_INPUT)
    return {ZERO: None, ONE: {}} | {
        node: {node: 1} | ({} if group == UNGROUPED else {-group: node}) for node, group in inputs
    }


def _both(one: Assignment | None, other: Assignment | None) -> Assignment | None:
    if one is None or other is None or any(one[key] != other[key] for key in one.keys() & other.keys()):
        return None
    return one | other if other else one


def _witnesses(circuit: Circuit) -> dict[int, Assignment | None]:
    """One pass is enough for a cycle too, since its gates come in the order of their shortest derivations."""
    witnesses = _of_inputs(circuit)
    refutations = {node: {node: 0} for node in range(FIRST_INPUT, circuit.wiring.first_gate)}
    for node, gate in circuit.gates():
        if gate.kind == NOT:
            witnesses[node] = refutations.get(gate.terms[0][0], {_ON_TRUST: 1})
            continue
        found = (_both(witnesses.get(left), witnesses.get(right)) for left, right in gate.terms)
        witnesses[node] = next((witness for witness in found if witness is not None), None)
        if all(right == ONE and ONE < left < circuit.wiring.first_gate for left, right in gate.terms):
            refutations[node] = {left: 0 for left, _ in gate.terms}
    return witnesses


def _needs(circuit: Circuit) -> dict[int, Assignment | None]:
    """For each node, some of what is so in every world where it holds. None if there can be no such world."""
    needs, certain = _of_inputs(circuit), {ONE}
    for node, gate in circuit.gates():
        if gate.kind == NOT:
            operand = gate.terms[0][0]
            needs[node] = None if operand in certain else {operand: 0}
            continue
        if any(map(certain.issuperset, gate.terms)):
            certain.add(node)
        # Nothing is known yet of a later gate on the same cycle.
        terms = (_both(needs.get(left, {}), needs.get(right, {})) for left, right in gate.terms)
        possible = [set(term.items()) for term in terms if term is not None]
        needs[node] = dict(set.intersection(*possible)) | {node: 1} if possible else None
    return needs


def _hold_in_any(circuit: Circuit, worlds: Sequence[Assignment]) -> Array:
    """(outputs,), of bool. A node's value is an integer with a bit for each world."""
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
