"""Read a proof of `story.scl` or `operations.scl` back in the problem's own words."""

from __future__ import annotations

from collections.abc import Mapping

from compgen_scl.tasks.wps.answering.attempt import ProblemAttempt, Working
from compgen_scl.tasks.wps.answering.proved import AnswerProof, RelationNames, best_proof
from compgen_scl.tasks.wps.answering.ranking import Answer
from compgen_scl.tasks.wps.answering.solution import Quantity
from compgen_scl.tasks.wps.answering.wording import written
from compgen_scl.tasks.wps.language.numbers import numeral_of
from compgen_scl.tasks.wps.problems import SCALE
from compgen_scl.tasks.wps.story_reader.beliefs import ROLES, Part
from compgen_scl.tasks.wps.story_reader.cues import counted_noun
from compgen_scl.tasks.wps.story_reader.equations import operation_working
from compgen_scl.tasks.wps.story_reader.evidence import story_evidence
from compgen_scl.tasks.wps.story_reader.model import StoryModel
from compgen_scl.tasks.wps.story_reader.operations import OperationOutcome
from compgen_scl.tasks.wps.story_reader.passage import Number, clause_around

_BALANCE = RelationNames("result", "number", "subtotal", ("tells", "unrelated"))
_QUESTIONS = {"start": "start", "increase": "gain", "decrease": "loss", "end": "end"}


class StoryAttempt(ProblemAttempt):
    def __init__(self, model: StoryModel, text: str) -> None:
        self._logic, self._passage = model.logic, model.passage(text)
        [table] = model([self._passage])
        [ranked] = self._logic.answers([self._passage], [table])
        self._table = self._logic.for_answering(table)
        super().__init__(ranked, story_evidence(self._passage, table, ranked, self._logic.ignore_weight(table)))

    def _working(self, answer: Answer) -> Working | None:
        kind, _ = answer.rows[0]
        return self._of_operation(kind) if isinstance(kind, OperationOutcome) else self._of_balance(answer)

    def _of_balance(self, answer: Answer) -> Working | None:
        rows = [row for row in answer.rows if not isinstance(row[0], OperationOutcome)]
        facts = self._logic.balance_facts([self._passage], [self._table])
        if (found := best_proof(self._logic.balance, facts, _BALANCE.answer, rows)) is None:
            return None
        proof = AnswerProof(self._logic.balance, _BALANCE, *found)
        told = {position: ROLES.get(Part[part.upper()], "used") for position, part in proof.chosen("tells")}
        roles = {position: proof.role(position, told.get(position, "used")) for position, _ in proof.chosen("number")}
        asks = next((_QUESTIONS[part] for (part,) in proof.chosen("seeks")), None)
        return Working(proof.equation, asks, self._quantities(roles))

    def _of_operation(self, outcome: OperationOutcome) -> Working | None:
        assert self._logic.operations is not None
        facts = self._logic.operation_facts([self._passage], [self._table])
        if (found := best_proof(self._logic.operations, facts, "outcome", [tuple(outcome)])) is None:
            return None
        _, chosen = found
        equation, roles = operation_working(self._logic.operations, outcome, chosen)
        asks = next((row[0] for relation, row in chosen if relation == "asks_for"), None)
        return Working(equation, asks, self._quantities(roles))

    def _quantities(self, roles: Mapping[int, str]) -> tuple[Quantity, ...]:
        places = {
            token.position: (sentence, at)
            for sentence in self._passage.sentences
            for at, token in enumerate(sentence)
            if isinstance(token, Number)
        }
        quantities = []
        for position, amount in enumerate(self._passage.amounts):
            sentence, at = places[position]
            words = (each if isinstance(each, str) else numeral_of(each.amount) for each in clause_around(sentence, at))
            entity = counted_noun(sentence[at + 1 :])
            quantities.append(
                Quantity(
                    value=amount / SCALE, clause=written(words), role=roles[position], container=None, entity=entity
                )
            )
        return tuple(quantities)
