"""Upstream's number-valued provenances."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.semantics import Semantics


def _smaller(left: Tensor, right: Tensor) -> Tensor:
    """Unlike `torch.minimum`, this gives one operand the whole gradient on a tie."""
    return torch.where(left <= right, left, right)


class MaxMult(Semiring):
    _semantics = Semantics(idempotent=True)
    idempotent = True

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return self.sum(torch.stack([left, right]))

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def sum(self, terms: Tensor) -> Tensor:
        return terms.max(0).values


class MinMax(MaxMult):
    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)


class Unit(MinMax):
    _semantics = Semantics(tagged=False, negates=False)


class Unnamed(Unit):
    """That of a context made with no provenance. Its rows are bare, as upstream's are, so it cannot give odds."""

    _semantics = Semantics(tagged=False, negates=False, refuses_tags=True)


class AddMult(Semiring):
    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return self.sum(torch.stack([left, right]))

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def sum(self, terms: Tensor) -> Tensor:
        total = terms.sum(0)
        return total + (total.clamp(max=1) - total).detach()  # Straight through: the gradient is the whole sum's.

    def _partial_sum(self, terms: Tensor) -> Tensor:
        return terms.sum(0)


class NandMult(Semiring):
    _semantics = Semantics(distributive=False)

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.addcmul(left, 1 - left, right)

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right


class NandMin(NandMult):
    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)


class Tropical(Semiring):
    """Tags are costs, and a row's is that of its cheapest derivation."""

    _semantics = Semantics(negates=False, idempotent=True, costs=True)
    zero, one, idempotent = math.inf, 0.0, True

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right

    def _reported(self, value: float) -> float:
        return int(value) if value.is_integer() else value

    def _is_zero(self, value: float) -> bool:
        return value == self.zero
