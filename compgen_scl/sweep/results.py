"""What a sweep found: the mean and spread of each measure over the seeds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, TypeVar

from compgen_scl.sweep.grid import Grid
from compgen_scl.sweep.runs import Outcomes, RunResult, Variant, describe_flags
from compgen_scl.tasks.task import held_out

FORMAT = 1
"""Of `result.json`, the CSV files and the output of `--json`."""
REPORT = "report.md"
LOW_COVERAGE = 0.01
"""A warning is given below this. Top-1 still learned the example's mazes from an untrained coverage of 3%."""

Key = TypeVar("Key")


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None
    """The sample standard deviation; None for one seed."""

    @classmethod
    def of(cls, values: Iterable[float]) -> Spread:
        listed = list(values)
        return cls(fmean(listed), stdev(listed) if len(listed) > 1 else None)


@dataclass(frozen=True)
class Summary:
    """One variant under one condition, over the seeds that succeeded."""

    provenance: str
    k: int | None
    flags: dict[str, Any]
    """The values of the flags that were given several."""
    learning_rate: float
    seeds: tuple[int, ...]
    accuracy: dict[str, Spread]
    test_accuracy: Spread
    """The test splits count equally."""
    concept_accuracy: dict[str, dict[str, Spread]]
    """By split, and then by concept."""
    test_concept_accuracy: dict[str, Spread]
    """By concept, over the test splits that know its truth."""
    accuracy_by_size: dict[int, Spread]
    calibration_error: Spread
    exact_distance: Spread | None
    reasoning_ms: Spread | None
    training_seconds: Spread
    coverage: Spread | None
    untrained_coverage: Spread | None
    distance_from: str = "exact"
    """It is `auto` if `exact` refused for any seed."""

    @property
    def label(self) -> str:
        return str(Variant(self.provenance, self.k))


@dataclass(frozen=True)
class Comparison:
    """What a sweep found."""

    task: str
    data: str
    folder: Path
    records: list[dict[str, Any]]
    """The rows of `results.csv`, one for each run that is reported: `pandas.DataFrame(comparison.records)`."""
    summaries: list[Summary]
    failures: list[dict[str, Any]]
    """The records of the runs that failed, those that only tried a learning rate included."""

    @property
    def report(self) -> Path:
        """The path of `report.md`."""
        return self.folder / REPORT


def summarise(grid: Grid, outcomes: Outcomes) -> list[Summary]:
    summaries = []
    for variant in grid.variants:
        runs = grid.finals(variant, outcomes)
        by_seed = {run.seed: outcome for run in runs if isinstance(outcome := outcomes.get(run), RunResult)}
        if not by_seed:
            continue
        results = list(by_seed.values())
        concepts = [result.concept_accuracy for result in results]
        summaries.append(
            Summary(
                provenance=variant.provenance,
                k=variant.k,
                flags=grid.flags,
                learning_rate=runs[0].learning_rate,
                seeds=tuple(by_seed),
                accuracy=_spreads([result.accuracy for result in results]),
                test_accuracy=Spread.of(_mean_on_tests(result.accuracy) for result in results),
                concept_accuracy={
                    split: _spreads([by_split.get(split, {}) for by_split in concepts]) for split in keys_of(concepts)
                },
                test_concept_accuracy=_spreads(list(map(_concepts_on_tests, concepts))),
                accuracy_by_size=dict(sorted(_spreads([result.accuracy_by_size for result in results]).items())),
                calibration_error=Spread.of(result.calibration_error for result in results),
                exact_distance=_spread_if_known(result.exact_distance for result in results),
                reasoning_ms=_spread_if_known(result.reasoning_ms for result in results),
                training_seconds=Spread.of(result.training_seconds for result in results),
                coverage=_spread_if_known(result.coverage for result in results),
                untrained_coverage=_spread_if_known(result.untrained_coverage for result in results),
                distance_from=min(result.distance_from for result in results),
            )
        )
    return summaries


def coverage_warnings(summaries: Sequence[Summary]) -> Iterator[str]:
    for summary in summaries:
        condition = f" at {describe_flags(summary.flags)}" if summary.flags else ""
        for when, share in {"untrained": summary.untrained_coverage, "trained": summary.coverage}.items():
            if share is not None and share.mean < LOW_COVERAGE:
                yield (
                    f"the proofs of {summary.label}{condition} cover {share.mean:.1%} of the probability with {when} "
                    "networks, so it may not learn; compare it with auto"
                )
                break


def held_out_splits(summaries: Sequence[Summary]) -> list[str]:
    return held_out(keys_of(summary.accuracy for summary in summaries))


def keys_of(mappings: Iterable[Mapping[Key, Any]]) -> list[Key]:
    """Give every key once, in the order of first appearance."""
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))


def _mean_on_tests(by_split: Mapping[str, float]) -> float:
    return fmean(by_split[split] for split in held_out(by_split))


def _concepts_on_tests(by_split: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    return {
        concept: _mean_on_tests({split: scores[concept] for split, scores in by_split.items() if concept in scores})
        for concept in keys_of(by_split.values())
    }


def _spread_if_known(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread.of(known) if known else None


def _spreads(by_seed: Sequence[Mapping[Key, float]]) -> dict[Key, Spread]:
    return {key: Spread.of(values[key] for values in by_seed if key in values) for key in keys_of(by_seed)}
