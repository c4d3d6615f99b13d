"""Which runs a sweep consists of, and how each ended.

A run's learning rate depends on earlier runs, so they fall due in two waves.
"""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import mean

from pydantic import BaseModel

from compgen_scl.errors import InputError
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import is_dev

PROVENANCES = ("auto", "exact", "difftopkproofs", "diffaddmultprob", "diffmaxmultprob", "diffminmaxprob")
KS = (1, 3, 10)
SEEDS = 3
RATE_FACTORS = (0.25, 1, 4)
"""Of the task's own learning rate."""
MOST_RUNS = 10_000


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asks of a sweep."""

    task: str
    settings: Settings
    provenances: tuple[str, ...]
    ks: tuple[int, ...]
    learning_rates: tuple[float, ...]
    """Empty for the usual choice."""
    seed_count: int
    jobs: int
    cluster: str | None

    def __post_init__(self) -> None:
        for flag, count in {"--seeds": self.seed_count, "--jobs": self.jobs}.items():
            if type(count) is not int or count < 1:
                raise InputError(f"{flag} must be at least 1, not {count!r}")
        runs = len(self.provenances) * len(self.ks) * (len(self.learning_rates) + self.seed_count)
        if runs > MOST_RUNS:
            raise InputError(f"this grid is over the limit of {MOST_RUNS:,} runs; give fewer --seeds or settings")
        self.settings.replace(seed=self.seeds[-1])  # Which checks the last seed.

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(range(self.settings.seed, self.settings.seed + self.seed_count))


class RunResult(BaseModel, frozen=True, allow_inf_nan=False):
    """Accuracies, errors and distances are fractions."""

    release: str
    accuracy: dict[str, float]
    accuracy_by_size: dict[int, float]
    calibration_error: float
    exact_distance: float | None
    """From the answers of `distance_from`. None if the task's predictions have no distribution."""
    distance_from: str = "exact"
    """It is `auto` where `exact` refuses the program."""
    reasoning_ms: float
    """In one training step, forward and backward."""
    training_seconds: float
    coverage: float | None = None
    """The share of the probability that the kept proofs cover. None for a provenance without a k."""
    untrained_coverage: float | None = None

    @property
    def dev_accuracy(self) -> float | None:
        scores = [score for split, score in self.accuracy.items() if is_dev(split)]
        return mean(scores) if scores else None


@dataclass(frozen=True)
class Failure:
    reason: str


@dataclass(frozen=True)
class Variant:
    provenance: str
    k: int | None
    """None where k makes no difference."""

    def __str__(self) -> str:
        return self.provenance if self.k is None else f"{self.provenance} k={self.k}"


@dataclass(frozen=True)
class SweepRun:
    variant: Variant
    learning_rate: float
    seed: int

    def __str__(self) -> str:
        return f"{self.variant}, learning rate {self.learning_rate:g}, seed {self.seed}"

    @property
    def name(self) -> str:
        """Its folder's name."""
        provenance, k = self.variant.provenance, self.variant.k
        if not provenance.isidentifier():
            class_name = re.sub(r"\W", "_", provenance.rpartition(":")[2], flags=re.ASCII)[:60]
            provenance = f"{class_name}-{hashlib.sha256(ascii(provenance).encode()).hexdigest()[:8]}"
        return f"{provenance}{'' if k is None else f'-k{k}'}-lr{self.learning_rate!r}-seed{self.seed}"

    def settings(self, common: Settings) -> Settings:
        provenance, k = self.variant.provenance, self.variant.k or common.k
        return common.replace(provenance=provenance, k=k, learning_rate=self.learning_rate, seed=self.seed)


Outcomes = Mapping[SweepRun, RunResult | Failure]


@dataclass(frozen=True)
class Grid:
    variants: tuple[Variant, ...]
    learning_rates: tuple[float, ...]
    seeds: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.variants) * (len(self.learning_rates) + len(self.seeds) - 1)

    def trials(self, variant: Variant) -> list[SweepRun]:
        """The runs that choose a variant's learning rate. The winner is also the run of the first seed."""
        return [SweepRun(variant, rate, self.seeds[0]) for rate in self.learning_rates]

    def finals(self, variant: Variant, outcomes: Outcomes) -> list[SweepRun]:
        """A run for each seed at the learning rate that did best on dev, or none while that is still open."""
        trials = self.trials(variant)
        if len(trials) > 1 and any(trial not in outcomes for trial in trials):
            return []
        middle = sum(map(_log, self.learning_rates)) / len(trials)

        def merit(trial: SweepRun) -> tuple[float, float]:
            outcome = outcomes.get(trial)
            dev = outcome.dev_accuracy if isinstance(outcome, RunResult) else None
            # Rounded, so that equal scores tie whatever the order of their terms.
            return -1 if dev is None else round(dev, 9), -abs(_log(trial.learning_rate) - middle)

        best = max(trials, key=merit)
        return [replace(best, seed=seed) for seed in self.seeds]

    def runs(self, outcomes: Outcomes) -> Iterator[SweepRun]:
        """Every run that is known to be needed, given those that have ended."""
        for variant in self.variants:
            yield from dict.fromkeys([*self.trials(variant), *self.finals(variant, outcomes)])


def _log(rate: float) -> float:
    return math.log(max(rate, 1e-300))
