"""The facts that `story.scl` takes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count

import torch
from torch import Tensor

from compgen_scl.engine import Fact, FactBatch, Sample
from compgen_scl.tasks.wps.story_reader.beliefs import Part
from compgen_scl.tasks.wps.story_reader.choices import Mask, hashable, sample_of, within_beam


def balance_facts(amounts: Sequence[tuple[int, ...]], weights: Sequence[Tensor], beam: int) -> FactBatch:
    """Each story's `weights` are (numbers + 1, parts): a row for each of its amounts, and one for its question."""
    can_be_sought = torch.tensor([[part != Part.UNRELATED for part in Part]], device=weights[0].device)
    masks = [torch.cat([within_beam(each[:-1].detach(), beam), can_be_sought]) for each in weights]
    samples = [_sample(each, hashable(mask)) for each, mask in zip(amounts, masks, strict=True)]
    return FactBatch(samples, torch.cat(list(weights))[torch.cat(masks)])


def most_numbers(beam: int) -> int:
    """Give the length of the longest story that keeps all its readings."""
    return next(n for n in count() if len(Part) ** (n + 1) > beam)


@lru_cache(maxsize=16_384)
def _sample(amounts: tuple[int, ...], kept: Mask) -> Sample:
    parts = [part.name.lower() for part in Part]
    choices: list[list[Fact]] = [
        *([("tells", (position, part)) for part in compress(parts, mask)] for position, mask in enumerate(kept[:-1])),
        [("seeks", (part,)) for part in compress(parts, kept[-1])],
    ]
    return sample_of([("numbers", (len(amounts),)), *(("number", row) for row in enumerate(amounts))], choices)
