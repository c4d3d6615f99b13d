"""Turn the facts that a context is given for each sample into a batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.program import InlineFact
from compgen_scl.engine.values.arrays import is_tensor
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.facts import Fact, FactBatch, Sample

SampleFacts = Mapping[str, Sequence[InlineFact]]


def first_tensor(samples: Sequence[SampleFacts], own_tags: Iterable[Any]) -> Any:
    """Tags that were given as tensors set the dtype and device. None if there are none."""
    tags = chain((fact.tag for sample in samples for facts in sample.values() for fact in facts), own_tags)
    return next((tag for tag in tags if is_tensor(tag) and tag.is_floating_point()), None)


def batch_of(samples: Sequence[SampleFacts], like: Any) -> FactBatch:
    tags = [
        _as_scalar(relation, fact.tag, like)
        for sample in samples
        for relation, facts in sample.items()
        for fact in facts
        if fact.tag is not None
    ]
    if like is None:
        return FactBatch(list(map(_as_sample, samples)), np.array(tags, np.float64))
    import torch

    return FactBatch(list(map(_as_sample, samples)), torch.stack(tags) if tags else like.new_zeros(0))


def _as_sample(sample: SampleFacts) -> Sample:
    certain: list[Fact] = []
    uncertain: list[Fact] = []
    groups = defaultdict(list)
    for relation, facts in sample.items():
        for row, tag, group, _ in facts:
            if tag is not None and group is not None:
                groups[group].append(len(uncertain))
            (certain if tag is None else uncertain).append((relation, row))
    return Sample(tuple(certain), tuple(uncertain), tuple(map(tuple, groups.values())))


def _as_scalar(relation: str, tag: Any, like: Any) -> Any:
    try:
        if is_tensor(tag) and like is not None:
            return tag.to(like).view(())
        number = np.asarray(tag).astype(np.float64, casting="same_kind").item()
        return number if like is None else like.new_tensor(number)
    except (TypeError, ValueError, RuntimeError):
        raise new_error(f"a tag of `{relation}` is {tag!r:.60}", "Give each fact as `(probability, row)`.") from None
