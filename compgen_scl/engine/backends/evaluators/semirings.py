"""The built-in semirings, in kernels."""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor

from compgen_scl.engine.backends.base import Backend
from compgen_scl.engine.backends.evaluators.base import Evaluation, KernelCall, for_kernels, is_plain, like_tags
from compgen_scl.engine.backends.kernels.arithmetic import CLAMPED, LOG_SPACE, MAX, MIN, NOISY_OR, SUM_PRODUCT
from compgen_scl.engine.backends.tensors import TorchEvaluator
from compgen_scl.engine.errors import unsupported
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance import numbers
from compgen_scl.engine.provenance.exact import Exact
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.provenance.semiring import Semiring

ALGEBRAS: dict[type, int] = {
    Exact: SUM_PRODUCT,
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
    def __init__(self, semiring: Semiring, backend: Backend, limits: Limits, log_space: bool) -> None:
        self._semiring, self._backend, self._limits, self._log_space = semiring, backend, limits, log_space
        self._algebra = ALGEBRAS[type(semiring)] | LOG_SPACE * log_space
        self._method = Method.EXACT if isinstance(semiring, Exact) else None

    def __call__(self, tags: Tensor) -> Evaluation:
        if not is_plain(tags):
            return Evaluation(self.in_torch(tags), self._method)
        is_double = tags.dtype == torch.float64 or self._algebra & LOG_SPACE
        given = for_kernels(tags, self._backend, torch.float64 if is_double else torch.float32)
        return Evaluation(like_tags(KernelCall.apply(given, self._run, self.in_torch), tags), self._method)

    def in_torch(self, tags: Tensor) -> Tensor:
        if self._log_space:
            raise unsupported("second derivatives, `torch.func` or forward mode in log space", "Use `backward`.")
        return self._torch_evaluator(tags)

    def _run(self, tags: Tensor, upstream: Tensor | None) -> Tensor:
        if not isinstance(self._semiring, numbers.Tropical):
            return self._backend.calculate(self._algebra, tags, upstream)
        # A cost is a log probability with the other sign.
        results = self._backend.calculate(self._algebra, -tags, upstream)
        return results.abs() if upstream is None else results

    @cached_property
    def _torch_evaluator(self) -> TorchEvaluator:
        return TorchEvaluator(self._semiring, self._backend.batch, self._limits)
