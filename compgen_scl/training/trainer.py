"""A whole run: load the data, train each stage, score every split and save it all."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from compgen_scl._atomic import uninterrupted
from compgen_scl._console import log, one_line, progress_bar
from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import blamed, short_name
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import Dataset, Stage, Task, is_dev
from compgen_scl.training.checkpoint import Checkpoint, Checkpoints
from compgen_scl.training.destination import claim, locked
from compgen_scl.training.evaluator import score_splits
from compgen_scl.training.history import History
from compgen_scl.training.loop import Epoch, fit, new_optimiser
from compgen_scl.training.preparation import (
    check_device,
    check_reasoning,
    checksum,
    create_task,
    data_parts,
    load_data,
    stages_of,
)
from compgen_scl.training.run_folder import CHECKPOINT, CURVE, CURVE_PLOT, METRICS, TIMINGS, RunFolder
from compgen_scl.training.scoring import accuracy, calibrate, predict
from compgen_scl.training.seeding import limited_threads, random_state, restore_random_state, seeded

DEV_SAMPLE_SIZE = 64


class Paused(BaseException):
    """A run has used up its time, and can be resumed. Like Ctrl-C, it passes through handlers of errors."""


def train(
    name: str, settings: Settings, out: Path | None = None, overwrite: bool = False, uses_dev: bool = True
) -> dict[str, Any]:
    """Train the task of that name, and give its metrics, its timings and the run's path.

    With `uses_dev`, a sample of each dev split is scored after each epoch, for the learning curve, and at the end
    the task learns from those splits when to decline.
    """
    check_device(settings.device)
    check_reasoning(settings)
    with claim(out, Path("runs", short_name(name)), overwrite) as (folder, path):
        result = _Training(name, settings, folder, resuming=False).complete(uses_dev=uses_dev)
    return result | {"run": str(path)}


def resume(
    name: str, settings: Settings, folder: RunFolder, dataset: Dataset[Any] | None = None, seconds: float = math.inf
) -> dict[str, Any]:
    """Take the run in the folder to its end, from wherever it is, and give what `train` gives.

    `dataset` is what `settings.data` names, from a caller that has loaded it already. The first epoch to end after
    `seconds` raises `Paused`.
    """
    check_device(settings.device)
    check_reasoning(settings)
    with locked(folder.path, f"{folder.path} is being trained already; wait for that command, or stop it"):
        if folder.is_finished():
            log(f"{folder.path} is finished already")
            (folder.path / CHECKPOINT).unlink(missing_ok=True)
            timings = {key: value for key, value in folder.read_json(TIMINGS).items() if key != "format"}
            result = folder.read_json(METRICS) | {"timings": timings}
        else:
            result = _Training(name, settings, folder, resuming=True, seconds=seconds).complete(dataset)
    return result | {"run": str(folder.path)}


class _Training:
    def __init__(
        self, name: str, settings: Settings, folder: RunFolder, resuming: bool, seconds: float = math.inf
    ) -> None:
        self._name, self._settings, self._folder, self._resuming = name, settings, folder, resuming
        self._checkpoints = Checkpoints(folder, name)
        self._history = History()
        self._position: str | None = None
        self._started = perf_counter()
        self._pause_at = self._started + seconds

    def complete(self, loaded: Dataset[Any] | None = None, uses_dev: bool = True) -> dict[str, Any]:
        name, settings = self._name, self._settings
        with self._recorded(), blamed(name), seeded(settings.seed):
            dataset = (loaded or load_data(name, settings)).divided(settings.seed)
            task = create_task(name, settings, dataset)
            task.model.to(settings.device)
            with limited_threads(task.threads):
                log(f"Training {short_name(name)} on {len(dataset.splits['train'])} examples of {dataset.name}")
                self._train(task, dataset, None if loaded else checksum(data_parts(settings)), uses_dev)
                if uses_dev:
                    calibrate(task, dataset.splits)
                return self._finish(task, dataset)

    @contextmanager
    def _recorded(self) -> Iterator[None]:
        """Save the settings at once, so that even a run killed in its first epoch can be resumed."""
        is_new = not self._folder.holds_run()
        try:
            if is_new:
                self._folder.begin(self._name, self._settings)
            yield
        except KeyboardInterrupt:
            raise KeyboardInterrupt(self._what_is_kept()) from None
        except Exception:
            if self._position:
                log(self._what_is_kept())
            elif is_new:
                self._folder.remove_run()
            raise

    def _what_is_kept(self) -> str:
        kept = f"{self._folder.path} keeps {self._position}" if self._position else "no epoch had finished"
        return f"{kept}; go on with {self._folder.resume_command(self._name, self._settings)}"

    def _train(self, task: Task[Any], dataset: Dataset[Any], data: str | None, uses_dev: bool) -> None:
        """Train the stages that are left. `data` is the data's checksum, or None if the caller has checked it."""
        stages = stages_of(task, dataset)
        plan = {
            "data": data,
            "stages": [[stage.name, len(stage.examples), stage.epochs] for stage in stages],
        }
        checkpoint = self._restore(task, plan) if self._resuming else None
        dev_samples = _dev_samples(dataset.splits) if uses_dev else {}
        for stage in stages:
            done = self._history.epochs_of(stage.name)
            if done == stage.epochs:
                continue
            task.model.eval()
            optimiser = new_optimiser(stage)
            if done and checkpoint:
                _restore_stage(stage, optimiser, checkpoint)
            with progress_bar(stage.name, (stage.epochs - done) * len(stage.examples)) as advance:
                for epoch in fit(stage, self._settings.seed, advance, optimiser, done):
                    # Until the last stage, some network that a prediction needs is still untrained.
                    dev_accuracy = accuracy(predict(task, dev_samples)) if stage is stages[-1] else {}
                    self._history.add(epoch, dev_accuracy)
                    self._save(task, stage, epoch, optimiser, plan)
                    log(f"{self._position}: {_describe(epoch, dev_accuracy)}")
                    if perf_counter() > self._pause_at:
                        raise Paused
            if epoch.unexplained == epoch.examples:
                log(
                    "warning: every training label had probability 0, so the last epoch learned nothing from them; "
                    "check that the data suits the task, or try another --provenance"
                )

    def _save(
        self, task: Task[Any], stage: Stage[Any], epoch: Epoch, optimiser: torch.optim.Adam, plan: dict[str, Any]
    ) -> None:
        position = f"epoch {epoch.number}/{stage.epochs} of {stage.name}"
        progress = {
            "plan": plan,
            "history": self._history.saved(),
            "seconds": perf_counter() - self._started,
            "random": random_state(self._settings.device),
            "loss": stage.loss.state_dict() if _has_state(stage.loss) else None,  # type: ignore[attr-defined]
        }
        with uninterrupted():
            self._checkpoints.write(task, position, progress, optimiser)
            self._position = position
            self._folder.write_json(CURVE, {"epochs": self._history.curve()})

    def _restore(self, task: Task[Any], plan: dict[str, Any]) -> Checkpoint | None:
        if not (self._folder.path / CHECKPOINT).exists():
            log(f"{self._folder.path} has no checkpoint, so training starts from the first epoch")
            return None
        checkpoint = self._checkpoints.read(to_resume=True)
        progress = checkpoint.progress or {}
        earlier = progress.get("plan", {})
        if earlier.get("stages") != plan["stages"] or len({earlier.get("data"), plan["data"]} - {None}) > 1:
            raise InputError(
                f"the data or the task has changed since {self._folder.path} was saved; restore it, or train a new run"
            )
        self._checkpoints.load(task, checkpoint)
        self._history = History.from_saved(progress["history"])
        self._started -= progress["seconds"]
        self._position = checkpoint.position
        restore_random_state(progress["random"], self._settings.device)
        log(f"Resuming after {checkpoint.position}")
        return checkpoint

    def _finish(self, task: Task[Any], dataset: Dataset[Any]) -> dict[str, Any]:
        folder = self._folder
        self._checkpoints.write_weights(task, str(self._position))
        metrics, predictions = score_splits(self._name, task, dataset)
        folder.write_predictions(predictions)
        folder.write_json(CURVE, {"epochs": self._history.curve()})
        folder.write(CURVE_PLOT, self._history.plot())
        with torch.no_grad():
            illustrations = task.illustrate(dataset, predictions)
        for file, content in illustrations.items():
            folder.write(file, content)
        timings: dict[str, Any] = {"total_seconds": perf_counter() - self._started, "threads": torch.get_num_threads()}
        timings |= {"backend": self._settings.reasoning.backend(self._settings.device), **self._history.timings()}
        folder.write_json(TIMINGS, timings)
        metrics |= {"training": self._history.summary(), "illustrations": list(illustrations)}
        with uninterrupted():
            folder.write_json(METRICS, metrics)
            (folder.path / CHECKPOINT).unlink()
        return metrics | {"timings": timings}


def _has_state(loss: Any) -> bool:
    return hasattr(loss, "state_dict") and not isinstance(loss, torch.nn.Module)


def _restore_stage(stage: Stage[Any], optimiser: torch.optim.Adam, checkpoint: Checkpoint) -> None:
    optimiser.load_state_dict(optimiser.state_dict() | {"state": checkpoint.adam})
    if checkpoint.progress and _has_state(stage.loss):
        stage.loss.load_state_dict(checkpoint.progress["loss"])  # type: ignore[attr-defined]


def _dev_samples(splits: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    # They are drawn at random, since every nth example might always have the same label.
    return {
        split: random.Random(0).sample(examples, min(len(examples), DEV_SAMPLE_SIZE))
        for split, examples in splits.items()
        if is_dev(split)
    }


def _describe(epoch: Epoch, dev_accuracy: Mapping[str, float]) -> str:
    parts = [f"loss {epoch.loss:.4f}", *(f"{one_line(split)} {share:.0%}" for split, share in dev_accuracy.items())]
    if epoch.unexplained:
        parts.append(f"{epoch.unexplained} unexplained")
    if epoch.skipped_steps:
        parts.append(f"{epoch.skipped_steps} of {epoch.steps} steps skipped")
    return f"{', '.join(parts)} ({epoch.seconds:.1f} s)"
