"""The second stage of reasoning: `word_problem.scl`, from roles and relevance to answers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain, compress, pairwise

import torch
from torch import Tensor

from compgen_scl.engine.facts import Fact, FactBatch, Inference, Row, Sample
from compgen_scl.reasoning.programs import program_path
from compgen_scl.reasoning.reasoner import Reasoning
from compgen_scl.wps.beam import within_beam
from compgen_scl.wps.clauses import Story
from compgen_scl.wps.relations import Question, Role


class Solver:
    def __init__(self, reasoning: Reasoning, beam: int) -> None:
        self._reasoner = reasoning.load(program_path("word_problem.scl"))
        self._beam = beam

    def __call__(
        self,
        stories: Sequence[Story],
        roles: Tensor,
        relevance: Tensor,
        questions: Tensor,
        wanted: Sequence[Sequence[Row]] | None = None,
    ) -> Inference:
        """Give the rows (unknown, amount) of `answer`.

        `roles` is (quantities, 3), `relevance` (quantities, 2) and `questions` (stories, 4).
        """
        sizes = [len(story.quantities) for story in stories]
        beliefs = torch.cat([roles, relevance], 1).split(sizes)
        samples, probabilities = [], []
        for story, told, asked in zip(stories, beliefs, questions, strict=True):
            kept = within_beam(told, self._beam)
            samples.append(_facts(story.amounts, None if kept is None else tuple(map(tuple, kept.tolist()))))
            probabilities += [told.flatten() if kept is None else told[kept], asked]
        return self._reasoner.infer(FactBatch(samples, torch.cat(probabilities)), "answer", wanted)


@lru_cache(maxsize=16_384)
def _facts(amounts: tuple[int, ...], kept: tuple[tuple[bool, ...], ...] | None) -> Sample:
    groups: list[list[Fact]] = []
    for q in range(len(amounts)):
        roles: list[Fact] = [("role", (q, role.value)) for role in Role]
        relevance: list[Fact] = [("relevant", (q, True)), ("relevant", (q, False))]
        if kept is not None:
            roles, relevance = list(compress(roles, kept[q])), list(compress(relevance, kept[q][len(Role) :]))
        groups += [roles, relevance]
    groups.append([("asks", (question.value,)) for question in Question])
    return Sample(
        certain=(("steps", (len(amounts),)), *(("quantity", row) for row in enumerate(amounts))),
        uncertain=tuple(chain.from_iterable(groups)),
        groups=tuple(tuple(range(*ends)) for ends in pairwise(accumulate(map(len, groups), initial=0))),
    )
