"""Make `import scallopy` mean this engine, for projects and plugins that cannot be edited.

The alias is a real module, `path/scallopy.py`, in a folder that is put first on Python's path. An entry in
`sys.modules` would not do: a worker that `multiprocessing` spawns gets the path, but imports everything anew.
"""

from __future__ import annotations

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from compgen_scl.engine.values.errors import new_error

ALIAS_FOLDER = Path(__file__).parent / "path"


def alias_scallopy() -> ModuleType:
    """Make `import scallopy` give this engine from now on, also in `multiprocessing`'s workers. Return that module."""
    if (loaded := sys.modules.get("scallopy")) and not is_alias(loaded):
        hint = "Call `alias_scallopy()` before that import, or start the script with `compgen-scl python`."
        raise new_error("upstream's scallopy has been imported already", hint)
    if sys.path[:1] != [str(ALIAS_FOLDER)]:
        sys.path.insert(0, str(ALIAS_FOLDER))
    return import_module("scallopy")


def is_alias(module: ModuleType) -> bool:
    """Whether a module stands for this engine, however it came by the name `scallopy`."""
    return getattr(module, "Context", None) is import_module("compgen_scl.engine").Context
