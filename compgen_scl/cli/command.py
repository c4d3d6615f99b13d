"""What every command shares: its parser, its output and its exit status."""

from __future__ import annotations

import json
import os
import sys
import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from io import TextIOWrapper
from typing import Any, Protocol

from compgen_scl._collector import take_over_collector
from compgen_scl._console import log
from compgen_scl.errors import InputError

BAD_INPUT = 2
DECLINED = 3
INTERRUPTED = 130
BROKEN_PIPE = 141


class Command(Protocol):
    def __call__(self, argv: Sequence[str] | None = None) -> int: ...


def command(body: Callable[[Sequence[str]], int | None]) -> Command:
    """Make a function of the command line's words into a `main` that returns an exit status: its own, or 0."""

    def main(argv: Sequence[str] | None = None) -> int:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        usual, warnings.formatwarning = warnings.formatwarning, _plain_warning
        if argv is None:
            take_over_collector()
        try:
            status = body(sys.argv[1:] if argv is None else argv)
            if sys.stdout is None:  # It was closed before Python started, and `print` has dropped the result.
                return BROKEN_PIPE
            sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes again at exit, and would complain then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return BROKEN_PIPE
        except (InputError, OSError) as error:
            log(f"error: {error}")
            return BAD_INPUT
        except KeyboardInterrupt as interrupt:
            log(f"interrupted: {interrupt}" if interrupt.args else "interrupted")
            return INTERRUPTED
        finally:
            warnings.formatwarning = usual
        return status or 0

    return main


def _plain_warning(message: Warning | str, *place: Any, **more: Any) -> str:
    return f"warning: {message}\n"


def new_parser(name: str, description: str | None) -> ArgumentParser:
    # An abbreviation that works today would break when a later flag shares its prefix.
    return ArgumentParser(prog=f"compgen-scl {name}", description=description, allow_abbrev=False)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
