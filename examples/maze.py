"""Find paths through mazes of handwritten digits, and learn from that alone that the odd digits are walls.

compgen-scl train --task examples/maze.py:Maze --size 5
"""

import torch
from pydantic import Field
from scipy.ndimage import label as regions
from sklearn.datasets import load_digits
from torch import nn

from compgen_scl.tasks import Dataset, Prediction, Settings, Task


class MazeSettings(Settings):
    SIZES = ("size",)  # So `evaluate --size 6` can test a run on larger mazes.

    size: int = Field(4, ge=2, le=20, description="cells along a side")
    mazes: int = Field(4000, ge=1, description="how many mazes there are to learn from")
    epochs: int = 3
    batch_size: int = 16
    learning_rate: float = 8e-3


class Maze(Task):
    """An example is (size, size, 64) pixels, and whether a path joins two corners."""

    Settings = MazeSettings

    def __init__(self, settings):
        super().__init__(settings)
        self.model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1), nn.Sigmoid())
        self.cross = self.load_program(
            "maze.scl",
            facts={"size": [(settings.size,)]},
            non_probabilistic=["size", "step"],
            input_mappings={"open": {0: range(settings.size), 1: range(settings.size)}},
            output_mappings={"crossed": ()},
        )

    @classmethod
    def load_data(cls, settings):
        pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
        pixels, is_open = pixels.float() / 8 - 0.6, digits % 2 == 0

        def mazes(first, last, count):
            odds = 1 + 2.0 * is_open[first:last]  # With three cells in four open, many mazes can be crossed.
            for _ in range(count):
                cells = first + odds.multinomial(settings.size**2, replacement=True).view(settings.size, -1)
                region, _ = regions(is_open[cells].numpy())
                yield pixels[cells], bool(0 < region[0, 0] == region[-1, -1])

        splits = {
            "train": mazes(0, 1200, settings.mazes),
            "dev": mazes(1200, 1400, 200),
            "test": mazes(1400, len(digits), 400),
        }
        return Dataset(f"mazes of side {settings.size}", splits)

    def crossed(self, batch):
        """Give (batch,): the probability of a path."""
        pixels = torch.stack([maze for maze, _ in batch]).to(self.settings.device)
        return self.cross(open=self.model(pixels)[..., 0])

    def loss(self, batch):
        crossed = self.crossed(batch)
        truth = crossed.new_tensor([label for _, label in batch])
        return nn.functional.binary_cross_entropy(1e-12 + (1 - 1e-4) * crossed, truth)

    def predict(self, batch):
        chances = zip(batch, self.crossed(batch).tolist(), strict=True)
        return [Prediction.likeliest(label, {True: chance, False: 1 - chance}) for (_, label), chance in chances]
