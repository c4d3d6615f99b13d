"""Provenances whose tag is a number: upstream's, and those that users write.

The built-in semirings run in kernels. Their methods here serve second derivatives, and say plainly what the kernels do.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.unrolling import unroll
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.provenance.base import Provenance, ScoreKind
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.values.limits import Limits

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class SemiringProvenance(Provenance):
    semiring: Semiring

    def __eq__(self, other: object) -> bool:
        """A user's semiring need not be hashable, so it goes by its identity."""
        return type(other) is type(self) and other.semiring is self.semiring

    def __hash__(self) -> int:
        return id(self.semiring)

    @property
    def semantics(self) -> Semantics:
        return self.semiring.semantics if isinstance(self.semiring, BuiltInSemiring) else BuiltInSemiring.semantics

    @property
    def score_kind(self) -> ScoreKind:
        """Judged by what the methods do, so that a user's semiring is treated as its built-in twin would be."""
        import torch

        semiring, left, right = self.semiring, torch.tensor([[0.2, 0.5, 0.9]]), torch.tensor([[0.7, 0.5, 0.6]])
        product = semiring.recover(semiring.mult(semiring.tag(left), semiring.tag(right))).to(left)
        if product.shape != left.shape or not torch.allclose(product, left * right):
            return ScoreKind.DEGREES
        twice = semiring.recover(semiring.add(semiring.tag(left), semiring.tag(left)))
        return ScoreKind.PROBABILITIES if torch.allclose(twice.to(left), left) else ScoreKind.ESTIMATES

    @property
    def cuts_cycles(self) -> bool:
        return not self.semiring.idempotent

    def rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        return unroll(circuit) if self.cuts_cycles and circuit.is_cyclic else circuit


class BuiltInSemiring(Semiring):
    semantics: ClassVar[Semantics] = Semantics()


def _smaller(left: Tensor, right: Tensor) -> Tensor:
    """Unlike `torch.minimum`, this gives one operand the whole gradient on a tie."""
    return left.where(left <= right, right)


class MaxMult(BuiltInSemiring):
    semantics = Semantics(idempotent=True)
    idempotent = True

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left.where(left >= right, right)

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def sum(self, terms: Tensor) -> Tensor:
        return terms.max(0).values


class MinMax(MaxMult):
    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)


class Unit(MinMax):
    semantics = Semantics(tagged=False, negates=False)


class Unnamed(Unit):
    """That of a context made with no provenance. Its rows are bare, as upstream's are, so it cannot give odds."""

    semantics = Semantics(tagged=False, negates=False, refuses_tags=True)


class AddMult(BuiltInSemiring):
    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return self.sum((left + right)[None])

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def sum(self, terms: Tensor) -> Tensor:
        total = terms.sum(0)
        return total + (total.clamp(max=1) - total).detach()  # Straight through: the gradient is the whole sum's.

    def sum_within_rule(self, terms: Tensor) -> Tensor:
        return terms.sum(0)


class NandMult(BuiltInSemiring):
    semantics = Semantics(distributive=False)

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left.addcmul(1 - left, right)

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right


class NandMin(NandMult):
    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)


class Tropical(BuiltInSemiring):
    """Tags are costs, and a row's is that of its cheapest derivation."""

    semantics = Semantics(negates=False, idempotent=True, costs=True)
    zero, one, idempotent = math.inf, 0.0, True

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right
