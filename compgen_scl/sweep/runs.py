"""The two kinds of job in a sweep, whole runs and short trials of a learning rate, and how each may end."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from statistics import mean
from typing import Any

from pydantic import BaseModel, field_validator

from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import is_dev

FAILED = -1.0
"""The dev accuracy that a failed job counts as, which is below that of any other."""


@dataclass(frozen=True)
class Variant:
    provenance: str
    k: int | None
    """None where k makes no difference."""

    def __str__(self) -> str:
        return self.provenance if self.k is None else f"{self.provenance} k={self.k}"

    @property
    def name(self) -> str:
        """The start of its folders' names."""
        provenance = self.provenance
        if not provenance.isidentifier():
            class_name = re.sub(r"\W", "_", provenance.rpartition(":")[2], flags=re.ASCII)[:60]
            provenance = f"{class_name}-{_short_digest(provenance)}"
        return provenance if self.k is None else f"{provenance}-k{self.k}"


@dataclass(frozen=True)
class SweepRun:
    """A whole run, as `train` would make it."""

    variant: Variant
    learning_rate: float
    seed: int
    group: str = ""
    """The sub-folder of its grid. See `group_name`."""

    def __str__(self) -> str:
        return f"{self.variant}, learning rate {self.learning_rate:g}, seed {self.seed}"

    @property
    def folder(self) -> str:
        """Its place in the sweep's folder."""
        return str(PurePosixPath("runs", self.group, f"{self.variant.name}-lr{self.learning_rate!r}-seed{self.seed}"))

    def settings(self, common: Settings) -> Settings:
        provenance, k = self.variant.provenance, self.variant.k or common.k
        return common.replace(provenance=provenance, k=k, learning_rate=self.learning_rate, seed=self.seed)


@dataclass(frozen=True)
class Trial:
    """The first steps of a learning rate's run on each of some seeds. Only their dev accuracies are kept."""

    variant: Variant
    learning_rate: float
    seeds: tuple[int, ...]
    to_beat: float
    """The trial ends at the first seed whose dev accuracy is no higher than this."""
    group: str = ""

    def __str__(self) -> str:
        return f"{self.variant}, trial of learning rate {self.learning_rate:g}"

    @property
    def folder(self) -> str:
        return str(PurePosixPath("trials", self.group, f"{self.variant.name}-lr{self.learning_rate!r}"))

    def is_over(self, dev_accuracy: Mapping[int, float]) -> bool:
        """Whether the accuracies so far, by seed, settle the trial."""
        return dev_accuracy.keys() >= set(self.seeds) or any(score <= self.to_beat for score in dev_accuracy.values())


class RunResult(BaseModel, frozen=True, allow_inf_nan=False):
    """Accuracies, errors and distances are fractions."""

    release: str
    accuracy: dict[str, float]
    concept_accuracy: dict[str, dict[str, float]] = {}
    """By split, and then by concept."""
    accuracy_by_size: dict[int, float]
    calibration_error: float
    exact_distance: float | None
    """From the answers of `distance_from`. None if the task's predictions have no distribution."""
    distance_from: str = "exact"
    """It is `auto` where `exact` refuses the program."""
    reasoning_ms: float | None
    """In one training step, forward and backward. None if training used no engine that can be timed."""
    training_seconds: float
    coverage: float | None = None
    """The share of the probability that the kept proofs cover. None for a provenance without a k."""
    untrained_coverage: float | None = None

    @field_validator("reasoning_ms")
    @classmethod
    def _unknown_if_zero(cls, milliseconds: float | None) -> float | None:
        return milliseconds or None

    @property
    def dev_accuracy(self) -> float | None:
        return mean_on_dev(self.accuracy)


class TrialResult(BaseModel, frozen=True, allow_inf_nan=False):
    release: str
    dev_accuracy: dict[int, float]
    """By seed."""


@dataclass(frozen=True)
class Failure:
    reason: str


Job = SweepRun | Trial
JobOutcome = RunResult | TrialResult | Failure
Outcomes = Mapping[Job, JobOutcome]
"""The jobs that have ended."""


def mean_on_dev(accuracy: Mapping[str, float]) -> float | None:
    """The dev splits count equally. The mean is rounded, so that equal scores tie whatever the order of their terms."""
    scores = [score for split, score in accuracy.items() if is_dev(split)]
    return round(mean(scores), 9) if scores else None


def group_name(flags: Mapping[str, Any]) -> str:
    """Give the sub-folder for some values of the flags, such as `digits=5`. A value unfit for a name is hashed."""
    return ",".join(
        f"{name}={value if re.fullmatch(r'[a-z0-9.+_-]{0,29}[a-z0-9]', str(value)) else _short_digest(value)}"
        for name, value in flags.items()
    )


def describe_flags(flags: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in flags.items())


def _short_digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]
