"""Train a task under several provenances and seeds, and compare them: `compare`, from Python."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from compgen_scl.sweep.grid import KS, PROVENANCES, SEEDS, Request
from compgen_scl.sweep.results import Comparison
from compgen_scl.tasks.registry import blamed, reference, settings_class, short_name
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
    """Each argument is the command's flag of that name, and `settings` are the task's, as in `epochs=5`.

    Bad input raises `InputError`. A run that fails does not: it is among the result's `failures`.
    """
    name = reference(task)
    with blamed(name):
        common = settings_class(name)(**settings)
    usual = [each for each in PROVENANCES if each not in ("auto", "exact") or common.engine == "embedded"]

    def values(setting: str, given: Any) -> list[Any]:
        listed = (
            [] if given is None else [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
        )
        return [getattr(common.replace(**{setting: each}), setting) for each in listed]

    request = Request(
        task=name,
        settings=common,
        provenances=tuple(dict.fromkeys(values("provenance", provenance) or usual)),
        ks=tuple(sorted(set(values("k", k) or KS))),
        learning_rates=tuple(sorted(set(values("learning_rate", learning_rate)))),
        seed_count=seeds,
        jobs=jobs,
        cluster=ray,
    )

    from compgen_scl.sweep.runner import run_sweep

    return run_sweep(request, Path(out or f"runs/compare-{short_name(name)}"))
