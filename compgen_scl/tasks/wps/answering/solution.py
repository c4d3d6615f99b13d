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

    answer: float | None
    """None if the run is not sure enough. Then `doubts` says why, and the working is left to `guess`."""
    confidence: float | None = None
    """The estimated chance that the likeliest answer is right. A runner-up has none."""
    probability: float | None = None
    """The answer's share of all the answers that the logic allows."""
    equation: str | None = None
    """A program of your own may give answers that have none."""
    asks: str | None = None
    quantities: tuple[Quantity, ...] = ()
    runner_up: Solution | None = None
    """The next likeliest answer, if it is close."""
    doubts: tuple[str, ...] = ()
    """The reasons for giving no answer, in words."""
    guess: Solution | None = None
    """The likeliest reading, where no answer is given."""

    @property
    def doubtful(self) -> bool:
        """Whether there is any reason not to trust the answer."""
        return bool(self.doubts)


def number(value: float) -> str:
    """Write an amount without an exponent or trailing zeros."""
    return f"{Decimal(repr(value)).normalize():f}"
