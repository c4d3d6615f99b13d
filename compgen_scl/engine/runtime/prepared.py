"""A batch that has been grounded, and waits only for its tags."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from compgen_scl.engine.backends.evaluators.base import Evaluator
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.runtime.layout import BatchLayout
from compgen_scl.engine.runtime.requests import EncodedBatch
from compgen_scl.engine.values.arrays import Array, as_doubles
from compgen_scl.engine.values.errors import ScallopError

ROUNDING = 1e-5
"""How far the sum of a softmax's classes, or 1 less that sum, may stray outside [0, 1] in single precision."""


class Outcome(NamedTuple):
    values: Any
    """(samples, outputs), as an array or a tensor."""
    methods: Method | Array | None = None
    errors: Array | None = None

    def no_more_precise_than(self, earlier: Outcome) -> Outcome:
        """These results, marked as no more precise than any of the earlier ones that they were made from."""
        if self.methods is None or earlier.methods is None or earlier.methods is self.methods is Method.EXACT:
            return self

        def worst(ours: Any, theirs: Any) -> Array:
            by_sample = np.broadcast_to(0 if theirs is None else theirs, earlier.values.shape).max(1, initial=0)
            return np.maximum(np.broadcast_to(0 if ours is None else ours, self.values.shape), by_sample[:, None])

        return Outcome(self.values, worst(self.methods, earlier.methods), worst(self.errors, earlier.errors))


@dataclass(frozen=True)
class PreparedBatch:
    layout: BatchLayout
    evaluator: Evaluator | None
    torch_evaluator: Callable[[Any], Any] | None
    """One of the two is given. This one runs a user's semiring, on tensors."""
    semantics: Semantics
    log_space: bool

    def evaluate(self, batch: EncodedBatch, draw_seed: Callable[[], int]) -> Outcome:
        if self.evaluator and isinstance(batch.tags, np.ndarray) and not self.layout.tensor_leaves:
            evaluation = self.evaluator(self.inputs(batch, batch.tags), draw_seed)
            return Outcome(evaluation.values, evaluation.methods, evaluation.errors)
        from compgen_scl.engine.runtime.autograd import evaluate_tensors

        return evaluate_tensors(self, batch, draw_seed)

    @property
    def tag_range(self) -> tuple[float, float]:
        return (-math.inf, 0) if self.log_space else (0, self.semantics.largest_tag)

    @property
    def numbers(self) -> Array:
        """The program's own tags. They are probabilities, even where the batch's are logarithms."""
        return np.log(self.layout.numbers) if self.log_space else self.layout.numbers

    def inputs(self, batch: EncodedBatch, tags: Array, slack: float = ROUNDING) -> Array:
        """From the tags of the batch and of the program's tensors to (samples, inputs).

        A tag that rounding has pushed out of range by up to `slack` is put back, and any other is refused.
        """
        least, most = self.tag_range
        if tags.size and not (tags.min() >= least and tags.max() <= most):
            for position in np.flatnonzero(~((tags >= least - slack) & (tags <= most + slack)))[:1].tolist():
                raise self._bad_tag(batch, position, float(tags[position]))
            tags = tags.clip(least, most)
        if self.layout.number_leaves:
            tags = np.concatenate([tags, self.numbers], dtype=tags.dtype)
        return tags.take(self.layout.positions)

    def plain_inputs(self, batch: EncodedBatch) -> Array:
        """(samples, inputs) of float64, without gradients."""
        tags = batch.tags
        if self.layout.tensor_leaves:
            from compgen_scl.engine.runtime.autograd import all_tensor_tags

            tags = all_tensor_tags(self, batch)
        return self.inputs(batch, as_doubles(tags), slack=0.04 if tags.itemsize < 4 else ROUNDING)

    def tag_gradients(self, input_gradients: Array, tags: int) -> Array:
        """The transpose of `inputs`."""
        return np.bincount(self.layout.positions.ravel(), input_gradients.ravel(), minlength=tags)[:tags]

    def _bad_tag(self, batch: EncodedBatch, position: int, tag: float) -> ScallopError:
        starts = [0, *accumulate(batch.counts)]
        if position >= starts[-1]:
            leaf = self.layout.tensor_leaves[position - starts[-1]]
            return self.semantics.bad_tag(leaf.fact, math.exp(tag) if self.log_space else tag)
        sample = bisect_right(starts, position) - 1
        fact = batch.encoder.uncertain_facts(batch.samples[sample])[position - starts[sample]]
        return self.semantics.bad_tag(fact, tag, log_space=self.log_space)
