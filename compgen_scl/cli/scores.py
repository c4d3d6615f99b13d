"""The tables that `train`, `evaluate` and `compare` print."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from compgen_scl._console import one_line, printable
from compgen_scl.cli.precision import describe_precision

_UNLIMITED_WIDTH = 10_000


def print_scores(metrics: Mapping[str, Any]) -> None:
    columns = {"Examples": {split: str(count) for split, count in metrics["examples"].items()}}
    columns["Accuracy"] = _percentages(metrics["accuracy"])
    if metrics["published"]:
        columns["The paper"] = _percentages(metrics["published"])
    if any(metrics["unanswered"].values()):
        columns["No prediction"] = {split: str(count) for split, count in metrics["unanswered"].items()}
    if metrics.get("answered"):  # Runs from before 0.2.0 have none.
        columns["Answered"] = _percentages(metrics["answered"])
        columns["Right,\nof those"] = _percentages(metrics["answered_accuracy"])
    concept_columns: dict[str, dict[str, str]] = {}
    for split, concepts in metrics["concept_accuracy"].items():
        for concept, cell in _percentages(concepts).items():
            concept_columns.setdefault(f"Concept:\n{concept}", {})[split] = cell

    console = _console()
    unlimited = console.options.update_width(_UNLIMITED_WIDTH)
    tables = [_split_table(metrics["accuracy"], columns | concept_columns)]
    if concept_columns and console.measure(tables[0], options=unlimited).maximum > console.width:
        tables = [
            _split_table(metrics["accuracy"], columns),
            _split_table(metrics["concept_accuracy"], concept_columns),
        ]
    print(printable(f"Task: {metrics['task']}. Data: {metrics['data']}"))
    for table in tables:
        console.print("", table)
    if precision := metrics.get("precision"):  # Runs from before 0.2.0 have none.
        print(f"\nProbabilities: {describe_precision(precision)}")


def _split_table(splits: Iterable[str], columns: Mapping[str, Mapping[str, str]]) -> Table:
    rows = [[one_line(split), *(cells.get(split, "") for cells in columns.values())] for split in splits]
    return _rich_table(["Split", *columns], rows)


def _percentages(fractions: Mapping[str, float]) -> dict[str, str]:
    return {name: f"{fraction:.1%}" for name, fraction in fractions.items()}


def print_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    _console().print(title, _rich_table(headings, rows), "", sep="\n")


def _rich_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _console() -> Console:
    """Output that is not a terminal is never wrapped."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    return console
