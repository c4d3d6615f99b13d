"""Plan a top-k search: give each node a slot for each proof that it can have, and list each gate's candidates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, UNGROUPED, ZERO, Indices
from compgen_scl.engine.circuit.layout import Block, Layer, Layout
from compgen_scl.engine.limits import Limits, Outgrown
from compgen_scl.engine.provenance.bitsets import BitFormat, Bits


@dataclass(frozen=True)
class Step:
    first: int
    width: int
    """It fills `width` slots for each gate, from `first` on: all the best proofs, then all the second best."""
    parts: Indices
    """(gates,)"""
    left: Indices
    """(candidates, gates): slots. For a negation, those of the proofs to be refuted."""
    right: Indices | None = None
    negated: bool = False
    entangled: bool = False
    """Whether two factors may share a fact or a group, so that their costs do not simply add."""


class SlotPlan:
    """The first slots are the nodes ZERO, ONE and the inputs, followed by the inputs' negations if any are needed."""

    def __init__(self, layout: Layout, k: int, limits: Limits) -> None:
        self._layout, self._k, self._limits = layout, k, limits
        self.inputs = layout.groups.shape[1]
        negation = any(layer.negated for layer in layout.layers)
        self.format = BitFormat(self.inputs, negation, exclusion=bool((layout.groups != UNGROUPED).any()))
        self.leaves = self._leaves()
        """(words, leaf slots)"""
        self.slots = self.leaves.shape[1]
        self.largest = layout.outputs.size
        """The most candidates in any one step."""
        self.deepest = 1
        """The most candidates for any one gate."""

        nodes = len(layout.parts)
        self._first = np.arange(nodes)
        self._stride = np.zeros(nodes, np.int64)
        self._width = np.minimum(self._first, 1)
        self._support = np.zeros((self.format.words, nodes), self.format.dtype)
        planes = self.leaves[:, : layout.first_gate].reshape(self.format.planes, self.format.words, -1)
        self._support[:, : layout.first_gate] = np.bitwise_or.reduce(planes)

        self.blocks = [(block.cyclic, self._block(block)) for block in layout.blocks]
        outputs = layout.outputs.ravel()
        self.outputs = self._slots(outputs, max(1, int(self._width[outputs].max())))
        """(proofs, outputs)"""
        self._check_size(self.slots)

    def _leaves(self) -> Bits:
        format, groups = self.format, self._layout.groups.ravel()
        self._check_size(len(groups))
        own = np.tile(format.singletons(self.inputs), len(self._layout.groups))
        leaves = np.zeros((format.planes, format.words, FIRST_INPUT + format.signs * len(groups)), format.dtype)
        facts = slice(FIRST_INPUT, FIRST_INPUT + len(groups))
        leaves[0, :, facts] = own
        if format.signs == 2:
            leaves[1, :, facts.stop :] = own
        if format.planes > format.signs:
            position = np.arange(len(groups))
            label = np.where(groups == UNGROUPED, len(groups) + position, position - position % self.inputs + groups)
            members = np.zeros((2 * len(groups), format.words), format.dtype)
            np.bitwise_or.at(members, label, own.T)
            leaves[-1, :, facts] = members[label].T ^ own
        return leaves.reshape(-1, leaves.shape[-1])

    def _check_size(self, proofs: int) -> None:
        if proofs * self.format.planes * self.format.words > self._limits.proofs:
            raise Outgrown(
                "proofs", "there are too many proofs to search", "Lower k, or use a number-valued provenance"
            )

    def _slots(self, nodes: Indices, count: int) -> Indices:
        """(...) -> (count, ...), with ZERO's slot past each node's last."""
        rank = np.arange(count).reshape(-1, *[1] * nodes.ndim)
        return np.where(rank < self._width[nodes], self._first[nodes] + rank * self._stride[nodes], ZERO)

    def _allocate(self, layer: Layer, widths: Indices | int) -> int:
        gates, count = slice(layer.start, layer.stop), layer.stop - layer.start
        self._width[gates] = widths
        self._first[gates] = np.arange(self.slots, self.slots + count)
        self._stride[gates] = count
        width = int(self._width[gates].max())
        self.slots += width * count
        return width

    def _block(self, block: Block) -> list[Step]:
        if block.cyclic:
            for layer in block.layers:
                self._allocate(layer, self._k)
                self._support[:, layer.start : layer.stop] = np.iinfo(self.format.dtype).max
        steps = [self._negation(layer) if layer.negated else self._sum(layer, block.cyclic) for layer in block.layers]
        return [step for step in steps if step]

    def _negation(self, layer: Layer) -> Step | None:
        layout, gates, operands = self._layout, slice(layer.start, layer.stop), layer.operands[0, 0]
        self._support[:, gates] = self._support.take(operands, axis=1)
        if operands.max() < layout.first_gate:
            self._first[gates] = operands + layout.groups.size
            return None
        refuted = self._slots(operands, int(self._width[operands].max()))
        self._note_candidates(2 * self._k * self.format.literals, len(operands))
        width = self._allocate(layer, self._k)
        return Step(int(self._first[layer.start]), width, layout.parts[gates], refuted, negated=True)

    def _sum(self, layer: Layer, cyclic: bool) -> Step:
        gates, operands = slice(layer.start, layer.stop), layer.operands
        lone = bool((operands[1] == ONE).all())
        supports = self._support.take(operands, axis=1)
        entangled = not lone and bool((supports[:, 0] & supports[:, 1]).any())
        if cyclic:
            # A gate's own proofs compete first, so a sweep can only improve on them.
            own = np.arange(layer.start, layer.stop)
            operands = np.concatenate([np.stack([own, np.full_like(own, ONE)])[:, None], operands], axis=1)
        else:
            self._support[:, gates] = np.bitwise_or.reduce(supports, axis=(1, 2))

        widths = self._width.take(operands)
        pairs = widths[0] * widths[1]
        counts = pairs.sum(axis=0)
        depth = max(1, int(counts.max()))
        self._note_candidates(depth, len(counts))
        if widths.max() == 1:
            left, right = self._first.take(operands)
        else:
            left, right = self._pair_up(operands, pairs, depth)
        width = self._k if cyclic else self._allocate(layer, counts.clip(1, self._k))
        first, parts = int(self._first[layer.start]), self._layout.parts[gates]
        return Step(first, width, parts, left, None if lone else right, entangled=entangled)

    def _pair_up(self, operands: Indices, pairs: Indices, depth: int) -> Indices:
        """(2, terms, gates) nodes -> (2, depth, gates) slots: each left factor's proofs with each of the right's."""
        gates, counts = pairs.shape[1], pairs.ravel()
        term = np.arange(len(counts)).repeat(counts)
        pair = np.arange(len(term)) - (counts.cumsum() - counts).take(term)
        places = ((pairs.cumsum(axis=0) - pairs) * gates + np.arange(gates)).take(term) + pair * gates
        factors = operands.reshape(2, -1).take(term, axis=1)
        slots = np.full((2, depth * gates), ZERO)
        for side, nodes, rank in zip(slots, factors, np.divmod(pair, self._width.take(factors[1])), strict=True):
            side[places] = self._first.take(nodes) + rank * self._stride.take(nodes)
        return slots.reshape(2, depth, gates)

    def _note_candidates(self, depth: int, gates: int) -> None:
        # Each proof that is kept takes one pass over the candidates, so a large k is limited by time, not memory.
        self._check_size(depth * gates * max(1, min(self._k, depth) // 8))
        self.deepest, self.largest = max(self.deepest, depth), max(self.largest, depth * gates)
