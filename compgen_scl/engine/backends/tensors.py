"""Evaluate a semiring as torch operations, a layer at a time, on any device. Autograd does the rest."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.layers import Layer, lay_out
from compgen_scl.engine.circuit.circuit import NOT, ONE, PARTIAL
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.limits import LimitExceeded, Limits

_OPERANDS_AT_ONCE = 2**20


class _TensorIndex:
    """Positions along a tensor's first axis, which are copied to each device once."""

    def __init__(self, positions: Array) -> None:
        self._positions, self._shape = positions.ravel(), positions.shape
        self._copies: dict[torch.device, Tensor] = {}

    def on(self, device: torch.device) -> Tensor:
        if device.type == "cpu":
            return torch.from_numpy(self._positions)
        if device not in self._copies:
            with torch.inference_mode(False):  # Training could not use an inference tensor later.
                self._copies[device] = torch.tensor(self._positions, device=device)
        return self._copies[device]

    def __call__(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.on(values.device)).view(self._shape + values.shape[1:])


@dataclass(frozen=True)
class _Gather:
    """Reads nodes from just the layers that hold them. One shared buffer would make the backward pass quadratic."""

    sources: list[int]
    index: _TensorIndex

    @classmethod
    def of(cls, nodes: Array, bounds: Array) -> _Gather:
        owners = bounds.searchsorted(nodes, side="right") - 1
        sources = np.union1d(owners, [0] if not nodes.size else owners)
        sizes = bounds[sources + 1] - bounds[sources]
        shifts = sizes.cumsum() - sizes - bounds[sources]
        return cls(sources.tolist(), _TensorIndex(nodes + shifts[sources.searchsorted(owners)]))

    def __call__(self, values: list[Tensor]) -> Tensor:
        return self.index(
            torch.cat([values[each] for each in self.sources]) if self.sources[1:] else values[self.sources[0]]
        )


class TorchEvaluator:
    def __init__(self, semiring: Semiring, batch: CircuitBatch, limits: Limits) -> None:
        self._semiring, self._limits = semiring, limits
        self._layout = layout = lay_out(batch)
        bounds = np.array([0, layout.first_gate, *(layer.stop for layer in layout.layers)], np.int64)
        self._outputs = _Gather.of(layout.outputs, bounds)
        occupants = np.zeros(len(layout.outputs) * layout.width, np.int64)
        occupants[layout.seats] = np.arange(len(batch))
        self._seated, self._unseated = _TensorIndex(occupants.reshape(-1, layout.width)), _TensorIndex(layout.seats)
        self._stride = max(32, _OPERANDS_AT_ONCE // max((layer.operands.size for layer in layout.layers), default=1))
        self._factors = {
            layer.start: [_Gather.of(side, bounds) for side in layer.operands[: 1 + (layer.operands[1] != ONE).any()]]
            for layer in layout.layers
        }

    def __call__(self, tags: Tensor) -> Tensor:
        """(samples, inputs) -> (samples, outputs), and a last axis if the semiring reports vectors."""
        inputs = self._seated(tags).transpose(1, 2).flatten(0, 1)
        # On a CPU, a few samples at a time keep the work in the processor's cache.
        pieces = inputs.split(self._stride, dim=1) if inputs.is_cpu else [inputs]
        with torch.autocast(tags.device.type, enabled=False):
            outputs = torch.cat([self._evaluate(piece) for piece in pieces], dim=2)
        return self._unseated(outputs.transpose(1, 2).flatten(0, 1))

    def _evaluate(self, inputs: Tensor) -> Tensor:
        semiring = self._semiring
        tags = semiring.tag(inputs)
        zero, one = (
            torch.as_tensor(each, dtype=inputs.dtype).to(inputs.device) for each in (semiring.zero, semiring.one)
        )
        if not tags.shape[2:] == zero.shape == one.shape:
            shapes = f"{tuple(tags.shape[2:])}, {tuple(zero.shape)} and {tuple(one.shape)}"
            problem = f"in {type(semiring).__name__}, one `tag`, `zero` and `one` have the shapes {shapes}"
            raise new_error(problem, "Make all three numbers, or vectors of one length.")
        values = [torch.cat([torch.stack([zero, one])[:, None].expand(2, *tags.shape[1:]), tags])]
        for block in self._layout.blocks:
            if block.cyclic:
                values += [zero.expand(layer.stop - layer.start, *tags.shape[1:]) for layer in block.layers]
                self._settle(block.layers, values)
            else:
                for layer in block.layers:
                    values.append(self._layer(layer, values))
        return semiring.recover(self._outputs(values))

    def _layer(self, layer: Layer, values: list[Tensor]) -> Tensor:
        left, *right = (gather(values) for gather in self._factors[layer.start])
        if layer.kind == NOT:
            return self._semiring.negate(left[0])
        terms = self._semiring.mult(left, *right) if right else left
        return self._semiring.sum_within_rule(terms) if layer.kind == PARTIAL else self._semiring.sum(terms)

    def _settle(self, layers: tuple[Layer, ...], values: list[Tensor]) -> None:
        for sweep in range(self._limits.rounds):
            settled = True
            for position, layer in enumerate(layers, len(values) - len(layers)):
                old, new = values[position], self._layer(layer, values)
                if sweep == 0 or not torch.equal(old, new):
                    # On a tie the old value stays, so that no gradient goes round the cycle.
                    values[position] = torch.where(old == new, old, new) if sweep else new
                    settled = False
            if settled:
                return
        raise LimitExceeded("rounds", "the tags on a cycle do not settle", "Unset `idempotent`")
