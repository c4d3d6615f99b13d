"""Loading a saved run, and scoring a task on every split of its data."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from compgen_scl import engine
from compgen_scl._console import log, progress_bar
from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import blamed, short_name, task_class
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import Dataset, Prediction, Task
from compgen_scl.training.checkpoint import Checkpoints
from compgen_scl.training.preparation import check_device, load_data
from compgen_scl.training.run_folder import FORMAT, RunFolder
from compgen_scl.training.scoring import calibrate, predict, score
from compgen_scl.training.seeding import seeded


def evaluate(folder: RunFolder, name: str, settings: Settings, *, own_data: bool) -> dict[str, Any]:
    """Score a run under the task and settings that `RunFolder.read_settings` gave."""
    with blamed(name), seeded(settings.seed):
        task = load(folder, name, settings)
        dataset = load_data(name, settings)
        calibrate(task, {})
        # Dividing the run's own data again keeps the examples that it learned from out of `test`.
        metrics, _ = score_splits(name, task, dataset.divided(settings.seed) if own_data else dataset)
    return metrics | {"run": str(folder.path), "finished": folder.is_finished()}


def load(folder: RunFolder, name: str, settings: Settings) -> Task[Any]:
    """Build the task under these settings, and give it the run's latest weights."""
    check_device(settings.device)
    checkpoints = Checkpoints(folder, name)
    checkpoint = checkpoints.read()
    task = task_class(name).restore(settings, checkpoint.state)
    checkpoints.load(task, checkpoint)
    if not folder.is_finished():
        log(f"warning: {folder.path} is unfinished; its weights are from {checkpoint.position}")
    task.model.to(settings.device).eval()
    return task


def score_splits(
    name: str, task: Task[Any], dataset: Dataset[Any]
) -> tuple[dict[str, Any], dict[str, list[Prediction]]]:
    """Give the metrics that `train` and `evaluate` share, and the predictions behind them."""
    examples = sum(map(len, dataset.splits.values()))
    if not examples:
        raise InputError(f"{dataset.name} has no examples to score; choose other --data")
    log(f"Scoring {examples} examples")
    with progress_bar("scoring", examples) as advance, engine.measure() as reasoning:
        predictions = predict(task, dataset.splits, advance)
    scores = {**asdict(score(dataset, predictions)), "precision": reasoning.precision}
    return {"format": FORMAT, "task": short_name(name), **scores}, predictions
