"""Provenances whose tag is a list of proofs."""

from __future__ import annotations

from dataclasses import dataclass

from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.provenance.base import Provenance


@dataclass(frozen=True)
class TopK(Provenance):
    """Each node keeps its k likeliest minimal proofs. An output gets the probability that one of its proofs holds."""

    k: int
    exclusive: bool | None = None
    """The option `wmc_with_disjunctions`: how the final count treats exclusive groups.

    False counts their members as independent, as upstream does. None, the default, counts a group as exclusive unless
    its tags add up to well over 1. True refuses such a group, and gives aggregates the meaning that they have under
    `exact`. Whatever the option, no proof holds two members of one group.
    """
    sampled: bool = False
    """Whether the proofs are drawn in proportion to their probability."""

    @property
    def semantics(self) -> Semantics:
        return Semantics(idempotent=True, empty_groups=not self.exclusive, has_worlds=True)


class AllProofs(TopK):
    """`proofs`: a row's tag is the list of all its proofs. The facts in them need no probabilities."""

    @property
    def semantics(self) -> Semantics:
        return Semantics(tagged=False, negates=False, traces=True, idempotent=True, has_worlds=True)


class NumberedTopK(TopK):
    """`difftopkproofsdebug`: the user numbers the facts, and gets each row's proofs in those numbers."""
