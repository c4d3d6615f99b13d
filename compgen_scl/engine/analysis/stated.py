"""A relation's stated facts. Those from files stay in columns, since a million `Stated` objects are slow and large."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, Self

from compgen_scl.engine.analysis.program import Stated
from compgen_scl.engine.compiled import Array
from compgen_scl.engine.errors import Span


@dataclass(frozen=True, eq=False)
class FactColumns:
    """The facts of one file."""

    columns: Sequence[Array]
    """A (facts,) array for each of the relation's columns."""
    tags: Array | None
    """(facts,), if the file has probabilities."""
    span: Span

    def __len__(self) -> int:
        return len(self.tags) if self.tags is not None else len(self.columns[0]) if self.columns else 0

    def __iter__(self) -> Iterator[Stated]:
        rows = zip(*(column.tolist() for column in self.columns), strict=True) if self.columns else [()] * len(self)
        return map(
            Stated, rows, repeat(None) if self.tags is None else self.tags.tolist(), repeat(None), repeat(self.span)
        )


class StatedFacts:
    """Lists of facts and the columns of files, one after another."""

    def __init__(self) -> None:
        self.parts: list[Sequence[Stated] | FactColumns] = []

    def __iadd__(self, facts: Iterable[Stated]) -> Self:
        self.parts.append(facts if isinstance(facts, FactColumns) else list(facts))
        return self

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __iter__(self) -> Iterator[Stated]:
        return chain.from_iterable(self.parts)

    def __contains__(self, fact: object) -> bool:
        return any(fact == own for own in self)


def column_of(facts: Iterable[Stated], place: int) -> list[Any]:
    """Each fact's value in one column."""
    values: list[Any] = []
    for part in _parts(facts):
        values += part.columns[place].tolist() if isinstance(part, FactColumns) else [fact.row[place] for fact in part]
    return values


def has_tags(facts: Iterable[Stated]) -> bool:
    return any(
        part.tags is not None if isinstance(part, FactColumns) else any(fact.tag is not None for fact in part)
        for part in _parts(facts)
    )


def _parts(facts: Iterable[Stated]) -> Sequence[Iterable[Stated]]:
    return facts.parts if isinstance(facts, StatedFacts) else [facts]
