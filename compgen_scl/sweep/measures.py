"""What a comparison measures on a finished run."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import Any

from compgen_scl import __version__, engine
from compgen_scl._console import log
from compgen_scl.engine.provenance.precision import METHOD_NAMES, Method
from compgen_scl.engine.provenance.registry import depends_on_k
from compgen_scl.errors import InputError
from compgen_scl.sweep.runs import RunResult
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import Dataset, Task, held_out
from compgen_scl.training.evaluator import load
from compgen_scl.training.run_folder import PREDICTIONS, RunFolder
from compgen_scl.training.scoring import accuracy, predict
from compgen_scl.training.seeding import seeded

CONFIDENCE_BINS = 10
SAMPLE_SIZE = 500

Answers = Mapping[Hashable, float]
"""The score of each answer to one example."""


def measure_run(
    name: str, settings: Settings, dataset: Dataset[Any], folder: RunFolder, run: Mapping[str, Any]
) -> RunResult:
    """Measure the finished run in a folder. `run` has its metrics and timings, as `train` gave them."""
    tests = held_out(run["accuracy"])
    examples = [(split, example) for split in tests for example in dataset.splits[split]]
    lines = map(json.loads, (folder.path / PREDICTIONS).read_text().splitlines())
    predictions = [line for line in lines if line["split"] in tests]
    sample: dict[str, list[Any]] = {}
    for split, example in random.Random(0).sample(examples, min(len(examples), SAMPLE_SIZE)):
        sample.setdefault(split, []).append(example)

    with seeded(settings.seed):
        task = load(folder, name, settings)
        sized = task.by_size([example for _, example in examples])
        by_size = accuracy(predict(task, {str(size): sized[size] for size in sorted(sized)}))
        ours = _distributions(task, sample)

        def distance_from(provenance: str) -> float | None:
            usual_k = Settings.model_fields["k"].default  # The reference must be the same for every run.
            reference = load(folder, name, settings.replace(engine="embedded", provenance=provenance, k=usual_k))
            return _distance(ours, _distributions(reference, sample))

        try:
            reference, distance = "exact", distance_from("exact")
        except InputError as error:
            log(f"the distance is measured from auto, since exact fails: {error}")
            reference, distance = "auto", distance_from("auto")
        # A task that builds its own context may use top-k whatever the run's provenance is.
        precision = run.get("precision") or {"rows": ()}
        uses_top_k = depends_on_k(settings.provenance) or METHOD_NAMES[Method.TOP_K] in precision["rows"]
        coverage, untrained_coverage = (
            _coverage(task, settings, sample, trained) if uses_top_k else None for trained in (True, False)
        )

    return RunResult(
        release=__version__,
        accuracy=run["accuracy"],
        concept_accuracy=run["concept_accuracy"],
        accuracy_by_size={int(size): share for size, share in by_size.items()},
        calibration_error=calibration_error(
            [line["probability"] or 0.0 for line in predictions], [line["correct"] for line in predictions]
        ),
        exact_distance=distance,
        distance_from=reference,
        reasoning_ms=_reasoning_ms(run["timings"]["stages"]),
        training_seconds=run["timings"]["training_seconds"],
        coverage=coverage,
        untrained_coverage=untrained_coverage,
    )


def _reasoning_ms(stages: Mapping[str, Mapping[str, float]]) -> float | None:
    """Give the engine's time in a step of the last stage that uses it."""
    times = [1000 * stage["reasoning_seconds"] / stage["steps"] for stage in stages.values()]
    return next(filter(None, reversed(times)), None)


def calibration_error(confidences: Sequence[float], correct: Sequence[bool]) -> float:
    """The gap between confidence and accuracy, in bins of equal width, averaged over the examples."""
    gaps = [0.0] * CONFIDENCE_BINS
    for confidence, right in zip(confidences, correct, strict=True):
        bounded = min(max(confidence, 0), 1)
        gaps[min(int(bounded * CONFIDENCE_BINS), CONFIDENCE_BINS - 1)] += bounded - right
    return sum(map(abs, gaps)) / len(confidences)


def total_variation(first: Answers, second: Answers) -> float:
    """The share of belief that must move to turn one distribution into the other."""
    ours, theirs = _shares(first), _shares(second)
    return sum(abs(ours.get(answer, 0) - theirs.get(answer, 0)) for answer in ours | theirs) / 2


def _shares(scores: Answers) -> dict[Any, float]:
    positive = {answer: float(score) for answer, score in scores.items() if score > 0}
    total = sum(positive.values())
    return {answer: score / total for answer, score in positive.items()} or {None: 1.0}


def _distributions(task: Task[Any], sample: Mapping[str, Sequence[Any]]) -> list[Answers | None]:
    return [prediction.distribution for made in predict(task, sample).values() for prediction in made]


def _distance(ours: Sequence[Answers | None], exact: Sequence[Answers | None]) -> float | None:
    distances = [total_variation(a, b) for a, b in zip(ours, exact, strict=True) if a is not None and b is not None]
    return fmean(distances) if distances and math.isfinite(sum(distances)) else None


def _coverage(task: Task[Any], settings: Settings, sample: Mapping[str, Sequence[Any]], trained: bool) -> float | None:
    """Give the share of the probability that top-k keeps, with the trained networks or with fresh ones.

    Both are measured because training under top-k makes a network sure, even of what is wrong.
    """
    # Only our engine can be measured. It keeps nearly the same proofs as upstream.
    copy = type(task).restore(settings.replace(engine="embedded"), json.loads(json.dumps(task.state())))
    if trained:
        copy.model.load_state_dict(task.model.state_dict())
    copy.model.to(settings.device)
    try:
        with engine.measure(coverage=True) as reasoning:
            predict(copy, sample)
    except InputError as error:
        log(f"warning: the coverage cannot be measured: {error}")
        return None
    return reasoning.coverage
