"""Read a program's files, each once, with every import before the file that asks for it."""

from __future__ import annotations

import os
from pathlib import Path

from compgen_scl._shipped import PROGRAMS
from compgen_scl.engine.syntax.files import read_text
from compgen_scl.engine.syntax.parser import parse
from compgen_scl.engine.syntax.tree import Import, Item
from compgen_scl.engine.values.errors import Source, Span
from compgen_scl.engine.values.limits import Limits


def imported_file(statement: Import) -> Path:
    """An import names a file beside the one that asks for it or, failing that, a shipped program."""
    source = statement.span.source
    beside = source.folder / statement.path
    # A file that imports its own name is extending the shipped program of that name.
    if statement.path != Path(source.name).name and os.path.exists(beside):  # noqa: PTH110
        return beside
    shipped = (path for path in PROGRAMS.rglob("*.scl") if path.relative_to(PROGRAMS).as_posix() == statement.path)
    return next(shipped, beside)


def load(origin: Source | Path, loaded: set[Path], limits: Limits) -> list[Item]:
    """Files in `loaded` are skipped. Those read here join it, unless there is an error."""
    seen = set(loaded)

    def read(path: Path, span: Span | None) -> list[Item]:
        source = Source(str(path), read_text(path, span), path.absolute().parent)
        if path.resolve() in seen:
            return []
        seen.add(path.resolve())
        return parse(source, limits)

    pending = (read(origin, None) if isinstance(origin, Path) else parse(origin, limits))[::-1]
    items: list[Item] = []
    while pending:
        item = pending.pop()
        if isinstance(item, Import):
            pending += read(imported_file(item), item.span)[::-1]
        else:
            items.append(item)
    loaded |= seen
    return items
