"""The files of a run: their names, their format, and how they are read and written."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compgen_scl import __version__
from compgen_scl._atomic import uninterrupted, write_atomically
from compgen_scl.errors import InputError
from compgen_scl.reasoning import kept_program
from compgen_scl.tasks.registry import BUILT_IN, blamed, portable, settings_class, short_name
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import Prediction

FORMAT = 1

SETTINGS = "settings.json"
WEIGHTS = "weights.safetensors"
CHECKPOINT = "checkpoint.safetensors"
PROGRAM = kept_program.NAME
CURVE = "curve.json"
CURVE_PLOT = "curve.png"
PREDICTIONS = "predictions.jsonl"
TIMINGS = "timings.json"
METRICS = "metrics.json"
"""Written last and removed first: a run is finished exactly when it has this file."""

_PARTS = (METRICS, TIMINGS, PREDICTIONS, CURVE_PLOT, CURVE, CHECKPOINT, WEIGHTS, PROGRAM, SETTINGS)
SIGNATURE = "compgen_scl"
RESTORE = "restore it from a copy, or train again"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def holds_run(self) -> bool:
        try:
            return SIGNATURE in parse((self.path / SETTINGS).read_bytes(), self.path / SETTINGS)
        except (OSError, InputError):
            return False

    def is_finished(self) -> bool:
        return (self.path / METRICS).exists()

    def read_settings(self, task: str | None = None, /, **overrides: Any) -> tuple[str, Settings]:
        """Give the task and its settings. A task or a provenance that names code is taken only from the arguments."""
        if not self.path.is_dir():
            raise InputError(f"{self.path} is not a folder; name the folder that train wrote, such as runs/NAME")
        file, saved = self.path / SETTINGS, self.read_json(SETTINGS)
        trained, values = saved.get("task"), saved.get("settings")
        if not isinstance(trained, str) or not isinstance(values, dict):
            raise InputError(f"{file} lacks the task or its settings; {RESTORE}")
        if task is None and trained not in BUILT_IN:
            raise InputError(
                f"{file} names a task that is not built in, and a run folder may come from anyone; "
                f"if you trust that code, pass --task {shlex.quote(trained)}"
            )
        task = task or trained
        kind = settings_class(task)
        if short_name(task) != short_name(trained):
            raise InputError(f"{self.path} is a run of {short_name(trained)}, not {short_name(task)}; correct --task")
        try:
            with blamed(task):
                settings = kind.from_saved(values)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        if not settings.provenance.isidentifier() and "provenance" not in overrides:
            raise InputError(
                f"{file} names code to import as its provenance, and a run folder may come from anyone; "
                f"if you trust that code, pass --provenance {shlex.quote(settings.provenance)}"
            )
        if settings.program is not None:
            if settings.engine != "embedded" and "engine" not in overrides:
                raise InputError(
                    f"{file} would give a program of its own to {settings.engine}, and a run folder may come from "
                    f"anyone; pass --engine embedded or, if you trust {PROGRAM}, --engine {settings.engine}"
                )
            overrides["program"] = str(self._kept_program())
        return task, settings.replace(**overrides)

    def _kept_program(self) -> Path:
        from compgen_scl.reasoning.bundle import check_self_contained

        file = self.path / PROGRAM
        if not file.is_file():
            raise InputError(f"{self.path} was trained with --program, but has lost {PROGRAM}; {RESTORE}")
        check_self_contained(file)
        return file

    def read_json(self, name: str) -> dict[str, Any]:
        return parse(self.part(name).read_bytes(), self.path / name)

    def resume_command(self, task: str, settings: Settings) -> str:
        """Give the command that resumes the run, with the flags that `read_settings` will not take from a folder."""
        words = ["train", "--resume", str(self.path)]
        words += [] if task in BUILT_IN else ["--task", task]
        words += [] if settings.provenance.isidentifier() else ["--provenance", settings.provenance]
        words += ["--engine", settings.engine] if settings.program and settings.engine != "embedded" else []
        return shlex.join(words)

    def begin(self, task: str, settings: Settings) -> None:
        """Start a run in place of whatever run is here."""
        program = settings.substitute and settings.substitute.program.text
        self.remove_run()
        self.write_json(
            SETTINGS, {SIGNATURE: __version__, "task": portable(task), "settings": settings.portable().saved()}
        )
        if program:
            self.write(PROGRAM, kept_program.with_header(program).encode())

    def write_predictions(self, predictions: Mapping[str, Sequence[Prediction]]) -> None:
        rows = (
            {
                "format": FORMAT,
                "split": split,
                "id": prediction.id or str(position),
                "expected": prediction.expected,
                "predicted": prediction.predicted,
                "correct": bool(prediction.correct),
                "probability": float(prediction.probability) if math.isfinite(prediction.probability) else None,
                "answered": prediction.answered,
                "details": dict(prediction.details),
            }
            for split, made in predictions.items()
            for position, prediction in enumerate(made)
        )
        self.write(PREDICTIONS, "".join(json.dumps(row, default=_as_json_value) + "\n" for row in rows).encode())

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        self.write(name, (json.dumps({"format": FORMAT, **content}, indent=2) + "\n").encode())

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path / name, content)

    def replace_with(self, finished: RunFolder) -> None:
        """Move a finished run in. Files here that belong to neither run stay."""
        with uninterrupted():
            self.remove_run()
            for file in sorted(finished.path.iterdir(), key=lambda file: file.name == METRICS):
                file.replace(self.path / file.name)
            finished.path.rmdir()

    def remove_run(self) -> None:
        illustrations = self._illustrations()
        for file in [self.path / name for name in _PARTS] + illustrations:
            file.unlink(missing_ok=True)

    def _illustrations(self) -> list[Path]:
        try:
            names = parse((self.path / METRICS).read_bytes(), self.path / METRICS).get("illustrations")
        except (OSError, InputError):
            return []
        # Matching against the listing keeps a name such as ../x from reaching outside the folder.
        return [file for file in self.path.iterdir() if isinstance(names, list) and file.name in names]

    def part(self, name: str) -> Path:
        file = self.path / name
        if not file.is_file():
            raise InputError(f"{self.path} has no {name}; name a folder in which train has finished at least one epoch")
        return file


def _as_json_value(value: Any) -> Any:
    """Turn a prediction into JSON values. A user's task may give tensors, NumPy's numbers or objects of its own."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def parse(text: str | bytes, file: Path) -> dict[str, Any]:
    """Read the JSON of one of a run's files, and refuse a format that this release does not know."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON ({error}); {RESTORE}") from None
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{file} has no format number, so compgen-scl did not write it; {RESTORE}")
    if version > FORMAT:
        raise InputError(f"{file} has format {version}, and this release reads up to {FORMAT}; upgrade compgen-scl")
    return content
