"""What the evaluators ask of a processor."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import torch
from torch import Tensor

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.kernels.proofs import Format
from compgen_scl.engine.backends.slots import SlotPlan


class Proofs(NamedTuple):
    format: Format
    bits: Tensor
    """(samples, outputs, proofs, words), best first."""
    counts: Tensor
    """(samples, outputs)"""
    most: int
    """No output has more."""


class Backend(ABC):
    """The kernels, over one batch of circuits.

    `tags` is (samples, inputs), and `upstream` (samples, outputs). Both are contiguous, detached and on `device`.
    A method that takes `upstream` gives the gradient of what it gives without.
    """

    def __init__(self, batch: CircuitBatch, device: torch.device) -> None:
        self.batch, self.device = batch, device

    def over(self, batch: CircuitBatch) -> Self:
        """The same processor, for other circuits."""
        return type(self)(batch, self.device)

    @abstractmethod
    def calculate(self, algebra: int, tags: Tensor, upstream: Tensor | None = None) -> Tensor:
        """The outputs under a built-in semiring."""

    @abstractmethod
    def search(self, plan: SlotPlan, tags: Tensor, log_space: bool, seed: int) -> tuple[Proofs, Tensor]:
        """The outputs' best proofs, and for each sample whether a larger k might find more."""

    @abstractmethod
    def count(self, proofs: Proofs, tags: Tensor, log_space: bool, siblings: Tensor, upstream: Tensor | None) -> Tensor:
        """The probability that one of each output's proofs holds. `siblings` is from `ExclusiveGroups`."""

    @abstractmethod
    def weigh_worlds(self, words: int, seed: int, tags: Tensor, upstream: Tensor | None = None) -> Tensor:
        """(samples, 2, outputs + 1): the sum of the weights of the worlds in which each output holds, and of their
        squares. The last column is for all the worlds.

        `upstream` has the baseline in that last column, and the gradient is (samples, 1, inputs).
        """
