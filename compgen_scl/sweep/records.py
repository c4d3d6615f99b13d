"""A sweep's jobs as the rows of its CSV files."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from io import StringIO
from typing import Any

from compgen_scl.sweep.grid import Grid
from compgen_scl.sweep.results import FORMAT
from compgen_scl.sweep.runs import Failure, Job, JobOutcome, Outcomes, SweepRun, TrialResult, Variant

Record = dict[str, Any]

_FIRST = ("provenance", "k", "seed", "learning_rate", "status")
_LAST = (
    *("calibration_error", "exact_distance", "reasoning_ms", "training_seconds"),
    *("error", "folder", "format", "coverage", "untrained_coverage", "distance_from"),
)
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "\n")


def final_records(grids: Sequence[Grid], outcomes: Outcomes) -> list[Record]:
    """Give the rows of `results.csv`: the runs at the chosen learning rates."""
    return _records(grids, outcomes, lambda grid, variant: grid.finals(variant, outcomes))


def trial_records(grids: Sequence[Grid], outcomes: Outcomes) -> list[Record]:
    """Give the rows of `learning_rates.csv`: each seed of each trial, and any whole runs that lost."""
    return _records(
        grids, outcomes, lambda grid, variant: [*grid.trials(variant, outcomes), *grid.runner_ups(variant, outcomes)]
    )


def failure_records(grids: Sequence[Grid], outcomes: Outcomes) -> list[Record]:
    def failed(grid: Grid, variant: Variant) -> list[Job]:
        return [job for job in grid.jobs(outcomes) if job.variant == variant and isinstance(outcomes[job], Failure)]

    return _records(grids, outcomes, failed)


def _flag_column(name: str) -> str:
    """A varied flag's column has the flag's name, unless that could be another column's."""
    return f"flag_{name}" if name in (*_FIRST, *_LAST) or name.startswith(("accuracy_", "concept_", "flag_")) else name


def spreadsheet(rows: Sequence[Mapping[str, Any]]) -> bytes:
    text = StringIO()
    writer = csv.DictWriter(text, list(rows[0]) if rows else [*_FIRST, *_LAST])
    writer.writeheader()
    writer.writerows({column: _as_text(cell) for column, cell in row.items()} for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _records(grids: Sequence[Grid], outcomes: Outcomes, jobs: Callable[[Grid, Variant], Iterable[Job]]) -> list[Record]:
    """Give the rows of those of each variant's `jobs` that have ended. All have the same keys."""
    rows = [
        {_flag_column(name): value for name, value in grid.flags.items()} | row
        for grid in grids
        for variant in grid.variants
        for job in jobs(grid, variant)
        if job in outcomes
        for row in _rows(job, outcomes[job])
    ]
    columns = dict.fromkeys([*map(_flag_column, grids[0].flags), *_FIRST])
    for prefix in "accuracy_", "concept_":
        columns |= dict.fromkeys(column for row in rows for column in row if column.startswith(prefix))
    return [{column: row.get(column) for column in (*columns, *_LAST)} for row in rows]


def _rows(job: Job, outcome: JobOutcome) -> Iterator[Record]:
    row: Record = {"provenance": job.variant.provenance, "k": job.variant.k, "learning_rate": job.learning_rate}
    row |= {"seed": job.seed if isinstance(job, SweepRun) else None, "folder": job.folder, "format": FORMAT}
    if isinstance(outcome, Failure):
        yield row | {"status": "failed", "error": outcome.reason}
    elif isinstance(outcome, TrialResult):
        for seed, score in outcome.dev_accuracy.items():
            yield row | {"status": "trial", "seed": seed, "accuracy_early_dev": score}
    else:
        row |= {f"accuracy_{split}": score for split, score in outcome.accuracy.items()}
        for split, concepts in outcome.concept_accuracy.items():
            row |= {f"concept_{split}:{concept}": score for concept, score in concepts.items()}
        yield row | {"status": "ok"} | outcome.model_dump(include={*_LAST})


def _as_text(cell: Any) -> Any:
    """Keep a spreadsheet program from running a user's text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_MARKS) else cell
