"""Which of a batch's exclusive groups can be taken for one choice, given their tags."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, UNGROUPED
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import new_error

_LARGEST_TOTAL = 1.02
"""A softmax in half precision can overshoot 1 by about this much."""


class ExclusiveGroups:
    """A group is *overfull* if its members are together more than certain. No worlds have such weights."""

    def __init__(self, batch: CircuitBatch, log_space: bool) -> None:
        self._batch, self._log_space = batch, log_space

    def overfull(self, tags: Array) -> Array | None:
        """(samples, inputs): whether each input's group is overfull. None if no group is."""
        totals = self._totals(tags)
        return None if totals.max() <= _LARGEST_TOTAL else (totals[self._numbers] > _LARGEST_TOTAL).reshape(tags.shape)

    def refuse_overfull(self, tags: Array) -> None:
        if (largest := self._totals(tags).max()) > _LARGEST_TOTAL:
            problem = f"the probabilities of an exclusive group add up to {largest:.3g}"
            raise new_error(problem, "Normalise each group, as softmax does, or do not declare it exclusive.")

    def exhaustive(self, tags: Array) -> Array:
        """(samples, inputs): whether each input's group adds up to 1, but for rounding. One member must then hold."""
        return (self._totals(tags)[self._numbers] > 1 - 16 * np.finfo(tags.dtype).eps).reshape(tags.shape)

    def siblings(self, tags: Array) -> Array:
        """(samples, inputs): the next member of each input's group, in a rising ring.

        An input with no group is its own sibling, and so is each member of an overfull group.
        """
        overfull = self.overfull(tags)
        return self._rings if overfull is None else np.where(overfull, self.no_siblings, self._rings)

    @cached_property
    def no_siblings(self) -> Array:
        """The same, if every input counts as independent."""
        return np.arange(self._batch.inputs) + np.zeros((len(self._batch), 1), np.int64)

    @cached_property
    def _rings(self) -> Array:
        batch = self._batch
        return batch.by_sample([circuit.siblings for circuit in batch.circuits], batch.inputs, padding=0)

    @cached_property
    def _numbers(self) -> Array:
        """(samples * inputs,): for each input, a number for its group that no other sample uses, or 0."""
        groups = self._batch.groups
        origins = (FIRST_INPUT + self._batch.inputs) * np.arange(len(groups))[:, None]
        return np.where(groups == UNGROUPED, 0, origins + groups).ravel()

    def _totals(self, tags: Array) -> Array:
        totals = np.bincount(self._numbers, (np.exp(tags) if self._log_space else tags).ravel(), minlength=1)
        totals[0] = 0
        return totals
