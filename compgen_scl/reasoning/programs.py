"""The Scallop programs that ship with the package."""

from pathlib import Path

from compgen_scl._shipped import PROGRAMS
from compgen_scl.errors import InputError


def shipped_programs() -> dict[str, Path]:
    return {path.relative_to(PROGRAMS).as_posix(): path for path in sorted(PROGRAMS.rglob("*.scl"))}


def program_path(name: str) -> Path:
    """Give the path of a shipped program, such as `accumulator.scl`. The `.scl` may be left out."""
    programs = shipped_programs()
    if path := programs.get(name) or programs.get(f"{name}.scl"):
        return path
    raise InputError(f"no shipped program is called {name!r}; choose from {', '.join(programs)}")
