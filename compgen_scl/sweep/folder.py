"""A sweep's folder: what it was asked to do, and the jobs that have ended."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, Field, ValidationError

from compgen_scl._atomic import write_atomically
from compgen_scl._console import log
from compgen_scl.errors import InputError
from compgen_scl.sweep.grid import Grid
from compgen_scl.sweep.job import Work, task_files
from compgen_scl.sweep.results import FORMAT
from compgen_scl.sweep.runs import FAILED, Job, RunResult, SweepRun, Trial, TrialResult, Variant
from compgen_scl.tasks.registry import portable, python_file, short_name
from compgen_scl.tasks.settings import Settings, files_at, flag
from compgen_scl.training.destination import create_numbered, locked
from compgen_scl.training.preparation import checksum, data_parts
from compgen_scl.training.run_folder import METRICS, WEIGHTS, RunFolder

SWEEP = "sweep.json"
SWEEP_FORMAT = 2
SET_ASIDE = "set_aside"
RESULT = "result.json"
"""Written last: a job has succeeded exactly when its folder has this file."""

_SET_BY_THE_GRID = ("provenance", "k", "learning_rate", "seed")

Stored = TypeVar("Stored", bound=BaseModel)


class PlannedGrid(NamedTuple):
    """A grid, with all that its jobs need."""

    grid: Grid
    settings: Settings
    work: Work
    data_name: str


class _GridRecord(BaseModel):
    settings: dict[str, Any]
    checksums: dict[str, str]
    grid: Grid


class _SweepRecord(BaseModel):
    """The content of `sweep.json`."""

    task: str
    task_files: dict[str, str] = {}
    semirings: dict[str, str]
    conditions: list[_GridRecord] = Field(min_length=1)


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    def begin(self, task: str, plans: Sequence[PlannedGrid]) -> list[PlannedGrid]:
        """Record the sweep, unless that would mix its runs with those of another.

        A grid that has results here keeps its sub-folder and its way of choosing rates, so the plans are given back.
        """
        record = _SweepRecord(
            task=portable(task),
            task_files={name: checksum([file]) for name, file in task_files(task).items()},
            semirings=_semiring_checksums(variant.provenance for variant in plans[0].grid.variants),
            conditions=list(map(_grid_record, plans)),
        )
        if earlier := self._record():
            self._take_over(earlier, record, type(plans[0].settings))
        elif any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise InputError(f"{self.path} holds other files; choose an --out that is new or empty")
        self.write(SWEEP, _encode(record, SWEEP_FORMAT))
        return [plan._replace(grid=recorded.grid) for plan, recorded in zip(plans, record.conditions, strict=True)]

    def wmc_with_disjunctions(self) -> bool | None:
        """Give that setting of any sweep that has begun. Its default has changed, and the same command must resume."""
        record = self._record()
        return record.conditions[0].settings.get("wmc_with_disjunctions", False) if record else None

    def of(self, job: Job) -> Path:
        return self.path / job.folder

    def result(self, job: Job) -> RunResult | TrialResult | None:
        file, hint = self.of(job) / RESULT, "delete it to have that measured again"
        if not file.exists():
            return None
        if isinstance(job, Trial):
            # A sweep that has grown may need more seeds of a trial than were tried.
            tried = _read(file, TrialResult.model_validate, FORMAT, hint)
            return tried if job.is_over(tried.dev_accuracy) else None
        result = _read(file, RunResult.model_validate, FORMAT, hint)
        if "concept_accuracy" not in result.model_fields_set:  # Release 0.1 kept it only in the run's metrics.
            with suppress(InputError, KeyError, ValidationError):
                concepts = RunFolder(self.of(job)).read_json(METRICS)["concept_accuracy"]
                return RunResult(**result.model_dump() | {"concept_accuracy": concepts})
        return result

    def keep(self, job: Job, result: RunResult | TrialResult) -> None:
        write_atomically(self.of(job) / RESULT, _encode(result, FORMAT))

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path / name, content)

    def _record(self) -> _SweepRecord | None:
        if not (self.path / SWEEP).is_file():
            return None
        return _read(self.path / SWEEP, _sweep_record, SWEEP_FORMAT, "restore it, or choose another --out")

    def _take_over(self, earlier: _SweepRecord, record: _SweepRecord, kind: type[Settings]) -> None:
        """Refuse a sweep that would lose or mix up the runs that have succeeded, and clear away any stale jobs.

        So the grid may grow, and while nothing has succeeded a mistake can be mended in place.
        """
        edited, other_task = _edited(earlier.semirings, record.semirings), next(_other_task(earlier, record), None)
        stale: list[Job] = []
        for before in earlier.conditions:
            now = record.conditions[0] if other_task else _counterpart(before, record.conditions, kind)
            change = other_task or next(_other_inputs(before, now, kind), None)
            if succeeded := [variant for variant in before.grid.variants if self._has_result(variant, before.grid)]:
                if refusal := change or next(_lost_runs(before.grid, now.grid, succeeded, edited), None):
                    raise InputError(
                        f"{self.path} holds a sweep {refusal}; repeat its command, or choose another --out"
                    )
                now.grid = replace(now.grid, group=before.grid.group, first_seed_chooses=before.grid.first_seed_chooses)
            for variant in before.grid.variants:
                if (
                    change
                    or now.grid.group != before.grid.group
                    or any(_lost_runs(before.grid, now.grid, [variant], edited))
                ):
                    stale += _possible_jobs(variant, before.grid)
        for job in stale:
            self._set_aside(job)

    def _set_aside(self, job: Job) -> None:
        """Make sure that a job from before a change is neither resumed nor counted after it."""
        folder = self.of(job)
        if isinstance(job, Trial):
            (folder / RESULT).unlink(missing_ok=True)
        elif (folder / WEIGHTS).exists():
            kept = create_numbered(self.path / SET_ASIDE / job.group / folder.name)
            for file in list(folder.iterdir()):
                file.rename(kept / file.name)
            log(f"{folder} was trained for another sweep, so it is now {kept}")
        elif folder.is_dir():
            RunFolder(folder).remove_run()

    def _has_result(self, variant: Variant, grid: Grid) -> bool:
        runs = (job for job in _possible_jobs(variant, grid) if isinstance(job, SweepRun))
        return any((self.of(run) / RESULT).exists() for run in runs)


@contextmanager
def claim(path: Path) -> Iterator[SweepFolder]:
    with locked(path, f"another command is working in {path}; wait for it, or choose another --out"):
        yield SweepFolder(path)


def _possible_jobs(variant: Variant, grid: Grid) -> Iterator[Job]:
    for rate in grid.learning_rates:
        yield Trial(variant, rate, grid.seeds, FAILED, grid.group)
        yield from grid.runs(variant, rate)


def _counterpart(before: _GridRecord, conditions: Sequence[_GridRecord], kind: type[Settings]) -> _GridRecord:
    """Give the condition with the same values of the varied flags. Failing that, the first will show the difference."""
    values = kind.from_saved(before.settings).saved()
    same = (now for now in conditions if all(values[name] == now.settings[name] for name in now.grid.flags))
    return next(same, conditions[0])


def _other_task(earlier: _SweepRecord, record: _SweepRecord) -> Iterator[str]:
    if short_name(earlier.task) != short_name(record.task):
        yield f"of --task {earlier.task}"
    for name in _edited(earlier.task_files, record.task_files):
        yield f"from before {name} was edited"


def _other_inputs(before: _GridRecord, now: _GridRecord, kind: type[Settings]) -> Iterator[str]:
    old_values, values = kind.from_saved(before.settings), kind.from_saved(now.settings)
    for name in kind.model_fields:
        old, new = getattr(old_values, name), getattr(values, name)
        is_varied = name in before.grid.flags or name in now.grid.flags
        if name in before.checksums and name in now.checksums and not (is_varied and old != new):
            if before.checksums[name] != now.checksums[name]:
                yield f"whose {flag(name)} ({old}) had other content"
        elif name not in _SET_BY_THE_GRID and old != new:
            yield f"with {flag(name)} set to {old}, " + ("which this one leaves out" if is_varied else f"not {new}")


def _lost_runs(earlier: Grid, grid: Grid, variants: Iterable[Variant], edited: list[str]) -> Iterator[str]:
    """Say why `grid` could not keep the earlier runs of these variants."""
    for variant in variants:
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


def _grid_record(plan: PlannedGrid) -> _GridRecord:
    """Its checksums are by the setting that names the files, so they stay the same when the files move."""
    settings = plan.settings
    checksums = {name: checksum(files_at(path).values()) for name, path in settings.paths.items()}
    checksums["data"] = checksum([*data_parts(settings), *plan.work.files])
    if settings.substitute is not None:
        program = settings.substitute.program
        checksums["program"] = checksum([(program.stored_text or program.text).encode()])
    values = {name: value for name, value in plan.work.settings.items() if name not in _SET_BY_THE_GRID}
    return _GridRecord(settings=values, checksums=checksums, grid=plan.grid)


def _semiring_checksums(provenances: Iterable[str]) -> dict[str, str]:
    """Give the checksum of the file of each provenance that is the user's own. Each must have been loaded."""
    modules = {name: sys.modules.get(name.rpartition(":")[0]) for name in provenances}
    files = {name: python_file(name) or getattr(module, "__file__", None) for name, module in modules.items()}
    return {name: checksum([Path(file)]) for name, file in files.items() if file}


def _sweep_record(content: Mapping[str, Any]) -> _SweepRecord:
    """Format 1 had a single condition, whose fields stood at the top."""
    if content["format"] == 1:
        grid = content["grid"] | {"first_seed_chooses": len(content["grid"]["learning_rates"]) > 1}
        content = {**content, "conditions": [{**content, "grid": grid}]}
    return _SweepRecord.model_validate(content)


def _encode(content: BaseModel, version: int) -> bytes:
    return (json.dumps({"format": version, **content.model_dump()}, indent=2) + "\n").encode()


def _read(file: Path, parse: Callable[[Any], Stored], newest: int, hint: str) -> Stored:
    try:
        content = json.loads(file.read_bytes())
        if (version := content["format"]) <= newest:
            return parse(content)
    except (ValidationError, ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{file} is damaged, or compgen-scl did not write it; {hint}") from None
    raise InputError(f"{file} has format {version}, and this release reads up to {newest}; upgrade compgen-scl")
