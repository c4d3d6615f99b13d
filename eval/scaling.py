"""Measure how time and memory grow: with the batch, the threads and the rows, and over a long run.

Each case has a process of its own. Its memory is how far it raises that process's peak. Sums, chains and closures are
checked against a formula. Other results are unchecked, though they fail if they change with the threads or with time.
"""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from random import Random

import torch
from rich.table import Table
from torch import Tensor

from compgen_scl import engine
from compgen_scl._console import log
from compgen_scl.cli.command import command
from compgen_scl.engine import FactBatch
from compgen_scl.reasoning.choice import Reasoning
from eval import cases, report
from eval.cases import Case
from eval.processes import Result, attempt, peak_megabytes
from eval.references import expected_outcomes
from eval.report import figure
from eval.stories import BATCH_SIZE, PROGRAMS, Stories, sample_of
from eval.timing import Outcome, Stopwatch, difference, forward_and_backward


def unchecked_unless_changed(outcomes: Sequence[Outcome], earlier: Sequence[Outcome]) -> Result:
    """Repeating an earlier result does not show that a result is right, but differing from it shows a fault."""
    agreement = report.agreement(difference(outcomes, earlier))
    return report.UNCHECKED if agreement["agrees"] else agreement


def batches(args: Namespace) -> Iterator[Result]:
    for name, provenance, batch in product(cases.workloads_of(args.workloads), args.provenances, args.batches):
        expected, earliest = expected_outcomes(Case(name, provenance, batch)), None
        for threads in args.threads:
            log(f"measuring {name} under {provenance}, a batch of {batch} on {threads}")
            case = Case(name, provenance, batch, threads, args.device, report.stopwatch(args))
            result = attempt(cases.measure, case, timeout=args.timeout)
            outcomes = result.pop("outcomes", None)
            earliest = earliest or outcomes
            if not outcomes:
                agreement = {"agrees": False}
            elif expected:
                agreement = report.agreement(difference(outcomes, expected))
            else:
                agreement = unchecked_unless_changed(outcomes, earliest)
            yield {"case": name, "provenance": provenance, "batch": batch, "threads": threads} | result | agreement


def closure(nodes: int, stopwatch: Stopwatch) -> Result:
    """Close a line of nodes under `unit`. The result must be every ordered pair."""

    def paths_in(count: int) -> list[tuple[int, int]]:
        context = engine.Context(provenance="unit")
        context.import_file(str(PROGRAMS / "closure.scl"))
        context.add_facts("edge", [(node, node + 1) for node in range(count - 1)])
        context.run()
        return list(context.relation("path"))

    paths_in(3)
    floor = peak_megabytes()
    seconds, paths = stopwatch.time(paths_in, nodes)
    result = {"first_ms": 1000 * seconds, "megabytes": peak_megabytes() - floor}
    return {"case": f"closure of {len(paths):,} rows", **result, "agrees": paths == list(combinations(range(nodes), 2))}


def long_run(count: int, stopwatch: Stopwatch) -> Result:
    """Train on stories that never repeat. The first batch must give the same result again at the end."""
    reasoner = Reasoning().load(PROGRAMS / "story.scl")
    probabilities = next(Stories.drawn(3, BATCH_SIZE).steps(BATCH_SIZE))["probabilities"].detach()

    def forward(examples: Sequence[int], probabilities: Tensor) -> Tensor:
        stories = [Random(example).sample(range(1, 10**6), 3) for example in examples]
        batch = FactBatch(list(map(sample_of, stories)), probabilities.flatten())
        return reasoner.infer(batch, "answer", [[(sum(amounts),)] for amounts in stories]).probabilities

    def take(index: int) -> tuple[float, Outcome]:
        examples = range(index * BATCH_SIZE, (index + 1) * BATCH_SIZE)
        inputs = {"examples": examples, "probabilities": probabilities.clone().requires_grad_()}
        return stopwatch.time(forward_and_backward(forward), inputs)

    _, opening = take(0)
    floor, seconds, peaks = peak_megabytes(), 0.0, []
    for quarter in torch.arange(1, count + 1).tensor_split(4):
        seconds += sum(take(index)[0] for index in quarter.tolist())
        peaks.append(peak_megabytes() - floor)
    result = {"warm_ms": 1000 * seconds / count, "megabytes": peaks[-1], "megabytes_by_quarter": peaks}
    return {"case": f"{count * BATCH_SIZE:,} new stories"} | result | unchecked_unless_changed([take(0)[1]], [opening])


def tables(results: Sequence[Result]) -> Iterator[Table]:
    settings, measures = ["case", "provenance", "batch", "threads"], ["first_ms", "warm_ms", "megabytes"]
    rows = [
        [
            *(str(result.get(key, "")) for key in settings),
            *(figure(result.get(key)) for key in measures),
            result.get("error") or report.verdict(result),
        ]
        for result in results
    ]
    yield report.table("Scaling", [*settings, "first, ms", "warm, ms", "peak MB", "right"], rows)
    runs = [[r["case"], *map(figure, r["megabytes_by_quarter"])] for r in results if "megabytes_by_quarter" in r]
    if runs:
        yield report.table("Peak memory through a long run, MB", ["case", "25%", "50%", "75%", "100%"], runs)


@command
def main(argv: Sequence[str]) -> None:
    parser = report.new_parser("scaling", __doc__)
    cases.add_flags(parser, ["sum_15", "pathfinder_6", "hwf_keep3_7", "kinship_10"])
    parser.add_argument("--provenances", nargs="+", default=[Case.provenance])
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 16, 256])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument(
        "--closures", nargs="*", type=int, default=[317, 1001], help="nodes in each line that is closed"
    )
    parser.add_argument("--long-runs", nargs="*", type=int, default=[4000], help="steps of each run on new stories")
    args = parser.parse_args(argv)
    if min(args.batches + args.threads + args.closures + args.long_runs) < 1:
        parser.error("a size must be at least 1")
    sized = [(closure, nodes) for nodes in args.closures] + [(long_run, count) for count in args.long_runs]
    results = list(batches(args))
    for measurement, size in sized:
        failed = {"case": measurement.__name__, "agrees": False}
        results.append(failed | attempt(measurement, size, report.stopwatch(args), timeout=args.timeout))
    report.publish(args, results, tables(results))


if __name__ == "__main__":
    sys.exit(main())
