"""Collect gates in any order, then prune, simplify and number them."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from itertools import chain

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, UNGROUPED, ZERO, Circuit, Gate, Term
from compgen_scl.engine.graphs import components


class CircuitBuilder:
    def __init__(self) -> None:
        self._terms: list[list[Term]] = [[], []]
        self._groups: dict[int, Hashable] = {}
        self._negations: set[int] = set()
        self._made: dict[Term | int, int] = {}
        self.size = 0

    @classmethod
    def over(cls, circuit: Circuit) -> CircuitBuilder:
        """Start a circuit whose constants and inputs are numbered as this one's are."""
        builder = cls()
        for group in circuit.groups.tolist():
            builder.input(None if group == UNGROUPED else group)
        return builder

    def input(self, group: Hashable = None) -> int:
        node = self.gate()
        self._groups[node] = group
        return node

    def gate(self) -> int:
        """An `or` that has no terms yet."""
        self._terms.append([])
        return len(self._terms) - 1

    def add(self, gate: int, *factors: int) -> None:
        self.size += 1
        if len(factors) == 2:
            self._terms[gate].append(factors)
        elif len(factors) == 1:
            self._terms[gate].append((factors[0], ONE))
        else:
            self._terms[gate].append((self.all_of(factors[:-1]), factors[-1] if factors else ONE))

    def simplified(self, gate: int) -> int:
        """For an `or` that will get no more terms: ONE, or its only factor, where it is just that."""
        (left, right), *others = terms = self._terms[gate]
        if left == right == ONE and terms.count((ONE, ONE)) == len(terms):
            return ONE
        return left * right if not others and ONE in (left, right) else gate

    def both(self, left: int, right: int) -> int:
        if left <= ONE or right <= ONE:
            return left * right
        gate = self._made.get((left, right))
        if gate is None:
            gate = self._made[left, right] = self.sum_of([(left, right)])
        return gate

    def all_of(self, factors: Iterable[int]) -> int:
        return reduce(self.both, factors, ONE)

    def any_of(self, nodes: Sequence[int]) -> int:
        if len(nodes) < 2:
            return nodes[0] if nodes else ZERO
        return self.sum_of((node, ONE) for node in nodes)

    def sum_of(self, terms: Iterable[Term]) -> int:
        self._terms.append(list(terms))
        self.size += len(self._terms[-1])
        return len(self._terms) - 1

    def negate(self, node: int) -> int:
        if node <= ONE:
            return ONE - node
        gate = self._made.get(node)
        if gate is None:
            gate = self._made[node] = self.sum_of([(node, ONE)])
            self._negations.add(gate)
        return gate

    def finish(self, outputs: Sequence[int], keep_inputs: bool = False) -> tuple[Circuit, list[int]]:
        """Give the circuit that the outputs need, and which of this builder's inputs it kept."""
        needed = list(components(outputs, lambda node: chain.from_iterable(self._terms[node])))
        inputs = list(self._groups) if keep_inputs else sorted(node for node, *_ in needed if node in self._groups)
        numbering = _Numbering(inputs)
        for component in needed:
            node = component[0]
            if node in numbering.numbers:
                continue
            if len(component) > 1 or node in chain.from_iterable(self._terms[node]):
                numbering.add_cycle({member: self._terms[member] for member in component})
            else:
                numbering.add(node, self._terms[node], node in self._negations)

        sizes = Counter(self._groups[node] for node in inputs)
        labels = {group: label for label, group in enumerate(sizes) if group is not None and sizes[group] > 1}
        groups = [labels.get(self._groups[node], UNGROUPED) for node in inputs]
        return Circuit.of(groups, numbering.gates, [numbering.numbers[node] for node in outputs]), inputs


class _Numbering:
    """Takes gates after those that they read. It folds constants away, and merges equal gates."""

    def __init__(self, inputs: Sequence[int]) -> None:
        self.numbers = {ZERO: ZERO, ONE: ONE} | {node: number for number, node in enumerate(inputs, FIRST_INPUT)}
        self.gates: list[Gate] = []
        self._stages = [0] * len(self.numbers)
        self._known: dict[tuple[tuple[Term, ...], bool], int] = {}

    def _renumbered(self, terms: Iterable[Term]) -> tuple[Term, ...]:
        numbers, renumbered = self.numbers, []
        for first, second in terms:
            left, right = numbers[first], numbers[second]
            if left != ZERO and right != ZERO:
                renumbered.append((right, left) if left == ONE else (left, right))
        return tuple(renumbered)

    def add(self, node: int, written: Iterable[Term], negated: bool) -> None:
        terms = self._renumbered(written)
        if not terms or (terms[0][0] == ONE and len(set(terms)) == 1):
            number = int(bool(terms) != negated)
        elif len(terms) == 1 and terms[0][1] == ONE and not negated:
            number = terms[0][0]
        elif (number := self._known.setdefault((terms, negated), len(self._stages))) == len(self._stages):
            stage = 1 + max(map(self._stages.__getitem__, chain.from_iterable(terms)))
            self.gates.append(Gate(terms, negated, stage, 0))
            self._stages.append(stage)
        self.numbers[node] = number

    def add_cycle(self, members: dict[int, list[Term]]) -> None:
        first = len(self._stages)
        self.numbers.update((node, number) for number, node in enumerate(members, first))
        gates = [self._renumbered(terms) or ((ZERO, ONE),) for terms in members.values()]
        outside = [node for terms in gates for node in chain.from_iterable(terms) if node < first]
        stage = 1 + max(map(self._stages.__getitem__, outside), default=0)
        depths = _depths(gates, first)
        self.gates += [Gate(terms, False, stage, depths.get(node, 1)) for node, terms in enumerate(gates, first)]
        self._stages += [stage] * len(gates)


def _depths(gates: Sequence[Sequence[Term]], first: int) -> dict[int, int]:
    depths: dict[int, int] = {}
    readers: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for node, terms in enumerate(gates, first):
        for left, right in terms:
            readers[left].append((node, right))
            readers[right].append((node, left))
            if left < first and right < first:
                depths[node] = 1
    frontier = deque(depths)
    while frontier:
        node = frontier.popleft()
        for reader, other in readers[node]:
            if reader not in depths and (other < first or depths.get(other, len(gates) + 1) <= depths[node]):
                depths[reader] = depths[node] + 1
                frontier.append(reader)
    return depths
