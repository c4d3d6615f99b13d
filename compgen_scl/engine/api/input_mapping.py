"""Which fact each element of a tensor stands for."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from compgen_scl.engine.values.arrays import Array, as_python_list
from compgen_scl.engine.values.errors import new_error

if TYPE_CHECKING:
    from torch import Tensor


class InputMapping:
    """Which fact each element of an input tensor stands for.

    `mapping` is a list, range or array, nested for more axes; a dict from column to values; or one tuple or value.

    `disjunctive` makes a sample's facts one exclusive group, and `disjunctive_dim` makes groups along an axis. The
    `retain` options drop unlikely facts before grounding: `retain_k` keeps k in all, or k along `sample_dim`.
    They are the likeliest or, under `sample_strategy="categorical"`, those of k draws with replacement.
    """

    def __init__(
        self,
        mapping: Any,
        disjunctive: bool = False,
        disjunctive_dim: int | None = None,
        retain_threshold: float | None = None,
        retain_k: int | None = None,
        sample_dim: int | None = None,
        sample_strategy: str = "top",
        supports_disjunctions: bool = False,
    ) -> None:
        self._mapping, self.supports_disjunctions = mapping, supports_disjunctions
        self.kind, self.shape, elements = _read(mapping)
        self.is_singleton = bool(elements) and not any(isinstance(element, tuple) for element in elements)
        self.rows = tuple(element if isinstance(element, tuple) else (element,) for element in elements)
        self.disjunctive = disjunctive or disjunctive_dim is not None
        self.disjunctive_dim, self.sample_dim = disjunctive_dim, sample_dim
        self.retain_threshold, self.retain_k, self.sample_strategy = retain_threshold, retain_k, sample_strategy
        self._check()

    def _check(self) -> None:
        nested = any(isinstance(value, tuple | list | dict) for row in self.rows for value in row)
        if nested or len(set(map(len, self.rows))) > 1:
            raise new_error("a mapping's elements are not rows of one relation", "Give flat tuples of one length.")
        for name, axis in (("disjunctive_dim", self.disjunctive_dim), ("sample_dim", self.sample_dim)):
            if axis is not None and axis not in range(self.dimension):
                raise new_error(
                    f"`{name}` is {axis}", f"The mapping has shape {self.shape}: name one of its axes, from 0."
                )
        if self.sample_strategy not in ("top", "categorical"):
            raise new_error(f"`sample_strategy` is {self.sample_strategy!r}", 'Choose "top" or "categorical".')
        if self.retain_k is not None and not (isinstance(self.retain_k, int) and self.retain_k > 0):
            raise new_error(f"`retain_k` is {self.retain_k!r}", "Give a whole number of at least 1.")

    def retaining(self, k: int) -> InputMapping:
        """The same mapping, but keeping only each sample's k likeliest facts."""
        return InputMapping(self._mapping, self.disjunctive, self.disjunctive_dim, self.retain_threshold, k)

    @property
    def dimension(self) -> int:
        """How many axes one sample's tensor has."""
        return len(self.shape)

    def process_tensor(self, tensor: Tensor, batched: bool = False) -> list[Any]:
        """Give the `(probability, row)` pairs of one sample, or a list of them for each sample of a batch.

        With `supports_disjunctions`, each tag is `(probability, number of its exclusive group or None)`.
        """
        single = tensor.shape == self.shape
        values = self.flattened(tensor[None] if single else tensor, "the tensor")
        kept = self.retained(values)
        labels, groups = np.unique(self.group_numbers(), return_inverse=True)
        facts = []
        for number, (sample, mask) in enumerate(zip(values, kept.tolist(), strict=True)):
            own = (groups + number * len(labels)).tolist() if self.disjunctive else itertools.repeat(None)
            tags = zip(sample, own, strict=False) if self.supports_disjunctions else sample
            facts.append(list(itertools.compress(zip(tags, self.rows, strict=True), mask)))
        return facts[0] if single and not batched else facts

    def flattened(self, tensor: Tensor, name: str) -> Tensor:
        """From (samples, *shape) to (samples, facts). An error calls the tensor by `name`."""
        return tensor.reshape(self.batch_size(tensor, name), len(self.rows))

    def batch_size(self, tensor: Tensor, name: str) -> int:
        """The number of samples in a tensor, whose shape is checked."""
        if tensor.dim() == 0 or tensor.shape[1:] != self.shape:
            expected = ", ".join(["batch", *map(str, self.shape)])
            raise new_error(f"{name} has shape {tuple(tensor.shape)}", f"Its mapping needs the shape ({expected}).")
        return tensor.shape[0]

    def group_numbers(self) -> Array:
        """(facts,): the number of each one's exclusive group, or -1."""
        if self.disjunctive_dim is None:
            return np.full(len(self.rows), 0 if self.disjunctive else -1)
        positions = np.arange(len(self.rows)).reshape(self.shape)
        return np.broadcast_to(
            positions.min(self.disjunctive_dim, keepdims=True, initial=len(self.rows)), self.shape
        ).ravel()

    @property
    def filters(self) -> bool:
        """Whether any `retain` option is set."""
        return self.retain_k is not None or self.retain_threshold is not None

    def without_axes(self) -> InputMapping:
        """The same filters, for listed facts, which have no axes."""
        return InputMapping(None, False, None, self.retain_threshold, self.retain_k, None, self.sample_strategy)

    def retained(self, values: Tensor, log_space: bool = False) -> Tensor:
        """Which of (samples, facts) the `retain` options keep."""
        import torch

        values = values.detach()
        kept = torch.ones_like(values, dtype=torch.bool)
        if self.retain_k is not None and values.numel():
            axis = -1 if self.sample_dim is None else self.sample_dim + 1
            scores = (values if self.sample_dim is None else values.view(-1, *self.shape)).movedim(axis, -1)
            if self.sample_strategy == "top":
                chosen = scores.topk(min(self.retain_k, scores.shape[-1])).indices
            else:
                weights = (scores.softmax(-1) if log_space else scores).nan_to_num(0).clamp(1e-30, 1).flatten(0, -2)
                chosen = weights.multinomial(self.retain_k, replacement=True).view(*scores.shape[:-1], -1)
            mask = torch.zeros_like(scores, dtype=torch.bool).scatter_(-1, chosen, True)
            kept = mask.movedim(-1, axis).reshape(values.shape)
        if self.retain_threshold is not None:
            kept = kept & ((values.exp() if log_space else values) >= self.retain_threshold)
        return kept


def _read(mapping: Any) -> tuple[str | None, tuple[int, ...], list[Any]]:
    if mapping is None:
        return None, (), []
    mapping = as_python_list(mapping)
    if isinstance(mapping, Mapping):
        mapping = {column: as_python_list(values) for column, values in mapping.items()}
        if not mapping or set(mapping) != set(range(len(mapping))) or not all(map(_is_axis, mapping.values())):
            raise new_error("this dict is not a mapping", "Give a list or range for each column: {0: [...], 1: [...]}.")
        columns = [mapping[column] for column in range(len(mapping))]
        return "dict", tuple(map(len, columns)), list(itertools.product(*columns))
    shape: list[int] = []
    elements = [mapping]
    while elements and any(map(_is_axis, elements)):
        if not all(_is_axis(element) and len(element) == len(elements[0]) for element in elements):
            raise new_error(f"a mapping is ragged along axis {len(shape)}", "Give its nested lists one length.")
        shape.append(len(elements[0]))
        elements = [member for element in elements for member in element]
    return "list" if shape else "tuple" if isinstance(mapping, tuple) else "value", tuple(shape), elements


def _is_axis(value: Any) -> bool:
    return isinstance(value, list | range)
