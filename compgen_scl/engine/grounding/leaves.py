"""The facts behind a circuit's inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from compgen_scl.engine.analysis.program import Origin
from compgen_scl.engine.analysis.tags import check_odds
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import ONE, ZERO
from compgen_scl.engine.errors import Span
from compgen_scl.engine.facts import Fact, Row
from compgen_scl.engine.semantics import Semantics

_ROUNDING = 1e-6


class Leaf(NamedTuple):
    """A fact whose tag comes from the program, and not with the batch."""

    fact: Fact
    tag: float | Tensor


class Leaves:
    def __init__(self, circuit: CircuitBuilder, semantics: Semantics) -> None:
        self._circuit, self._semantics = circuit, semantics
        self.by_node: dict[int, Leaf] = {}
        self._foreign: dict[tuple[Fact, Any], int] = {}
        self._instances: dict[tuple[Origin, Row], int] = {}
        self._groups: dict[Hashable, int] = {}
        self._totals: dict[Hashable, float] = defaultdict(float)

    def add(self, fact: Fact, tag: Any, span: Span | None, group: Hashable = None) -> int:
        """Give the node of a new fact. Those with the same group exclude each other."""
        if not (isinstance(tag, Tensor) and tag.numel() == 1):
            if not isinstance(tag, float | Real) or not 0 <= float(tag) <= self._semantics.largest_tag:
                raise self._semantics.bad_tag(fact, tag, span)
            if not tag and not self._semantics.costs:
                return ZERO
            tag = float(tag)
            if group is not None:
                self._totals[group] += tag
        groups = None if group is None else np.array([self._groups.setdefault(group, self._circuit.nodes)])
        node = self._circuit.inputs(1, groups)
        self.by_node[node] = Leaf(fact, tag)
        return node

    def instance(self, fact: Fact, tag: Any, span: Span, origin: Origin, values: Row) -> int:
        """The fact for one ground instance of a rule that has several clauses, or for one of its exclusive heads."""
        if (origin, values) not in self._instances:
            choice = None if origin.alternative is None else (origin.rule, origin.variables, values)
            self._instances[origin, values] = self.add(fact, tag, span, choice)
            if choice:
                check_odds(self._totals[choice], span)
        return self._instances[origin, values]

    def without_rounding_error(self, tag: float) -> float:
        """A computed tag such as `1 - p - q` may fall just outside its range."""
        nearest = min(max(tag, 0.0), self._semantics.largest_tag)
        return nearest if abs(tag - nearest) < _ROUNDING else tag

    def foreign(self, fact: Fact, tag: Any, span: Span, group: Hashable = None) -> int:
        """One fact, however many rules use it."""
        if tag is None:
            return ONE
        key = fact, tag.item() if isinstance(tag, Tensor) and tag.numel() == 1 else tag
        if not isinstance(key[1], Real):
            raise self._semantics.bad_tag(fact, tag, span)
        if key not in self._foreign:
            self._foreign[key] = self.add(*key, span, group)
        return self._foreign[key]
