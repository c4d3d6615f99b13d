"""Time the embedded engine beside upstream scallopy, both through scallopy's API, forward and backward.

Upstream gets the faster of its dense and sparse Jacobians. Our engine counts exclusive facts as independent, as
upstream does. The gap is the largest relative difference in a value or a gradient. Where the two engines are defined to
keep the same proofs, it must be nil. Elsewhere, and where upstream fails, our result is unchecked.

Top-3 is upstream's default. Ours, `auto`, is timed beside it too, with the least precise method that it used.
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
from eval import cases, report
from eval.cases import Case
from eval.processes import Result, attempt
from eval.report import figure
from eval.timing import difference
from eval.workloads import SUITES

SAME_PROOFS = "sum_", "addition_", "hwf_", "kinship_", "chain_"
"""The others have cycles, negation or aggregates, where upstream keeps other proofs."""
_RATIOS = "speedup", "auto_speedup", "first_speedup"


def _on_our_engine(case: Case, timeout: float) -> Result:
    result = attempt(cases.measure, case, timeout=timeout)
    if "error" in result:
        sys.exit(f"error: {case.workload} failed on the embedded engine: {result['error']}")
    return result


def compare(case: Case, timeout: float) -> Result:
    log(f"timing {case.workload}")
    ours = _on_our_engine(replace(case, options={"wmc_with_disjunctions": False}), timeout)
    auto = _on_our_engine(replace(case, provenance="auto"), timeout)
    del auto["outcomes"]
    upstream = [replace(case, engine="scallopy", options={"sparse_jacobian": sparse}) for sparse in (False, True)]
    tries = [attempt(cases.measure, variant, timeout=timeout) for variant in upstream]
    theirs = min(tries, key=lambda result: result.get("warm_ms", math.inf))
    result = {"workload": case.workload, "embedded": ours, "auto": auto, "scallopy": theirs}
    outcomes = ours.pop("outcomes")
    if "error" in theirs:
        return result | report.UNCHECKED
    gap = difference(outcomes, theirs.pop("outcomes"))
    is_decisive = case.workload.startswith(SAME_PROOFS) or math.isinf(gap)
    ratios = {"speedup": theirs["warm_ms"] / ours["warm_ms"], "first_speedup": theirs["first_ms"] / ours["first_ms"]}
    ratios["auto_speedup"] = theirs["warm_ms"] / auto["warm_ms"]
    return result | ratios | report.agreement(gap) | ({} if is_decisive else {"agrees": None})


def summary(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    """Over the workloads that upstream finished."""
    finished = [result for result in results if "speedup" in result]
    return {
        name: {key: reduce([result[key] for result in finished]) for key in _RATIOS}
        for name, reduce in [("geometric_mean", geometric_mean), ("least", min)]
        if finished
    }


def tables(case: Case, results: Sequence[Result]) -> Iterator[Table]:
    def row(result: Result) -> list[str]:
        theirs, ours, gap = result["scallopy"], result["embedded"], result["difference"]
        warm = [theirs.get("warm_ms"), ours["warm_ms"], result.get("speedup")]
        auto = [result["auto"]["warm_ms"], result.get("auto_speedup")]
        first = [theirs.get("first_ms"), ours["first_ms"], result.get("first_speedup")]
        numbers = map(figure, [*warm, *auto, *first, theirs.get("megabytes"), ours["megabytes"]])
        shown_gap = theirs.get("error", "") if gap is None else f"{gap:.0e}"
        return [result["workload"], *numbers, result["auto"].get("method") or "", shown_gap, report.verdict(result)]

    rows = list(map(row, results))
    for name, ratios in summary(results).items():
        warm, auto, first = (figure(ratios[key]) for key in _RATIOS)
        rows.append([name.replace("_", " "), "", "", warm, "", auto, "", "", first])
    times = ["warm:\ntheirs", "ours", "ratio", "auto", "ratio", "first:\ntheirs", "ours", "ratio"]
    headings = ["workload", *times, "MB:\ntheirs", "ours", "auto's\nmethod", "gap", "agree"]
    yield report.table(f"{case.provenance}, ms for a batch of {case.batch}", headings, rows)


@command
def main(argv: Sequence[str]) -> None:
    parser = report.new_parser("versus_scallopy", __doc__)
    cases.add_flags(parser, list(SUITES))
    parser.add_argument("--provenance", default=Case.provenance)
    parser.add_argument("--batch", type=int, default=Case.batch)
    parser.add_argument("--threads", type=int, default=Case.threads)
    args = parser.parse_args(argv)
    import_scallopy()
    case = Case("", args.provenance, args.batch, args.threads, args.device, report.stopwatch(args))
    results = [compare(replace(case, workload=name), args.timeout) for name in cases.workloads_of(args.workloads)]
    report.publish(args, results, tables(case, results), **summary(results))


if __name__ == "__main__":
    sys.exit(main())
