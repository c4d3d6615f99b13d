"""What a run makes of one picture."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """What `Run.judge` found in a picture."""

    positive: bool | None
    """The verdict. It is None if there is none, and then `doubts` says why."""
    guess: bool | None
    """The likelier label, where there is no verdict."""
    probability: float
    """The probability of the verdict, or of the guess."""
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
        """Whether there is no verdict."""
        return bool(self.doubts)
