"""The losses: how likely the logic is to reach each problem's answer, which is all that training knows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations
from random import Random

import torch
from torch import Tensor

from compgen_scl.engine import Row
from compgen_scl.tasks.task import Loss
from compgen_scl.tasks.wps.answering.ranking import TOLERANCE
from compgen_scl.tasks.wps.problems import SCALE
from compgen_scl.tasks.wps.story_reader.augmentation import Augmentation
from compgen_scl.tasks.wps.story_reader.beliefs import SINKS, SOURCES, STATES, Part, Trait, log_weights, no, yes
from compgen_scl.tasks.wps.story_reader.cues import cues_of
from compgen_scl.tasks.wps.story_reader.model import StoryModel, precise
from compgen_scl.tasks.wps.story_reader.operations import OperationOutcome
from compgen_scl.tasks.wps.story_reader.passage import Passage
from compgen_scl.tasks.wps.story_reader.retelling import Original

# Several readings may give an answer, and these weights say which to learn from. That a story has one start, one
# update and one end is what teaches a state from a change, so a sum of two like parts comes second.
# But "spent 5 and 3; how much did she spend?" must be two updates, or it would teach that to spend is to gain.
_SUM_OF_PARTS, _SUM_OF_UPDATES = 0.1, 5.0
_LAST_RESORT = 1e-8
# Any subtraction could pass for a difference, and the reverse. The word "than" tells them apart, though not surely.
_BALANCE_WITH_THAN = 1e-3
_DIFFERENCE_WITHOUT_THAN, _DIFFERENCE_WITHOUT_A_COMPARATIVE = 3e-3, 1e-6
_REVERSED = 1e-3
_OUT_OF_ORDER, _AGAINST_THE_WORD = math.exp(-5), 1e-6

_WEIGHT_DECAY = 0.5
_WHOLE_SHARE = 0.4
_RETELLINGS = 2
"""How often a step retells each story. Once an epoch shows too few of the ways."""


@dataclass(frozen=True)
class StoryExample:
    passage: Passage
    answer: int

    @cached_property
    def is_sum(self) -> bool:
        return any(one + other == self.answer for one, other in combinations(self.passage.amounts, 2))

    @cached_property
    def adds_up_events(self) -> bool:
        """As in "spent 5 and 3; how much did she spend?", whose answer is the same if both are gains."""
        return self.is_sum and cues_of(self.passage).asks_did

    def weight_of_a_balance(self, table: Tensor) -> Tensor:
        """One step never asks for both of two compared amounts, so that question is learned from the plain sums."""
        cues = cues_of(self.passage)
        asks_both = self.is_sum and not cues.comparisons
        return table[-1, yes(Trait.BOTH) if asks_both else no(Trait.BOTH)] * (
            _BALANCE_WITH_THAN if cues.asks_than else 1
        )

    def weight_of(self, row: Row) -> float:
        """Say how far a row of `operations.scl` explains the answer."""
        outcome = OperationOutcome(*row)
        if not abs(outcome.amount - self.answer / SCALE) <= TOLERANCE:
            return 0.0
        if not outcome.is_one_step:
            return _LAST_RESORT
        if "difference" not in outcome.operation:
            return 1.0
        cues = cues_of(self.passage)
        without_than = _DIFFERENCE_WITHOUT_THAN if cues.asks_comparatively else _DIFFERENCE_WITHOUT_A_COMPARATIVE
        weight = 1.0 if cues.asks_than else without_than
        return weight * (1.0 if outcome.operation == "difference" else _REVERSED)


class StoryLoss:
    def __init__(self, model: StoryModel, examples: Sequence[StoryExample], augments: bool) -> None:
        self._model, self._lexicon, self._examples, self._augments = model, model.lexicon, examples, augments

    def of_lexicon(self, batch: Sequence[StoryExample]) -> Loss:
        loss = self._loss(batch, self._lexicon([example.passage for example in batch]), teaches_sides=False)
        decay = _WEIGHT_DECAY * self._lexicon.votes.weight.square().sum() / len(self._examples)
        return Loss(loss.value + decay, loss.unexplained)

    def of_encoder(self, batch: Sequence[StoryExample]) -> Loss:
        retellings = _RETELLINGS if self._augments else 1
        batch = [*batch] * retellings
        passages = [example.passage for example in batch]
        priors = [prior.detach() for prior in self._lexicon(passages)]
        if self._augments:
            random = Random(int(torch.randint(2**62, ())))
            passages = [self._shown(self._augment(passage, random), random) for passage in passages]
        read = zip(passages, self._model.encoder(passages), priors, strict=True)
        tables, distractors = zip(*(_as_original(*each) for each in read), strict=True)
        loss = self._loss(batch, tables)
        return Loss(loss.value - torch.stack(distractors).mean(), loss.unexplained // retellings)

    def _shown(self, passage: Passage, random: Random) -> Passage:
        """In a view, an update about something else may be the only one, and must be set aside all the same."""
        is_whole = random.random() < _WHOLE_SHARE
        return passage if is_whole else random.choice(self._model.views(passage))

    def _loss(self, batch: Sequence[StoryExample], log_tables: Sequence[Tensor], teaches_sides: bool = True) -> Loss:
        """The answer to a product, a difference or a sum of events leaves its numbers' sides open.

        With `teaches_sides` they are still drawn towards the sides that `log_tables` prefer, which keeps the encoder
        to the lexicon's guess. Without it they teach nothing, so that this guess comes from the other problems.
        """
        tables = [precise(each).exp() for each in log_tables]
        if self._model.logic.operations is not None and not teaches_sides:
            tables = [
                _with_fixed_parts(table) if each.adds_up_events else table
                for each, table in zip(batch, tables, strict=True)
            ]
        priors = [self._order_prior(example.passage, table) for example, table in zip(batch, tables, strict=True)]
        simple, other = self._balances(batch, [table * prior for table, prior in zip(tables, priors, strict=True)])
        likelihood = simple + _LAST_RESORT * other
        if self._model.logic.operations is not None:
            only_updates = other.new_tensor([column not in STATES for column in range(tables[0].shape[1])])
            _, of_updates = self._balances(batch, [table * only_updates for table in tables])
            of_updates = of_updates * other.new_tensor([_SUM_OF_UPDATES * each.adds_up_events for each in batch])
            sums = other.new_tensor([example.is_sum for example in batch]) * (_SUM_OF_PARTS * other + of_updates)
            weights = torch.stack(
                [example.weight_of_a_balance(table) for example, table in zip(batch, tables, strict=True)]
            )
            if not teaches_sides:
                tables = list(map(_with_fixed_parts, tables))
            likelihood = weights * (likelihood + sums) + self._operations(batch, tables)
        explained = likelihood > 0
        return Loss(-likelihood.where(explained, 1).log().mean(), unexplained=int((~explained).sum()))

    def _balances(self, batch: Sequence[StoryExample], tables: Sequence[Tensor]) -> Tensor:
        """Give (2, examples): the weight of the simple readings that give the answer, and then of the others."""
        logic = self._model.logic
        facts = logic.balance_facts([example.passage for example in batch], tables)
        wanted = [[(True, example.answer), (False, example.answer)] for example in batch]
        return logic.balance.infer(facts, "result", wanted).probabilities.T

    def _operations(self, batch: Sequence[StoryExample], tables: Sequence[Tensor]) -> Tensor:
        """Give (examples,): the weight of the readings of `operations.scl` that give the answer."""
        logic = self._model.logic
        assert logic.operations is not None
        found = logic.operations.infer(logic.operation_facts([example.passage for example in batch], tables), "outcome")
        return torch.stack(
            [
                scores[: len(rows)] @ scores.new_tensor(list(map(example.weight_of, rows)))
                for example, rows, scores in zip(batch, found.rows, found.probabilities, strict=True)
            ]
        )

    def _order_prior(self, passage: Passage, table: Tensor) -> Tensor:
        """A story seldom opens with its end, or closes with its start. A comparison has no order in time.

        "Bo has 4 more than Ann" could be read from Ann to Bo or from Bo to Ann. We take the first, so that "more" is
        a gain whoever is asked about.
        """
        prior, cues = torch.ones_like(table), cues_of(passage)
        if self._model.logic.operations and cues.comparisons:
            for number, is_more in cues.directions.items():
                prior[number.position, SINKS if is_more else SOURCES] = _AGAINST_THE_WORD
        elif len(passage.numbers) > 1:
            prior[0, Part.END] = prior[-2, Part.START] = _OUT_OF_ORDER
        return prior

    @cached_property
    def _augment(self) -> Augmentation:
        """It is made once the lexicon has learned, and takes each story as that reads it, given its answer."""
        passages = [example.passage for example in self._examples]
        leaves = [prior.detach().requires_grad_() for prior in self._lexicon(passages)]
        # The gradient of a log-likelihood in a fact's log weight is that fact's probability, given the answer.
        likelihood = -self._loss(self._examples, leaves).value * len(passages)
        beliefs = torch.autograd.grad(likelihood, leaves) if likelihood.requires_grad else leaves
        return Augmentation(list(map(_original, passages, beliefs)))


def _with_fixed_parts(table: Tensor) -> Tensor:
    return torch.cat([table[:, : len(Part)].detach(), table[:, len(Part) :]], 1)


def _original(passage: Passage, beliefs: Tensor) -> Original:
    """`beliefs` is (numbers + 1, choices): the probability that the reading which gives the answer makes each."""
    parts = tuple(map(Part, beliefs[:, : len(Part)].argmax(1).tolist()))
    if beliefs.shape[1] == len(Part):
        return Original(passage, parts)
    rates, totals = (
        frozenset((beliefs[:, yes(trait)] > 0.5).nonzero().flatten().tolist()) for trait in (Trait.RATE, Trait.TOTAL)
    )
    is_balance, compares = bool(beliefs[-1, : len(Part)].sum() > 0.5), bool(cues_of(passage).comparisons)
    return Original(passage, parts, rates, totals, is_balance and not compares, is_product=bool(rates) and not compares)


def _as_original(retold: Passage, logits: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
    """Give the table of the story that was retold, and the log belief in what is known of the added distractors.

    The table is the lexicon's `prior` plus the encoder's beliefs in the numbers that stand for the original's.
    """
    beliefs = log_weights(logits)
    has_traits = beliefs.shape[1] > len(Part)
    rows, distractors = [*prior[:-1], prior[-1] + beliefs[-1]], beliefs.new_zeros(())
    for number, belief in zip(retold.numbers, beliefs, strict=False):
        if number.position is not None:
            swaps = dict(permutations(number.swapped, 2))
            rows[number.position] = rows[number.position] + belief[[swaps.get(at, at) for at in range(len(belief))]]
            continue
        # A distractor does not count, but is as much a loss or a rate as it was in its own story.
        distractors = distractors + belief[Part.UNRELATED]
        if number.part not in (None, Part.UNRELATED):
            distractors = distractors + belief[: Part.UNRELATED].log_softmax(0)[number.part]
            if has_traits:
                distractors = distractors + belief[yes(Trait.RATE) if number.is_rate else no(Trait.RATE)]
        if number.is_total is not None:
            distractors = distractors + belief[yes(Trait.TOTAL) if number.is_total else no(Trait.TOTAL)]
    return torch.stack(rows), distractors
