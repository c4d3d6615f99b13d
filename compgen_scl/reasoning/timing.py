"""How much of a training step goes to reasoning, forward and backward."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from torch import Tensor

from compgen_scl.engine import Module
from compgen_scl.engine.explanation import Proof
from compgen_scl.engine.facts import Fact, FactBatch, Inference, Row, Sample
from compgen_scl.reasoning.reasoner import Reasoner, Reasoning


class Stopwatch:
    def __init__(self, device: torch.device | str = "cpu") -> None:
        self.seconds, self._device = 0.0, torch.device(device)
        self._started: float | None = None

    def _now(self) -> float:
        if self._device.type != "cpu":
            torch.zeros((), device=self._device).item()  # Any kind of device has finished its work when this returns.
        return perf_counter()

    def start(self) -> None:
        if self._started is None:
            self._started = self._now()

    def stop(self) -> None:
        if self._started is not None:
            self.seconds += self._now() - self._started
            self._started = None

    def __enter__(self) -> Stopwatch:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


_stopwatch: ContextVar[Stopwatch | None] = ContextVar("reasoning_stopwatch", default=None)


@contextmanager
def time_reasoning(device: torch.device | str = "cpu") -> Iterator[Stopwatch]:
    """Add up the time that the reasoners of any `TimedReasoning` take within the block."""
    stopwatch = Stopwatch(device)
    token = _stopwatch.set(stopwatch)
    try:
        yield stopwatch
    finally:
        _stopwatch.reset(token)


class TimedReasoning(Reasoning):
    def load(self, program: Path) -> Reasoner:
        return _TimedReasoner(super().load(program))

    def module(self, program: Path, **options: Any) -> Callable[..., Any]:
        """Give a program as the engine's `Module`. `options` are any of its arguments but the provenance and k."""
        if self.engine == "scallopy":
            from compgen_scl.reasoning.upstream import upstream_module

            return partial(_timed_call, upstream_module(program, self.provenance, self.k, options))
        options = {"worlds": self.worlds, "wmc_with_disjunctions": self.wmc_with_disjunctions} | options
        names_k = self.provenance == "auto" and (options.get("train_k") or options.get("test_k"))
        provenance = "difftopkproofs" if names_k else self.provenance
        return partial(_timed_call, Module(file=program, provenance=provenance, k=self.k, **options))


def _timed_call(module: Callable[..., Any], /, **inputs: Any) -> Any:
    stopwatch = _stopwatch.get()
    if stopwatch is None:
        return module(**inputs)
    entries = {name: each.view_as(each) for name, each in inputs.items() if isinstance(each, Tensor)}
    with stopwatch:
        result = module(**inputs | entries)
    outputs = result.values() if isinstance(result, dict) else [result]
    _time_backward(stopwatch, entries.values(), [each[1] if isinstance(each, tuple) else each for each in outputs])
    return result


def _time_backward(stopwatch: Stopwatch, entries: Iterable[Tensor], results: Iterable[Tensor]) -> None:
    """Autograd runs its nodes newest first, so all that runs between a result and an input's view is the engine's."""
    stops = [entry.register_hook(lambda _: stopwatch.stop()) for entry in entries if entry.requires_grad]
    for result in results:
        if stops and result.requires_grad:
            result.register_hook(lambda _: stopwatch.start())


class _TimedReasoner:
    def __init__(self, reasoner: Reasoner) -> None:
        self._reasoner = reasoner

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        stopwatch = _stopwatch.get()
        if stopwatch is None:
            return self._reasoner.infer(batch, relation, wanted)
        entry = batch.probabilities.view_as(batch.probabilities)
        with stopwatch:
            inference = self._reasoner.infer(replace(batch, probabilities=entry), relation, wanted)
        _time_backward(stopwatch, [entry], [inference.probabilities])
        return inference

    def prefetch(self, samples: Sequence[Sample], relation: str, wanted: Sequence[Sequence[Row]]) -> None:
        with _stopwatch.get() or Stopwatch():
            self._reasoner.prefetch(samples, relation, wanted)

    def derive(self, facts: tuple[Fact, ...], relation: str) -> Sequence[Row]:
        with _stopwatch.get() or Stopwatch():
            return self._reasoner.derive(facts, relation)

    def proofs(self, batch: FactBatch, relation: str, rows: Sequence[Row], k: int) -> list[dict[Row, list[Proof]]]:
        with _stopwatch.get() or Stopwatch():
            return self._reasoner.proofs(batch, relation, rows, k)
