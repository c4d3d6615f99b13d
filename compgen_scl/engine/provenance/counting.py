"""Weighted model counting: the probability that at least one of an output's proofs holds, and its gradient."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, UNGROUPED, Indices
from compgen_scl.engine.circuit.diagram import to_sum_product
from compgen_scl.engine.circuit.layout import lay_out
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance.bitsets import Floats, byte_sums, spread
from compgen_scl.engine.provenance.exact import SumProduct
from compgen_scl.engine.provenance.search import Proofs

_LOOK_UPS_FOR_AN_OUTPUT = 2**15
"""Past this, a decision diagram is quicker than inclusion-exclusion."""
_LOOK_UPS_AT_ONCE = 2**21


def count(proofs: Proofs, inputs: Tensor, literals: Floats, groups: Indices | None, limits: Limits) -> Tensor:
    """(parts, inputs, samples) -> (parts, outputs, samples). Without `groups`, all facts are independent."""
    kept = int(proofs.present.any(axis=(1, 2)).sum())
    format = proofs.format
    negates_members = groups is not None and format.signs == 2 and (groups != UNGROUPED).any()
    if negates_members or (kept > 4 and format.bytes << kept > _LOOK_UPS_FOR_AN_OUTPUT):
        return _count_by_diagrams(proofs, inputs, groups, limits)
    counted: Tensor = _Differentiable.apply(inputs, _InclusionExclusion(proofs, kept, literals, groups is not None))
    return counted


class _InclusionExclusion:
    """Sum, with alternating signs, the probability of every union of proofs.

    Products are taken as sums of logarithms. Literals of probability 0 are counted apart, which keeps their gradient.
    """

    def __init__(self, proofs: Proofs, kept: int, literals: Floats, exclusive: bool) -> None:
        self._proofs, self._kept, self._exclusive = proofs, kept, exclusive
        self._is_zero = None if literals.all() else literals == 0
        self._literals = literals if self._is_zero is None else literals + self._is_zero
        _, outputs, samples = proofs.present.shape
        self._owners = np.arange(len(literals) * samples).reshape(-1, samples).repeat(outputs // len(literals), axis=0)
        stride = max(1, _LOOK_UPS_AT_ONCE // (samples * proofs.format.bytes << kept))
        self._slices = [slice(start, start + stride) for start in range(0, outputs, stride)]
        self._saved = list(self._unions()) if len(self._slices) == 1 else None

    def _unions(self) -> Iterator[tuple[Indices, Floats, Floats | None]]:
        """Yield, for some outputs at a time, the unions' addresses, signed probabilities and numbers of zeros."""
        format, logarithms = self._proofs.format, byte_sums(np.log(self._literals))
        zeros = None if self._is_zero is None else byte_sums(self._is_zero.astype(np.float64))
        words = format.words * (format.planes if self._exclusive else format.signs)
        for outputs in self._slices:
            bits, present = self._proofs.bits[:words, :, outputs], self._proofs.present[:, outputs]
            unions = np.zeros((words, 1 << self._kept, *present.shape[1:]), bits.dtype)
            signs = np.full(unions.shape[1:], -1.0)
            for rank in range(self._kept):
                old, new = slice(0, 1 << rank), slice(1 << rank, 2 << rank)
                np.bitwise_or(unions[:, old], bits[:, rank, None], out=unions[:, new])
                np.multiply(signs[old], -1.0 * present[rank], out=signs[new])
            unions, terms = unions[:, 1:], signs[1:]
            if (impossible := format.impossible(unions, self._exclusive)) is not None:
                terms *= ~impossible
            addresses = format.addresses(unions, self._owners[outputs])
            terms *= np.exp(logarithms.take(addresses).sum(axis=0))
            yield addresses, terms, None if zeros is None else zeros.take(addresses).sum(axis=0)

    def values(self) -> Floats:
        """(parts, outputs, samples)"""
        pieces = [
            (terms if zeros is None else terms * (zeros == 0)).sum(axis=0)
            for _, terms, zeros in self._saved or self._unions()
        ]
        parts, samples, _ = self._literals.shape
        return np.concatenate(pieces).clip(0, 1).reshape(parts, -1, samples)

    def gradient(self, upstream: Floats, inputs: int) -> Floats:
        """(parts, outputs, samples) -> (parts, inputs, samples)"""
        shape, format = self._literals.shape, self._proofs.format
        upstream, total = upstream.reshape(self._owners.shape), np.zeros(shape)
        for outputs, (addresses, terms, zeros) in zip(self._slices, self._saved or self._unions(), strict=True):
            weights = terms * upstream[outputs]
            if self._is_zero is not None:
                total += spread(weights * (zeros == 1), addresses, shape) * self._is_zero
                weights *= zeros == 0
            total += spread(weights, addresses, shape)
        total /= self._literals
        by_fact = total[..., :inputs] - total[..., format.plane_bits :][..., :inputs] if format.signs == 2 else total
        return by_fact[..., :inputs].transpose(0, 2, 1)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, counter: _InclusionExclusion) -> Tensor:
        ctx.counter, ctx.inputs = counter, inputs.shape[1]
        return torch.from_numpy(counter.values())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(ctx.counter.gradient(upstream.numpy(), ctx.inputs)), None


def listed(proofs: Proofs, output: int, sample: int) -> Iterator[tuple[list[int], list[int]]]:
    """Yield each proof as the inputs that it needs to hold, and those that it needs to fail."""
    bits = proofs.bits[:, proofs.present[:, output, sample], output, sample]
    for holds in proofs.format.unpack(bits).T if bits.size else ():
        facts, negations = np.split(holds, [proofs.format.plane_bits])
        yield np.flatnonzero(facts).tolist(), np.flatnonzero(negations).tolist()


def _count_by_diagrams(proofs: Proofs, inputs: Tensor, groups: Indices | None, limits: Limits) -> Tensor:
    parts, facts, samples = inputs.shape
    outputs = proofs.present.shape[1] // parts
    circuits = []
    for part, sample in np.ndindex(parts, samples):
        builder = CircuitBuilder()
        for group in [UNGROUPED] * facts if groups is None else groups[part].tolist():
            builder.input(None if group == UNGROUPED else group)
        formulas = []
        for output in range(part * outputs, (part + 1) * outputs):
            conjunctions = [
                builder.all_of([*(FIRST_INPUT + i for i in held), *(builder.negate(FIRST_INPUT + i) for i in failed)])
                for held, failed in listed(proofs, output, sample)
            ]
            formulas.append(builder.any_of(conjunctions))
        circuits.append(to_sum_product(builder.finish(formulas, keep_inputs=True)[0], limits))
    evaluate = SumProduct()._evaluator(lay_out(circuits), limits)
    values = evaluate(inputs.transpose(1, 2).reshape(-1, facts, 1))
    return values[:, :outputs].reshape(parts, samples, outputs).transpose(1, 2)
