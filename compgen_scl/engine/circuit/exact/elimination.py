"""Remove a circuit's cycles by Gaussian elimination.

A cycle is *linear* if no term multiplies two of its gates, as in `reached(b) = start(b) or reached(a) and edge(a, b)`.
It is then a system of equations `x = constant or (coefficient and y) or ...`, whose least solution can be found as
over the real numbers: take one unknown, drop its term in itself (going round a loop derives nothing new), and
substitute it in all the other equations. What is left has no cycle.

Iterating a cycle makes a diagram for "reached within n steps", for each n, and those are far larger than the result.
Elimination avoids them. It starts with the unknowns whose inputs stand lowest in the order, so each coefficient that
it makes says "there is a way from here to there through the part that is done", and its diagram is small.
"""

from __future__ import annotations

from collections import defaultdict

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import NOT, ONE, ZERO, Circuit, Term
from compgen_scl.engine.circuit.exact.budget import STEPS_FOR_A_TERM_IN_PYTHON, Budget
from compgen_scl.engine.circuit.exact.order import Order

Equation = dict[int, int]
"""The node of the coefficient for each unknown, and the node of the constant for ONE."""


def without_linear_cycles(order: Order, budget: Budget) -> Circuit:
    """A circuit with the same inputs and outputs. Cycles that are not linear stay."""
    budget.spend(2 * STEPS_FOR_A_TERM_IN_PYTHON * order.circuit.term_count)
    solver, cycles = _CycleSolver(order, budget), defaultdict(set)
    for node, gate in solver.gates.items():
        if gate.depth:
            cycles[order.settling_times[node]].add(node)
    for cycle in cycles.values():
        if not any(left in cycle and right in cycle for node in cycle for left, right in solver.terms[node]):
            solver.solve(cycle)
    return solver.finish()


class _CycleSolver:
    def __init__(self, order: Order, budget: Budget) -> None:
        self._order, self._budget = order, budget
        self._outputs = set(order.circuit.wiring.outputs.tolist())
        self._builder = CircuitBuilder.over(order.circuit)
        self.gates = dict(order.circuit.gates())
        self.terms: dict[int, list[Term]] = {node: list(gate.terms) for node, gate in self.gates.items()}
        """The terms that each of the old gates will have. They keep their numbers, and new gates follow them."""
        self._readers: defaultdict[int, set[int]] = defaultdict(set)
        self._below_cycles = set(range(order.circuit.wiring.first_gate))
        """The nodes that depend on no cycle."""
        for node, gate in self.gates.items():
            self._builder.gate(gate.kind)
            factors = {factor for term in gate.terms for factor in term}
            for factor in factors:
                self._readers[factor].add(node)
            if not gate.depth and factors <= self._below_cycles:
                self._below_cycles.add(node)

    def finish(self) -> Circuit:
        for node, terms in self.terms.items():
            for left, right in terms:
                self._builder.add(node, left, right)
        return self._builder.finish(self._order.circuit.wiring.outputs)

    def solve(self, cycle: set[int]) -> None:
        equations, top_levels = self._take_equations(cycle)
        results = self._take_readers(cycle)
        # The equations and results in which each unknown stands.
        uses: defaultdict[int, list[Equation]] = defaultdict(list)
        for equation in [*equations.values(), *results.values()]:
            for unknown in equation:
                uses[unknown].append(equation)

        for unknown in sorted(cycle, key=lambda node: (-top_levels[node], node)):
            solution = {source: node for source, node in equations[unknown].items() if source != unknown}
            equations[unknown].clear()
            for equation in (equation for equation in uses.pop(unknown, ()) if unknown in equation):
                factor = equation.pop(unknown)
                self._budget.spend(2 * STEPS_FOR_A_TERM_IN_PYTHON * len(solution))
                for source, coefficient in solution.items():
                    if source not in equation:
                        uses[source].append(equation)
                    self._add(equation, source, factor, coefficient)
        for node, result in results.items():
            self.terms[node].append((result.get(ONE, ZERO), ONE))

    def _add(self, equation: Equation, unknown: int, left: int, right: int) -> None:
        equation[unknown] = self._builder.sum_of([(equation.get(unknown, ZERO), ONE), (left, right)])

    def _take_equations(self, cycle: set[int]) -> tuple[dict[int, Equation], dict[int, int]]:
        """Move the cycle's terms into equations. Give also the topmost level at which each unknown has an edge."""
        times, equations = self._order.settling_times, {node: Equation() for node in sorted(cycle)}
        top_levels = dict.fromkeys(cycle, self._order.circuit.inputs)
        for node, equation in equations.items():
            for term in self.terms[node]:
                unknown, coefficient = term if term[0] in cycle else term[::-1]
                if unknown not in cycle:
                    self._add(equation, ONE, *term)
                    continue
                self._add(equation, unknown, coefficient, ONE)
                for end in (node, unknown) if coefficient in times and coefficient != ONE else ():
                    top_levels[end] = min(top_levels[end], times[coefficient][0])
            self.terms[node] = []
        return equations, top_levels

    def _take_readers(self, cycle: set[int]) -> dict[int, Equation]:
        """What each gate needs of the cycle's solution, as a sum over the unknowns.

        A gate outside that sums over the cycle, as `goal(b) and reached(b)` does, takes part in the substitution. No
        diagram is then built for any one `reached(b)`, unless something else reads it.
        """
        results: defaultdict[int, Equation] = defaultdict(dict)
        wanted = cycle & self._outputs
        for node in sorted({reader for member in cycle for reader in self._readers[member]} - cycle):
            kept = []
            for term in self.terms[node]:
                unknown, coefficient = term if term[0] in cycle else term[::-1]
                if unknown in cycle and coefficient in self._below_cycles and self.gates[node].kind != NOT:
                    self._add(results[node], unknown, coefficient, ONE)
                else:
                    kept.append(term)
                    wanted.update(cycle.intersection(term))
            self.terms[node] = kept
        return {**results, **{node: {node: ONE} for node in sorted(wanted)}}
