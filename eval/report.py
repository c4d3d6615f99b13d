"""What the benchmarks share as commands: their flags, their tables and their verdict."""

from __future__ import annotations

import math
import os
import platform
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from rich import box
from rich.console import Console
from rich.table import Table

from compgen_scl.cli.command import print_json
from eval.timing import TOLERANCE, Stopwatch

FORMAT = 1
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
UNCHECKED = {"agrees": None, "difference": None}
"""In place of an `agreement`, for a result that has no reference."""


def new_parser(name: str, description: str | None, *, clocks: bool = True) -> ArgumentParser:
    parser = ArgumentParser(prog=f"python -m eval.{name}", description=description, allow_abbrev=False)
    parser.add_argument("--json", action="store_true", help="write the results as JSON")
    if clocks:
        parser.add_argument("--clock", choices=CLOCKS, help="cpu is steadier on a busy machine (default: wall)")
    parser.set_defaults(clock="wall")
    return parser


def stopwatch(args: Namespace) -> Stopwatch:
    return Stopwatch(CLOCKS[args.clock])


def agreement(difference: float) -> dict[str, Any]:
    return {"agrees": difference <= TOLERANCE, "difference": difference if math.isfinite(difference) else None}


def figure(value: float | None) -> str:
    """Give three significant digits, without an exponent. None leaves the cell empty."""
    if value is None:
        return ""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, digits):,.{max(digits, 0)}f}"


def verdict(result: Mapping[str, Any]) -> str:
    return {True: "yes", False: "NO", None: "unchecked"}[result["agrees"]]


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    drawn = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for index, heading in enumerate(headings):
        drawn.add_column(heading, justify="right" if index else "left", no_wrap=not index, overflow="fold")
    for row in rows:
        drawn.add_row(*row)
    return drawn


def show(args: Namespace, results: Sequence[Mapping[str, Any]], tables: Iterable[Table], **summary: Any) -> None:
    machine = {
        "architecture": platform.machine(),
        "cores": os.cpu_count(),
        "torch_threads": torch.get_num_threads(),
        "python": platform.python_version(),
        "torch": torch.__version__,
    }
    if args.json:
        print_json({"format": FORMAT, "clock": args.clock, "machine": machine, "results": results, **summary})
    else:
        Console(markup=False, emoji=False).print(*tables)


def publish(args: Namespace, results: Sequence[Mapping[str, Any]], tables: Iterable[Table], **summary: Any) -> None:
    """Print the results, then exit with status 1 if any of them failed its check."""
    show(args, results, tables, **summary)
    if wrong := sum(result["agrees"] is False for result in results):
        sys.exit(f"error: {wrong} of {len(results)} results disagree with their reference, so their times mean nothing")
