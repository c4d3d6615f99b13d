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
    one: float | Sequence[float] = 1.0
    idempotent: bool = False
    """Set this if `add` picks one of its operands. Cycles then run to a fixed point, and are otherwise unrolled."""

    @abstractmethod
    def add(self, left: Tensor, right: Tensor) -> Tensor:
        """The tag of `left or right`."""

    @abstractmethod
    def mult(self, left: Tensor, right: Tensor) -> Tensor:
        """The tag of `left and right`."""

    def negate(self, tag: Tensor) -> Tensor:
        """`not`, and what an aggregate uses for an absent element."""
        return 1 - tag

    def tag(self, probability: Tensor) -> Tensor:
        """An input fact's tag."""
        return probability

    def recover(self, tag: Tensor) -> Tensor:
        """The number, or the vector, that is reported for an output."""
        return tag

    def sum(self, terms: Tensor) -> Tensor:
        """`add` over the first axis. Override it only for speed."""
        import torch

        while len(terms) > 1:
            if len(terms) % 2:
                terms = torch.cat([terms, torch.as_tensor(self.zero, dtype=terms.dtype).to(terms).expand_as(terms[:1])])
            terms = self.add(*terms.chunk(2))
        return terms[0]

    def sum_within_rule(self, terms: Tensor) -> Tensor:
        """`sum`, where the result is a part of a rule's body and no row's tag. Override it if `sum` clamps."""
        return self.sum(terms)
