"""Gather the tags of a batch's circuits, from the batch and from the program, and check them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.backends.evaluators.base import plain_values
from compgen_scl.engine.compiled import Array
from compgen_scl.engine.errors import ScallopError
from compgen_scl.engine.grounding.encoding import Encoder
from compgen_scl.engine.grounding.leaves import Leaf
from compgen_scl.engine.runtime.arrangement import Arrangement
from compgen_scl.engine.semantics import Semantics

_ROUNDING = 1e-5
"""How far the sum of a softmax's classes, or 1 less that sum, may stray outside [0, 1] in single precision."""


@dataclass(frozen=True)
class EncodedBatch:
    encoder: Encoder
    samples: Sequence[bytes]
    counts: Sequence[int]
    """How many uncertain facts each sample has."""
    tags: Tensor
    """(facts,): one for each of those, sample after sample."""
    parameters: Mapping[int, Tensor] = field(default_factory=dict)
    """What now stands for each of the program's own tensors, by its `id`."""
    facts_vary: bool = True
    """Whether a later batch may have other facts, and so other circuits."""


def input_tags(batch: EncodedBatch, arrangement: Arrangement, semantics: Semantics, log_space: bool) -> Tensor:
    """(samples, inputs). A tag that rounding has pushed out of range is put back, and any other is refused."""
    tags = batch.tags
    if arrangement.fixed:
        own = _program_tags(arrangement.fixed, batch, semantics)
        tags = torch.cat([tags, own.log() if log_space else own])
    least, most = (-math.inf, 0) if log_space else (0, semantics.largest_tag)
    if tags.numel():
        values = plain_values(tags)
        low, high = values.aminmax()
        if not (low.item() >= least and high.item() <= most):
            slack = max(_ROUNDING, 4 * torch.finfo(tags.dtype).eps)
            if len(bad := (~((values >= least - slack) & (values <= most + slack))).nonzero()):
                tag = values[tuple(bad[0])].item()
                raise _bad_tag(batch, arrangement.fixed, int(bad[0, -1]), tag, semantics, log_space)
            tags = tags + (tags.clamp(least, most) - tags).detach().nan_to_num(0)
    return arrangement.inputs(tags)


def plain_probabilities(batch: EncodedBatch, log_space: bool) -> Array:
    """(slices, facts), where only `vmap` makes more than one slice. No logarithm underflows to a probability of 0."""
    values = plain_values(batch.tags)
    tags = np.array(values.tolist()).reshape(math.prod(values.shape[:-1]), values.shape[-1])
    return np.exp(tags.clip(-700, 0)) * (tags != -math.inf) if log_space else tags.clip(0, 1)


def _bad_tag(
    batch: EncodedBatch, fixed: Sequence[Leaf], position: int, tag: float, semantics: Semantics, log_space: bool
) -> ScallopError:
    starts = [0, *accumulate(batch.counts)]
    if position >= starts[-1]:
        leaf = fixed[position - starts[-1]]
        return semantics.bad_tag(leaf.fact, plain_values(_program_tags([leaf], batch, semantics)).max().item())
    sample = bisect_right(starts, position) - 1
    fact = batch.encoder.uncertain_facts(batch.samples[sample])[position - starts[sample]]
    return semantics.bad_tag(fact, tag, log_space=log_space)


def _program_tags(fixed: Sequence[Leaf], batch: EncodedBatch, semantics: Semantics) -> Tensor:
    numbers = batch.tags.new_tensor([0.0 if isinstance(leaf.tag, Tensor) else leaf.tag for leaf in fixed])
    tensors = {place: leaf.tag for place, leaf in enumerate(fixed) if isinstance(leaf.tag, Tensor)}
    if not tensors:
        return numbers
    own = torch.stack([batch.parameters.get(id(tag), tag).to(numbers).reshape(()) for tag in tensors.values()])
    if any(is_learnable := list(map(learns, tensors.values()))):
        own = _kept_in_range(own, own.new_tensor(is_learnable, dtype=torch.bool), semantics.largest_tag)
    return numbers.index_copy(0, torch.tensor(list(tensors), device=numbers.device), own)


def learns(tag: object) -> bool:
    """Whether an optimiser may move a tag directly, and so out of range."""
    return isinstance(tag, torch.nn.Parameter) or (isinstance(tag, Tensor) and tag.is_leaf and tag.requires_grad)


def _kept_in_range(tags: Tensor, is_learnable: Tensor, most: float) -> Tensor:
    """A learnable tag past a bound counts as that bound. Its gradient may bring it back, but not push it further."""
    excess = (tags - tags.clamp(0, most)).detach() * is_learnable
    if not plain_values(excess).any():
        return tags
    kept = torch.where(is_learnable, tags.detach().clamp(0, most) + (tags - tags.detach()), tags)
    if kept.requires_grad:
        kept.register_hook(lambda gradient: gradient * (gradient * excess >= 0))
    return kept
