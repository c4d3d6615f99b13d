"""The lexicon and the encoder, and what they believe of a story."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.language.numbers import with_twice_as_a_number
from compgen_scl.tasks.wps.settings import WpsSettings
from compgen_scl.tasks.wps.story_reader import bfloat16
from compgen_scl.tasks.wps.story_reader.beliefs import IS_BOTH, IS_RATE, IS_SOURCE, IS_TOTAL, log_weights
from compgen_scl.tasks.wps.story_reader.encoder import StoryEncoder
from compgen_scl.tasks.wps.story_reader.lexicon import Lexicon
from compgen_scl.tasks.wps.story_reader.logic import StoryLogic
from compgen_scl.tasks.wps.story_reader.passage import Number, Passage, read_passage
from compgen_scl.tasks.wps.story_reader.views import operand_views, update_views

_WHOLE_WEIGHT, _WHOLE_WEIGHT_WITH_A_RATE = 0.4, 0.5
_LEXICON_WEIGHTS = {IS_SOURCE: 0.3, IS_RATE: 0.3, IS_TOTAL: 0.3, IS_BOTH: 1.0}
"""How much of the lexicon's logits is added to the encoder's, which has no view on the last."""
_MOST_NUMBERS_AT_ONCE = 6


class StoryModel(nn.Module):
    def __init__(self, settings: WpsSettings, encoder: StoryEncoder) -> None:
        super().__init__()
        self.lexicon = Lexicon(settings.operations)
        self.encoder = encoder
        if settings.bfloat16 and bfloat16.is_native(settings.device):
            bfloat16.round_frozen_maps(encoder.network)
        self.logic = StoryLogic(settings)
        self._operations = settings.operations

    def passage(self, text: str) -> Passage:
        return read_passage(with_twice_as_a_number(text) if self._operations else text)

    def views(self, passage: Passage) -> list[Passage]:
        if rates := self._rates(passage):
            return operand_views(passage, rates)
        return update_views(passage, self.lexicon.updates(passage))

    def _rates(self, passage: Passage) -> set[Number]:
        return self.lexicon.rates(passage) if self._operations else set()

    def forward(self, passages: Sequence[Passage]) -> list[Tensor]:
        """Give each passage's (numbers + 1, choices) probabilities, with its numbers in the order of the text.

        A view can cut a word from what it refers to, so a story that is short enough is also read whole.
        """
        views = list(map(self.views, passages))
        wholes = [
            [each] if len(each.numbers) <= _MOST_NUMBERS_AT_ONCE else seen
            for each, seen in zip(passages, views, strict=True)
        ]
        distinct = list(dict.fromkeys(chain(*views, *wholes)))
        read = dict(zip(distinct, self.encoder(distinct), strict=True))
        shares = [_WHOLE_WEIGHT_WITH_A_RATE if self._rates(each) else _WHOLE_WEIGHT for each in passages]
        logits = [
            _mean(seen, read).lerp(_mean(whole, read), share)
            for seen, whole, share in zip(views, wholes, shares, strict=True)
        ]
        if self._operations:
            weights = logits[0].new_tensor([_LEXICON_WEIGHTS.get(column, 0.0) for column in range(logits[0].shape[1])])
            opinions = zip(logits, self.lexicon.logits(passages), strict=True)
            logits = [encoded + weights * voted for encoded, voted in opinions]
        if any(each.isnan().any() for each in logits):
            raise InputError("the networks have diverged; train with a lower --learning-rate")
        return [precise(log_weights(each)).exp() for each in logits]


def precise(values: Tensor) -> Tensor:
    """A long story multiplies dozens of probabilities."""
    return values if values.device.type == "mps" else values.double()


def _mean(shown: Sequence[Passage], logits: Mapping[Passage, Tensor]) -> Tensor:
    """Give (numbers + 1, logits): each number's mean over the views that have it, and then the question's."""
    rows = defaultdict(list)
    for view in shown:
        for number, row in zip(view.numbers, logits[view], strict=False):
            rows[number.position].append(row)
    question = [logits[view][-1] for view in shown]
    return torch.stack([torch.stack(each).mean(0) for each in (*(rows[q] for q in range(len(rows))), question)])
