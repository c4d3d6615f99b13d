"""Where the files that ship with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel installs the folders inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "scallop_programs").is_dir() else _PACKAGE.parent

PROGRAMS = _ROOT / "scallop_programs"
DATA = _ROOT / "data"
