"""Provenances whose tag is a list of proofs."""

from __future__ import annotations

from dataclasses import replace

from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.semantics import Semantics


class TopK(Provenance):
    """Each node keeps its k likeliest minimal proofs. An output is the probability that one of its own holds."""

    def __init__(self, k: int, exclusive: bool | None = None, sampled: bool = False) -> None:
        """`exclusive` is `wmc_with_disjunctions`. The search always keeps the members of a group apart.

        If it is False, counting takes them for independent, as upstream's does. By default counting respects each
        group whose tags allow it. If it is True, other groups are refused, and aggregates are as under `exact`.
        With `sampled`, the proofs are drawn in proportion to their probability.
        """
        self.k, self.exclusive, self.sampled = k, exclusive, sampled
        self._semantics = replace(self._semantics, idempotent=True, empty_groups=not exclusive, has_worlds=True)


class AllProofs(TopK):
    """A context reports the proofs themselves, made of facts that need no tags."""

    _semantics = Semantics(tagged=False, negates=False, traces=True)


class NumberedTopK(TopK):
    """Each fact comes with a number, and each tag with its proofs, written in those numbers."""

    name = "difftopkproofsdebug"
