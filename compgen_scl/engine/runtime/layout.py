"""Where a batch's tags go in its circuits, and where each relation's results come out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from compgen_scl.engine.grounding.database import Grounding
from compgen_scl.engine.grounding.leaves import Leaf
from compgen_scl.engine.values.arrays import Array, Tags


class BatchLayout:
    """All the tags stand in one vector: the batch's own, the program's tensors, and then the program's numbers."""

    def __init__(self, groundings: Sequence[Grounding], counts: Sequence[int]) -> None:
        """Sample s has `counts[s]` uncertain facts."""
        self.groundings, self._counts = groundings, [grounding.output_counts for grounding in groundings]
        *starts, total = accumulate(counts, initial=0)
        sources = _padded([grounding.input_sources for grounding in groundings])
        positions = sources + np.array(starts, np.int64)[:, None]

        self.tensor_leaves: list[Leaf] = []
        self.number_leaves: list[Leaf] = []
        if any(grounding.leaves for grounding in groundings):
            firsts, leaves = {}, list[Leaf]()
            for grounding in dict.fromkeys(groundings):
                firsts[grounding] = len(leaves)
                leaves += grounding.leaves
            self.tensor_leaves = [leaf for leaf in leaves if not isinstance(leaf.tag, float)]
            self.number_leaves = [leaf for leaf in leaves if isinstance(leaf.tag, float)]
            places = total + np.argsort([isinstance(leaf.tag, float) for leaf in leaves], kind="stable").argsort()
            own = np.array([firsts[grounding] for grounding in groundings])[:, None] - 1 - sources
            positions = np.where(sources < 0, places[own.clip(0)], positions)
        self.numbers = np.array([leaf.tag for leaf in self.number_leaves], np.float64)
        self.positions = np.minimum(positions, total + len(self.tensor_leaves) + len(self.number_leaves) - 1)
        """(samples, inputs): where each input's tag is in that vector. Padding takes any tag."""

    @cached_property
    def row_counts(self) -> Array:
        """(samples,): how many of each one's outputs are rows, and not padding."""
        return np.array(self._counts, np.int64).sum(1)

    def by_relation(self, values: Tags) -> list[Tags]:
        """From (samples, outputs) to (samples, most rows) for each relation. Each is a copy, free to be changed."""
        if len(self._counts[0]) < 2:
            return [values] * len(self._counts[0])
        flat = values.reshape(-1, *values.shape[2:])
        return [flat[places] for places in self._places]

    @cached_property
    def _places(self) -> list[Array]:
        """With several relations, each sample's last output is ZERO. It pads a sample that has fewer rows."""
        counts = np.array(self._counts, np.int64)
        ends = counts.cumsum(1)
        origins, places = np.arange(len(counts))[:, None] * (ends.max() + 1), []
        for count, end in zip(counts.T[..., None], ends.T[..., None], strict=True):
            ranks = np.arange(count.max())
            places.append(origins + np.where(ranks < count, end - count + ranks, ends[:, -1:]))
        return places


def _padded(rows: Sequence[Array]) -> Array:
    lengths = np.array(list(map(len, rows)))
    table = np.zeros((len(rows), lengths.max()), np.int64)
    table[np.arange(table.shape[1]) < lengths[:, None]] = np.concatenate(rows)
    return table
