"""What shows whether the clause reader has read a story rightly. Calibration learns how much each sign is worth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import torch

from compgen_scl.tasks.wps.answering.ranking import Answer
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story
from compgen_scl.tasks.wps.clause_reader.logic.relations import Role, UnknownKind
from compgen_scl.tasks.wps.clause_reader.model import Reading
from compgen_scl.tasks.wps.clause_reader.networks.features import UNKNOWN, EncodedStory, Features, WordShape
from compgen_scl.tasks.wps.confidence.calibration import answer_evidence, bounded_logit


def clause_evidence(
    stories: Sequence[EncodedStory], reading: Reading, ranked: Sequence[Sequence[Answer]], ignore_weight: float
) -> Iterator[dict[str, float]]:
    """Give the evidence on each story of a batch. It is empty if the story has no answer."""
    judged = reading.judgements
    beliefs = zip(judged.roles.tolist(), judged.relevance[:, 0].tolist(), strict=True)
    for encoded, answers, question in zip(stories, ranked, judged.questions.tolist(), strict=True):
        story = encoded.story
        told = list(islice(beliefs, len(story.quantities)))
        if not (answers and story.has_question and told):
            yield {}
            continue
        counted = [q for q, (_, relevance) in enumerate(told) if relevance > 0.5]
        weights = [1 if q in encoded.resolved.apart else ignore_weight for q in range(len(told))]
        first_choices = [
            max(roles) * relevance if q in counted else (1 - relevance) * weights[q]
            for q, (roles, relevance) in enumerate(told)
        ]
        kind = answers[0].rows[0][0]
        states = sum(told[q][0][Role.HOLDS] for q in counted)
        yield answer_evidence(answers, [*first_choices, max(question)]) | {
            "least sure role": bounded_logit(min((max(told[q][0]) for q in counted), default=0.5)),
            "question": bounded_logit(max(question)),
            "fewer than two count": float(len(counted) < 2),
            "too many states": min(1.0, max(0.0, states - (2 if kind == UnknownKind.CHANGE else 1))),
            "a sum": float(kind == UnknownKind.SUM),
            "a balance": float(kind == UnknownKind.BALANCE),
            "counts another kind": float(_counts_another_kind(story, counted)),
            "unknown words": _unknown_share(encoded),
        }


def _counts_another_kind(story: Story, counted: Sequence[int]) -> bool:
    """Whether "8 bags of rice" counts beside "5 bags of beans", though the question names the beans."""
    asked = {word.stem for word in story.question.words if word.is_content}
    tails = [
        [word.stem for word in clause.words[clause.anchor + 1 :] if word.is_content] for clause in story.quantities
    ]
    return any(
        set(tails[q]) - asked and set(other) & asked - set(tails[q]) and set(other) & set(tails[q])
        for q in counted
        for other in tails
    )


def _unknown_share(encoded: EncodedStory) -> float:
    """Give the share of the words that training never showed, leaving out names and numbers."""
    features = Features(*torch.cat(encoded.clauses).unbind(1))
    is_common = (features.shape != WordShape.NAME) & (features.shape != WordShape.NUMBER)
    return float((is_common & (features.stem == UNKNOWN)).sum() / is_common.sum().clamp(min=1))
