"""What the training loop needs from a task."""

from __future__ import annotations

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from torch import Tensor, nn

Example = TypeVar("Example")


@dataclass(frozen=True)
class Dataset(Generic[Example]):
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


@dataclass(frozen=True)
class Loss:
    value: Tensor
    """A scalar: the mean over the batch."""
    unexplained: int = 0
    """How many of the batch's labels the logic cannot derive."""


@dataclass(frozen=True)
class Prediction:
    id: str
    expected: Any
    predicted: Any
    """None when the logic gives no answer."""
    correct: bool
    probability: float
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further JSON values for `predictions.jsonl`."""
    concepts: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """For each neural predicate with known truth here: how many judgements were right, of how many."""


@dataclass(frozen=True)
class Stage(Generic[Example]):
    """One network's turn in the loop: Adam, with a learning rate that decays to zero."""

    name: str
    network: nn.Module
    examples: Sequence[Example]
    loss: Callable[[Sequence[Example]], Loss]
    epochs: int
    batch_size: int
    learning_rate: float


class Task(ABC, Generic[Example]):
    """A task's module also has `load_data(settings)`, `create(settings, dataset)` and `restore(settings, state)`."""

    model: nn.Module
    """Every weight that a run saves. The loop moves it to the device and sets its mode."""
    prediction_batch_size: int = 128

    @abstractmethod
    def stages(self, train: Sequence[Example]) -> Sequence[Stage[Any]]: ...

    @abstractmethod
    def predict(self, batch: Sequence[Example]) -> list[Prediction]: ...

    def state(self) -> dict[str, Any]:
        """JSON values that `restore` needs beside the settings and weights, such as a vocabulary."""
        return {}

    def illustrate(
        self, dataset: Dataset[Example], predictions: Mapping[str, Sequence[Prediction]]
    ) -> dict[str, bytes]:
        """Further files for the run folder, by name."""
        return {}
