"""The baselines, how each is trained, and what the paper reports for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

from eval.baselines.cnn_mlp import cnn_mlp
from eval.baselines.graph2tree import Graph2Tree
from eval.baselines.gts import GTS
from eval.baselines.pictures import run_on_pictures
from eval.baselines.predinet import PrediNet
from eval.baselines.resnet import ResNet
from eval.baselines.seq2seq import Seq2Seq
from eval.baselines.training import Schedule
from eval.baselines.word_problems import run_on_word_problems


@dataclass(frozen=True)
class Baseline:
    name: str
    network: Callable[..., nn.Module]
    schedule: Schedule
    published: tuple[float, ...]
    """Percentages, in the order of the family's `tests`."""
    seeds: int = 3


@dataclass(frozen=True)
class Family:
    """The baselines of one task."""

    tests: tuple[str, ...]
    remedy: str
    """What our model's training data has and the paper's lacks. Each baseline is trained with and without it."""
    run: Callable[[Any, Schedule, bool, int], Mapping[str, Any]]
    """Takes a network's constructor, its schedule, whether to apply the remedy, and the seed."""
    baselines: tuple[Baseline, ...]


FAMILIES = {
    "wps": Family(
        tests=("similar", "compositional"),
        remedy="distractors",
        run=run_on_word_problems,
        baselines=(
            Baseline("Seq2Seq", Seq2Seq, Schedule(20, 16, 2e-3), (73.3, 0)),
            Baseline("GTS", GTS, Schedule(20, 16, 2e-3), (90, 0)),
            Baseline("Graph2Tree", Graph2Tree, Schedule(20, 16, 2e-3), (96.6, 0)),
        ),
    ),
    "vrr": Family(
        tests=("similar", "cps", "total"),
        remedy="augmentation",
        run=run_on_pictures,
        baselines=(
            Baseline("CNN-MLP", cnn_mlp, Schedule(20, 32, 3e-3), (81.35, 57.5, 53.43)),
            Baseline("PrediNet", PrediNet, Schedule(15, 48, 2e-3), (82.0, 45.1, 37.6)),
            Baseline("ResNet-50", ResNet, Schedule(4, 32, 4e-4), (95.0, 72.7, 58.75), seeds=1),
        ),
    ),
}
