"""Run a measurement in a fresh process, so that it gains nothing from earlier ones. Needs Linux or macOS."""

from __future__ import annotations

import multiprocessing
import os
import resource
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

Result = dict[str, Any]


def in_fresh_process(function: Callable[..., Any], *arguments: Any, timeout: float | None = None) -> Any:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["compgen_scl.engine.api.module", "torch.fx.experimental.symbolic_shapes"])
    with ProcessPoolExecutor(1, context) as pool:
        worker = pool.submit(os.getpid).result()
        try:
            return pool.submit(function, *arguments).result(timeout)
        except TimeoutError:
            os.kill(worker, signal.SIGKILL)
            raise


def attempt(measurement: Callable[..., Result], *arguments: Any, timeout: float | None = None) -> Result:
    """Run a measurement in a fresh process. One that fails or takes too long gives only an `error`."""
    try:
        return in_fresh_process(_result_or_error, measurement, *arguments, timeout=timeout)
    except TimeoutError:
        return {"error": f"over {timeout:g} s"}
    except BrokenProcessPool:
        return {"error": "died"}


def _result_or_error(measurement: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return measurement(*arguments)
    except BaseException as error:  # A panic in Rust is no Exception.
        return {"error": f"{type(error).__name__}: {error}".splitlines()[0]}


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
