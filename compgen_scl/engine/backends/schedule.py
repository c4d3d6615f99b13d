"""Cut circuits into layers of gates that may be evaluated at the same time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.circuit.circuit import wiring_at
from compgen_scl.engine.jit import as_int64, kernel
from compgen_scl.engine.values.arrays import Array


class LayerSchedule(NamedTuple):
    """Each array holds the bounds of runs in the next. A block is a stage's cycles, or its other gates."""

    circuits: Array
    blocks: Array
    layers: Array
    gates: Array


def schedule(batch: CircuitBatch) -> LayerSchedule:
    """On a cycle, two gates of which one reads the other keep their order, so the results are those of one thread."""
    keys = _keys(batch.code, batch.starts, sum(circuit.gate_count for circuit in batch.circuits))
    circuit, block, level, gates = keys[:, np.lexsort(keys[::-1])]
    new_block = (np.diff(circuit, prepend=-1) != 0) | (np.diff(block, prepend=-1) != 0)
    layers = np.flatnonzero(new_block | (np.diff(level, prepend=-1) != 0))
    blocks = np.flatnonzero(new_block[layers])
    circuits = circuit[layers[blocks]].searchsorted(np.arange(len(batch.circuits) + 1))
    return LayerSchedule(circuits, np.append(blocks, len(layers)), np.append(layers, len(gates)), gates.copy())


@kernel
def _keys(code: Array, starts: Array, gates: int) -> Array:
    keys, done = np.zeros((4, gates), np.int64), 0
    for circuit in range(len(starts) - 1):
        wiring = wiring_at(code, starts[circuit])
        levels = keys[2, done:]
        for gate in range(len(wiring.kinds)):
            keys[0, done], keys[1, done] = circuit, 2 * as_int64(wiring.stages[gate]) + (wiring.depths[gate] > 0)
            keys[3, done], done = gate, done + 1
            for earlier in (True, False):
                for factor in wiring.factors[2 * wiring.starts[gate] : 2 * wiring.starts[gate + 1]]:
                    other = as_int64(factor) - wiring.first_gate
                    if other >= 0 and other != gate and wiring.stages[other] == wiring.stages[gate]:
                        if earlier and other < gate:
                            levels[gate] = max(levels[gate], levels[other] + 1)
                        elif not earlier and other > gate:
                            levels[other] = max(levels[other], levels[gate] + 1)
    return keys
