"""Choosing the folder that a run writes to, so that it destroys nothing."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from compgen_scl.errors import InputError
from compgen_scl.training.run_folder import RunFolder


@contextmanager
def claim(out: Path | None, default: Path, overwrite: bool) -> Iterator[tuple[RunFolder, Path]]:
    """Give the folder to write to, and the path at which the run will be once the block ends without an error.

    The two differ when the folder has files already: the new run is then trained in a sub-folder until it is finished.
    """
    with ExitStack() as cleanup:
        if out is not None and out.is_dir():
            path = out
        else:
            path = _create(out, default)
            cleanup.callback(_remove_if_empty, path)
        cleanup.enter_context(locked(path, f"another run is being trained in {path}; choose another --out"))

        folder = RunFolder(path)
        if all(entry.name.startswith(".") for entry in path.iterdir()):
            yield folder, path
            return
        if not overwrite:
            raise InputError(_why_it_is_kept(folder))
        replacement = create_numbered(path / "unfinished")
        cleanup.callback(_remove_if_empty, replacement)
        yield RunFolder(replacement), path
        folder.replace_with(RunFolder(replacement))


def _why_it_is_kept(folder: RunFolder) -> str:
    choices = "choose another --out, or pass --overwrite"
    if not folder.holds_run():
        return f"{folder.path} already holds other files; {choices}"
    if folder.is_finished():
        return f"{folder.path} already holds a finished run; {choices}"
    resume = shlex.join(["train", "--resume", str(folder.path)])
    return f"{folder.path} already holds an unfinished run; go on with {resume}, {choices}"


def _create(out: Path | None, default: Path) -> Path:
    try:
        if out is None:
            return create_numbered(default)
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out or default} ({error.strerror}); choose another --out") from None
    return out


def create_numbered(first: Path) -> Path:
    """Make a new folder: `first`, or else the same with -2, -3, ... after it."""
    first.parent.mkdir(parents=True, exist_ok=True)
    path, numbers = first, count(2)
    while True:
        with suppress(FileExistsError):
            path.mkdir()
            return path
        path = first.with_name(f"{first.name}-{next(numbers)}")


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()


@contextmanager
def locked(folder: Path, if_busy: str) -> Iterator[None]:
    """Make the folder, and keep other commands out of it. `if_busy` is the message if one is there already."""
    file = folder / ".compgen-scl.lock"
    # A command that is killed leaves the file behind, and the next may be another user's.
    lock = FileLock(file, timeout=0, mode=0o666)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(if_busy) from None
    except OSError as error:
        raise InputError(f"cannot write in {folder} ({error.strerror}); choose another --out") from None
    try:
        yield
    finally:
        # Safe since filelock 3.25, which drops a lock that it finds to be on a deleted file.
        with suppress(OSError):
            file.unlink()
        lock.release()
