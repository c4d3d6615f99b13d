"""A trial of a learning rate: the first steps of its runs, scored on dev and then thrown away.

The runs that are reported start afresh. Going on from a trial would save a little, but would change the results of a
task that keeps some state outside its checkpoint, and would charge the engine twice for filling its caches.
"""

from __future__ import annotations

from typing import Any

from compgen_scl import __version__
from compgen_scl._console import log
from compgen_scl.sweep.grid import TRIAL_SHARE
from compgen_scl.sweep.runs import SweepRun, Trial, TrialResult, mean_on_dev
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import Dataset, is_dev
from compgen_scl.training.loop import fit
from compgen_scl.training.preparation import check_device, create_task, stages_of
from compgen_scl.training.scoring import accuracy, predict
from compgen_scl.training.seeding import limited_threads, seeded


def try_rate(name: str, common: Settings, dataset: Dataset[Any], trial: Trial) -> TrialResult:
    check_device(common.device)
    scores: dict[int, float] = {}
    for seed in trial.seeds:
        settings = SweepRun(trial.variant, trial.learning_rate, seed).settings(common)
        with seeded(seed):
            scores[seed] = _early_dev_accuracy(name, settings, dataset.divided(seed))
        log(f"seed {seed}: dev {scores[seed]:.1%}")
        if trial.is_over(scores):
            break
    return TrialResult(release=__version__, dev_accuracy=scores)


def _early_dev_accuracy(name: str, settings: Settings, dataset: Dataset[Any]) -> float:
    task = create_task(name, settings, dataset)
    task.model.to(settings.device)
    with limited_threads(task.threads):
        stages = stages_of(task, dataset)
        for stage in stages:
            task.model.eval()
            # An earlier stage gets a whole epoch at least, since the last may depend on it to learn anything.
            share = TRIAL_SHARE if stage is stages[-1] else max(TRIAL_SHARE, 1 / stage.epochs)
            for _ in fit(stage, settings.seed, stop_at=share):
                pass
        dev = {split: examples for split, examples in dataset.splits.items() if is_dev(split)}
        return mean_on_dev(accuracy(predict(task, dev))) or 0.0
