"""The tables of a sweep, as text in cells. The report and the terminal each lay them out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from compgen_scl._console import one_line
from compgen_scl.sweep.grid import Grid, dev_by_seed
from compgen_scl.sweep.results import Spread, Summary, held_out_splits, keys_of
from compgen_scl.sweep.runs import Job, Outcomes, Variant
from compgen_scl.tasks.settings import flag


@dataclass(frozen=True)
class ReportTable:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def accuracy_table(summaries: Sequence[Summary]) -> ReportTable:
    """Each concept stands beside the answers, where a reasoning shortcut shows as right answers from wrong concepts."""
    splits, concepts = held_out_splits(summaries), keys_of(summary.test_concept_accuracy for summary in summaries)
    rows = [
        [
            *map(_percent, map(summary.accuracy.get, splits)),
            *map(_percent, map(summary.test_concept_accuracy.get, concepts)),
        ]
        for summary in summaries
    ]
    return _by_summary("Accuracy in %", [*splits, *(f"Concept: {name}" for name in concepts)], summaries, rows)


def other_splits_table(summaries: Sequence[Summary]) -> ReportTable | None:
    tests = held_out_splits(summaries)
    splits = [split for split in keys_of(summary.accuracy for summary in summaries) if split not in tests]
    rows = [[_percent(summary.accuracy.get(split)) for split in splits] for summary in summaries]
    return (
        _by_summary("Accuracy in % on the splits that trained and chose", splits, summaries, rows) if splits else None
    )


def cost_table(summaries: Sequence[Summary]) -> ReportTable:
    reference = " or ".join(sorted({summary.distance_from for summary in summaries}))
    headings = ["Learning rate", "Seeds", "Calibration error, %", f"Distance from {reference}, %"]
    rows = [
        [
            f"{summary.learning_rate:g}",
            str(len(summary.seeds)),
            _percent(summary.calibration_error),
            _percent(summary.exact_distance, digits=2),
            _number(summary.reasoning_ms, digits=2),
            _number(summary.training_seconds, digits=1),
        ]
        for summary in summaries
    ]
    return _by_summary("Calibration and cost", [*headings, "Reasoning a step, ms", "Training, s"], summaries, rows)


def coverage_table(summaries: Sequence[Summary]) -> ReportTable | None:
    measured = [summary for summary in summaries if summary.coverage or summary.untrained_coverage]
    rows = [[_percent(summary.untrained_coverage), _percent(summary.coverage)] for summary in measured]
    return _by_summary("Coverage of the kept proofs in %", ["Untrained", "Trained"], measured, rows) if rows else None


def size_table(summaries: Sequence[Summary], size_name: str) -> ReportTable:
    sizes = sorted(keys_of(summary.accuracy_by_size for summary in summaries))
    rows = [[_percent(summary.accuracy_by_size.get(size)) for size in sizes] for summary in summaries]
    return _by_summary(f"Accuracy in %, by the {size_name}", map(str, sizes), summaries, rows)


def learning_rate_table(title: str, grids: Sequence[Grid], outcomes: Outcomes) -> ReportTable:
    """A cell has a trial's dev accuracy on each seed that it reached."""
    rates = sorted({rate for grid in grids for rate in grid.learning_rates})

    def cells(grid: Grid, variant: Variant) -> list[str]:
        texts = {trial.learning_rate: _dev_scores(trial, outcomes) for trial in grid.trials(variant, outcomes)}
        texts[grid.finals(variant, outcomes)[0].learning_rate] += " (chosen)"
        return [texts.get(rate, "") for rate in rates]

    rows = [(str(variant), grid.flags, cells(grid, variant)) for grid in grids for variant in grid.variants]
    return _table(title, (f"{rate:g}" for rate in rates), rows)


def late_failure_table(grids: Sequence[Grid], outcomes: Outcomes) -> ReportTable | None:
    """Where a rate's seeds ended far apart, show the whole runs of each rate that was then tried."""
    rows = []
    for grid in grids:
        for variant in grid.variants:
            if others := grid.runner_ups(variant, outcomes):
                for rate in sorted({run.learning_rate for run in [*others, *grid.finals(variant, outcomes)]}):
                    scores = [_dev_scores(run, outcomes) for run in grid.runs(variant, rate)]
                    rows.append((str(variant), grid.flags, [f"{rate:g}", *scores]))
    headings = ["Learning rate", *(f"Seed {seed}" for seed in grids[0].seeds)]
    return _table("Dev accuracy in % of whole runs, where seeds ended far apart", headings, rows) if rows else None


def _dev_scores(job: Job, outcomes: Outcomes) -> str:
    if job not in outcomes:
        return ""
    return ", ".join(f"{100 * score:.1f}" for score in dev_by_seed(job, outcomes).values()) or "failed"


def _by_summary(
    title: str, headings: Iterable[str], summaries: Sequence[Summary], rows: Sequence[Sequence[str]]
) -> ReportTable:
    labelled = [(summary.label, summary.flags, row) for summary, row in zip(summaries, rows, strict=True)]
    return _table(title, headings, labelled)


def _table(
    title: str, headings: Iterable[str], rows: Sequence[tuple[str, Mapping[str, Any], Sequence[str]]]
) -> ReportTable:
    """Each row is a variant's label, the values of the varied flags, and the other cells."""
    lines = [["Provenance", *map(flag, rows[0][1]), *headings]]
    lines += [[label, *map(str, flags.values()), *cells] for label, flags, cells in rows]
    first, *others = ([one_line(cell) for cell in line] for line in lines)
    return ReportTable(title, first, others)


def _percent(spread: Spread | None, digits: int = 1) -> str:
    return _number(spread, digits, scale=100)


def _number(spread: Spread | None, digits: int, scale: float = 1) -> str:
    figures = [] if spread is None else [spread.mean, spread.deviation]
    return " ± ".join(f"{scale * figure:.{digits}f}" for figure in figures if figure is not None)
