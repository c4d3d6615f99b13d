"""What a run makes of one problem."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True, kw_only=True)
class Quantity:
    """How the best proof reads one number of the text."""

    value: float
    clause: str
    role: str
    """`ignored` if the proof sets the quantity aside."""
    container: str | None
    entity: str | None
    """Each is None where the proof takes no word to name it."""


@dataclass(frozen=True, kw_only=True)
class Solution:
    """The answer that `Run.solve` gives to a word problem, and how it read the text."""

    answer: float
    probability: float
    """The answer's share of all the answers that the logic allows."""
    equation: str | None
    """None if the answer is no sum of the quantities, which only a program of your own can bring about."""
    asks: str | None
    quantities: tuple[Quantity, ...]
    doubts: tuple[str, ...] = ()
    """The reasons not to trust the answer, in words."""
    runner_up: Solution | None = None
    """The next likeliest answer, if it is close."""

    @property
    def doubtful(self) -> bool:
        """Whether there is any reason not to trust the answer."""
        return bool(self.doubts)


def number(value: float) -> str:
    """Write an amount without an exponent or trailing zeros."""
    return f"{Decimal(repr(value)).normalize():f}"
