"""Time the whole `run` command on large files of facts, which it reads and then prints. It needs Linux."""

from __future__ import annotations

import os
import random
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from compgen_scl._console import columns

FILES: dict[str, tuple[str, Callable[[random.Random], str]]] = {
    "integers": ("i32, i32", lambda draw: f"{draw.randrange(10**6)},{draw.randrange(10**6)}"),
    "strings": ("String, String", lambda draw: f"person{draw.randrange(200_000)},city{draw.randrange(1000)}"),
}


def measure(program: Path, checkout: Path) -> tuple[float, float]:
    """Give the CPU seconds and the peak megabytes of one process."""
    command = [sys.executable, "-m", "compgen_scl", "run", str(program)]
    process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"run failed in {checkout}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="*", default=[Path()], help="copies of the project to compare")
    parser.add_argument("--facts", type=int, nargs="+", default=[1, 10**6], help="one fact shows the cost of starting")
    parser.add_argument("--repeats", type=int, default=3)
    arguments, rows = parser.parse_args(), []
    with TemporaryDirectory() as folder:
        program = Path(folder, "main.scl")
        for facts in arguments.facts:
            for kind, (types, line) in FILES.items():
                draw = random.Random(0)
                with Path(folder, "facts.csv").open("w") as file:
                    file.writelines(f"{line(draw)}\n" for _ in range(facts))
                program.write_text(f'@file("facts.csv")\ntype fact({types})')
                for checkout in arguments.checkouts:
                    seconds, megabytes = zip(
                        *(measure(program, checkout) for _ in range(arguments.repeats)), strict=True
                    )
                    rows.append(
                        [f"{facts:,}", kind, str(checkout), f"{median(seconds):.1f}", f"{median(megabytes):.0f}"]
                    )
    print("\n".join(columns(["Facts", "Of", "Checkout", "CPU, s", "Peak, MB"], rows)))


if __name__ == "__main__":
    main()
