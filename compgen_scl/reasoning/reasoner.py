"""The one interface through which tasks reach an engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from compgen_scl.engine.facts import Fact, FactBatch, Inference, Row


class Reasoner(Protocol):
    """One program under one provenance."""

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        """Give the rows of `relation` that each sample could derive, sorted, with their probabilities.

        With `wanted`, give just those rows for each sample, in that order. One that cannot be derived gets 0.
        """

    def derive(self, facts: tuple[Fact, ...], relation: str) -> Sequence[Row]:
        """Give the sorted rows of `relation` that follow from certain facts alone."""


@dataclass(frozen=True)
class Reasoning:
    """Which engine runs a program, and how."""

    engine: str = "embedded"
    provenance: str = "difftopkproofs"
    k: int = 3

    def load(self, program: Path) -> Reasoner:
        if self.engine == "scallopy":
            from compgen_scl.reasoning.upstream import UpstreamReasoner

            return UpstreamReasoner(program, self.provenance, self.k)
        from compgen_scl.reasoning.embedded import EmbeddedReasoner

        return EmbeddedReasoner(program, self.provenance, self.k)
