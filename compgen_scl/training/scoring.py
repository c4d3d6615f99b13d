"""From a task's predictions to its metrics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch

from compgen_scl.tasks.blame import mismatch
from compgen_scl.tasks.task import Dataset, Example, Prediction, Task, held_out, is_dev


@dataclass(frozen=True)
class Scores:
    """Each mapping but `tests` is by split. A split with no examples has no score."""

    data: str
    accuracy: dict[str, float]
    examples: dict[str, int]
    unanswered: dict[str, int]
    """How many examples have no prediction at all."""
    answered: dict[str, float]
    """For a task that may decline, the share of the examples that it would answer."""
    answered_accuracy: dict[str, float]
    concept_accuracy: dict[str, dict[str, float]]
    published: dict[str, float]
    tests: dict[str, Any]
    """The held-out `splits` taken together: their number of `examples`, and the mean of their `accuracy`."""


def calibrate(task: Task[Example], splits: Mapping[str, Sequence[Example]]) -> None:
    """The task never sees a test split here."""
    task.model.eval()
    with torch.no_grad():
        task.calibrate({split: examples for split, examples in splits.items() if split == "train" or is_dev(split)})


def predict(
    task: Task[Example],
    splits: Mapping[str, Sequence[Example]],
    advance: Callable[[int], None] = lambda examples: None,
) -> dict[str, list[Prediction]]:
    task.model.eval()
    predictions: dict[str, list[Prediction]] = {}
    with torch.no_grad():
        for split, examples in splits.items():
            for start in range(0, len(examples), task.prediction_batch_size):
                batch = examples[start : start + task.prediction_batch_size]
                answers = task.predict(batch)
                if not isinstance(answers, Sequence) or [type(each) for each in answers] != [Prediction] * len(batch):
                    raise mismatch(task.predict, f"a list of {len(batch)} Predictions, one for each example", answers)
                predictions.setdefault(split, []).extend(answers)
                advance(len(batch))
    return predictions


def accuracy(predictions: Mapping[str, Sequence[Prediction]]) -> dict[str, float]:
    return {split: sum(bool(p.correct) for p in made) / len(made) for split, made in predictions.items()}


def score(dataset: Dataset[Any], predictions: Mapping[str, Sequence[Prediction]]) -> Scores:
    concepts = {split: _concept_accuracy(made) for split, made in predictions.items()}
    declinable = {split: made for split, made in predictions.items() if any(p.answered is not None for p in made)}
    answers = {split: [p for p in made if p.answered] for split, made in declinable.items()}
    tests = {split: predictions[split] for split in held_out(predictions)}
    return Scores(
        data=dataset.name,
        accuracy=accuracy(predictions),
        examples={split: len(made) for split, made in predictions.items()},
        unanswered={split: sum(p.predicted is None for p in made) for split, made in predictions.items()},
        answered={split: len(given) / len(predictions[split]) for split, given in answers.items()},
        answered_accuracy=accuracy({split: given for split, given in answers.items() if given}),
        concept_accuracy={split: known for split, known in concepts.items() if known},
        published={split: figure for split, figure in dataset.published.items() if split in predictions},
        tests={
            "splits": list(tests),
            "examples": sum(map(len, tests.values())),
            "accuracy": fmean(accuracy(tests).values()),
        },
    )


def _concept_accuracy(predictions: Sequence[Prediction]) -> dict[str, float]:
    right: Counter[str] = Counter()
    judged: Counter[str] = Counter()
    for prediction in predictions:
        for concept, (hits, total) in prediction.concepts.items():
            right[concept] += hits
            judged[concept] += total
    return {concept: right[concept] / total for concept, total in judged.items() if total}
