"""Progress and warnings on standard error, and users' text made safe to show."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial


def printable(text: str) -> str:
    """Escape the control characters in a user's text, so that a terminal shows them and does not obey them."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def one_line(name: str, longest: int | None = None) -> str:
    """Make a user's name for a split fit in a row, a legend or a title."""
    line = printable(name).replace("\n", r"\n").replace("\t", r"\t")
    return line if longest is None or len(line) <= longest else f"{line[: longest - 3]}..."


def columns(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Give the lines of a plain table, after a blank one."""
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    yield ""
    for row in headings, *rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def log(message: str) -> None:
    """Write to standard error, which leaves standard output to the result."""
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(description: str, examples: int) -> Iterator[Callable[[int], None]]:
    """Show a bar if standard error is a terminal, and give the function that advances it."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not console.is_interactive:
        yield lambda examples: None
        return
    with Progress(console=console, transient=True, refresh_per_second=4) as progress:
        yield partial(progress.advance, progress.add_task(description, total=examples))
