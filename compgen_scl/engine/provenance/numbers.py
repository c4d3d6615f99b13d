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
        """A user's semiring need not be hashable, so we compare semirings by identity."""
        return type(other) is type(self) and other.semiring is self.semiring

    def __hash__(self) -> int:
        return id(self.semiring)

    @property
    def semantics(self) -> Semantics:
        return self.semiring.semantics if isinstance(self.semiring, BuiltInSemiring) else BuiltInSemiring.semantics

    @property
    def score_kind(self) -> ScoreKind:
        """Found by trying the methods, so that a user's copy of a built-in semiring gets the same answer."""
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
    """`diffmaxmultprob`: the probability of the likeliest derivation (the Viterbi semiring)."""

    semantics = Semantics(idempotent=True)
    idempotent = True

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left.where(left >= right, right)

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def sum(self, terms: Tensor) -> Tensor:
        return terms.max(0).values


class MinMax(MaxMult):
    """`minmaxprob`: fuzzy logic, in which `or` is the maximum and `and` the minimum."""

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)


class Unit(MinMax):
    """`unit`: plain Datalog, in which tags are ignored."""

    semantics = Semantics(tagged=False, negates=False)


class Unnamed(Unit):
    """The semiring of a context that names no provenance. It reports no tags, so it refuses probabilities."""

    semantics = Semantics(tagged=False, negates=False, refuses_tags=True)


class AddMult(BuiltInSemiring):
    """`addmultprob`: the sum over derivations of their products, clamped to 1 for each row."""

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
    """`diffnandmultprob`: `or` is the noisy-or, 1 - (1 - a)(1 - b), and `and` is the product."""

    semantics = Semantics(distributive=False)

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left.addcmul(1 - left, right)

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right


class NandMin(NandMult):
    """`diffnandminprob`: `or` is the noisy-or, and `and` is the minimum."""

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)


class Tropical(BuiltInSemiring):
    """`tropical`: tags are costs, and a row costs as much as its cheapest derivation."""

    semantics = Semantics(negates=False, idempotent=True, costs=True)
    zero, one, idempotent = math.inf, 0.0, True

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return _smaller(left, right)

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right
