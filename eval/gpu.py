"""Test the CUDA kernels on a real GPU, and time them beside one thread of the CPU.

Every pass is sent to the GPU, however small, so the figures also show from which size on that pays. Results must agree
with the CPU's. Whatever is unfinished when the time is up counts as failed.
"""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import torch
from rich.table import Table

from compgen_scl._console import log
from compgen_scl.cli.command import command
from compgen_scl.engine.backends import devices
from eval import cases, report
from eval.cases import Case
from eval.processes import Result, attempt
from eval.report import figure
from eval.timing import Stopwatch, difference

BATCHES = 16, 256, 4096
SUBJECTS = (
    ("sum_15", "difftopkproofs"),
    ("pathfinder_6", "difftopkproofs"),
    ("pacman_5", "difftopkproofs"),
    ("sum_15", "exact"),
    ("corners_6", "sampledworlds"),
)
"""Top-k without cycles, with them and with negation, and then each of the other kernels."""
_TESTS = "tests/engine/test_backends.py", "-m", "gpu"


def run_tests(device: str, seconds: float) -> Result:
    line = [sys.executable, "-m", "pytest", "-q", *_TESTS, "--device", device]
    try:
        done = subprocess.run(line, cwd=Path(__file__).parents[1], stdout=sys.stderr, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return {"case": "tests", "agrees": False, "error": "out of time"}
    return {"case": "tests", "agrees": done.returncode == 0}


def compare(case: Case) -> Result:
    """It has a process of its own. On the CPU the tensors are the host's too, so nothing is copied."""
    devices.FEWEST_SAMPLES = devices.LEAST_EFFORT = 0
    on_gpu, on_cpu = cases.measure(case), cases.measure(replace(case, device="cpu"))
    if not devices.GPU.is_in_use:
        return {"error": devices.GPU.failure or "the CUDA kernels did not run"}
    times = {
        "cpu_ms": on_cpu["warm_ms"],
        "gpu_ms": on_gpu["warm_ms"],
        "speed_up": on_cpu["warm_ms"] / on_gpu["warm_ms"],
    }
    return times | report.agreement(difference(on_gpu["outcomes"], on_cpu["outcomes"]))


def comparisons(device: str, deadline: float) -> Iterator[Result]:
    for batch, (name, provenance) in product(BATCHES, SUBJECTS):
        log(f"measuring {name} under {provenance}, a batch of {batch}")
        case, seconds = Case(name, provenance, batch, 1, device, Stopwatch(budget=0.5)), deadline - time.monotonic()
        result = attempt(compare, case, timeout=round(seconds)) if seconds >= 1 else {"error": "out of time"}
        yield {"case": name, "provenance": provenance, "batch": batch, "agrees": False} | result


def table(results: Sequence[Result], title: str) -> Table:
    rows = [
        [
            *(str(result.get(key, "")) for key in ("case", "provenance", "batch")),
            *(figure(result.get(key)) for key in ("cpu_ms", "gpu_ms", "speed_up")),
            result.get("error") or report.verdict(result),
        ]
        for result in results
    ]
    return report.table(title, ["case", "provenance", "batch", "CPU, ms", "GPU, ms", "speed-up", "right"], rows)


@command
def main(argv: Sequence[str]) -> None:
    parser = report.new_parser("gpu", __doc__, clocks=False)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--minutes", type=float, default=7.5, help="for the whole command (default: %(default)s)")
    args = parser.parse_args(argv)
    if not (args.device.startswith("cuda") and torch.cuda.is_available()):
        parser.error(f"--device {args.device} is not a GPU that torch can use")
    deadline, name = time.monotonic() + 60 * args.minutes, torch.cuda.get_device_name(args.device)
    # The tests compile the kernels, which the measurements then find on disk.
    results = [run_tests(args.device, 40 * args.minutes), *comparisons(args.device, deadline)]
    report.publish(args, results, [table(results, f"{name} beside one CPU thread")], gpu=name)


if __name__ == "__main__":
    sys.exit(main())
