"""The circuit of one grounding, and the fact behind each of its inputs."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from torch import Tensor

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import ONE, ZERO
from compgen_scl.engine.errors import ScallopError, Span, fault
from compgen_scl.engine.facts import Fact, Row


@dataclass(frozen=True)
class Semantics:
    """The little that grounding needs to know of a provenance."""

    tagged: bool = True
    """If not, every fact is certain."""
    negates: bool = True
    """If not, `not` and aggregates go by which rows are present, whatever their tags."""
    distributive: bool = True
    """If not, an aggregate lists every subset, because partial results cannot be merged."""
    traces: bool = False
    """Whether the program's untagged facts are inputs too, so that proofs name them."""
    empty_groups: bool = True
    """Whether an aggregate's implicit group may report that it has no elements, as upstream's do."""
    costs: bool = False
    """Whether tags are costs, and not probabilities."""

    @property
    def largest_tag(self) -> float:
        return math.inf if self.costs else 1

    def bad_tag(self, fact: Fact, tag: object, span: Span | None = None) -> ScallopError:
        relation, row = fact
        if not self.costs:
            remedy = "A probability lies in [0, 1]: apply softmax or sigmoid to scores, and look for NaN upstream."
        else:
            remedy = "Give a cost of 0 or more."
        return fault(f"the tag of {relation}({', '.join(map(repr, row))}) is {tag!r:.60}", remedy, span)


class Leaf(NamedTuple):
    fact: Fact
    position: int | None = None
    """Its place among the sample's uncertain facts."""
    tag: float | Tensor = 1.0
    """If it has no such place: the tag that the program gives it."""


class Recorder:
    def __init__(self, semantics: Semantics) -> None:
        self.circuit = CircuitBuilder()
        self.leaves: dict[int, Leaf] = {}
        self._semantics = semantics
        self._foreign: dict[tuple[Fact, Any], int] = {}
        self._absences: dict[tuple[int, ...], int] = {}

    def leaf(self, leaf: Leaf, group: Hashable = None) -> int:
        node = self.circuit.input(group)
        self.leaves[node] = leaf
        return node

    def fixed_fact(self, fact: Fact, tag: Any, span: Span | None, group: Hashable = None) -> int:
        if isinstance(tag, Tensor) and tag.numel() == 1:
            return self.leaf(Leaf(fact, tag=tag), group)
        if not isinstance(tag, float | Real) or not 0 <= float(tag) <= self._semantics.largest_tag:
            raise self._semantics.bad_tag(fact, tag, span)
        return self.leaf(Leaf(fact, tag=float(tag)), group) if tag or self._semantics.costs else ZERO

    def foreign_fact(self, fact: Fact, tag: Any, span: Span) -> int:
        """One fact, however many rules use it."""
        if tag is None:
            return ONE
        key = fact, tag.item() if isinstance(tag, Tensor) and tag.numel() == 1 else tag
        if not isinstance(key[1], Real):
            raise self._semantics.bad_tag(fact, tag, span)
        if key not in self._foreign:
            self._foreign[key] = self.fixed_fact(*key, span)
        return self._foreign[key]

    def none_of(self, nodes: Mapping[Row, int], rows: Collection[Row]) -> int:
        present = tuple([nodes[row] for row in rows])
        if present not in self._absences:
            self._absences[present] = self.circuit.negate(ONE if ONE in present else self.circuit.any_of(present))
        return self._absences[present]
