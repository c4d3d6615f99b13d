"""Roughly how many nanoseconds each pass takes on one thread of a CPU. It decides where a pass is run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.jit.primitives import LANES

if TYPE_CHECKING:
    from compgen_scl.engine.backends.kernels.proof_rows import Proofs
    from compgen_scl.engine.backends.slots import SlotPlan


def to_calculate(batch: CircuitBatch, is_backward: bool) -> int:
    """Samples that share a circuit share its vector instructions."""
    return (len(batch.code) + batch.work // LANES) * (1 + 2 * is_backward) // 2


def to_search(batch: CircuitBatch, plan: SlotPlan) -> int:
    return batch.work * plan.k * (1 + 3 * plan.format.negation)


def to_count(proofs: Proofs) -> int:
    return proofs.counts.size * 6 << proofs.most


def to_weigh_worlds(batch: CircuitBatch, words: int) -> int:
    return (batch.work // 16 + len(batch) * batch.inputs) * words
