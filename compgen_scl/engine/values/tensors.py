"""The values of the type `Tensor`, as the engine holds them in rows."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

_serial_numbers = count()


class TensorValue:
    """A handle on a tensor, which can be hashed, compared and sorted as other values are.

    Two handles are equal if they are on the very same tensor. Equal elements would not do, since two embeddings that
    happen to be equal still need a gradient each. Handles sort in the order in which they were made.

    A handle does not keep its tensor alive, so no table or cache can hold on to an image or an autograd graph. Whoever
    passed the tensor owns it, or else the step that computed it (`grounding/step.py`).
    """

    __slots__ = "_identity", "_reference", "_serial_number", "shape"

    def __init__(self, tensor: Tensor) -> None:
        self._reference, self._identity, self.shape = weakref.ref(tensor), id(tensor), tuple(tensor.shape)
        self._serial_number = next(_serial_numbers)

    @property
    def tensor(self) -> Tensor | None:
        """None once its owner has let it go."""
        return self._reference()

    def __hash__(self) -> int:
        return self._identity  # A tensor's own hash, so that a row with the tensor finds a row with its handle.

    def __eq__(self, other: object) -> bool:
        tensor = self.tensor
        return self is other or (tensor is not None and tensor is without_handle(other))

    def __lt__(self, other: TensorValue) -> bool:
        return self._serial_number < other._serial_number

    def __str__(self) -> str:
        return f"tensor{list(self.shape)}"

    def __repr__(self) -> str:
        """It tells tensors apart, because the identity of a term is a hash of its fields' text."""
        return f"<{self} at {self._identity:#x}>"


def without_handle(value: Any) -> Any:
    return value.tensor if type(value) is TensorValue else value


def without_handles(rows: Sequence[tuple[Any, ...]]) -> Sequence[tuple[Any, ...]]:
    """Some rows of one relation as users get them, with the tensors themselves."""
    if not rows or TensorValue not in map(type, rows[0]):
        return rows
    return [tuple(map(without_handle, row)) for row in rows]
