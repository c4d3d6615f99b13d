"""The circuits of a batch, packed for kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, UNGROUPED, ZERO, Circuit, Wiring, wiring_at
from compgen_scl.engine.jit import subroutine
from compgen_scl.engine.jit.primitives import pointer_to
from compgen_scl.engine.values.arrays import Array


class PackedCircuits(NamedTuple):
    """A batch's circuits as kernels read them."""

    code: Array
    """The code of each distinct circuit, one after another."""
    starts: Array
    """(distinct circuits + 1,): where each begins."""
    which: Array
    """(samples,): the number of each one's circuit."""


@subroutine
def wiring_of(circuits: PackedCircuits, sample: int) -> Wiring:
    """It has pointers for its arrays."""
    return wiring_at(pointer_to(circuits.code), circuits.starts[circuits.which[sample]])


class CircuitBatch:
    """A back end takes tags (samples, inputs) and gives (samples, outputs). Both are padded to the widest circuit."""

    def __init__(self, circuits: Sequence[Circuit]) -> None:
        numbers = {circuit: number for number, circuit in enumerate(dict.fromkeys(circuits))}
        self.circuits = list(numbers)
        """The distinct ones."""
        self.which = np.array([numbers[circuit] for circuit in circuits], np.int64)
        self.code = np.frombuffer(b"".join([circuit.encoding for circuit in numbers]), np.uint32)
        self.starts = np.array([0, *accumulate(circuit.size for circuit in numbers)], np.int64)
        self.packed = PackedCircuits(self.code, self.starts, self.which)
        self.inputs = max(circuit.inputs for circuit in numbers)
        self.outputs = max(circuit.outputs for circuit in numbers)
        self.nodes = FIRST_INPUT + max(circuit.inputs + circuit.gate_count for circuit in numbers)
        self.work = sum(circuit.size for circuit in circuits)

    def __len__(self) -> int:
        return len(self.which)

    def replaced(self, rewrite: Callable[[Circuit], Circuit]) -> CircuitBatch:
        """The same samples, with each distinct circuit rewritten once."""
        rewritten = list(map(rewrite, self.circuits))
        if rewritten == self.circuits:
            return self
        return CircuitBatch([rewritten[number] for number in self.which.tolist()])

    @cached_property
    def by_circuit(self) -> Array:
        """The samples, with those that share a circuit together."""
        return self.which.argsort(kind="stable")

    @cached_property
    def groups(self) -> Array:
        """(samples, inputs), padded with UNGROUPED."""
        return self.by_sample([circuit.wiring.groups for circuit in self.circuits], self.inputs, UNGROUPED)

    @cached_property
    def output_nodes(self) -> Array:
        """(samples, outputs), padded with ZERO."""
        return self.by_sample([circuit.wiring.outputs for circuit in self.circuits], self.outputs, ZERO)

    def by_sample(self, rows: Sequence[Array], width: int, padding: int) -> Array:
        """From a row of integers for each distinct circuit to (samples, width)."""
        table = np.full((len(rows), width), padding, np.int64)
        for padded, row in zip(table, rows, strict=True):
            padded[: len(row)] = row
        return table[self.which]
