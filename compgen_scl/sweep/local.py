"""Workers on this machine's cores."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from compgen_scl.sweep.folder import SweepFolder
from compgen_scl.sweep.grid import Failure, RunResult, SweepRun
from compgen_scl.sweep.job import Work, Workers, perform

# No task is among these: importing spaCy asks CUDA for its devices, and after that no forked process can use it.
# Adam imports the last on first use, which takes longer than a short run.
PRELOADED = (__name__, "matplotlib.figure", "torch._dynamo")


@contextmanager
def local_workers(work: Work, folder: SweepFolder, jobs: int) -> Iterator[Workers]:
    with TemporaryDirectory(prefix="compgen-scl-") as scratch:
        file = Path(scratch, "work.pickle")
        file.write_bytes(pickle.dumps(work))
        pool = _Pool(file, folder, jobs)
        try:
            yield pool
        finally:
            pool.stop()


class _Pool:
    """The standard pools either lose every run when one process dies, or wait for it for ever."""

    def __init__(self, work: Path, folder: SweepFolder, jobs: int) -> None:
        self._work, self._folder, self._jobs = work, folder, jobs
        self._waiting: deque[SweepRun] = deque()
        self._running: dict[Any, tuple[SweepRun, BaseProcess]] = {}
        self._context: Any = multiprocessing.get_context("spawn")
        if "forkserver" in multiprocessing.get_all_start_methods():
            self._context = multiprocessing.get_context("forkserver")
            self._context.set_forkserver_preload(list(PRELOADED))

    def submit(self, run: SweepRun) -> None:
        self._waiting.append(run)

    def collect(self) -> tuple[SweepRun, RunResult | Failure]:
        while self._waiting and len(self._running) < self._jobs:
            self._start(self._waiting.popleft())
        receiver: Any = wait(self._running)[0]
        run, process = self._running[receiver]
        outcome = None
        with receiver, suppress(EOFError, OSError):
            outcome = receiver.recv()
        if outcome is not None:
            process.kill()  # A thread that the user's code left behind would otherwise keep it alive.
        process.join()
        del self._running[receiver]
        return run, outcome or Failure(_cause_of_death(process.exitcode or 0))

    def stop(self) -> None:
        for _, process in self._running.values():
            process.kill()
            process.join()

    def _start(self, run: SweepRun) -> None:
        receiver, sender = self._context.Pipe(duplex=False)
        with sender, _without_main():
            process = self._context.Process(target=_serve, args=(self._work, run, self._folder.of(run), sender))
            process.start()
        self._running[receiver] = run, process


@contextmanager
def _without_main() -> Iterator[None]:
    """multiprocessing would run the user's script again in each worker, which needs nothing from it."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _serve(work: Path, run: SweepRun, folder: Path, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The sweep hears Ctrl-C too, and stops its workers itself.
    os.dup2(2, 1)  # Standard output belongs to the sweep's result.
    threading.Thread(target=_end_with_the_sweep, daemon=True).start()
    sender.send(perform(pickle.loads(work.read_bytes()), run, folder))


def _end_with_the_sweep() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}"
    advice = "; if memory ran out, lower --jobs or --batch-size" if status == -9 else ""
    return f"its process was ended by signal {-status}{advice}"
