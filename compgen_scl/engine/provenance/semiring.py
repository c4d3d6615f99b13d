"""The one loop that evaluates every number-valued provenance."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.circuit.circuit import ONE, Circuit, Indices
from compgen_scl.engine.circuit.layout import Layout
from compgen_scl.engine.circuit.unrolling import unroll
from compgen_scl.engine.limits import Limits, Outgrown
from compgen_scl.engine.provenance.base import Evaluator, Provenance, Scores, in_slices

_OPERANDS_AT_ONCE = 2**20


class Semiring(Provenance):
    """Subclass this for a provenance of your own. Every method works elementwise on tensors of tags.

    `zero` must be the identity of `add` and absorb `mult`, and `one` must be the identity of `mult`.
    """

    zero: float = 0.0
    one: float = 1.0
    idempotent: bool = False
    """Set this if `add` picks one of its operands. Cycles then run to a fixed point, and are otherwise unrolled."""

    @abstractmethod
    def add(self, left: Tensor, right: Tensor) -> Tensor: ...

    @abstractmethod
    def mult(self, left: Tensor, right: Tensor) -> Tensor: ...

    def negate(self, tag: Tensor) -> Tensor:
        return 1 - tag

    def tag(self, probability: Tensor) -> Tensor:
        """An input fact's tag."""
        return probability

    def recover(self, tag: Tensor) -> Tensor:
        """The value that is reported for an output."""
        return tag

    def sum(self, terms: Tensor) -> Tensor:
        """`add` over the first axis. Override it only for speed."""
        while len(terms) > 1:
            if len(terms) % 2:
                terms = torch.cat([terms, torch.full_like(terms[:1], self.zero)])
            terms = self.add(*terms.chunk(2))
        return terms[0]

    @property
    def _scores(self) -> Scores:
        """Judged by what the methods do, so that a user's semiring is treated as its built-in twin would be."""
        left, right = torch.tensor([[0.2, 0.5, 0.9]]), torch.tensor([[0.7, 0.5, 0.6]])
        if not torch.allclose(self.recover(self.mult(self.tag(left), self.tag(right))).to(left), left * right):
            return Scores.DEGREES
        twice = self.recover(self.add(self.tag(left), self.tag(left)))
        return Scores.PROBABILITIES if torch.allclose(twice.to(left), left) else Scores.ESTIMATES

    @property
    def _cuts_cycles(self) -> bool:
        return not self.idempotent

    def _rewrite(self, circuit: Circuit, limits: Limits) -> Circuit:
        return unroll(circuit) if self._cuts_cycles and circuit.is_cyclic else circuit

    def _evaluator(self, layout: Layout, limits: Limits) -> Evaluator:
        return _SemiringEvaluator(self, layout, limits)


@dataclass(frozen=True)
class _Gather:
    """Reads nodes from just the layers that hold them. One shared buffer would make the backward pass quadratic."""

    sources: list[int]
    index: Tensor
    shape: tuple[int, ...]

    @classmethod
    def of(cls, nodes: Indices, bounds: Indices) -> _Gather:
        owners = bounds.searchsorted(nodes, side="right") - 1
        sources = np.flatnonzero(np.bincount(owners.ravel()))
        sizes = bounds[sources + 1] - bounds[sources]
        shifts = sizes.cumsum() - sizes - bounds[sources]
        index = nodes + shifts[sources.searchsorted(owners)]
        return cls(sources.tolist(), torch.from_numpy(index.ravel()), nodes.shape)

    def __call__(self, values: list[Tensor]) -> Tensor:
        pool = torch.cat([values[source] for source in self.sources]) if self.sources[1:] else values[self.sources[0]]
        return pool.index_select(0, self.index.to(pool.device)).view(*self.shape, pool.shape[-1])


class _SemiringEvaluator:
    def __init__(self, semiring: Semiring, layout: Layout, limits: Limits) -> None:
        self._semiring, self._limits = semiring, limits
        bounds = np.array([0, layout.first_gate, *(layer.stop for layer in layout.layers)])
        self._outputs = _Gather.of(layout.outputs, bounds)
        widest = max((layer.operands.size for layer in layout.layers), default=1)
        self._stride = max(32, _OPERANDS_AT_ONCE // widest)
        self._blocks = []
        for block in layout.blocks:
            steps = []
            for layer in block.layers:
                left, right = layer.operands
                factors = [left] if (right == ONE).all() else [left, right]
                steps.append(([_Gather.of(f if len(f) > 1 else f[0], bounds) for f in factors], layer.negated))
            self._blocks.append((steps, [layer.stop - layer.start for layer in block.layers] if block.cyclic else None))

    def __call__(self, inputs: Tensor) -> Tensor:
        return in_slices(self._evaluate, inputs, self._stride) if inputs.is_cpu else self._evaluate(inputs)

    def _evaluate(self, inputs: Tensor) -> Tensor:
        semiring, samples = self._semiring, inputs.shape[-1]
        constants = inputs.new_tensor([[semiring.zero], [semiring.one]]).expand(2, samples)
        values = [torch.cat([constants, semiring.tag(inputs.flatten(0, 1))])]
        for steps, cycle_sizes in self._blocks:
            if cycle_sizes:
                values += [inputs.new_full((size, samples), semiring.zero) for size in cycle_sizes]
                self._settle(steps, values)
            else:
                for factors, negated in steps:
                    values.append(self._layer(factors, negated, values))
        return semiring.recover(self._outputs(values))

    def _layer(self, factors: list[_Gather], negated: bool, values: list[Tensor]) -> Tensor:
        terms = factors[0](values)
        if negated:
            return self._semiring.negate(terms)
        if factors[1:]:
            terms = self._semiring.mult(terms, factors[1](values))
        return self._semiring.sum(terms) if terms.dim() == 3 else terms

    def _settle(self, steps: list[tuple[list[_Gather], bool]], values: list[Tensor]) -> None:
        for sweep in range(self._limits.rounds):
            settled = True
            for position, step in enumerate(steps, len(values) - len(steps)):
                old, new = values[position], self._layer(*step, values)
                if sweep == 0 or not torch.equal(old, new):
                    # On a tie the old value stays, so that no gradient goes round the cycle.
                    values[position] = torch.where(old == new, old, new) if sweep else new
                    settled = False
            if settled:
                return
        raise Outgrown("rounds", "the tags on a cycle do not settle", "Unset `idempotent`")
