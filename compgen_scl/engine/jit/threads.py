"""Share a batch's samples among as many threads as torch has, or without torch as there are cores.

Kernels release the GIL, so plain threads will do. Numba's own do not survive a fork, or cannot be shared by callers.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import TypeVar

Result = TypeVar("Result")

_WORK_FOR_A_THREAD = 100_000
"""In nanoseconds: less is done before another thread has woken."""
_PIECES_EACH = 8


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="compgen-scl")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count() -> int:
    torch = sys.modules.get("torch")
    return int(torch.get_num_threads()) if torch else os.cpu_count() or 1


def in_parallel(work: Callable[[int, int], None], samples: int, nanoseconds: int, grain: int = 1) -> None:
    """Call `work(first, end)` on pieces that cover the samples, and that start at multiples of `grain`.

    A thread that finishes early takes more of them, so one that starts late, or shares its core, holds up little.
    """
    grains = -(-samples // grain)
    most_pieces = min(grains, nanoseconds // _WORK_FOR_A_THREAD)
    threads = min(most_pieces, thread_count()) if most_pieces > 1 else 1
    if threads < 2:
        work(0, samples)
        return
    count = min(most_pieces, threads * _PIECES_EACH)
    pieces = iter(list(pairwise(min(grains * piece // count * grain, samples) for piece in range(count + 1))))

    def take_pieces(_: int) -> None:
        for piece in pieces:
            work(*piece)

    on_threads(take_pieces, threads)


def on_threads(task: Callable[[int], Result], count: int) -> list[Result]:
    """Give `task(0)` up to `task(count - 1)`. This thread does the first, and then any that no other has begun."""
    helpers = [_pool().submit(task, number) for number in range(1, count)]
    try:
        return [task(0), *(task(number) if each.cancel() else each.result() for number, each in enumerate(helpers, 1))]
    except BaseException:
        wait([helper for helper in helpers if not helper.cancel()])  # None may go on after the caller has.
        raise
