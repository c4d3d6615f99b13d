"""A ProbLog program on the `deepproblog` package, with its exact engine and its circuits cached."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from itertools import islice

import torch
from deepproblog.engines import ExactEngine
from deepproblog.model import Model
from deepproblog.network import Network
from deepproblog.query import Query
from problog.logic import Constant, Term
from torch import Tensor

from compgen_scl.engine import Fact, FactBatch, Inference, Row
from eval.stories import PROGRAMS

Probability = Tensor | float
"""A scalar. DeepProbLog gives a plain number where no network has a say."""


class Program:
    """The task has already run its networks on the whole batch, so DeepProbLog's own only pass their outputs on.

    Left to itself it would run them on one query at a time, which is slower and changes batch normalisation.
    """

    def __init__(self, files: Sequence[str], networks: Sequence[str]) -> None:
        text = "\n".join((PROGRAMS / file).read_text() for file in files)
        self._model = Model(text, [Network(_pass_on, name) for name in networks], load=False)
        with redirect_stdout(StringIO()):
            self._model.set_engine(ExactEngine(self._model), cache=True)

    @property
    def circuits(self) -> int:
        """How many it has had to compile."""
        return len(self._model.solver.cache.cache_dict)

    def solve(self, query: Term, outputs: Sequence[Sequence[Probability]]) -> Mapping[Term, Probability]:
        """Give the probability of each instance of `query`, in which `output(n)` stands for `outputs[n]`."""
        self._model.add_tensor_source("output", {output(n).args[0].args: each for n, each in enumerate(outputs)})
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="deepproblog")  # It calls float() on tensors that need gradients.
            [solved] = self._model.solve([Query(query)])
        return {term: probability for term, probability in solved.result.items() if term.is_ground()}


@cache
def output(number: int) -> Term:
    """Circuits are cached by their query, so a query names its inputs by position and never by example."""
    return Term("tensor", Term("output", Constant(number)))


def number_of(output: Term) -> int:
    return int(output.args[0].args[0])


def beliefs_of(batch: FactBatch) -> Iterator[dict[Fact, Tensor]]:
    """Give each sample's scalar probabilities. One `unbind` costs autograd less than an index for each.

    Scalars cost the same in double precision, where the `1 - p` of a negated fact keeps a small chance.
    """
    scalars = iter(batch.probabilities.double().unbind())
    for sample in batch.samples:
        yield dict(zip(sample.uncertain, islice(scalars, len(sample.uncertain)), strict=True))


def inference_of(
    found: Sequence[Mapping[Row, Probability]], wanted: Sequence[Sequence[Row]] | None, like: Tensor
) -> Inference:
    rows = [sorted(each) for each in found] if wanted is None else wanted
    width = max(map(len, rows), default=0)
    cells: list[Probability] = []
    for each, asked in zip(found, rows, strict=True):
        cells += [each.get(row, 0.0) for row in asked] + [0.0] * (width - len(asked))
    constant = cache(like.double().new_tensor)
    scalars = [cell if isinstance(cell, Tensor) else constant(cell) for cell in cells]
    stacked = torch.stack(scalars).to(like) if scalars else like[:0]
    # DeepProbLog's own loss clamps too: its rounding can leave a probability just outside its range.
    return Inference(rows, stacked.clamp(0, 1).view(len(rows), width))


def _pass_on(output: Sequence[Probability]) -> Sequence[Probability]:
    return output
