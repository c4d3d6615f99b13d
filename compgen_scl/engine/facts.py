"""What goes into a batched evaluation, and what comes out of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

Row = tuple[Any, ...]
Fact = tuple[str, Row]
"""A relation's name and one of its rows."""


def as_row(value: Any) -> Row:
    """A bare value is a row of one column."""
    return value if isinstance(value, tuple) else tuple(value) if isinstance(value, list) else (value,)


class Sample(NamedTuple):
    """The facts that could hold in one sample. Circuits are cached by it, so it holds no probability."""

    certain: tuple[Fact, ...] = ()
    uncertain: tuple[Fact, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()
    """Exclusive groups, as positions in `uncertain`."""


@dataclass(frozen=True)
class FactBatch:
    samples: Sequence[Sample]
    probabilities: Tensor
    """(facts,): one for each uncertain fact, sample after sample."""


@dataclass(frozen=True)
class Inference:
    """One relation's rows in each sample of a batch."""

    rows: Sequence[Sequence[Row]]
    probabilities: Tensor
    """(samples, most rows): column j belongs to `rows[sample][j]`, and is 0 past a sample's last row."""
