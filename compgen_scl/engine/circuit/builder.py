"""Collect gates in any order, one at a time or in arrays, and then cut circuits out of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, OR, PARTIAL, UNGROUPED, ZERO, Circuit, Term
from compgen_scl.engine.circuit.pruning import LEAF, by_gate, prune
from compgen_scl.engine.jit import lean_kernel
from compgen_scl.engine.values.arrays import Array


class CircuitBuilder:
    def __init__(self) -> None:
        self._kinds = bytearray([LEAF, LEAF])
        self._doubts = bytearray([True, False])
        """Whether each node is known to depend on an input."""
        self._groups: list[tuple[int, Array]] = []
        self._blocks: list[Array] = []
        self._loose: list[int] = []
        """Terms that were added one at a time, and are not yet a block."""
        self._settled = 0
        self._made: dict[Term | int, int] = {}
        self.size = 0
        """The number of terms."""

    @classmethod
    def over(cls, circuit: Circuit) -> CircuitBuilder:
        """Start a circuit whose constants and inputs are numbered as this one's are."""
        builder = cls()
        builder.inputs(circuit.inputs, circuit.wiring.groups)
        return builder

    @property
    def nodes(self) -> int:
        return len(self._kinds)

    # Arrays

    def inputs(self, count: int, groups: Array | None = None) -> int:
        """Give the first of so many new inputs. A group is named by one of its members' nodes, or is UNGROUPED."""
        if groups is not None:
            self._groups.append((self.nodes, groups))
        return self.gates(count, LEAF)

    def gates(self, count: int, kind: int = OR) -> int:
        """Give the first of so many new gates, which have no terms yet."""
        self._kinds += bytes([kind]) * count
        self._doubts += bytes([kind in (LEAF, NOT)]) * count
        return len(self._kinds) - count

    def gates_of(self, kinds: Array) -> Array:
        """Give a new gate of each kind, with no terms yet."""
        self._kinds += kinds.astype(np.uint8).tobytes()
        self._doubts += (kinds == NOT).tobytes()
        return np.arange(self.nodes - len(kinds), self.nodes)

    def copy_gates(self, circuit: Circuit, leaves: Array) -> Array:
        """Add a circuit's gates, over these nodes for its constants and inputs. Give the node for each of its nodes."""
        wiring = circuit.wiring
        gates = self.gates_of(wiring.kinds)
        nodes = np.concatenate([leaves, gates])
        self.add_products(gates.repeat(np.diff(wiring.starts)), *nodes[wiring.factors].reshape(-1, 2).T)
        return nodes

    def add_terms(self, terms: Array) -> None:
        """(terms, 3), of int32: a gate and two factors."""
        self._flush()
        self._blocks.append(terms)
        self.size += len(terms)

    def add_products(self, gates: Array, left: Array | int, right: Array | int = ONE) -> None:
        terms = np.empty((len(gates), 3), np.int32)
        terms[:, 0], terms[:, 1], terms[:, 2] = gates, left, right
        self.add_terms(terms)

    def negations(self, nodes: Array) -> Array:
        doubtful = nodes > ONE
        results = ONE - nodes
        first = self.gates(int(doubtful.sum()), NOT)
        results[doubtful] = gates = np.arange(first, self.nodes)
        self.add_products(gates, nodes[doubtful])
        return results

    def products(self, left: Array, right: Array) -> Array:
        doubtful, results = (left > ONE) & (right > ONE), left * right
        first = self.gates(int(doubtful.sum()), PARTIAL)
        results[doubtful] = gates = np.arange(first, self.nodes)
        self.add_products(gates, left[doubtful], right[doubtful])
        return results

    def running_products(self, factors: Array, bounds: Array, runs: Array, ends: Array) -> Array:
        """`bounds` cuts the factors into runs. Multiply from the start of each of `runs` to its end in `ends`."""
        doubts, zeros = (np.append(0, chosen.cumsum()) for chosen in (factors > ONE, factors == ZERO))
        gates = self.gates(int(doubts[-1]), PARTIAL) + np.arange(doubts[-1] + 1)
        previous, starts = gates - 1, bounds[runs]
        previous[doubts[bounds]] = ONE
        self.add_products(gates[:-1], previous[:-1], factors[factors > ONE])
        return np.where(doubts[ends] > doubts[starts], gates[doubts[ends] - 1], ONE) * (zeros[ends] == zeros[starts])

    def simplified(self, nodes: Array) -> Array:
        """For gates that will get no more terms: ONE in place of each that follows from certain facts alone."""
        self._flush()
        doubts = np.frombuffer(self._doubts, np.bool_)
        if self._blocks[self._settled :]:
            _spread_doubt(np.concatenate(self._blocks[self._settled :]), doubts)
            self._settled = len(self._blocks)
        return np.where(doubts[nodes], nodes, ONE)

    # One at a time

    def gate(self, kind: int = OR) -> int:
        self._kinds.append(kind)
        self._doubts.append(kind == NOT)
        return len(self._kinds) - 1

    def add(self, gate: int, left: int, right: int = ONE) -> None:
        self._loose += gate, left, right
        self.size += 1

    def sum_of(self, terms: Iterable[Term], kind: int = OR) -> int:
        gate = self.gate(kind)
        for left, right in terms:
            self.add(gate, left, right)
        return gate

    def both(self, left: int, right: int) -> int:
        if left <= ONE or right <= ONE:
            return left * right
        return self._once((left, right), (left, right), PARTIAL)

    def negate(self, node: int) -> int:
        return ONE - node if node <= ONE else self._once(node, (node, ONE), NOT)

    def all_of(self, factors: Iterable[int]) -> int:
        return reduce(self.both, factors, ONE)

    def any_of(self, nodes: Sequence[int]) -> int:
        if len(nodes) < 2:
            return nodes[0] if nodes else ZERO
        return self.sum_of((node, ONE) for node in nodes)

    def _once(self, key: Term | int, term: Term, kind: int) -> int:
        if key not in self._made:
            self._made[key] = self.sum_of([term], kind)
        return self._made[key]

    def _flush(self) -> None:
        if self._loose:
            self._blocks.append(np.array(self._loose, np.int32).reshape(-1, 3))
            self._loose = []

    # Finishing

    def pruner(self, kept_inputs: int = 0) -> Callable[[Array], tuple[Circuit, Array]]:
        """A function from int64 nodes to the circuit with those outputs, and the node behind each of its inputs."""
        self._flush()
        starts, factors = by_gate(np.concatenate([_NO_TERMS, *self._blocks]), self.nodes)
        kinds, groups = np.array(self._kinds, np.uint8), np.full(self.nodes, UNGROUPED, np.int32)
        for first, labels in self._groups:
            groups[first : first + len(labels)] = labels
        work = np.zeros((7, self.nodes + 1), np.int32)

        def pruned(outputs: Array) -> tuple[Circuit, Array]:
            code, inputs = prune(kinds, groups, starts, factors, outputs, kept_inputs, work)
            return Circuit.of(code), inputs

        return pruned

    def finish(self, outputs: Sequence[int] | Array) -> Circuit:
        """The circuit of a builder that began with its inputs. All of them stay."""
        return self.pruner(self._kinds.count(LEAF) - FIRST_INPUT)(np.array(outputs, np.int64))[0]


def with_outputs(circuit: Circuit, outputs: Sequence[int] | Array) -> Circuit:
    """The part of a circuit that some of its nodes need. All of its inputs stay."""
    builder = CircuitBuilder.over(circuit)
    builder.copy_gates(circuit, np.arange(circuit.wiring.first_gate))
    return builder.finish(outputs)


_NO_TERMS = np.empty((0, 3), np.int32)


@lean_kernel
def _spread_doubt(terms: Array, doubts: Array) -> None:
    changed = True
    while changed:
        changed = False
        for term in range(len(terms)):
            if not doubts[terms[term, 0]] and (doubts[terms[term, 1]] or doubts[terms[term, 2]]):
                doubts[terms[term, 0]] = changed = True
