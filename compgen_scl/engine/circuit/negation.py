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
    """A circuit in negation normal form, each of whose outputs implies the given circuit's."""
    wiring, builder = circuit.wiring, CircuitBuilder.over(circuit)
    starts, (lefts, rights) = wiring.starts.astype(np.int64), wiring.factors.reshape(-1, 2).T
    owners = np.arange(wiring.first_gate, wiring.first_gate + circuit.gate_count).repeat(np.diff(starts))
    negates = (wiring.kinds == NOT).repeat(np.diff(starts))
    if not (lefts[negates] >= wiring.first_gate).any():
        return circuit

    def new_gates(count: int) -> Array:
        return builder.gates(count, PARTIAL) + np.arange(count)

    gates = new_gates(circuit.gate_count)  # They keep their numbers.
    duals = np.concatenate([builder.negations(np.arange(wiring.first_gate)), new_gates(circuit.gate_count)])
    builder.add_products(owners, np.where(negates, duals[lefts], lefts), rights)

    # `failures[t]` holds if term t fails. The term of a `not` fails if its operand holds.
    failures = new_gates(circuit.term_count)
    builder.add_products(failures, np.where(negates, lefts, duals[lefts]))
    builder.add_products(failures, duals[rights])
    every_gate = np.arange(circuit.gate_count)
    builder.add_products(duals[gates], builder.running_products(failures, starts, every_gate, starts[1:]))

    # The cycles of one stage are taken for one. A term enters them if neither of its factors is on them.
    cycles = np.concatenate([np.zeros(wiring.first_gate, np.int64), wiring.stages * (wiring.depths > 0)])
    [entries] = np.nonzero(cycles[owners] > np.maximum(cycles[lefts], cycles[rights]))
    entries, on_cycle = entries[cycles[owners[entries]].argsort(kind="stable")], gates[cycles[gates] > 0]
    bounds, stages = cycles[owners[entries]].searchsorted(np.arange(cycles.max() + 2)), cycles[on_cycle]
    nothing_enters = builder.running_products(failures[entries], bounds, stages, bounds[stages + 1])
    builder.add_products(duals[on_cycle], nothing_enters)
    return builder.finish(wiring.outputs)
