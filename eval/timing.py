"""The one timing harness: time the steps of a training run, and keep what the first few computed."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

MOST_STEPS = 15
TOLERANCE = 1e-4

Keywords = dict[str, Any]


class Outcome(NamedTuple):
    """What one step computed. The first axis of each array is the sample."""

    values: np.ndarray
    gradients: Sequence[np.ndarray] = ()
    """For each input tensor, the gradient of the sum of the squared values."""


Step = Callable[[Keywords], Outcome]


def forward_and_backward(forward: Callable[..., Tensor]) -> Step:
    """Make a step of a differentiable function. Fetching the results waits for the device."""

    def step(inputs: Keywords) -> Outcome:
        values = forward(**inputs)
        values.square().sum().backward()
        gradients = [value.grad for value in inputs.values() if torch.is_tensor(value) and value.grad is not None]
        return Outcome(values.numpy(force=True), [gradient.numpy(force=True) for gradient in gradients])

    return step


@dataclass(frozen=True)
class Timing:
    first: float
    """The seconds to load the program and take the first step."""
    warm: float
    """The median seconds of a step, after the warm-up."""
    outcomes: Sequence[Outcome]
    """Those of the steps that every contender takes: the first, the warm-up and one more."""


@dataclass(frozen=True)
class Stopwatch:
    clock: Callable[[], float] = time.perf_counter
    budget: float = 2.0
    """Once the warm steps have taken this many seconds, no more are timed."""

    def time(self, function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
        """Give the seconds that one call takes, and its result."""
        start, result = self.clock(), function(*arguments)
        return self.clock() - start, result

    def run(self, load: Callable[[], Step], inputs: Iterator[Keywords], warm_up: int = 0) -> Timing:
        """Time a first step, take `warm_up` steps untimed, and time some more. Making the inputs is never timed."""
        gc.collect()
        loading, step = self.time(load)
        first, outcome = self.time(step, next(inputs))
        outcomes = [outcome, *map(step, islice(inputs, warm_up))]
        warm: list[float] = []
        while not warm or (len(warm) < MOST_STEPS and sum(warm) < self.budget):
            seconds, outcome = self.time(step, next(inputs))
            if not warm:
                outcomes.append(outcome)
            warm.append(seconds)
        return Timing(loading + first, median(warm), outcomes)


def difference(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> float:
    """Give the largest gap in any value or gradient, relative to the largest of its kind in the same sample.

    It is infinite if a number is not finite, or if the two differ in shape.
    """
    pairs = [(a.values, *a.gradients) for a in ours], [(b.values, *b.gradients) for b in theirs]
    if [[array.shape for array in step] for step in pairs[0]] != [[array.shape for array in step] for step in pairs[1]]:
        return np.inf
    return max(_relative_gap(a, b) for steps in zip(*pairs, strict=True) for a, b in zip(*steps, strict=True))


def _relative_gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    both = np.stack([ours, theirs]).reshape(2, len(ours), -1).astype(float)
    if not np.isfinite(both).all():
        return np.inf
    return float((abs(both[0] - both[1]).max(1) / abs(both).max((0, 2), initial=1e-30)).max())
