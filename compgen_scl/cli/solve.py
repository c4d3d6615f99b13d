"""Answer a word problem, or judge a picture, with a saved run, and show the reasoning."""

from __future__ import annotations

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from compgen_scl._console import printable
from compgen_scl.cli.command import DECLINED, command, new_parser, print_json
from compgen_scl.cli.flags import add_override_flags, overrides_from_flags
from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import BUILT_IN, built_in_of, solver_class
from compgen_scl.tasks.settings import flag
from compgen_scl.tasks.solver import Solver
from compgen_scl.training.run_folder import RunFolder
from compgen_scl.training.saved_run import Run

_FORMAT = 1
_OVERRIDES = ("engine", "provenance", "k", "device")


@command
def main(argv: Sequence[str]) -> int:
    arguments = _parser().parse_intermixed_args(argv)
    overrides = overrides_from_flags(arguments, _OVERRIDES)
    task, settings = RunFolder(arguments.run).read_settings(arguments.task, **overrides)
    if (built_in := built_in_of(settings)) is None:
        shown = " and ".join(entry.summary for entry in BUILT_IN.values())
        raise InputError(f"solve shows {shown}; use evaluate for {task}, or Run(...).task in Python")
    solver = _solver(built_in, arguments)
    results = sys.stdout

    def show(lines: Iterable[str]) -> None:
        if results and not arguments.json:
            print(printable("\n".join(lines)), file=results)

    with redirect_stdout(sys.stderr):
        reply = solver.solve(Run(arguments.run, task=task, **overrides).task, show)
    if arguments.json:
        print_json({"format": _FORMAT, **reply.values})
    if reply.error:
        raise InputError(reply.error)
    return DECLINED if reply.declined else 0


def _parser() -> ArgumentParser:
    parser = new_parser("solve", __doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="the folder that train wrote")
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="a problem in quotes, - for standard input, or a file of many problems; for a picture run, an image",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_override_flags(parser, _OVERRIDES)
    for built_in, entry in BUILT_IN.items():
        group = parser.add_argument_group(entry.summary, conflict_handler="resolve")  # Tasks may share a solver.
        for name, options in solver_class(built_in).flags.items():
            group.add_argument(flag(name), default=SUPPRESS, **options)
    return parser


def _solver(built_in: str, arguments: Namespace) -> Solver:
    for other, entry in BUILT_IN.items():
        flags = solver_class(other).flags
        if other != built_in and overrides_from_flags(arguments, flags):
            written = ", ".join(map(flag, flags))
            raise InputError(f"{written} are for {entry.summary}, and {arguments.run} was not trained on them")
    solver = solver_class(built_in)
    return solver(arguments.run, arguments.input, **overrides_from_flags(arguments, solver.flags))
