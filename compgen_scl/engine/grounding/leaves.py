"""The facts behind a circuit's inputs."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from compgen_scl.engine.analysis.program import Origin
from compgen_scl.engine.analysis.tags import check_odds
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import ONE, ZERO
from compgen_scl.engine.grounding.support import IMPOSSIBLE, NEARLY_ONE, UNCONSTRAINED
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.values.arrays import is_tensor
from compgen_scl.engine.values.errors import Span
from compgen_scl.engine.values.facts import Fact, Row

_ROUNDING = 1e-6


class Leaf(NamedTuple):
    """A fact whose tag comes from the program, and not with the batch."""

    fact: Fact
    tag: Any
    """A float, or a tensor of one element."""


@dataclass
class _Group:
    first: int
    """The node of its first member, by which the circuit knows it."""
    members: int = 0
    total: float = 0.0
    """That of the members' tags, without those that are tensors."""


class Leaves:
    def __init__(self, circuit: CircuitBuilder, semantics: Semantics) -> None:
        self._circuit, self._semantics = circuit, semantics
        self.by_node: dict[int, Leaf] = {}
        self._foreign: dict[tuple[Fact, bool, Any], int] = {}
        self._neural: set[int] = set()
        """The nodes of the facts that a predicate has tagged with a tensor."""
        self._instances: dict[tuple[Origin, Row], int] = {}
        self._groups: dict[Hashable, _Group] = {}
        self._group_of: dict[int, _Group | None] = {}
        """By node. None for a foreign predicate's group, whose members are only those that have been asked for."""

    def add(self, fact: Fact, tag: Any, span: Span | None, group: Hashable = None) -> int:
        """Give the node of a new fact. Those with the same group exclude each other."""
        if not (is_tensor(tag) and tag.numel() == 1):
            if not isinstance(tag, float | Real) or not 0 <= float(tag) <= self._semantics.largest_tag:
                raise self._semantics.bad_tag(fact, tag, span)
            if not tag and not self._semantics.costs:
                return ZERO
            tag = float(tag)
        if group is None:
            node = self._circuit.inputs(1)
        else:
            own = self._groups.get(group) or self._groups.setdefault(group, _Group(self._circuit.nodes))
            node = self._circuit.inputs(1, np.array([own.first]))
            self._group_of[node] = own
            own.members += 1
            own.total += tag if isinstance(tag, float) else 0
        self.by_node[node] = Leaf(fact, tag)
        return node

    def support_code(self, node: int) -> int:
        """Circuits outlast the value of a learning tensor, so only numbers count, and a predicate's tensors."""
        tag = self.by_node[node].tag
        if node in self._neural and not (tag := float(tag.item())):
            return IMPOSSIBLE
        if node not in self._group_of:
            return 1 if isinstance(tag, float) and tag == 1 else UNCONSTRAINED
        group = self._group_of[node]
        return group.members if group and group.total >= NEARLY_ONE else UNCONSTRAINED

    def instance(self, fact: Fact, tag: Any, span: Span, origin: Origin, values: Row) -> int:
        """The fact for one ground instance of a rule that has several clauses, or for one of its exclusive heads."""
        if (origin, values) not in self._instances:
            choice = None if origin.alternative is None else (origin.rule, origin.variables, values)
            self._instances[origin, values] = self.add(fact, tag, span, choice)
            if choice in self._groups:
                check_odds(self._groups[choice].total, span)
        return self._instances[origin, values]

    def without_rounding_error(self, tag: float) -> float:
        """A computed tag such as `1 - p - q` may fall just outside its range."""
        nearest = min(max(tag, 0.0), self._semantics.largest_tag)
        return nearest if abs(tag - nearest) < _ROUNDING else tag

    def foreign(self, fact: Fact, tag: Any, span: Span, group: Hashable = None) -> int:
        """One fact, however many rules use it. A tensor is known by its identity, which is the same all step."""
        if tag is None:
            return ONE
        is_neural = is_tensor(tag)
        if not is_neural and not isinstance(tag, float | Real):
            raise self._semantics.bad_tag(fact, tag, span)
        if (key := (fact, is_neural, id(tag) if is_neural else tag)) not in self._foreign:
            node = self._foreign[key] = self.add(fact, tag, span, group)
            if is_neural:
                self._neural.add(node)
            if group is not None:
                self._group_of[node] = None
        return self._foreign[key]
