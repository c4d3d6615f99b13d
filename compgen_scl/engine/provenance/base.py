"""A provenance turns circuits into a function from the tags of their inputs to those of their outputs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from torch import Tensor

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.layout import Layout
from compgen_scl.engine.grounding.recorder import Semantics
from compgen_scl.engine.limits import Limits

Evaluator = Callable[[Tensor], Tensor]
"""(parts, inputs, samples) -> (parts, outputs, samples)"""


class Provenance(ABC):
    _semantics = Semantics()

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
