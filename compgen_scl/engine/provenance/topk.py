"""Provenances whose tag is a list of proofs."""

from __future__ import annotations

from dataclasses import dataclass

from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.provenance.base import Provenance


@dataclass(frozen=True)
class TopK(Provenance):
    """Each node keeps its k likeliest minimal proofs. An output is the probability that one of its own holds."""

    k: int
    exclusive: bool | None = None
    """`wmc_with_disjunctions`. The search always keeps the members of a group apart.

    If it is False, counting takes them for independent, as upstream's does. By default counting respects each group
    whose tags allow it. If it is True, other groups are refused, and aggregates are as under `exact`.
    """
    sampled: bool = False
    """Whether the proofs are drawn in proportion to their probability."""

    @property
    def semantics(self) -> Semantics:
        return Semantics(idempotent=True, empty_groups=not self.exclusive, has_worlds=True)


class AllProofs(TopK):
    """A context reports the proofs themselves, made of facts that need no tags."""

    @property
    def semantics(self) -> Semantics:
        return Semantics(tagged=False, negates=False, traces=True, idempotent=True, has_worlds=True)


class NumberedTopK(TopK):
    """Each fact comes with a number, and each tag with its proofs, written in those numbers."""
