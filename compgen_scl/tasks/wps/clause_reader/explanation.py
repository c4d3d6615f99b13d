"""Read a proof of `word_problem.scl` back in the problem's own clauses."""

from __future__ import annotations

from collections.abc import Container, Iterator

from compgen_scl.engine import Row
from compgen_scl.tasks.wps.answering.attempt import ProblemAttempt
from compgen_scl.tasks.wps.answering.doubt import Choice
from compgen_scl.tasks.wps.answering.proved import AnswerProof, RelationNames
from compgen_scl.tasks.wps.answering.solution import Quantity
from compgen_scl.tasks.wps.answering.wording import written
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.clause_reader.logic.relations import Aspect, Question, Role
from compgen_scl.tasks.wps.clause_reader.logic.relevance import naming_facts
from compgen_scl.tasks.wps.clause_reader.model import WordProblemModel
from compgen_scl.tasks.wps.clause_reader.networks.features import EncodedStory, Features
from compgen_scl.tasks.wps.problems import SCALE

_ROLES = {role.value: role.name.lower() for role in Role}
_QUESTIONS = dict(zip(Question, ("start", "end", "gain", "loss"), strict=True))


class ClauseAttempt(ProblemAttempt):
    relations = RelationNames("answer", "quantity", "restated", ("relevant", False))

    def __init__(self, model: WordProblemModel, text: str, encoded: EncodedStory, known_words: Container[str]) -> None:
        self._model, self._encoded, self._told = model, encoded, read_story(text)
        self._clauses = [written(word.text for word in clause.words) for clause in self._told.clauses]
        facts, self._reading = model.perceive([encoded])
        super().__init__(text, model.reasoner, facts, known_words)

    @property
    def _question(self) -> str:
        return self._clauses[-1]

    def _asks(self, proved: AnswerProof) -> str | None:
        # The logic turns a role or a question round when another person acts, so its word outranks the bare fact.
        asked = proved.derived("wants", 1) or proved.chosen("asks")
        return _QUESTIONS.get(asked[0][0]) if asked else None

    def _quantities(self, proved: AnswerProof) -> Iterator[Quantity]:
        roles = {q: role for q, role, *_ in proved.chosen("role") + proved.derived("step", 3)}
        names = self._names(proved.chosen("relevant"))
        for q, amount in enumerate(self._told.amounts):
            yield Quantity(
                value=amount / SCALE,
                clause=self._clauses[q],
                role=proved.role(q, _ROLES.get(roles.get(q, -1), "used")),
                container=names.get((q, Aspect.CONTAINER)),
                entity=names.get((q, Aspect.ENTITY)),
            )

    def _choices(self, proved: AnswerProof) -> Iterator[Choice]:
        judged, clauses = self._reading.judgements, self._clauses
        # The networks do not tell a start or an end that is told out of turn from any other holds.
        for q, role in proved.chosen("role"):
            belief = judged.roles[q, role if role in (Role.INCREASE, Role.DECREASE) else Role.HOLDS]
            yield Choice(float(belief), clauses[q], is_role=True)
        for relation, beliefs in ("relevant", judged.relevance), ("transfer", judged.transfers):
            yield from (Choice(float(beliefs[c, int(not holds)]), clauses[c]) for c, holds in proved.chosen(relation))
        yield from (Choice(float(judged.questions[0, asked]), clauses[-1]) for (asked,) in proved.chosen("asks"))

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
