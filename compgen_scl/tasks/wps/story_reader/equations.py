"""Write out a proof of `operations.scl`, as in "(9 - 2) * 6 = 42"."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from compgen_scl.engine import Fact, Module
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
    """In fixed point, and without the sign."""


def operation_working(
    reasoner: Module, outcome: OperationOutcome, facts: tuple[Fact, ...]
) -> tuple[str | None, dict[int, str]]:
    """Give the equation, and the role of each number by its position. `facts` are those of one proof."""
    amounts = {row[0]: round(row[1] * SCALE) for relation, row in facts if relation == "value"}
    signs = {row[0]: int(row[1]) for relation, row in facts if relation == "side"}
    roles = {position: "ignored" if signs.get(position) == 0 else "used" for position in amounts}
    operation = outcome.operation.removeprefix("reversed ")
    signatures = {}
    with suppress(InputError):  # A user's program need not have the inner relations of the shipped one.
        signatures = {row[0]: row[1:] for row in reasoner.derive(facts, "signature") if len(row) == 4}
    if operation not in signatures.keys() & _FORMS.keys():
        return None, roles

    measures = {row for relation, row in facts if relation == "measures"}
    extra, left, right = (
        [_OperandTerm(at, signs[at], amounts[at]) for at in sorted(amounts) if signs.get(at) and (at, kind) in measures]
        for kind in signatures[operation]
    )
    for kind, terms in zip(signatures[operation], (extra, left, right), strict=True):
        roles |= {term.position: "holds" if kind == "plain" else kind for term in terms}
    if not (left and right):
        return None, roles
    factors = [[term] for term in left] if operation == "chain of rates" else [left]
    written = _FORMS[outcome.operation].format(
        left=" * ".join(map(_operand, factors)), right=_operand(right), other=_operand(left + right)
    )
    if extra:
        sizes = [abs(sum(term.sign * term.amount for term in terms)) for terms in (*factors, right)]
        size = sizes[0] / sizes[1] * SCALE if outcome.divides else math.prod(sizes) / SCALE ** (len(sizes) - 1)
        direction = min(left + right).sign
        turn = -1 if direction * size + sum(term.sign * term.amount for term in extra) < 0 else 1
        written = signed_sum(
            [(turn * direction, written), *((turn * term.sign, decimal(term.amount)) for term in extra)]
        )
    return f"{written} = {decimal(round(outcome.amount * SCALE))}", roles


def _operand(terms: Sequence[_OperandTerm]) -> str:
    """Write a balance the way round that comes out positive."""
    turn = -1 if sum(term.sign * term.amount for term in terms) < 0 else 1
    written = signed_sum([(turn * term.sign, decimal(term.amount)) for term in terms])
    return f"({written})" if len(terms) > 1 else written
