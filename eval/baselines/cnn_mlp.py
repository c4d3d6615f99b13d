"""The shape classifier's design, shown the whole picture and asked for its label."""

from __future__ import annotations

from itertools import pairwise

from torch import nn

CHANNELS = (16, 32, 64)
CELLS = 3
HIDDEN = 64


def cnn_mlp() -> nn.Module:
    """Map (pictures, 3, height, width) to (pictures, 2) logits."""
    # A picture is three times as wide as a crop, so the first convolution strides and the last pools harder.
    convolutions = [
        nn.Conv2d(3, CHANNELS[0], 5, stride=2, padding=2, bias=False),
        *(nn.Conv2d(before, after, 3, padding=1, bias=False) for before, after in pairwise(CHANNELS)),
    ]
    pools = [nn.MaxPool2d(2), nn.MaxPool2d(2), nn.AdaptiveMaxPool2d(CELLS)]
    layers: list[nn.Module] = []
    for convolution, pool in zip(convolutions, pools, strict=True):
        layers += convolution, pool, nn.BatchNorm2d(convolution.out_channels), nn.ReLU()
    mlp = nn.Linear(CHANNELS[-1] * CELLS**2, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 2)
    return nn.Sequential(*layers, nn.Flatten(), *mlp)
