"""Write out a proof of `operations.scl`, as in "(9 - 2) * 6 = 42"."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from compgen_scl.engine import Fact, Module, Row
from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.answering.wording import decimal, signed_sum
from compgen_scl.tasks.wps.problems import SCALE
from compgen_scl.tasks.wps.story_reader.operations import OperationOutcome

_FORMS = {
    "product": "{left} * {right}",
    "chain of rates": "{left} * {right}",
    "sharing": "{left} / {right}",
    "grouping": "{left} / {right}",
    "difference": "{left} - {right}",
    "reversed difference": "{right} - {left}",
    "both, by a gap": "{left} + {other}",
    "both, by a multiple": "{left} + {left} * {right}",
    "both, by a fraction": "{left} + {left} / {right}",
}


class _OperandTerm(NamedTuple):
    position: int
    sign: int
    amount: int
    """In fixed point, and times the sign."""

    @property
    def written(self) -> str:
        return decimal(self.sign * self.amount)


def operation_working(
    reasoner: Module, outcome: OperationOutcome, facts: tuple[Fact, ...]
) -> tuple[str | None, dict[int, str]]:
    """Give the equation, and the role of each number by its position. `facts` are those of one proof."""
    operation = outcome.operation.removeprefix("reversed ")
    roles = {row[0]: "used" for relation, row in facts if relation == "value"}
    roles |= {row[0]: "ignored" for relation, row in facts if relation == "side" and row[1] == 0}

    def derived(relation: str, columns: int) -> list[Row]:
        """A user's program need not have the inner relations of the shipped one, so this may be empty."""
        with suppress(InputError):
            return [row for row in reasoner.derive(facts, relation) if len(row) == columns and operation in row[:2]]
        return []

    extra, left, right = (
        [_OperandTerm(at, int(sign), round(amount * SCALE)) for at, _, sign, amount in derived(relation, 4)]
        for relation in ("extra_term", "left_term", "right_term")
    )
    for _, *kinds in derived("signature", 4):
        for kind, terms in zip(kinds, (extra, left, right), strict=True):
            roles |= {term.position: "holds" if kind == "plain" else kind for term in terms}
    nets = derived("signed_outcome", 5) if extra else []
    if not (left and right and outcome.operation in _FORMS) or (extra and not nets):
        return None, roles

    factors = [[term] for term in left] if operation == "chain of rates" else [left]
    written = _FORMS[outcome.operation].format(
        left=" * ".join(map(_operand, factors)), right=_operand(right), other=_operand(left + right)
    )
    if extra:
        *_, direction, net = nets[0]
        turn = -1 if net < 0 else 1
        written = signed_sum([(turn * int(direction), written), *((turn * term.sign, term.written) for term in extra)])
    return f"{written} = {decimal(round(outcome.amount * SCALE))}", roles


def _operand(terms: Sequence[_OperandTerm]) -> str:
    """Write a balance the way round that comes out positive."""
    turn = -1 if sum(term.amount for term in terms) < 0 else 1
    written = signed_sum([(turn * term.sign, term.written) for term in terms])
    return f"({written})" if len(terms) > 1 else written
