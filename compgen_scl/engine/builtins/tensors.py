"""What the language can do with values of the type `Tensor`. It is all done by torch, so gradients pass through."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from compgen_scl.engine.builtins.interface import ForeignFunction, ForeignPredicate, UnfitArguments
from compgen_scl.engine.values.arrays import stacked
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import NUMBER, Scalar

if TYPE_CHECKING:
    from torch import Tensor

_MARGIN = 0.001
"""The share of probability, at each end, that `soft_eq` keeps for the cosines beyond one half."""
_SHORTEST_LENGTH = 1e-8


def _elementwise(compute: Callable[[Any, Any], Tensor]) -> Callable[[Any, Any], Tensor]:
    def checked(left: Any, right: Any) -> Tensor:
        shapes = [tuple(getattr(operand, "shape", ())) for operand in (left, right)]
        try:
            np.broadcast_shapes(*shapes)
        except ValueError:
            raise _unfit(shapes[0], shapes[1], "Give them shapes that broadcast.") from None
        return compute(left, right)

    return checked


def _unfit(left: tuple[int, ...], right: tuple[int, ...], hint: str) -> UnfitArguments:
    return UnfitArguments(f"this cannot combine tensors of the shapes {left} and {right}", hint)


def _check_same_shape(left: Tensor, right: Tensor) -> None:
    """Axes of size 1, such as a batch of one, make no difference."""
    if left.shape != right.shape and left.squeeze().shape != right.squeeze().shape:
        raise _unfit(tuple(left.shape), tuple(right.shape), "Give them the same shape.")


def _dot(left: Tensor, right: Tensor) -> Tensor:
    _check_same_shape(left, right)
    left, right = left.flatten(), right.flatten()
    return left.dot(right) if left.dtype is right.dtype else (left * right).sum()


def soft_equalities(pairs: Sequence[Row], negated: bool) -> list[Tensor]:
    """The tag of `soft_eq`, or of `soft_neq`, for each pair of tensors. Pairs of one kind are computed together."""
    kinds: dict[Hashable, list[int]] = defaultdict(list)
    for position, (left, right) in enumerate(pairs):
        kinds[left.shape, right.shape, left.dtype, right.dtype, left.device, right.device].append(position)
    tags: dict[int, Tensor] = {}
    for positions in kinds.values():
        _check_same_shape(*pairs[positions[0]])
        sides = zip(*(pairs[position] for position in positions), strict=True)
        similarities = _similarity(*(stacked(side).reshape(len(positions), -1) for side in sides))
        tags.update(zip(positions, (1 - similarities if negated else similarities).unbind(), strict=True))
    return [tags[position] for position in range(len(pairs))]


def _similarity(lefts: Tensor, rights: Tensor) -> Tensor:
    """From two (pairs, elements) to (pairs,): the cosine plus one half, wherever that is a probability.

    Upstream's goes on to -0.5 and 1.5. Cutting that off would make all close embeddings tie and lose their gradients,
    so the cosines beyond one half, either way, are squeezed into a narrow margin instead.
    """
    lefts, rights = (
        side if side.is_floating_point() and side.itemsize > 4 else side.float() for side in (lefts, rights)
    )
    cosines = (lefts * rights).sum(1) / (lefts.norm(dim=1) * rights.norm(dim=1)).clamp_min(_SHORTEST_LENGTH)
    return cosines.clamp(_MARGIN - 0.5, 0.5 - _MARGIN).lerp(cosines, _MARGIN / (0.5 + _MARGIN)) + 0.5


def _tensor_shape(tensor: Tensor) -> Iterator[tuple[None, Row]]:
    return ((None, axis_and_size) for axis_and_size in enumerate(tensor.shape))


_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}

OPERATORS = (
    ForeignFunction("-", operator.neg, (Scalar.Tensor,), Scalar.Tensor),
    *(
        ForeignFunction(name, _elementwise(compute), operands, Scalar.Tensor)
        for name, compute in _ARITHMETIC.items()
        for operands in ((Scalar.Tensor, Scalar.Tensor), (Scalar.Tensor, NUMBER), (NUMBER, Scalar.Tensor))
    ),
)
FUNCTIONS = (
    ForeignFunction("dot", _dot, (Scalar.Tensor, Scalar.Tensor), Scalar.Tensor),
    ForeignFunction("dim", operator.attrgetter("ndim"), (Scalar.Tensor,), Scalar.usize),
)
PREDICATES = (ForeignPredicate("tensor_shape", _tensor_shape, (Scalar.Tensor,), (Scalar.usize, Scalar.i64)),)
