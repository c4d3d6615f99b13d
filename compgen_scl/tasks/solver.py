"""How a task takes the input of `solve`, and shows its result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

Show = Callable[[Iterable[str]], None]
"""Takes lines for a person to read, as soon as they are known."""


class Reply(NamedTuple):
    values: dict[str, Any]
    """The result, as JSON."""
    error: str | None = None
    """What was wrong with some of the input."""
    declined: bool = False
    """Whether the input was a single problem or picture, and the run was not sure enough to answer it."""


class Solver(ABC):
    """Loading a run takes seconds, so a solver is made first, and refuses bad input then."""

    flags: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The constructor's further keywords, each with the options of its flag in argparse's terms."""

    @abstractmethod
    def __init__(self, run: Path, source: str) -> None: ...

    @abstractmethod
    def solve(self, task: Any, show: Show) -> Reply: ...


def as_json(result: Any) -> Any:
    """Give the fields that a dataclass's `repr` shows, and whether it has doubts."""
    if isinstance(result, tuple):
        return [as_json(each) for each in result]
    if not is_dataclass(result):
        return result
    values = {field.name: as_json(getattr(result, field.name)) for field in fields(result) if field.repr}
    return values | ({"doubtful": bool(values["doubts"])} if "doubts" in values else {})
