"""A provenance turns circuits into a function from the tags of their inputs to those of their outputs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto

import torch
from torch import Tensor

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.layout import Layout
from compgen_scl.engine.grounding.recorder import Semantics
from compgen_scl.engine.limits import Limits

Evaluator = Callable[[Tensor], Tensor]
"""(parts, inputs, samples) -> (parts, outputs, samples)"""


class Scores(Enum):
    """What a provenance's numbers are, which decides the loss that is fair to it."""

    PROBABILITIES = auto()
    """The weight of some or all of the worlds in which a row holds."""
    ESTIMATES = auto()
    """Products of probabilities, summed in a way that may count a world twice."""
    DEGREES = auto()
    """Anything else. Rows that exclude each other can all score high."""


class Provenance(ABC):
    _semantics = Semantics()

    @property
    def _scores(self) -> Scores:
        return Scores.PROBABILITIES

    @property
    def _cuts_cycles(self) -> bool:
        """Whether the result on a cycle depends on which derivations are shortest."""
        return False

    def _rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        """Change one circuit, keeping its inputs, before it is laid out with others."""
        return circuit

    @abstractmethod
    def _evaluator(self, layout: Layout, limits: Limits) -> Evaluator: ...

    def _reported(self, value: float) -> float:
        """The tag that a context shows."""
        return value

    def _is_zero(self, value: float) -> bool:
        return value == 0


def in_slices(evaluate: Evaluator, inputs: Tensor, samples: int) -> Tensor:
    """Take about that many samples at a time, so that the work stays in the processor's cache."""
    if inputs.shape[-1] <= 2 * samples:
        return evaluate(inputs)
    return torch.cat([evaluate(piece) for piece in inputs.split(samples, dim=-1)], dim=-1)
