"""Logistic regression on named features."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

NamedValues = Mapping[str, float]
"""Features or weights by name. One that is left out is 0."""

BIAS = "bias"
_BIAS_DECAY = 0.01
_STEPS = 60


def logit(weights: NamedValues, features: NamedValues) -> float:
    return weights.get(BIAS, 0.0) + sum(weights.get(name, 0.0) * value for name, value in features.items())


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


@torch.enable_grad()
def fit_weights(
    examples: Sequence[NamedValues], labels: Sequence[bool], decay: float, emphasis: float = 1.0, positive: bool = False
) -> dict[str, float]:
    """Minimise the log loss plus `decay` times the squared weights.

    An example that is labelled true counts `emphasis` times. With `positive`, only the bias may be negative.
    """
    names = {name: index for index, name in enumerate(dict.fromkeys(name for each in examples for name in each))}
    with torch.device("cpu"):
        indices = torch.tensor([names[name] for each in examples for name in each], dtype=torch.long)
        values = torch.tensor([value for each in examples for value in each.values()], dtype=torch.float64)
        starts = torch.tensor([0, *accumulate(map(len, examples[:-1]))])
        targets = torch.tensor(labels, dtype=torch.float64)
        free = torch.full((len(names),), 0.1, dtype=torch.float64, requires_grad=True)
        bias = torch.zeros((), dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([free, bias], max_iter=_STEPS, history_size=10, line_search_fn="strong_wolfe")

    def weights() -> Tensor:
        return free.square() if positive else free

    def loss() -> Tensor:
        optimiser.zero_grad()
        sums = functional.embedding_bag(indices, weights()[:, None], starts, mode="sum", per_sample_weights=values)
        total = functional.binary_cross_entropy_with_logits(
            sums[:, 0] + bias, targets, reduction="sum", pos_weight=targets.new_tensor(emphasis)
        )
        # On the roots of positive weights this penalty is the lasso's, which leaves most of them at zero.
        total = total + decay * free.square().sum() + _BIAS_DECAY * bias.square()
        total.backward()
        return total

    optimiser.step(loss)
    fitted = zip([*names, BIAS], [*weights().tolist(), bias.item()], strict=True)
    return {name: round(weight, 3) for name, weight in fitted if round(weight, 3)}
