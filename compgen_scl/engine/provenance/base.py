"""A provenance says what tag a circuit's outputs get from the tags of its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.values.limits import Limits


class ScoreKind(Enum):
    """What kind of number a provenance gives. A task can use this to choose a loss that suits it."""

    PROBABILITIES = auto()
    """The weight of some or all of the worlds in which a row holds."""
    ESTIMATES = auto()
    """Products of probabilities, summed in a way that may count a world twice."""
    DEGREES = auto()
    """Anything else, such as a fuzzy truth value. Rows that exclude each other can all score high."""


@dataclass(frozen=True)
class Provenance:
    """What the rest of the engine must know of a provenance. It is hashable, since caches use it as a key."""

    @property
    def semantics(self) -> Semantics:
        """The properties that affect grounding."""
        raise NotImplementedError

    @property
    def score_kind(self) -> ScoreKind:
        return ScoreKind.PROBABILITIES

    @property
    def needs_worlds(self) -> bool:
        """Whether the tags must be a distribution over worlds.

        If so, an exclusive group is refused if it has no probabilities, or they add up to more than 1.
        """
        return not self.semantics.empty_groups

    @property
    def cuts_cycles(self) -> bool:
        """Whether cycles are unrolled, so that a result depends on which derivations are the shortest."""
        return False

    def rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        """Give the circuit to evaluate in place of a ground circuit. It has the same inputs."""
        return circuit
