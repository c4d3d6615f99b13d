"""Which evaluator serves a provenance."""

from __future__ import annotations

from collections.abc import Callable

from compgen_scl.engine.backends import devices
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.evaluators.base import Evaluation, EvaluationOptions, Evaluator
from compgen_scl.engine.backends.evaluators.groups import ExclusiveGroups
from compgen_scl.engine.backends.evaluators.semirings import ALGEBRAS, SemiringEvaluator
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.exact import SampledWorlds
from compgen_scl.engine.provenance.numbers import SemiringProvenance
from compgen_scl.engine.provenance.topk import TopK
from compgen_scl.engine.values.arrays import Array


def runs_in_kernels(provenance: Provenance) -> bool:
    """If not, it is a user's semiring, which `TorchEvaluator` runs."""
    return not isinstance(provenance, SemiringProvenance) or type(provenance.semiring) in ALGEBRAS


def backend_name(provenance: Provenance, device: str) -> str:
    """What has evaluated the provenance so far. Small work stays on the CPU, even where the tags are on a GPU."""
    if not runs_in_kernels(provenance):
        return "torch"
    return "cuda" if device.startswith("cuda") and devices.GPU.is_in_use else "cpu"


def evaluator(provenance: Provenance, batch: CircuitBatch, options: EvaluationOptions) -> Evaluator:
    """The batch has the circuits that the provenance has rewritten. `auto` has an evaluator of its own."""
    evaluate: Evaluator
    if isinstance(provenance, TopK):
        from compgen_scl.engine.backends.evaluators.top_k import ProofEvaluator

        evaluate = ProofEvaluator(provenance, batch, options)
    elif isinstance(provenance, SampledWorlds):
        from compgen_scl.engine.backends.evaluators.sampling import WorldEvaluator

        evaluate = WorldEvaluator(provenance.worlds, batch, options)
    else:
        assert isinstance(provenance, SemiringProvenance)
        evaluate = SemiringEvaluator(provenance.semiring, batch, options)
    if not provenance.needs_worlds or not batch.groups.any():
        return evaluate
    groups = ExclusiveGroups(batch, options.log_space)

    def refusing_overfull_groups(tags: Array, draw_seed: Callable[[], int]) -> Evaluation:
        groups.refuse_overfull(tags)
        return evaluate(tags, draw_seed)

    return refusing_overfull_groups
