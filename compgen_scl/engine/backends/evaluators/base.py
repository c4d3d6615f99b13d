"""What an evaluator gives, and how kernels take part in autograd."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from compgen_scl.engine.backends.base import Backend
from compgen_scl.engine.compiled import Array
from compgen_scl.engine.errors import ScallopError, unsupported
from compgen_scl.engine.provenance.precision import Method, PrecisionTally


class Evaluation(NamedTuple):
    values: Tensor
    """(samples, outputs), with the dtype and device of the tags."""
    methods: Method | Tensor | None = None
    """How each value was found, or how all were. None if the provenance does not aim at the true probability."""
    errors: Tensor | None = None
    """The standard error of each probability, if any was sampled."""

    def where(self, condition: Tensor, other: Evaluation) -> Evaluation:
        """These results where the condition holds, and the other's elsewhere."""
        parts = zip(self._in_full(), other._in_full(), strict=True)
        return Evaluation(*(torch.where(condition, ours, theirs) for ours, theirs in parts))

    def resting_on(self, earlier: Evaluation) -> Evaluation:
        """These results, marked as no more precise than any of the earlier ones that they were made from."""
        if self.methods is None or earlier.methods is self.methods or not earlier.values.numel():
            return self
        (values, *ours), (_, *theirs) = self._in_full(), earlier._in_full()
        return Evaluation(values, *(a.maximum(b.amax(1, keepdim=True)) for a, b in zip(ours, theirs, strict=True)))

    def count_in(self, tally: PrecisionTally, row_counts: Array) -> None:
        if isinstance(self.methods, Tensor):
            methods = self.methods.cpu().numpy()[np.arange(self.methods.shape[1]) < row_counts[:, None]]
            tally.rows.update(dict(zip(Method, np.bincount(methods).tolist(), strict=False)))
        elif self.methods is not None:
            tally.rows[self.methods] += int(row_counts.sum())
        if self.errors is not None and self.errors.numel():
            tally.standard_error = max(tally.standard_error, self.errors.max().item())

    def _in_full(self) -> tuple[Tensor, Tensor, Tensor]:
        shape, device = self.values.shape, self.values.device
        errors = torch.zeros(shape, dtype=torch.float32, device=device) if self.errors is None else self.errors
        return self.values, torch.as_tensor(self.methods, dtype=torch.int8, device=device).expand(shape), errors


Evaluator = Callable[[Tensor], Evaluation]
"""It takes the tags as (samples, inputs)."""


class KernelCall(torch.autograd.Function):
    """`run(tags, None)` gives the values, and `run(tags, upstream)` their gradient.

    `in_torch(tags)` is the same function in torch operations, for what a kernel cannot give: second derivatives.
    """

    @staticmethod
    def forward(
        ctx: Any, tags: Tensor, run: Callable[[Tensor, Tensor | None], Tensor], in_torch: Callable[[Tensor], Tensor]
    ) -> Tensor:
        ctx.run, ctx.in_torch = run, in_torch
        ctx.save_for_backward(tags)
        return run(tags.detach(), None)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (tags,), again = ctx.saved_tensors, torch.is_grad_enabled()
        if not again and is_plain(upstream):
            return ctx.run(tags.detach(), upstream.detach().contiguous()), None, None
        with torch.enable_grad():
            return torch.autograd.grad(ctx.in_torch(tags), tags, upstream, create_graph=again)[0], None, None


def is_plain(tensor: Tensor) -> bool:
    """Whether kernels can read all that it holds. They cannot under `torch.func`, or in forward mode."""
    try:
        tensor.data_ptr()
    except RuntimeError:
        return False
    return forward_ad.unpack_dual(tensor).tangent is None


def plain_values(tensor: Tensor) -> Tensor:
    """A detached tensor that Python can branch on. Under `vmap` it has the mapped axes in front of the others."""
    if is_plain(tensor):
        return tensor.detach()
    found: list[Tensor] = []
    _Unwrap.apply(tensor.detach(), found.append)
    return found[0]


class _Unwrap(torch.autograd.Function):
    """Each of `torch.func`'s transforms peels its wrapper off the arguments of a function like this."""

    @staticmethod
    def forward(tensor: Tensor, receive: Callable[[Tensor], None]) -> Tensor:
        receive(tensor)
        return tensor.new_zeros(())

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass

    @staticmethod
    def vmap(_: Any, axes: tuple[int, None], tensor: Tensor, receive: Callable[[Tensor], None]) -> tuple[Tensor, None]:
        return _Unwrap.apply(tensor.movedim(axes[0], 0), receive), None


def for_kernels(tags: Tensor, backend: Backend, dtype: torch.dtype = torch.float64) -> Tensor:
    tags = tags if tags.device == backend.device else tags.to(backend.device)  # Not every device has doubles.
    return (tags if tags.dtype == dtype else tags.to(dtype)).contiguous()


def like_tags(values: Tensor, tags: Tensor) -> Tensor:
    values = values if values.dtype == tags.dtype else values.to(tags.dtype)
    return values if values.device == tags.device else values.to(tags.device)


def no_transforms(where: str) -> ScallopError:
    return unsupported(f"`torch.func`, `vmap` or forward mode {where}", "Use `backward`, or `exact`.")
