"""The engine's one error type, and how it points at the user's source."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from compgen_scl.errors import InputError

_EXCERPT_WIDTH = 120


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False)
    folder: Path = Path()
    """Where the imports and CSV files that it names are looked for."""


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def location(self) -> str:
        text = self.source.text
        line = text.count("\n", 0, self.start) + 1
        column = self.start - text.rfind("\n", 0, self.start)
        return f"{self.source.name}:{line}:{column}"

    def excerpt(self) -> str:
        text = self.source.text
        number = str(text.count("\n", 0, self.start) + 1)
        first = max(text.rfind("\n", 0, self.start) + 1, self.start - _EXCERPT_WIDTH * 2 // 3)
        line = text[first : first + _EXCERPT_WIDTH].split("\n")[0].rstrip()
        line = "".join(character if character.isprintable() else " " for character in line)
        indent = self.start - first
        carets = "^" * max(1, min(self.end - self.start, len(line) - indent))
        return f"  {number} | {line}\n  {' ' * len(number)} | {' ' * indent}{carets}"


class ScallopError(InputError):
    """A program, or what was passed to it, is at fault."""


class ScallopWarning(UserWarning):
    """A program runs, but probably does not mean what it says."""


def _message(problem: str, hint: str, span: Span | None) -> str:
    return f"{problem}. {hint}" if span is None else f"{span.location}: {problem}\n{span.excerpt()}\n  {hint}"


def new_error(problem: str, hint: str, span: Span | None = None) -> ScallopError:
    return ScallopError(_message(problem, hint, span))


def warning(problem: str, hint: str, span: Span | None = None) -> ScallopWarning:
    return ScallopWarning(_message(problem, hint, span))


def nearest(name: object, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(str(name), sorted(known), n=1)), None)


def unknown(kind: str, name: object, known: Iterable[str], span: Span | None = None, hint: str = "") -> ScallopError:
    """Report a name that means nothing here, with the nearest one that does."""
    names = sorted(candidate for candidate in known if candidate.isidentifier())
    if meant := nearest(name, names):
        hint = f"Did you mean `{meant}`?"
    return new_error(f"unknown {kind} `{name}`", hint or f"Choose from: {', '.join(names) or '(none)'}.", span)


def unsupported(feature: str, hint: str, span: Span | None = None) -> ScallopError:
    return new_error(f"this engine does not support {feature}", hint, span)


@contextmanager
def within_python_depth() -> Iterator[None]:
    """The limit on nesting may be raised past what Python's own stack allows."""
    try:
        yield
    except RecursionError:
        raise new_error("this program is nested too deeply for Python", "Split its longest formulas.") from None
