"""Work out which worlds have a weight above 0: the *support* of the distribution over worlds.

An aggregate that ignores tags, such as `count!`, counts the rows that hold in some world of the support. That is all
that it needs to know of the probabilities. We sum it up in a *support code* for each uncertain fact:

- IMPOSSIBLE if its probability is 0;
- n if it is one of n exclusive facts whose probabilities add up to 1, so that exactly one of them holds. An independent
  fact of probability 1 has the code 1;
- UNCONSTRAINED otherwise.

The codes are part of a sample's key in the grounder's cache, and `possibility.py` applies them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, RELATION, Encoder
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.plan.schedule import needed_strata
from compgen_scl.engine.syntax.tree import Not
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import unsupported
from compgen_scl.engine.values.types import Scalar

UNCONSTRAINED, IMPOSSIBLE = -1, 0
NEARLY_ONE = 1 - 1e-6
"""A softmax in single precision adds up to at least this."""


class SupportFinder:
    """Gives codes only to the facts that such aggregates depend on, since new codes mean a new grounding."""

    def __init__(self, program: Program, outputs: Collection[str], encoder: Encoder) -> None:
        aggregations = [stratum.aggregation for stratum in needed_strata(program, outputs) if stratum.aggregation]
        elements = [aggregation.elements for aggregation in aggregations if aggregation.ignores_tags]
        strata = needed_strata(program, elements)
        self._encoder = encoder
        self.relations = [encoder.numbers[relation] for stratum in strata for relation in stratum.relations]
        conditions = (term for stratum in strata for clause in stratum.clauses for term in clause.body)
        has_aggregate = any(stratum.aggregation for stratum in strata)
        self._has_negation = has_aggregate or any(isinstance(term, Not) for term in conditions)

    def __call__(self, samples: Sequence[bytes], probabilities: Callable[[], Array]) -> list[bytes]:
        """For each sample, the bytes of an int64 code for each uncertain fact. Empty if all are UNCONSTRAINED."""
        if not self.relations:
            return [b""] * len(samples)
        facts, lengths = self._encoder.joined(samples)
        uncertain = facts[:, GROUP] != CERTAIN
        facts, sample_of_fact = facts[uncertain], np.arange(len(samples)).repeat(lengths)[uncertain]
        is_relevant = np.isin(facts[:, RELATION], self.relations)
        codes, *others = (
            np.where(is_relevant, self._codes(sample_of_fact, facts[:, GROUP], slice_), UNCONSTRAINED)
            for slice_ in probabilities()
        )
        if any((other != codes).any() for other in others):
            feature = "`vmap` over an aggregate with `!`, where the slices differ in which facts can hold"
            raise unsupported(feature, "Put the slices in one batch.")
        pieces = np.split(codes, sample_of_fact.searchsorted(np.arange(1, len(samples))))
        return [piece.tobytes() if (piece != UNCONSTRAINED).any() else b"" for piece in pieces]

    def _codes(self, sample_of_fact: Array, group_labels: Array, probabilities: Array) -> Array:
        """Each argument is (facts,). That a fact must hold matters only to a `not` or an aggregate that reads it."""
        codes = np.full(len(probabilities), UNCONSTRAINED)
        if self._has_negation:
            grouped, codes[probabilities == 1] = group_labels >= 0, 1
            groups = Table((Scalar.i64, Scalar.i64)).number(np.column_stack([sample_of_fact, group_labels])[grouped])
            totals, sizes = np.bincount(groups, probabilities[grouped]), np.bincount(groups, probabilities[grouped] > 0)
            codes[grouped] = np.where(totals >= NEARLY_ONE, sizes, UNCONSTRAINED)[groups]
        codes[probabilities == 0] = IMPOSSIBLE
        return codes
