"""The losses: how likely the logic is to reach each problem's answer, which is all that training knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

import torch
from torch import Tensor

from compgen_scl.tasks.task import Loss
from compgen_scl.tasks.wps.story_reader.augmentation import Augmentation
from compgen_scl.tasks.wps.story_reader.logic import Part, log_parts, story_facts
from compgen_scl.tasks.wps.story_reader.model import StoryModel
from compgen_scl.tasks.wps.story_reader.passage import Passage
from compgen_scl.tasks.wps.story_reader.views import views

# That a story has one start, one update and one end is what teaches a state from a change.
# Any other reading serves only a problem that has no such one.
_SIMPLE_OR_NOT = 1.0, 1e-8
_MIRRORED = [Part.START, Part.DECREASE, Part.INCREASE, Part.END, Part.UNRELATED]
_WEIGHT_DECAY = 0.5
_WHOLE_SHARE = 0.4


@dataclass(frozen=True)
class StoryExample:
    passage: Passage
    answer: int


class StoryLoss:
    def __init__(self, model: StoryModel, examples: Sequence[StoryExample], augments: bool) -> None:
        self._model, self._lexicon, self._examples, self._augments = model, model.lexicon, examples, augments

    def of_lexicon(self, batch: Sequence[StoryExample]) -> Loss:
        loss = self._loss(batch, self._lexicon([example.passage for example in batch]))
        decay = _WEIGHT_DECAY * self._lexicon.votes.weight.square().sum() / len(self._examples)
        return Loss(loss.value + decay, loss.unexplained)

    def of_encoder(self, batch: Sequence[StoryExample]) -> Loss:
        passages = [example.passage for example in batch]
        priors = [prior.detach() for prior in self._lexicon(passages)]
        if self._augments:
            random = Random(int(torch.randint(2**62, ())))
            passages = [self._shown(self._augment(passage, random), random) for passage in passages]
        read = zip(passages, self._model.encoder(passages), priors, strict=True)
        weights, distractors = zip(*(_as_original(*each) for each in read), strict=True)
        loss = self._loss(batch, weights)
        return Loss(loss.value - torch.stack(distractors).mean(), loss.unexplained)

    def _shown(self, passage: Passage, random: Random) -> Passage:
        """In a view, an update about something else may be the only one, and must be set aside all the same."""
        is_whole = random.random() < _WHOLE_SHARE
        return passage if is_whole else random.choice(views(passage, self._lexicon.updates(passage)))

    def _loss(self, batch: Sequence[StoryExample], log_weights: Sequence[Tensor]) -> Loss:
        amounts = [example.passage.amounts for example in batch]
        facts = story_facts(amounts, [self._model.precise(each).exp() for each in log_weights], self._model.beam)
        wanted = [[(True, example.answer), (False, example.answer)] for example in batch]
        scores = self._model.reasoner.infer(facts, "result", wanted).probabilities
        likelihood = scores @ scores.new_tensor(_SIMPLE_OR_NOT)
        explained = likelihood > 0
        return Loss(-likelihood.where(explained, 1).log().mean(), unexplained=int((~explained).sum()))

    @cached_property
    def _augment(self) -> Augmentation:
        """It is made once the lexicon has learned, and takes each story as that reads it, given its answer."""
        passages = [example.passage for example in self._examples]
        leaves = [prior.detach().requires_grad_() for prior in self._lexicon(passages)]
        # The gradient of a log-likelihood in a fact's log weight is that fact's probability, given the answer.
        likelihood = -self._loss(self._examples, leaves).value
        beliefs = torch.autograd.grad(likelihood, leaves) if likelihood.requires_grad else leaves
        parts = ([Part(part) for part in each.argmax(1).tolist()] for each in beliefs)
        return Augmentation(dict(zip(passages, parts, strict=True)))


def _as_original(retold: Passage, logits: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
    """Give the (numbers + 1, parts) log weights of the story that was retold, and the log belief in its distractors.

    The numbers that stand for one of the original's must all have its part.
    """
    beliefs = log_parts(*logits.unbind(1))
    rows, distractors = [*prior[:-1], prior[-1] + beliefs[-1]], beliefs.new_zeros(())
    for number, belief in zip(retold.numbers, beliefs, strict=False):
        if number.position is None:
            distractors = distractors + belief[Part.UNRELATED]
            if number.part not in (None, Part.UNRELATED):
                distractors = distractors + belief[: Part.UNRELATED].log_softmax(0)[number.part]
        else:
            rows[number.position] = rows[number.position] + (belief[_MIRRORED] if number.mirrored else belief)
    return torch.stack(rows), distractors
