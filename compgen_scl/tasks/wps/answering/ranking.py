"""From the rows that the logic derives to a problem's answers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from compgen_scl.engine import Inference, Row
from compgen_scl.tasks.task import Prediction
from compgen_scl.tasks.wps.problems import SCALE, Problem

TOLERANCE = 1e-4


class Answer(NamedTuple):
    amount: int
    weight: float
    share: float
    """The weight, as a share of that of all the answers that the logic allows."""
    rows: list[Row]
    """Those that have this amount, likeliest first. A row is a kind of reading, and an amount."""


def ranked_answers(rows: Sequence[Row], weights: Sequence[float]) -> list[Answer]:
    """Give one story's answers, likeliest first. The kinds of reading that come to one amount add up."""
    totals: dict[int, float] = defaultdict(float)
    rows_by_amount: dict[int, list[Row]] = defaultdict(list)
    for row, weight in sorted(zip(rows, weights, strict=False), key=lambda pair: -pair[1]):
        if weight > 0:
            totals[row[1]] += weight
            rows_by_amount[row[1]].append(row)
    whole = sum(totals.values())
    answers = [Answer(amount, total, total / whole, rows_by_amount[amount]) for amount, total in totals.items()]
    return sorted(answers, key=lambda answer: -answer.share)


def ranked_by_story(inference: Inference) -> list[list[Answer]]:
    return list(map(ranked_answers, inference.rows, inference.probabilities.tolist()))


def prediction(
    problem: Problem, ranked: Sequence[Answer], details: Mapping[str, Any], concepts: Mapping[str, Sequence[bool]]
) -> Prediction:
    """`concepts` says, for each kind of judgement, whether each one agrees with the problem's labels."""
    answer = ranked[0].amount / SCALE if ranked else None
    return Prediction(
        id=problem.id,
        expected=problem.answer,
        predicted=answer,
        correct=answer is not None and abs(answer - problem.answer) <= TOLERANCE,
        probability=ranked[0].share if ranked else 0.0,
        details=details,
        concepts={concept: (sum(right), len(right)) for concept, right in concepts.items()},
        distribution={each.amount / SCALE: each.share for each in ranked},
    )
