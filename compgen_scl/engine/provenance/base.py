"""A provenance says what tag a circuit's outputs get from the tags of its inputs."""

from __future__ import annotations

from enum import Enum, auto

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.semantics import Semantics


class Scores(Enum):
    """What a provenance's numbers are, which decides the loss that is fair to it."""

    PROBABILITIES = auto()
    """The weight of some or all of the worlds in which a row holds."""
    ESTIMATES = auto()
    """Products of probabilities, summed in a way that may count a world twice."""
    DEGREES = auto()
    """Anything else. Rows that exclude each other can all score high."""


class Provenance:
    _semantics = Semantics()

    @property
    def _scores(self) -> Scores:
        return Scores.PROBABILITIES

    @property
    def _needs_worlds(self) -> bool:
        """Whether it refuses an exclusive group that has no odds, or whose probabilities add up to more than 1."""
        return not self._semantics.empty_groups

    @property
    def _cuts_cycles(self) -> bool:
        """Whether the result on a cycle depends on which derivations are shortest."""
        return False

    def _rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        """Change one circuit, keeping its inputs, before it is evaluated."""
        return circuit

    def _reported(self, value: float) -> float:
        """The tag that a context shows."""
        return value

    def _is_zero(self, value: float) -> bool:
        return value == 0
