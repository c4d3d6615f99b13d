"""Read a proof of `word_problem.scl` back in the problem's own clauses."""

from __future__ import annotations

from collections.abc import Iterator

from compgen_scl.engine import Row
from compgen_scl.tasks.wps.answering.attempt import ProblemAttempt, Working
from compgen_scl.tasks.wps.answering.proved import AnswerProof, RelationNames, best_proof
from compgen_scl.tasks.wps.answering.ranking import Answer, ranked_by_story
from compgen_scl.tasks.wps.answering.solution import Quantity
from compgen_scl.tasks.wps.answering.wording import written
from compgen_scl.tasks.wps.clause_reader.evidence import clause_evidence
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.clause_reader.logic.relations import Aspect, Question, Role
from compgen_scl.tasks.wps.clause_reader.logic.relevance import naming_facts
from compgen_scl.tasks.wps.clause_reader.model import WordProblemModel
from compgen_scl.tasks.wps.clause_reader.networks.features import EncodedStory, Features
from compgen_scl.tasks.wps.problems import SCALE

_RELATIONS = RelationNames("answer", "quantity", "restated", ("relevant", False))
_ROLES = {role.value: role.name.lower() for role in Role}
_QUESTIONS = dict(zip(Question, ("start", "end", "gain", "loss"), strict=True))


class ClauseAttempt(ProblemAttempt):
    def __init__(self, model: WordProblemModel, text: str, encoded: EncodedStory) -> None:
        self._model, self._encoded, self._told = model, encoded, read_story(text)
        self._facts, self._reading = model.perceive([encoded])
        [ranked] = ranked_by_story(model.reasoner.infer(self._facts, _RELATIONS.answer))
        super().__init__(
            ranked, next(clause_evidence([encoded], self._reading, [ranked], model.settings.ignore_weight))
        )

    def _working(self, answer: Answer) -> Working | None:
        if (found := best_proof(self._model.reasoner, self._facts, _RELATIONS.answer, answer.rows)) is None:
            return None
        proof = AnswerProof(self._model.reasoner, _RELATIONS, *found)
        # The logic turns a role or a question round when another person acts, so its word outranks the bare fact.
        asked = proof.derived("wants", 1) or proof.chosen("asks")
        return Working(proof.equation, _QUESTIONS.get(asked[0][0]) if asked else None, tuple(self._quantities(proof)))

    def _quantities(self, proof: AnswerProof) -> Iterator[Quantity]:
        roles = {q: role for q, role, *_ in proof.chosen("role") + proof.derived("step", 3)}
        names = self._names(proof.chosen("relevant"))
        for q, (amount, clause) in enumerate(zip(self._told.amounts, self._told.quantities, strict=True)):
            yield Quantity(
                value=amount / SCALE,
                clause=written(word.text for word in clause.words),
                role=proof.role(q, _ROLES.get(roles.get(q, -1), "used")),
                container=names.get((q, Aspect.CONTAINER)),
                entity=names.get((q, Aspect.ENTITY)),
            )

    def _names(self, relevant: list[Row]) -> dict[tuple[int, int], str | None]:
        """Follow the proof down: each of its `relevant` facts has a best proof of its own, which names the words."""
        names = self._reading.beliefs.names
        nameable = Features.of([self._encoded], names.device).thing > 0
        facts = naming_facts([self._encoded.candidates], names, nameable)
        [proofs] = self._model.relevance.reasoner.explain(facts, "relevant", relevant, k=1)
        named = (row for (best,) in proofs.values() for relation, row in best.facts if relation == "mentions")
        return {(q, aspect): self._as_written(q, stems) for q, aspect, stems in named}

    def _as_written(self, q: int, stems: str) -> str | None:
        words = {word.stem: word.text for word in self._encoded.story.quantities[q].words}
        return " ".join(words[stem] for stem in stems.split() if stem in words) or None
