"""Read proofs back from their bits."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.kernels.proof_rows import WORD, Proofs
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, UNGROUPED
from compgen_scl.engine.circuit.exact.compiler import to_sum_product
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import LimitExceeded, Limits

Literals = tuple[list[int], list[int]]
"""The inputs that a proof needs to hold, and those that it needs to fail."""


def listed(proofs: Proofs, sample: int) -> Iterator[list[Literals]]:
    """Yield the proofs of each of a sample's outputs, best first."""
    negation, words = proofs.format.negation, proofs.format.literal_words
    for bits, count in zip(proofs.bits[sample], proofs.counts[sample].tolist(), strict=True):
        holds = (bits[:count, :words, None] >> np.arange(WORD) & 1).reshape(count, words * WORD)
        yield [
            (np.flatnonzero(proof[:: 1 + negation]).tolist(), np.flatnonzero(proof[1::2]).tolist() if negation else [])
            for proof in holds
        ]


def formulas_of(proofs: Proofs, batch: CircuitBatch, is_exclusive: Array, limits: Limits) -> CircuitBatch:
    """For each sample, a circuit whose sums and products give the probability that one of an output's proofs holds.

    `is_exclusive` is (samples, inputs): whether each input's group counts as exclusive.
    """
    circuits = []
    for sample, circuit in enumerate(map(batch.circuits.__getitem__, batch.which)):
        builder = CircuitBuilder()
        groups = np.where(is_exclusive[sample, : circuit.inputs], circuit.wiring.groups, UNGROUPED)
        builder.inputs(circuit.inputs, groups)
        outputs = []
        for own in listed(proofs, sample):
            conjunctions = [
                builder.all_of([*(FIRST_INPUT + i for i in held), *(builder.negate(FIRST_INPUT + i) for i in failed)])
                for held, failed in own
            ]
            outputs.append(builder.any_of(conjunctions))
        try:
            circuits.append(to_sum_product(builder.finish(outputs), limits))
        except LimitExceeded as exceeded:
            problem = f"the {proofs.most} proofs that are kept overlap too much to be counted"
            raise LimitExceeded(exceeded.args[0], problem, "Lower k, use `auto`") from None
    return CircuitBatch(circuits)
