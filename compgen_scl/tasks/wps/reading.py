"""What the word-problem task does whichever reader it has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

import torch
from pydantic import ValidationError

from compgen_scl._console import log
from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Dataset, Prediction, Task, is_dev
from compgen_scl.tasks.wps.answering.answerable import EXAMPLE, check_answerable, is_answerable
from compgen_scl.tasks.wps.answering.attempt import ProblemAttempt
from compgen_scl.tasks.wps.answering.solution import Solution
from compgen_scl.tasks.wps.confidence.calibration import NO_READING, Confidence, Examined, calibrated, chance_of_beyond
from compgen_scl.tasks.wps.confidence.scope import fit_scope
from compgen_scl.tasks.wps.datasets import load_dataset, shipped_splits
from compgen_scl.tasks.wps.files import FieldNames
from compgen_scl.tasks.wps.problems import Problem
from compgen_scl.tasks.wps.settings import WpsSettings
from compgen_scl.tasks.wps.stories import generate_stories

_UPDATES = (1, 2, 5, 10, 20)
_MOST_STORIES = 50
_MOST_TO_CALIBRATE = 2000
_ORDINARY_COPIES = 3
"""The harder dev problems outnumber the ordinary ones, and would leave a reader unsure of any story."""
_BEYOND_CHANGES = (
    "this does not look like a story of gains and losses, which is all that this run knows; "
    "for products, quotients and comparisons, train a new run with --perception story"
)
_BEYOND_OPERATIONS = "this looks like a kind of problem that the run cannot solve, such as a percentage or a remainder"


class ReadingTask(Task[Problem]):
    """A reader has `examine`, for many problems, and `attempt`, which can explain its answer to one."""

    Settings = WpsSettings
    settings: WpsSettings
    size_name = "updates in a generated story"
    prediction_batch_size = 32
    least_confidence: float
    """What an answer needs. Each reader's was chosen on dev problems, as `python -m eval.solving --half dev` scores."""

    def __init__(self, settings: WpsSettings) -> None:
        super().__init__(settings)
        self.confidence: Confidence | None = None
        self._examined: dict[Problem, Examined] = {}
        """The dev problems that calibration has read, until they are scored."""

    @classmethod
    def load_data(cls, settings: WpsSettings) -> Dataset[Problem]:
        fields = FieldNames(settings.text_field, settings.question_field, settings.answer_field)
        return load_dataset(*settings.data_names, fields=fields, operations=settings.operations)

    def examine(self, batch: Sequence[Problem]) -> list[Examined]:
        raise NotImplementedError

    def attempt(self, text: str) -> ProblemAttempt:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        return {} if self.confidence is None else {"confidence": self.confidence.model_dump()}

    def restore_confidence(self, state: Mapping[str, Any]) -> None:
        try:
            self.confidence = Confidence.model_validate(state["confidence"]) if "confidence" in state else None
        except ValidationError:
            raise InputError("the run's weights hold a damaged confidence; train it again") from None

    def calibrate(self, splits: Mapping[str, Sequence[Problem]]) -> None:
        """The bundled problems always take part, since a run's own data may show nothing that is beyond it."""
        if self.confidence is not None:
            return
        log("Learning when to decline" + ("" if splits else ", which a newly trained run would know already"))
        # The third bundled file is for training only; docs/solving.md says why the clause reader leaves it out.
        bundled, settings = shipped_splits("bundled.jsonl", "bundled_operations.jsonl"), self.settings
        train = _distinct([*splits.get("train", ()), *bundled["train"]])
        # Nothing tells what a user's own logic can reach.
        scope = {} if settings.program else fit_scope(train, settings.operations)
        dev = [each for data in (splits, bundled) for name in filter(is_dev, data) for each in data[name]]
        harder = self.harder_dev_problems()
        copies = dict.fromkeys(dev, _ORDINARY_COPIES if harder else 1)
        dev = [each for each in _distinct([*dev, *harder]) if chance_of_beyond(scope, each.text) < 0.5]
        dev = dev if len(dev) <= _MOST_TO_CALIBRATE else Random(0).sample(dev, _MOST_TO_CALIBRATE)
        size = self.prediction_batch_size
        examined = [each for start in range(0, len(dev), size) for each in self.examine(dev[start : start + size])]
        self._examined = dict(zip(dev, examined, strict=True))
        self.confidence = calibrated(
            scope, ((problem.text, self._examined[problem]) for problem in dev for _ in range(copies.get(problem, 1)))
        )

    def harder_dev_problems(self) -> list[Problem]:
        """The bundled dev splits hold few mistakes to learn from, so a reader that is quick may calibrate on more."""
        return []

    def predict(self, batch: Sequence[Problem]) -> list[Prediction]:
        unread = [problem for problem in batch if problem not in self._examined]
        examined = self._examined | dict(zip(unread, self.examine(unread) if unread else (), strict=True))
        return [
            replace(examined[problem].prediction, answered=self._would_answer(problem.text, examined[problem]))
            for problem in batch
        ]

    def by_size(self, tests: Sequence[Problem]) -> dict[int, list[Problem]]:
        # Long stories are slow to solve, so a small trial of `compare` gets few of them.
        stories = {n: generate_stories(min(len(tests), _MOST_STORIES), n, seed=0) for n in _UPDATES}
        return {n: [Problem(each["id"], each["text"], each["answer"]) for each in stories[n]] for n in _UPDATES}

    @torch.no_grad()
    def solve(self, text: str) -> Solution:
        check_answerable(text)
        self.calibrate({})
        assert self.confidence is not None
        attempt = self.attempt(text)
        confidence, doubt = self.confidence.decide(text, attempt.evidence, self._beyond, self.least_confidence)
        likeliest = attempt.likeliest()
        if likeliest and not doubt:
            return replace(likeliest, confidence=confidence)
        doubts = (doubt or NO_READING,)
        guess = likeliest and replace(likeliest, confidence=confidence, doubts=doubts)
        return Solution(answer=None, confidence=confidence, doubts=doubts, guess=guess)

    @torch.no_grad()
    def warm_up(self) -> None:
        """An encoder's first pass takes twice as long as the rest, and that belongs to loading."""
        if self.settings.encoder is not None:
            self.attempt(EXAMPLE)

    @property
    def _beyond(self) -> str:
        return _BEYOND_OPERATIONS if self.settings.operations else _BEYOND_CHANGES

    def _would_answer(self, text: str, examined: Examined) -> bool | None:
        if self.confidence is None:
            return None
        decision = self.confidence.decide(text, examined.evidence, self._beyond, self.least_confidence)
        return decision.doubt is None and is_answerable(text)


def warn_of_long_stories(quantities: Iterable[int], most: int) -> None:
    if long := sum(count > most for count in quantities):
        log(
            f"warning: {long} of the training problems have more than {most} quantities, so --beam keeps only some "
            "of their readings, and they may count as unexplained; short problems teach best"
        )


def _distinct(problems: Iterable[Problem]) -> list[Problem]:
    """Keep the first problem with each text."""
    by_text: dict[str, Problem] = {}
    for problem in problems:
        by_text.setdefault(problem.text, problem)
    return list(by_text.values())
