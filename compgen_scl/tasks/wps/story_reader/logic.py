"""The facts that `story.scl` takes."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate, chain, compress, count, pairwise

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from compgen_scl.engine import Fact, FactBatch, Sample


class Part(IntEnum):
    """What a number tells, or a question seeks. The logic knows each by its name in lower case."""

    START = 0
    INCREASE = 1
    DECREASE = 2
    END = 3
    UNRELATED = 4


ROLES = {Part.START: "holds", Part.INCREASE: "increase", Part.DECREASE: "decrease", Part.END: "holds"}
"""The paper's name for each part."""


def log_parts(counts: Tensor, is_source: Tensor, is_state: Tensor) -> Tensor:
    """Give (..., parts), from the logits of three questions that are each easier to learn than the part itself.

    The start and the increases are the sources of the balance. The start and the end are its states.
    """
    sources = logsigmoid(torch.stack([is_source, is_source, -is_source, -is_source], -1))
    states = logsigmoid(torch.stack([is_state, -is_state, -is_state, is_state], -1))
    return torch.cat([logsigmoid(counts)[..., None] + sources + states, logsigmoid(-counts)[..., None]], -1)


def story_facts(amounts: Sequence[tuple[int, ...]], weights: Sequence[Tensor], beam: int) -> FactBatch:
    """Each story's `weights` are (numbers + 1, parts): a row for each of its amounts, and one for its question."""
    masks = [_within_beam(each.detach(), beam) for each in weights]
    samples = [_sample(each, tuple(map(tuple, mask.tolist()))) for each, mask in zip(amounts, masks, strict=True)]
    return FactBatch(samples, torch.cat(list(weights))[torch.cat(masks)])


def most_numbers(width: int) -> int:
    """Give the length of the longest story that keeps all its readings."""
    return next(n for n in count() if len(Part) ** (n + 1) > width)


def _within_beam(weights: Tensor, width: int) -> Tensor:
    """Keep each number's likeliest part, and the closest others that leave at most `width` readings of the story."""
    kept = torch.ones_like(weights, dtype=torch.bool)
    kept[-1, Part.UNRELATED] = False
    told = weights[:-1]
    if len(told) <= most_numbers(width):
        return kept
    kept[:-1] = False
    choices, readings = [0] * len(told), 1
    for index in (told / told.amax(1, keepdim=True)).flatten().argsort(descending=True, stable=True).tolist():
        q, part = divmod(index, len(Part))
        widened = readings // choices[q] * (choices[q] + 1) if choices[q] else readings
        if widened <= width:
            kept[q, part], readings = True, widened
            choices[q] += 1
    return kept


@lru_cache(maxsize=16_384)
def _sample(amounts: tuple[int, ...], kept: tuple[tuple[bool, ...], ...]) -> Sample:
    parts = [part.name.lower() for part in Part]
    groups: list[list[Fact]] = [
        *([("tells", (q, part)) for part in compress(parts, mask)] for q, mask in enumerate(kept[:-1])),
        [("seeks", (part,)) for part in compress(parts, kept[-1])],
    ]
    return Sample(
        certain=(("numbers", (len(amounts),)), *(("number", row) for row in enumerate(amounts))),
        uncertain=tuple(chain.from_iterable(groups)),
        groups=tuple(tuple(range(*ends)) for ends in pairwise(accumulate(map(len, groups), initial=0))),
    )
