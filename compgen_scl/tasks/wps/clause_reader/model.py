"""Perception and the stages of reasoning, joined."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from compgen_scl._shipped import program_path
from compgen_scl.engine import FactBatch, Inference, Row
from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.clause_reader.logic.beam import most_quantities
from compgen_scl.tasks.wps.clause_reader.logic.relations import Question
from compgen_scl.tasks.wps.clause_reader.logic.relevance import Relevance
from compgen_scl.tasks.wps.clause_reader.logic.story_facts import Judgements, story_facts, whole_sample
from compgen_scl.tasks.wps.clause_reader.networks.encoder import ClauseEncoder
from compgen_scl.tasks.wps.clause_reader.networks.features import EncodedStory, Features, Vocabulary
from compgen_scl.tasks.wps.clause_reader.networks.perception import Beliefs, ClauseNetwork, read_together
from compgen_scl.tasks.wps.settings import WpsSettings


class Reading(NamedTuple):
    """How the stories of a batch were read, and the networks' beliefs behind that."""

    judgements: Judgements
    beliefs: Beliefs


class WordProblemModel(nn.Module):
    def __init__(self, vocabulary: Vocabulary, settings: WpsSettings, encoder: ClauseEncoder | None = None) -> None:
        super().__init__()
        self.encoder = encoder
        size = 0 if encoder is None else encoder.size
        self.readers = nn.ModuleList(ClauseNetwork(vocabulary, settings, size) for _ in range(settings.readers))
        self.reasoner = settings.load_program(program_path("word_problem.scl"))
        self.relevance = Relevance(settings)
        self.settings = settings

    def explain(self, stories: Sequence[EncodedStory], wanted: Sequence[Sequence[Row]]) -> tuple[Tensor, Reading]:
        """Give the (readers, stories, rows) probability of the wanted answers: each reader is trained on its own."""
        copies = len(self.readers)
        reading = self._read(stories)
        resolved_stories = [story.resolved for story in stories] * copies
        facts = story_facts(resolved_stories, reading.judgements, 0, self.settings.beam)
        inference = self.reasoner.infer(facts, "answer", list(wanted) * copies)
        return inference.probabilities.unflatten(0, (copies, -1)), reading

    def prefetch(self, stories: Sequence[EncodedStory], wanted: Sequence[Sequence[Row]]) -> None:
        """Say what `explain` will be asked. The facts of a story that outgrows the beam cannot be known yet."""
        self.relevance.prefetch([story.candidates for story in stories])
        short = [len(story.resolved.story.amounts) <= most_quantities(self.settings.beam) for story in stories]
        samples = [whole_sample(story.resolved) for story in compress(stories, short)]
        self.reasoner.prefetch(samples, "answer", list(compress(wanted, short)))

    def forward(self, stories: Sequence[EncodedStory]) -> tuple[Inference, Reading]:
        """Give every answer that the readers' mean opinion allows."""
        facts, reading = self.perceive(stories)
        return self.reasoner.infer(facts, "answer"), reading

    def perceive(self, stories: Sequence[EncodedStory]) -> tuple[FactBatch, Reading]:
        """Give the readers' mean opinion, and the facts for `reasoner` that follow from it."""
        settings = self.settings
        judged, beliefs = self._read(stories)
        roles, relevance, questions, transfers, *means = (
            values.unflatten(0, (len(self.readers), -1)).mean(0) for values in (*judged, *beliefs)
        )
        # One-update problems suggest that any third quantity is irrelevant. The weight offsets that.
        resolved_stories = [story.resolved for story in stories]
        apart = [q in resolved.apart for resolved in resolved_stories for q in range(len(resolved.story.quantities))]
        weights = relevance.new_tensor([[1, 1 if is_apart else settings.ignore_weight] for is_apart in apart])
        weighted = Judgements(roles, relevance * weights.view_as(relevance), questions, transfers)
        facts = story_facts(resolved_stories, weighted, settings.out_of_turn, settings.beam)
        return facts, Reading(Judgements(roles, relevance, questions, transfers), Beliefs(*means))

    def _read(self, stories: Sequence[EncodedStory]) -> Reading:
        """Read the batch once for each reader, one after another along the first axis."""
        copies = len(self.readers)
        features = Features.of(stories, next(self.parameters()).device)
        views = None if self.encoder is None else self.encoder([each for story in stories for each in story.templates])
        beliefs = read_together(cast(Sequence[ClauseNetwork], self.readers), features, views)
        if any(belief.isnan().any() for belief in beliefs):
            raise InputError("the networks have diverged; train with a lower --learning-rate")
        candidates = [story.candidates for story in stories] * copies
        relevance = self.relevance(candidates, beliefs.names, (features.thing > 0).repeat(copies, 1))
        is_question = (features.clauses_to_question[:, 0] == 0).repeat(copies)
        holds, changes = beliefs.roles[~is_question].tensor_split([Question.GAINED], 1)
        roles = torch.cat([holds.sum(1, keepdim=True).clamp(max=1), changes], 1)
        return Reading(Judgements(roles, relevance, beliefs.roles[is_question], beliefs.transfers), beliefs)
