"""The right values and gradients of some workloads, computed in plain torch with no engine."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from eval.cases import Case, K
from eval.timing import Outcome, forward_and_backward
from eval.workloads import WORKLOADS


def exact_sums(seen: Tensor) -> Tensor:
    """From (batch, places, 10) to (batch, totals), by convolving the digits' distributions."""
    totals = seen[:, 0]
    for digits in seen.unbind(1)[1:]:
        totals = sum(pad(totals * digits[:, [digit]], (digit, 9 - digit)) for digit in range(10))
    return totals


def best_sums(k: int, seen: Tensor) -> Tensor:
    """The same, counting only the k likeliest ways to reach each total. Any two of them exclude each other."""
    best = pad(seen[:, 0, None], (0, 0, 0, k - 1))
    for digits in seen.unbind(1)[1:]:
        ways = [pad(best * digits[:, digit, None, None], (digit, 9 - digit)) for digit in range(10)]
        best = torch.cat(ways, 1).topk(k, 1).values
    return best.sum(1)


def _formula(case: Case) -> Callable[..., Tensor] | None:
    is_exact, is_top_k = case.provenance in ("exact", "auto"), case.provenance == "difftopkproofs"
    if case.workload.startswith("chain_") and (is_exact or is_top_k):
        return lambda edge: edge.prod(1)
    if case.workload.startswith("sum_") and (is_exact or is_top_k):
        return exact_sums if is_exact else partial(best_sums, K)
    return None


def expected_outcomes(case: Case) -> list[Outcome] | None:
    """What `cases.measure` should give, or None if we have no formula for the case."""
    if (formula := _formula(case)) is None:
        return None
    return [forward_and_backward(formula)(WORKLOADS[case.workload]().inputs(case.batch, seed)) for seed in range(2)]
