"""Where the files that ship with the package are."""

from pathlib import Path

from compgen_scl.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
# A wheel installs the folders inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "scallop_programs").is_dir() else _PACKAGE.parent

PROGRAMS = _ROOT / "scallop_programs"
DATA = _ROOT / "data"


def shipped_programs() -> dict[str, Path]:
    return {path.relative_to(PROGRAMS).as_posix(): path for path in sorted(PROGRAMS.rglob("*.scl"))}


def program_path(name: str) -> Path:
    """Give the path of a shipped program, such as `accumulator.scl`. The `.scl` may be left out."""
    programs = shipped_programs()
    if path := programs.get(name) or programs.get(f"{name}.scl"):
        return path
    raise InputError(f"no shipped program is called {name!r}; choose from {', '.join(programs)}")
