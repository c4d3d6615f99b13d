"""Where tensors meet the kernels: one autograd function takes a batch's tags, and gives all of its outputs.

Everything behind it works on NumPy arrays in the host's memory. What kernels cannot give (second derivatives,
`torch.func`, forward mode, a user's semiring) goes through the same computation in torch operations.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from compgen_scl.engine.backends.evaluators.base import Evaluation
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.runtime.measurement import Stopwatch, current_measurement
from compgen_scl.engine.runtime.prepared import ROUNDING, Outcome, PreparedBatch
from compgen_scl.engine.runtime.requests import EncodedBatch
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import unsupported

KERNEL_DTYPES = torch.float32, torch.float64


def evaluate_tensors(prepared: PreparedBatch, batch: EncodedBatch, draw_seed: Callable[[], int]) -> Outcome:
    """The values have the dtype and device of the tags."""
    tags = all_tensor_tags(prepared, batch)
    is_native = tags.dtype in KERNEL_DTYPES
    slack = ROUNDING if is_native else 4 * torch.finfo(tags.dtype).eps
    if prepared.evaluator is None or not _is_plain(tags):
        return _evaluate_in_torch(prepared, batch, tags, slack, draw_seed)
    on_host = tags if is_native and tags.is_cpu else tags.to("cpu", tags.dtype if is_native else torch.float32)
    given = on_host.numpy(force=True)
    evaluation = prepared.evaluator(prepared.inputs(batch, given, slack), draw_seed)
    values = with_gradient(np.ascontiguousarray(evaluation.values, given.dtype), prepared, evaluation, [on_host])
    return Outcome(values if on_host is tags else values.to(tags), evaluation.methods, evaluation.errors)


def with_gradient(values: Array, prepared: PreparedBatch, evaluation: Evaluation, tensors: Sequence[Tensor]) -> Tensor:
    """Tie an evaluation's values, in any shape, to its tags: one tensor, or several that have a row for each sample."""
    result = torch.from_numpy(values)
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        result = _KernelFunction.apply((prepared, evaluation, result), *tensors)
    return result


class _KernelFunction(torch.autograd.Function):
    """The values have been computed already. This only attaches their backward pass."""

    @staticmethod
    def forward(ctx: Any, done: tuple[PreparedBatch, Evaluation, Tensor], *tensors: Tensor) -> Tensor:
        prepared, evaluation, values = done
        ctx.known = prepared, evaluation, [tensor.shape for tensor in tensors], current_measurement()
        ctx.save_for_backward(*tensors)
        return values

    @staticmethod
    def backward(ctx: Any, output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        (prepared, evaluation, shapes, measurement), again = ctx.known, torch.is_grad_enabled()
        with measurement.stopwatch if measurement else nullcontext():
            if again or not _is_plain(output_gradients):
                with torch.enable_grad():
                    tags = joined_by_sample(ctx.saved_tensors)
                    values = evaluation.in_torch(_inputs_in_torch(prepared, tags)).reshape(output_gradients.shape)
                    [in_torch] = torch.autograd.grad(values, tags, output_gradients, create_graph=again)
                    return None, *_parted(in_torch, shapes)
            # Torch may hand over a tensor of zeros that has no memory behind it.
            held = output_gradients if output_gradients.data_ptr() else torch.zeros_like(output_gradients)
            given = held.numpy(force=True).reshape(evaluation.values.shape)
            gradients = prepared.tag_gradients(evaluation.gradient(given), sum(map(math.prod, shapes)))
            return None, *map(torch.from_numpy, _parted(gradients.astype(given.dtype, copy=False), shapes))


def joined_by_sample(tensors: Sequence[Tensor]) -> Tensor:
    """One vector, with the first row of each tensor, then the second of each, and so on."""
    if len(tensors) == 1:
        return tensors[0].reshape(-1)
    return torch.cat([tensor.flatten(1) if tensor.dim() > 1 else tensor[:, None] for tensor in tensors], 1).view(-1)


def _parted(joined: Any, shapes: Sequence[torch.Size]) -> list[Any]:
    """The inverse of `joined_by_sample`, for a tensor or an array."""
    if len(shapes) == 1:
        return [joined.reshape(shapes[0])]
    rows, bounds = joined.reshape(shapes[0][0], -1), accumulate([math.prod(shape[1:]) for shape in shapes], initial=0)
    return [rows[:, start:end].reshape(shape) for (start, end), shape in zip(pairwise(bounds), shapes, strict=True)]


def _evaluate_in_torch(
    prepared: PreparedBatch, batch: EncodedBatch, tags: Tensor, slack: float, draw_seed: Callable[[], int]
) -> Outcome:
    values = plain_values(tags)
    slices = [prepared.inputs(batch, values[place], slack) for place in np.ndindex(values.shape[:-1])]
    if prepared.evaluator is None:
        assert prepared.torch_evaluator
        inputs = _inputs_in_torch(prepared, tags)
        outputs = prepared.torch_evaluator(inputs)
        if (measurement := current_measurement()) and _is_plain(tags):
            time_backward(measurement.stopwatch, [inputs], [outputs])
        return Outcome(outputs)
    first, *others = (prepared.evaluator(inputs, draw_seed) for inputs in slices)
    # Which proofs are kept and which worlds are drawn depend on the tags, and `vmap` needs one formula for all slices.
    if others and not all(each.methods is None or each.methods is Method.EXACT for each in (first, *others)):
        raise unsupported(
            "`vmap` under top-k, or where worlds are sampled", "Put the slices in the batch, or use `exact`."
        )
    return Outcome(first.in_torch(_inputs_in_torch(prepared, tags)), first.methods, first.errors)


def _inputs_in_torch(prepared: PreparedBatch, tags: Tensor) -> Tensor:
    """`PreparedBatch.inputs`, without its checks."""
    tags = tags + (tags.clamp(*prepared.tag_range) - tags).detach().nan_to_num(0)
    positions = torch.from_numpy(prepared.layout.positions).to(tags.device)
    return torch.cat([tags, torch.from_numpy(prepared.numbers).to(tags)])[positions]


def all_tensor_tags(prepared: PreparedBatch, batch: EncodedBatch) -> Tensor:
    """The batch's tags, and then the program's tensors, such as learnable ones."""
    given = [leaf.tag for leaf in prepared.layout.tensor_leaves]
    if not given:
        return torch.as_tensor(batch.tags)
    current: list[Any] = [batch.parameters.get(id(tag), tag) for tag in given] if batch.parameters else given
    like = batch.tags if isinstance(batch.tags, Tensor) and len(batch.tags) else current[0] + 0.0
    is_alike = all(tag.dtype is like.dtype and not tag.dim() and tag.is_cpu for tag in current) and like.is_cpu
    own = torch.stack(current if is_alike else [tag.to(like).reshape(()) for tag in current])
    if any(is_learnable := list(map(_is_learnable, given))):
        own = _kept_in_range(own, is_learnable, prepared.semantics.largest_tag)
    return torch.cat([torch.as_tensor(batch.tags).to(like), own.log() if prepared.log_space else own])


def _is_learnable(tag: Any) -> bool:
    """Whether an optimiser may move a tag directly, and so out of range."""
    return isinstance(tag, torch.nn.Parameter) or (tag.is_leaf and tag.requires_grad)


def _kept_in_range(tags: Tensor, is_learnable: list[bool], most: float) -> Tensor:
    """A learnable tag past a bound counts as that bound. Its gradient may bring it back, but not push it further."""
    values = plain_values(tags)
    if not (((values < 0) | (values > most)) & is_learnable).any():
        return tags
    bounded = torch.where(torch.tensor(is_learnable, device=tags.device), tags.clamp(0, most), tags).detach()
    kept, excess = bounded + (tags - tags.detach()), tags.detach() - bounded
    if kept.requires_grad:
        kept.register_hook(lambda gradient: gradient * (gradient * excess >= 0))
    return kept


def time_backward(stopwatch: Stopwatch, inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> None:
    """Autograd runs its nodes newest first, so all that runs between an output and an input is the engine's."""
    stops = [tensor.register_hook(lambda _: stopwatch.stop()) for tensor in inputs if tensor.requires_grad]
    for tensor in outputs:
        if stops and tensor.requires_grad:
            tensor.register_hook(lambda _: stopwatch.start())


def kernels_can_read(tensors: Iterable[Tensor]) -> bool:
    return all(map(_is_plain, tensors)) and not _is_under_transform()


def _is_plain(tensor: Tensor) -> bool:
    """Whether kernels can read all that it holds. They cannot under `torch.func`, or in forward mode."""
    try:
        tensor.data_ptr()
    except RuntimeError:
        return False
    return forward_ad.unpack_dual(tensor).tangent is None


def plain_values(tensor: Tensor) -> Array:
    """The numbers behind a tensor. Under `vmap` they have the mapped axes in front of the others."""
    found: list[Array] = []

    def receive(plain: Tensor) -> None:
        found.append((plain if plain.dtype in KERNEL_DTYPES else plain.float()).numpy(force=True))

    if kernels_can_read([tensor]):
        receive(tensor)
    else:
        _Unwrap.apply(tensor.detach(), receive)
    return found[0]


def _is_under_transform() -> bool:
    """Within `torch.func`, even `detach` wraps a plain tensor."""
    return not _is_plain(torch.empty(0))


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
