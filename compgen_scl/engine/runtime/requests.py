"""What a session is asked, and what it answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from compgen_scl.engine.grounding.database import Rows
from compgen_scl.engine.grounding.encoding import Encoder
from compgen_scl.engine.provenance.precision import Method, Precision
from compgen_scl.engine.values.arrays import Array, Tags, is_tensor
from compgen_scl.engine.values.facts import FactBatch, Row


class EncodedBatch(NamedTuple):
    encoder: Encoder
    samples: Sequence[bytes]
    counts: Sequence[int]
    """How many uncertain facts each sample has."""
    tags: Tags
    """(facts,): one for each of those, sample after sample."""
    facts_vary: bool = True
    """Whether a later batch may have other facts, and so other circuits."""
    parameters: Mapping[int, Any] | None = None
    """The tensor that now stands for each of the program's own, by the `id` of that."""
    in_order: int = 0
    """How many of each sample's facts come from whole tensors, and so cannot come in another order."""

    @property
    def device(self) -> str:
        return "cpu" if not is_tensor(self.tags) or self.tags.is_cpu else str(self.tags.device)

    def plain_tags(self) -> Array:
        """(slices, facts), without gradients. Only `vmap` makes more than one slice."""
        if not is_tensor(self.tags):
            return np.asarray(self.tags)[None]
        from compgen_scl.engine.runtime.autograd import plain_values

        values = plain_values(self.tags)
        return values.reshape(math.prod(values.shape[:-1]), values.shape[-1])


@dataclass(frozen=True)
class SharedRows:
    """Rows that every sample wants."""

    rows: tuple[Row, ...]


Inputs = FactBatch | Callable[[Encoder], EncodedBatch]
"""A module gives a function that encodes its call, since a session replaces its encoder when its strings fill up."""
Outputs = Mapping[str, Sequence[Sequence[Row]] | SharedRows | None]
"""For each relation, the rows that each sample wants, or None for all that could hold."""


class RelationResult(NamedTuple):
    rows: Sequence[Rows | None]
    """Each sample's, if the request left them open."""
    values: Any
    """(samples, most rows): a tensor if any tag was one or a user's semiring made it, and otherwise an array."""
    methods: Method | Array | None = None
    errors: Array | None = None
    """These two are as in `Evaluation`."""

    def rows_of(self, sample: int) -> Sequence[Row]:
        rows = self.rows[sample]
        return rows.decoded if rows else ()

    def without_values(self) -> RelationResult:
        """All that `precision` needs, with no hold on the autograd graph."""
        return RelationResult(self.rows, np.empty(self.values.shape, np.bool_), self.methods, self.errors)

    def precision(self, shaped: Callable[[Array], Array]) -> Precision | None:
        """`shaped` lays out an array like `values` as the user sees them."""
        if self.methods is None:
            return None
        zeros = np.zeros(self.values.shape, np.int8)
        return Precision.of(shaped(self.methods + zeros), shaped(zeros + (0.0 if self.errors is None else self.errors)))
