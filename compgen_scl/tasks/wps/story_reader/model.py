"""The encoder and the logic, joined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from compgen_scl._shipped import program_path
from compgen_scl.engine import FactBatch
from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.settings import WpsSettings
from compgen_scl.tasks.wps.story_reader.encoder import StoryEncoder
from compgen_scl.tasks.wps.story_reader.lexicon import Lexicon
from compgen_scl.tasks.wps.story_reader.logic import Part, log_parts, story_facts
from compgen_scl.tasks.wps.story_reader.passage import Passage
from compgen_scl.tasks.wps.story_reader.views import views

_WHOLE_WEIGHT = 0.4
_MOST_NUMBERS_AT_ONCE = 6


class StoryModel(nn.Module):
    def __init__(self, settings: WpsSettings, encoder: StoryEncoder) -> None:
        super().__init__()
        self.lexicon = Lexicon()
        self.encoder = encoder
        self.reasoner = settings.load_program(program_path("story.scl"))
        self.beam = settings.beam
        self._ignore_weight = settings.ignore_weight

    def forward(self, passages: Sequence[Passage]) -> tuple[FactBatch, list[Tensor]]:
        """Give the facts for `reasoner`, and each passage's (numbers + 1, parts) beliefs behind them."""
        beliefs = [self.precise(log_parts(*logits.unbind(1))).exp() for logits in self._read(passages)]
        if any(each.isnan().any() for each in beliefs):
            raise InputError("the networks have diverged; train with a lower --learning-rate")
        # One-update problems suggest that any third number is a distractor. The weight offsets that.
        weights = [self._ignore_weight if part == Part.UNRELATED else 1 for part in Part]
        weighted = [each * each.new_tensor(weights) for each in beliefs]
        return story_facts([passage.amounts for passage in passages], weighted, self.beam), beliefs

    @staticmethod
    def precise(values: Tensor) -> Tensor:
        """A long story multiplies dozens of probabilities."""
        return values if values.device.type == "mps" else values.double()

    def _read(self, passages: Sequence[Passage]) -> list[Tensor]:
        """Give each passage's (numbers + 1, 3) logits, in the order written.

        A view can cut a word from what it refers to, so a story that is short enough is also read whole.
        """
        parts = [views(passage, self.lexicon.updates(passage)) for passage in passages]
        wholes = [
            [each] if len(each.numbers) <= _MOST_NUMBERS_AT_ONCE else seen
            for each, seen in zip(passages, parts, strict=True)
        ]
        distinct = list(dict.fromkeys(chain(*parts, *wholes)))
        logits = dict(zip(distinct, self.encoder(distinct), strict=True))
        return [
            _mean(part, logits).lerp(_mean(whole, logits), _WHOLE_WEIGHT)
            for part, whole in zip(parts, wholes, strict=True)
        ]


def _mean(shown: Sequence[Passage], logits: Mapping[Passage, Tensor]) -> Tensor:
    """Give (numbers + 1, 3): the mean for each number of a story over the views that have it, then its question's."""
    rows = defaultdict(list)
    for view in shown:
        for number, row in zip(view.numbers, logits[view], strict=False):
            rows[number.position].append(row)
    question = [logits[view][-1] for view in shown]
    return torch.stack([torch.stack(each).mean(0) for each in (*(rows[q] for q in range(len(rows))), question)])
