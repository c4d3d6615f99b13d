"""The interface of a task: its data, its networks, its logic and its loss."""

from __future__ import annotations

import inspect
import math
import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from compgen_scl.tasks.settings import Settings as CommonSettings

if TYPE_CHECKING:
    from torch import Tensor, nn

    from compgen_scl.engine import Module

Example = TypeVar("Example")


@dataclass(frozen=True)
class Dataset(Generic[Example]):
    """A task's examples, in named splits. An example is whatever the task's `loss` and `predict` take."""

    name: str
    splits: Mapping[str, Sequence[Example]]
    """`train` is learned from and all are scored. Those with the word `dev` in their name are sampled each epoch."""
    published: Mapping[str, float] = field(default_factory=dict)
    """The paper's accuracy by split, as a fraction, where the data is the paper's."""
    undivided: int = 0
    """How many examples, at the end of `test`, are there only because their file names no splits."""

    def divided(self, seed: int) -> Dataset[Example]:
        """Move four fifths of the undivided examples, drawn by the seed, to `train`."""
        if not self.undivided:
            return self
        test = self.splits["test"]
        drawn = random.Random(seed).sample(test[-self.undivided :], self.undivided)
        cut = max(1, math.floor(0.8 * len(drawn)))
        train = [*self.splits.get("train", ()), *drawn[:cut]]
        others = {split: examples for split, examples in self.splits.items() if split != "train"}
        splits = {"train": train, **others, "test": [*test[: -self.undivided], *drawn[cut:]]}
        return replace(self, splits=splits, undivided=0)


def is_dev(split: str) -> bool:
    return "dev" in re.split("[^a-z]+", split.lower())


def held_out(splits: Collection[str]) -> list[str]:
    """Give the test splits, which are those other than train and dev. If there are none, give dev, or else train."""
    others = [split for split in splits if split != "train"]
    return [split for split in others if not is_dev(split)] or others or list(splits)


@dataclass(frozen=True)
class Loss:
    """What `Task.loss` may give in place of a bare tensor, to report labels that the logic cannot derive."""

    value: Tensor
    """A scalar: the mean over the batch."""
    unexplained: int = 0
    """How many of the batch's labels the logic cannot derive."""


@dataclass(frozen=True)
class Prediction:
    """A task's answer to one example. It becomes a line of `predictions.jsonl`."""

    id: str
    """If it is empty, `predictions.jsonl` has the position in the split."""
    expected: Any
    predicted: Any
    """None when the logic gives no answer."""
    correct: bool
    probability: float
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further JSON values for `predictions.jsonl`."""
    concepts: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """For each neural predicate with known truth here: how many judgements were right, of how many."""
    distribution: Mapping[Hashable, float] | None = None
    """The score of each possible answer, from which `compare` measures the distance from `exact`."""
    answered: bool | None = None
    """Whether the task is sure enough to give this prediction as an answer. None if the task never declines."""

    @classmethod
    def likeliest(
        cls,
        expected: Hashable,
        distribution: Mapping[Hashable, float],
        id: str = "",
        concepts: Mapping[str, tuple[int, int]] | None = None,
    ) -> Prediction:
        """Predict the answer with the highest score. Its probability is its share of all the scores."""
        positive = {answer: float(score) for answer, score in distribution.items() if score > 0}
        best = max(positive, key=positive.__getitem__, default=None)
        share = positive[best] / sum(positive.values()) if positive else 0.0
        return cls(id, expected, best, bool(best == expected), share, concepts=concepts or {}, distribution=positive)


@dataclass(frozen=True)
class Stage(Generic[Example]):
    """The training of one network, with Adam and a learning rate that decays linearly to zero."""

    name: str
    network: nn.Module
    examples: Sequence[Example]
    loss: Callable[[Sequence[Example]], Loss | Tensor]
    """Gives the mean loss of a batch. If it keeps state, such as a count of its calls or a random generator, give it
    `state_dict`, which returns JSON values, and `load_state_dict`, so that a run can be resumed."""
    epochs: int
    batch_size: int
    learning_rate: float
    warm_up: float = 0.0
    """The share of the steps over which the learning rate first rises."""
    clip: float | None = None
    """The greatest norm of a step's gradient."""


class Task(ABC, Generic[Example]):
    """A subclass sets `model` in `__init__`, and has `load_data`, `loss` and `predict`. The rest is optional."""

    Settings: ClassVar[type[CommonSettings]] = CommonSettings
    files: ClassVar[tuple[str, ...]] = ("*.scl", "*/*.scl")
    """What the task reads from the folder of its Python file. These go with it to a Ray cluster."""
    size_name: ClassVar[str] = "size of an example"
    """What `by_size` counts, in words for the axis of a plot."""

    model: nn.Module
    """Every network. The loop moves it to the device and sets its mode."""
    prediction_batch_size: int = 128
    threads: int | None = None
    """How many threads torch uses while the task trains, unless `OMP_NUM_THREADS` says."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @classmethod
    def load_data(cls, settings: Any) -> Dataset[Example]:
        """Give the examples by split. Random generators are seeded with 0, so made-up data is the same in every run."""
        raise NotImplementedError

    @classmethod
    def create(cls, settings: Any, dataset: Dataset[Example]) -> Task[Example]:
        """Make the task that is to be trained. Override this and `restore` if its networks depend on the data."""
        return cls(settings)

    @classmethod
    def restore(cls, settings: Any, state: Mapping[str, Any]) -> Task[Example]:
        """Make the task that is to take a saved run's weights."""
        return cls(settings)

    def state(self) -> dict[str, Any]:
        """Give the JSON values that `restore` needs beside the settings and weights, such as a vocabulary.

        They must not change in training, though `calibrate` may add to them.
        """
        return {}

    def saved_weights(self) -> Mapping[str, Tensor]:
        """Give the part of the model's `state_dict` that a run keeps: all that trains, and all that `restore` lacks."""
        return self.model.state_dict()

    def load_program(self, file: str | Path, **options: Any) -> Module:
        """Give a `.scl` file as a scallopy `Module`, on the run's engine and with its provenance and k.

        A relative path starts at the task's Python file. `options` are the module's, such as `input_mappings`.
        """
        folder = Path(inspect.getfile(type(self))).parent
        return self.settings.load_program(folder / file, **options)

    def loss(self, batch: Sequence[Example]) -> Loss | Tensor:
        """Give the mean loss of a batch of training examples."""
        raise NotImplementedError

    def stages(self, train: Sequence[Example]) -> Sequence[Stage[Any]]:
        """Override this, in place of `loss`, to train several networks in turn or to prepare the examples."""
        epochs, batch_size, learning_rate = self.settings.epochs, self.settings.batch_size, self.settings.learning_rate
        return [Stage("model", self.model, train, self.loss, epochs, batch_size, learning_rate)]

    @abstractmethod
    def predict(self, batch: Sequence[Example]) -> list[Prediction]:
        """Give a prediction for each example. A batch never mixes splits."""

    def calibrate(self, splits: Mapping[str, Sequence[Example]]) -> None:
        """Learn when to decline an answer, from the `train` and dev splits, once the networks are trained.

        `evaluate` calls this with no splits, since an unfinished run has not learned it yet.
        """

    def by_size(self, tests: Sequence[Example]) -> Mapping[int, Sequence[Example]]:
        """Give examples by their size, for `compare` to score: some of `tests`, or new ones."""
        return {}

    def illustrate(
        self, dataset: Dataset[Example], predictions: Mapping[str, Sequence[Prediction]]
    ) -> dict[str, bytes]:
        """Give further files for the run folder, by name."""
        return {}
