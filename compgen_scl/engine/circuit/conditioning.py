"""Rewrite a circuit so that it gives the two halves of a conditional probability, P(row and evidence) / P(evidence).

Evidence often *forces* some inputs: `wet() and not rain()` forces `rain` to fail. Those are replaced by constants, and
their probability cancels out of the ratio. That shrinks the circuit, and lets sampling meet evidence that would be far
too rare to come up by chance (it is *likelihood weighting*, with one weight for all worlds).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder, with_outputs
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, UNGROUPED, ZERO, Circuit

EVIDENCE, FORCED, FIRST_JOINT = range(3)
"""The outputs of a conditioned circuit: the rest of the evidence, the forced inputs, and each row with the evidence."""

Condition = tuple[Sequence[int], bool]
"""Some nodes, and whether one of them holds. If not, none does."""


def with_evidence(circuit: Circuit, conditions: Sequence[Condition], outputs: Sequence[int] = ()) -> Circuit:
    """A circuit whose first output says that all the conditions are met. The given nodes follow it."""
    builder = CircuitBuilder.over(circuit)
    builder.copy_gates(circuit, np.arange(circuit.wiring.first_gate))
    met = [builder.any_of(nodes) if holds else builder.negate(builder.any_of(nodes)) for nodes, holds in conditions]
    return builder.finish([builder.all_of(met), *outputs])


def conditioned(circuit: Circuit, conditions: Sequence[Condition], rows: Sequence[int]) -> Circuit:
    """`rows` are the nodes that are asked about. The result has the same inputs."""
    circuit = with_evidence(circuit, conditions, rows)
    wiring, forced = circuit.wiring, _forced_inputs(with_outputs(circuit, circuit.wiring.outputs[:1]))
    leaves = np.arange(wiring.first_gate)
    for node, holds in forced.items():
        if (group := wiring.groups[node - FIRST_INPUT]) != UNGROUPED:
            leaves[FIRST_INPUT:][wiring.groups == group] = ZERO
        leaves[node] = ONE if holds else ZERO

    builder = CircuitBuilder.over(circuit)
    evidence, *own_rows = builder.copy_gates(circuit, leaves)[wiring.outputs].tolist()
    all_forced = builder.all_of(node if holds else builder.negate(node) for node, holds in forced.items())
    return builder.finish([evidence, all_forced, *(builder.both(row, evidence) for row in own_rows)])


def _forced_inputs(circuit: Circuit) -> dict[int, bool]:
    """Unit propagation, from the output down. A group's member that must fail is left out: the others depend on it."""
    gates, known = dict(circuit.gates()), {ZERO: False, ONE: True}
    pending = [(int(circuit.wiring.outputs[0]), True)]
    while pending:
        node, holds = pending.pop()
        if node in known:
            continue
        known[node] = holds
        if (gate := gates.get(node)) is None:
            continue
        if gate.kind == NOT:
            pending.append((gate.terms[0][0], not holds))
        elif holds:
            pending += [(factor, True) for factor in gate.terms[0]] * (len(gate.terms) == 1)
        else:
            pending += [(one, False) for term in gate.terms for one, other in (term, term[::-1]) if known.get(other)]
    inputs = enumerate(circuit.wiring.groups.tolist(), FIRST_INPUT)
    return {node: known[node] for node, group in inputs if node in known and (known[node] or group == UNGROUPED)}
