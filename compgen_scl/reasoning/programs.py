"""The Scallop programs that ship with the package."""

from pathlib import Path

from compgen_scl._shipped import PROGRAMS
from compgen_scl.errors import InputError


def program_path(name: str) -> Path:
    """Give the path of a shipped program, such as `accumulator.scl`."""
    programs = {path.relative_to(PROGRAMS).as_posix(): path for path in PROGRAMS.rglob("*.scl")}
    if name not in programs:
        raise InputError(f"no shipped program is called {name!r}; choose from {', '.join(sorted(programs))}")
    return programs[name]
