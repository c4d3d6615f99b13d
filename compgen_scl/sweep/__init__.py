"""Train a task under several provenances and seeds, and compare them: `compare`, from Python."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from compgen_scl.sweep.request import KS, PROVENANCES, SEEDS, Request, as_list, conditions
from compgen_scl.sweep.results import Comparison
from compgen_scl.tasks.registry import reference, short_name
from compgen_scl.tasks.task import Task

__all__ = ["Comparison", "compare"]


def compare(
    task: str | type[Task[Any]],
    *,
    provenance: str | Iterable[str] | None = None,
    k: int | Iterable[int] | None = None,
    learning_rate: float | Iterable[float] | None = None,
    seeds: int = SEEDS,
    jobs: int = 1,
    ray: str | None = None,
    out: str | PathLike[str] | None = None,
    **settings: Any,
) -> Comparison:
    """Run a sweep, or resume the one in `out`, and give what it found.

    Each argument is the command's flag of that name. `settings` are the task's, as in `epochs=5`, and a list repeats
    the sweep for each value, as in `digits=[2, 5, 15]`. Bad input raises `InputError`. A run that fails does not: it
    is among the result's `failures`.
    """
    name = reference(task)
    combinations = conditions(name, settings)
    common = combinations[0].settings
    usual = [known for known in PROVENANCES if known not in ("auto", "exact") or common.engine == "embedded"]

    def checked(setting: str, given: Any) -> list[Any]:
        return [getattr(common.replace(**{setting: value}), setting) for value in as_list(given)]

    request = Request(
        task=name,
        conditions=combinations,
        provenances=tuple(dict.fromkeys(checked("provenance", provenance) or usual)),
        ks=tuple(sorted(set(checked("k", k) or KS))),
        learning_rates=tuple(sorted(set(checked("learning_rate", learning_rate)))),
        seed_count=seeds,
        jobs=jobs,
        cluster=ray,
    )

    from compgen_scl.sweep.runner import run_sweep

    return run_sweep(request, Path(out or f"runs/compare-{short_name(name)}"))
