"""Sampled worlds: from the kernels' sums of weights to estimates, their errors and their gradients."""

from __future__ import annotations

import math
import warnings
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.backends.base import Backend
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.evaluators.base import (
    Evaluation,
    KernelCall,
    for_kernels,
    is_plain,
    like_tags,
    no_transforms,
)
from compgen_scl.engine.backends.kernels.worlds import FLOOR, WORLDS_IN_A_WORD
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE
from compgen_scl.engine.provenance.precision import Method

_TINY = 1e-300


def drawn_seed() -> int:
    return int(torch.randint(1, 2**62, (), device="cpu"))


class WorldEvaluator:
    def __init__(self, worlds: int, backend: Backend, log_space: bool) -> None:
        self._backend, self._log_space = backend, log_space
        # The kernels take up to 64 words at a time, in a power of two.
        words = -(-worlds // WORLDS_IN_A_WORD)
        self._words = 1 << (words - 1).bit_length() if words < 64 else -(-words // 64) * 64

    def __call__(self, tags: Tensor) -> Evaluation:
        return self.estimate(tags, drawn_seed())[0]

    def estimate(self, tags: Tensor, seed: int) -> tuple[Evaluation, Tensor]:
        """Give also (samples, outputs): in how many worlds each output held, counting a light world for less."""
        if not is_plain(tags):
            raise no_transforms("when worlds are sampled")
        chances = for_kernels(tags, self._backend)
        chances = chances.exp() if self._log_space else chances
        weights, squares = self._backend.weigh_worlds(self._words, seed, chances.detach()).unbind(1)
        total, estimates = weights[:, -1:].clamp(min=_TINY), _shares(weights)

        def run(chances: Tensor, upstream: Tensor | None) -> Tensor:
            if upstream is None:
                return estimates.clone()
            self._warn_of_unseen((estimates == 0) & (upstream != 0))
            with_baseline = torch.cat([upstream, (upstream * estimates).sum(1, keepdim=True)], 1)
            return self._backend.weigh_worlds(self._words, seed, chances, with_baseline / total)[:, 0]

        values = KernelCall.apply(chances, run, partial(self._in_torch, seed))
        if self._log_space:
            values = torch.where(values > 0, values.clamp(min=_TINY).log(), -math.inf)

        # The delta method's variance of a ratio. It is 0 for an output that held in no world or in all, hence a floor.
        held, failed = squares[:, :-1], (squares[:, -1:] - squares[:, :-1]).clamp(min=0)
        errors = (held * (1 - estimates) ** 2 + failed * estimates**2).sqrt() / total
        errors = errors.clamp(min=1 / (self._words * WORLDS_IN_A_WORD)) * self._is_uncertain
        hits = weights[:, :-1] ** 2 / held.clamp(min=_TINY)
        evaluation = Evaluation(like_tags(values, tags), Method.SAMPLED, errors.float().to(tags.device))
        return evaluation, hits.float().to(tags.device)

    @cached_property
    def _is_uncertain(self) -> Tensor:
        return torch.tensor(self._backend.batch.output_nodes > ONE, device=self._backend.device)

    def _warn_of_unseen(self, unseen: Tensor) -> None:
        if (unseen & self._is_uncertain).any():
            problem = "a row that the loss depends on held in no sampled world, so it gives little or no gradient"
            warnings.warn(f"{problem}; raise `worlds`, or use `exact` or top-k", stacklevel=1)

    def _in_torch(self, seed: int, chances: Tensor) -> Tensor:
        """The estimates as a function of the probabilities, in the same worlds. It takes a number for each bit."""
        batch, on_cpu = self._backend.batch, chances.cpu()
        backend, estimates = CpuBackend(batch, torch.device("cpu")), []
        for sample, circuit in enumerate(batch.circuits[number] for number in batch.which):
            rows, weights = backend.drawn_worlds(self._words, seed, on_cpu.detach(), sample)
            wanted = [*range(FIRST_INPUT, circuit.wiring.first_gate), *batch.output_nodes[sample], ONE]
            bits = torch.from_numpy(np.unpackbits(rows[wanted].view(np.uint8), 1, bitorder="little")).double()
            members, outputs = bits[: circuit.inputs], bits[circuit.inputs :]

            own, variables = on_cpu[sample, : circuit.inputs], torch.from_numpy(circuit.variables)
            picks = torch.cat([members, 1 - torch.zeros_like(members).index_add(0, variables, members)])
            picked = torch.cat([own, 1 - torch.zeros_like(own).index_add(0, variables, own)])
            # Each ratio is 1, and has the derivatives of a pick's probability.
            ratios = 1 + (picked - picked.detach()) / picked.detach().clamp(min=FLOOR)
            estimates.append(outputs @ (torch.from_numpy(weights) * (ratios.log() @ picks).exp()))
        return _shares(torch.stack(estimates)).to(chances.device)


def _shares(weights: Tensor) -> Tensor:
    return (weights[:, :-1] / weights[:, -1:].clamp(min=_TINY)).clamp(max=1)
