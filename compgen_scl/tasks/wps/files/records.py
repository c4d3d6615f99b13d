"""A record of a file, whatever the file's format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from compgen_scl.errors import InputError


@dataclass(frozen=True)
class Place:
    unit: str
    """What the user counts in: line, row or item."""
    number: int
    sheet: str = ""
    """Only in a workbook with several sheets of problems."""

    def __str__(self) -> str:
        return (f'sheet "{self.sheet}", ' if self.sheet else "") + f"{self.unit} {self.number}"

    @property
    def id(self) -> str:
        return (f"{self.sheet}/" if self.sheet else "") + f"{self.unit}:{self.number}"


@dataclass(frozen=True)
class FileRecord:
    place: Place
    fields: Sequence[tuple[str, Any]]
    """As the file has them, so a name may come twice."""


class PlacedError(InputError):
    """Its message starts with a place, and lacks only the file's name."""

    def __init__(self, place: Place, reason: object) -> None:
        super().__init__(f"{place}: {reason}")


@contextmanager
def at(place: Place) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise PlacedError(place, error) from None
