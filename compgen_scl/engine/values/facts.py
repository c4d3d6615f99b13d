"""What goes into a batched evaluation, and what comes out of it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from compgen_scl.engine.values.errors import new_error

Row = tuple[Any, ...]
"""The values of one row of a relation, as plain Python values."""
Fact = tuple[str, Row]
"""A relation's name and one of its rows."""


def as_row(value: Any) -> Row:
    """A bare value is a row of one column."""
    return value if isinstance(value, tuple) else tuple(value) if isinstance(value, list) else (value,)


class Sample(NamedTuple):
    """The facts that could hold in one sample, each as a relation's name and a row.

    It holds no probability. A module knows a sample again by its identity, so make it once and pass it each epoch.
    """

    certain: tuple[Fact, ...] = ()
    uncertain: tuple[Fact, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()
    """Exclusive groups, as positions in `uncertain`."""


@dataclass(frozen=True)
class FactBatch:
    """The input of `Module.infer`: some samples, and all their probabilities in one tensor."""

    samples: Sequence[Sample]
    probabilities: Any
    """(facts,): one for each uncertain fact, sample after sample."""
    facts_vary: bool = True
    """Whether other samples will follow. If not, `auto` may take longer to find an exact answer."""


@dataclass(frozen=True)
class Inference:
    """One relation's rows in each sample of a batch."""

    rows: Sequence[Sequence[Row]]
    probabilities: Any
    """(samples, most rows): column j belongs to `rows[sample][j]`, and is 0 past a sample's last row."""


def columns_of(rows: Sequence[Row], width: int) -> list[list[Any]]:
    """`zip(*rows)` would make an object for each row, which soon sets off a full garbage collection."""
    return [list(map(operator.itemgetter(place), rows)) for place in range(width)]


def tagged_row(relation: str, element: Any) -> tuple[Any, Row]:
    if not isinstance(element, tuple | list) or len(element) != 2:
        hint = "Give each as `(tag, row)`, or mark the relation as non-probabilistic."
        raise new_error(f"{element!r:.100} is not a tagged fact of `{relation}`", hint)
    return element[0], as_row(element[1])


def exclusive_groups(relation: str, groups: Any, facts: int) -> tuple[tuple[int, ...], ...]:
    """Check the `disjunctions` of one sample."""
    try:
        checked = tuple(tuple(map(operator.index, group)) for group in groups or ())
    except TypeError:
        hint = "Give a list of positions for each group, as in [[0, 1], [2, 3]]."
        raise new_error(f"{groups!r:.100} is not a list of exclusive groups of `{relation}`", hint) from None
    members = [position for group in checked for position in group]
    if members and (min(members) < 0 or max(members) >= facts or len(set(members)) < len(members)):
        problem = f"an exclusive group of `{relation}` names a missing fact, or one twice"
        raise new_error(problem, f"List each position from 0 to {facts - 1} at most once.")
    return checked
