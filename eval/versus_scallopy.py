"""Time the embedded engine beside upstream scallopy, both through scallopy's API, forward and backward.

Upstream gets the faster of its dense and sparse Jacobians. The gap is the largest relative difference in a sample's
total output. It must be nil wherever the two engines are defined to keep the same proofs.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean

from rich.table import Table

from compgen_scl._console import log
from compgen_scl.cli.command import command
from compgen_scl.reasoning.upstream import import_scallopy
from eval import report, steps
from eval.report import figure
from eval.steps import Case, Result
from eval.workloads import SUITES

SAME_PROOFS = "sum_", "addition_", "hwf_", "kinship_", "chain_"
"""The others have cycles, negation or aggregates, where upstream keeps other proofs."""


def compare(case: Case, timeout: float) -> Result:
    log(f"timing {case.workload}")
    ours = steps.apart(steps.measure, case, timeout=timeout)
    if "error" in ours:
        sys.exit(f"error: {case.workload} failed on the embedded engine: {ours['error']}")
    upstream = [replace(case, engine="scallopy", sparse_jacobian=sparse) for sparse in (False, True)]
    tries = [steps.apart(steps.measure, each, timeout=timeout) for each in upstream]
    theirs = min(tries, key=lambda result: result.get("warm_ms", math.inf))
    result, totals = (
        {"workload": case.workload, "embedded": ours, "scallopy": theirs, "agrees": True},
        ours.pop("totals"),
    )
    if "error" in theirs:
        return result
    gap = steps.relative_gap(totals, theirs.pop("totals"))
    ratios = {"speedup": theirs["warm_ms"] / ours["warm_ms"], "first_speedup": theirs["first_ms"] / ours["first_ms"]}
    return result | ratios | report.agreement(gap) | ({} if case.workload.startswith(SAME_PROOFS) else {"agrees": True})


def summary(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    """Over the workloads that upstream finished."""
    finished = [result for result in results if "speedup" in result]
    return {
        name: {key: reduce([result[key] for result in finished]) for key in ("speedup", "first_speedup")}
        for name, reduce in [("geometric_mean", geometric_mean), ("least", min)]
        if finished
    }


def tables(case: Case, results: Sequence[Result]) -> Iterator[Table]:
    def row(result: Result) -> Iterator[str]:
        yield result["workload"]
        for key, ratio in [("warm_ms", "speedup"), ("first_ms", "first_speedup"), ("megabytes", None)]:
            yield from (figure(each[key]) if key in each else "" for each in (result["scallopy"], result["embedded"]))
            yield from [figure(result[ratio]) if ratio in result else ""] if ratio else []
        gap = result.get("difference")
        yield result["scallopy"].get("error") or (f"{gap:.0e}" if result["agrees"] and gap is not None else "WRONG")

    rows = [list(row(result)) for result in results]
    for name, ratios in summary(results).items():
        rows.append(
            [name.replace("_", " "), "", "", figure(ratios["speedup"]), "", "", figure(ratios["first_speedup"])]
        )
    headings = [
        "workload",
        "warm:\ntheirs",
        "ours",
        "ratio",
        "first:\ntheirs",
        "ours",
        "ratio",
        "MB:\ntheirs",
        "ours",
        "gap",
    ]
    yield report.table(f"{case.provenance}, ms for a batch of {case.batch}", headings, rows)


@command
def main(argv: Sequence[str]) -> None:
    parser = report.new_parser("versus_scallopy", __doc__)
    steps.add_flags(parser, list(SUITES))
    parser.add_argument("--provenance", default=Case.provenance)
    parser.add_argument("--batch", type=int, default=Case.batch)
    parser.add_argument("--threads", type=int, default=Case.threads)
    args = parser.parse_args(argv)
    import_scallopy()
    case = Case("", args.provenance, args.batch, args.threads, args.device, report.CLOCKS[args.clock])
    results = [compare(replace(case, workload=name), args.timeout) for name in steps.workloads_of(args.workloads)]
    report.publish(args, results, tables(case, results), **summary(results))


if __name__ == "__main__":
    sys.exit(main())
