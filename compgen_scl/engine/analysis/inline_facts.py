"""The facts that are part of a program. Those from files stay in columns, since a million objects are slow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any, Self

from compgen_scl.engine.analysis.program import InlineFact, checked_row
from compgen_scl.engine.values.arrays import Array, is_tensor
from compgen_scl.engine.values.errors import Span
from compgen_scl.engine.values.types import Scalar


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

    def __iter__(self) -> Iterator[InlineFact]:
        rows = zip(*(column.tolist() for column in self.columns), strict=True) if self.columns else [()] * len(self)
        return map(
            InlineFact, rows, repeat(None) if self.tags is None else self.tags.tolist(), repeat(None), repeat(self.span)
        )


class FactList(list[InlineFact]):
    """A list of facts that no longer changes, so its columns are worked out only once."""

    @cached_property
    def columns(self) -> list[tuple[Any, ...]]:
        return list(zip(*(fact.row for fact in self), strict=True))

    @cached_property
    def has_tags(self) -> bool:
        return any(fact.tag is not None for fact in self)


class GivenFacts:
    """The facts of one call of `add_facts`, chained to those that the relation had before."""

    def __init__(self, relation: str, facts: Sequence[InlineFact], earlier: GivenFacts | None) -> None:
        self._relation, self.facts, self.earlier = relation, facts, earlier
        self.tensor_tags = [fact.tag for fact in facts if fact.tag is not None and is_tensor(fact.tag)]
        self._checked: dict[tuple[Scalar, ...], FactList] = {}

    def in_order(self) -> list[GivenFacts]:
        """All of the chain, oldest first."""
        parts = [self]
        while earlier := parts[-1].earlier:
            parts.append(earlier)
        return parts[::-1]

    def since(self, earlier: GivenFacts | None) -> list[InlineFact]:
        """The facts that were added after an earlier part of the chain."""
        parts = self.in_order()
        return [fact for part in parts[parts.index(earlier) + 1 if earlier else 0 :] for fact in part.facts]

    def checked(self, types: tuple[Scalar, ...], parse_entity: Callable[[str], int]) -> FactList:
        """This call's facts, with each value as its column's type has it."""
        if types in self._checked:
            return self._checked[types]
        facts = FactList(
            InlineFact(checked_row(self._relation, types, row, parse_entity), tag, group)
            for row, tag, group, _ in self.facts
        )
        return facts if Scalar.Entity in types else self._checked.setdefault(types, facts)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle would follow a long chain by recursion."""
        return GivenFacts, (self._relation, [fact for part in self.in_order() for fact in part.facts], None)


class InlineFacts:
    """Lists of facts and the columns of files, one after another."""

    def __init__(self) -> None:
        self.parts: list[FactList | FactColumns] = []

    def __iadd__(self, facts: Iterable[InlineFact]) -> Self:
        self.parts.append(facts if isinstance(facts, FactList | FactColumns) else FactList(facts))
        return self

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __iter__(self) -> Iterator[InlineFact]:
        return chain.from_iterable(self.parts)

    def __contains__(self, fact: object) -> bool:
        return any(fact == own for own in self)


def column_of(facts: Iterable[InlineFact], place: int) -> list[Any]:
    """Each fact's value in one column."""
    values: list[Any] = []
    for part in filter(None, _parts(facts)):
        values += part.columns[place].tolist() if isinstance(part, FactColumns) else part.columns[place]
    return values


def has_tags(facts: Iterable[InlineFact]) -> bool:
    return any(part.tags is not None if isinstance(part, FactColumns) else part.has_tags for part in _parts(facts))


def _parts(facts: Iterable[InlineFact]) -> Sequence[FactList | FactColumns]:
    return facts.parts if isinstance(facts, InlineFacts) else [FactList(facts)]
