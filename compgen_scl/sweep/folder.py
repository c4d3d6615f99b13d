"""A sweep's folder: what it was asked to do, and the runs that have ended."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from compgen_scl._atomic import write_atomically
from compgen_scl._console import log
from compgen_scl.errors import InputError
from compgen_scl.sweep.grid import Grid, RunResult, SweepRun, Variant
from compgen_scl.sweep.job import Work, task_files
from compgen_scl.sweep.results import FORMAT, RUNS
from compgen_scl.tasks.registry import portable, python_file, short_name
from compgen_scl.tasks.settings import Settings, files_at, flag
from compgen_scl.training.destination import create_numbered, locked
from compgen_scl.training.preparation import checksum, data_parts
from compgen_scl.training.run_folder import WEIGHTS, RunFolder

SWEEP = "sweep.json"
SET_ASIDE = "set_aside"
RESULT = "result.json"
"""Written last: a run has succeeded exactly when its folder has this file."""

_VARIED = ("provenance", "k", "learning_rate", "seed")

Stored = TypeVar("Stored", bound=BaseModel)


class _SweepRecord(BaseModel):
    """The content of `sweep.json`."""

    task: str
    settings: dict[str, Any]
    checksums: dict[str, str]
    semirings: dict[str, str]
    grid: Grid
    task_files: dict[str, str] = {}


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    def begin(self, work: Work, settings: Settings, grid: Grid) -> None:
        """Record the sweep, unless that would mix its runs with those of another."""
        order = _SweepRecord(
            task=portable(work.task),
            settings={name: value for name, value in work.settings.items() if name not in _VARIED},
            checksums=_input_checksums(work, settings),
            semirings=_semiring_checksums(variant.provenance for variant in grid.variants),
            grid=grid,
            task_files={name: checksum([file]) for name, file in task_files(work.task).items()},
        )
        if (self.path / SWEEP).exists():
            self._take_over(
                _read(self.path / SWEEP, _SweepRecord, "restore it, or choose another --out"), order, settings
            )
        elif any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise InputError(f"{self.path} holds other files; choose an --out that is new or empty")
        self.write(SWEEP, _encode(order))

    def wmc_with_disjunctions(self) -> bool | None:
        """That setting of the sweep, if one has begun. Its default has changed, and the same command must resume."""
        if not (self.path / SWEEP).is_file():
            return None
        order = _read(self.path / SWEEP, _SweepRecord, "restore it, or choose another --out")
        return order.settings.get("wmc_with_disjunctions", False)

    def of(self, run: SweepRun) -> Path:
        return self.path / RUNS / run.name

    def result(self, run: SweepRun) -> RunResult | None:
        file = self.of(run) / RESULT
        return _read(file, RunResult, "delete it to have that run measured again") if file.exists() else None

    def keep(self, run: SweepRun, result: RunResult) -> None:
        write_atomically(self.of(run) / RESULT, _encode(result))

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path / name, content)

    def _take_over(self, earlier: _SweepRecord, order: _SweepRecord, settings: Settings) -> None:
        """What only failed may change freely, so that a mistake can be mended in place. And the grid may grow."""
        change = next(_other_inputs(earlier, order, settings), None)
        edited = _edited(earlier.semirings, order.semirings)
        if succeeded := [variant for variant in earlier.grid.variants if self._has_result(variant, earlier.grid)]:
            refusal = change or next(_lost_runs(earlier.grid, order.grid, succeeded, edited), None)
            if refusal:
                raise InputError(f"{self.path} holds a sweep {refusal}; repeat its command, or choose another --out")
        # Checkpoints from before a change must not be resumed after it.
        for variant in earlier.grid.variants:
            if change or variant.provenance in edited or variant not in order.grid.variants:
                for run in _possible_runs(variant, earlier.grid):
                    self._set_aside(run)

    def _set_aside(self, run: SweepRun) -> None:
        folder = self.of(run)
        if (folder / WEIGHTS).exists():
            kept = create_numbered(self.path / SET_ASIDE / run.name)
            for file in list(folder.iterdir()):
                file.rename(kept / file.name)
            log(f"{folder} was trained for another sweep, so it is now {kept}")
        elif folder.is_dir():
            RunFolder(folder).remove_run()

    def _has_result(self, variant: Variant, grid: Grid) -> bool:
        return any((self.of(run) / RESULT).exists() for run in _possible_runs(variant, grid))


@contextmanager
def claim(path: Path) -> Iterator[SweepFolder]:
    with locked(path, f"another command is working in {path}; wait for it, or choose another --out"):
        yield SweepFolder(path)


def _possible_runs(variant: Variant, grid: Grid) -> Iterator[SweepRun]:
    return (SweepRun(variant, rate, seed) for rate in grid.learning_rates for seed in grid.seeds)


def _other_inputs(earlier: _SweepRecord, order: _SweepRecord, settings: Settings) -> Iterator[str]:
    if short_name(earlier.task) != short_name(order.task):
        yield f"of --task {earlier.task}"
    for name in _edited(earlier.task_files, order.task_files):
        yield f"from before {name} was edited"
    before = type(settings).from_saved(earlier.settings)
    for name in type(settings).model_fields:
        value = getattr(before, name)
        if name in earlier.checksums and name in order.checksums:
            if earlier.checksums[name] != order.checksums[name]:
                yield f"whose {flag(name)} ({value}) had other content"
        elif name not in _VARIED and value != getattr(settings, name):
            yield f"with {flag(name)} set to {value}, not {getattr(settings, name)}"


def _lost_runs(earlier: Grid, grid: Grid, succeeded: Iterable[Variant], edited: list[str]) -> Iterator[str]:
    for variant in succeeded:
        if variant not in grid.variants:
            yield f"that includes {variant}, which this one leaves out"
        if variant.provenance in edited:
            yield f"with runs of {variant} from before its file was edited"
    if not set(earlier.learning_rates) <= set(grid.learning_rates):
        yield f"with --learning-rate {' '.join(map(str, earlier.learning_rates))}"
    if earlier.seeds != grid.seeds[: len(earlier.seeds)]:
        yield f"with --seed {earlier.seeds[0]} --seeds {len(earlier.seeds)}"


def _edited(earlier: Mapping[str, str], checksums: Mapping[str, str]) -> list[str]:
    return [name for name, value in checksums.items() if earlier.get(name, value) != value]


def _input_checksums(work: Work, settings: Settings) -> dict[str, str]:
    """By the setting that names the files. They stay the same when the files move."""
    checksums = {name: checksum(files_at(path).values()) for name, path in settings.paths.items()}
    checksums["data"] = checksum([*data_parts(settings), *work.files])
    if settings.substitute is not None:
        program = settings.substitute.program
        checksums["program"] = checksum([(program.stored_text or program.text).encode()])
    return checksums


def _semiring_checksums(provenances: Iterable[str]) -> dict[str, str]:
    """By provenance, for those of the user's own. Each must have been loaded."""
    modules = {name: sys.modules.get(name.rpartition(":")[0]) for name in provenances}
    files = {name: python_file(name) or getattr(module, "__file__", None) for name, module in modules.items()}
    return {name: checksum([Path(file)]) for name, file in files.items() if file}


def _encode(content: BaseModel) -> bytes:
    return (json.dumps({"format": FORMAT, **content.model_dump()}, indent=2) + "\n").encode()


def _read(file: Path, kind: type[Stored], hint: str) -> Stored:
    try:
        content: Mapping[str, Any] = json.loads(file.read_bytes())
        if (version := content["format"]) <= FORMAT:
            return kind.model_validate(content)
    except (ValidationError, ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{file} is damaged, or compgen-scl did not write it; {hint}") from None
    raise InputError(f"{file} has format {version}, and this release reads up to {FORMAT}; upgrade compgen-scl")
