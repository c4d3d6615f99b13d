"""Time an exact answer beside ProbLog, from the program's text: are two opposite corners of a grid joined?

Each edge has its own probability. ProbLog gets the faster of its two SDD compilers, `sdd` and the forward `fsdd`. Each
engine first answers another question in the same process, so that neither is charged for its start.
"""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Callable, Sequence
from functools import partial

from compgen_scl._console import log
from compgen_scl.cli.command import command
from compgen_scl.engine import Context
from eval import report
from eval.processes import Result, attempt
from eval.report import figure
from eval.timing import Stopwatch
from eval.workloads import grid_edges

COMPILERS = "sdd", "fsdd"


def edges(side: int) -> list[str]:
    draw = random.Random(side)
    return [f"{draw.uniform(0.3, 0.9):.3f}::edge({a}, {b})" for a, b in grid_edges(side)]


def by_our_engine(side: int, goal: int) -> float:
    context = Context("exact")
    context.add_program(f"""
        {" ".join(f"rel {edge}" for edge in edges(side))}
        rel reached(0)
        rel reached(b) = reached(a) and (edge(a, b) or edge(b, a))
        rel joined() = reached({goal})
        query joined
    """)
    context.run()
    [(probability, _)] = context.relation("joined")
    return probability


def by_problog(compiler: str, side: int, goal: int) -> float:
    from problog import get_evaluatable
    from problog.program import PrologString

    program = PrologString(f"""
        {" ".join(f"{edge}." for edge in edges(side))}
        reached(0).
        reached(B) :- (edge(A, B); edge(B, A)), reached(A).
        query(reached({goal})).
    """)
    [probability] = get_evaluatable(compiler).create_from(program).evaluate().values()
    return probability


def timed(answer: Callable[[int, int], float], side: int, stopwatch: Stopwatch) -> Result:
    answer(4, 14)
    seconds, probability = stopwatch.time(answer, side, side * side - 1)
    return {"ms": 1000 * seconds, "probability": probability}


def compare(side: int, stopwatch: Stopwatch, timeout: float, asks_problog: bool) -> Result:
    log(f"timing a grid of {side} by {side}")
    attempt(timed, by_our_engine, side, stopwatch)  # It may need kernels that the small grid does not.
    ours = attempt(timed, by_our_engine, side, stopwatch, timeout=timeout)
    tries = [
        attempt(timed, partial(by_problog, compiler), side, stopwatch, timeout=timeout)
        for compiler in (COMPILERS if asks_problog else ())
    ]
    theirs = min(tries, key=lambda result: result.get("ms", math.inf), default={"error": "not tried"})
    result = {"side": side, "embedded": ours, "problog": theirs}
    if "error" in ours or "error" in theirs:
        return result | report.UNCHECKED
    return result | report.agreement(abs(ours["probability"] - theirs["probability"]))


@command
def main(argv: Sequence[str]) -> None:
    parser = report.new_parser("versus_problog", __doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[3, 4, 5, 6, 7, 8, 9])
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one answer (default: %(default)s)")
    args = parser.parse_args(argv)
    results: list[Result] = []
    for side in sorted(args.sides):
        asks_problog = not results or "ms" in results[-1]["problog"]
        results.append(compare(side, report.stopwatch(args), args.timeout, asks_problog))

    def cell(outcome: Result) -> str:
        return outcome.get("error") or figure(outcome["ms"])

    rows = [
        [str(each["side"]), cell(each["problog"]), cell(each["embedded"]), report.verdict(each)] for each in results
    ]
    table = report.table("ms for an exact answer", ["side", "ProbLog", "ours", "agrees"], rows)
    report.publish(args, results, [table])


if __name__ == "__main__":
    sys.exit(main())
