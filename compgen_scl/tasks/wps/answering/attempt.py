"""One reader's attempt at one text, and the solution that is made of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from compgen_scl.tasks.wps.answering.ranking import Answer
from compgen_scl.tasks.wps.answering.solution import Quantity, Solution
from compgen_scl.tasks.wps.problems import SCALE

CLOSE = 0.25
"""A runner-up is shown if its probability is at least this share of the answer's."""


class Working(NamedTuple):
    """A proof, read back in the words of the problem."""

    equation: str | None
    asks: str | None
    quantities: tuple[Quantity, ...]


class ProblemAttempt(ABC):
    def __init__(self, ranked: Sequence[Answer], evidence: Mapping[str, float]) -> None:
        self._ranked, self.evidence = ranked, evidence

    def likeliest(self) -> Solution | None:
        """Give the likeliest answer with its working and any close runner-up, or None if the logic allows none."""
        close = [answer for answer in self._ranked[:2] if answer.share >= CLOSE * self._ranked[0].share]
        best, runner_up, *_ = *map(self._solution, close), None, None
        return best and replace(best, runner_up=runner_up)

    @abstractmethod
    def _working(self, answer: Answer) -> Working | None:
        """Give None if the answer has no proof. A provenance that ignores exclusion can give weight to such a one."""

    def _solution(self, answer: Answer) -> Solution | None:
        working = self._working(answer)
        return working and Solution(answer=answer.amount / SCALE, probability=answer.share, **working._asdict())
