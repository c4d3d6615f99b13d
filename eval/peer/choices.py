"""Exclusive facts as the terms of `choice.pl`."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from problog.logic import Term
from torch import Tensor

from eval.peer.program import output

Option = tuple[Term, Tensor]
ROUNDING = 1e-6


class Choices:
    """The choices of one query."""

    def __init__(self) -> None:
        self.outputs: list[list[Tensor]] = []

    def add(self, options: Sequence[Option]) -> Term:
        """Where a beam has dropped some values, the rest of the probability goes to one that no rule knows."""
        rest = 1 - torch.stack([probability for _, probability in options]).sum()
        return self.add_in_proportion([*options, (Term("dropped"), rest)] if rest > ROUNDING else options)[0]

    def add_in_proportion(self, options: Sequence[Option]) -> tuple[Term, Tensor]:
        """Give a choice that is sure to take a value, and the sum by which the options were divided."""
        *earlier, (value, left) = options
        choice = Term("just", value)
        for value, probability in reversed(earlier):
            left = left + probability
            choice = Term("either", output(len(self.outputs)), value, choice)
            self.outputs.append([probability / left.clamp(min=torch.finfo(torch.float32).tiny)])
        return choice, left
