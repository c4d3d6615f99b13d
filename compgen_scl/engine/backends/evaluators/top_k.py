"""Top-k: search for each output's best proofs without gradients, and then count them with gradients."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.backends.base import Backend, Proofs
from compgen_scl.engine.backends.evaluators.base import (
    Evaluation,
    KernelCall,
    for_kernels,
    is_plain,
    like_tags,
    no_transforms,
)
from compgen_scl.engine.backends.evaluators.groups import ExclusiveGroups
from compgen_scl.engine.backends.evaluators.sampling import drawn_seed
from compgen_scl.engine.backends.evaluators.semirings import SemiringEvaluator
from compgen_scl.engine.backends.listing import formulas_of
from compgen_scl.engine.backends.slots import plan_slots
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance.exact import Exact
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.provenance.topbottom import TopBottomK
from compgen_scl.engine.provenance.topk import TopK

_FIRST_K = 16
_MOST_PROOFS_TO_EXPAND = 10
"""Past this, a decision diagram is quicker than inclusion-exclusion."""


class ProofEvaluator:
    def __init__(self, provenance: TopK, backend: Backend, limits: Limits, log_space: bool) -> None:
        self._provenance, self._backend, self._limits, self._log_space = provenance, backend, limits, log_space
        self._plan = plan_slots(backend.batch, min(provenance.k, _FIRST_K), limits)
        self._groups = ExclusiveGroups(backend.batch, log_space)

    def __call__(self, tags: Tensor) -> Evaluation:
        if not is_plain(tags):
            raise no_transforms("under top-k")
        backend, given = self._backend, for_kernels(tags, self._backend)
        proofs = self.search(given.detach())
        independent = True if self._provenance.exclusive is False else self._groups.overfull(given)
        siblings = self._groups.siblings(backend.device, independent)

        def by_diagrams() -> SemiringEvaluator:
            is_exclusive = siblings.cpu().numpy() != np.arange(backend.batch.inputs)
            formulas = formulas_of(proofs, backend.batch, is_exclusive, self._limits)
            return SemiringEvaluator(Exact(), backend.over(formulas), self._limits, self._log_space)

        def count(tags: Tensor, upstream: Tensor | None) -> Tensor:
            return backend.count(proofs, tags, self._log_space, siblings, upstream)

        if proofs.most <= _MOST_PROOFS_TO_EXPAND:
            values = KernelCall.apply(given, count, lambda tags: by_diagrams().in_torch(tags))
        else:
            values = by_diagrams()(given).values
        if isinstance(self._provenance, TopBottomK):
            values = self._difference(values[:, ::2], values[:, 1::2])
        return Evaluation(like_tags(values, tags), Method.TOP_K)

    def search(self, tags: Tensor) -> Proofs:
        """A large k is reached by doubling, so that it costs only as much as there are proofs to fill it."""
        plan, seed = self._plan, drawn_seed() if self._provenance.sampled else 0
        while True:
            proofs, filled = self._backend.search(plan, tags, self._log_space, seed)
            if plan.k == self._provenance.k or not filled.any():
                break
            plan = self._plan = plan_slots(self._backend.batch, min(2 * plan.k, self._provenance.k), self._limits)
        if proofs.most > _MOST_PROOFS_TO_EXPAND and proofs.counts.numel():
            return proofs._replace(most=int(proofs.counts.max()))
        return proofs

    def _difference(self, left: Tensor, right: Tensor) -> Tensor:
        """Either the left is ONE, or the right is ZERO."""
        if not self._log_space:
            return left - right
        return torch.where(right < 0, left + (-right.clamp(max=-1e-300).expm1()).log(), -math.inf)
