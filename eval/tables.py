"""Train the rows of one of the paper's two tables, and print its figures beside ours. Run it again to resume."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from compgen_scl._console import log
from compgen_scl.cli.command import command, print_json
from compgen_scl.errors import InputError
from eval.baselines.catalogue import FAMILIES
from eval.report import FORMAT, table
from eval.seeds import summarise
from eval.table_rows import Row, rows


@command
def main(argv: Sequence[str]) -> None:
    parser = ArgumentParser(prog="python -m eval.tables", description=__doc__, allow_abbrev=False)
    parser.add_argument("task", choices=FAMILIES, help="wps for word problems, vrr for pictures")
    parser.add_argument("--out", type=Path, default=Path("runs/tables"), help="keeps the runs (default: %(default)s)")
    parser.add_argument("--rows", nargs="+", metavar="NAME", help="only these rows, named as in the table")
    parser.add_argument("--seeds", type=_positive, help="how many seeds every row gets, counted from 0")
    parser.add_argument("--epochs", type=_positive, help="how many epochs every row gets")
    parser.add_argument("--json", action="store_true", help="write the results as JSON, with the dev splits")
    args = parser.parse_args(argv)

    results = [_measure(row, args) for row in _choose(rows(args.task), args.rows)]
    if args.json:
        print_json({"format": FORMAT, "task": args.task, "rows": results})
        return
    tests = FAMILIES[args.task].tests
    lines = [(row["name"], str(row["seeds"]), *(_cell(row, test) for test in tests)) for row in results]
    title = "Accuracy in %: mean ± deviation (the paper's figure)"
    Console(markup=False, width=120).print(table(title, ("Model", "Seeds", *tests), lines))


def _measure(row: Row, args: Namespace) -> dict[str, Any]:
    seeds = args.seeds or row.seeds
    runs = []
    for seed in range(seeds):
        log(f"{row.name}, seed {seed}")
        runs.append(row.accuracy(args.out / args.task / row.name.lower(), seed, args.epochs))
    return {"name": row.name, "seeds": seeds, "published": row.published, "accuracy": summarise(runs)}


def _choose(available: Sequence[Row], names: Sequence[str] | None) -> Sequence[Row]:
    by_name = {row.name.lower(): row for row in available}
    if unknown := [name for name in names or () if name.lower() not in by_name]:
        raise InputError(f"no row is called {unknown[0]}; choose from {', '.join(row.name for row in available)}")
    return [by_name[name.lower()] for name in names] if names else available


def _cell(row: Mapping[str, Any], test: str) -> str:
    figures = row["accuracy"][test]
    spread = f" ± {100 * figures['deviation']:.1f}" if row["seeds"] > 1 else ""
    published = f" ({100 * row['published'][test]:g})" if row["published"] else ""
    return f"{100 * figures['mean']:.1f}{spread}{published}"


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
