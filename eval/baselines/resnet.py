"""ResNet-50: He et al., "Deep Residual Learning for Image Recognition" (2016), from its ImageNet weights."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from eval.baselines.pretrained import pretrained

WEIGHTS = "microsoft/resnet-50"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class ResNet(nn.Module):
    """Every layer is fine-tuned."""

    def __init__(self, weights: str = WEIGHTS) -> None:
        super().__init__()
        self.trunk = pretrained("ResNetModel", weights)
        self.head = nn.Linear(self.trunk.config.hidden_sizes[-1], 2)

    def forward(self, images: Tensor) -> Tensor:
        """Map (pictures, 3, height, width), between 0 and 1, to (pictures, 2) logits."""
        mean, deviation = torch.tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
        return self.head(self.trunk((images - mean) / deviation).pooler_output.flatten(1))
