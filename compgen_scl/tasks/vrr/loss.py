"""What the concepts are learned from: each picture's label, and nothing else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress

import torch
from torch import Tensor

from compgen_scl.engine import ScoreKind, score_kind
from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Loss
from compgen_scl.tasks.vrr.model import CroppedPicture, RuleModel
from compgen_scl.tasks.vrr.scene import Picture, Scene

LEAST_LIKELIHOOD = 1e-4
"""Keeps one hopeless picture, such as a near miss under the paper's rule, from swamping its batch."""


def _cross_entropy(likelihood: Tensor) -> Tensor:
    return -(LEAST_LIKELIHOOD + (1 - LEAST_LIKELIHOOD) * likelihood).log()


def _squared_error(likelihood: Tensor) -> Tensor:
    """A score that is not a probability can be 1 while every fact is in doubt, and a logarithm would explode there."""
    return (1 - likelihood).square()


class LabelLoss:
    """The loss of the pictures that could be positive. In the rest, the logic says no and has no gradient."""

    def __init__(
        self,
        model: RuleModel,
        scenes: Sequence[Scene],
        cut: Callable[[Sequence[Picture]], list[CroppedPicture]],
        provenance: str,
    ) -> None:
        self._model = model
        self._scenes = scenes
        self._cut = cut
        self._penalty = _cross_entropy if score_kind(provenance) is ScoreKind.PROBABILITIES else _squared_error

    def __call__(self, batch: Sequence[int]) -> Loss:
        """`batch` holds positions in `scenes`."""
        weights = self._class_weights
        undecided = [index for index in batch if self._can_be_positive[index]]
        labels = [self._scenes[index].label for index in undecided]
        unexplained = sum(self._scenes[index].label for index in batch) - sum(labels)
        if not undecided:
            return Loss(torch.zeros(()), unexplained)
        positive = self._model([self._views[index] for index in undecided])
        likelihood = torch.where(torch.tensor(labels, device=positive.device), positive, 1 - positive)
        losses = self._penalty(likelihood)
        return Loss(losses @ losses.new_tensor([weights[label] for label in labels]) / len(batch), unexplained)

    @cached_property
    def _views(self) -> list[CroppedPicture]:
        # Cut at the first step, when any detector has been trained: the networks then learn to live with its errors.
        return self._cut(self._scenes)

    @cached_property
    def _can_be_positive(self) -> list[bool]:
        return self._model.can_be_positive(self._views)

    @cached_property
    def _class_weights(self) -> dict[bool, float]:
        """The logic rules out many negatives and few positives, so balance the classes among what is left.

        The paper does not.
        """
        counts = Counter(scene.label for scene in compress(self._scenes, self._can_be_positive))
        if not counts:
            raise InputError(
                "the logic can make no training picture positive (under the shipped rules, no two boxes meet), "
                "so the labels teach nothing; add pictures in which they do or, with --boxes detected, "
                "raise --detector-epochs"
            )
        return {label: len(self._scenes) / (len(counts) * count) for label, count in counts.items()}
