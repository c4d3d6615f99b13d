"""Collect gates and terms in any order, and then extract circuits from them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, OR, PARTIAL, UNGROUPED, ZERO, Circuit, Term
from compgen_scl.engine.circuit.pruning import LEAF, Pruner
from compgen_scl.engine.jit import lean_kernel
from compgen_scl.engine.values.arrays import Array


class CircuitBuilder:
    """A growing set of nodes, numbered as they are made. Inputs and gates may be mixed.

    A gate may get more terms at any time. Nothing is ordered or simplified until `pruner` or `finish` extracts a
    circuit. The methods that take arrays serve grounding; the others are for rewrites in Python.
    """

    def __init__(self) -> None:
        self._kinds = bytearray([LEAF, LEAF])
        self._is_uncertain = bytearray([True, False])
        """Whether each node is known to depend on an input."""
        self._groups: list[tuple[int, Array]] = []
        self._blocks: list[Array] = []
        self._pending_terms: list[int] = []
        """The terms that were added one at a time and are not in `_blocks` yet, as three numbers each."""
        self._blocks_spread = 0
        self._shared_gates: dict[Term | int, int] = {}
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
        """The number of nodes, which is also the number that the next one will get."""
        return len(self._kinds)

    # Arrays

    def inputs(self, count: int, groups: Array | None = None) -> int:
        """Add inputs, and give the first one's node. `groups` names each one's group by a member, or is UNGROUPED."""
        if groups is not None:
            self._groups.append((self.nodes, groups))
        return self.gates(count, LEAF)

    def gates(self, count: int, kind: int = OR) -> int:
        """Add gates that have no terms yet, and give the first one's node."""
        self._kinds += bytes([kind]) * count
        self._is_uncertain += bytes([kind in (LEAF, NOT)]) * count
        return len(self._kinds) - count

    def gates_of(self, kinds: Array) -> Array:
        """Add a gate of each of these kinds, with no terms yet, and give their nodes."""
        self._kinds += kinds.astype(np.uint8).tobytes()
        self._is_uncertain += (kinds == NOT).tobytes()
        return np.arange(self.nodes - len(kinds), self.nodes)

    def copy_gates(self, circuit: Circuit, leaves: Array) -> Array:
        """Copy a circuit's gates, with `leaves` in place of its constants and inputs. Give each node's copy."""
        wiring = circuit.wiring
        gates = self.gates_of(wiring.kinds)
        nodes = np.concatenate([leaves, gates])
        self.add_products(gates.repeat(np.diff(wiring.starts)), *nodes[wiring.factors].reshape(-1, 2).T)
        return nodes

    def add_terms(self, terms: Array) -> None:
        """Add terms from an int32 array (terms, 3). Each row is a gate and the two factors of a term of it."""
        self._flush()
        self._blocks.append(terms)
        self.size += len(terms)

    def add_products(self, gates: Array, left: Array | int, right: Array | int = ONE) -> None:
        """Add the term `left and right` to each of the gates."""
        terms = np.empty((len(gates), 3), np.int32)
        terms[:, 0], terms[:, 1], terms[:, 2] = gates, left, right
        self.add_terms(terms)

    def negations(self, nodes: Array) -> Array:
        """Give a node for the negation of each node. Constants need no gate."""
        is_uncertain = nodes > ONE
        results = ONE - nodes
        first = self.gates(int(is_uncertain.sum()), NOT)
        results[is_uncertain] = gates = np.arange(first, self.nodes)
        self.add_products(gates, nodes[is_uncertain])
        return results

    def products(self, left: Array, right: Array) -> Array:
        """Give a node for `left and right`, for each pair. A pair with a constant needs no gate."""
        is_uncertain, results = (left > ONE) & (right > ONE), left * right
        first = self.gates(int(is_uncertain.sum()), PARTIAL)
        results[is_uncertain] = gates = np.arange(first, self.nodes)
        self.add_products(gates, left[is_uncertain], right[is_uncertain])
        return results

    def running_products(self, factors: Array, bounds: Array, runs: Array, ends: Array) -> Array:
        """Give a node for the `and` of `factors[bounds[run] : end]`, for each pair of `runs` and `ends`.

        Run r has the factors from `bounds[r]` to `bounds[r + 1]`. All prefixes of a run share one chain of gates.
        """
        uncertain_before, zeros_before = (np.append(0, chosen.cumsum()) for chosen in (factors > ONE, factors == ZERO))
        gates = self.gates(int(uncertain_before[-1]), PARTIAL) + np.arange(uncertain_before[-1] + 1)
        previous, starts = gates - 1, bounds[runs]
        previous[uncertain_before[bounds]] = ONE
        self.add_products(gates[:-1], previous[:-1], factors[factors > ONE])
        products = np.where(uncertain_before[ends] > uncertain_before[starts], gates[uncertain_before[ends] - 1], ONE)
        return products * (zeros_before[ends] == zeros_before[starts])

    def simplified(self, nodes: Array) -> Array:
        """Replace by ONE each node that follows from certain facts alone. The gates must have all their terms."""
        self._flush()
        is_uncertain = np.frombuffer(self._is_uncertain, np.bool_)
        if self._blocks[self._blocks_spread :]:
            _spread_uncertainty(np.concatenate(self._blocks[self._blocks_spread :]), is_uncertain)
            self._blocks_spread = len(self._blocks)
        return np.where(is_uncertain[nodes], nodes, ONE)

    # One at a time

    def gate(self, kind: int = OR) -> int:
        self._kinds.append(kind)
        self._is_uncertain.append(kind == NOT)
        return len(self._kinds) - 1

    def add(self, gate: int, left: int, right: int = ONE) -> None:
        self._pending_terms += gate, left, right
        self.size += 1

    def sum_of(self, terms: Iterable[Term], kind: int = OR) -> int:
        gate = self.gate(kind)
        for left, right in terms:
            self.add(gate, left, right)
        return gate

    def both(self, left: int, right: int) -> int:
        if left <= ONE or right <= ONE:
            return left * right
        return self._shared_gate((left, right), (left, right), PARTIAL)

    def negate(self, node: int) -> int:
        return ONE - node if node <= ONE else self._shared_gate(node, (node, ONE), NOT)

    def all_of(self, factors: Iterable[int]) -> int:
        return reduce(self.both, factors, ONE)

    def any_of(self, nodes: Sequence[int]) -> int:
        if len(nodes) < 2:
            return nodes[0] if nodes else ZERO
        return self.sum_of((node, ONE) for node in nodes)

    def _shared_gate(self, key: Term | int, term: Term, kind: int) -> int:
        if key not in self._shared_gates:
            self._shared_gates[key] = self.sum_of([term], kind)
        return self._shared_gates[key]

    def _flush(self) -> None:
        if self._pending_terms:
            self._blocks.append(np.array(self._pending_terms, np.int32).reshape(-1, 3))
            self._pending_terms = []

    # Finishing

    def pruner(self, kept_inputs: int = 0) -> Pruner:
        self._flush()
        groups = np.full(self.nodes, UNGROUPED, np.int32)
        for first, labels in self._groups:
            groups[first : first + len(labels)] = labels
        return Pruner(np.array(self._kinds, np.uint8), groups, np.concatenate([_NO_TERMS, *self._blocks]), kept_inputs)

    def finish(self, outputs: Sequence[int] | Array) -> Circuit:
        """Extract a circuit that keeps all the inputs. They must have been added before any gate."""
        return self.pruner(self._kinds.count(LEAF) - FIRST_INPUT)(np.array(outputs, np.int64))[0]


def with_outputs(circuit: Circuit, outputs: Sequence[int] | Array) -> Circuit:
    """Give the circuit whose outputs are some nodes of this one. It keeps all the inputs."""
    builder = CircuitBuilder.over(circuit)
    builder.copy_gates(circuit, np.arange(circuit.wiring.first_gate))
    return builder.finish(outputs)


_NO_TERMS = np.empty((0, 3), np.int32)


@lean_kernel
def _spread_uncertainty(terms: Array, is_uncertain: Array) -> None:
    changed = True
    while changed:
        changed = False
        for term in range(len(terms)):
            if not is_uncertain[terms[term, 0]] and (is_uncertain[terms[term, 1]] or is_uncertain[terms[term, 2]]):
                is_uncertain[terms[term, 0]] = changed = True
