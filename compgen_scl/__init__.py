"""Compositional generalisation with Scallop programs and PyTorch."""

from __future__ import annotations

import typing as _typing
from importlib import import_module as _import_module

from compgen_scl._shipped import program_path
from compgen_scl.errors import InputError

if _typing.TYPE_CHECKING:
    from compgen_scl.tasks.vrr.results import Judgement
    from compgen_scl.tasks.wps.answering.solution import Quantity, Solution
    from compgen_scl.training.saved_run import Run

__all__ = ["InputError", "Judgement", "Quantity", "Run", "Solution", "program_path"]
__version__ = "0.2.0"

# These are imported when they are first used, so that importing the engine loads no task and no trainer.
_HOMES = {
    "Judgement": "tasks.vrr.results",
    "Quantity": "tasks.wps.answering.solution",
    "Solution": "tasks.wps.answering.solution",
    "Run": "training.saved_run",
}


def __getattr__(name: str) -> _typing.Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
