"""What the word-problem task does whichever reader it has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import torch

from compgen_scl._console import log
from compgen_scl.tasks.task import Dataset, Task
from compgen_scl.tasks.wps.answering.answerable import EXAMPLE, check_answerable
from compgen_scl.tasks.wps.answering.attempt import ProblemAttempt
from compgen_scl.tasks.wps.answering.solution import Solution
from compgen_scl.tasks.wps.datasets import load_dataset
from compgen_scl.tasks.wps.files import FieldNames
from compgen_scl.tasks.wps.problems import Problem
from compgen_scl.tasks.wps.settings import WpsSettings
from compgen_scl.tasks.wps.stories import generate_stories

_UPDATES = (1, 2, 5, 10, 20)
_MOST_STORIES = 50


class ReadingTask(Task[Problem]):
    Settings = WpsSettings
    settings: WpsSettings
    size_name = "updates in a generated story"
    prediction_batch_size = 32

    @classmethod
    def load_data(cls, settings: WpsSettings) -> Dataset[Problem]:
        fields = FieldNames(settings.text_field, settings.question_field, settings.answer_field)
        return load_dataset(*settings.data_names, fields=fields)

    def by_size(self, tests: Sequence[Problem]) -> dict[int, list[Problem]]:
        # Long stories are slow to solve, so a small trial of `compare` gets few of them.
        stories = {n: generate_stories(min(len(tests), _MOST_STORIES), n, seed=0) for n in _UPDATES}
        return {n: [Problem(each["id"], each["text"], each["answer"]) for each in stories[n]] for n in _UPDATES}

    @torch.no_grad()
    def solve(self, text: str) -> Solution:
        check_answerable(text)
        return self.attempt(text).solution()

    @torch.no_grad()
    def warm_up(self) -> None:
        """An encoder's first pass takes twice as long as the rest, and that belongs to loading."""
        if self.settings.encoder is not None:
            self.attempt(EXAMPLE)

    def attempt(self, text: str) -> ProblemAttempt:
        raise NotImplementedError


def warn_of_long_stories(quantities: Iterable[int], most: int) -> None:
    if long := sum(count > most for count in quantities):
        log(
            f"warning: {long} of the training problems have more than {most} quantities, so --beam keeps only some "
            "of their readings, and they may count as unexplained; short problems teach best"
        )
