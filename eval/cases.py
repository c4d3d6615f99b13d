"""A case is a workload with an engine, a provenance and a batch size. Measure its time and its peak memory."""

from __future__ import annotations

import importlib
import os
import warnings
from argparse import ArgumentParser
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eval.processes import Result, peak_megabytes
from eval.timing import Keywords, Outcome, Step, Stopwatch, forward_and_backward
from eval.workloads import SUITES, WORKLOADS, digit_sum

K = 3


@dataclass(frozen=True)
class Case:
    workload: str
    provenance: str = "difftopkproofs"
    batch: int = 16
    threads: int = 1
    device: str = "cpu"
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    engine: str = "compgen_scl.engine"
    options: Keywords = field(default_factory=dict)
    """More arguments of `Module`."""


def add_flags(parser: ArgumentParser, workloads: list[str]) -> None:
    names = [*SUITES, *WORKLOADS]
    parser.add_argument(
        "--workloads", nargs="+", choices=names, default=workloads, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one case (default: %(default)s)")


def workloads_of(names: list[str]) -> list[str]:
    return [workload for name in names for workload in SUITES.get(name, [name])]


def step_of(module: Any) -> Step:
    def forward(**inputs: Any) -> Tensor:
        result = module(**inputs)
        return result[1] if isinstance(result, tuple) else result

    return forward_and_backward(forward)


def measure(case: Case) -> Result:
    """Step n has the inputs of seed n. The `outcomes` of the first two steps are for the caller to check."""
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(case.threads)
    os.environ["RAYON_NUM_THREADS"] = str(case.threads)
    engine, workload = importlib.import_module(case.engine), WORKLOADS[case.workload]()
    dispatch = "serial" if case.threads == 1 else "parallel"
    options = {"provenance": case.provenance, "k": K, "dispatch": dispatch, **case.options}
    # What a process sets up once, such as a parser, is charged to no workload.
    step_of(digit_sum(2).module(engine, **options))(_on_device(digit_sum(2).inputs(2, 0), case.device))

    floor = peak_megabytes()
    inputs = (_on_device(workload.inputs(case.batch, seed), case.device) for seed in count())
    module = cache(lambda: workload.module(engine, **options))
    timing = case.stopwatch.run(lambda: step_of(module()), inputs)
    result = {"first_ms": 1000 * timing.first, "warm_ms": 1000 * timing.warm, "megabytes": peak_megabytes() - floor}
    if case.provenance == "auto":
        result["method"] = module().precision.method
    has_fixed_rows = "output_mapping" in workload.arguments
    return result | {"outcomes": timing.outcomes if has_fixed_rows else list(map(_without_rows, timing.outcomes))}


def _on_device(inputs: Keywords, device: str) -> Keywords:
    tensors = {name: value for name, value in inputs.items() if isinstance(value, Tensor)}
    return inputs | {name: tensor.detach().to(device).requires_grad_() for name, tensor in tensors.items()}


def _without_rows(outcome: Outcome) -> Outcome:
    """Engines may list other rows of probability 0, in another order. Keep each sample's total and its squares'."""
    return outcome._replace(values=np.column_stack([outcome.values.sum(1), np.square(outcome.values).sum(1)]))
