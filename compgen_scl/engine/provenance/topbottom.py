"""Top-bottom-k clauses, computed as top-k proofs on a rewritten circuit.

Upstream's provenance keeps either the k best proofs of a formula, or the k weakest clauses of its conjunctive form. The
weakest clauses of a formula are the best proofs of its negation. So each node of the new circuit stands for either the
old node or its complement, and `not` only switches between the two. A real negation of proofs is needed only where a
gate has factors of both kinds.
"""

from __future__ import annotations

from typing import NamedTuple

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import NOT, ONE, ZERO, Circuit, Gate
from compgen_scl.engine.provenance.topk import TopK
from compgen_scl.engine.values.limits import Limits


class _Signed(NamedTuple):
    """A node of the new circuit, and whether it is the complement of the old node that it stands for."""

    node: int
    complement: bool = False


class _Rewriter:
    def __init__(self, circuit: Circuit) -> None:
        self.builder = CircuitBuilder.over(circuit)
        self.nodes = {node: _Signed(node) for node in range(circuit.wiring.first_gate)}
        self._opposites = {node: self.builder.negate(node) for node in range(circuit.wiring.first_gate)}
        self._opposites |= {opposite: node for node, opposite in self._opposites.items()}

    def _as(self, signed: _Signed, complement: bool) -> int:
        """Give a node for the old node, or for its complement, negating only if need be."""
        if signed.complement == complement:
            return signed.node
        return self._opposites[signed.node] if signed.node in self._opposites else self.builder.negate(signed.node)

    def add(self, node: int, gate: Gate) -> None:
        builder, factors = self.builder, [(self.nodes[left], self.nodes[right]) for left, right in gate.terms]
        if gate.kind == NOT:
            operand = factors[0][0]
            if operand.node in self._opposites:
                self.nodes[node] = _Signed(self._as(operand, complement=True))
            else:
                self.nodes[node] = _Signed(operand.node, not operand.complement)
            return
        clauses = {
            position: builder.any_of([self._as(factor, True) for factor in pair if factor != (ONE, False)])
            for position, pair in enumerate(factors)
            if pair[0].complement or pair[1].complement
        }
        if len(clauses) == len(factors):
            self.nodes[node] = _Signed(builder.all_of(clauses.values()), complement=True)
            return
        terms = [
            (self._as(_Signed(clauses[position], True), False), ONE) if position in clauses else (left.node, right.node)
            for position, (left, right) in enumerate(factors)
        ]
        self.nodes[node] = _Signed(builder.sum_of(terms))

    def add_cycle(self, block: list[tuple[int, Gate]]) -> None:
        self.nodes.update((node, _Signed(self.builder.gate())) for node, _ in block)
        for node, gate in block:
            for term in gate.terms:
                self.builder.add(self.nodes[node].node, *(self._as(self.nodes[factor], False) for factor in term))


class TopBottomK(TopK):
    def rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        """Each output becomes two, whose difference is its probability."""
        rewriter = _Rewriter(circuit)
        for cyclic, block in circuit.blocks():
            if cyclic:
                rewriter.add_cycle(block)
            else:
                for node, gate in block:
                    rewriter.add(node, gate)
        signed = [rewriter.nodes[output] for output in circuit.wiring.outputs.tolist()]
        outputs = [half for node, complement in signed for half in ((ONE, node) if complement else (node, ZERO))]
        return rewriter.builder.finish(outputs)
