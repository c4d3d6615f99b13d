"""Lay circuits side by side, and cut them into layers that each evaluate in a few array operations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, UNGROUPED, ZERO, Circuit, Indices

_PADDING_TERM = ZERO, ONE
_FREE_PADDING = 256
"""About as many padded terms as cost what one more layer costs."""


@dataclass(frozen=True)
class Layer:
    start: int
    stop: int
    operands: Indices
    """(2, terms, gates): the two nodes of each term. Gates with fewer terms are padded with ZERO and ONE."""
    negated: bool


@dataclass(frozen=True)
class Block:
    layers: tuple[Layer, ...]
    cyclic: bool
    """Whether the layers repeat until nothing changes."""


@dataclass(frozen=True)
class Layout:
    """Circuits, here called parts, as one. Nodes are ZERO, ONE, each part's inputs, and then layer after layer."""

    groups: Indices
    """(parts, inputs)"""
    outputs: Indices
    """(parts, outputs), padded with at least one ZERO."""
    parts: Indices
    """(nodes,): the part that each belongs to."""
    blocks: tuple[Block, ...]
    size: int

    @property
    def first_gate(self) -> int:
        return FIRST_INPUT + self.groups.size

    @property
    def layers(self) -> list[Layer]:
        return [layer for block in self.blocks for layer in block.layers]


def lay_out(circuits: Sequence[Circuit]) -> Layout:
    groups = padded([circuit.groups for circuit in circuits], UNGROUPED, least=1)
    first_gate = FIRST_INPUT + groups.size
    first_gates, gate_counts, term_counts, output_counts = np.array([circuit.counts for circuit in circuits]).T

    # Order all the gates by level, and within a level from the widest down.
    fan_in, negated, stage, depth = np.concatenate([circuit.shapes for circuit in circuits], dtype=np.int64).T
    level, widest = (stage * (depth.max(initial=0) + 1) + depth) * 2 + negated, fan_in.max(initial=0)
    key = level * widest + (widest - fan_in)
    order = key.astype(np.min_scalar_type(key.max(initial=0))).argsort(kind="stable")  # Small keys get a radix sort.

    # Node n of part p becomes numbers[bases[p] + n].
    node_counts = first_gates + gate_counts
    bases = node_counts.cumsum() - node_counts
    part = np.arange(len(circuits)).repeat(node_counts)
    local = np.arange(len(part)) - bases[part]
    gates = (local >= first_gates[part]).nonzero()[0][order]
    numbers = local + (local >= FIRST_INPUT) * part * groups.shape[1]
    numbers[gates] = np.arange(first_gate, first_gate + len(gates))

    outputs = numbers[np.concatenate([circuit.outputs for circuit in circuits]) + bases.repeat(output_counts)]
    outputs = _scattered(outputs, output_counts.tolist(), ZERO, least=output_counts.max() + 1)
    terms = np.concatenate([*(circuit.terms for circuit in circuits), [_PADDING_TERM]], dtype=np.int64).T.copy()
    terms[:, :-1] += bases.repeat(term_counts)
    terms = numbers.take(terms)

    first_terms, fan_in = (fan_in.cumsum() - fan_in)[order], fan_in[order]
    cycles: list[tuple[int | None, Layer]] = []
    for start, stop in _cuts(level[order], fan_in):
        rank, first = np.arange(fan_in[start])[:, None], order[start]
        operands = terms.take(np.where(rank < fan_in[start:stop], first_terms[start:stop] + rank, -1), axis=1)
        layer = Layer(first_gate + start, first_gate + stop, operands, bool(negated[first]))
        cycles.append((stage[first] if depth[first] else None, layer))
    blocks = tuple(
        Block(tuple(layer for _, layer in members), cyclic=cycle is not None)
        for cycle, members in groupby(cycles, key=lambda entry: entry[0])
    )
    parts = np.concatenate([[0, 0], np.arange(len(circuits)).repeat(groups.shape[1]), part[gates]])
    return Layout(groups, outputs, parts, blocks, size=terms.size + len(parts) + outputs.size)


def padded(rows: Sequence[NDArray[np.integer[Any]]], padding: int, least: int = 0) -> Indices:
    return _scattered(np.concatenate(rows, dtype=np.int64), list(map(len, rows)), padding, least)


def _scattered(values: Indices, lengths: list[int], padding: int, least: int) -> Indices:
    shape = len(lengths), max(least, *lengths)
    if len(values) == shape[0] * shape[1]:
        return values.reshape(shape)
    table = np.full(shape, padding)
    table[np.arange(shape[1]) < np.array(lengths)[:, None]] = values
    return table


def _cuts(levels: Indices, fan_in: Indices) -> Iterator[tuple[int, int]]:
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
