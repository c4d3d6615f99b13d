"""Top-k: search for each output's best proofs without gradients, and then count them with gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.evaluators.base import Evaluation, EvaluationOptions, as_contiguous
from compgen_scl.engine.backends.evaluators.groups import ExclusiveGroups
from compgen_scl.engine.backends.evaluators.semirings import SemiringEvaluator
from compgen_scl.engine.backends.kernels.proof_rows import Proofs
from compgen_scl.engine.backends.listing import formulas_of
from compgen_scl.engine.backends.slots import plan_slots
from compgen_scl.engine.circuit.copies import without_copies
from compgen_scl.engine.provenance.exact import SUM_AND_PRODUCT
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.provenance.topbottom import TopBottomK
from compgen_scl.engine.provenance.topk import TopK
from compgen_scl.engine.values.arrays import Array

if TYPE_CHECKING:
    from torch import Tensor

_FIRST_K = 16
_MOST_PROOFS_TO_EXPAND = 10
"""Past this, a decision diagram is quicker than inclusion-exclusion."""
_NO_GROUPS = np.empty((0, 0), np.int64)


class ProofEvaluator:
    def __init__(self, provenance: TopK, batch: CircuitBatch, options: EvaluationOptions) -> None:
        batch = batch.replaced(without_copies)
        self._provenance, self._backend, self._options = provenance, options.backend(batch), options
        self._plan = plan_slots(batch, min(provenance.k, _FIRST_K), options.limits)
        self._groups = ExclusiveGroups(batch, options.log_space)

    def __call__(self, tags: Array, draw_seed: Callable[[], int]) -> Evaluation:
        backend, options, tags = self._backend, self._options, as_contiguous(tags)
        proofs = self.search(tags, draw_seed() if self._provenance.sampled else 0)
        is_exclusive = (
            self._plan.format.words > self._plan.format.literal_words and self._provenance.exclusive is not False
        )
        siblings = self._groups.siblings(tags) if is_exclusive else _NO_GROUPS

        def by_diagrams() -> SemiringEvaluator:
            members = siblings != self._groups.no_siblings if is_exclusive else np.zeros(tags.shape, np.bool_)
            formulas = formulas_of(backend.on_host(proofs), backend.batch, members, options.limits)
            return SemiringEvaluator(SUM_AND_PRODUCT, formulas, options)

        def count(output_gradients: Array | None = None) -> Array:
            gradients = None if output_gradients is None else as_contiguous(output_gradients)
            return backend.count(proofs, tags, options.log_space, siblings, gradients)

        if proofs.most <= _MOST_PROOFS_TO_EXPAND:
            counted = Evaluation(count(), count, lambda tags: by_diagrams().in_torch(tags), Method.TOP_K)
        else:
            counted = by_diagrams()(tags)._replace(methods=Method.TOP_K)
        return _differences(counted, options.log_space) if isinstance(self._provenance, TopBottomK) else counted

    def search(self, tags: Array, seed: int = 0) -> Proofs:
        """A large k is reached by doubling, so that it costs only as much as there are proofs to fill it."""
        plan, k, (_, limits, log_space), tags = self._plan, self._provenance.k, self._options, as_contiguous(tags)
        while True:
            proofs = self._backend.search(plan, tags, log_space, seed)
            if plan.k == k or not proofs.filled.any():
                break
            plan = self._plan = plan_slots(self._backend.batch, min(2 * plan.k, k), limits)
        if proofs.most > _MOST_PROOFS_TO_EXPAND and proofs.counts.size:
            return proofs._replace(most=int(self._backend.on_host(proofs).counts.max()))
        return proofs


def _differences(pairs: Evaluation, log_space: bool) -> Evaluation:
    """`TopBottomK` makes two outputs of each, to be subtracted. Either the first is ONE, or the second is ZERO."""
    left, right = pairs.values[:, ::2], pairs.values[:, 1::2]
    values, right_scale = left - right if not log_space else left, np.array(-1.0)
    if log_space:
        remainder = -np.expm1(right)
        with np.errstate(divide="ignore"):
            values, right_scale = left + np.log(remainder), np.where(remainder > 0, -np.exp(right) / remainder, 0)

    def gradient(output_gradients: Array) -> Array:
        both = np.stack([output_gradients, output_gradients * right_scale], axis=2)
        return pairs.gradient(both.reshape(pairs.values.shape))

    def in_torch(tags: Tensor) -> Tensor:
        both = pairs.in_torch(tags)
        return both[:, ::2] - both[:, 1::2]

    return Evaluation(values, gradient, in_torch, pairs.methods)
