"""From the model's output to each problem's answer, and to how its reading compares with the labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from compgen_scl.engine.facts import Inference, Row
from compgen_scl.training.task import Prediction
from compgen_scl.wps.clauses import Clause
from compgen_scl.wps.features import EncodedStory
from compgen_scl.wps.model import Reading
from compgen_scl.wps.problems import SCALE, Concepts, Labels, Problem
from compgen_scl.wps.relations import UNNAMED, Role, Unknown
from compgen_scl.wps.text import read_word

_TOLERANCE = 1e-4
_QUESTION_ROLES = (Role.HOLDS, Role.HOLDS, Role.INCREASE, Role.DECREASE)


def predictions(
    problems: Sequence[Problem], stories: Sequence[EncodedStory], inference: Inference, reading: Reading
) -> Iterator[Prediction]:
    answers = zip(inference.rows, inference.probabilities.tolist(), strict=True)
    for problem, story, (rows, weights), read in zip(
        problems, stories, answers, _as_read(stories, reading), strict=True
    ):
        answer, unknown, probability = _best_answer(rows, weights)
        amounts = [amount / SCALE for amount in story.story.amounts]
        yield Prediction(
            id=problem.id,
            expected=problem.answer,
            predicted=answer,
            correct=answer is not None and abs(answer - problem.answer) <= _TOLERANCE,
            probability=probability,
            details={
                "unknown": unknown,
                "quantities": [{"value": x} | asdict(q) for x, q in zip(amounts, read.quantities, strict=True)],
                "question": {key: value for key, value in asdict(read.question).items() if key != "relevant"},
            },
            concepts={} if problem.labels is None else _compare(read, problem.labels, story.story.clauses),
        )


def _best_answer(rows: Sequence[Row], weights: Sequence[float]) -> tuple[float | None, str | None, float]:
    """Give the likeliest amount, its kind of unknown, and its share of all the answers."""
    by_amount: dict[int, dict[int, float]] = defaultdict(dict)
    for (unknown, amount), weight in zip(rows, weights, strict=False):
        if weight > 0:
            by_amount[amount][unknown] = weight
    if not by_amount:
        return None, None, 0.0
    amount, kinds = max(by_amount.items(), key=lambda item: sum(item[1].values()))
    unknown = Unknown(max(kinds, key=kinds.__getitem__))
    return amount / SCALE, unknown.name.lower(), min(1.0, sum(kinds.values()) / sum(weights))


def _as_read(stories: Sequence[EncodedStory], reading: Reading) -> Iterator[Labels]:
    """Give the networks' likeliest judgement of each clause, before the logic has had its say."""
    roles = iter(reading.roles.argmax(1).tolist())
    relevance = iter((reading.relevance.argmax(1) == 0).tolist())
    pointers = iter(reading.beliefs.names.argmax(2).tolist())

    def concepts(clause: Clause, role: Role, relevant: bool) -> Concepts:
        container, entity = (clause.words[i - 1].text if i else UNNAMED for i in next(pointers))
        return Concepts(role.name.lower(), container, entity, relevant)

    for story, question in zip(stories, reading.questions.argmax(1).tolist(), strict=True):
        quantities = tuple(concepts(clause, Role(next(roles)), next(relevance)) for clause in story.story.quantities)
        yield Labels(quantities, concepts(story.story.question, _QUESTION_ROLES[question], True))


def _compare(read: Labels, truth: Labels, clauses: Sequence[Clause]) -> dict[str, tuple[int, int]]:
    if len(read.quantities) != len(truth.quantities):
        return {}
    quantities = list(zip(read.quantities, truth.quantities, strict=True))
    every = list(zip([*quantities, (read.question, truth.question)], clauses, strict=True))
    judgements = {
        "role": [ours.role == true.role for ours, true in quantities],
        "question": [read.question.role == truth.question.role],
        "container": [_names(ours.container, true.container, clause) for (ours, true), clause in every],
        "entity": [_names(ours.entity, true.entity, clause) for (ours, true), clause in every],
        "relevance": [ours.relevant == true.relevant for ours, true in quantities],
    }
    return {concept: (sum(right), len(right)) for concept, right in judgements.items()}


def _names(chosen: str, label: str, clause: Clause) -> bool:
    """The right choice is the labelled word, or none where the clause leaves that word unsaid."""
    stem = read_word(label).stem
    if chosen == UNNAMED:
        return all(word.stem != stem for word in clause.words)
    return read_word(chosen).stem == stem
