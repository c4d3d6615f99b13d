"""From the value of `--task` to a task's class. Only this file names the tasks that ship with the package."""

from __future__ import annotations

import inspect
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NamedTuple

from compgen_scl.errors import InputError
from compgen_scl.tasks.blame import definition, explained
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.solver import Solver
from compgen_scl.tasks.task import Task

ENTRY_POINTS = "compgen_scl.tasks"

_MODULE_PREFIX = "_task_"
_loading: ContextVar[Path | None] = ContextVar("loading", default=None)
"""The file of a task, while its top level is running."""


class BuiltIn(NamedTuple):
    summary: str
    task: str
    settings: str
    solver: str
    """The settings and the solver are in other modules than the task, so that `--help` need not import torch."""


BUILT_IN = {
    "wps": BuiltIn(
        summary="word problems",
        task="compgen_scl.tasks.wps.task:WordProblems",
        settings="compgen_scl.tasks.wps.settings:WpsSettings",
        solver="compgen_scl.tasks.wps.solver:WordProblemSolver",
    ),
    "vrr": BuiltIn(
        summary="pictures",
        task="compgen_scl.tasks.vrr.task:PictureTask",
        settings="compgen_scl.tasks.vrr.settings:VrrSettings",
        solver="compgen_scl.tasks.vrr.solver:PictureSolver",
    ),
}


def task_class(task: str) -> type[Task[Any]]:
    """Import the class that `task` names, in the form that `reference` gives, and check that it is a task."""
    if task in BUILT_IN:
        return resolve_name(BUILT_IN[task].task)
    place, _, name = task.rpartition(":")
    module = _import(place)
    found = getattr(module, name, None)
    if found is None:
        offered = [key for key, value in vars(module).items() if _is_task(value)]
        raise InputError(f"{place} has no class called {name!r}; its tasks are: {', '.join(offered) or 'none'}")
    _check(found, task)
    return found


def settings_class(task: str) -> type[Settings]:
    return resolve_name(BUILT_IN[task].settings) if task in BUILT_IN else task_class(task).Settings


def solver_class(built_in: str) -> type[Solver]:
    return resolve_name(BUILT_IN[built_in].solver)


def built_in_of(settings: Settings) -> str | None:
    """The built-in task that these settings belong to, or that their task extends."""
    return next((name for name in BUILT_IN if isinstance(settings, settings_class(name))), None)


def reference(task: str | type[Task[Any]]) -> str:
    """Give the built-in name, `file.py:Class` or `package.module:Class` by which any process finds a task."""
    if file := _loading.get():
        raise InputError(f'{file.name} is imported to get its task, so put this under if __name__ == "__main__":')
    if isinstance(task, str):
        return task if task in BUILT_IN or ":" in task else _entry_point(task)
    if not _is_task(task):
        raise InputError(f"{task!r:.80} is not a task; give a name, or a subclass of compgen_scl.tasks.Task")
    module = sys.modules[task.__module__]
    if not hasattr(module, "__file__") or task.__qualname__ != task.__name__:
        raise InputError(f"other processes could not import {task.__name__}; define it at the top level of a .py file")
    is_script = module.__name__ == "__main__" or module.__name__.startswith(_MODULE_PREFIX)
    found = f"{module.__file__ if is_script else module.__name__}:{task.__name__}"
    return next((name for name, entry in BUILT_IN.items() if entry.task == found), found)


def blamed(task: str) -> AbstractContextManager[None]:
    """Report errors in a user's task by their file and line. One in a built-in task keeps its traceback."""
    if task in BUILT_IN:
        return nullcontext()
    found = task_class(task)
    return explained(definition(found) or task, [inspect.getfile(found)])


def short_name(task: str) -> str:
    """The name in tables and in folders' names. It stays the same when the task's file moves."""
    return task.rpartition(":")[2]


def python_file(reference: str) -> Path | None:
    """The file of a task or a semiring that is written as `file.py:Class`."""
    place = reference.rpartition(":")[0]
    return Path(place) if place.endswith(".py") else None


def portable(task: str) -> str:
    """Give the same task in a form that holds in any working directory."""
    file = python_file(task)
    return task if file is None else f"{file.absolute()}:{short_name(task)}"


def _entry_point(name: str) -> str:
    installed = {entry.name: f"{entry.module}:{entry.attr}" for entry in entry_points(group=ENTRY_POINTS)}
    if name in installed:
        return installed[name]
    own = f"{name}:Class" if name.endswith(".py") else "path/to/file.py:Class"
    names = ", ".join([*BUILT_IN, *installed])
    raise InputError(f"no task is called {name!r}; choose from {names}, or give your own as {own}")


def _import(place: str) -> ModuleType:
    if place.endswith(".py"):
        file = Path(place).absolute()
        if not file.is_file():
            raise InputError(f"there is no file {place}; correct --task")
        with explained(place, [str(file)]):
            module = _run(file, file.read_bytes())
        sys.modules[module.__name__] = module
        return module
    with explained(place):
        return import_module(place)


@lru_cache(maxsize=16)
def _run(file: Path, source: bytes) -> ModuleType:
    """Run a file as Python would run a script, so that it can import its neighbours, but not as `__main__`."""
    # The name leaves out the folder, so that its examples unpickle on a machine that has the file elsewhere.
    module = ModuleType(_MODULE_PREFIX + re.sub(r"\W", "_", file.stem))
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    token = _loading.set(file)
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    finally:
        _loading.reset(token)
    return module


def _is_task(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, Task) and value is not Task


def _check(found: Any, task: str) -> None:
    if not _is_task(found):
        raise InputError(f"{definition(found) or task}: {short_name(task)} must subclass compgen_scl.tasks.Task")
    if not (inspect.isclass(found.Settings) and issubclass(found.Settings, Settings)):
        place = definition(found.Settings) or definition(found)
        raise InputError(f"{place}: {found.__name__}.Settings must subclass compgen_scl.tasks.Settings")
    own = {name for base in found.__mro__ if base is not Task for name in vars(base)}
    for choices in (["load_data"], ["loss", "stages"], ["predict"]):
        if own.isdisjoint(choices):
            raise InputError(f"{definition(found)}: {found.__name__} needs a method called {' or '.join(choices)}")
    if inspect.isfunction(inspect.getattr_static(found, "load_data")):
        raise InputError(f"{definition(found.load_data)}: load_data must be a @classmethod that takes the settings")
