"""Answer one word problem, and read the answer's best proof back in the problem's own words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import torch

from compgen_scl.engine.facts import Row
from compgen_scl.errors import InputError
from compgen_scl.solving.results import Quantity, Solution
from compgen_scl.wps.answerable import check_answerable
from compgen_scl.wps.clauses import read_story
from compgen_scl.wps.doubt import RULED_OUT, doubts, weakest_choice
from compgen_scl.wps.features import Features
from compgen_scl.wps.predictions import Answer, ranked_answers
from compgen_scl.wps.problems import SCALE
from compgen_scl.wps.proved import Proved
from compgen_scl.wps.relations import Aspect, Question, Role
from compgen_scl.wps.relevance import naming_facts
from compgen_scl.wps.task import WordProblems
from compgen_scl.wps.wording import equation, written

CLOSE = 0.25
"""A runner-up is shown if its probability is at least this share of the answer's."""

_REMEDY = "check that it tells of gains and losses, and that no amount falls below zero"
_ROLES = {role.value: role.name.lower() for role in Role}
_QUESTIONS = dict(zip(Question, ("start", "end", "gain", "loss"), strict=True))


@torch.no_grad()
def solve(task: WordProblems, text: str) -> Solution:
    check_answerable(text)
    attempt = Attempt(task, text)
    if not attempt.answers:
        raise InputError(f"the text has no consistent reading; {_REMEDY}")
    best, *others = attempt.answers
    proved = attempt.prove(best)
    weakest = weakest_choice(proved, attempt.reading, attempt.told)
    if weakest.belief < RULED_OUT:
        raise InputError(
            f"the text has no consistent reading: to find an answer, the logic would have to misread "
            f'"{written(weakest.clause)}"; {_REMEDY}'
        )
    solution = attempt.read(proved, best.share)
    close = (other for other in others if other.share >= CLOSE * best.share)
    return replace(
        solution,
        doubts=tuple(doubts(solution, weakest, attempt.told, task.vocabulary.counts)),
        runner_up=next((attempt.read(attempt.prove(other), other.share) for other in close), None),
    )


class Attempt:
    """What the networks believe of one text, and the answers that the logic draws from it."""

    def __init__(self, task: WordProblems, text: str) -> None:
        self._model = task.model
        self.told = read_story(text)
        self.story = task.encode_text(text)
        self.facts, self.reading = task.model.perceive([self.story])
        inference = task.model.reasoner.infer(self.facts, "answer")
        self.total = inference.probabilities.sum().item()
        self.answers = ranked_answers(inference.rows[0], inference.probabilities[0].tolist())

    def prove(self, answer: Answer) -> Proved:
        reasoner = self._model.reasoner
        [proofs] = reasoner.proofs(self.facts, "answer", answer.rows, k=1)
        row, (best,) = max(proofs.items(), key=lambda item: item[1][0].probability)
        return Proved(reasoner, row, self.facts.samples[0].certain + best.facts)

    def read(self, proved: Proved, share: float) -> Solution:
        # The logic turns a role or a question round when another person acts, so ask it before the proof's own facts.
        asked = proved.derived("wants", 1) or proved.chosen("asks")
        return Solution(
            answer=proved.row[1] / SCALE,
            probability=share,
            equation=None if proved.terms is None else equation(proved.terms, proved.row[1]),
            asks=_QUESTIONS.get(asked[0][0]) if asked else None,
            quantities=tuple(self._quantities(proved)),
        )

    def _quantities(self, proved: Proved) -> Iterator[Quantity]:
        roles = {q: role for q, role, *_ in proved.chosen("role") + proved.derived("step", 3)}
        names = self._names(proved.chosen("relevant"))
        for q, (clause, amount) in enumerate(zip(self.told.quantities, self.told.amounts, strict=True)):
            yield Quantity(
                value=amount / SCALE,
                clause=written(clause),
                role=_ROLES.get(roles.get(q, -1), "ignored"),
                container=names.get((q, Aspect.CONTAINER)),
                entity=names.get((q, Aspect.ENTITY)),
            )

    def _names(self, relevant: list[Row]) -> dict[tuple[int, int], str | None]:
        """Follow the proof down: each of its `relevant` facts has a best proof of its own, which names the words."""
        names = self.reading.beliefs.names
        nameable = Features.of([self.story], names.device).thing > 0
        facts = naming_facts([self.story], names, nameable)
        [proofs] = self._model.relevance.reasoner.proofs(facts, "relevant", relevant, k=1)
        named = (row for (best,) in proofs.values() for relation, row in best.facts if relation == "names")
        return {(q, aspect): self._as_written(q, stems) for q, aspect, stems in named}

    def _as_written(self, q: int, stems: str) -> str | None:
        written = {word.stem: word.text for word in self.story.story.quantities[q].words}
        return " ".join(written[stem] for stem in stems.split() if stem in written) or None
