"""A task that trains in milliseconds: is a number positive?"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import nn

from compgen_scl.training.settings import Settings, setting
from compgen_scl.training.task import Dataset, Loss, Prediction, Stage, Task


@dataclass(frozen=True, kw_only=True)
class ToySettings(Settings):
    DATASETS = ("numbers",)

    data: str = setting("numbers", "numbers, or a JSON file of splits")
    epochs: int = 3
    batch_size: int = 8
    learning_rate: float = 0.1
    width: int = setting(8, "hidden units", minimum=1)
    dropout: bool = setting(True, "drop 10% of the hidden units", formerly=False)


@dataclass(frozen=True, kw_only=True)
class OtherSettings(Settings):
    shape: Literal["round", "square"] = setting("round", "a choice")
    mirror: bool = setting(True, "a switch")
    limit: float | None = setting(None, "a number that may be absent", maximum=1)


class ToyTask(Task):
    """Zero stands for an example that the logic cannot explain."""

    prediction_batch_size = 5

    def __init__(self, settings, scale):
        self.settings = settings
        self.scale = scale
        self.model = nn.Sequential(
            nn.Linear(1, settings.width), nn.Tanh(), nn.Dropout(0.1 * settings.dropout), nn.Linear(settings.width, 1)
        )

    def stages(self, train):
        settings = self.settings
        return [
            Stage("sign", self.model, train, self.loss, settings.epochs, settings.batch_size, settings.learning_rate)
        ]

    def loss(self, batch):
        labels = torch.tensor([float(number > 0) for number in batch])
        return Loss(nn.functional.binary_cross_entropy_with_logits(self.logits(batch), labels), batch.count(0))

    def logits(self, batch):
        return self.model(torch.tensor(batch)[:, None] / self.scale)[:, 0]

    def predict(self, batch):
        predictions = []
        for number, probability in zip(batch, self.logits(batch).sigmoid().tolist(), strict=True):
            predicted = probability > 0.5 if number else None
            correct = predicted == (number > 0)
            concepts = {"positive": (int(correct), 1)} if number > 0 else {}
            predictions.append(
                Prediction(str(number), number > 0, predicted, correct, probability, {"size": abs(number)}, concepts)
            )
        return predictions

    def state(self):
        return {"scale": self.scale}

    def illustrate(self, dataset, predictions):
        return {f"sheet-{self.settings.seed}.txt": b"a picture"}


def load_data(settings):
    print("chatter from a library")
    if settings.data != "numbers":
        content = json.loads(Path(settings.data).read_text())
        undivided = len(content) if isinstance(content, list) else 0
        return Dataset(settings.data, {"test": content} if isinstance(content, list) else content, undivided=undivided)
    splits = {"train": [*range(-25, -9), *range(10, 26)], "dev": [-12, 12], "similar": [-30, -15, 0, 15]}
    return Dataset("small numbers", splits, published={"similar": 0.866})


def create(settings, dataset):
    return ToyTask(settings, max(map(abs, dataset.splits["train"])) or 1)


def restore(settings, state):
    return ToyTask(settings, state["scale"])
