"""The rows of the paper's two tables. A row's runs are kept on disk, and one that has finished is never repeated."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from compgen_scl._atomic import write_atomically
from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import settings_class
from compgen_scl.tasks.vrr.task import PUBLISHED as PUBLISHED_PICTURES
from compgen_scl.tasks.wps.public_data import PUBLISHED as PUBLISHED_WORD_PROBLEMS
from compgen_scl.training.run_folder import METRICS, RunFolder
from compgen_scl.training.seeding import seeded
from compgen_scl.training.trainer import train
from eval.baselines.catalogue import FAMILIES, Baseline, Family

FORMAT = 1


@dataclass(frozen=True)
class Row(ABC):
    name: str
    seeds: int
    published: Mapping[str, float]
    """The paper's accuracy by split, as a fraction. Empty for a row that the paper lacks."""

    @abstractmethod
    def accuracy(self, folder: Path, seed: int, epochs: int | None) -> Mapping[str, float]:
        """Give a run's accuracy by split, and train it first unless `folder` has it."""


@dataclass(frozen=True)
class BaselineRow(Row):
    family: Family
    baseline: Baseline
    remedied: bool

    def accuracy(self, folder: Path, seed: int, epochs: int | None) -> Mapping[str, float]:
        schedule = replace(self.baseline.schedule, epochs=epochs or self.baseline.schedule.epochs)
        identity = {"format": FORMAT, "row": self.name, "seed": seed, "schedule": asdict(schedule)}
        path = folder / f"seed-{seed}.json"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            started = perf_counter()
            with seeded(seed):
                result = self.family.run(self.baseline.network, schedule, self.remedied, seed)
            record = {**identity, "seconds": perf_counter() - started, **result}
            write_atomically(path, json.dumps(record, indent=2).encode())
        return _read_accuracy(path, identity)


@dataclass(frozen=True)
class OurRow(Row):
    task: str
    flags: Mapping[str, Any]

    def accuracy(self, folder: Path, seed: int, epochs: int | None) -> Mapping[str, float]:
        settings = settings_class(self.task)(**self.flags, seed=seed)
        settings = settings.replace(epochs=epochs or settings.epochs)
        run = RunFolder(folder / f"seed-{seed}")
        if not run.is_finished():
            train(self.task, settings, run.path)
        elif run.read_settings() != (self.task, settings):
            raise _other_settings(run.path)
        return _read_accuracy(run.path / METRICS, {})


def rows(task: str) -> list[Row]:
    family = FAMILIES[task]
    baselines: list[Row] = []
    for baseline in family.baselines:
        published = {test: figure / 100 for test, figure in zip(family.tests, baseline.published, strict=True)}
        baselines += [
            BaselineRow(baseline.name, baseline.seeds, published, family, baseline, remedied=False),
            BaselineRow(f"{baseline.name}+{family.remedy}", baseline.seeds, {}, family, baseline, remedied=True),
        ]
    return [*baselines, *(row for row in _OURS if row.task == task)]


_OURS = (
    OurRow("Ours", 3, PUBLISHED_WORD_PROBLEMS, "wps", {"data": "paper"}),
    OurRow("Ours+story", 3, {}, "wps", {"data": "paper", "perception": "story"}),
    OurRow("Ours", 3, PUBLISHED_PICTURES, "vrr", {"rule": "boxes", "augment": False}),
    OurRow("Ours+augmentation", 3, {}, "vrr", {}),
)


def _read_accuracy(path: Path, identity: Mapping[str, Any]) -> Mapping[str, float]:
    try:
        record = json.loads(path.read_bytes())
        accuracy = {split: float(share) for split, share in record["accuracy"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is not a run's result; delete it to train that run again") from None
    if any(record.get(key) != value for key, value in identity.items()):
        raise _other_settings(path)
    return accuracy


def _other_settings(path: Path) -> InputError:
    return InputError(f"{path} is from a run with other settings; delete it, or choose another --out")
