"""Exclusive choices as the engine takes them, and the beam that bounds a long story's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise

import torch
from torch import Tensor

from compgen_scl.engine import Fact, Sample

Mask = tuple[tuple[bool, ...], ...]


def sample_of(certain: Iterable[Fact], choices: Sequence[Sequence[Fact]]) -> Sample:
    """Exactly one fact of each choice holds."""
    groups = tuple(tuple(range(*ends)) for ends in pairwise(accumulate(map(len, choices), initial=0)))
    return Sample(tuple(certain), tuple(chain.from_iterable(choices)), groups)


def within_beam(weights: Tensor, width: int) -> Tensor:
    """Say which of (numbers, options) are kept, so that there are at most `width` ways to choose for all the numbers.

    Each number keeps its likeliest option. The others are added in order of how close they come to that.
    """
    numbers, options = weights.shape
    if options**numbers <= width:
        return torch.ones_like(weights, dtype=torch.bool)
    kept = torch.zeros_like(weights, dtype=torch.bool)
    sizes, ways = [0] * numbers, 1
    for index in (weights / weights.amax(1, keepdim=True)).flatten().argsort(descending=True, stable=True).tolist():
        position, option = divmod(index, options)
        widened = ways // sizes[position] * (sizes[position] + 1) if sizes[position] else ways
        if widened <= width:
            kept[position, option], ways = True, widened
            sizes[position] += 1
    return kept


def hashable(mask: Tensor) -> Mask:
    return tuple(map(tuple, mask.tolist()))
