"""Remove the cycles of a circuit, for semirings whose sums would grow on every trip round a cycle."""

from __future__ import annotations

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import NOT, OR, PARTIAL, ZERO, Circuit


def unroll(circuit: Circuit) -> Circuit:
    """Give each gate on a cycle two copies, so that no gate reads itself.

    The *early* copy keeps only the terms whose factors on the cycle are shallower than the gate: its shortest
    derivations. The *final* copy has all the gate's terms, and reads the early copies of the gates on its cycle.
    """
    wiring, builder = circuit.wiring, CircuitBuilder.over(circuit)
    leaves = np.arange(wiring.first_gate)
    final, early = (np.concatenate([leaves, np.zeros(circuit.gate_count, np.int64)]) for _ in range(2))
    for kind in (OR, PARTIAL, NOT):
        for copies, chosen in ((final, wiring.kinds == kind), (early, (wiring.kinds == kind) & (wiring.depths > 0))):
            first = builder.gates(int(chosen.sum()), kind)
            copies[wiring.first_gate :][chosen] = np.arange(first, builder.nodes)

    stages, depths = (np.concatenate([0 * leaves, values]) for values in (wiring.stages, wiring.depths))
    gates = np.arange(wiring.first_gate, len(final)).repeat(np.diff(wiring.starts))
    factors = wiring.factors.reshape(-1, 2).T
    on_cycle = stages[factors] == stages[gates]
    read = np.where(on_cycle, early[factors], final[factors])
    builder.add_products(final[gates], *read)
    read[on_cycle & (depths[factors] >= depths[gates])] = ZERO
    builder.add_products(early[gates][depths[gates] > 0], *read[:, depths[gates] > 0])
    return builder.finish(final[wiring.outputs])
