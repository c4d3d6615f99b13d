"""Arrange a batch for evaluation.

Samples with the same circuit lie along the last axis and share its indices. Different circuits lie side by side as
parts of one layout. Either way the batch is evaluated once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.layout import padded
from compgen_scl.engine.facts import Row
from compgen_scl.engine.grounding.grounder import Grounding
from compgen_scl.engine.grounding.recorder import Leaf

_PADDING = -(2**40)
_FREE_WORK = 8192
"""About as much evaluation as costs what laying out one more part costs."""


@dataclass(frozen=True)
class Arrangement:
    parts: tuple[Circuit, ...]
    fixed: list[Leaf]
    """The program's own tagged facts. Their tags follow the batch's probabilities, and a 0 for padding ends them."""
    inputs: Tensor
    """(parts, inputs, width): positions in that list of tags."""
    outputs: list[Tensor]
    """For each requested relation, (samples, most rows): positions in the flattened result."""
    rows: list[list[Sequence[Row]]]
    """For each requested relation, each sample's rows."""


def _width(members: dict[Circuit, list[int]]) -> int:
    """The widest last axis that padding does not more than double the work for."""
    needed = sum(circuit.size * len(samples) for circuit, samples in members.items())
    width = max(map(len, members.values()))
    while sum(c.size * -(-len(s) // width) * width for c, s in members.items()) > 2 * needed + _FREE_WORK:
        width = -(-width // 2)
    return width


def arrange(groundings: Sequence[Grounding], fact_counts: Sequence[int]) -> Arrangement:
    by_circuit: dict[Circuit, list[int]] = defaultdict(list)
    for sample, grounding in enumerate(groundings):
        by_circuit[grounding.circuit].append(sample)

    width = _width(by_circuit)
    parts: list[Circuit] = []
    seated: list[int] = []
    places: list[int] = []
    for circuit in sorted(by_circuit, key=lambda circuit: circuit.encoding):
        samples = by_circuit[circuit]
        seated += samples
        places += range(len(parts) * width, len(parts) * width + len(samples))
        parts += [circuit] * -(-len(samples) // width)
    seats = np.empty(len(groundings), np.int64)
    seats[seated] = places

    ends = np.cumsum(fact_counts)
    starts = ends - fact_counts
    fixed: list[Leaf] = []
    first_fixed = {}
    for grounding in dict.fromkeys(groundings):
        first_fixed[grounding] = ends[-1] + len(fixed)
        fixed += grounding.fixed
    sources = padded([grounding.sources for grounding in groundings], _PADDING, least=1)
    is_padding = sources == _PADDING
    fixed_starts = np.array([first_fixed[grounding] for grounding in groundings])
    sources = np.where(sources >= 0, starts[:, None] + sources, fixed_starts[:, None] + ~sources)
    sources[is_padding] = ends[-1] + len(fixed)
    inputs = np.full((len(parts) * width, sources.shape[1]), ends[-1] + len(fixed))
    inputs[seats] = sources

    rows: list[list[Sequence[Row]]] = [list(each) for each in zip(*(g.rows for g in groundings), strict=True)]
    size = max(len(circuit.outputs) for circuit in parts) + 1
    part, column = np.divmod(seats[:, None], width)
    outputs = [
        torch.from_numpy((part * size + padded(own, -1) % size) * width + column)
        for own in zip(*(grounding.outputs for grounding in groundings), strict=True)
    ]
    by_part = np.ascontiguousarray(inputs.reshape(len(parts), width, -1).transpose(0, 2, 1))
    return Arrangement(tuple(parts), fixed, torch.from_numpy(by_part), outputs, rows)
