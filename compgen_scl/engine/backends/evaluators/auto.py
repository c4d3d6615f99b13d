"""Evaluate each row by the method that `auto` has for it. `provenance/auto.py` says how that is chosen."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.evaluators.base import Evaluation, EvaluationOptions, Evaluator
from compgen_scl.engine.backends.evaluators.dispatch import evaluator
from compgen_scl.engine.backends.evaluators.groups import ExclusiveGroups
from compgen_scl.engine.backends.evaluators.semirings import SemiringEvaluator
from compgen_scl.engine.circuit.builder import with_outputs
from compgen_scl.engine.circuit.circuit import ZERO, Circuit
from compgen_scl.engine.circuit.exact.compiler import Compilation
from compgen_scl.engine.circuit.negation import negating_only_inputs
from compgen_scl.engine.provenance.auto import FEWEST_HITS, Auto
from compgen_scl.engine.provenance.exact import SUM_AND_PRODUCT
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.provenance.topk import TopK
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import LimitExceeded


class AutoEvaluator:
    def __init__(
        self, auto: Auto, batch: CircuitBatch, compilations: Mapping[Circuit, Compilation], options: EvaluationOptions
    ) -> None:
        """The batch has the ground circuits."""
        self._auto, self._batch, self._options = auto, batch, options
        self._zero = -math.inf if options.log_space else 0.0
        self._groups = ExclusiveGroups(batch, options.log_space) if batch.groups.any() else None
        compiled = batch.replaced(lambda circuit: compilations[circuit].circuit)
        self._exact = SemiringEvaluator(SUM_AND_PRODUCT, compiled, options)
        self._is_sampled: Array | None = None
        """(samples, outputs), or None if every row is exact."""
        if unfinished := {circuit for circuit in batch.circuits if not compilations[circuit].is_exact.all()}:
            from compgen_scl.engine.backends.evaluators.sampling import WorldEvaluator

            rows = [~compilations[circuit].is_exact for circuit in batch.circuits]
            self._is_sampled = batch.by_sample(rows, batch.outputs, False) != 0
            # A circuit whose outputs are all ZERO costs nothing, and keeps the other samples in their places.
            self._to_sample = batch.replaced(
                lambda circuit: circuit if circuit in unfinished else with_outputs(circuit, [ZERO] * circuit.outputs)
            )
            self._sampler = WorldEvaluator(auto.worlds, self._to_sample, options)

    def __call__(self, tags: Array, draw_seed: Callable[[], int]) -> Evaluation:
        if self._groups is None or (overfull := self._groups.overfull(tags)) is None:
            return self._over_worlds(tags, draw_seed)
        has_no_worlds, by_proofs = np.asarray(overfull.any(1, keepdims=True)), self._top_k(tags, draw_seed)
        if has_no_worlds.all():
            return by_proofs
        return by_proofs.where(has_no_worlds, self._over_worlds(np.where(has_no_worlds, self._zero, tags), draw_seed))

    def _over_worlds(self, tags: Array, draw_seed: Callable[[], int]) -> Evaluation:
        if self._is_sampled is None:
            return self._exact(tags)
        result, hits = self._sampler.estimate(tags, draw_seed())
        is_rare = self._is_sampled & (hits < FEWEST_HITS)
        if is_rare.any() and self._bounds is not None:
            bounds = self._bounds(tags, draw_seed)._replace(methods=Method.LOWER_BOUND, errors=result.errors)
            result = bounds.where(is_rare & (bounds.values > self._zero), result)
        return result if self._is_sampled.all() else result.where(self._is_sampled, self._exact(tags))

    @cached_property
    def _top_k(self) -> Evaluator:
        return evaluator(TopK(self._auto.k), self._batch, self._options)

    @cached_property
    def _bounds(self) -> Evaluator | None:
        """Where only inputs are negated, each proof is a sure one, so top-k can only err on the low side."""
        try:
            return evaluator(TopK(self._auto.k), self._to_sample.replaced(negating_only_inputs), self._options)
        except LimitExceeded:
            return None
