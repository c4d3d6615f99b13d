"""One proof of an answer, and what the logic says when it is given that proof's facts alone."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from compgen_scl.engine import Fact, FactBatch, Module, Row
from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.answering.wording import decimal, signed_sum


class RelationNames(NamedTuple):
    """What a program calls the things that every explanation needs."""

    answer: str
    quantity: str
    subtotal: str
    set_aside: tuple[str, object]
    """The relation and the value by which a quantity does not count."""


def best_proof(
    reasoner: Module, facts: FactBatch, relation: str, rows: Sequence[Row]
) -> tuple[Row, tuple[Fact, ...]] | None:
    """Give whichever of one story's `rows` has the likeliest proof, with the certain facts and those that it chose."""
    [proofs] = reasoner.explain(facts, relation, rows, k=1)
    if not proofs:
        return None
    row, (best,) = max(proofs.items(), key=lambda item: item[1][0].probability)
    return row, facts.samples[0].certain + best.facts


@dataclass(frozen=True)
class AnswerProof:
    reasoner: Module
    relations: RelationNames
    row: Row
    """Of the answers: the kind of reading, and the amount."""
    facts: tuple[Fact, ...]
    """The certain facts, and those that the proof chose."""

    def chosen(self, relation: str) -> list[Row]:
        return [row for name, row in self.facts if name == relation]

    def derived(self, relation: str, columns: int) -> list[Row]:
        """A user's program need not have the inner relations of the shipped one, so this may be empty."""
        with suppress(InputError):
            return [row for row in self.reasoner.derive(self.facts, relation) if len(row) == columns]
        return []

    def role(self, q: int, told: str) -> str:
        """Give the role that a quantity is told to have, if it enters the answer."""
        return told if self._signs[q] != 0 else "subtotal" if q in self._subtotals else "ignored"

    @property
    def equation(self) -> str | None:
        """The signed quantities that enter the answer. None if the answer is not their sum."""
        terms = [(sign, amount) for q, amount in self.chosen(self.relations.quantity) if (sign := self._signs[q])]
        if not terms or None in self._signs.values() or sum(sign * amount for sign, amount in terms) != self.row[1]:
            return None
        return f"{signed_sum([(sign, decimal(amount)) for sign, amount in terms])} = {decimal(self.row[1])}"

    @cached_property
    def _subtotals(self) -> set[int]:
        subtotals = {q for (q,) in self.derived(self.relations.subtotal, 1)}
        return subtotals if subtotals and self.row in self._answers(self._without(subtotals)) else set()

    def _without(self, quantities: set[int]) -> tuple[Fact, ...]:
        relation, value = self.relations.set_aside
        aside = [(relation, (q, value)) for q in sorted(quantities)]
        return (*(fact for fact in self.facts if fact[0] != relation or fact[1][0] not in quantities), *aside)

    @cached_property
    def _signs(self) -> dict[int, int | None]:
        return {q: self._sign(q, amount) for q, amount in self.chosen(self.relations.quantity)}

    def _sign(self, q: int, amount: int) -> int | None:
        """Only the logic knows which way a quantity counts, so nudge it and see how the answer moves."""
        kind, answer = self.row
        told = self.relations.quantity, (q, amount)
        facts = self._without(self._subtotals)  # After a nudge, a subtotal would no longer agree.
        # One direction may lead to a negative answer, which the logic withholds.
        for nudge in 1, -1:
            answers = self._answers(tuple((told[0], (q, amount + nudge)) if fact == told else fact for fact in facts))
            for sign in 0, 1, -1:
                if (kind, answer + sign * nudge) in answers:
                    return sign
        return None

    def _answers(self, facts: tuple[Fact, ...]) -> Sequence[Row]:
        return self.reasoner.derive(facts, self.relations.answer)
