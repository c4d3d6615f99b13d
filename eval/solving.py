"""Measure `solve` on saved word-problem runs: how much it answers, how much of that is right, and how long it takes."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from compgen_scl import InputError, Run
from compgen_scl.cli.command import command
from compgen_scl.tasks.task import is_dev
from compgen_scl.tasks.wps.answering.ranking import TOLERANCE
from compgen_scl.tasks.wps.datasets import load_dataset
from compgen_scl.tasks.wps.problems import Problem
from eval.report import CLOCKS, new_parser, show, table

_MEASURES = "likeliest", "answered", "right"


class Solved(NamedTuple):
    is_answered: bool
    is_right: bool
    """Whether the answer is right, or else the guess."""
    seconds: float


@command
def main(argv: Sequence[str]) -> None:
    parser = new_parser("solving", __doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="runs that differ only in their seed")
    parser.add_argument("--half", choices=("dev", "test"), default="test", help="tune on dev (default: test)")
    parser.add_argument("--data", default="bundled", help="as for train (default: bundled)")
    args = parser.parse_args(argv)

    splits = load_dataset(args.data, operations=True).splits
    chosen = [split for split in splits if split != "train" and is_dev(split) == (args.half == "dev")]
    if not chosen:
        raise InputError(f"{args.data} has no {args.half} split; choose another --half or --data")
    by_run = []
    for run in map(Run, args.runs):
        solved = {split: [_solve(run, problem, args.clock) for problem in splits[split]] for split in chosen}
        by_run.append(solved | {"all": [each for split in chosen for each in solved[split]]})

    results = [_summarise(split, [solved[split] for solved in by_run]) for split in by_run[0]]
    rows = [
        (each["split"], str(each["problems"]), *(_cell(each[name]) for name in _MEASURES), f"{each['seconds']:.3f}")
        for each in results
    ]
    headings = "Split", "Problems", "Likeliest is right, %", "Answered, %", "Right, of those, %", "Median seconds"
    show(args, results, [table(f"solve on {args.data}", headings, rows)], half=args.half, data=args.data)


def _solve(run: Run, problem: Problem, clock: str) -> Solved:
    started = CLOCKS[clock]()
    try:
        solution = run.solve(problem.text)
    except InputError:
        return Solved(False, False, CLOCKS[clock]() - started)
    likeliest = (solution.guess or solution).answer
    is_right = likeliest is not None and abs(likeliest - problem.answer) <= TOLERANCE
    return Solved(solution.answer is not None, is_right, CLOCKS[clock]() - started)


def _summarise(split: str, runs: Sequence[Sequence[Solved]]) -> dict:
    flags = {
        "likeliest": [[each.is_right for each in run] for run in runs],
        "answered": [[each.is_answered for each in run] for run in runs],
        "right": [[each.is_right for each in run if each.is_answered] for run in runs],
    }
    seconds = statistics.median(each.seconds for run in runs for each in run)
    shares = {name: _spread([statistics.mean(run) for run in by_run if run]) for name, by_run in flags.items()}
    return {"split": split, "problems": len(runs[0]), **shares, "seconds": seconds}


def _spread(shares: Sequence[float]) -> dict[str, float] | None:
    if not shares:
        return None
    return {"mean": statistics.mean(shares), "deviation": statistics.stdev(shares) if len(shares) > 1 else 0.0}


def _cell(spread: Mapping[str, float] | None) -> str:
    return "" if spread is None else f"{100 * spread['mean']:.1f} ± {100 * spread['deviation']:.1f}"


if __name__ == "__main__":
    sys.exit(main())
