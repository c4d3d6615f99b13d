"""The probability of a row over all possible worlds: ProbLog's semantics."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.circuit.circuit import UNGROUPED, Circuit
from compgen_scl.engine.circuit.diagram import to_sum_product
from compgen_scl.engine.circuit.layout import Layout
from compgen_scl.engine.errors import fault
from compgen_scl.engine.grounding.recorder import Semantics
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance.base import Evaluator, Scores
from compgen_scl.engine.provenance.semiring import Semiring

_LARGEST_GROUP_TOTAL = 1.02
"""A softmax in half precision can overshoot 1 by about this much."""


class SumProduct(Semiring):
    """Right only where the terms of each sum exclude one another and the factors of each product are independent."""

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def sum(self, terms: Tensor) -> Tensor:
        return terms.sum(0)

    def recover(self, tag: Tensor) -> Tensor:
        tag.data.clamp_(0, 1)  # Only rounding leaves the range, so the gradient stays as it is.
        return tag


class Exact(SumProduct):
    _semantics = Semantics(empty_groups=False)
    idempotent = True  # As far as cycles go: they are settled on the diagram.

    @property
    def _scores(self) -> Scores:
        return Scores.PROBABILITIES

    def _rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        return to_sum_product(circuit, limits)

    def _evaluator(self, layout: Layout, limits: Limits) -> Evaluator:
        return checking_groups(super()._evaluator(layout, limits), layout)


def checking_groups(evaluate: Evaluator, layout: Layout) -> Evaluator:
    """Refuse a group whose members are together more than certain, since no worlds have those weights."""
    if (layout.groups == UNGROUPED).all():
        return evaluate
    spare = int(layout.groups.max()) + 1
    groups = torch.from_numpy(np.where(layout.groups == UNGROUPED, spare, layout.groups))[..., None]

    def checked(inputs: Tensor) -> Tensor:
        totals = inputs.new_zeros(len(inputs), spare + 1, inputs.shape[-1])
        totals.scatter_add_(1, groups.to(inputs.device).expand_as(inputs), inputs.detach())
        if (largest := totals[:, :spare].max().item()) > _LARGEST_GROUP_TOTAL:
            problem = f"the probabilities of an exclusive group add up to {largest:.3g}"
            raise fault(problem, "Normalise each group, as softmax does, or do not declare it exclusive.")
        return evaluate(inputs)

    return checked
