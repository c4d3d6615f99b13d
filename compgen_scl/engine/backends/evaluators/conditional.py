"""Divide the probability of each row and the evidence together by that of the evidence.

A row is exact if both were compiled. Otherwise both come from the same sampled worlds, which is rejection sampling.
If too few of the worlds meet the evidence, more are drawn.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.evaluators.base import Evaluation, EvaluationOptions, UnmetEvidence, as_contiguous
from compgen_scl.engine.backends.evaluators.groups import ExclusiveGroups
from compgen_scl.engine.backends.evaluators.semirings import SemiringEvaluator
from compgen_scl.engine.circuit.builder import with_outputs
from compgen_scl.engine.circuit.circuit import ZERO, Circuit
from compgen_scl.engine.circuit.conditioning import EVIDENCE, FIRST_JOINT, FORCED
from compgen_scl.engine.circuit.exact.compiler import Compilation
from compgen_scl.engine.provenance.conditional import Conditional
from compgen_scl.engine.provenance.exact import SUM_AND_PRODUCT
from compgen_scl.engine.provenance.numbers import MinMax
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import unsupported

_MOST_TIMES_AS_MANY_WORLDS = 256
_FEWEST_HITS = 30
"""With fewer worlds that meet the evidence, not even the standard error can be trusted."""
_MAY_BE_ROUNDING, _MAY_UNDERFLOW = 1e-5, 1e-250


class ConditionalEvaluator:
    def __init__(
        self,
        provenance: Conditional,
        batch: CircuitBatch,
        compilations: Mapping[Circuit, Compilation],
        options: EvaluationOptions,
    ) -> None:
        self._worlds, self._batch, self._options = provenance.worlds, batch, options
        self._groups = ExclusiveGroups(batch, options.log_space)
        self._compiled = batch.replaced(lambda circuit: compilations[circuit].circuit)
        self._exact = SemiringEvaluator(SUM_AND_PRODUCT, self._compiled, options)
        forced = batch.replaced(lambda circuit: with_outputs(circuit, circuit.wiring.outputs[[FORCED]]))
        self._least_forced = SemiringEvaluator(MinMax(), forced, options)
        is_exact = batch.by_sample([compilations[each].is_exact for each in batch.circuits], batch.outputs, True) != 0
        self._has_exact_evidence = is_exact[:, EVIDENCE]
        self._is_sampled = ~(is_exact[:, FIRST_JOINT:] & is_exact[:, [EVIDENCE]])
        self._samples_evidence = self._is_sampled.any(1) | ~self._has_exact_evidence

    def __call__(self, tags: Array, draw_seed: Callable[[], int]) -> Evaluation:
        self._groups.refuse_overfull(tags)
        _refuse(self._least_forced(tags).values[:, 0] <= (-math.inf if self._options.log_space else 0))
        exact = self._exactly(tags)
        if not self._samples_evidence.any():
            return exact
        return self._by_sampling(self._filled(tags), draw_seed).where(self._is_sampled, exact)

    def _exactly(self, given: Array) -> Evaluation:
        log_space, tags = self._options.log_space, as_contiguous(given)
        joint = self._exact(tags)
        evidence = (np.exp if log_space else np.abs)(joint.values[:, EVIDENCE][self._has_exact_evidence])
        if (evidence < _MAY_BE_ROUNDING).any():
            with np.errstate(divide="ignore"):
                logarithms, filled = (own if log_space else np.log(own) for own in (tags, self._filled(given)))
            possible = self._in_log_space(filled)
            _refuse(self._has_exact_evidence & (possible.values[:, EVIDENCE] == -math.inf))
            if not log_space and (evidence < _MAY_UNDERFLOW).any():
                return _exponential(_ratio(self._in_log_space(logarithms), log_space=True), tags)
        return _ratio(joint, log_space)

    def _filled(self, tags: Array) -> Array:
        """Where a group adds up to 1, rounding may leave a chance that no member holds. This takes that away."""
        excess = 32 * np.finfo(tags.dtype).eps * self._groups.exhaustive(tags)
        return as_contiguous(tags) + excess * (1 if self._options.log_space else tags)

    @cached_property
    def _in_log_space(self) -> SemiringEvaluator:
        return SemiringEvaluator(SUM_AND_PRODUCT, self._compiled, self._options._replace(log_space=True))

    def _by_sampling(self, tags: Array, draw_seed: Callable[[], int]) -> Evaluation:
        from compgen_scl.engine.backends.evaluators.sampling import WorldEvaluator

        worlds, most, wanted_hits = self._worlds, self._worlds * _MOST_TIMES_AS_MANY_WORLDS, self._worlds / 4
        while True:
            joint, hits = WorldEvaluator(worlds, self._to_sample, self._options).estimate(tags, draw_seed())
            evidence_hits = np.where(self._samples_evidence, hits[:, EVIDENCE], np.inf)
            if worlds == most or evidence_hits.min() >= max(wanted_hits, _FEWEST_HITS):
                break
            worlds = min(most, int(2 * worlds * max(wanted_hits, _FEWEST_HITS) / max(evidence_hits.min(), 1)))
        _refuse(evidence_hits < _FEWEST_HITS, worlds)

        log_space = self._options.log_space
        ratio = _ratio(joint, log_space)
        shares, evidence_hits = np.exp(ratio.values) if log_space else ratio.values, evidence_hits[:, None]
        # The delta method, as in `WorldEvaluator`, among the worlds that meet the evidence.
        held = shares**2 / np.maximum(hits[:, FIRST_JOINT:], 1)
        variances = held * (1 - shares) ** 2 + np.maximum(1 / evidence_hits - held, 0) * shares**2
        errors = np.maximum(np.sqrt(variances), 1 / evidence_hits)
        return ratio._replace(in_torch=_refuse_in_torch, methods=Method.SAMPLED, errors=errors)

    @cached_property
    def _to_sample(self) -> CircuitBatch:
        circuits = [self._batch.circuits[number] for number in self._batch.which]
        nothing = {circuit: with_outputs(circuit, [ZERO] * circuit.outputs) for circuit in self._batch.circuits}
        pairs = zip(circuits, self._samples_evidence, strict=True)
        return CircuitBatch([circuit if is_sampled else nothing[circuit] for circuit, is_sampled in pairs])


def _refuse(is_unmet: Array, worlds: int | None = None) -> None:
    if is_unmet.any():
        raise UnmetEvidence(int(is_unmet.argmax()), worlds)


def _refuse_in_torch(_: object) -> Any:
    raise unsupported("a second derivative or `torch.func` where evidence is sampled", "Use `backward`, or `exact`.")


def _ratio(joint: Evaluation, log_space: bool) -> Evaluation:
    """A sample whose evidence is 0 here has been left to the other method, and gets 0 throughout."""
    evidence = joint.values[:, [EVIDENCE]]
    is_unused = evidence == (-math.inf if log_space else 0)
    evidence = np.where(is_unused, 1, evidence)
    joints = joint.values[:, FIRST_JOINT:]
    values = np.minimum(joints - evidence, 0) if log_space else np.minimum(joints / evidence, 1)

    def gradient(output_gradients: Array) -> Array:
        gradients = np.zeros(joint.values.shape)
        own = output_gradients * (joints > -math.inf) if log_space else output_gradients / evidence
        gradients[:, FIRST_JOINT:], gradients[:, EVIDENCE] = own, -(own if log_space else own * values).sum(1)
        return joint.gradient(gradients)

    def in_torch(tags: Any) -> Any:
        both = joint.in_torch(tags.double())
        return (both[:, FIRST_JOINT:] / both[:, [EVIDENCE]]).to(tags)

    return Evaluation(values, gradient, in_torch, joint.methods)


def _exponential(logarithms: Evaluation, tags: Array) -> Evaluation:
    """From an evaluation of the tags' logarithms to one of the tags themselves. A tag of 0 gets no gradient."""
    values = np.exp(logarithms.values)

    def gradient(output_gradients: Array) -> Array:
        return logarithms.gradient(output_gradients * values) / np.where(tags > 0, tags, np.inf)

    return logarithms._replace(values=values, gradient=gradient)
