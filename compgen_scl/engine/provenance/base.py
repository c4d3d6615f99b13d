"""A provenance says what tag a circuit's outputs get from the tags of its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.values.limits import Limits


class ScoreKind(Enum):
    """What a provenance's numbers are, which decides the loss that is fair to it."""

    PROBABILITIES = auto()
    """The weight of some or all of the worlds in which a row holds."""
    ESTIMATES = auto()
    """Products of probabilities, summed in a way that may count a world twice."""
    DEGREES = auto()
    """Anything else. Rows that exclude each other can all score high."""


@dataclass(frozen=True)
class Provenance:
    """It says what is meant. `backends/evaluators/` says how each is computed."""

    @property
    def semantics(self) -> Semantics:
        raise NotImplementedError

    @property
    def score_kind(self) -> ScoreKind:
        return ScoreKind.PROBABILITIES

    @property
    def needs_worlds(self) -> bool:
        """Whether it refuses an exclusive group that has no odds, or whose probabilities add up to more than 1."""
        return not self.semantics.empty_groups

    @property
    def cuts_cycles(self) -> bool:
        """Whether the result on a cycle depends on which derivations are shortest."""
        return False

    def rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        """The circuit to evaluate in place of a ground one. It has the same inputs."""
        return circuit
