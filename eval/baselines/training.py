"""One run of a baseline, in the loop that trains our own models."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from compgen_scl._console import log
from compgen_scl.tasks.task import Example, Loss, Stage, Task
from compgen_scl.training.loop import fit
from compgen_scl.training.scoring import accuracy, predict

DEV_CHECKS = 5


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float

    def stage(
        self, network: nn.Module, examples: Sequence[Example], loss: Callable[[Sequence[Example]], Loss]
    ) -> Stage[Example]:
        return Stage("baseline", network, examples, loss, self.epochs, self.batch_size, self.learning_rate)


def train_and_score(task: Task[Example], splits: Mapping[str, Sequence[Example]], seed: int) -> dict[str, Any]:
    """Give the learning curve, and the last epoch's accuracy on every split but `train`."""
    (stage,) = task.stages(splits["train"])
    held_out = {split: examples for split, examples in splits.items() if split != "train"}
    watched = next(split for split in held_out if split.endswith("dev"))
    curve = []
    for epoch in fit(stage, seed):
        point = {"epoch": epoch.number, "loss": epoch.loss, "seconds": epoch.seconds}
        if epoch.number % math.ceil(stage.epochs / DEV_CHECKS) == 0:
            point |= accuracy(predict(task, {watched: splits[watched]}))
            log(f"epoch {epoch.number}/{stage.epochs}: loss {epoch.loss:.4f}, {watched} {point[watched]:.0%}")
        curve.append(point)
    return {"accuracy": accuracy(predict(task, held_out)), "curve": curve}
