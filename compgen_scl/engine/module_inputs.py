"""Turn the keyword arguments of a module's call into a batch of facts."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import torch
from torch import Tensor

from compgen_scl.engine.context import tagged_row
from compgen_scl.engine.errors import fault
from compgen_scl.engine.facts import Fact, FactBatch, Sample, as_row
from compgen_scl.engine.input_mapping import InputMapping

Groups = Sequence[Sequence[int]]


@dataclass(frozen=True)
class _Input:
    """One relation's share of the batch."""

    samples: list[Sample]
    probabilities: Tensor | None = None
    """(facts,), sample after sample. Or (samples, facts) where every sample is the same object."""


class InputReader:
    def __init__(self, mappings: Mapping[str, InputMapping], certain: Collection[str]) -> None:
        self._mappings, self._certain = mappings, certain
        self._mapped = {
            relation: Sample((), tuple((relation, row) for row in mapping._rows), tuple(map(tuple, mapping._groups())))
            for relation, mapping in mappings.items()
            if mapping.kind
        }

    def read(self, arguments: Mapping[str, Any], disjunctions: Mapping[str, Sequence[Groups]]) -> FactBatch:
        if not arguments:
            raise fault("the module was called with no inputs", "Pass each input relation as a keyword argument.")
        if stray := disjunctions.keys() - arguments.keys():
            raise fault(f"`disjunctions` names `{min(stray)}`, which is not an input", "Pass its facts too.")
        inputs = [self._read(relation, value, disjunctions.get(relation)) for relation, value in arguments.items()]
        if len({len(input.samples) for input in inputs}) > 1:
            sizes = ", ".join(f"`{name}` has {len(each.samples)}" for name, each in zip(arguments, inputs, strict=True))
            raise fault(f"the inputs differ in their number of samples: {sizes}", "Give them one batch size.")
        return FactBatch(_joined_samples(inputs), _joined_probabilities(inputs))

    def _read(self, relation: str, value: Any, groups: Sequence[Groups] | None) -> _Input:
        if isinstance(value, list | tuple) and value and all(isinstance(sample, Tensor) for sample in value):
            value = torch.stack(value)
        if isinstance(value, Tensor):
            if groups is not None:
                raise fault(
                    f"`{relation}` is a tensor", "Set `disjunctive` in its mapping, in place of `disjunctions`."
                )
            return self._tensor(relation, value)
        if not isinstance(value, list | tuple) or not all(
            isinstance(each, list | tuple | set | range) for each in value
        ):
            raise fault(f"the input `{relation}` is not a batch", "Give a tensor, or a list of facts for each sample.")
        if relation in self._certain:
            return _Input([Sample(tuple([(relation, as_row(row)) for row in rows])) for rows in value])
        if groups is not None and len(groups) != len(value):
            problem = f"`{relation}` has {len(value)} samples, but {len(groups)} in `disjunctions`"
            raise fault(problem, "Give a list of groups for each sample.")
        return self._lists(relation, value, groups or [()] * len(value))

    def _tensor(self, relation: str, tensor: Tensor) -> _Input:
        if relation not in self._mapped:
            raise fault(f"`{relation}` is a tensor, but has no mapping", "Add it to `input_mappings`.")
        mapping, sample = self._mappings[relation], self._mapped[relation]
        values = mapping._flattened(tensor if tensor.is_floating_point() else tensor.float(), f"`{relation}`")
        kept = mapping._retained(values)
        if kept is None:
            return _Input([sample] * len(values), values)
        kept |= ~(values >= 0)  # So that a bad probability is reported, and not dropped.
        return _Input([_subset(sample.uncertain, sample.groups, mask) for mask in kept.tolist()], values[kept])

    def _lists(self, relation: str, batch: Sequence[Any], groups: Sequence[Groups]) -> _Input:
        mapping = self._mappings.get(relation)
        samples, tags = [], []
        for elements, exclusive in zip(batch, groups, strict=True):
            pairs = [tagged_row(relation, element) for element in elements]
            facts = tuple([(relation, row) for _, row in pairs])
            if not all(0 <= position < len(facts) for group in exclusive or () for position in group):
                raise fault(f"an exclusive group of `{relation}` names a missing fact", "Count from 0 in each sample.")
            kept = [tag is not None for tag, _ in pairs]
            certain = () if all(kept) else tuple(fact for fact, tagged in zip(facts, kept, strict=True) if not tagged)
            if mapping and mapping.retain_k:
                ranked = sorted(compress(range(len(pairs)), kept), key=lambda position: -pairs[position][0])
                for position in ranked[mapping.retain_k :]:
                    kept[position] = False
            samples.append(_subset(facts, exclusive or (), kept)._replace(certain=certain))
            tags += [tag for tag, _ in compress(pairs, kept)]
        return _Input(samples, _stacked(relation, tags) if tags else None)


def _subset(facts: tuple[Fact, ...], groups: Groups, kept: Sequence[bool]) -> Sample:
    if all(kept):
        return Sample((), facts, tuple(map(tuple, groups)))
    positions = {old: new for new, old in enumerate(compress(range(len(facts)), kept))}
    remaining = tuple(tuple([positions[member] for member in group if member in positions]) for group in groups)
    return Sample((), tuple(compress(facts, kept)), remaining)


def _stacked(relation: str, tags: list[Any]) -> Tensor:
    try:
        stacked = torch.stack(tags)
    except (TypeError, RuntimeError):
        like = next((tag for tag in tags if isinstance(tag, Tensor)), torch.zeros(()))
        try:
            stacked = torch.stack([torch.as_tensor(tag, dtype=like.dtype, device=like.device).view(()) for tag in tags])
        except (TypeError, ValueError, RuntimeError):
            stacked = None
    if stacked is None or stacked.numel() != len(tags):
        raise fault(f"a tag of `{relation}` is not one number", "Give each fact as `(scalar tensor or float, row)`.")
    return stacked.view(-1) if stacked.is_floating_point() else stacked.view(-1).float()


def _joined_samples(inputs: Sequence[_Input]) -> list[Sample]:
    if len(inputs) == 1:
        return inputs[0].samples
    joined: list[Sample] = []
    previous: tuple[Sample, ...] = ()
    for pieces in zip(*(input.samples for input in inputs), strict=True):
        if pieces == previous:
            joined.append(joined[-1])
            continue
        certain, uncertain, groups = pieces[0]
        for piece in pieces[1:]:
            offset = len(uncertain)
            groups += tuple(tuple([offset + i for i in group]) for group in piece.groups) if offset else piece.groups
            certain, uncertain = certain + piece.certain, uncertain + piece.uncertain
        joined.append(Sample(certain, uncertain, groups))
        previous = pieces
    return joined


def _joined_probabilities(inputs: Sequence[_Input]) -> Tensor:
    tagged = [(input.samples, input.probabilities) for input in inputs if input.probabilities is not None]
    tensors = [tensor for _, tensor in tagged]
    if len(tensors) < 2:
        return tensors[0].reshape(-1) if tensors else torch.zeros(0)
    device = next((tensor.device for tensor in tensors if tensor.device.type != "cpu"), tensors[0].device)
    if all(tensor.dim() == 2 for tensor in tensors):
        return torch.cat([tensor.to(device) for tensor in tensors], dim=1).view(-1)
    owners = [[number] * len(sample.uncertain) for samples, _ in tagged for number, sample in enumerate(samples)]
    order = torch.tensor(list(chain.from_iterable(owners)), device=device).argsort(stable=True)
    return torch.cat([tensor.to(device).reshape(-1) for tensor in tensors])[order]
