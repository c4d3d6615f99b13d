"""Arrays and tensors. The engine computes on NumPy arrays, and imports torch only once it has been given a tensor."""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Array = NDArray[Any]
Tags: TypeAlias = "Array | Tensor"
"""Probabilities or other tags, which are a tensor if any of them came as one."""


def is_tensor(value: object) -> TypeGuard[Tensor]:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: object) -> TypeGuard[Array | Tensor]:
    return isinstance(value, np.ndarray) or is_tensor(value)


def as_python_scalar(value: Any) -> Any:
    """The number in a NumPy scalar, or in an array or tensor of one element. Any other value stays as it is."""
    if isinstance(value, np.generic) or (is_array(value) and math.prod(value.shape) == 1):
        return value.item()
    return value


def as_python_list(value: Any) -> Any:
    """The nested lists of an array or tensor that has axes. Any other value stays as it is."""
    return value.tolist() if is_array(value) and value.ndim else value


def as_doubles(tags: Tags) -> Array:
    """The values alone, without a gradient or a device."""
    return tags.detach().cpu().double().numpy() if is_tensor(tags) else np.asarray(tags, np.float64)


def exponential(tags: Tags) -> Tags:
    return tags.exp() if is_tensor(tags) else np.exp(tags)


def stacked(tensors: Sequence[Tensor]) -> Tensor:
    """Torch is loaded, since there are tensors."""
    result: Tensor = sys.modules["torch"].stack(tensors)
    return result


def new_seed() -> int:
    """A positive seed from torch's random state, so that `torch.manual_seed` fixes it, or else from Python's."""
    if (torch := sys.modules.get("torch")) is None:
        return random.randrange(1, 2**62)
    return int(torch.randint(1, 2**62, (), device="cpu"))
