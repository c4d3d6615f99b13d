"""How a result was found, and how far from the true probability it may be."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from compgen_scl.engine.values.arrays import Array


class Method(IntEnum):
    """The ways to find a probability, from the most precise to the least."""

    EXACT = 0
    SAMPLED = 1
    LOWER_BOUND = 2
    TOP_K = 3


METHOD_NAMES = ("exact", "sampled", "lower bound", "top-k")


@dataclass(frozen=True, eq=False)
class Precision:
    """How each probability of a result was found. Both arrays have the result's shape."""

    methods: Array
    """Each is "exact", "sampled", "lower bound" or "top-k"."""
    standard_errors: Array
    """The standard error of each probability. It is of the probability itself, even under `log_space`.

    It is 0 for an exact row, and NaN under top-k, whose error is unknown. A lower bound has the error of the sampling
    that found its row to be rare.
    """

    @classmethod
    def of(cls, methods: Array, errors: Array) -> Precision:
        """Build it from an array of `Method` numbers and an array of standard errors."""
        return cls(np.array(METHOD_NAMES)[methods], np.where(methods == Method.TOP_K, np.nan, errors))

    @property
    def method(self) -> str:
        """The least precise method that any row took."""
        return max(np.unique(self.methods).tolist(), key=METHOD_NAMES.index, default=METHOD_NAMES[Method.EXACT])

    @property
    def standard_error(self) -> float:
        """The largest standard error of any row."""
        return float(self.standard_errors.max(initial=0))

    def __repr__(self) -> str:
        return f"Precision(method={self.method!r}, standard_error={self.standard_error:.2g})"
