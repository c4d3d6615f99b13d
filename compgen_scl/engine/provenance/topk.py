"""Provenances whose tag is a list of proofs."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor

from compgen_scl.engine.circuit.layout import Layout
from compgen_scl.engine.grounding.recorder import Semantics
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance.base import Evaluator, Provenance, in_slices
from compgen_scl.engine.provenance.bitsets import Floats
from compgen_scl.engine.provenance.counting import count
from compgen_scl.engine.provenance.exact import checking_groups
from compgen_scl.engine.provenance.search import Proofs, Search
from compgen_scl.engine.provenance.slots import SlotPlan

_FIRST_K = 16
_CANDIDATES_AT_ONCE = 2**16


class TopK(Provenance):
    def __init__(self, k: int, exclusive: bool = False, sampled: bool = False) -> None:
        """With `exclusive`, counting respects exclusive groups, as the search always does, and aims at `exact`."""
        self.k, self.exclusive, self.sampled = k, exclusive, sampled
        self._semantics = replace(self._semantics, empty_groups=not exclusive)

    def _evaluator(self, layout: Layout, limits: Limits) -> Evaluator:
        evaluate = TopKEvaluator(self, layout, limits)
        return checking_groups(evaluate, layout) if self.exclusive else evaluate


class AllProofs(TopK):
    """A context reports the proofs themselves, made of facts that need no tags."""

    _semantics = Semantics(tagged=False, negates=False, traces=True)


class TopKEvaluator:
    def __init__(self, provenance: TopK, layout: Layout, limits: Limits) -> None:
        self._provenance, self._layout, self._limits = provenance, layout, limits
        self._k = min(provenance.k, _FIRST_K)
        self._plan = SlotPlan(layout, self._k, limits)

    def __call__(self, inputs: Tensor) -> Tensor:
        stride = max(1, _CANDIDATES_AT_ONCE // (self._plan.largest + self._plan.format.literals))
        return in_slices(self._evaluate, inputs.to("cpu", torch.float64), stride).to(inputs)

    def _evaluate(self, inputs: Tensor) -> Tensor:
        proofs, literals = self.search(inputs)
        groups = self._layout.groups if self._provenance.exclusive else None
        return count(proofs, inputs, literals, groups, self._limits)

    def search(self, inputs: Tensor) -> tuple[Proofs, Floats]:
        """A large k is reached by doubling, so that it costs only as much as there are proofs to fill it."""
        literals = self._plan.format.literal_values(inputs.detach().numpy())
        seed = int(torch.randint(2**62, ())) if self._provenance.sampled else None
        while True:
            search = Search(self._plan, literals, seed)
            proofs = search.run()
            if self._k == self._provenance.k or not search.filled(self._k):
                return proofs, literals
            larger = min(2 * self._k, self._provenance.k)
            self._plan, self._k = SlotPlan(self._layout, larger, self._limits), larger
