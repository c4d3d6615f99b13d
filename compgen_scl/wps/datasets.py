"""What `--data` names."""

from __future__ import annotations

import json
from pathlib import Path

from compgen_scl._shipped import DATA
from compgen_scl.training.task import Dataset
from compgen_scl.wps.jsonl import parse_problem, read_problems
from compgen_scl.wps.paper import PUBLISHED, read_paper_splits
from compgen_scl.wps.problems import Problem
from compgen_scl.wps.stories import generate_stories

_GENERATED_UPDATES = (2, 5, 10, 20)
_GENERATED_COUNT = 100


def load_dataset(name: str) -> Dataset[Problem]:
    if name == "paper":
        return Dataset(name, read_paper_splits(), PUBLISHED)
    if name == "generated":
        return Dataset(name, {f"generated_{updates}": _generated(updates) for updates in _GENERATED_UPDATES})
    splits = read_problems(DATA / "bundled.jsonl" if name == "bundled" else Path(name))
    return Dataset(name, {split or "test": problems for split, problems in splits.items()}, undivided=None in splits)


def _generated(updates: int) -> list[Problem]:
    records = generate_stories(_GENERATED_COUNT, updates, seed=0)
    return [parse_problem(json.dumps(record), record["id"])[1] for record in records]
