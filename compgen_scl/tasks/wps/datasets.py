"""What `--data` names."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from compgen_scl._shipped import DATA
from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Dataset
from compgen_scl.tasks.wps.files import USUAL_NAMES, FieldNames, parse_problems, read_problems
from compgen_scl.tasks.wps.problems import Problem
from compgen_scl.tasks.wps.public_data import PUBLISHED, read_benchmark_splits, read_mawps_splits, read_paper_splits
from compgen_scl.tasks.wps.settings import WpsSettings
from compgen_scl.tasks.wps.stories import generate_stories

_BUILT_IN = WpsSettings.DATASETS
_GENERATED_UPDATES = (2, 5, 10, 20)
_GENERATED_COUNT = 100


def load_dataset(*names: str, fields: FieldNames = USUAL_NAMES, operations: bool = False) -> Dataset[Problem]:
    """Load data sets or files, and join their splits of one name. One that is named twice counts once.

    Without `operations`, `bundled` is only its problems of gains and losses.
    """
    distinct: dict[str, str] = {}
    for name in names:
        distinct.setdefault(name if name in _BUILT_IN else os.path.realpath(name), name)
    parts = [_load(name, fields, operations) for name in distinct.values()]
    return parts[0] if len(parts) == 1 else _joined(parts)


def _load(name: str, fields: FieldNames, operations: bool) -> Dataset[Problem]:
    match name:
        case "bundled":
            others = ("bundled_operations.jsonl", "bundled_sums.jsonl") if operations else ()
            return Dataset(name, shipped_splits("bundled.jsonl", *others))
        case "paper":
            return Dataset(name, read_paper_splits(), PUBLISHED)
        case "mawps":
            return Dataset(name, read_mawps_splits())
        case "benchmarks":
            return Dataset(name, read_benchmark_splits())
        case "generated":
            return Dataset(name, {f"generated_{updates}": _generated(updates) for updates in _GENERATED_UPDATES})
    if not os.path.lexists(name):
        raise InputError(f"cannot read {name} (no such file); --data takes {', '.join(_BUILT_IN)} or a file's path")
    splits = read_problems(Path(name), fields)
    named = {split or "test": problems for split, problems in splits.items()}
    return Dataset(name, named, undivided=len(splits.get(None, ())))


def shipped_splits(*files: str) -> dict[str, list[Problem]]:
    splits: dict[str, list[Problem]] = {}
    for file in files:
        for split, problems in shipped_problems(file).items():
            splits.setdefault(str(split), []).extend(problems)
    return splits


@cache
def shipped_problems(file: str) -> Mapping[str | None, Sequence[Problem]]:
    return read_problems(DATA / file)


def _generated(updates: int) -> list[Problem]:
    records = json.dumps(list(generate_stories(_GENERATED_COUNT, updates, seed=0)))
    (problems,) = parse_problems(records.encode(), "generated").values()
    return problems


def _joined(parts: Sequence[Dataset[Problem]]) -> Dataset[Problem]:
    """An id starts with the data that it came from, so that no two clash."""
    file_names = Counter(Path(part.name).name for part in parts)
    splits: dict[str, list[Problem]] = {}
    for part in sorted(parts, key=lambda part: bool(part.undivided)):
        origin = Path(part.name).name if file_names[Path(part.name).name] == 1 else part.name
        for split, problems in part.splits.items():
            splits.setdefault(split, []).extend(replace(each, id=f"{origin}/{each.id}") for each in problems)
    published = {
        split: accuracy
        for part in parts
        for split, accuracy in part.published.items()
        if len(part.splits[split]) == len(splits[split])  # With other problems in it, the split is not the paper's.
    }
    return Dataset(" + ".join(part.name for part in parts), splits, published, sum(part.undivided for part in parts))
