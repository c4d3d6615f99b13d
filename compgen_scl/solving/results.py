"""What a run makes of one problem or one picture."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image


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
        return bool(self.doubts)


@dataclass(frozen=True, kw_only=True)
class Judgement:
    positive: bool
    probability: float
    """That of the verdict, whichever it is."""
    boxes: tuple[tuple[int, int, int, int], ...]
    """Left, top, right and bottom, in pixels."""
    triangles: tuple[float, ...]
    """For each box, the probability that it holds a triangle."""
    deciding_pair: tuple[int, int] | None
    """The triangle and what it meets, as positions in `boxes`."""
    doubts: tuple[str, ...]
    marked: Image = field(repr=False, compare=False)
    """The picture, with the boxes and the deciding pair drawn on it."""

    @property
    def doubtful(self) -> bool:
        return bool(self.doubts)
