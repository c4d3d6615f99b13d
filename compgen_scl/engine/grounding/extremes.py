"""What the probabilities 0 and 1 rule out. It is all that an aggregate which ignores tags needs to know of them.

Each uncertain fact has an *extreme*: IMPOSSIBLE if its probability is 0; n if it is one of n facts of which exactly one
holds, since they exclude each other and add up to 1; and otherwise OPEN. So that of a fact of probability 1 is 1.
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

OPEN, IMPOSSIBLE = -1, 0
NEARLY_ONE = 1 - 1e-6
"""A softmax in single precision adds up to at least this."""


class ExtremeFinder:
    """Looks only at the facts that such aggregates depend on, since a sample with new extremes is grounded anew."""

    def __init__(self, program: Program, outputs: Collection[str], encoder: Encoder) -> None:
        aggregations = [stratum.aggregation for stratum in needed_strata(program, outputs) if stratum.aggregation]
        strata = needed_strata(program, [each.elements for each in aggregations if each.ignores_tags])
        self._encoder = encoder
        self.relations = [encoder.numbers[relation] for stratum in strata for relation in stratum.relations]
        conditions = (term for stratum in strata for clause in stratum.clauses for term in clause.body)
        self._negates = any(each.aggregation for each in strata) or any(isinstance(term, Not) for term in conditions)

    def __call__(self, samples: Sequence[bytes], probabilities: Callable[[], Array]) -> list[bytes]:
        """For each sample, an int64 for each of its uncertain facts, or nothing if all are OPEN."""
        if not self.relations:
            return [b""] * len(samples)
        facts, lengths = self._encoder.joined(samples)
        uncertain = facts[:, GROUP] != CERTAIN
        facts, owners = facts[uncertain], np.arange(len(samples)).repeat(lengths)[uncertain]
        watched = np.isin(facts[:, RELATION], self.relations)
        extremes, *others = (
            np.where(watched, self._extremes(owners, facts[:, GROUP], chances), OPEN) for chances in probabilities()
        )
        if any((other != extremes).any() for other in others):
            feature = "`vmap` over an aggregate with `!`, where the slices differ in which facts can hold"
            raise unsupported(feature, "Put the slices in one batch.")
        pieces = np.split(extremes, owners.searchsorted(np.arange(1, len(samples))))
        return [piece.tobytes() if (piece != OPEN).any() else b"" for piece in pieces]

    def _extremes(self, owners: Array, group_labels: Array, chances: Array) -> Array:
        """Each argument is (facts,). Without a `not` or an aggregate below, only the zeros matter."""
        extremes = np.full(len(chances), OPEN)
        if self._negates:
            grouped, extremes[chances == 1] = group_labels >= 0, 1
            groups = Table((Scalar.i64, Scalar.i64)).number(np.column_stack([owners, group_labels])[grouped])
            totals, sizes = np.bincount(groups, chances[grouped]), np.bincount(groups, chances[grouped] > 0)
            extremes[grouped] = np.where(totals >= NEARLY_ONE, sizes, OPEN)[groups]
        extremes[chances == 0] = IMPOSSIBLE
        return extremes
