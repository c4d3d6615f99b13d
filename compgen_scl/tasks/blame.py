"""Errors in a user's task, reported by their file and line in place of a traceback."""

from __future__ import annotations

import inspect
import linecache
import sysconfig
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from compgen_scl.errors import InputError

_NOT_THE_USERS = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"))


class TaskError(InputError):
    """An error that already names its place in a task's code."""


@contextmanager
def explained(place: str, files: Collection[str] = ()) -> Iterator[None]:
    """Make an error name the innermost line of the user's code, or else `place`.

    `files` count as the user's even if they are installed.
    """
    try:
        yield
    except TaskError:
        raise
    except Exception as error:
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            frames.append((error.filename, error.lineno))
        own = [(file, line) for file, line in frames if file in files or is_users(file)]
        if not own and isinstance(error, InputError | OSError):
            raise
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        reason = f"{kind}{error.msg if isinstance(error, SyntaxError) else error}"
        if not own:
            raise TaskError(f"{place}: {reason}") from error
        file, line = own[-1]
        linecache.checkcache(file)
        raise TaskError(f"{file}:{line}: {reason}\n    {linecache.getline(file, line).strip()}") from error


def mismatch(code: Any, wanted: str, given: object) -> TaskError:
    """Say that a task's class or method gave the wrong kind of thing."""
    code = code if hasattr(code, "__name__") else type(code)
    found = "None" if given is None else type(given).__name__
    if hasattr(given, "shape"):
        found += f" of shape {tuple(given.shape)}"
    elif isinstance(given, list):
        found = f"{given!r:.80}"
    return TaskError(f"{definition(code)}: {code.__name__} must give {wanted}, not {found}")


def definition(code: Any) -> str | None:
    """Give `file:line` for a class or a function."""
    try:
        return f"{inspect.getsourcefile(code)}:{inspect.getsourcelines(code)[1]}"
    except (TypeError, OSError):
        return None


def is_users(file: str) -> bool:
    """Whether a file of code is neither this package's, nor Python's, nor an installed library's."""
    path = Path(file)
    return path.is_file() and not is_installed(path) and not any(map(path.is_relative_to, _NOT_THE_USERS))


def is_installed(path: Path) -> bool:
    """Whether a file is in any folder of installed packages: the environment's, the user's or the system's."""
    return "site-packages" in path.parts or "dist-packages" in path.parts
