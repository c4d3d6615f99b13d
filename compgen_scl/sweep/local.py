"""Workers on this machine's cores."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from compgen_scl.sweep.folder import PlannedGrid, SweepFolder
from compgen_scl.sweep.job import Workers, perform
from compgen_scl.sweep.runs import Failure, Job, JobOutcome

# No task is among these: one of its imports may ask CUDA for its devices, and then no forked process can use it.
# Adam imports the last on first use, which takes longer than a short run.
PRELOADED = (__name__, "matplotlib.figure", "torch._dynamo")


@contextmanager
def local_workers(plans: Sequence[PlannedGrid], folder: SweepFolder, processes: int) -> Iterator[Workers]:
    with TemporaryDirectory(prefix="compgen-scl-") as scratch:
        files = {plan.grid.group: Path(scratch, f"{number}.pickle") for number, plan in enumerate(plans)}
        for plan in plans:
            files[plan.grid.group].write_bytes(pickle.dumps(plan.work))
        pool = _Pool(files, folder, processes)
        try:
            yield pool
        finally:
            pool.stop()


class _Pool:
    """A process for each job. The standard pools either lose every job when one process dies, or wait for ever."""

    def __init__(self, work_files: Mapping[str, Path], folder: SweepFolder, processes: int) -> None:
        self._work_files, self._folder, self._processes = work_files, folder, processes
        self._waiting: deque[Job] = deque()
        self._running: dict[Any, tuple[Job, BaseProcess]] = {}
        self._context: Any = multiprocessing.get_context("spawn")
        if "forkserver" in multiprocessing.get_all_start_methods():
            self._context = multiprocessing.get_context("forkserver")
            self._context.set_forkserver_preload(list(PRELOADED))

    def submit(self, job: Job) -> None:
        self._waiting.append(job)

    def collect(self) -> tuple[Job, JobOutcome]:
        while self._waiting and len(self._running) < self._processes:
            self._start(self._waiting.popleft())
        receiver: Any = wait(self._running)[0]
        job, process = self._running[receiver]
        outcome = None
        with receiver, suppress(EOFError, OSError):
            outcome = receiver.recv()
        if outcome is not None:
            process.kill()  # A thread that the user's code left behind would otherwise keep it alive.
        process.join()
        del self._running[receiver]
        return job, outcome or Failure(_cause_of_death(process.exitcode or 0))

    def stop(self) -> None:
        for _, process in self._running.values():
            process.kill()
            process.join()

    def _start(self, job: Job) -> None:
        receiver, sender = self._context.Pipe(duplex=False)
        with sender, _without_main():
            process = self._context.Process(
                target=_serve, args=(self._work_files[job.group], job, self._folder.of(job), sender)
            )
            process.start()
        self._running[receiver] = job, process


@contextmanager
def _without_main() -> Iterator[None]:
    """multiprocessing would run the user's script again in each worker, which needs nothing from it."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _serve(work: Path, job: Job, folder: Path, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The sweep hears Ctrl-C too, and stops its workers itself.
    os.dup2(2, 1)  # Standard output belongs to the sweep's result.
    threading.Thread(target=_end_with_the_sweep, daemon=True).start()
    sender.send(perform(pickle.loads(work.read_bytes()), job, folder))


def _end_with_the_sweep() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}"
    advice = "; if memory ran out, lower --jobs or --batch-size" if status == -9 else ""
    return f"its process was ended by signal {-status}{advice}"
