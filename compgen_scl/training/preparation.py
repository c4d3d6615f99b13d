"""From settings to data and a task that are fit to train, with a message for whatever is not."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from compgen_scl.engine import FactBatch, Module, Sample
from compgen_scl.errors import InputError
from compgen_scl.tasks.blame import TaskError, definition, mismatch
from compgen_scl.tasks.registry import task_class
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import Dataset, Stage, Task
from compgen_scl.training.seeding import seeded


def check_device(name: str) -> None:
    try:
        torch.zeros(1, device=name).item()
    except Exception as error:  # Each back end reports its absence with an exception of another type.
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"cannot use the device {name!r} ({reason}); try --device cpu") from None


def check_reasoning(settings: Settings) -> None:
    """Refuse an engine or a provenance that cannot be used, by loading a small program with them."""
    _probe(settings)


def warm_up(settings: Settings) -> None:
    """Compile or load the engine's kernels, which would otherwise count as a run's reasoning time."""
    check_device(settings.device)
    if settings.engine == "embedded" and settings.provenance.isidentifier():
        edges = torch.full((2,), 0.5, device=settings.device, requires_grad=True)
        sample = Sample(uncertain=(("edge", (0, 1)), ("edge", (1, 2))))
        paths = _probe(settings).infer(FactBatch([sample], edges), "path").probabilities
        if paths.requires_grad:
            paths.sum().backward()


def _probe(settings: Settings) -> Module:
    with TemporaryDirectory() as folder:
        program = Path(folder, "probe.scl")
        program.write_text("type edge(i32, i32)\nrel path(a, c) = edge(a, c) or path(a, b) and edge(b, c)")
        return settings.load_program(program)


def load_data(task: str, settings: Settings) -> Dataset[Any]:
    load = task_class(task).load_data
    with seeded(0):  # Data that is made up must be the same for every seed, and in `evaluate`.
        dataset = load(settings)
        if not (isinstance(dataset, Dataset) and isinstance(dataset.splits, Mapping)):
            raise mismatch(load, 'a Dataset, as in Dataset("name", {"train": [...], "test": [...]})', dataset)
        splits = {
            str(name): examples if isinstance(examples, Sequence) else list(examples)
            for name, examples in dataset.splits.items()
        }
    return replace(dataset, splits=splits)


def check_train_split(dataset: Dataset[Any]) -> None:
    if not dataset.splits.get("train"):
        splits = ", ".join(split for split, examples in dataset.splits.items() if examples) or "none"
        raise InputError(f"{dataset.name} has no examples in a split called train (its splits: {splits}); add some")


def create_task(task: str, settings: Settings, dataset: Dataset[Any]) -> Task[Any]:
    check_train_split(dataset)
    kind = task_class(task)
    created = kind.create(settings, dataset)
    if not isinstance(created, Task):
        raise mismatch(kind.create, "the task", created)
    if not isinstance(model := getattr(created, "model", None), torch.nn.Module):
        raise mismatch(kind, "its networks as self.model, a torch.nn.Module", model)
    return created


def stages_of(task: Task[Any], dataset: Dataset[Any]) -> list[Stage[Any]]:
    """Give the stages that have something to do."""
    given = task.stages(dataset.splits["train"])
    if not (isinstance(given, Sequence) and all(isinstance(stage, Stage) for stage in given)):
        raise mismatch(task.stages, "a list of Stage", given)
    stages = [stage for stage in given if len(stage.examples) and stage.epochs]
    if not stages:
        raise InputError(f"the train split of {dataset.name} has nothing to learn from; add more examples")
    if len({stage.name for stage in stages}) < len(stages):
        raise mismatch(task.stages, "each stage a name of its own", [stage.name for stage in stages])
    kept = {tensor.data_ptr() for tensor in task.saved_weights().values()}
    for stage in stages:
        trained = {name: weight for name, weight in stage.network.named_parameters() if weight.requires_grad}
        place = f"{definition(type(task))}: the stage {stage.name}"
        if not trained:
            raise TaskError(f"{place} has no weight to train; put its networks in self.model, and do not freeze all")
        if lost := [name for name, weight in trained.items() if weight.data_ptr() not in kept]:
            raise TaskError(f"{place} trains {lost[0]}, which the run would lose; include it in the saved weights")
    return stages


def data_parts(settings: Settings) -> list[Path | bytes]:
    """Give the data's files, or its names where it has no files, for a checksum that stays the same if they move."""
    parts: list[Path | bytes] = []
    for name in filter(None, settings.data_names):
        is_path = name not in settings.DATASETS and Path(name).exists()
        parts += settings.data_files(Path(name)) if is_path else [name.encode()]
    return parts


def checksum(parts: Iterable[Path | bytes]) -> str:
    whole = hashlib.sha256()
    for part in parts:
        with part.open("rb") if isinstance(part, Path) else BytesIO(part) as content:
            whole.update(hashlib.file_digest(content, "sha256").digest())
    return whole.hexdigest()
