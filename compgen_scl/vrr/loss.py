"""What the concepts are learned from: each picture's label, and nothing else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

import torch

from compgen_scl.errors import InputError
from compgen_scl.training.task import Loss
from compgen_scl.vrr.model import RuleModel, View
from compgen_scl.vrr.scene import Picture, Scene

LEAST_LIKELIHOOD = 1e-4
"""Keeps one hopeless picture, such as a near miss under the paper's rule, from swamping its batch."""


class LabelLoss:
    """Cross-entropy over the pictures in which boxes meet. In the rest, the logic says no and has no gradient."""

    def __init__(
        self, model: RuleModel, scenes: Sequence[Scene], cut: Callable[[Sequence[Picture]], list[View]]
    ) -> None:
        self._model = model
        self._scenes = scenes
        self._cut = cut

    def __call__(self, batch: Sequence[int]) -> Loss:
        """`batch` holds positions in `scenes`."""
        weights = self._class_weights
        undecided = [index for index in batch if self._views[index].boxes_meet]
        labels = [self._scenes[index].label for index in undecided]
        unexplained = sum(self._scenes[index].label for index in batch) - sum(labels)
        if not undecided:
            return Loss(torch.zeros(()), unexplained)
        positive = self._model([self._views[index] for index in undecided])
        likelihood = torch.where(torch.tensor(labels, device=positive.device), positive, 1 - positive)
        losses = -(LEAST_LIKELIHOOD + (1 - LEAST_LIKELIHOOD) * likelihood).log()
        return Loss(losses @ losses.new_tensor([weights[label] for label in labels]) / len(batch), unexplained)

    @cached_property
    def _views(self) -> list[View]:
        # Cut at the first step, when any detector has been trained: the networks then learn to live with its errors.
        return self._cut(self._scenes)

    @cached_property
    def _class_weights(self) -> dict[bool, float]:
        """Boxes meet in every positive but in few negatives, so balance the classes among such pictures."""
        counts = Counter(scene.label for scene, view in zip(self._scenes, self._views, strict=True) if view.boxes_meet)
        if not counts:
            raise InputError(
                "no two boxes meet in any training picture, so the labels teach nothing; "
                "add pictures in which they do or, with --boxes detected, raise --detector-epochs"
            )
        return {label: len(self._scenes) / (len(counts) * count) for label, count in counts.items()}
