"""Which jobs a sweep needs, and how each provenance gets a learning rate that holds over seeds.

A rate is judged by its worst seed on dev, since a rate that is too high often wins on one seed and fails on the next.
Training every rate on every seed would nearly double a sweep, so the rates race:

1. The middle rate, which is by default the task's own, gets a trial: the start of a run on each of the first seeds.
2. Every other rate gets the same trial, and is dropped at the first seed on which it is not clearly ahead of the middle
   rate's worst. "Clearly" matters, since a higher rate is often ahead at the start and no better at the end.
3. The winner is trained to the end on every seed.
4. If one seed then ends far below another, the rate has failed late. The next lower rate, or the next higher if there
   is none, is trained on that seed and, if it does clearly better, on the rest. The better worst seed decides.

Nothing here has state: what is needed next follows from the outcomes so far, so a resumed sweep makes the same choice.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from compgen_scl.sweep.runs import FAILED, Job, Outcomes, RunResult, SweepRun, Trial, TrialResult, Variant

RATE_FACTORS = (0.25, 1, 4)
"""The usual learning rates, as multiples of the task's own."""
TRIAL_SEEDS = 3
TRIAL_SHARE = 0.22
"""The share of a run's steps that a trial takes. Three rates on three seeds then cost at most two runs."""
CLEAR_LEAD = 0.02
"""How much more dev accuracy a rate needs to displace another."""
WIDE_GAP = 0.1
"""A rate does not hold if its seeds end further apart than this on dev."""


@dataclass(frozen=True)
class Grid:
    """The runs of one condition: each variant on each seed, at a learning rate that is chosen for that variant."""

    variants: tuple[Variant, ...]
    learning_rates: tuple[float, ...]
    """In rising order."""
    seeds: tuple[int, ...]
    flags: dict[str, Any] = field(default_factory=dict)
    """The values of the flags in which it differs from the sweep's other grids."""
    group: str = ""
    """The sub-folder that holds its jobs."""
    first_seed_chooses: bool = False
    """Sweeps of format 1 chose by a whole run of each rate on the first seed. They go on so, to keep their results."""

    def __len__(self) -> int:
        """The number of jobs, unless a rate fails late."""
        trials = len(self.learning_rates) - self.first_seed_chooses if len(self.learning_rates) > 1 else 0
        return len(self.variants) * (trials + len(self.seeds))

    def jobs(self, outcomes: Outcomes) -> Iterator[Job]:
        """Give every job that is known to be needed, given those that have ended."""
        for variant in self.variants:
            yield from dict.fromkeys([*self.trials(variant, outcomes), *self._choose(variant, outcomes)[1]])

    def finals(self, variant: Variant, outcomes: Outcomes) -> list[SweepRun]:
        """Give a run for each seed at the chosen learning rate, or none while the trials go on."""
        return self._choose(variant, outcomes)[0]

    def runner_ups(self, variant: Variant, outcomes: Outcomes) -> list[SweepRun]:
        """Give the whole runs at another rate than the chosen one, which there are only after a late failure."""
        finals, runs = self._choose(variant, outcomes)
        return [run for run in runs if run not in finals]

    def trials(self, variant: Variant, outcomes: Outcomes) -> list[Job]:
        """Give the job that tries each learning rate. The middle rate's comes alone until it has ended."""
        if len(self.learning_rates) == 1:
            return []
        if self.first_seed_chooses:
            return [self.runs(variant, rate)[0] for rate in self.learning_rates]
        seeds = self.seeds[:TRIAL_SEEDS]
        middle = Trial(variant, self._middle_rate, seeds, FAILED, self.group)
        if middle not in outcomes:
            return [middle]
        to_beat = round(worst_on_dev(middle, outcomes) + CLEAR_LEAD, 9)
        return [
            middle if rate == middle.learning_rate else Trial(variant, rate, seeds, to_beat, self.group)
            for rate in self.learning_rates
        ]

    def runs(self, variant: Variant, rate: float) -> list[SweepRun]:
        return [SweepRun(variant, rate, seed, self.group) for seed in self.seeds]

    def _choose(self, variant: Variant, outcomes: Outcomes) -> tuple[list[SweepRun], list[SweepRun]]:
        """Give the runs of the best rate so far, and all the whole runs that are needed to choose it."""
        if (rate := self._winning_rate(variant, outcomes)) is None:
            return [], []
        runs = self.runs(variant, rate)
        if self.first_seed_chooses or len(self.learning_rates) == 1 or any(run not in outcomes for run in runs):
            return runs, runs
        scores = [worst_on_dev(run, outcomes) for run in runs]
        if max(scores) - min(scores) <= WIDE_GAP:
            return runs, runs

        place = self.learning_rates.index(rate)
        rivals = self.runs(variant, self.learning_rates[place - 1 if place else 1])
        on_worst_seed = rivals[scores.index(min(scores))]
        if worst_on_dev(on_worst_seed, outcomes) <= min(scores) + CLEAR_LEAD:
            return runs, [*runs, on_worst_seed]
        rival_holds = all(worst_on_dev(run, outcomes) > min(scores) for run in rivals)
        return rivals if rival_holds else runs, [*runs, *rivals]

    def _winning_rate(self, variant: Variant, outcomes: Outcomes) -> float | None:
        """Give the learning rate whose trial went best, or None until all trials have ended."""
        trials = self.trials(variant, outcomes)
        if any(trial not in outcomes for trial in trials):
            return None

        def merit(trial: Job) -> tuple[float, float]:
            head_start = CLEAR_LEAD if isinstance(trial, Trial) and trial.learning_rate == self._middle_rate else 0
            return round(worst_on_dev(trial, outcomes) + head_start, 9), -self._off_middle(trial.learning_rate)

        return max(trials, key=merit).learning_rate if trials else self.learning_rates[0]

    @property
    def _middle_rate(self) -> float:
        return min(self.learning_rates, key=self._off_middle)

    def _off_middle(self, rate: float) -> float:
        distance = abs(_log(rate) - sum(map(_log, self.learning_rates)) / len(self.learning_rates))
        # Rounded, so that the lower of two rates is their middle. Format 1 left that tie to the rounding error.
        return distance if self.first_seed_chooses else round(distance, 9)


def dev_by_seed(job: Job, outcomes: Outcomes) -> dict[int, float]:
    """Give a job's dev accuracy on each seed that it trained. It has none if it failed or has not ended."""
    outcome = outcomes.get(job)
    if isinstance(outcome, RunResult) and isinstance(job, SweepRun) and outcome.dev_accuracy is not None:
        return {job.seed: outcome.dev_accuracy}
    return outcome.dev_accuracy if isinstance(outcome, TrialResult) else {}


def worst_on_dev(job: Job, outcomes: Outcomes) -> float:
    return min(dev_by_seed(job, outcomes).values(), default=FAILED)


def _log(rate: float) -> float:
    return math.log(max(rate, 1e-300))
