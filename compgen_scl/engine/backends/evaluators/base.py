"""What an evaluator takes and gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from compgen_scl.engine.backends.devices import BackendFactory
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import Limits

if TYPE_CHECKING:
    from torch import Tensor


class EvaluationOptions(NamedTuple):
    backend: BackendFactory
    limits: Limits
    log_space: bool = False


class Evaluation(NamedTuple):
    """The result for some tags, with all that differentiating it needs."""

    values: Array
    """(samples, outputs)"""
    gradient: Callable[[Array], Array]
    """From the gradient of the values to that of the tags."""
    in_torch: Callable[[Tensor], Tensor]
    """The values again, from the same tags as a tensor, in torch operations. It serves second derivatives."""
    methods: Method | Array | None = None
    """How each value was found, or how all were. None if the provenance does not aim at the true probability."""
    errors: Array | None = None
    """The standard error of each probability, if any was sampled."""

    def where(self, condition: Array, other: Evaluation) -> Evaluation:
        """These results where the condition holds, and the other's elsewhere."""
        assert self.methods is not None and other.methods is not None

        def gradient(output_gradients: Array) -> Array:
            ours, theirs = np.where(condition, output_gradients, 0), np.where(condition, 0, output_gradients)
            return self.gradient(ours) + other.gradient(theirs)

        def in_torch(tags: Tensor) -> Tensor:
            return self.in_torch(tags).where(tags.new_tensor(condition) != 0, other.in_torch(tags))

        values = np.where(condition, self.values, other.values)
        methods = np.where(condition, self.methods, other.methods) + np.zeros(values.shape, np.int8)
        errors = np.where(condition, *(0 if each.errors is None else each.errors for each in (self, other)))
        return Evaluation(values, gradient, in_torch, methods, errors + np.zeros(values.shape))


class UnmetEvidence(Exception):
    def __init__(self, sample: int, worlds: int | None = None) -> None:
        """It was too rare in so many sampled worlds or, if that is None, it is impossible."""
        self.sample, self.worlds = sample, worlds


Evaluator = Callable[[Array, Callable[[], int]], Evaluation]
"""It takes the tags as (samples, inputs) of float32 or float64, and a source of seeds in case it samples."""


def as_contiguous(values: Array, dtype: type | np.dtype = np.float64) -> Array:
    return np.ascontiguousarray(values, dtype)
