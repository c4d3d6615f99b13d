"""The loss: how likely the logic is to reach each problem's answer, which is all that training knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from random import Random
from typing import Any

import torch

from compgen_scl.engine import Row, ScoreKind, score_kind
from compgen_scl.tasks.task import Loss
from compgen_scl.tasks.wps.clause_reader.logic.relations import UnknownKind
from compgen_scl.tasks.wps.clause_reader.logic.transfers import verb_position
from compgen_scl.tasks.wps.clause_reader.model import WordProblemModel
from compgen_scl.tasks.wps.clause_reader.networks.features import EncodedStory
from compgen_scl.tasks.wps.settings import WpsSettings

# "Had 5, got 3, how many now?" also fits "lost 5, has 3, how many at first?", so training starts by preferring
# the end. Kept up, that would explain "had 8, has 3, how many lost?" as an end too, so it is then reversed.
# A balance stays a last resort: it would explain "bought 9, used 2, how many left?" by taking "used" for "has".
_EARLY_WEIGHTS = {
    UnknownKind.START: 0.05,
    UnknownKind.CHANGE: 0.05,
    UnknownKind.END: 1.0,
    UnknownKind.SUM: 0.025,
    UnknownKind.BALANCE: 1e-4,
}
_LATE_WEIGHTS = {
    UnknownKind.START: 1.0,
    UnknownKind.CHANGE: 1.0,
    UnknownKind.END: 0.5,
    UnknownKind.SUM: 0.25,
    UnknownKind.BALANCE: 1e-4,
}
_WITH_AN_ENCODER = {UnknownKind.SUM: 0.5}
"""An encoder can tell "found 5" from "has 5", so late in training a sum is as good as an end."""
_EARLY_SHARE = 0.25
_EXPLORATION = 0.9
_DISTRACTED_SHARE = 0.6
_HIGHEST_RIVAL = 1 - 1e-4
_MOST_PREFETCHED = 2000
"""More problems, with their distracted copies, might not stay in the engine's cache until they are drawn."""


@dataclass(frozen=True)
class ClauseExample:
    """One training problem."""

    story: EncodedStory
    distracted: tuple[EncodedStory, ...]
    """The same story with an irrelevant quantity. They are drawn once, so that their circuits stay cached."""
    answer: int

    @cached_property
    def adds_up_one_verb(self) -> bool:
        """Whether the answer is the sum of two quantities that are told with the same verb.

        "Ate 26, then ate 17 more; how many did he eat?" comes to 43 whether to eat is to gain or to lose. Its "more"
        would teach the first, so nothing is learned from it.
        """
        story = self.story.story
        told = [
            (clause.words[at].stem, amount)
            for clause, amount in zip(story.quantities, story.amounts, strict=True)
            if (at := verb_position(clause)) is not None
        ]
        return any(verb == same and one + other == self.answer for (verb, one), (same, other) in combinations(told, 2))


@lru_cache(maxsize=4096)
def _labelled(answer: int) -> tuple[Row, ...]:
    return tuple((unknown.value, answer) for unknown in UnknownKind)


class ClauseLoss:
    def __init__(self, model: WordProblemModel, settings: WpsSettings, examples: Sequence[ClauseExample]) -> None:
        self._model = model
        self._settings = settings
        self._random = Random(settings.seed)
        self._late_weights = _LATE_WEIGHTS | ({} if settings.encoder is None else _WITH_AN_ENCODER)
        self._seen = 0
        self._total = len(examples) * settings.epochs
        # Probabilities add up to 1, so raising the right answer lowers the others. Degrees must be lowered outright.
        self._lowers_rivals = score_kind(settings.provenance) is ScoreKind.DEGREES
        self._derivable: dict[EncodedStory, Sequence[Row]] = {}
        self._to_prefetch = () if self._lowers_rivals else examples[:_MOST_PREFETCHED]

    def __call__(self, batch: Sequence[ClauseExample]) -> Loss:
        if self._to_prefetch:
            told = [(story, each.answer) for each in self._to_prefetch for story in (each.story, *each.distracted)]
            self._model.prefetch([story for story, _ in told], [_labelled(answer) for _, answer in told])
            self._to_prefetch = ()
        progress = self._seen / self._total
        self._seen += len(batch)

        stories = [self._draw(example) for example in batch]
        wanted = [
            _labelled(example.answer) + tuple(row for row in rows if row[1] != example.answer)
            for example, rows in zip(batch, self._candidates(stories), strict=True)
        ]
        scores, reading = self._model.explain(stories, wanted)
        probabilities, rivals = scores.tensor_split([len(UnknownKind)], dim=-1)
        weights = _EARLY_WEIGHTS if progress < _EARLY_SHARE else self._late_weights
        if self._settings.prior:
            probabilities = probabilities * probabilities.new_tensor([weights[unknown] for unknown in UnknownKind])
        likelihood = probabilities.sum(-1)
        is_ambiguous = torch.tensor([example.adds_up_one_verb for example in batch], device=likelihood.device)
        likelihood = likelihood.detach().where(is_ambiguous, likelihood)
        explained = likelihood > 0
        loss = -likelihood.where(explained, 1).log().mean()
        if self._lowers_rivals:
            loss = loss - ((-_HIGHEST_RIVAL * rivals.clamp(0, 1)).log1p().sum(-1) * explained).mean()

        if self._settings.exploration:
            roles = reading.beliefs.roles
            entropy = -(roles * roles.clamp(min=torch.finfo(roles.dtype).tiny).log()).sum(-1).mean()
            # Only its gradient counts, so that the loss on the training curve stays a log-likelihood.
            loss = loss - _EXPLORATION * (1 - progress) * (entropy - entropy.detach())
        return Loss(loss, unexplained=int((~explained.any(0)).sum()))

    def state_dict(self) -> dict[str, Any]:
        return {"seen": self._seen, "random": self._random.getstate()[1]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._seen = state["seen"]
        self._random.setstate((Random.VERSION, tuple(state["random"]), None))

    def _candidates(self, stories: Sequence[EncodedStory]) -> list[Sequence[Row]]:
        """Give the answers that the logic allows for each story, if the loss needs them."""
        if self._lowers_rivals and (new := [story for story in stories if story not in self._derivable]):
            with torch.no_grad():
                self._derivable.update(zip(new, self._model(new)[0].rows, strict=True))
        return [self._derivable.get(story, ()) for story in stories]

    def _draw(self, example: ClauseExample) -> EncodedStory:
        if example.distracted and self._random.random() < _DISTRACTED_SHARE:
            return self._random.choice(example.distracted)
        return example.story
