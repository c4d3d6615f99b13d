"""Time the accumulator beside the deepproblog package, forward and backward at batch 32, with circuits cached.

Both compute the probability of each story's label, as training does. Our `exact` must agree with DeepProbLog in values
and gradients. Top-3 is an approximation, so it is only required never to exceed it.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

import numpy as np
from rich.table import Table

from compgen_scl._console import log
from compgen_scl.cli.command import command
from eval import report
from eval.report import figure
from eval.stories import BATCH_SIZE, Forward, Stories, through_reasoner
from eval.timing import Stopwatch, Timing, difference, forward_and_backward

EXAMPLES = 2 * BATCH_SIZE


def labels_of(stories: Stories) -> list[int]:
    """Tell each story as a start followed by gains and losses, and give its end."""
    random = Random(0)
    labels = []
    for total, *updates in stories.amounts:
        for amount in updates:
            total += random.choice([amount, -amount]) if amount <= total else amount
        labels.append(total)
    return labels


def time_all(stories: Stories, every_answer: bool, stopwatch: Stopwatch) -> tuple[Timing, Timing, Timing]:
    """Time DeepProbLog, our exact inference and our top-3."""
    from eval.peer.accumulator import DeepProbLogAccumulator

    labels = labels_of(stories)
    wanted = [stories.answers if every_answer else [(label,)] for label in labels]

    def timed(load: Callable[..., Forward], *arguments: Any) -> Timing:
        """The warm-up is the rest of the first epoch, after which every circuit is cached."""
        steps, warm_up = stories.steps(BATCH_SIZE), (len(stories.amounts) - 1) // BATCH_SIZE
        return stopwatch.run(lambda: forward_and_backward(load(stories, *arguments)), steps, warm_up)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="deepproblog")
        theirs = timed(DeepProbLogAccumulator, None if every_answer else labels)
    return theirs, timed(through_reasoner, "exact", wanted), timed(through_reasoner, "difftopkproofs", wanted)


def compare(quantities: int, every_answer: bool, stopwatch: Stopwatch) -> dict[str, Any]:
    log(f"timing {quantities} quantities")
    theirs, exact, top_k = time_all(Stories.drawn(quantities, EXAMPLES), every_answer, stopwatch)
    pairs = list(zip(top_k.outcomes, theirs.outcomes, strict=True))
    excess = max(float(np.nan_to_num(ours.values - true.values, nan=1).max()) for ours, true in pairs)
    timings = {"deepproblog": theirs, "exact": exact, "top_3": top_k}
    return {
        "quantities": quantities,
        **{f"{name}_ms": 1000 * timing.warm for name, timing in timings.items()},
        **{f"{name}_first_ms": 1000 * timing.first for name, timing in timings.items()},
        "exact_speedup": theirs.warm / exact.warm,
        "exact_first_speedup": theirs.first / exact.first,
        "top_3_speedup": theirs.warm / top_k.warm,
        "top_3_first_speedup": theirs.first / top_k.first,
        "top_3_share": float(sum(ours.values.sum() for ours, _ in pairs) / sum(true.values.sum() for _, true in pairs)),
        **report.agreement(max(difference(exact.outcomes, theirs.outcomes), excess)),
    }


def tables(results: Sequence[dict[str, Any]]) -> Iterator[Table]:
    headings = ["quantities", "DeepProbLog", "exact", "speed-up", "top-3", "speed-up", "top-3 keeps", "agree"]
    for title, pass_ in [("Circuits cached", ""), ("First pass", "_first")]:
        keys = ["deepproblog{}_ms", "exact{}_ms", "exact{}_speedup", "top_3{}_ms", "top_3{}_speedup"]
        rows = [
            [
                str(result["quantities"]),
                *(figure(result[key.format(pass_)]) for key in keys),
                f"{result['top_3_share']:.0%}",
                report.verdict(result),
            ]
            for result in results
        ]
        yield report.table(f"{title}, ms for a batch of {BATCH_SIZE}", headings, rows)


@command
def main(argv: Sequence[str]) -> None:
    parser = report.new_parser("versus_deepproblog", __doc__)
    parser.add_argument("--quantities", nargs="+", type=int, choices=range(1, 7), default=[2, 3, 5])
    parser.add_argument(
        "--every-answer", action="store_true", help="compute every answer, not the label; takes minutes"
    )
    args = parser.parse_args(argv)
    stopwatch = report.stopwatch(args)

    # What a process sets up once, such as a parser, is charged to no workload.
    time_all(Stories.drawn(1, 1), False, Stopwatch(budget=0))

    results = [compare(quantities, args.every_answer, stopwatch) for quantities in args.quantities]
    report.publish(args, results, tables(results), outputs="every answer" if args.every_answer else "label")


if __name__ == "__main__":
    sys.exit(main())
