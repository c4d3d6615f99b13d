"""What the networks say of each number of a story, and of its question.

They give a row of logits for each, the question's last. The first three say whether it counts, whether it is a source
and whether it is a state. A reader of all four operations adds one for each `Trait`. `log_weights` turns these rows
into a table with a column for each choice that the logic can make. Two networks' tables are combined by adding them.
"""

from __future__ import annotations

from enum import IntEnum

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


class Part(IntEnum):
    """What a number tells, or a question seeks. The logic knows each by its name in lower case."""

    START = 0
    INCREASE = 1
    DECREASE = 2
    END = 3
    UNRELATED = 4


class Trait(IntEnum):
    """The further questions that products and comparisons raise. Each is answered yes or no."""

    RATE = 0
    """The amount is so many for each of something."""
    TOTAL = 1
    """If it is no rate, it is the total of a product, and not its count."""
    COMPARED = 2
    """A question asks for a difference. A number belongs to the greater of the two amounts."""
    BOTH = 3
    """A question asks for two amounts together. Of a number it means nothing."""


PART_LOGITS = 3
COUNTS, IS_SOURCE, IS_STATE = range(PART_LOGITS)
IS_RATE, IS_TOTAL, IS_BOTH = (PART_LOGITS + trait for trait in (Trait.RATE, Trait.TOTAL, Trait.BOTH))
"""These six are columns of the logits."""
SOURCES, SINKS = [Part.START, Part.INCREASE], [Part.DECREASE, Part.END]
STATES, UPDATES = [Part.START, Part.END], [Part.INCREASE, Part.DECREASE]
ROLES = {Part.START: "holds", Part.INCREASE: "increase", Part.DECREASE: "decrease", Part.END: "holds"}
"""The paper's name for each part."""


def yes(trait: Trait) -> int:
    """Give the column of a table that says that the trait holds."""
    return len(Part) + 2 * trait


def no(trait: Trait) -> int:
    return yes(trait) + 1


def log_weights(logits: Tensor) -> Tensor:
    """Turn (rows, 3 + traits) logits into a (rows, parts + 2 * traits) table of log probabilities."""
    counts, is_source, is_state = logits[:, :PART_LOGITS].unbind(1)
    sides = logsigmoid(torch.stack([is_source, is_source, -is_source, -is_source], 1))
    states = logsigmoid(torch.stack([is_state, -is_state, -is_state, is_state], 1))
    traits = logsigmoid(torch.stack([logits[:, PART_LOGITS:], -logits[:, PART_LOGITS:]], 2)).flatten(1)
    return torch.cat([logsigmoid(counts)[:, None] + sides + states, logsigmoid(-counts)[:, None], traits], 1)
