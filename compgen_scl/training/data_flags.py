"""Score a run with other values of its task's flags, provided that they change only the data.

Nothing in a task says what a flag is for, so it is found out by experiment, and three mistakes are ruled out:

- A flag that only training reads would do nothing, and the score would pass for that of other data. So the data is
  loaded with and without each new value, and must differ.
- A flag that the networks or the logic also read would make another model than the one that was trained. So the task
  is built with the old values and with the new, and the two must predict the same. A task can waive this for the
  flags in `Settings.SIZES`, which it needs to build its logic for longer inputs.
- A flag that moves the border between splits would put training examples in the tests. Those are left out.
"""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
import torch

from compgen_scl._console import log
from compgen_scl.errors import InputError
from compgen_scl.tasks.blame import TaskError, definition
from compgen_scl.tasks.registry import blamed, task_class
from compgen_scl.tasks.settings import Settings, flag
from compgen_scl.tasks.task import Dataset, Prediction
from compgen_scl.training.checkpoint import WeightsMismatch
from compgen_scl.training.evaluator import evaluate, load, score_splits
from compgen_scl.training.preparation import load_data
from compgen_scl.training.run_folder import RunFolder
from compgen_scl.training.seeding import seeded

Digests = dict[str, list[bytes]]
"""For each split, a digest of each example's content."""

_PROBABILITY_TOLERANCE = 1e-4


def evaluate_with_flags(
    folder: RunFolder, name: str, settings: Settings, flags: Mapping[str, Any], *, own_data: bool
) -> dict[str, Any]:
    """Give what `evaluate` gives, with new values for some of the task's own settings."""
    asked = settings.replace(**flags)
    changes = {key: getattr(asked, key) for key in flags if getattr(asked, key) != getattr(settings, key)}
    if not changes:
        return evaluate(folder, name, settings, own_data=own_data)

    dataset = _changed_data(name, settings, changes, own_data)
    try:
        metrics, predictions = _score(folder, name, asked, dataset)
    except WeightsMismatch:
        with blamed(name):
            load(folder, name, settings)  # If this fails too, the run is at fault and not the flags.
        raise InputError(f"the run's weights do not fit the networks of {_written(changes)}; train a new run") from None

    if undeclared := {key: value for key, value in changes.items() if key not in settings.SIZES}:
        as_trained = asked.replace(**{key: getattr(settings, key) for key in undeclared})
        expected = None
        with suppress(InputError):  # The task as it was trained may be unable to read the new data.
            expected = _score(folder, name, as_trained, dataset)
        if expected is None or expected[0] != metrics or not _are_equally_sure(expected[1], predictions):
            raise TaskError(
                f"{_written(undeclared)} changes how the task predicts, and not only its data, so train a new run. "
                f"If it only fits the logic to inputs of another size, add SIZES = {(*settings.SIZES, *undeclared)!r} "
                f"to the settings at {definition(type(settings))}"
            )
    changed = {key: value for key, value in asked.saved().items() if key in changes}
    return metrics | {"run": str(folder.path), "finished": folder.is_finished(), "changed": changed}


def _changed_data(name: str, settings: Settings, changes: Mapping[str, Any], own_data: bool) -> Dataset[Any]:
    def loaded(values: Mapping[str, Any]) -> Dataset[Any]:
        with blamed(name):
            dataset = load_data(name, settings.replace(**values))
        return dataset.divided(settings.seed) if own_data else dataset

    dataset = loaded(changes)
    digests = _digests(name, dataset)
    for key, value in changes.items():
        try:
            without = loaded({other: changes[other] for other in changes if other != key})
        except InputError:  # The flag matters, since the data cannot be loaded without it.
            continue
        if _digests(name, without) == digests:
            raise InputError(
                f"{_written({key: value})} does not change the task's data; leave it out, or train with it"
            )
    if not own_data:
        return dataset
    try:
        original = loaded({})
    except InputError as error:
        log(f"warning: the run's own data is gone, so the tests may hold examples that it learned from ({error})")
        return dataset
    return _without_learned(dataset, digests, _digests(name, original))


def _without_learned(dataset: Dataset[Any], digests: Digests, original: Digests) -> Dataset[Any]:
    """Keep the run's training examples out of the other splits, unless the task itself lets them recur there."""
    learned = set(original.get("train", ()))
    splits = dict(dataset.splits)
    for split, examples in dataset.splits.items():
        if split != "train" and learned.isdisjoint(original.get(split, ())):
            splits[split] = [new for new, digest in zip(examples, digests[split], strict=True) if digest not in learned]
            if left_out := len(examples) - len(splits[split]):
                log(f"warning: the run learned from {left_out} of the examples in {split}, so they are left out")
    return replace(dataset, splits=splits)


def _score(
    folder: RunFolder, name: str, settings: Settings, dataset: Dataset[Any]
) -> tuple[dict[str, Any], dict[str, list[Prediction]]]:
    with blamed(name), seeded(settings.seed):
        return score_splits(name, load(folder, name, settings), dataset)


def _are_equally_sure(*both: Mapping[str, Sequence[Prediction]]) -> bool:
    first, second = ([float(made.probability) for split in splits.values() for made in split] for splits in both)
    return np.allclose(first, second, rtol=0, atol=_PROBABILITY_TOLERANCE, equal_nan=True)


def _written(values: Mapping[str, Any]) -> str:
    """Spell settings as they are typed."""
    words: list[Any] = []
    for key, value in values.items():
        if isinstance(value, bool):
            words.append(flag(key if value else f"no_{key}"))
        else:
            words += [flag(key), *(value if isinstance(value, tuple | list) else [value])]
    return " ".join(map(str, words))


def _digests(name: str, dataset: Dataset[Any]) -> Digests:
    try:
        return {split: list(map(_ContentPickler.digest, examples)) for split, examples in dataset.splits.items()}
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        place = definition(task_class(name).load_data)
        raise TaskError(f"{place}: to check a flag, evaluate must be able to pickle the examples ({error})") from None


class _ContentPickler(pickle.Pickler):
    """Writes equal bytes for equal examples. A tensor's usual pickle has its address, and all of its storage."""

    @classmethod
    def digest(cls, example: Any) -> bytes:
        cls(pickled := BytesIO()).dump(example)
        return hashlib.sha256(pickled.getvalue()).digest()

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return NotImplemented
        content = value.detach().cpu().to_dense().contiguous().view(-1).view(torch.uint8).numpy().tobytes()
        return tuple, ((str(value.dtype), tuple(value.shape), content),)
