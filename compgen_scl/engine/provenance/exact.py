"""The probability of a row over all possible worlds, which is ProbLog's semantics: computed, or estimated."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.exact.compiler import to_sum_product
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.provenance.base import Provenance, ScoreKind
from compgen_scl.engine.provenance.numbers import BuiltInSemiring, SemiringProvenance
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.values.limits import Limits

if TYPE_CHECKING:
    from torch import Tensor

DEFAULT_WORLDS = 4096
POSSIBLE_WORLDS = Semantics(idempotent=True, empty_groups=False, has_worlds=True)


class SumProduct(BuiltInSemiring):
    """Plain sums and products. They are exact on a compiled circuit, and are used on no other."""

    semantics = POSSIBLE_WORLDS
    idempotent = True  # This only says that cycles need no unrolling. A compiled circuit has none.

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def sum(self, terms: Tensor) -> Tensor:
        return terms.sum(0)

    def recover(self, tag: Tensor) -> Tensor:
        # Only rounding can take a result out of range, so we clamp the value and keep its gradient.
        return tag + (tag.clamp(0, 1) - tag).detach()


SUM_AND_PRODUCT = SumProduct()


@dataclass(frozen=True, eq=False)
class Exact(SemiringProvenance):
    """The true probability: compile the circuit, and then add and multiply."""

    semiring: Semiring = field(default=SUM_AND_PRODUCT, init=False)

    @property
    def score_kind(self) -> ScoreKind:
        return ScoreKind.PROBABILITIES

    def rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        return to_sum_product(circuit, limits)


@dataclass(frozen=True)
class SampledWorlds(Provenance):
    """The share of some randomly drawn worlds in which a row holds."""

    worlds: int = DEFAULT_WORLDS

    @property
    def semantics(self) -> Semantics:
        return POSSIBLE_WORLDS
