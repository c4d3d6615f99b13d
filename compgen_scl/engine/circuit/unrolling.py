"""Give cycles a finite meaning, for semirings in which going round again would add to the sum for ever."""

from __future__ import annotations

from itertools import groupby

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import ZERO, Circuit, Gate


def unroll(circuit: Circuit) -> Circuit:
    """A gate on a cycle sums all its terms, but reads the others on it as their shortest derivations left them."""
    builder = CircuitBuilder.over(circuit)
    nodes = list(range(circuit.first_gate)) + [ZERO] * len(circuit.shapes)

    def copy(gate: Gate) -> int:
        if gate.negated:
            return builder.negate(nodes[gate.terms[0][0]])
        return builder.sum_of((nodes[left], nodes[right]) for left, right in gate.terms)

    for cyclic, block in circuit.blocks():
        if cyclic:
            waves = [*(list(wave) for _, wave in groupby(block, key=lambda entry: entry[1].depth)), block]
        else:
            waves = [[entry] for entry in block]
        for wave in waves:
            for node, copied in [(node, copy(gate)) for node, gate in wave]:
                nodes[node] = copied
    return builder.finish([nodes[output] for output in circuit.outputs.tolist()], keep_inputs=True)[0]
