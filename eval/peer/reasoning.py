"""Put DeepProbLog in the place of our engine, and change nothing else about a run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from compgen_scl.engine import FactBatch, Inference
from compgen_scl.reasoning.choice import Reasoning
from compgen_scl.reasoning.timing import timed_call
from compgen_scl.tasks.settings import Settings
from eval.peer.pictures import Pictures
from eval.peer.relevance import Relevance
from eval.peer.word_problems import Answers

_COUNTERPARTS: dict[str, Callable[[], Any]] = {
    "triangle_boxes.scl": partial(Pictures, judges_touch=False),
    "triangle_touches.scl": partial(Pictures, judges_touch=True),
    "relevance.scl": Relevance,
    "word_problem.scl": Answers,
}
"""Each has as much of `Module` as training and scoring use."""


class TimedCounterpart:
    """A counterpart whose `infer` is timed as our own engine's is."""

    def __init__(self, counterpart: Any) -> None:
        self._counterpart = counterpart

    def infer(self, batch: FactBatch, *request: Any, **options: Any) -> Inference:
        def infer(probabilities: Any) -> Inference:
            return self._counterpart.infer(FactBatch(batch.samples, probabilities), *request, **options)

        return timed_call(infer, probabilities=batch.probabilities)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._counterpart, name)


class DeepProbLogReasoning(Reasoning):
    """Loads the ProbLog counterpart of a shipped program."""

    def load(self, file: Path, **options: Any) -> Any:
        if file.name in ("people.scl", "transfers.scl", "probe.scl"):
            # The first two have no probabilities, and prepare the networks' input once, as the tokeniser does for all.
            # The last is the trainer's check of its settings, before the run starts.
            return super().load(file, **options)
        return TimedCounterpart(_COUNTERPARTS[file.name]())


def on_deepproblog(settings: Settings) -> Settings:
    return settings.with_reasoning(DeepProbLogReasoning())
