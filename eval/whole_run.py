"""One run from its data to its scores, with the time of each part. It saves nothing."""

from __future__ import annotations

from dataclasses import dataclass

from compgen_scl.engine.runtime.measurement import Stopwatch
from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import task_class
from compgen_scl.tasks.settings import Settings
from compgen_scl.training.loop import Epoch, fit
from compgen_scl.training.scoring import accuracy, predict
from compgen_scl.training.seeding import seeded


@dataclass(frozen=True)
class WholeRun:
    seconds: dict[str, float]
    """`training` is `reasoning` plus `networks`, which takes in their inputs, the loss and the optimiser."""
    accuracy: dict[str, float]


def run_whole(name: str, settings: Settings) -> WholeRun:
    module = task_class(name)
    with seeded(settings.seed), Stopwatch() as whole:
        dataset = module.load_data(settings).divided(settings.seed)
        if not dataset.splits.get("train"):
            raise InputError(f"{dataset.name} has no examples in a split called train; choose other --data")
        task = module.create(settings, dataset)
        task.model.to(settings.device)
        epochs: list[Epoch] = []
        for stage in task.stages(dataset.splits["train"]):
            task.model.eval()
            epochs += fit(stage, settings.seed)
        with Stopwatch() as scoring:
            scores = accuracy(predict(task, dataset.splits))
    training = sum(epoch.seconds for epoch in epochs)
    reasoning = sum(epoch.reasoning_seconds for epoch in epochs)
    seconds = {
        "whole": whole.seconds,
        "preparing": whole.seconds - training - scoring.seconds,
        "training": training,
        "networks": training - reasoning,
        "reasoning": reasoning,
        "scoring": scoring.seconds,
    }
    return WholeRun(seconds, scores)
