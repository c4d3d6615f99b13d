"""Run a story's programs on the networks' beliefs, and weigh the kinds of reading that they find."""

from __future__ import annotations

import math
from collections.abc import Sequence

from torch import Tensor

from compgen_scl._shipped import program_path
from compgen_scl.engine import FactBatch, Row
from compgen_scl.tasks.wps.answering.ranking import Answer, ranked_answers
from compgen_scl.tasks.wps.problems import SCALE
from compgen_scl.tasks.wps.settings import WpsSettings
from compgen_scl.tasks.wps.story_reader.balance import balance_facts
from compgen_scl.tasks.wps.story_reader.beliefs import Part, Trait, yes
from compgen_scl.tasks.wps.story_reader.operations import OperationOutcome, balance_weights, operation_facts
from compgen_scl.tasks.wps.story_reader.passage import Passage

# What one step never shows cannot be learned, so these weights were chosen on dev problems.
_RARE_OPERATIONS = {"chain of rates": 0.5, "reversed difference": 0.3}
_EXTRA_TERM = 0.3
_IGNORED_BESIDE_A_RATE = 0.2
# A schoolbook that gives whole numbers wants a whole answer, and a division seldom comes out exact by chance.
_FRACTION, _EXACT_QUOTIENT = 0.005, 10.0


class StoryLogic:
    """Each story comes with a table of its choices' probabilities: the exponential of `log_weights`."""

    def __init__(self, settings: WpsSettings) -> None:
        self.balance = settings.load_program(program_path("story.scl"))
        self.operations = settings.load_program(program_path("operations.scl")) if settings.operations else None
        self._beam, self._ignore_weight = settings.beam, settings.ignore_weight

    def balance_facts(self, passages: Sequence[Passage], tables: Sequence[Tensor]) -> FactBatch:
        weights = tables if self.operations is None else list(map(balance_weights, passages, tables))
        return balance_facts([passage.amounts for passage in passages], weights, self._beam)

    def operation_facts(self, passages: Sequence[Passage], tables: Sequence[Tensor]) -> FactBatch:
        return operation_facts(passages, tables, self._beam)

    def ignore_weight(self, table: Tensor) -> float:
        """One-step problems suggest that any third number is a distractor, and most of all beside a product."""
        has_rate = self.operations is not None and bool((table[:, yes(Trait.RATE)] > 0.5).any())
        return self._ignore_weight * (_IGNORED_BESIDE_A_RATE if has_rate else 1)

    def for_answering(self, table: Tensor) -> Tensor:
        weighted = table.clone()
        weighted[:, Part.UNRELATED] *= self.ignore_weight(table)
        return weighted

    def answers(self, passages: Sequence[Passage], tables: Sequence[Tensor]) -> list[list[Answer]]:
        """Give each story's answers, likeliest first. The kind of a row may be an `OperationOutcome`."""
        tables = list(map(self.for_answering, tables))
        balances = self.balance.infer(self.balance_facts(passages, tables), "result")
        found = [
            dict(zip(*each, strict=False)) for each in zip(balances.rows, balances.probabilities.tolist(), strict=True)
        ]
        if self.operations is not None:
            outcomes = self.operations.infer(self.operation_facts(passages, tables), "outcome")
            each_story = zip(passages, found, outcomes.rows, outcomes.probabilities.tolist(), strict=True)
            for passage, weights, rows, probabilities in each_story:
                weights |= _weighed(passage, rows, probabilities)
        return [ranked_answers(list(weights), list(weights.values())) for weights in found]


def _weighed(passage: Passage, rows: Sequence[Row], probabilities: Sequence[float]) -> dict[Row, float]:
    all_whole = all(amount % SCALE == 0 for amount in passage.amounts)
    weights = {}
    for outcome, probability in zip(map(OperationOutcome._make, rows), probabilities, strict=False):
        if not math.isfinite(outcome.amount * SCALE):
            continue
        amount = round(outcome.amount * SCALE)
        weight = _RARE_OPERATIONS.get(outcome.operation, 1) * _EXTRA_TERM**outcome.extras
        if all_whole and outcome.divides:
            weight *= _FRACTION if amount % SCALE else _EXACT_QUOTIENT
        weights[outcome, amount] = weight * probability
    return weights
