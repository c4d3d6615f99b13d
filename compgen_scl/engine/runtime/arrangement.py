"""Where a batch's tags go in its circuits, and where each relation's results come out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.backends.tensors import Index
from compgen_scl.engine.compiled import Array
from compgen_scl.engine.grounding.database import Grounding
from compgen_scl.engine.grounding.leaves import Leaf


class Arrangement:
    def __init__(self, groundings: Sequence[Grounding], counts: Sequence[int]) -> None:
        """Sample s has `counts[s]` uncertain facts."""
        self.groundings, self._counts = groundings, [each.counts for each in groundings]
        *starts, total = accumulate(counts, initial=0)
        sources = _padded([grounding.sources for grounding in groundings])
        positions = sources + np.array(starts, np.int64)[:, None]

        self.fixed: list[Leaf] = []
        """The program's own tagged facts. Their tags follow the batch's."""
        if any(grounding.fixed for grounding in groundings):
            firsts = {}
            for grounding in dict.fromkeys(groundings):
                firsts[grounding] = total + len(self.fixed)
                self.fixed += grounding.fixed
            own = np.array([firsts[grounding] for grounding in groundings])[:, None] - 1 - sources
            positions = np.where(sources < 0, own, positions)
        self.inputs = Index(np.minimum(positions, total + len(self.fixed) - 1))
        """From all the tags to (samples, inputs). Padding is any tag."""
        self._columns = self._relation_columns() if len(self._counts[0]) > 1 else None

    @cached_property
    def row_counts(self) -> Array:
        """(samples,): how many of each one's outputs are rows, and not padding."""
        return np.array(self._counts, np.int64).sum(1)

    def results(self, values: Tensor) -> list[Tensor]:
        """(samples, outputs) -> for each relation, (samples, most rows)."""
        if self._columns is None:
            return [values] * len(self._counts[0])
        # Slices are copied, since users reshape each result and change it in place.
        return [
            values[:, each].clone(memory_format=torch.contiguous_format)
            if isinstance(each, slice)
            else each(values.flatten(0, 1))
            for each in self._columns
        ]

    def _relation_columns(self) -> list[slice | Index]:
        counts = np.array(self._counts, np.int64)
        ends = counts.cumsum(1)
        if (counts == counts[0]).all():
            return [slice(end - count, end) for count, end in zip(counts[0].tolist(), ends[0].tolist(), strict=True)]
        origins, columns = np.arange(len(counts))[:, None] * (ends.max() + 1), []
        for count, end in zip(counts.T[..., None], ends.T[..., None], strict=True):
            ranks = np.arange(count.max())
            columns.append(Index(origins + np.where(ranks < count, end - count + ranks, ends[:, -1:])))
        return [*columns]


def _padded(rows: Sequence[Array]) -> Array:
    lengths = np.array(list(map(len, rows)))
    table = np.zeros((len(rows), lengths.max()), np.int64)
    table[np.arange(table.shape[1]) < lengths[:, None]] = np.concatenate(rows)
    return table
