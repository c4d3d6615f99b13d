"""Operations on machine words that kernels need, in a form that Numba compiles for both processors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from compgen_scl.engine.jit.decorators import subroutine

as_int64 = cast(Callable[[Any], int], np.int64)
"""Read an unsigned number as a signed one. Numba would make the sum of a signed and an unsigned number a float."""


@subroutine
def mixed(state: Any, word: Any) -> Any:
    """Fold a word into a 64-bit hash."""
    product = (np.uint64(state) ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ (product >> np.uint64(32))
