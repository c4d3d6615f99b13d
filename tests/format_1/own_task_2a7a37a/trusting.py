"""A task whose only hold on its learnable tag is the program, which it keeps in its model."""

import torch
from torch import nn

from compgen_scl.tasks import Dataset, Prediction, Task


class Trusting(Task):
    def __init__(self, settings):
        super().__init__(settings)
        self.model = nn.Module()
        self.model.logic = self.load_program(
            "trusting.scl",
            facts={"trust": [(nn.Parameter(torch.tensor(0.6)), ())]},
            input_mappings={"looks": range(2)},
            output_mappings={"says": range(2)},
        )
        self.model.network = nn.Linear(1, 2)

    @classmethod
    def load_data(cls, settings):
        return Dataset("signs", {"train": [-2.0, -1.0, 1.0, 2.0]})

    def scores(self, batch):
        return self.model.logic(looks=self.model.network(torch.tensor(batch)[:, None]).softmax(1))

    def loss(self, batch):
        return nn.functional.nll_loss(self.scores(batch).log(), torch.tensor([int(x > 0) for x in batch]))

    def predict(self, batch):
        scores = self.scores(batch)[:, 1].tolist()
        return [Prediction("", x > 0, p > 0.3, (x > 0) == (p > 0.3), p) for x, p in zip(batch, scores, strict=True)]
