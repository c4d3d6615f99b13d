"""Measure whatever reasoning goes on within a block, in any module or context: its time, precision and coverage."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np

from compgen_scl.engine.provenance.precision import METHOD_NAMES, Method
from compgen_scl.engine.values.arrays import Array


class Stopwatch:
    """It adds up the time within `with` blocks, which may nest. `wait` lets a device finish its work first."""

    def __init__(self, wait: Callable[[], object] = lambda: None) -> None:
        self.seconds, self._wait, self._depth = 0.0, wait, 0
        self._started: float | None = None

    def start(self) -> None:
        if self._started is None:
            self._wait()
            self._started = perf_counter()

    def stop(self) -> None:
        if self._started is not None:
            self._wait()
            self.seconds, self._started = self.seconds + perf_counter() - self._started, None

    def __enter__(self) -> Stopwatch:
        self.start()
        self._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if not self._depth:
            self.stop()


class Measurement:
    """What `measure` has seen so far."""

    def __init__(self, stopwatch: Stopwatch, covers: bool) -> None:
        self.stopwatch, self.covers = stopwatch, covers
        self._rows: Counter[Method] = Counter()
        self._largest_error = 0.0
        self._shares: dict[str, list[float]] = defaultdict(list)

    @property
    def seconds(self) -> float:
        """The time spent in the engine: compiling programs, grounding, and the forward and backward passes."""
        return self.stopwatch.seconds

    @property
    def precision(self) -> dict[str, Any] | None:
        """The number of `rows` by method, the least precise `method`, and the largest `standard_error`.

        It is None if no row was computed under a provenance that aims at the true probability.
        """
        if not (rows := {METHOD_NAMES[method]: count for method, count in sorted(self._rows.items()) if count}):
            return None
        error = None if self._rows[Method.TOP_K] else self._largest_error
        return {"method": list(rows)[-1], "standard_error": error, "rows": rows}

    @property
    def coverage(self) -> float | None:
        """The mean share of a sample's true probability that top-k kept, for the relation where that is lowest."""
        return min((fmean(shares) for shares in self._shares.values() if shares), default=None)

    def count_rows(self, methods: Method | Array | None, errors: Array | None, row_counts: Array) -> None:
        """Record one call. `row_counts` says how many of each sample's outputs are not padding."""
        if isinstance(methods, Method):
            self._rows[methods] += int(row_counts.sum())
        elif methods is not None:
            counts = np.bincount(methods[np.arange(methods.shape[1]) < row_counts[:, None]])
            self._rows.update(dict(zip(Method, counts.tolist(), strict=False)))
        if errors is not None:
            self._largest_error = float(errors.max(initial=self._largest_error))

    def count_coverage(self, relation: str, kept: Array, true: Array) -> None:
        """Record one output of a call under top-k. Both arrays are (samples, rows), and hold probabilities."""
        kept, true = kept.sum(1), true.sum(1)
        self._shares[relation] += np.minimum(kept[true > 0] / true[true > 0], 1).tolist()


_current: ContextVar[Measurement | None] = ContextVar("measurement", default=None)
current_measurement = _current.get


@contextmanager
def measure(coverage: bool = False, wait: Callable[[], object] = lambda: None) -> Iterator[Measurement]:
    """Measure all the reasoning that any module or context does within the block, on this thread.

    With `coverage`, each call under top-k is repeated under `auto`, to see how much of the probability it kept. On a
    GPU, pass `wait=torch.cuda.synchronize`, so that the networks' queued work is not taken for reasoning.
    """
    measurement = Measurement(Stopwatch(wait), coverage)
    token = _current.set(measurement)
    try:
        yield measurement
    finally:
        _current.reset(token)


def timed() -> AbstractContextManager[object]:
    """Count a block as reasoning, if anyone is measuring."""
    measurement = _current.get()
    return measurement.stopwatch if measurement else _NOT_TIMED


_NOT_TIMED = nullcontext()
