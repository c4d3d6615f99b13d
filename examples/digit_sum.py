"""Learn to read handwritten digits from nothing but their sums.

compgen-scl train --task examples/digit_sum.py:DigitSum --digits 15
"""

import torch
from pydantic import Field
from sklearn.datasets import load_digits
from torch import nn

from compgen_scl.engine import InputMapping
from compgen_scl.tasks import Dataset, Prediction, Settings, Task


class DigitSumSettings(Settings):
    SIZES = ("digits",)  # So `evaluate --digits 15` can test a run on longer sums.

    digits: int = Field(2, ge=1, le=100, description="how many digits are added up")
    sums: int = Field(8000, ge=1, description="how many sums there are to learn from")
    epochs: int = 2
    batch_size: int = 16
    learning_rate: float = 6e-3


class DigitSum(Task):
    """An example is (digits, 64) pixels with their sum."""

    Settings = DigitSumSettings

    def __init__(self, settings):
        super().__init__(settings)
        # Logits of a fixed mean and spread keep all ten digits in use. Without that, some runs merge two for good.
        norm = nn.BatchNorm1d(10, affine=False)
        self.model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10), norm)
        self.add = self.load_program(
            "digit_sum.scl",
            facts={"length": [(settings.digits,)]},
            non_probabilistic=["length"],
            input_mappings={"digit": InputMapping({0: range(settings.digits), 1: range(10)}, disjunctive_dim=1)},
            output_mappings={"total": range(9 * settings.digits + 1)},
        )

    @classmethod
    def load_data(cls, settings):
        pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
        pixels = pixels.float() / 8 - 0.6

        def sums(first, last, count):
            rows = torch.randint(first, last, (count, settings.digits))
            return [(pixels[row], int(labels[row].sum())) for row in rows]

        splits = {
            "train": sums(0, 1200, settings.sums),
            "dev": sums(1200, 1400, 400),
            "test": sums(1400, len(labels), 400),
            "digits": [(pixels[[index]], int(labels[index])) for index in range(1400, len(labels))],
        }
        return Dataset(f"sums of {settings.digits} digits", splits)

    def totals(self, batch):
        """Give (batch, sums): the probability of each. A lone digit is its own sum."""
        logits = self.model(torch.cat([pixels for pixels, _ in batch]).to(self.settings.device))
        digits = (1.5 * logits).softmax(1).view(len(batch), -1, 10)
        return self.add(digit=digits) if digits.shape[1] == self.settings.digits else digits[:, 0]

    def loss(self, batch):
        sums = torch.tensor([total for _, total in batch], device=self.settings.device)
        return nn.functional.nll_loss((self.totals(batch) + 1e-30).log(), sums)

    def predict(self, batch):
        scores = self.totals(batch).tolist()
        return [
            Prediction.likeliest(total, dict(enumerate(row))) for (_, total), row in zip(batch, scores, strict=True)
        ]
