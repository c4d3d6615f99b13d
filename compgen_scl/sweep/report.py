"""A sweep's report, in Markdown."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from compgen_scl._console import one_line
from compgen_scl.sweep import tables
from compgen_scl.sweep.grid import CLEAR_LEAD, TRIAL_SHARE, WIDE_GAP, Grid
from compgen_scl.sweep.measures import CONFIDENCE_BINS, SAMPLE_SIZE
from compgen_scl.sweep.records import failure_records
from compgen_scl.sweep.results import Summary, coverage_warnings, held_out_splits
from compgen_scl.sweep.runs import Outcomes
from compgen_scl.tasks.registry import short_name, task_class
from compgen_scl.tasks.settings import Settings, flag

# An underscore within a word is plain already. A colon or dot could make a link of a name.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@!#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def report(
    task: str, settings: Settings, data: str, grids: Sequence[Grid], outcomes: Outcomes, summaries: Sequence[Summary]
) -> bytes:
    changed = _changed_settings(settings, besides=["data", *grids[0].flags])
    blocks = [
        f"# Provenances compared on {_text(short_name(task))}",
        f"Data: {_text(data)}. Settings that differ from the defaults: {changed}.",
        *_failures(grids, outcomes),
    ]
    if summaries:
        blocks.append(
            f"Seeds: {', '.join(map(str, grids[0].seeds))}. Figures are the mean ± standard deviation over them."
        )
        blocks += [*_results(task_class(task).size_name, summaries), *_learning_rates(grids, outcomes)]
    else:
        blocks.append("No run succeeded.")
    return ("\n\n".join(blocks) + "\n").encode(errors="backslashreplace")


def _results(size_name: str, summaries: Sequence[Summary]) -> Iterator[str]:
    yield _markdown(tables.accuracy_table(summaries))
    if any(summary.test_concept_accuracy for summary in summaries):
        yield (
            "A concept's accuracy is that of the network's own judgements, on the tests. Right answers from wrong "
            "concepts are a reasoning shortcut."
        )
    for name in summaries[0].flags:
        yield f"![Results against {_text(flag(name))}](by_{name}.png)"
    yield "![Accuracy by provenance](accuracy.png)"
    if others := tables.other_splits_table(summaries):
        yield _markdown(others)

    yield _markdown(tables.cost_table(summaries))
    yield (
        f"Calibration error is the gap between confidence and accuracy, in {CONFIDENCE_BINS} bins, over all of "
        f"{_text(', '.join(held_out_splits(summaries)))}. Distance is the total variation between a provenance's "
        "answers and those of `exact`, or of `auto` where that refuses, with the same weights, on up to "
        f"{SAMPLE_SIZE} of those examples. Reasoning is grounding and the forward and backward passes. Runs that "
        "shared a machine slowed each other."
    )
    yield "![Accuracy against time](time.png)"
    yield "## The effect of k"
    yield "![The effect of k](k.png)"
    if coverage := tables.coverage_table(summaries):
        yield _markdown(coverage)
        yield (
            "This is the share of the probability, by `auto`, that the kept proofs cover "
            "on the same examples. Only the facts in those proofs get a gradient."
        )
        yield from (f"**Warning:** {_text(warning)}." for warning in coverage_warnings(summaries))
    if any(summary.accuracy_by_size for summary in summaries):
        yield _markdown(tables.size_table(summaries, size_name))
        yield "![Accuracy against size](size.png)"


def _learning_rates(grids: Sequence[Grid], outcomes: Outcomes) -> Iterator[str]:
    if by_first_seed := [grid for grid in grids if grid.first_seed_chooses]:
        title = f"Dev accuracy in % with seed {grids[0].seeds[0]}, by learning rate"
        yield _markdown(tables.learning_rate_table(title, by_first_seed, outcomes))
        yield "The dev splits count equally, and a tie goes to the rate nearest the middle."
    if raced := [grid for grid in grids if len(grid.learning_rates) > 1 and not grid.first_seed_chooses]:
        title = f"Dev accuracy in % after {TRIAL_SHARE:.0%} of training, by learning rate"
        yield _markdown(tables.learning_rate_table(title, raced, outcomes))
        yield (
            "A cell has a figure for each seed that was tried. A rate is judged by its worst, and must lead the middle "
            f"rate by {100 * CLEAR_LEAD:g} points. If its whole runs then end over {100 * WIDE_GAP:g} points apart, "
            "a neighbouring rate gets another chance."
        )
        if late := tables.late_failure_table(raced, outcomes):
            yield _markdown(late)
    if not (by_first_seed or raced):
        rates = " or ".join(dict.fromkeys(f"{grid.learning_rates[0]:g}" for grid in grids))
        yield "## Learning rate"
        yield f"Every run had {rates}; no rate was chosen on dev."


def _failures(grids: Sequence[Grid], outcomes: Outcomes) -> Iterator[str]:
    if failed := failure_records(grids, outcomes):
        yield "## Failed runs"
        yield "They are left out of every figure. The same command tries them again."
        yield "\n".join(f"- `{record['folder']}`: {_text(record['error'])}" for record in failed)


def _changed_settings(settings: Settings, besides: Collection[str]) -> str:
    fields = type(settings).model_fields
    values = {name: getattr(settings, name) for name in fields if name not in besides}
    changed = [f"{name} {value}" for name, value in values.items() if value != fields[name].default]
    return _text(", ".join(changed)) or "none"


def _markdown(table: tables.ReportTable) -> str:
    headings, *rows = ("| " + " | ".join(map(_text, cells)) + " |" for cells in [table.headings, *table.rows])
    return "\n".join([f"## {table.title}", "", headings, "|---|" + "---:|" * (len(table.headings) - 1), *rows])


def _text(words: str) -> str:
    """Keep a user's text from being read as markup."""
    return _MARKUP.sub(r"\\\g<0>", one_line(words))
