"""Turn the keyword arguments of a module's call into a batch of facts."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import torch
from torch import Tensor

from compgen_scl.engine.errors import fault
from compgen_scl.engine.facts import FactBatch, Sample, as_row, exclusive_groups, tagged_row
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
        if _is_list_of(value, Tensor) and value and len({sample.shape for sample in value}) == 1:
            value = torch.stack(value)
        if isinstance(value, Tensor):
            if groups is not None:
                raise fault(f"`{relation}` is a tensor", "Give it groups through its mapping, not `disjunctions`.")
            return self._tensor(relation, value)
        if not _is_list_of(value, list | tuple | set | range):
            raise fault(f"the input `{relation}` is not a batch", "Give a tensor, or a list of facts for each sample.")
        if relation in self._certain:
            return _Input([Sample(tuple([(relation, as_row(row)) for row in rows])) for rows in value])
        if groups is not None and not (isinstance(groups, Sequence) and len(groups) == len(value)):
            problem = f"`{relation}` has {len(value)} samples, but not as many in `disjunctions`"
            raise fault(problem, "Give a list of groups for each sample.")
        return self._lists(relation, value, groups or [()] * len(value))

    def _tensor(self, relation: str, tensor: Tensor) -> _Input:
        if relation not in self._mapped:
            raise fault(f"`{relation}` is a tensor, but has no mapping", "Add it to `input_mappings`.")
        mapping, sample = self._mappings[relation], self._mapped[relation]
        values = mapping._flattened(tensor if tensor.is_floating_point() else tensor.float(), f"`{relation}`")
        if not mapping._filters:
            return _Input([sample] * len(values), values)
        kept = _kept(mapping, values)
        return _Input([sample.keeping(mask) for mask in kept.tolist()], values[kept])

    def _lists(self, relation: str, batch: Sequence[Any], groups: Sequence[Groups]) -> _Input:
        mapping = self._mappings.get(relation)
        samples, tags = [], []
        for elements, exclusive in zip(batch, groups, strict=True):
            pairs = [tagged_row(relation, element) for element in elements]
            facts = tuple([(relation, row) for _, row in pairs])
            certain = tuple([(relation, row) for tag, row in pairs if tag is None])
            sample = Sample(certain, facts, exclusive_groups(relation, exclusive, len(facts)))
            sample = sample.keeping([tag is not None for tag, _ in pairs])
            own = [tag for tag, _ in pairs if tag is not None]
            if own and mapping and mapping._filters:
                kept = _kept(mapping._flat(), _stacked(relation, own)[None])[0].tolist()
                sample, own = sample.keeping(kept), list(compress(own, kept))
            samples.append(sample)
            tags += own
        return _Input(samples, _stacked(relation, tags) if tags else None)


def _is_list_of(value: Any, kind: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(member, kind) for member in value)


def _kept(mapping: InputMapping, values: Tensor) -> Tensor:
    """(samples, facts). A bad probability is kept, so that it is reported."""
    return mapping._retained(values) | ~(values >= 0)


def _stacked(relation: str, tags: list[Any]) -> Tensor:
    try:
        stacked = torch.stack(tags)
    except (TypeError, RuntimeError):
        like = next((tag for tag in tags if isinstance(tag, Tensor) and tag.is_floating_point()), torch.zeros(()))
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
