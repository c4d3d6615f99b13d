"""One job of a sweep, as any worker performs it, and the work that it is given."""

from __future__ import annotations

import math
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol

import torch

from compgen_scl.errors import InputError
from compgen_scl.sweep.measures import measure_run
from compgen_scl.sweep.runs import Failure, Job, JobOutcome, Trial
from compgen_scl.sweep.trial import try_rate
from compgen_scl.tasks.blame import TaskError, definition, is_users
from compgen_scl.tasks.registry import BUILT_IN, blamed, python_file, settings_class, task_class
from compgen_scl.tasks.settings import Settings, files_at
from compgen_scl.tasks.task import Dataset
from compgen_scl.training.preparation import warm_up
from compgen_scl.training.run_folder import RunFolder
from compgen_scl.training.trainer import Paused, resume

LOG = "log.txt"


@dataclass(frozen=True)
class Work:
    """What every job of a grid has in common. It is plain data, so a worker can read it before it has the task."""

    task: str
    settings: dict[str, Any]
    dataset: bytes
    """Pickled, with a position in `files` in place of each path of a file."""
    files: tuple[Path, ...]
    """Those that the examples read on demand, such as images."""

    @classmethod
    def of(cls, task: str, settings: Settings, dataset: Dataset[Any]) -> Work:
        pickled = BytesIO()
        pickler = _Pickler(pickled)
        try:
            pickler.dump(dataset)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            place = definition(task_class(task).load_data)
            raise TaskError(f"{place}: compare must be able to pickle the examples of load_data ({error})") from None
        return cls(task, settings.saved(), pickled.getvalue(), tuple(pickler.positions))

    def unpack(self) -> tuple[Settings, Dataset[Any]]:
        settings = settings_class(self.task).from_saved(self.settings)  # This imports the examples' classes too.
        return settings, _Unpickler(self.dataset, self.files.__getitem__).load()


class Workers(Protocol):
    """Each job gets a fresh process, so that it can neither break another nor warm another's caches."""

    def submit(self, job: Job) -> None: ...

    def collect(self) -> tuple[Job, JobOutcome]:
        """Wait for any submitted job to end. Its files are then in its folder."""


def perform(work: Work, job: Job, folder: Path, seconds: float = math.inf) -> JobOutcome | None:
    """Make a trial, or train a run from wherever its folder has got to and measure it.

    Give None if a run paused after `seconds`.
    """
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)  # The number of threads changes the sums, so it must not follow --jobs.
    folder.mkdir(parents=True, exist_ok=True)
    log = (folder / LOG).open("a", encoding="utf-8", errors="backslashreplace")
    with log, redirect_stdout(log), redirect_stderr(log):
        try:
            with blamed(work.task):
                common, dataset = work.unpack()
                if isinstance(job, Trial):
                    return try_rate(work.task, common, dataset, job)
                settings = job.settings(common)
                warm_up(settings)
                metrics = resume(work.task, settings, RunFolder(folder), dataset, seconds)
                return measure_run(work.task, settings, dataset.divided(job.seed), RunFolder(folder), metrics)
        except Paused:
            return None
        except Exception as error:
            if error.__cause__ or not isinstance(error, InputError):
                traceback.print_exc()
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            print(f"error: {reason}", file=sys.stderr)
            return Failure(reason)


def task_files(task: str) -> dict[str, Path]:
    """Give a user's code and programs, by their paths from where they are imported. An installed task has none."""
    if task in BUILT_IN:
        return {}
    kind, file = task_class(task), python_file(task)
    if file is None:
        module = sys.modules[task.partition(":")[0].partition(".")[0]]
        if hasattr(module, "__path__"):
            package = Path(next(iter(module.__path__)))
            sources = {name: path for name, path in files_at(package).items() if path.suffix != ".pyc"}
            return {f"{package.name}/{name}": path for name, path in sources.items() if is_users(str(path))}
        file = Path(module.__file__ or "")
        if not is_users(str(file)):
            return {}
    folder = file.absolute().parent
    modules = [module for name, module in list(sys.modules.items()) if module and name != "__main__"]
    imported = filter(None, (vars(module).get("__file__") for module in modules))
    neighbours = [Path(path) for path in imported if Path(path).is_relative_to(folder) and is_users(path)]
    found = [file.absolute(), *neighbours, *(path for pattern in kind.files for path in sorted(folder.glob(pattern)))]
    return {path.relative_to(folder).as_posix(): path for path in found if path.is_file()}


class _Pickler(pickle.Pickler):
    def __init__(self, file: BytesIO) -> None:
        super().__init__(file)
        self.positions: dict[Path, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, Path) and value.is_file():
            return self.positions.setdefault(value, len(self.positions))
        return None

    def reducer_override(self, value: Any) -> Any:
        """Each example that is a slice of one big tensor would otherwise take all of that tensor with it."""
        if type(value) is torch.Tensor and not value.is_sparse and value.untyped_storage().nbytes() > value.nbytes:
            return value.detach().clone().__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, file_at: Callable[[int], Path]) -> None:
        super().__init__(BytesIO(pickled))
        self._file_at = file_at

    def persistent_load(self, position: Any) -> Path:
        return self._file_at(position)
