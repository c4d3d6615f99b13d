"""How much work the compiler may do. Work is counted, not timed, so a circuit compiles on every machine or on none."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

from compgen_scl.engine.circuit.exact.diagram import Diagram
from compgen_scl.engine.values.arrays import Array

STEPS_FOR_A_TERM_IN_PYTHON = 40
"""What it costs to pass once over a term in a Python loop."""


class OverBudget(Exception):
    pass


@dataclass
class Budget:
    steps: int
    """The work that is left. A step is one visit to a node of a large diagram, about a tenth of a microsecond."""
    terms: int
    """The most terms in the compiled circuit. It bounds the nodes in a diagram too."""
    lacked_room: bool = False
    """Whether some attempt was too large for `terms`. It decides which limit an error names."""

    def has_room_for(self, terms: float) -> bool:
        self.lacked_room |= terms > self.terms
        return terms <= self.terms

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OverBudget


Attempt = Generator[float, None, tuple[Diagram, Array] | None]
"""A generator that builds a diagram by one method, under one order. It pauses to yield its forecast total of steps.

It returns the diagram with the root for each output, or None if it gives up.
"""
