"""How a result was found, and how far from the true probability it may be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from compgen_scl.engine.compiled import Array


class Method(IntEnum):
    """From the most precise to the least."""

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
    """Of the probabilities, in log space too. It is 0 where exact, and NaN under top-k, whose error is unknown.

    A lower bound has the error of the sampling that found its row to be rare.
    """

    @classmethod
    def of(cls, methods: Array, errors: Array) -> Precision:
        """From the numbers of `Method`."""
        return cls(np.array(METHOD_NAMES)[methods], np.where(methods == Method.TOP_K, np.nan, errors))

    @property
    def method(self) -> str:
        """The least precise method that any row took."""
        return max(np.unique(self.methods).tolist(), key=METHOD_NAMES.index, default=METHOD_NAMES[Method.EXACT])

    @property
    def standard_error(self) -> float:
        """The largest of any row."""
        return float(self.standard_errors.max(initial=0))

    def __repr__(self) -> str:
        return f"Precision(method={self.method!r}, standard_error={self.standard_error:.2g})"


@dataclass
class PrecisionTally:
    """The precision of many results together."""

    rows: Counter[Method] = field(default_factory=Counter)
    standard_error: float = 0.0
    """The largest of any sampled row."""

    def summary(self) -> dict[str, Any] | None:
        """As JSON values, or None if no row was counted."""
        if not (counts := {METHOD_NAMES[method]: count for method, count in sorted(self.rows.items()) if count}):
            return None
        *_, method = counts
        is_known = method != METHOD_NAMES[Method.TOP_K]
        return {"method": method, "standard_error": self.standard_error if is_known else None, "rows": counts}


current_tally: ContextVar[PrecisionTally | None] = ContextVar("precision_tally", default=None)


@contextmanager
def tally_precision() -> Iterator[PrecisionTally]:
    """Count the rows that any module or context computes within the block."""
    tally = PrecisionTally()
    token = current_tally.set(tally)
    try:
        yield tally
    finally:
        current_tally.reset(token)
