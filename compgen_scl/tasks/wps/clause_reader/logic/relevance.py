"""The second stage of reasoning: `relevance.scl`, from the words that clauses name to which quantities count."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import torch
from torch import Tensor
from torch.nn import functional

from compgen_scl._shipped import program_path
from compgen_scl.engine import Fact, FactBatch, Row, Sample
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.wps.clause_reader.logic.relations import UNNAMED, Aspect

Candidates = tuple[tuple[str, ...], ...]
"""For each clause of a story, the words that could name its container or its entity."""


class Relevance:
    def __init__(self, settings: Settings) -> None:
        # This provenance is exact here. Top-k would starve all but a few of a clause's words of gradient.
        self.reasoner = settings.load_program(program_path("relevance.scl"), provenance="diffaddmultprob")

    def prefetch(self, stories: Sequence[Candidates]) -> None:
        self.reasoner.prefetch([_facts(each)[0] for each in stories], "relevant", [_facts(each)[1] for each in stories])

    def __call__(self, stories: Sequence[Candidates], names: Tensor, nameable: Tensor) -> Tensor:
        """Give (quantities, 2): how likely each is to be relevant, and not.

        `names` is (clauses, aspects, 1 + words), and `nameable` (clauses, words) marks the words that are things.
        """
        wanted = [_facts(story)[1] for story in stories]
        relevant = self.reasoner.infer(naming_facts(stories, names, nameable), "relevant", wanted).probabilities
        rows = torch.tensor(list(map(len, wanted)), device=names.device)
        return relevant[torch.arange(relevant.shape[1], device=names.device) < rows[:, None]].view(-1, 2).to(names)


def naming_facts(stories: Sequence[Candidates], names: Tensor, nameable: Tensor) -> FactBatch:
    """Give what `relevance.scl` takes, from the arguments of `Relevance`."""
    is_fact = functional.pad(nameable, (1, 0), value=True)[:, None].expand_as(names)
    return FactBatch([_facts(story)[0] for story in stories], names[is_fact])


@lru_cache(maxsize=16_384)
def _facts(story: Candidates) -> tuple[Sample, tuple[Row, ...]]:
    *told, asked = ((UNNAMED, *words) for words in story)
    aspects = [aspect.value for aspect in Aspect]
    groups: list[list[Fact]] = [
        *([("mentions", (q, aspect, word)) for word in words] for q, words in enumerate(told) for aspect in aspects),
        *([("asks_about", (aspect, word)) for word in asked] for aspect in aspects),
    ]
    # addmultprob has no use for the exclusive groups.
    sample = Sample(uncertain=tuple(chain.from_iterable(groups)))
    return sample, tuple((q, relevant) for q in range(len(told)) for relevant in (True, False))
