"""Lay a batch out for torch, in layers that each evaluate in a few array operations.

Samples with the same circuit lie along one axis and share its indices. Different circuits lie side by side as parts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby, pairwise

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, ZERO, Circuit
from compgen_scl.engine.values.arrays import Array

_PADDING_TERM = ZERO, ONE
_FREE_PADDING = 256
"""About as many padded terms as cost what one more layer costs."""
_FREE_WORK = 8192


@dataclass(frozen=True)
class Layer:
    start: int
    stop: int
    operands: Array
    """(2, terms, gates): the two nodes of each term. Gates with fewer terms are padded with ZERO and ONE."""
    kind: int


@dataclass(frozen=True)
class Block:
    layers: tuple[Layer, ...]
    cyclic: bool
    """Whether the layers repeat until nothing changes."""


@dataclass(frozen=True)
class TorchLayout:
    """Nodes are ZERO, ONE, each part's inputs, and then layer after layer."""

    width: int
    seats: Array
    """(samples,): part * width + column."""
    outputs: Array
    """(parts, outputs), padded with ZERO."""
    first_gate: int
    blocks: tuple[Block, ...]

    @property
    def layers(self) -> list[Layer]:
        return [layer for block in self.blocks for layer in block.layers]


def lay_out(batch: CircuitBatch) -> TorchLayout:
    parts, width, seats = _parts(batch)
    wirings, first_gate = [part.wiring for part in parts], FIRST_INPUT + len(parts) * batch.inputs

    # Order all the gates by level, and within a level from the widest down.
    columns = [(np.diff(each.starts), each.kinds, each.stages, each.depths) for each in wirings]
    fan_in, kind, stage, depth = np.concatenate(columns, axis=1, dtype=np.int64)
    level = (stage * (depth.max(initial=0) + 1) + depth) * 3 + kind
    order = np.lexsort([-fan_in, level])
    gate_numbers = np.split(first_gate + order.argsort(), np.cumsum([part.gate_count for part in parts]))

    outputs, factors = np.full((len(parts), batch.outputs), ZERO, np.int64), []
    for place, wiring in enumerate(wirings):
        inputs = np.arange(FIRST_INPUT, wiring.first_gate) + place * batch.inputs
        numbers = np.concatenate([[ZERO, ONE], inputs, gate_numbers[place]], dtype=np.int64)
        outputs[place, : len(wiring.outputs)] = numbers[wiring.outputs]
        factors.append(numbers[wiring.factors])
    terms = np.concatenate([*factors, _PADDING_TERM]).reshape(-1, 2).T

    first_terms, fan_in = (fan_in.cumsum() - fan_in)[order], fan_in[order]
    cycles: list[tuple[int | None, Layer]] = []
    for start, stop in _cuts(level[order], fan_in):
        rank, first = np.arange(fan_in[start])[:, None], order[start]
        operands = terms.take(np.where(rank < fan_in[start:stop], first_terms[start:stop] + rank, -1), axis=1)
        layer = Layer(first_gate + start, first_gate + stop, operands, kind[first])
        cycles.append((stage[first] if depth[first] else None, layer))
    blocks = tuple(
        Block(tuple(layer for _, layer in members), cyclic=cycle is not None)
        for cycle, members in groupby(cycles, key=lambda entry: entry[0])
    )
    return TorchLayout(width, seats, outputs, first_gate, blocks)


def _parts(batch: CircuitBatch) -> tuple[Sequence[Circuit], int, Array]:
    """Choose the greatest width at which padding no more than doubles the work."""
    demand = list(zip(batch.circuits, np.bincount(batch.which).tolist(), strict=True))
    width = max(samples for _, samples in demand)
    while sum(circuit.size * (samples + -samples % width) for circuit, samples in demand) > 2 * batch.work + _FREE_WORK:
        width = -(-width // 2)
    parts: list[Circuit] = []
    free = []
    for circuit, samples in demand:
        free.append(count(len(parts) * width))
        parts += [circuit] * -(-samples // width)
    return parts, width, np.array([next(free[circuit]) for circuit in batch.which], np.int64)


def _cuts(levels: Array, fan_in: Array) -> Iterator[tuple[int, int]]:
    """Cut between levels, and within one wherever padding to its widest gate would more than double the work."""
    changes = (levels[1:] != levels[:-1]).nonzero()[0] + 1
    for start, end in pairwise([0, *changes.tolist(), len(fan_in)]):
        while start < end:
            stop = end
            if fan_in[start] > 2 * fan_in[end - 1]:
                excess = (fan_in[start] - 2 * fan_in[start:end]).cumsum()
                stop = start + int(np.count_nonzero(excess <= _FREE_PADDING))
            yield start, stop
            start = stop
