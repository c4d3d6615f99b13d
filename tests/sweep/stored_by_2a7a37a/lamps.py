"""The task of the sweep beside this file, which holds its checksum. Never edit either."""

import os

import torch

from compgen_scl.engine import Context
from compgen_scl.tasks import Dataset, Prediction, Settings, Task


class LampSettings(Settings):
    lamps: int = 16
    epochs: int = 2
    batch_size: int = 4
    learning_rate: float = 0.04


class Lamps(Task):
    Settings = LampSettings

    def __init__(self, settings):
        super().__init__(settings)
        self.model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Softmax(-1))
        context = Context(settings.provenance, k=settings.k)
        context.add_program("type switch(i32)\nrel lamp(1 - n) = switch(n)")
        context.set_input_mapping("switch", range(2))
        self.logic, self.steps = context.forward_function("lamp", range(2)), 0

    @classmethod
    def load_data(cls, settings):
        return Dataset("lamps", {split: torch.randn(settings.lamps, 2) for split in ("train", "dev", "test")})

    def lit(self, batch):
        photos = torch.stack(list(batch))
        return self.logic(switch=self.model(photos)), (photos[:, 0] > 0).long()

    def loss(self, batch):
        self.steps += 1
        if os.environ.get("DIES") == f"seed {self.settings.seed}, step {self.steps}":
            os._exit(9)
        chances, labels = self.lit(batch)
        return torch.nn.functional.nll_loss(chances.log(), labels)

    def predict(self, batch):
        chances, labels = self.lit(batch)
        guesses = zip(labels.tolist(), chances.argmax(1).tolist(), chances.amax(1).tolist(), strict=True)
        return [Prediction("", a, b, a == b, p, concepts={"switch": (int(a == b), 2)}) for a, b, p in guesses]
