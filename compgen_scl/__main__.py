"""Train and evaluate neuro-symbolic models whose logic is written in Scallop."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module

from compgen_scl import __version__
from compgen_scl._collector import take_over_collector

__all__: list[str] = []

# Each is a module of this package with a `main`, imported only when it is asked for.
_COMMANDS = {
    "train": "train a task from its answers, and save the run",
    "evaluate": "score a saved run",
    "solve": "answer a word problem or judge a picture with a saved run, and show the reasoning",
    "compare": "train a grid of provenances, and report how they differ",
    "programs": "print the paths of the shipped Scallop programs",
    "run": "run a Scallop program and print its relations",
    "python": "run a Python script in which `import scallopy` means this engine",
    "export": "write the generated pictures as PNG files with their boxes and labels",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    parser = ArgumentParser(
        prog="compgen-scl",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description=__doc__,
        epilog="commands:\n" + "\n".join(f"  {name:<12}{summary}" for name, summary in _COMMANDS.items()),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.add_argument("command", choices=_COMMANDS, metavar="COMMAND", help="see below; each has its own --help")
    name = parser.parse_args(words[:1] or ["--help"]).command
    if argv is None:
        take_over_collector()
    return import_module(f"compgen_scl.{name}").main(words[1:])


if __name__ == "__main__":
    sys.exit(main())
