"""What a program says about a file of facts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class CSVFileOptions:
    """Upstream's names, and its spelling of the delimiter. What is left as None is told from the file."""

    path: str | Path
    deliminator: str | None = None
    has_header: bool | None = None
    has_probability: bool = False
    """Whether the first column is each row's tag."""
    fields: Sequence[str] | None = None
    """The columns to read, by their names in the header."""
    keys: str | Sequence[str] | None = None
    """If given, each other cell is a fact of its own: `(keys..., its column's name, the cell)`."""
    has_comments: bool | None = None
    """Whether the lines that start with `#` are comments."""

    def with_deliminator(self, deliminator: str) -> CSVFileOptions:
        """Give a copy with another character between cells."""
        return replace(self, deliminator=deliminator)

    def with_fields(self, fields: Sequence[str] | None) -> CSVFileOptions:
        """Give a copy that reads other columns."""
        return replace(self, fields=fields)

    def with_keys(self, keys: str | Sequence[str] | None) -> CSVFileOptions:
        """Give a copy with other key columns."""
        return replace(self, keys=keys)

    @property
    def key_names(self) -> Sequence[str]:
        """The names of the key columns, as a sequence."""
        return [self.keys] if isinstance(self.keys, str) else self.keys or []


class BadLine(Exception):
    """Raised where the file's name and the program's span are not at hand."""

    def __init__(self, line: int, problem: str, hint: str) -> None:
        super().__init__(line, problem, hint)
