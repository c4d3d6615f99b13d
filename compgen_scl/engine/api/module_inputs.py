"""Turn the keyword arguments of a module's call into an encoded batch."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.api.input_mapping import InputMapping
from compgen_scl.engine.grounding.encoding import CERTAIN, Encoder
from compgen_scl.engine.runtime.autograd import joined_by_sample
from compgen_scl.engine.runtime.requests import EncodedBatch
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.facts import columns_of, exclusive_groups, tagged_row

Groups = Sequence[Sequence[int]]


class _Input(NamedTuple):
    """One relation's share of the batch."""

    samples: list[bytes]
    counts: list[int]
    tags: Tensor | None = None
    """Sample after sample."""
    is_whole: bool = False
    """Whether every sample has all the facts of the mapping. The tags are then (samples, *its shape)."""
    is_from_floats: bool = False
    """Whether the tags were Python's numbers."""


class InputReader:
    def __init__(
        self, encoder: Encoder, mappings: Mapping[str, InputMapping], certain: Collection[str], log_space: bool
    ) -> None:
        self.encoder, self._mappings, self._certain, self._log_space = encoder, mappings, certain, log_space
        self._tables = {
            relation: encoder.table(relation, mapping.rows, encoder.labels(relation, mapping.group_numbers()))
            for relation, mapping in mappings.items()
            if mapping.kind
        }
        self._whole: dict[tuple[str, ...], bytes] = {
            (relation,): table.tobytes() for relation, table in self._tables.items()
        }
        """The one sample that some unfiltered tensors make. Bytes keep their hash, so it is found again at once."""

    def read(self, arguments: Mapping[str, Any], disjunctions: Mapping[str, Sequence[Groups]]) -> EncodedBatch:
        if not arguments:
            raise new_error("the module was called with no inputs", "Pass each input relation as a keyword argument.")
        if stray := disjunctions.keys() - arguments.keys():
            raise new_error(f"`disjunctions` names `{min(stray)}`, which is not an input", "Pass its facts too.")
        self.encoder.program.pending_warnings.issue(passed=arguments)
        inputs = [self._read(relation, value, disjunctions.get(relation)) for relation, value in arguments.items()]
        if len({len(input.samples) for input in inputs}) > 1:
            sizes = ", ".join(
                f"`{name}` has {len(input.samples)}" for name, input in zip(arguments, inputs, strict=True)
            )
            raise new_error(f"the inputs differ in their number of samples: {sizes}", "Give them one batch size.")

        if is_fixed := all(input.is_whole for input in inputs):
            if (names := tuple(arguments)) not in self._whole:
                self._whole[names] = b"".join(self._whole[name,] for name in names)
            samples = [self._whole[names]] * len(inputs[0].samples)
            counts = [sum([len(self._tables[name]) for name in names])] * len(samples)
        else:
            samples = list(map(b"".join, zip(*(input.samples for input in inputs), strict=True)))
            counts = list(map(sum, zip(*(input.counts for input in inputs), strict=True)))
        in_order = 0 if is_fixed else sum(input.counts[0] for input in inputs if input.is_whole and input.counts)
        return EncodedBatch(self.encoder, samples, counts, _joined_tags(inputs), not is_fixed, in_order=in_order)

    def _read(self, relation: str, value: Any, groups: Sequence[Groups] | None) -> _Input:
        if _is_list_of(value, Tensor) and value and len({sample.shape for sample in value}) == 1:
            value = torch.stack(value)
        if isinstance(value, Tensor):
            if groups is not None:
                raise new_error(f"`{relation}` is a tensor", "Give it groups through its mapping, not `disjunctions`.")
            return self._tensor(relation, value)
        if not _is_list_of(value, list | tuple | set | range):
            raise new_error(
                f"the input `{relation}` is not a batch", "Give a tensor, or a list of facts for each sample."
            )
        if relation in self._certain:
            table = self.encoder.table(relation, list(chain.from_iterable(value)), CERTAIN)
            return _Input(self.encoder.split(table, list(map(len, value))), [0] * len(value))
        if groups is not None and not (isinstance(groups, Sequence) and len(groups) == len(value)):
            problem = f"`{relation}` has {len(value)} samples, but not as many in `disjunctions`"
            raise new_error(problem, "Give a list of groups for each sample.")
        return self._lists(relation, value, groups or ())

    def _tensor(self, relation: str, tensor: Tensor) -> _Input:
        if relation not in self._tables:
            raise new_error(f"`{relation}` is a tensor, but has no mapping", "Add it to `input_mappings`.")
        mapping, table = self._mappings[relation], self._tables[relation]
        tensor = tensor if tensor.is_floating_point() else tensor.float()
        if not mapping.filters:
            samples = mapping.batch_size(tensor, f"`{relation}`")
            return _Input([self._whole[relation,]] * samples, [len(table)] * samples, tensor, is_whole=True)
        values = mapping.flattened(tensor, f"`{relation}`")
        kept = self._kept(mapping, values)
        counts, places = kept.sum(1).tolist(), np.flatnonzero(kept)
        return _Input(self.encoder.split(table[places % len(table)], counts), counts, _taken(values.flatten(), places))

    def _lists(self, relation: str, batch: Sequence[Any], groups: Sequence[Groups]) -> _Input:
        elements, lengths = list(chain.from_iterable(batch)), list(map(len, batch))
        if not elements and not any(groups):
            return _Input([b""] * len(batch), lengths)
        if set(map(type, elements)) != {tuple} or set(map(len, elements)) != {2}:
            elements = [tagged_row(relation, element) for element in elements]
        group_labels = self.encoder.labels(relation, _group_numbers(relation, groups, lengths))
        given, rows = columns_of(elements, 2)
        if type(None) in set(map(type, given)):
            group_labels[[tag is None for tag in given]] = CERTAIN
            given = [tag for tag in given if tag is not None]
        table = self.encoder.table(relation, rows, group_labels)
        tags = _stacked(relation, given) if given else None

        owners, is_uncertain = np.arange(len(batch)).repeat(lengths), group_labels != CERTAIN
        counts, mapping = np.bincount(owners[is_uncertain], minlength=len(batch)).tolist(), self._mappings.get(relation)
        if tags is not None and mapping and mapping.filters:
            kept = np.concatenate([self._kept(mapping.without_axes(), own[None])[0] for own in tags.split(counts)])
            stays = ~is_uncertain
            stays[is_uncertain] = kept
            table, tags = table[stays], _taken(tags, np.flatnonzero(kept))
            lengths, counts = (
                np.bincount(owners[mask], minlength=len(batch)).tolist() for mask in (stays, stays & is_uncertain)
            )
        is_from_floats = bool(given) and not isinstance(given[0], Tensor)
        return _Input(self.encoder.split(table, lengths), counts, tags, is_from_floats=is_from_floats)

    def _kept(self, mapping: InputMapping, values: Tensor) -> Array:
        """(samples, facts). A bad tag is kept, so that it is reported."""
        is_valid = values <= 0 if self._log_space else values >= 0
        kept = mapping.retained(values, self._log_space) | ~is_valid
        return np.array(kept.tolist(), bool).reshape(values.shape)


def _is_list_of(value: Any, kind: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(member, kind) for member in value)


def _group_numbers(relation: str, batch: Sequence[Groups], lengths: Sequence[int]) -> Array:
    """(facts,): the number of each one's group within its sample, or -1."""
    numbers, start, previous = np.full(sum(lengths), -1), 0, None
    for groups, length in zip(batch, lengths, strict=False):
        if previous and previous[0] == length and type(groups) is list and _same(groups, previous[1]):
            numbers[start : start + length] = numbers[start - length : start]
        elif checked := exclusive_groups(relation, groups, length):
            numbers[start:][list(chain.from_iterable(checked))] = np.arange(len(checked)).repeat(
                list(map(len, checked))
            )
        start, previous = start + length, (length, groups)
    return numbers


def _same(groups: Groups, others: Groups) -> bool:
    with suppress(ValueError, RuntimeError):  # Arrays have no one truth value.
        return groups == others
    return False


def _stacked(relation: str, tags: list[Any]) -> Tensor:
    try:
        stacked = torch.tensor(tags) if set(map(type, tags)) == {float} else torch.stack(tags)
    except (TypeError, RuntimeError):
        like = next((tag for tag in tags if isinstance(tag, Tensor) and tag.is_floating_point()), torch.zeros(()))
        try:
            stacked = torch.stack([torch.as_tensor(tag, dtype=like.dtype, device=like.device).view(()) for tag in tags])
        except (TypeError, ValueError, RuntimeError):
            stacked = None
    if stacked is None or stacked.numel() != len(tags):
        raise new_error(
            f"a tag of `{relation}` is not one number", "Give each fact as `(scalar tensor or float, row)`."
        )
    return stacked.view(-1) if stacked.is_floating_point() else stacked.view(-1).float()


def _taken(tags: Tensor, places: Array) -> Tensor:
    return tags.index_select(0, torch.from_numpy(places).to(tags.device))


def _joined_tags(inputs: Sequence[_Input]) -> Tensor:
    tensors = [input.tags for input in inputs if input.tags is not None]
    if not tensors:
        return torch.zeros(0, requires_grad=True)  # So that a loop can call `backward` after any batch.
    if len(tensors) == 1:
        return tensors[0].reshape(-1)
    if not all(tensor.is_cpu for tensor in tensors):
        device = next(tensor.device for tensor in tensors if not tensor.is_cpu)
        tensors = [tensor.to(device) for tensor in tensors]
    if all(input.is_whole or input.tags is None for input in inputs):
        joined = joined_by_sample(tensors)
    else:
        owners = np.concatenate([np.arange(len(input.counts)).repeat(input.counts) for input in inputs])
        joined = _taken(torch.cat([tensor.reshape(-1) for tensor in tensors]), owners.argsort(kind="stable"))
    # Doubles beside a network's floats give floats, as upstream's do and as the loss will expect. Python's don't count.
    dtypes = {input.tags.dtype for input in inputs if input.tags is not None and not input.is_from_floats}
    return joined.float() if joined.dtype is torch.float64 and len(dtypes) > 1 else joined
