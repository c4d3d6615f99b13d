"""The one training loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from compgen_scl.engine import measure
from compgen_scl.engine.runtime.measurement import Stopwatch
from compgen_scl.errors import InputError
from compgen_scl.tasks.blame import mismatch
from compgen_scl.tasks.task import Loss, Stage


@dataclass(frozen=True)
class Epoch:
    stage: str
    number: int
    loss: float
    """The mean over the examples of the steps that were not skipped."""
    examples: int
    unexplained: int
    steps: int
    skipped_steps: int
    """Those whose loss or gradient was not finite."""
    seconds: float
    reasoning_seconds: float
    precision: dict[str, Any] | None = None
    """How the probabilities were found, as `Measurement.precision` sums it up."""


def new_optimiser(stage: Stage[Any]) -> torch.optim.Adam:
    parameters = [parameter for parameter in stage.network.parameters() if parameter.requires_grad]
    return torch.optim.Adam(parameters, fused=all(p.device.type in ("cpu", "cuda") for p in parameters))


def fit(
    stage: Stage[Any],
    seed: int,
    advance: Callable[[int], None] = lambda examples: None,
    optimiser: torch.optim.Adam | None = None,
    done: int = 0,
    stop_at: float = 1,
) -> Iterator[Epoch]:
    """Train a stage's network, and yield after each epoch. `advance` is called with the size of each batch.

    To resume, give the number of epochs that are `done`, and the `optimiser` as they left it. `stop_at` ends
    training after that share of the steps, even within an epoch, and leaves the learning rate's schedule as it is.
    """
    optimiser = optimiser or new_optimiser(stage)
    parameters = optimiser.param_groups[0]["params"]
    shuffler = torch.Generator().manual_seed(seed)
    steps = math.ceil(len(stage.examples) / stage.batch_size)
    for _ in range(done):
        torch.randperm(len(stage.examples), generator=shuffler)

    for epoch in range(done, stage.epochs):
        stage.network.train()
        loss_sum, counted, unexplained, skipped, updates = 0.0, 0, 0, 0, 0
        # Batches are as even as can be: a last batch of one would get a whole step, and break batch normalisation.
        batches = torch.randperm(len(stage.examples), generator=shuffler).tensor_split(steps)
        wait = partial(_wait_for, parameters[0].device)
        with Stopwatch(wait) as stopwatch, measure(wait=wait) as reasoning:
            for step, indices in enumerate(batches):
                share = (epoch + step / steps) / stage.epochs
                if share >= stop_at:
                    return
                rising = (share + 1 / (steps * stage.epochs)) / stage.warm_up if stage.warm_up else 1
                optimiser.param_groups[0]["lr"] = stage.learning_rate * min(rising, (1 - share) / (1 - stage.warm_up))
                optimiser.zero_grad()
                loss = _loss(stage, [stage.examples[index] for index in indices.tolist()])
                if loss.value.requires_grad:
                    loss.value.backward()
                if _is_finite(loss.value, parameters):
                    if stage.clip is not None:
                        torch.nn.utils.clip_grad_norm_(parameters, stage.clip)
                    optimiser.step()
                    loss_sum += loss.value.item() * len(indices)
                    counted += len(indices)
                    updates += loss.value.requires_grad
                else:
                    skipped += 1
                unexplained += loss.unexplained
                advance(len(indices))

        if not counted:
            raise InputError(
                f"training diverged: no step of epoch {epoch + 1} had a finite loss and gradient; "
                "try a lower --learning-rate or another --provenance"
            )
        if not updates and unexplained < len(stage.examples):
            raise InputError(
                "the loss has no gradient; compute it from the networks, with a differentiable --provenance"
            )
        yield Epoch(
            stage=stage.name,
            number=epoch + 1,
            loss=loss_sum / counted,
            examples=len(stage.examples),
            unexplained=unexplained,
            steps=steps,
            skipped_steps=skipped,
            seconds=stopwatch.seconds,
            reasoning_seconds=reasoning.seconds,
            precision=reasoning.precision,
        )


def _wait_for(device: torch.device) -> None:
    if device.type != "cpu":
        torch.zeros((), device=device).item()  # Any kind of device has finished its work when this returns.


def _loss(stage: Stage[Any], batch: Sequence[Any]) -> Loss:
    result = stage.loss(batch)
    loss = result if isinstance(result, Loss) else Loss(result)
    if not (isinstance(loss.value, Tensor) and loss.value.numel() == 1):
        raise mismatch(stage.loss, "the mean over the batch, as a tensor of one number", loss.value)
    return loss


def _is_finite(loss: Tensor, parameters: Sequence[Tensor]) -> bool:
    """Whether the loss and all gradients are finite. Testing each gradient's sum is quicker than testing its terms."""
    sums = [parameter.grad.sum() for parameter in parameters if parameter.grad is not None]
    return math.isfinite(loss.item()) and (not sums or bool(torch.stack(sums).isfinite().all()))
