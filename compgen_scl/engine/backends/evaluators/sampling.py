"""Sampled worlds: from the kernels' sums of weights to estimates, their errors and their gradients."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.evaluators.base import Evaluation, EvaluationOptions, as_contiguous
from compgen_scl.engine.backends.kernels.worlds import FLOOR, SQUARES, WEIGHTS, WORLDS_IN_A_WORD
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.values.arrays import Array

if TYPE_CHECKING:
    from torch import Tensor

_TINY = 1e-300


class WorldEvaluator:
    def __init__(self, worlds: int, batch: CircuitBatch, options: EvaluationOptions) -> None:
        self._backend, self._log_space = options.backend(batch), options.log_space
        self._is_uncertain = batch.output_nodes > ONE
        # The kernels take up to 64 words at a time, in a power of two.
        words = -(-worlds // WORLDS_IN_A_WORD)
        self._words = 1 << (words - 1).bit_length() if words < 64 else -(-words // 64) * 64

    def __call__(self, tags: Array, draw_seed: Callable[[], int]) -> Evaluation:
        return self.estimate(tags, draw_seed())[0]

    def estimate(self, tags: Array, seed: int) -> tuple[Evaluation, Array]:
        """Give also (samples, outputs): in how many worlds each output held, counting a light world for less."""
        chances = np.exp(as_contiguous(tags)) if self._log_space else as_contiguous(tags)
        sums = self._backend.weigh_worlds(self._words, seed, chances)
        weights, total = sums[:, WEIGHTS, :-1], np.maximum(sums[:, WEIGHTS, -1:], _TINY)
        estimates = np.minimum(weights / total, 1)

        def gradient(output_gradients: Array) -> Array:
            self._warn_of_unseen((estimates == 0) & (output_gradients != 0))
            if self._log_space:
                output_gradients = np.where(estimates > 0, output_gradients / np.maximum(estimates, _TINY), 0)
            with_baseline = np.column_stack([output_gradients, (output_gradients * estimates).sum(1)])
            gradients = self._backend.weigh_worlds(self._words, seed, chances, as_contiguous(with_baseline / total))
            return gradients[:, 0] * chances if self._log_space else gradients[:, 0]

        # The delta method's variance of a ratio. It is 0 for an output that held in no world or in all, hence a floor.
        held = sums[:, SQUARES, :-1]
        failed = np.maximum(sums[:, SQUARES, -1:] - held, 0)
        errors = np.sqrt(held * (1 - estimates) ** 2 + failed * estimates**2) / total
        errors = np.maximum(errors, 1 / (self._words * WORLDS_IN_A_WORD)) * self._is_uncertain
        with np.errstate(divide="ignore"):
            values = np.log(estimates) if self._log_space else estimates.copy()
        evaluation = Evaluation(values, gradient, partial(self._in_torch, seed, chances), Method.SAMPLED, errors)
        return evaluation, weights**2 / np.maximum(held, _TINY)

    def _warn_of_unseen(self, unseen: Array) -> None:
        if (unseen & self._is_uncertain).any():
            problem = "a row that the loss depends on held in no sampled world, so it gives little or no gradient"
            warnings.warn(f"{problem}; raise `worlds`, or use `exact` or top-k", stacklevel=1)

    def _in_torch(self, seed: int, chances: Array, tags: Tensor) -> Tensor:
        """The estimates as a function of the tags, in the same worlds. It takes a number for each bit."""
        import torch

        batch, live = self._backend.batch, (tags.exp() if self._log_space else tags).cpu().double()
        backend, sums = CpuBackend(batch), []
        for sample, circuit in enumerate(batch.circuits[number] for number in batch.which):
            rows, weights = backend.drawn_worlds(self._words, seed, chances, sample)
            wanted = [*range(FIRST_INPUT, circuit.wiring.first_gate), *batch.output_nodes[sample], ONE]
            bits = torch.from_numpy(np.unpackbits(rows[wanted].view(np.uint8), 1, bitorder="little")).double()
            members, outputs = bits[: circuit.inputs], bits[circuit.inputs :]

            own, variables = live[sample, : circuit.inputs], torch.from_numpy(circuit.variables)
            picks = torch.cat([members, 1 - torch.zeros_like(members).index_add(0, variables, members)])
            picked = torch.cat([own, 1 - torch.zeros_like(own).index_add(0, variables, own)])
            # Each ratio is 1, and has the derivatives of a pick's probability.
            ratios = 1 + (picked - picked.detach()) / picked.detach().clamp(min=FLOOR)
            sums.append(outputs @ (torch.from_numpy(weights) * (ratios.log() @ picks).exp()))
        estimates = torch.stack([own[:-1] / own[-1].clamp(min=_TINY) for own in sums])
        return (estimates.clamp(min=_TINY).log() if self._log_space else estimates).to(tags)
