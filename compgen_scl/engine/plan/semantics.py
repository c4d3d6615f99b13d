"""The little that grounding needs to know of a provenance."""

from __future__ import annotations

import math
from dataclasses import dataclass

from compgen_scl.engine.values.errors import ScallopError, Span, new_error
from compgen_scl.engine.values.facts import Fact


@dataclass(frozen=True)
class Semantics:
    """The properties of a provenance that change which rows and gates a program has."""

    tagged: bool = True
    """Whether facts have tags. If not, every fact is certain."""
    refuses_tags: bool = False
    """Whether a probability is an error instead of being ignored. True where the user has named no provenance."""
    negates: bool = True
    """Whether a tag can be negated. If not, `not` and aggregates ask only which rows are present."""
    distributive: bool = True
    """Whether `and` distributes over `or`. If not, rules are not projected early, and sums list their subsets."""
    idempotent: bool = False
    """Whether a derivation that is found twice counts once."""
    traces: bool = False
    """Whether the program's certain facts become inputs too, so that proofs can name them."""
    empty_groups: bool = True
    """Whether a group that no `where` lists has a result in the worlds where it has no element, as upstream's do."""
    costs: bool = False
    """Whether tags are costs, and not probabilities."""
    has_worlds: bool = False
    """Whether the provenance rejects a derivation that needs two exclusive facts, or a fact and its negation."""

    @property
    def drops_zero_weight_worlds(self) -> bool:
        """Whether a row that holds only in worlds of weight 0 counts as impossible.

        Not so under upstream's provenances, which keep a proof whose probability is 0.
        """
        return self.has_worlds and not self.empty_groups

    @property
    def largest_tag(self) -> float:
        return math.inf if self.costs else 1

    def unexpected_tag(self, relation: str, span: Span | None = None) -> ScallopError:
        hint = 'Pass the provenance "auto" to get probabilities, or "unit" to treat every fact as certain.'
        return new_error(f"`{relation}` has probabilities, but the context was made with no provenance", hint, span)

    def bad_tag(self, fact: Fact, tag: object, span: Span | None = None, log_space: bool = False) -> ScallopError:
        relation, row = fact
        if log_space:
            hint = (
                "A log probability is at most 0: apply log_softmax or logsigmoid to scores, and look for NaN upstream."
            )
        elif self.costs:
            hint = "Give a cost of 0 or more."
        else:
            hint = "A probability lies in [0, 1]: apply softmax or sigmoid to scores, and look for NaN upstream."
        return new_error(f"the tag of {relation}({', '.join(map(repr, row))}) is {tag!r:.60}", hint, span)
