"""A sweep's runs, as records and as the mean and spread over seeds."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, TypeVar

from compgen_scl.sweep.grid import Failure, Grid, Outcomes, RunResult, SweepRun, Variant
from compgen_scl.tasks.task import held_out

FORMAT = 1
RUNS = "runs"
REPORT = "report.md"

_FIRST = ("provenance", "k", "seed", "learning_rate", "status")
_LAST = (
    *("calibration_error", "exact_distance", "reasoning_ms", "training_seconds"),
    *("error", "folder", "format", "coverage", "untrained_coverage", "distance_from"),
)
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "\n")

Key = TypeVar("Key")


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None
    """The sample standard deviation; None for one seed."""

    @classmethod
    def of(cls, values: Iterable[float]) -> Spread:
        listed = list(values)
        return cls(fmean(listed), stdev(listed) if len(listed) > 1 else None)


@dataclass(frozen=True)
class Summary:
    """One variant, over the seeds that succeeded."""

    provenance: str
    k: int | None
    learning_rate: float
    seeds: tuple[int, ...]
    accuracy: dict[str, Spread]
    test_accuracy: Spread
    """The test splits count equally."""
    accuracy_by_size: dict[int, Spread]
    calibration_error: Spread
    exact_distance: Spread | None
    reasoning_ms: Spread
    training_seconds: Spread
    coverage: Spread | None
    untrained_coverage: Spread | None
    distance_from: str = "exact"
    """It is `auto` if `exact` refused for any seed."""

    @property
    def label(self) -> str:
        return str(Variant(self.provenance, self.k))


def summarise(grid: Grid, outcomes: Outcomes) -> list[Summary]:
    summaries = []
    for variant in grid.variants:
        runs = grid.finals(variant, outcomes)
        by_seed = {run.seed: outcome for run in runs if isinstance(outcome := outcomes.get(run), RunResult)}
        if not by_seed:
            continue
        results = list(by_seed.values())
        tests = held_out(results[0].accuracy)
        summaries.append(
            Summary(
                provenance=variant.provenance,
                k=variant.k,
                learning_rate=runs[0].learning_rate,
                seeds=tuple(by_seed),
                accuracy=_spreads([result.accuracy for result in results]),
                test_accuracy=Spread.of(fmean(result.accuracy[split] for split in tests) for result in results),
                accuracy_by_size=dict(sorted(_spreads([result.accuracy_by_size for result in results]).items())),
                calibration_error=Spread.of(result.calibration_error for result in results),
                exact_distance=_known(result.exact_distance for result in results),
                reasoning_ms=Spread.of(result.reasoning_ms for result in results),
                training_seconds=Spread.of(result.training_seconds for result in results),
                coverage=_known(result.coverage for result in results),
                untrained_coverage=_known(result.untrained_coverage for result in results),
                distance_from=min(result.distance_from for result in results),
            )
        )
    return summaries


def _known(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread.of(known) if known else None


def _spreads(by_seed: Sequence[Mapping[Key, float]]) -> dict[Key, Spread]:
    keys = dict.fromkeys(key for values in by_seed for key in values)
    return {key: Spread.of(values[key] for values in by_seed if key in values) for key in keys}


@dataclass(frozen=True)
class Comparison:
    """What a sweep found."""

    task: str
    data: str
    folder: Path
    records: list[dict[str, Any]]
    """The rows of `results.csv`, one for each provenance, k and seed: `pandas.DataFrame(comparison.records)`."""
    summaries: list[Summary]
    failures: list[dict[str, Any]]
    """The records of the runs that failed, those that only tried a learning rate included."""

    @property
    def report(self) -> Path:
        """The path of `report.md`."""
        return self.folder / REPORT


def records(runs: Iterable[SweepRun], outcomes: Outcomes) -> list[dict[str, Any]]:
    """Give one for each of the runs that has ended. All have the same keys."""
    rows = [_record(run, outcomes[run]) for run in runs if run in outcomes]
    accuracies = dict.fromkeys(column for row in rows for column in row if column.startswith("accuracy_"))
    return [{column: row.get(column) for column in (*_FIRST, *accuracies, *_LAST)} for row in rows]


def spreadsheet(rows: Sequence[Mapping[str, Any]]) -> bytes:
    text = StringIO()
    writer = csv.DictWriter(text, list(rows[0]) if rows else [*_FIRST, *_LAST])
    writer.writeheader()
    writer.writerows({column: _inert(cell) for column, cell in row.items()} for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _record(run: SweepRun, outcome: RunResult | Failure) -> dict[str, Any]:
    row: dict[str, Any] = {"provenance": run.variant.provenance, "k": run.variant.k, "seed": run.seed}
    row |= {"learning_rate": run.learning_rate, "folder": f"{RUNS}/{run.name}", "format": FORMAT}
    if isinstance(outcome, Failure):
        return row | {"status": "failed", "error": outcome.reason}
    accuracies = {f"accuracy_{split}": score for split, score in outcome.accuracy.items()}
    return row | {"status": "ok"} | accuracies | outcome.model_dump(include={*_LAST})


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet program from running a user's text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_MARKS) else cell
