"""The short way through a module, for a call that differs from the last only in its numbers.

Where every input is a whole tensor, the facts are the same at each step, and so is all that was worked out from them.
A small step would still spend most of its time in finding that out, and in torch's operations that join the inputs.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from compgen_scl.engine.api.module_outputs import shaped
from compgen_scl.engine.runtime.autograd import KERNEL_DTYPES, kernels_can_read, with_gradient
from compgen_scl.engine.runtime.prepared import PreparedBatch
from compgen_scl.engine.runtime.requests import EncodedBatch, RelationResult
from compgen_scl.engine.values.arrays import new_seed
from compgen_scl.engine.values.limits import LimitExceeded

CallShape = tuple[Any, ...]


def shape_of_call(inputs: Mapping[str, Any], training: bool) -> CallShape | None:
    """None unless the inputs are tensors of one dtype that kernels can read as they are."""
    shapes, dtype = [], None
    for name, tensor in inputs.items():
        if type(tensor) is not Tensor or not tensor.is_cpu or tensor.dtype is not (dtype := dtype or tensor.dtype):
            return None
        shapes.append((name, tensor.shape))
    return (training, dtype, shapes) if dtype in KERNEL_DTYPES else None


@dataclass
class RepeatedCall:
    shape: CallShape
    batch: EncodedBatch
    """The facts, without their tags."""
    prepared: PreparedBatch
    relation: str
    mapping: Any
    result: RelationResult
    """The last one, without its values."""

    def __call__(self, tensors: list[Tensor]) -> Any:
        """Give what the module would, or None if it must go the long way."""
        prepared, samples = self.prepared, len(self.batch.samples)
        if not prepared.evaluator or not kernels_can_read(tensors):
            return None
        arrays = [tensor.numpy(force=True).reshape(samples, -1) for tensor in tensors]
        tags = (np.concatenate(arrays, 1) if arrays[1:] else arrays[0]).ravel()
        try:
            evaluation = prepared.evaluator(prepared.inputs(self.batch, tags), new_seed)
        except LimitExceeded:
            return None
        rows, blank, _, _ = self.result
        self.result = RelationResult(rows, blank, evaluation.methods, evaluation.errors)
        found: Any = shaped(RelationResult(rows, np.ascontiguousarray(evaluation.values, tags.dtype)), self.mapping, 0)
        if self.mapping is None:
            return found[0], with_gradient(found[1], prepared, evaluation, tensors)
        return with_gradient(found, prepared, evaluation, tensors)
