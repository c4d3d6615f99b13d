"""Shorten cycles by the gates that only repeat a node. `pruning.py` skips those that are on no cycle."""

from __future__ import annotations

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import NOT, ONE, Circuit


def without_copies(circuit: Circuit) -> Circuit:
    """Let each reader of such a gate read the node itself. Depths change, so this suits only an idempotent `or`."""
    if not circuit.is_cyclic:
        return circuit
    wiring = circuit.wiring
    [copies] = ((np.diff(wiring.starts) == 1) & (wiring.kinds != NOT) & (wiring.depths > 0)).nonzero()
    copies = copies[wiring.factors[2 * wiring.starts[copies] + 1] == ONE]
    if not len(copies):
        return circuit
    sources = np.arange(wiring.first_gate + circuit.gate_count)
    sources[wiring.first_gate + copies] = wiring.factors[2 * wiring.starts[copies]]
    # Every gate has a derivation, so no cycle is all copies, and each chain of them ends.
    while ((further := sources[sources]) != sources).any():
        sources = further
    builder = CircuitBuilder.over(circuit)
    gates = builder.gates_of(wiring.kinds).repeat(np.diff(wiring.starts))
    builder.add_products(gates, *sources[wiring.factors].reshape(-1, 2).T)
    return builder.finish(sources[wiring.outputs])
