"""Push a circuit's negations down to its inputs, by De Morgan's laws.

Top-k keeps only some of a node's proofs, so it underestimates that node, and then overestimates its negation. In a
circuit that negates only inputs, every proof that it keeps is a true one, and its result is a lower bound.

Each gate gets a *dual*, which holds when the gate fails: `(a and b) or (c and d)` has the dual
`(not a or not b) and (not c or not d)`. On a cycle that is not the whole story. Gates that only support each other all
fail, but their duals would only support each other too, and so would not hold. A dual therefore also holds if nothing
enters the cycle. It may still miss worlds in which its gate fails, which keeps the result a lower bound.
"""

from __future__ import annotations

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import NOT, PARTIAL, Circuit
from compgen_scl.engine.values.arrays import Array


def negating_only_inputs(circuit: Circuit) -> Circuit:
    """Give a circuit in negation normal form. Each of its outputs implies that output of the given circuit."""
    wiring, builder = circuit.wiring, CircuitBuilder.over(circuit)
    starts, (lefts, rights) = wiring.starts.astype(np.int64), wiring.factors.reshape(-1, 2).T
    gate_of_term = np.arange(wiring.first_gate, wiring.first_gate + circuit.gate_count).repeat(np.diff(starts))
    negates = (wiring.kinds == NOT).repeat(np.diff(starts))
    if not (lefts[negates] >= wiring.first_gate).any():
        return circuit

    def new_gates(count: int) -> Array:
        return builder.gates(count, PARTIAL) + np.arange(count)

    gates = new_gates(circuit.gate_count)  # They keep their numbers.
    duals = np.concatenate([builder.negations(np.arange(wiring.first_gate)), new_gates(circuit.gate_count)])
    builder.add_products(gate_of_term, np.where(negates, duals[lefts], lefts), rights)

    # `failures[t]` holds if term t fails. The term of a `not` fails if its operand holds.
    failures = new_gates(circuit.term_count)
    builder.add_products(failures, np.where(negates, lefts, duals[lefts]))
    builder.add_products(failures, duals[rights])
    every_gate = np.arange(circuit.gate_count)
    builder.add_products(duals[gates], builder.running_products(failures, starts, every_gate, starts[1:]))

    # We treat all the cycles of one stage as one cycle. A term *enters* it if neither of its factors is on it.
    cycles = np.concatenate([np.zeros(wiring.first_gate, np.int64), wiring.stages * (wiring.depths > 0)])
    [entries] = np.nonzero(cycles[gate_of_term] > np.maximum(cycles[lefts], cycles[rights]))
    entries, on_cycle = entries[cycles[gate_of_term[entries]].argsort(kind="stable")], gates[cycles[gates] > 0]
    bounds, stages = cycles[gate_of_term[entries]].searchsorted(np.arange(cycles.max() + 2)), cycles[on_cycle]
    nothing_enters = builder.running_products(failures[entries], bounds, stages, bounds[stages + 1])
    builder.add_products(duals[on_cycle], nothing_enters)
    return builder.finish(wiring.outputs)
