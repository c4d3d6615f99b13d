"""One sample's reasoning, with the symbols gone."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from typing import ClassVar, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Term = tuple[int, int]

ZERO, ONE, FIRST_INPUT = 0, 1, 2
UNGROUPED = -1


class Gate(NamedTuple):
    terms: Sequence[Term]
    """The gate is the `or` of its terms, and each term the `and` of two nodes. A lone factor is paired with ONE."""
    negated: bool
    """Whether it is, instead, the `not` of its one term's first node."""
    stage: int
    """It reads only earlier stages, and the gates on a cycle with it."""
    depth: int
    """0 off a cycle. On one, the number of steps in its shortest derivation from outside."""


class Circuit:
    """Nodes are ZERO, ONE, the inputs and the gates, numbered in that order. Equal circuits are one object."""

    _living: ClassVar[WeakValueDictionary[bytes, Circuit]] = WeakValueDictionary()

    @classmethod
    def of(cls, groups: Sequence[int], gates: Sequence[Gate], outputs: Sequence[int]) -> Circuit:
        terms = [node for gate in gates for term in gate.terms for node in term]
        shapes = [number for terms, negated, stage, depth in gates for number in (len(terms), negated, stage, depth)]
        encoding = array("i", [len(groups), len(shapes), len(terms), *groups, *shapes, *terms, *outputs]).tobytes()
        return cls._living.get(encoding) or cls._living.setdefault(encoding, cls(encoding))

    def __init__(self, encoding: bytes) -> None:
        self.encoding = encoding
        numbers = np.frombuffer(encoding, np.intc)
        groups_end, shapes_end, terms_end = accumulate(numbers[:3].tolist())
        packed = numbers[3:]
        self.groups = packed[:groups_end]
        """(inputs,): each one's exclusive group, or UNGROUPED."""
        self.shapes = packed[groups_end:shapes_end].reshape(-1, 4)
        """(gates, 4): the number of terms, negated, stage and depth."""
        self.terms = packed[shapes_end:terms_end].reshape(-1, 2)
        self.outputs = packed[terms_end:]
        self.first_gate = FIRST_INPUT + groups_end
        self.counts = self.first_gate, len(self.shapes), len(self.terms), len(self.outputs)
        self.size = len(packed)

    @cached_property
    def is_cyclic(self) -> bool:
        return bool(self.shapes[:, -1].any())

    def __repr__(self) -> str:
        lines = [f"inputs {FIRST_INPUT}..{self.first_gate} in groups {self.groups.tolist()}"]
        for node, gate in self.gates():
            formula = " or ".join(f"{left}" if right == ONE else f"{left} and {right}" for left, right in gate.terms)
            lines.append(f"{node} = {'not ' * gate.negated}{formula}")
        return "\n".join([*lines, f"outputs {self.outputs.tolist()}"])

    def gates(self) -> Iterator[tuple[int, Gate]]:
        terms, start = [(left, right) for left, right in self.terms.tolist()], 0
        for node, (count, negated, stage, depth) in enumerate(self.shapes.tolist(), self.first_gate):
            yield node, Gate(terms[start : start + count], bool(negated), stage, depth)
            start += count

    def blocks(self) -> Iterator[tuple[bool, list[tuple[int, Gate]]]]:
        """Yield the gates in an order of evaluation, in blocks, each with whether it is a cycle."""
        for stage, block in groupby(self.gates(), key=lambda entry: entry[1].stage if entry[1].depth else None):
            yield stage is not None, sorted(block, key=lambda entry: entry[1].depth)
