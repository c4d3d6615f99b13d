"""The built-in semirings, in kernels."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.evaluators.base import Evaluation, EvaluationOptions, as_contiguous
from compgen_scl.engine.backends.kernels.arithmetic import CLAMPED, LOG_SPACE, MAX, MIN, NOISY_OR, SUM_PRODUCT
from compgen_scl.engine.provenance import numbers
from compgen_scl.engine.provenance.exact import SumProduct
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import unsupported

if TYPE_CHECKING:
    from torch import Tensor

ALGEBRAS: dict[type, int] = {
    SumProduct: SUM_PRODUCT,
    numbers.AddMult: CLAMPED,
    numbers.NandMult: NOISY_OR,
    numbers.NandMin: NOISY_OR | MIN,
    numbers.MaxMult: MAX,
    numbers.MinMax: MAX | MIN,
    numbers.Unit: MAX | MIN,
    numbers.Unnamed: MAX | MIN,
    numbers.Tropical: MAX | LOG_SPACE,
}


class SemiringEvaluator:
    def __init__(self, semiring: Semiring, batch: CircuitBatch, options: EvaluationOptions) -> None:
        self._semiring, self._backend, self._options = semiring, options.backend(batch), options
        self._algebra = ALGEBRAS[type(semiring)] | LOG_SPACE * options.log_space
        self._method = Method.EXACT if isinstance(semiring, SumProduct) else None
        self._are_costs = isinstance(semiring, numbers.Tropical)

    def __call__(self, tags: Array, draw_seed: Callable[[], int] | None = None) -> Evaluation:
        calculate, algebra = self._backend.calculate, self._algebra
        # A cost is a log probability with the other sign.
        tags = as_contiguous(-tags if self._are_costs else tags, np.float64 if algebra & LOG_SPACE else tags.dtype)
        values = calculate(algebra, tags)

        def gradient(output_gradients: Array) -> Array:
            return calculate(algebra, tags, as_contiguous(output_gradients, tags.dtype))

        return Evaluation(np.abs(values) if self._are_costs else values, gradient, self.in_torch, self._method)

    def in_torch(self, tags: Tensor) -> Tensor:
        if self._options.log_space:
            raise unsupported("second derivatives, `torch.func` or forward mode in log space", "Use `backward`.")
        return self._torch_evaluator(tags)

    @cached_property
    def _torch_evaluator(self) -> Callable[[Tensor], Tensor]:
        from compgen_scl.engine.backends.tensors import TorchEvaluator

        return TorchEvaluator(self._semiring, self._backend.batch, self._options.limits)
