"""Workers on a Ray cluster that is already running."""

from __future__ import annotations

import ipaddress
import json
import logging
import os
import pickle
import shutil
import socket
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import compgen_scl
from compgen_scl._atomic import uninterrupted
from compgen_scl._console import log
from compgen_scl._shipped import DATA, PROGRAMS
from compgen_scl.errors import InputError
from compgen_scl.sweep.folder import PlannedGrid, SweepFolder
from compgen_scl.sweep.job import Work, Workers, perform, task_files
from compgen_scl.sweep.runs import Failure, Job, JobOutcome, SweepRun
from compgen_scl.tasks.blame import is_installed
from compgen_scl.tasks.registry import portable, python_file, short_name
from compgen_scl.tasks.settings import Settings, files_at
from compgen_scl.training.run_folder import CHECKPOINT, METRICS, SETTINGS, RunFolder

RETRIES = 3
"""How often a run starts again after its process or its node is lost."""
TURN_SECONDS = 600
"""After this long a run sends its checkpoint home, which is all that a lost node or Ctrl-C leaves of it."""
MOST_BYTES = 2 * 10**9

_CONNECTION_SECONDS = 5
_PATIENCE_SECONDS = 600
"""How long to wait for any run to end, before looking again at what the cluster has."""


def check_cluster(address: str) -> None:
    """Refuse a bad address at once. Ray would retry it for minutes, or take it as an order to start a cluster."""
    if find_spec("ray") is None:
        raise InputError('--ray needs Ray; run pip install ".[ray]" in the clone')
    if address == "auto":
        return
    try:
        socket.create_connection(_host_and_port(address), _CONNECTION_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"nothing answers at {address} ({error}); start the cluster, or correct --ray") from None


@contextmanager
def cluster_workers(
    plans: Sequence[PlannedGrid], folder: SweepFolder, provenances: Sequence[str], address: str
) -> Iterator[Workers]:
    payloads = {plan.grid.group: Payload.of(plan.work, plan.settings, provenances) for plan in plans}
    if (device := plans[0].settings.device).startswith("cuda:"):
        log(f"warning: Ray chooses each run's GPU, so --device {device} is taken as cuda")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Under `uv run`, Ray would otherwise start its workers with uv too, in a folder that has no project.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    if address != "auto" and _is_loopback(_host_and_port(address)[0]):
        # Ray's switch for staying on loopback. Without it, Ray swaps the address for that of its route to 8.8.8.8.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    ray = import_module("ray")
    if ray.is_initialized():
        raise InputError("compare makes its own connection to Ray, to send its code; call ray.shutdown() first")
    with TemporaryDirectory(prefix="compgen-scl-") as code:
        _copy_code(Path(code), provenances)
        environment = {"working_dir": code, "env_vars": {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}}
        try:
            try:
                ray.init(address, runtime_env=environment, logging_level=logging.ERROR, log_to_driver=False)
            except Exception as error:  # Ray has no one type for a refusal.
                raise InputError(
                    f"cannot join the Ray cluster at {address} ({_last_line(error)}); run this on one of its nodes "
                    "with the same versions of Python and Ray, or give its client address, ray://HOST:10001"
                ) from None
            yield _Cluster(ray, plans, payloads, folder)
        finally:
            ray.shutdown()


@dataclass(frozen=True)
class Payload:
    """A grid's work with every file of the user's that it reads, for a machine that shares no disk with this one."""

    work: Work
    """Its `files` are relative to the folder in which `contents` are unpacked."""
    contents: Mapping[str, bytes]
    paths: Mapping[str, str]
    """The settings that name one of `contents`, or a folder of them."""
    semirings: Mapping[str, str]
    """The file of each provenance that has one."""

    @classmethod
    def of(cls, work: Work, settings: Settings, provenances: Sequence[str]) -> Payload:
        sources = {f"files/{number}/{file.name}": file for number, file in enumerate(work.files)}
        work = replace(work, files=tuple(map(Path, sources)))
        sources |= {f"task/{name}": file for name, file in task_files(work.task).items()}
        semirings: dict[str, str] = {}
        for provenance in provenances:
            if file := python_file(provenance):
                semirings[provenance] = f"semirings/{len(semirings)}/{file.name}"
                sources[semirings[provenance]] = file
        paths = {name: f"settings/{name}/{path.name}" for name, path in settings.paths.items()}
        for name, path in settings.paths.items():
            sources |= {Path(paths[name], inner).as_posix(): file for inner, file in files_at(path).items()}
        if (size := len(work.dataset) + sum(file.stat().st_size for file in sources.values())) > MOST_BYTES:
            raise InputError(
                f"--ray would send {size / 10**9:.1f} GB of your files to each run, over the limit of "
                f"{MOST_BYTES // 10**9} GB; use a part of the data, or --jobs"
            )
        contents = {name: file.read_bytes() for name, file in sources.items()}
        if settings.substitute is not None:
            contents["program.scl"], paths["program"] = settings.substitute.program.text.encode(), "program.scl"
        return cls(work, contents, paths, semirings)

    def perform(
        self, job: Job, kept: Mapping[str, bytes], seconds: float, scratch: Path
    ) -> tuple[JobOutcome | None, dict[str, bytes]]:
        """Work on a job for about `seconds`, starting from the files `kept` of it. Give its outcome and its files."""
        for name, content in {**self.contents, **{f"run/{name}": file for name, file in kept.items()}}.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        sys.path.append(str(scratch / "task"))
        task, settings = self.work.task, self.work.settings | {name: scratch / at for name, at in self.paths.items()}
        if file := python_file(task):
            task = f"{scratch / 'task' / file.name}:{short_name(task)}"
        if semiring := self.semirings.get(job.variant.provenance):
            provenance = f"{scratch / semiring}:{short_name(job.variant.provenance)}"
            job = replace(job, variant=replace(job.variant, provenance=provenance))
        if self.work.settings["device"].startswith("cuda"):
            settings["device"] = "cuda"  # Ray shows a worker only the GPU that it was given, as the first.
        here = Work(task, settings, self.work.dataset, tuple(scratch / path for path in self.work.files))
        return perform(here, job, scratch / "run", seconds), _files_of(scratch / "run")


class _Cluster:
    """Sends jobs to Ray in turns of limited length, and stores the files that come back.

    Ray is given only bytes and a nested function, so that the server behind a ray:// address need not import torch.
    """

    def __init__(
        self, ray: Any, plans: Sequence[PlannedGrid], payloads: Mapping[str, Payload], folder: SweepFolder
    ) -> None:
        def take_turn(payload: bytes, turn: bytes) -> bytes:
            with TemporaryDirectory(prefix="compgen-scl-") as scratch:
                return pickle.dumps(pickle.loads(payload).perform(*pickle.loads(turn), Path(scratch)))

        self._ray, self._folder, self._plans = ray, folder, {plan.grid.group: plan for plan in plans}
        self._payloads = {group: ray.put(pickle.dumps(payload)) for group, payload in payloads.items()}
        self._device = plans[0].settings.device
        self._gpus = int(self._device.startswith("cuda"))
        self._check_has_gpu()
        # Retries are ours to make: if Ray may retry at all, it retries a run that ran out of memory for ever.
        self._take_turn = ray.remote(num_cpus=1, num_gpus=self._gpus, max_calls=1, max_retries=0)(take_turn)
        self._running: dict[Any, Job] = {}
        self._losses: Counter[Job] = Counter()

    def submit(self, job: Job) -> None:
        turn = pickle.dumps((job, _files_of(self._folder.of(job)), TURN_SECONDS))
        self._running[self._take_turn.remote(self._payloads[job.group], turn)] = job

    def collect(self) -> tuple[Job, JobOutcome]:
        errors = self._ray.exceptions
        while True:
            done = self._next_done()
            job = self._running.pop(done)
            try:
                outcome, files = pickle.loads(self._ray.get(done))
            except errors.OutOfMemoryError:
                return job, Failure("its node ran out of memory; lower --batch-size, or give the nodes fewer CPUs")
            except errors.RayError as error:
                self._losses[job] += 1
                if self._losses[job] > RETRIES or isinstance(error, errors.RayTaskError):
                    return job, Failure(f"Ray could not finish it ({type(error).__name__}): {_last_line(error)}")
            else:
                self._store(job, files)
                if outcome is not None:
                    return job, outcome
            self.submit(job)

    def _next_done(self) -> Any:
        while not (done := self._ray.wait(list(self._running), timeout=_PATIENCE_SECONDS)[0]):
            self._check_has_gpu()  # The last node with one may have been lost.
        return done[0]

    def _check_has_gpu(self) -> None:
        """Ray keeps a job waiting for ever for a resource that no node has."""
        if self._gpus and self._ray.cluster_resources().get("GPU", 0) < self._gpus:
            raise InputError(
                f"--device {self._device} needs a GPU, and no node of the Ray cluster has one; "
                "start such a node (an autoscaler must keep one running), or use --device cpu"
            )

    def _store(self, job: Job, files: dict[str, bytes]) -> None:
        folder = RunFolder(self._folder.of(job))
        if SETTINGS in files and isinstance(job, SweepRun):  # The node's paths mean nothing here.
            plan = self._plans[job.group]
            here = {"task": portable(plan.work.task), "settings": job.settings(plan.settings).saved()}
            files[SETTINGS] = (json.dumps(json.loads(files[SETTINGS]) | here, indent=2) + "\n").encode()
        with uninterrupted():
            folder.path.mkdir(parents=True, exist_ok=True)
            for name in sorted(files, key=lambda name: (name == METRICS, name == CHECKPOINT)):
                folder.write(name, files[name])
            if CHECKPOINT not in files:
                (folder.path / CHECKPOINT).unlink(missing_ok=True)


def _files_of(run: Path) -> dict[str, bytes]:
    return {name: file.read_bytes() for name, file in files_at(run).items() if "/" not in name}


def _copy_code(folder: Path, provenances: Sequence[str]) -> None:
    """Gather this package, laid out as in a wheel, and any semiring's package that is not an installed one."""
    package = folder / compgen_scl.__name__
    sources = {package: Path(compgen_scl.__file__).parent, package / PROGRAMS.name: PROGRAMS, package / DATA.name: DATA}
    places = (provenance.rpartition(":")[0] for provenance in provenances if not python_file(provenance))
    for name in {place.partition(".")[0] for place in places}:
        if (module := sys.modules.get(name)) and module is not compgen_scl:
            source = Path(next(iter(getattr(module, "__path__", [])), None) or module.__file__ or "")
            if not is_installed(source):
                sources[folder / source.name] = source
    for target, source in sources.items():
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", ".*"), dirs_exist_ok=True)
        else:
            shutil.copy(source, target)


def _host_and_port(address: str) -> tuple[str, int]:
    place = address.removeprefix("ray://")
    with suppress(ValueError):
        if (url := urlsplit(f"//{place}")).netloc == place and url.hostname and url.port and "@" not in place:
            return url.hostname, url.port
    raise InputError(f"--ray must be HOST:PORT, ray://HOST:PORT or auto, not {address!r}")


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
