"""Train a task under several provenances, and report their accuracy, calibration and cost."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

from compgen_scl._console import log, printable
from compgen_scl.cli.command import command, new_parser, print_json
from compgen_scl.cli.flags import add_task_flags, given_settings
from compgen_scl.sweep import Comparison, compare
from compgen_scl.sweep.request import KS, PROVENANCES, SEEDS, can_vary
from compgen_scl.sweep.results import FORMAT
from compgen_scl.sweep.tables import accuracy_table, cost_table, coverage_table

_SOME_RUNS_FAILED = 1


@command
def main(argv: Sequence[str]) -> None:
    arguments = _parser(argv).parse_args(argv)
    with redirect_stdout(sys.stderr):
        comparison = compare(
            arguments.task,
            provenance=arguments.provenances,
            k=arguments.ks,
            learning_rate=arguments.rates,
            seeds=arguments.seeds,
            jobs=1 if arguments.jobs is None else arguments.jobs,
            ray=arguments.ray,
            out=arguments.out,
            **given_settings(arguments, arguments.task),
        )
    (_print_json if arguments.json else _print_tables)(comparison)
    if comparison.failures:
        log(f"error: {len(comparison.failures)} of the runs failed; {comparison.report} says why")
        sys.exit(_SOME_RUNS_FAILED)


def _parser(argv: Sequence[str]) -> ArgumentParser:
    parser = new_parser("compare", __doc__)
    parser.conflict_handler = "resolve"  # Three of train's flags take several values here.
    grid = parser.add_argument_group("the grid", "Several values of one of the task's flags repeat the grid for each.")
    add_task_flags(parser, argv, takes_several=can_vary)
    for flag, name, kind, help in (
        ("--provenance", "provenances", str, f"names, or semirings of your own (default: {' '.join(PROVENANCES)})"),
        ("--k", "ks", int, f"for the provenances that keep k proofs (default: {' '.join(map(str, KS))})"),
        ("--learning-rate", "rates", float, "to choose from on dev (default: the task's, a quarter and four times)"),
    ):
        grid.add_argument(flag, dest=name, type=kind, nargs="+", action="extend", metavar=flag[2].upper(), help=help)
    grid.add_argument(
        "--seeds", type=int, default=SEEDS, metavar="N", help=f"how many, counting from --seed (default: {SEEDS})"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, metavar="N", help="runs at a time, each on one core (default: 1)")
    where.add_argument("--ray", metavar="ADDRESS", help="send the runs to a Ray cluster that is already running")
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="the sweep's folder, new or to resume (default: runs/compare-TASK)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    return parser


def _print_json(comparison: Comparison) -> None:
    keys = ("provenance", "k", "learning_rate", "seed", "error", "folder")
    failures = [{key: record[key] for key in keys} for record in comparison.failures]
    about = {"format": FORMAT, "task": comparison.task, "data": comparison.data, "folder": str(comparison.folder)}
    print_json(about | {"results": [asdict(summary) for summary in comparison.summaries], "failures": failures})


def _print_tables(comparison: Comparison) -> None:
    from compgen_scl.cli.scores import print_table

    if summaries := comparison.summaries:
        for table in filter(None, [accuracy_table(summaries), cost_table(summaries), coverage_table(summaries)]):
            print_table(table.title, table.headings, table.rows)
    print(printable(f"The report is {comparison.report}"))
