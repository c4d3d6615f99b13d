"""The probability of a row over all possible worlds, which is ProbLog's semantics: computed, or estimated."""

from __future__ import annotations

from torch import Tensor

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.exact.compiler import to_sum_product
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance.base import Provenance, Scores
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.semantics import Semantics

DEFAULT_WORLDS = 4096


class Exact(Semiring):
    """Sums and products, on a circuit whose terms exclude one another and whose factors are independent."""

    _semantics = Semantics(idempotent=True, empty_groups=False, has_worlds=True)
    idempotent = True  # As far as cycles go: they are settled on the diagram.

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right

    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def sum(self, terms: Tensor) -> Tensor:
        return terms.sum(0)

    def recover(self, tag: Tensor) -> Tensor:
        return tag + (tag.clamp(0, 1) - tag).detach()  # Only rounding leaves the range, so the gradient stays.

    @property
    def _scores(self) -> Scores:
        return Scores.PROBABILITIES

    def _rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        return to_sum_product(circuit, limits)


class SampledWorlds(Provenance):
    """The share of some randomly drawn worlds in which a row holds."""

    _semantics = Exact._semantics

    def __init__(self, worlds: int = DEFAULT_WORLDS) -> None:
        self.worlds = worlds
