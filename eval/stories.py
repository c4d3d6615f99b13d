"""The accumulator on stories with amounts of their own, run as the word-problem task runs it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from compgen_scl.engine import FactBatch, Row, Sample
from compgen_scl.reasoning.choice import Reasoning
from eval.timing import Keywords

PROGRAMS = Path(__file__).parent / "programs"
BATCH_SIZE = 32
LARGEST_AMOUNT = 20
ROLES = 4
"""A quantity holds, increases, decreases or is unrelated."""

Forward = Callable[[Sequence[int], Tensor], Tensor]
"""From `examples`, which are positions in the stories, and (batch, quantities, ROLES) `probabilities`, to the
probabilities of the answers, (batch, answers)."""


@dataclass(frozen=True)
class Stories:
    amounts: Sequence[Sequence[int]]

    @classmethod
    def drawn(cls, quantities: int, count: int) -> Stories:
        random = Random(0)
        return cls([[random.randint(1, LARGEST_AMOUNT) for _ in range(quantities)] for _ in range(count)])

    @property
    def answers(self) -> list[Row]:
        return [(amount,) for amount in range(len(self.amounts[0]) * LARGEST_AMOUNT + 1)]

    def steps(self, batch_size: int) -> Iterator[Keywords]:
        """Go through the stories for ever, as training does: in a new order each epoch, with new probabilities."""
        generator = torch.Generator().manual_seed(0)
        while True:
            for batch in torch.randperm(len(self.amounts), generator=generator).split(batch_size):
                scores = torch.randn(len(batch), len(self.amounts[0]), ROLES, generator=generator)
                yield {"examples": batch.tolist(), "probabilities": scores.softmax(-1).requires_grad_()}


def sample_of(amounts: Sequence[int]) -> Sample:
    steps = range(len(amounts))
    return Sample(
        certain=(("steps", (len(amounts),)), *(("quantity", row) for row in enumerate(amounts))),
        uncertain=tuple(("role", row) for row in product(steps, range(ROLES))),
        groups=tuple(tuple(range(step * ROLES, (step + 1) * ROLES)) for step in steps),
    )


def through_reasoner(stories: Stories, provenance: str, wanted: Sequence[Sequence[Row]]) -> Forward:
    """`wanted` has the answers that each story asks for."""
    reasoner = Reasoning(provenance=provenance).load(PROGRAMS / "story.scl")
    samples = list(map(sample_of, stories.amounts))

    def forward(examples: Sequence[int], probabilities: Tensor) -> Tensor:
        batch = FactBatch([samples[index] for index in examples], probabilities.flatten())
        return reasoner.infer(batch, "answer", [wanted[index] for index in examples]).probabilities

    return forward
