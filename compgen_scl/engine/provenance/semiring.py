"""The base class of provenances whose tag is a number, or a vector of numbers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


class Semiring(ABC):
    """Subclass this for a provenance of your own. Every method works elementwise on tensors of tags.

    `add` is `or` and `mult` is `and`; both must be associative and commutative. `zero` must be the identity of `add`
    and absorb `mult`, and `one` must be the identity of `mult`. If they are sequences, a tag is a vector of that
    length, along the last axis of each tensor. What follows from certain facts alone is `one`, however many derivations
    it has.
    """

    zero: float | Sequence[float] = 0.0
    """The tag of a row that never holds."""
    one: float | Sequence[float] = 1.0
    """The tag of a certain row."""
    idempotent: bool = False
    """Set this if `add` picks one of its operands. Cycles then run to a fixed point, and are otherwise unrolled."""

    @abstractmethod
    def add(self, left: Tensor, right: Tensor) -> Tensor:
        """Give the tag of `left or right`."""

    @abstractmethod
    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        """Give the tag of `left and right`."""

    def negate(self, tag: Tensor) -> Tensor:
        """Give the tag of `not`. Aggregates use it too, for an element that is absent. The default is `1 - tag`."""
        return 1 - tag

    def tag(self, probability: Tensor) -> Tensor:
        """Turn the probability of an input fact into its tag. By default they are the same."""
        return probability

    def recover(self, tag: Tensor) -> Tensor:
        """Turn the tag of an output into the number or vector to report. By default they are the same."""
        return tag

    def sum(self, terms: Tensor) -> Tensor:
        """Apply `add` along the first axis. Override it only for speed."""
        import torch

        while len(terms) > 1:
            if len(terms) % 2:
                terms = torch.cat([terms, torch.as_tensor(self.zero, dtype=terms.dtype).to(terms).expand_as(terms[:1])])
            terms = self.add(*terms.chunk(2))
        return terms[0]

    def sum_within_rule(self, terms: Tensor) -> Tensor:
        """Like `sum`, for a partial result within a rule's body. If your `sum` clamps, override this not to."""
        return self.sum(terms)
