"""Which of a batch's exclusive groups can be taken for one choice, given their tags."""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.evaluators.base import plain_values
from compgen_scl.engine.backends.tensors import Index
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, UNGROUPED
from compgen_scl.engine.errors import new_error

_LARGEST_TOTAL = 1.02
"""A softmax in half precision can overshoot 1 by about this much."""


class ExclusiveGroups:
    """A group is *overfull* if its members are together more than certain. No worlds have such weights."""

    def __init__(self, batch: CircuitBatch, log_space: bool) -> None:
        self._batch, self._log_space = batch, log_space
        self._groups = Index(batch.groups) if batch.groups.any() else None

    def overfull(self, tags: Tensor) -> Tensor | None:
        """(samples, inputs): whether each input's group is overfull. None if no group is."""
        if (totals := self._totals_if_overfull(tags)) is None:
            return None
        return (totals > _LARGEST_TOTAL).view(-1, *tags.shape).any(0)

    def refuse_overfull(self, tags: Tensor) -> None:
        if (totals := self._totals_if_overfull(tags)) is not None:
            problem = f"the probabilities of an exclusive group add up to {totals.max().item():.3g}"
            raise new_error(problem, "Normalise each group, as softmax does, or do not declare it exclusive.")

    def siblings(self, device: torch.device, independent: Tensor | bool | None) -> Tensor:
        """(samples, inputs): the next member of each input's group, in a rising ring.

        An input with no group is its own sibling, and so are those that are to count as `independent`.
        """
        rings = self._rings.on(device).view(self._batch.groups.shape)
        if independent is None:
            return rings
        themselves = torch.arange(self._batch.inputs, device=device).expand_as(rings)
        return torch.where(torch.as_tensor(independent, device=device), themselves, rings)

    @cached_property
    def _rings(self) -> Index:
        batch = self._batch
        return Index(batch.by_sample([circuit.siblings for circuit in batch.circuits], batch.inputs, padding=0))

    def _totals_if_overfull(self, tags: Tensor) -> Tensor | None:
        """For each input, its group's total. An input with no group has 0."""
        if self._groups is None:
            return None
        chances = plain_values(tags)
        chances = chances if chances.dtype in (torch.float32, torch.float64) else chances.float()
        groups = self._groups.on(tags.device).view(tags.shape).expand_as(chances)
        totals = chances.new_zeros(*chances.shape[:-1], FIRST_INPUT + tags.shape[1])
        totals.scatter_add_(-1, groups, chances.exp() if self._log_space else chances)
        totals[..., UNGROUPED] = 0
        return totals.gather(-1, groups) if totals.max().item() > _LARGEST_TOTAL else None
