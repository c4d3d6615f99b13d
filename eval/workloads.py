"""The programs that are timed, each with examples to run it on.

On all of them upstream's semantics and ours coincide: no proof contains another, and all the derivations of a tuple
arrive in one round. That is why the grid's edges lead only right and down.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor

from compgen_scl.engine.facts import Row, Sample
from compgen_scl.reasoning.programs import program_path

PROGRAMS = Path(__file__).parent / "programs"
LARGEST_AMOUNT = 20

Example = Mapping[str, Sequence[Row]]
"""The certain facts of one example, by relation."""


@dataclass(frozen=True)
class Step:
    """One batch of a training run."""

    examples: Sequence[int]
    """Positions in the workload's examples."""
    probabilities: Tensor
    """(batch, *the workload's shape)."""


@dataclass(frozen=True)
class Workload:
    program: Path
    examples: Sequence[Example]
    uncertain: str
    """The relation that a network would supply."""
    rows: Mapping[int, Sequence[Any]] | list[Row]
    """Its input mapping. Given as columns, rows that differ only in the last column exclude each other."""
    output: str
    output_rows: list[Row]

    @property
    def exclusive(self) -> bool:
        return isinstance(self.rows, Mapping)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.rows.values())) if isinstance(self.rows, Mapping) else (len(self.rows),)

    def sample(self, example: Example) -> Sample:
        rows = list(product(*self.rows.values())) if isinstance(self.rows, Mapping) else self.rows
        width = self.shape[-1]
        starts = range(0, len(rows), width) if self.exclusive else ()
        return Sample(
            certain=tuple((relation, row) for relation, facts in example.items() for row in facts),
            uncertain=tuple((self.uncertain, row) for row in rows),
            groups=tuple(tuple(range(start, start + width)) for start in starts),
        )

    def steps(self, batch_size: int) -> Iterator[Step]:
        """Go through the examples for ever, as training does: in a new order each epoch, with new probabilities."""
        generator = torch.Generator().manual_seed(0)
        while True:
            for batch in torch.randperm(len(self.examples), generator=generator).split(batch_size):
                scores = torch.randn(len(batch), *self.shape, generator=generator)
                yield Step(batch.tolist(), scores.softmax(-1) if self.exclusive else scores.sigmoid())


def story(amounts: Sequence[int]) -> Example:
    return {"steps": [(len(amounts),)], "quantity": list(enumerate(amounts))}


def accumulator(quantities: int, examples: int) -> Workload:
    """Stories with amounts of their own, in which each quantity holds, increases, decreases or is unrelated."""
    random = Random(0)
    return Workload(
        PROGRAMS / "story.scl",
        [story([random.randint(1, LARGEST_AMOUNT) for _ in range(quantities)]) for _ in range(examples)],
        "role",
        {0: range(quantities), 1: range(4)},
        "answer",
        [(amount,) for amount in range(quantities * LARGEST_AMOUNT + 1)],
    )


def triangle(objects: int, examples: int) -> Workload:
    """Pictures of 100 by 100 pixels, each with boxes of its own."""
    random = Random(0)

    def box() -> Row:
        width, height = random.randint(20, 40), random.randint(20, 40)
        left, top = random.randint(0, 100 - width), random.randint(0, 100 - height)
        return left, top, left + width, top + height

    return Workload(
        program_path("triangle_boxes.scl"),
        [{"box": [(index, *box()) for index in range(objects)]} for _ in range(examples)],
        "shape",
        {0: range(objects), 1: ["triangle", "circle", "rectangle"]},
        "positive",
        [()],
    )


def digit_sum(digits: int, examples: int) -> Workload:
    totals = [(total,) for total in range(9 * digits + 1)]
    columns = {0: range(digits), 1: range(10)}
    return Workload(PROGRAMS / f"sum_{digits}.scl", [{}] * examples, "digit", columns, "total", totals)


def grid(side: int, examples: int) -> Workload:
    cells = range(side * side)
    right = [(cell, cell + 1) for cell in cells if (cell + 1) % side]
    down = [(cell, cell + side) for cell in cells[:-side]]
    return Workload(PROGRAMS / "reach.scl", [{}] * examples, "edge", right + down, "reach", [(c,) for c in cells[1:]])


def chain(length: int, examples: int) -> Workload:
    edges = [(node, node + 1) for node in range(length)]
    return Workload(PROGRAMS / "reach.scl", [{}] * examples, "edge", edges, "reach", [(length,)])


WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "accumulator-3": partial(accumulator, 3),
    "accumulator-5": partial(accumulator, 5),
    "triangle-6": partial(triangle, 6),
    "sum-2": partial(digit_sum, 2),
    "sum-3": partial(digit_sum, 3),
    "grid-4x4": partial(grid, 4),
}
"""By name; each takes the number of examples."""
