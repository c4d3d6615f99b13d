"""What the evaluators ask of a processor."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.values.arrays import Array

if TYPE_CHECKING:
    from compgen_scl.engine.backends.kernels.proof_rows import Proofs
    from compgen_scl.engine.backends.slots import SlotPlan


class Pass(NamedTuple):
    """The arrays of a forward or a backward pass. One kernel serves both, so that it is compiled once."""

    is_backward: bool
    tags: Array
    output_gradients: Array
    """In a forward pass, any array of the right type."""
    results: Array

    @classmethod
    def of(cls, tags: Array, output_gradients: Array | None, results: Array) -> Pass:
        return cls(output_gradients is not None, tags, tags if output_gradients is None else output_gradients, results)


class Backend(ABC):
    """The kernels, over one batch of circuits.

    All arrays are contiguous, and in the host's memory. `tags` is (samples, inputs), and `output_gradients` is
    (samples, outputs) of the same dtype, which is float64 unless the method is `calculate`. A method that is given
    `output_gradients` gives the gradient of the tags in place of its values.
    """

    def __init__(self, batch: CircuitBatch) -> None:
        self.batch = batch

    @abstractmethod
    def calculate(self, algebra: int, tags: Array, output_gradients: Array | None = None) -> Array:
        """The outputs under a built-in semiring."""

    @abstractmethod
    def search(self, plan: SlotPlan, tags: Array, log_space: bool, seed: int) -> Proofs:
        """The outputs' best proofs. Their `bits` and `counts` may stay in the processor's own memory, for `count`."""

    def on_host(self, proofs: Proofs) -> Proofs:
        """The same proofs, in arrays that Python can read."""
        return proofs

    @abstractmethod
    def count(
        self, proofs: Proofs, tags: Array, log_space: bool, siblings: Array, output_gradients: Array | None
    ) -> Array:
        """The probability that one of each output's proofs holds.

        `siblings` is from `ExclusiveGroups`, or is (0, 0) if every input counts as independent.
        """

    @abstractmethod
    def weigh_worlds(self, words: int, seed: int, tags: Array, output_gradients: Array | None = None) -> Array:
        """(samples, 2, outputs + 1): the sum of the weights of the worlds in which each output holds, and of their
        squares. The last column is for all the worlds.

        `output_gradients` has the baseline in that last column, and the gradient is (samples, 1, inputs).
        """
