"""The one interface through which tasks reach an engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch

from compgen_scl.engine.backends.evaluators.dispatch import backend_name
from compgen_scl.engine.explanation import Proof
from compgen_scl.engine.facts import Fact, FactBatch, Inference, Row, Sample
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS
from compgen_scl.engine.provenance.registry import find_provenance
from compgen_scl.reasoning.substitute import Substitute


class Reasoner(Protocol):
    """One program under one provenance."""

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        """Give the rows of `relation` that each sample could derive, sorted, with their probabilities.

        With `wanted`, give just those rows for each sample, in that order. One that cannot be derived gets 0.
        """

    def prefetch(self, samples: Sequence[Sample], relation: str, wanted: Sequence[Sequence[Row]]) -> None:
        """Say that `infer` will be asked about these. Many are grounded together far faster than a few at each step."""

    def derive(self, facts: tuple[Fact, ...], relation: str) -> Sequence[Row]:
        """Give the sorted rows of `relation` that follow from certain facts alone."""

    def proofs(self, batch: FactBatch, relation: str, rows: Sequence[Row], k: int) -> list[dict[Row, list[Proof]]]:
        """Give, for each sample, the k best proofs of each of `rows` that has one, best first."""


@dataclass(frozen=True)
class Reasoning:
    """Which engine runs a program, and how."""

    engine: str = "embedded"
    provenance: str = "difftopkproofs"
    k: int = 3
    substitute: Substitute | None = None
    worlds: int = DEFAULT_WORLDS
    wmc_with_disjunctions: bool | None = None

    def backend(self, device: str) -> str:
        """What evaluates the logic for tensors on a device: "cpu" or "cuda" kernels, "torch" or "scallopy"."""
        if self.engine != "embedded":
            return self.engine
        return backend_name(find_provenance(self.provenance, self.k), torch.device(device))

    def load(self, program: Path) -> Reasoner:
        """Load a program, or the user's substitute for it."""
        source = self.substitute.program if self.substitute and self.substitute.replaces == program else program
        if self.engine == "scallopy":
            from compgen_scl.reasoning.upstream import UpstreamReasoner

            return UpstreamReasoner(source, self.provenance, self.k)
        from compgen_scl.reasoning.embedded import EmbeddedReasoner

        return EmbeddedReasoner(source, self.provenance, self.k, self.worlds, self.wmc_with_disjunctions)
