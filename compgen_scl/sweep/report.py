"""A sweep's tables, and its report in Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from compgen_scl._console import one_line
from compgen_scl.sweep.grid import Failure, Grid, Outcomes, RunResult, SweepRun
from compgen_scl.sweep.measures import CONFIDENCE_BINS, SAMPLE_SIZE
from compgen_scl.sweep.results import RUNS, Spread, Summary
from compgen_scl.tasks.registry import short_name, task_class
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import held_out

LOW_COVERAGE = 0.01
"""Top-1 learned the example's mazes from an untrained coverage of 3%."""

# An underscore within a word is plain already. A colon or dot could make a link of a name.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@!#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


@dataclass(frozen=True)
class ReportTable:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def report(
    task: str, settings: Settings, data: str, grid: Grid, outcomes: Outcomes, summaries: Sequence[Summary]
) -> bytes:
    blocks = [
        f"# Provenances compared on {_text(short_name(task))}",
        f"Data: {_text(data)}. Settings that differ from the defaults: {_changed_settings(settings)}.",
        *_failures(outcomes),
        *(_results(task_class(task).size_name, grid, outcomes, summaries) if summaries else ["No run succeeded."]),
    ]
    return ("\n\n".join(blocks) + "\n").encode(errors="backslashreplace")


def _results(size: str, grid: Grid, outcomes: Outcomes, summaries: Sequence[Summary]) -> Iterator[str]:
    splits = list(summaries[0].accuracy)
    tests = held_out(splits)
    yield f"Seeds: {', '.join(map(str, grid.seeds))}. Figures are the mean ± standard deviation over them."
    yield _markdown(accuracy_table("Accuracy in %", summaries, tests))
    yield "![Accuracy by provenance](accuracy.png)"
    if others := [split for split in splits if split not in tests]:
        yield _markdown(accuracy_table("Accuracy in % on the splits that trained and chose", summaries, others))

    yield _markdown(cost_table(summaries))
    yield (
        f"Calibration error is the gap between confidence and accuracy, in {CONFIDENCE_BINS} bins, over all of "
        f"{_text(', '.join(tests))}. Distance is the total variation between a provenance's answers and those of "
        f"`exact`, or of `auto` where that refuses, with the same weights, on up to {SAMPLE_SIZE} of those examples. "
        "Reasoning is grounding and the forward and backward passes. Runs that shared a machine slowed each other."
    )
    yield "![Accuracy against time](time.png)"
    yield "## The effect of k"
    yield "![The effect of k](k.png)"
    if coverage := coverage_table(summaries):
        yield _markdown(coverage)
        yield (
            "This is the share of the probability, by `auto`, that the kept proofs cover "
            "on the same examples. Only the facts in those proofs get a gradient."
        )
        yield from (f"**Warning:** {_text(warning)}." for warning in coverage_warnings(summaries))
    if any(summary.accuracy_by_size for summary in summaries):
        yield _markdown(size_table(summaries, size))
        yield "![Accuracy against size](size.png)"

    if len(grid.learning_rates) > 1:
        yield _markdown(learning_rate_table(grid, outcomes))
        yield "The dev splits count equally, and a tie goes to the rate nearest the middle."
    else:
        yield "## Learning rate"
        yield f"Every run had {grid.learning_rates[0]:g}; no rate was chosen on dev."


def _failures(outcomes: Outcomes) -> Iterator[str]:
    failed = [(run, outcome.reason) for run, outcome in outcomes.items() if isinstance(outcome, Failure)]
    if failed:
        yield "## Failed runs"
        yield "They are left out of every figure. The same command tries them again."
        yield "\n".join(f"- `{RUNS}/{run.name}`: {_text(reason)}" for run, reason in failed)


def _changed_settings(settings: Settings) -> str:
    fields = type(settings).model_fields
    values = {name: getattr(settings, name) for name in fields if name != "data"}
    changed = [f"{name} {value}" for name, value in values.items() if value != fields[name].default]
    return _text(", ".join(changed)) or "none"


def accuracy_table(title: str, summaries: Sequence[Summary], splits: Iterable[str]) -> ReportTable:
    shown = list(splits)
    rows = [[one_line(each.label), *(_percent(each.accuracy.get(split)) for split in shown)] for each in summaries]
    return ReportTable(title, ["Provenance", *map(one_line, shown)], rows)


def cost_table(summaries: Sequence[Summary]) -> ReportTable:
    reference = " or ".join(sorted({each.distance_from for each in summaries}))
    headings = ["Provenance", "Learning rate", "Seeds", "Calibration error, %", f"Distance from {reference}, %"]
    rows = [
        [
            one_line(each.label),
            f"{each.learning_rate:g}",
            str(len(each.seeds)),
            _percent(each.calibration_error),
            _percent(each.exact_distance, digits=2),
            _number(each.reasoning_ms, digits=2),
            _number(each.training_seconds, digits=1),
        ]
        for each in summaries
    ]
    return ReportTable("Calibration and cost", [*headings, "Reasoning a step, ms", "Training, s"], rows)


def coverage_table(summaries: Sequence[Summary]) -> ReportTable | None:
    measured = [each for each in summaries if each.coverage or each.untrained_coverage]
    rows = [[one_line(each.label), _percent(each.untrained_coverage), _percent(each.coverage)] for each in measured]
    return (
        ReportTable("Coverage of the kept proofs in %", ["Provenance", "Untrained", "Trained"], rows) if rows else None
    )


def coverage_warnings(summaries: Sequence[Summary]) -> Iterator[str]:
    for each in summaries:
        shares = {"untrained": each.untrained_coverage, "trained": each.coverage}
        for when, share in shares.items():
            if share is not None and share.mean < LOW_COVERAGE:
                yield (
                    f"the proofs of {each.label} cover {share.mean:.1%} of the probability with {when} networks, "
                    "so it may not learn; compare it with auto"
                )
                break


def size_table(summaries: Sequence[Summary], size: str) -> ReportTable:
    sizes = sorted({count for each in summaries for count in each.accuracy_by_size})
    rows = [[one_line(each.label), *(_percent(each.accuracy_by_size.get(n)) for n in sizes)] for each in summaries]
    return ReportTable(f"Accuracy in %, by the {size}", ["Provenance", *map(str, sizes)], rows)


def learning_rate_table(grid: Grid, outcomes: Outcomes) -> ReportTable:
    def cell(trial: SweepRun) -> str:
        outcome = outcomes.get(trial)
        if not isinstance(outcome, RunResult) or outcome.dev_accuracy is None:
            return "failed" if outcome else ""
        return f"{100 * outcome.dev_accuracy:.1f}" + " (chosen)" * (trial in grid.finals(trial.variant, outcomes))

    rows = [[one_line(str(variant)), *map(cell, grid.trials(variant))] for variant in grid.variants]
    title = f"Dev accuracy in % with seed {grid.seeds[0]}, by learning rate"
    return ReportTable(title, ["Provenance", *(f"{rate:g}" for rate in grid.learning_rates)], rows)


def _percent(spread: Spread | None, digits: int = 1) -> str:
    return "" if spread is None else _number(spread, digits, scale=100)


def _number(spread: Spread, digits: int, scale: float = 1) -> str:
    figures = [spread.mean] if spread.deviation is None else [spread.mean, spread.deviation]
    return " ± ".join(f"{scale * figure:.{digits}f}" for figure in figures)


def _markdown(table: ReportTable) -> str:
    headings, *rows = ("| " + " | ".join(map(_text, cells)) + " |" for cells in [table.headings, *table.rows])
    return "\n".join([f"## {table.title}", "", headings, "|---|" + "---:|" * (len(table.headings) - 1), *rows])


def _text(words: str) -> str:
    """Keep a user's text from being read as markup."""
    return _MARKUP.sub(r"\\\g<0>", one_line(words))
