"""What a person sees: progress on standard error, and the result on standard output."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from compgen_scl._command import printable

_UNLIMITED_WIDTH = 10_000


@contextmanager
def progress_bar(description: str, examples: int) -> Iterator[Callable[[int], None]]:
    """Show a bar if standard error is a terminal, and give the function that advances it."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not console.is_interactive:
        yield lambda examples: None
        return
    with Progress(console=console, transient=True, refresh_per_second=4) as progress:
        yield partial(progress.advance, progress.add_task(description, total=examples))


def one_line(name: str, longest: int | None = None) -> str:
    """Make a user's name for a split fit in a row, a legend or a title."""
    line = printable(name).replace("\n", r"\n").replace("\t", r"\t")
    return line if longest is None or len(line) <= longest else f"{line[: longest - 3]}..."


def print_scores(metrics: Mapping[str, Any]) -> None:
    columns = {"Examples": {split: str(count) for split, count in metrics["examples"].items()}}
    columns["Accuracy"] = _percentages(metrics["accuracy"])
    if metrics["published"]:
        columns["The paper"] = _percentages(metrics["published"])
    if any(metrics["unanswered"].values()):
        columns["No answer"] = {split: str(count) for split, count in metrics["unanswered"].items()}
    concept_columns: dict[str, dict[str, str]] = {}
    for split, concepts in metrics["concept_accuracy"].items():
        for concept, cell in _percentages(concepts).items():
            concept_columns.setdefault(f"Concept:\n{concept}", {})[split] = cell

    console = Console(markup=False, emoji=False, highlight=False)
    unlimited = console.options.update_width(_UNLIMITED_WIDTH)
    tables = [_table(metrics["accuracy"], columns | concept_columns)]
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    elif concept_columns and console.measure(tables[0], options=unlimited).maximum > console.width:
        tables = [_table(metrics["accuracy"], columns), _table(metrics["concept_accuracy"], concept_columns)]
    print(printable(f"Task: {metrics['task']}. Data: {metrics['data']}"))
    for table in tables:
        console.print("", table)


def _table(splits: Iterable[str], columns: Mapping[str, Mapping[str, str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Split", overflow="fold")
    for heading in columns:
        table.add_column(heading, justify="right", overflow="fold")
    for split in splits:
        table.add_row(one_line(split), *(cells.get(split, "") for cells in columns.values()))
    return table


def _percentages(fractions: Mapping[str, float]) -> dict[str, str]:
    return {name: f"{fraction:.1%}" for name, fraction in fractions.items()}
