"""Evaluate each row by the method that `auto` has for it. `provenance/auto.py` says how that is chosen."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor

from compgen_scl.engine.backends.base import Backend
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.evaluators.base import Evaluation
from compgen_scl.engine.backends.evaluators.groups import ExclusiveGroups
from compgen_scl.engine.backends.evaluators.sampling import WorldEvaluator, drawn_seed
from compgen_scl.engine.backends.evaluators.semirings import SemiringEvaluator
from compgen_scl.engine.backends.evaluators.top_k import ProofEvaluator
from compgen_scl.engine.circuit.builder import with_outputs
from compgen_scl.engine.circuit.circuit import ZERO, Circuit
from compgen_scl.engine.circuit.exact.compiler import Compilation
from compgen_scl.engine.circuit.negation import negating_only_inputs
from compgen_scl.engine.compiled import Array
from compgen_scl.engine.limits import LimitExceeded, Limits
from compgen_scl.engine.provenance.auto import FEWEST_HITS, Auto
from compgen_scl.engine.provenance.exact import Exact
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.provenance.topk import TopK

_REPEATED_SEED = 1


class AutoEvaluator:
    def __init__(
        self, auto: Auto, backend: Backend, compilations: Mapping[Circuit, Compilation], limits: Limits, log_space: bool
    ) -> None:
        """The back end has the ground circuits."""
        self._auto, self._backend, self._limits, self._log_space = auto, backend, limits, log_space
        self._zero, batch = -math.inf if log_space else 0.0, backend.batch
        self._groups = ExclusiveGroups(batch, log_space)
        compiled = batch.replaced(lambda circuit: compilations[circuit].circuit)
        self._exact = SemiringEvaluator(Exact(), backend.over(compiled), limits, log_space)
        self._is_sampled: Array | None = None
        """(samples, outputs), or None if every row is exact."""
        if unfinished := {circuit for circuit in batch.circuits if not compilations[circuit].is_exact.all()}:
            rows = [~compilations[circuit].is_exact for circuit in batch.circuits]
            self._is_sampled = batch.by_sample(rows, batch.outputs, False) != 0
            # A circuit whose outputs are all ZERO costs nothing, and keeps the other samples in their places.
            self._to_sample = batch.replaced(
                lambda circuit: circuit if circuit in unfinished else with_outputs(circuit, [ZERO] * circuit.outputs)
            )
            self._sampler = WorldEvaluator(auto.worlds, backend.over(self._to_sample), log_space)

    def __call__(self, tags: Tensor) -> Evaluation:
        if (overfull := self._groups.overfull(tags)) is None:
            return self._weighed(tags)
        has_no_worlds, by_proofs = overfull.any(1, keepdim=True), self._top_k(tags)
        if has_no_worlds.all():
            return by_proofs
        return by_proofs.where(has_no_worlds, self._weighed(tags.masked_fill(has_no_worlds, self._zero)))

    def _weighed(self, tags: Tensor) -> Evaluation:
        if self._is_sampled is None:
            return self._exact(tags)
        seed = _REPEATED_SEED if self._auto.repeats and not tags.requires_grad else drawn_seed()
        (result, hits), is_sampled = self._sampler.estimate(tags, seed), torch.from_numpy(self._is_sampled)
        is_sampled = is_sampled.to(tags.device)
        is_rare = is_sampled & (hits < FEWEST_HITS)
        if is_rare.any() and self._bounds is not None:
            bounds = Evaluation(self._bounds(tags).values, Method.LOWER_BOUND, result.errors)
            result = bounds.where(is_rare & (bounds.values > self._zero), result)
        return result if self._is_sampled.all() else result.where(is_sampled, self._exact(tags))

    @cached_property
    def _top_k(self) -> ProofEvaluator:
        return self._proof_evaluator(self._backend.batch)

    @cached_property
    def _bounds(self) -> ProofEvaluator | None:
        """Where only inputs are negated, each proof is a sure one, so top-k can only err on the low side."""
        try:
            return self._proof_evaluator(self._to_sample.replaced(negating_only_inputs))
        except LimitExceeded:
            return None

    def _proof_evaluator(self, batch: CircuitBatch) -> ProofEvaluator:
        return ProofEvaluator(TopK(self._auto.k), self._backend.over(batch), self._limits, self._log_space)
