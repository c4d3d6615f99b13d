"""Keep a long story's likeliest readings, since n quantities can come to 3^n different totals."""

from __future__ import annotations

import torch
from torch import Tensor


def most_quantities(width: int) -> int:
    """Give the length of the longest story that keeps all its readings."""
    return (width.bit_length() - 1) // 2


def within_beam(beliefs: Tensor, width: int) -> Tensor | None:
    """Choose which of a story's facts to ground. None means all of them.

    `beliefs` and the result are (quantities, 5): holds, increase, decrease, relevant, irrelevant.

    Each quantity keeps the likeliest of increase, decrease and irrelevant. Of the other choices the log2(width)
    closest stay open, which leaves at most `width` ways to combine them. Holds is always kept: it fits only at
    the two ends of a story, so it does not multiply the totals.
    """
    if len(beliefs) <= most_quantities(width):
        return None
    open_choices = width.bit_length() - 1
    _, increase, decrease, relevant, irrelevant = beliefs.detach().unbind(1)
    choices = torch.stack([increase * relevant, decrease * relevant, irrelevant], 1)
    best = choices.argmax(1, keepdim=True)
    closeness = (choices / choices.gather(1, best)).nan_to_num(0).scatter(1, best, torch.inf)
    closest = closeness.flatten().argsort(descending=True, stable=True)[: len(beliefs) + open_choices]
    chosen = torch.zeros(choices.numel(), dtype=torch.bool, device=beliefs.device).index_fill(0, closest, True)
    kept = torch.ones_like(beliefs, dtype=torch.bool)
    kept[:, [1, 2, 4]] = chosen.view_as(choices)
    return kept
