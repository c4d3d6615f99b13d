"""The facts that `operations.scl` takes, and what a story's other readings leave to `story.scl`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import torch
from torch import Tensor

from compgen_scl.engine import Fact, FactBatch, Sample
from compgen_scl.tasks.wps.problems import SCALE
from compgen_scl.tasks.wps.story_reader.balance import most_numbers
from compgen_scl.tasks.wps.story_reader.beliefs import SINKS, SOURCES, STATES, UPDATES, Part, Trait, no, yes
from compgen_scl.tasks.wps.story_reader.choices import Mask, hashable, sample_of, within_beam
from compgen_scl.tasks.wps.story_reader.cues import Cue, cues_of
from compgen_scl.tasks.wps.story_reader.passage import Passage

_SIDES = 1.0, -1.0, 0.0
_IN_A_PRODUCT = "total", "rate", "count"
_IN_A_DIFFERENCE = "greater", "lesser"
_IN_A_GAP = "state", "change"
_ASKED = *_IN_A_PRODUCT, "difference"


class OperationOutcome(NamedTuple):
    """A row that `operations.scl` gives."""

    operation: str
    terms: int
    extras: int
    amount: float

    @property
    def is_one_step(self) -> bool:
        return self.terms == 2 and not self.extras and not self.operation.startswith("both")

    @property
    def divides(self) -> bool:
        return self.operation in ("sharing", "grouping", "both, by a fraction")


def operation_facts(passages: Sequence[Passage], tables: Sequence[Tensor], beam: int) -> FactBatch:
    """Each story's table is (numbers + 1, choices): the exponential of `log_weights`."""
    samples, weights = [], []
    for passage, table in zip(passages, tables, strict=True):
        told, question = table[:-1], table[-1]
        is_single = question[no(Trait.COMPARED)]
        asked = torch.cat([_in_a_product(table[-1:])[0] * is_single, question[[yes(Trait.COMPARED)]]])
        choices = [
            torch.stack([told[:, SOURCES].sum(1), told[:, SINKS].sum(1), told[:, Part.UNRELATED]], 1),
            _in_a_product(told) * _not_both(passage, table)[:, None],
            told[:, [yes(Trait.COMPARED), no(Trait.COMPARED)]],
        ]
        masks = [within_beam(each.detach(), each.shape[1] ** most_numbers(beam)) for each in choices]
        samples.append(_sample(passage, *map(hashable, masks)))
        weights += [asked, *(each[mask] for each, mask in zip(choices, masks, strict=True))]
        if cues_of(passage).comparisons:
            weights.append(question[[yes(Trait.BOTH)]] * is_single)
            weights += [_in_a_gap(told[position]) for position in _worded_as(Cue.GAP, passage)]
            weights.append(told[_worded_as(Cue.FACTOR, passage), yes(Trait.RATE)])
    return FactBatch(samples, torch.cat(weights))


def balance_weights(passage: Passage, table: Tensor) -> Tensor:
    """Give (numbers + 1, parts) for `story.scl`, in whose readings no rate counts and no difference is asked for."""
    is_plain = table[:, no(Trait.RATE)] * torch.cat([_not_both(passage, table), table[-1:, no(Trait.COMPARED)]])
    return torch.cat([table[:, : Part.UNRELATED] * is_plain[:, None], table[:, [Part.UNRELATED]]], 1)


def _in_a_product(table: Tensor) -> Tensor:
    """Give (rows, 3): the weights of a total, a rate and a count."""
    total, count = (table[:, no(Trait.RATE)] * table[:, column] for column in (yes(Trait.TOTAL), no(Trait.TOTAL)))
    return torch.stack([total, table[:, yes(Trait.RATE)], count], 1)


def _in_a_gap(row: Tensor) -> Tensor:
    """Give the weights of a state and of a change, for a number that counts."""
    weights = torch.stack([row[STATES].sum(), row[UPDATES].sum()])
    return weights / weights.sum().clamp(min=torch.finfo(row.dtype).tiny)


def _worded_as(cue: Cue, passage: Passage) -> list[int]:
    comparisons = cues_of(passage).comparisons
    return [at for at, number in enumerate(passage.as_written) if comparisons.get(number) == cue]


def _not_both(passage: Passage, table: Tensor) -> Tensor:
    """Give (numbers,). A comparison leads to the other amount alone only if the question does not ask for both."""
    comparisons = cues_of(passage).comparisons
    compares = torch.tensor([number in comparisons for number in passage.as_written], dtype=torch.bool)
    return table[-1, no(Trait.BOTH)].where(compares.to(table.device), 1)


@lru_cache(maxsize=16_384)
def _sample(passage: Passage, sides: Mask, in_a_product: Mask, in_a_difference: Mask) -> Sample:
    certain: list[Fact] = [("numbers", (len(passage.amounts),))]
    certain += [("value", (position, amount / SCALE)) for position, amount in enumerate(passage.amounts)]
    certain += _wording(passage)
    choices: list[list[Fact]] = [[("asks_for", (kind,)) for kind in _ASKED]]
    for relation, options, masks in (
        ("side", _SIDES, sides),
        ("measures", _IN_A_PRODUCT, in_a_product),
        ("measures", _IN_A_DIFFERENCE, in_a_difference),
    ):
        choices += [[(relation, (at, option)) for option in compress(options, mask)] for at, mask in enumerate(masks)]
    if cues_of(passage).comparisons:
        choices.append([("asks_for", ("both",))])
        choices += [[("measures", (at, kind)) for kind in _IN_A_GAP] for at in _worded_as(Cue.GAP, passage)]
        choices += [[("measures", (at, "ratio"))] for at in _worded_as(Cue.FACTOR, passage)]
    return sample_of(certain, choices)


def _wording(passage: Passage) -> Iterator[Fact]:
    """Give what the form of the words shows. The program says what follows from it."""
    cues = cues_of(passage)
    if cues.nests_units:
        yield "nested_units", ()
    latest: dict[str, int] = {}
    for at, number in enumerate(passage.as_written):
        if number in cues.comparisons:
            yield "worded_as", (at, cues.comparisons[number].name.lower())
        if noun := cues.nouns[number]:
            if noun in latest:
                yield "same_noun", (at, latest[noun])
            latest[noun] = at
        elif number in cues.leaning:
            yield "bare", (at,)
