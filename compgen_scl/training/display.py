"""What a person sees: progress on standard error, and the result on standard output."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from compgen_scl._command import printable


@contextmanager
def progress_bar(description: str, examples: int) -> Iterator[Callable[[int], None]]:
    """Show a bar if standard error is a terminal, and give the function that advances it."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not console.is_interactive:
        yield lambda examples: None
        return
    with Progress(console=console, transient=True, refresh_per_second=4) as progress:
        yield partial(progress.advance, progress.add_task(description, total=examples))


def print_scores(metrics: Mapping[str, Any]) -> None:
    columns = {"Examples": {split: str(count) for split, count in metrics["examples"].items()}}
    columns["Accuracy"] = _percentages(metrics["accuracy"])
    if metrics["published"]:
        columns["The paper"] = _percentages(metrics["published"])
    if any(metrics["unanswered"].values()):
        columns["No answer"] = {split: str(count) for split, count in metrics["unanswered"].items()}
    for split, concepts in metrics["concept_accuracy"].items():
        for concept, cell in _percentages(concepts).items():
            columns.setdefault(f"Concept:\n{concept}", {})[split] = cell

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Split", overflow="fold")
    for heading in columns:
        table.add_column(heading, justify="right", overflow="fold")
    for split in metrics["accuracy"]:
        table.add_row(printable(split), *(cells.get(split, "") for cells in columns.values()))

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    print(printable(f"Task: {metrics['task']}. Data: {metrics['data']}\n"))
    console.print(table)


def _percentages(fractions: Mapping[str, float]) -> dict[str, str]:
    return {name: f"{fraction:.1%}" for name, fraction in fractions.items()}
