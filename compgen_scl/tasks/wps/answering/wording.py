"""Clauses and sums, written out for a person."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from compgen_scl.tasks.wps.problems import SCALE

_NEEDLESS_SPACE = re.compile(r" (?='\w|n't\b|[,?](?!\S))|(?<=[$£€]) ")


def written(words: Iterable[str]) -> str:
    return _NEEDLESS_SPACE.sub("", " ".join(words))


def signed_sum(terms: Sequence[tuple[int, str]]) -> str:
    """Write signed terms in the order told, except that one which is added comes first."""
    first = next((i for i, (sign, _) in enumerate(terms) if sign > 0), 0)
    ordered = [terms[first], *terms[:first], *terms[first + 1 :]]
    return " ".join(f"{'+' if sign > 0 else '-'} {term}" for sign, term in ordered).removeprefix("+ ")


def decimal(amount: int) -> str:
    """Write a fixed-point amount."""
    return f"{(Decimal(amount) / SCALE).normalize():f}"
