"""Arrange a batch for evaluation.

Samples with the same circuit lie along the last axis and share its indices. Different circuits lie side by side as
parts of one layout. Either way the batch is evaluated once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from operator import attrgetter

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.layout import padded
from compgen_scl.engine.facts import Row
from compgen_scl.engine.grounding.grounder import Grounding
from compgen_scl.engine.grounding.recorder import Leaf

_PADDING = 2**40
_FREE_WORK = 8192
"""Padding may double the work, and add this much: wide parts are few, and more often found in the cache."""


@dataclass(frozen=True)
class Arrangement:
    parts: tuple[Circuit, ...]
    fixed: list[Leaf]
    """The program's own tagged facts. Their tags follow the batch's probabilities, and a 0 for padding ends them."""
    inputs: Tensor
    """(parts, inputs, width): positions in that list of tags."""
    outputs: list[Tensor]
    """For each requested relation, (samples, most rows): positions in the flattened result."""
    rows: Sequence[Sequence[Sequence[Row]]]
    """For each requested relation, each sample's rows."""


def arrange(groundings: Sequence[Grounding], fact_counts: Sequence[int]) -> Arrangement:
    parts, width, seats = _seat([grounding.circuit for grounding in groundings])
    *starts, total = accumulate(fact_counts, initial=0)

    sources = padded([grounding.sources for grounding in groundings], _PADDING, least=1)
    positions = sources + np.array(starts)[:, None]
    fixed: list[Leaf] = []
    if any(grounding.fixed for grounding in groundings):
        firsts = {}
        for grounding in dict.fromkeys(groundings):
            firsts[grounding] = total + len(fixed)
            fixed += grounding.fixed
        own = np.array([firsts[grounding] for grounding in groundings])[:, None] - 1 - sources
        positions = np.where(sources < 0, own, positions)
    part, column = np.divmod(seats, width)
    inputs = np.full((len(parts), sources.shape[1], width), total + len(fixed))
    inputs[part, :, column] = np.minimum(positions, total + len(fixed))

    size = 1 + max([len(circuit.outputs) for circuit in parts])
    origins = (part * (size * width) + column)[:, None]
    places = zip(*[grounding.outputs for grounding in groundings], strict=True)
    outputs = [torch.from_numpy(origins + padded(relation, -1) % size * width) for relation in places]
    rows = list(zip(*[grounding.rows for grounding in groundings], strict=True))
    return Arrangement(parts, fixed, torch.from_numpy(inputs), outputs, rows)


def _seat(circuits: Sequence[Circuit]) -> tuple[tuple[Circuit, ...], int, list[int]]:
    """Give the parts, the width of the last axis, and each sample's seat, which is part * width + column."""
    counts = Counter(circuits)
    demand = [(circuit.size, samples) for circuit, samples in counts.items()]
    allowed = 2 * sum([size * samples for size, samples in demand]) + _FREE_WORK
    width = max(counts.values())
    while sum([size * (samples + -samples % width) for size, samples in demand]) > allowed:
        width = -(-width // 2)

    parts: list[Circuit] = []
    free = {}
    for circuit in sorted(counts, key=attrgetter("encoding")):
        free[circuit] = count(len(parts) * width)
        parts += [circuit] * -(-counts[circuit] // width)
    return tuple(parts), width, [next(free[circuit]) for circuit in circuits]
