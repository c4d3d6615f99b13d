"""Which evaluator serves a provenance."""

from __future__ import annotations

import torch
from torch import Tensor

from compgen_scl.engine.backends.base import Backend
from compgen_scl.engine.backends.devices import has_own_kernels
from compgen_scl.engine.backends.evaluators.base import Evaluation, Evaluator
from compgen_scl.engine.backends.evaluators.sampling import WorldEvaluator
from compgen_scl.engine.backends.evaluators.semirings import ALGEBRAS, SemiringEvaluator
from compgen_scl.engine.backends.evaluators.top_k import ProofEvaluator
from compgen_scl.engine.backends.tensors import TorchEvaluator
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.exact import SampledWorlds
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.provenance.topk import TopK


def runs_in_kernels(provenance: Provenance) -> bool:
    return type(provenance) in ALGEBRAS or not isinstance(provenance, Semiring)


def backend_name(provenance: Provenance, device: torch.device) -> str:
    return "torch" if not runs_in_kernels(provenance) else "cuda" if has_own_kernels(device) else "cpu"


def evaluator(provenance: Provenance, backend: Backend, limits: Limits, log_space: bool = False) -> Evaluator:
    """The back end has the circuits that the provenance has rewritten. `auto` has an evaluator of its own."""
    if isinstance(provenance, TopK):
        return ProofEvaluator(provenance, backend, limits, log_space)
    if isinstance(provenance, SampledWorlds):
        return WorldEvaluator(provenance.worlds, backend, log_space)
    assert isinstance(provenance, Semiring)
    if runs_in_kernels(provenance):
        return SemiringEvaluator(provenance, backend, limits, log_space)
    in_torch = TorchEvaluator(provenance, backend.batch, limits)

    def evaluate(tags: Tensor) -> Evaluation:
        return Evaluation(in_torch(tags))

    return evaluate
