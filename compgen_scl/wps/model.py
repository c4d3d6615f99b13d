"""Perception and the two stages of reasoning, joined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from compgen_scl.engine.facts import Inference, Row
from compgen_scl.errors import InputError
from compgen_scl.wps.features import EncodedStory, Features, Vocabulary
from compgen_scl.wps.perception import Beliefs, Reader
from compgen_scl.wps.relations import Question
from compgen_scl.wps.relevance import Relevance
from compgen_scl.wps.settings import WpsSettings
from compgen_scl.wps.solver import Solver


class Reading(NamedTuple):
    """How the stories of a batch were read."""

    roles: Tensor
    """(quantities, 3)"""
    relevance: Tensor
    """(quantities, 2)"""
    questions: Tensor
    """(stories, 4)"""
    beliefs: Beliefs


class WordProblemModel(nn.Module):
    def __init__(self, vocabulary: Vocabulary, settings: WpsSettings) -> None:
        super().__init__()
        self.readers = nn.ModuleList(Reader(vocabulary, settings) for _ in range(settings.readers))
        self._relevance = Relevance(settings.reasoning)
        self._solver = Solver(settings.reasoning, settings.beam)
        self._ignore_weight = settings.ignore_weight

    def explain(self, stories: Sequence[EncodedStory], wanted: Sequence[Sequence[Row]]) -> tuple[Tensor, Reading]:
        """Give the (readers, stories, rows) probability of the wanted answers: each reader is trained on its own."""
        copies = len(self.readers)
        reading = self._read(stories)
        plain = [story.story for story in stories] * copies
        inference = self._solver(plain, reading.roles, reading.relevance, reading.questions, list(wanted) * copies)
        return inference.probabilities.unflatten(0, (copies, -1)), reading

    def forward(self, stories: Sequence[EncodedStory]) -> tuple[Inference, Reading]:
        """Give every answer that the readers' mean opinion allows."""
        *judgements, beliefs = self._read(stories)
        roles, relevance, questions, *means = (
            values.unflatten(0, (len(self.readers), -1)).mean(0) for values in (*judgements, *beliefs)
        )
        # One-update problems suggest that any third quantity is irrelevant. The weight offsets that.
        weighted = relevance * relevance.new_tensor([1, self._ignore_weight])
        inference = self._solver([story.story for story in stories], roles, weighted, questions)
        return inference, Reading(roles, relevance, questions, Beliefs(*means))

    def _read(self, stories: Sequence[EncodedStory]) -> Reading:
        """Read the batch once for each reader, one after another along the first axis."""
        copies = len(self.readers)
        features = Features.of(stories, next(self.parameters()).device)
        beliefs = Beliefs(*map(torch.cat, zip(*(reader(features) for reader in self.readers), strict=True)))
        if any(belief.isnan().any() for belief in beliefs):
            raise InputError("the networks have diverged; train with a lower --learning-rate")
        relevance = self._relevance(list(stories) * copies, beliefs.names, (features.thing > 0).repeat(copies, 1))
        is_question = (features.clauses_to_question[:, 0] == 0).repeat(copies)
        holds, changes = beliefs.roles[~is_question].tensor_split([Question.GAINED], 1)
        roles = torch.cat([holds.sum(1, keepdim=True).clamp(max=1), changes], 1)
        return Reading(roles, relevance, beliefs.roles[is_question], beliefs)
