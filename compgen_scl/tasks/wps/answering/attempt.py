"""Answer one word problem, with the best proof of the answer and the reasons to doubt it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from compgen_scl.engine import FactBatch, Module, Proof, Row
from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.answering.doubt import Choice, Evidence, doubts, ruled_out
from compgen_scl.tasks.wps.answering.proved import AnswerProof, RelationNames
from compgen_scl.tasks.wps.answering.ranking import Answer, ranked_answers
from compgen_scl.tasks.wps.answering.solution import Quantity, Solution
from compgen_scl.tasks.wps.answering.wording import equation
from compgen_scl.tasks.wps.problems import SCALE

CLOSE = 0.25
"""A runner-up is shown if its probability is at least this share of the answer's."""


class ProblemAttempt(ABC):
    """What the logic draws from the facts of one text. A reader's subclass reads a proof back in the text's words."""

    relations: ClassVar[RelationNames]

    def __init__(self, text: str, reasoner: Module, facts: FactBatch, known_words: Container[str]) -> None:
        self._text, self._reasoner, self._facts, self._known_words = text, reasoner, facts, known_words
        inference = reasoner.infer(facts, self.relations.answer)
        ranked = ranked_answers(inference.rows[0], inference.probabilities[0].tolist())
        self._answers = [answer for answer in ranked[:2] if answer.share >= CLOSE * ranked[0].share]

    def solution(self) -> Solution:
        if not self._answers:
            raise _inconsistent()
        best, *close = self._answers
        solution = self._explain(best)
        if close:
            with suppress(InputError):
                return replace(solution, runner_up=self._explain(close[0]))
        return solution

    @property
    @abstractmethod
    def _question(self) -> str: ...

    @property
    def _asked_entity(self) -> str | None:
        """A reader whose logic already compares each entity with the question's need not give it."""
        return None

    @abstractmethod
    def _asks(self, proved: AnswerProof) -> str | None: ...

    @abstractmethod
    def _quantities(self, proved: AnswerProof) -> Iterable[Quantity]: ...

    @abstractmethod
    def _choices(self, proved: AnswerProof) -> Iterable[Choice]: ...

    def _explain(self, answer: Answer) -> Solution:
        proved = self._prove(answer)
        choices = list(self._choices(proved))
        if misread := ruled_out(choices):
            raise _inconsistent(f': to find an answer, the logic would have to misread "{misread}"')
        solution = Solution(
            answer=answer.amount / SCALE,
            probability=answer.share,
            equation=None if proved.terms is None else equation(proved.terms, answer.amount),
            asks=self._asks(proved),
            quantities=tuple(self._quantities(proved)),
        )
        evidence = Evidence(self._text, self._question, self._asked_entity, choices, self._known_words)
        return replace(solution, doubts=tuple(doubts(solution, evidence)))

    @cached_property
    def _proofs(self) -> dict[Row, list[Proof]]:
        rows = [row for answer in self._answers for row in answer.rows]
        return self._reasoner.explain(self._facts, self.relations.answer, rows, k=1)[0]

    def _prove(self, answer: Answer) -> AnswerProof:
        proofs = {row: self._proofs[row] for row in answer.rows if row in self._proofs}
        if not proofs:  # A provenance that ignores exclusion can give weight to a row that has no proof.
            raise _inconsistent()
        row, (best,) = max(proofs.items(), key=lambda item: item[1][0].probability)
        return AnswerProof(self._reasoner, self.relations, row, self._facts.samples[0].certain + best.facts)


def _inconsistent(why: str = "") -> InputError:
    hint = "check that it tells of gains and losses, and that no amount falls below zero"
    return InputError(f"the text has no consistent reading{why}; {hint}")
