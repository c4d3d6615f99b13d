"""A program together with all that it imports, so that it depends on no other file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from compgen_scl.engine.analysis.compiler import compile_program
from compgen_scl.engine.analysis.imports import imported_file
from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.analysis.source import ProgramSource
from compgen_scl.engine.syntax.files import read_text
from compgen_scl.engine.syntax.parser import parse
from compgen_scl.engine.syntax.tree import Import, Item, RelationType
from compgen_scl.engine.values.errors import Source, Span, new_error, within_python_depth
from compgen_scl.engine.values.limits import Limits
from compgen_scl.reasoning import kept_program
from compgen_scl.reasoning.migration import migrated


@dataclass(frozen=True)
class Bundle:
    path: Path
    text: str
    """The source, with each import replaced by the file that it names."""
    items: tuple[Item, ...]
    """The same, parsed. Each item still points into its own file, and so do the errors about it."""
    stored_text: str | None = None
    """For a run's program in an earlier format, the text before it was migrated."""

    def __str__(self) -> str:
        return str(self.path)

    @cached_property
    def program(self) -> Program:
        program = compile_program(ProgramSource(Limits()).with_items(self.items))
        program.pending_warnings.issue()
        return program


@within_python_depth()
def bundle(path: Path) -> Bundle:
    items: list[Item] = []
    seen: set[Path] = set()

    def expand(file: Path, asked_at: Span | None) -> Iterator[str]:
        source = _read(file, asked_at)
        if file.resolve() in seen:
            return
        seen.add(file.resolve())
        copied = 0
        for item in _parse(source):
            if isinstance(item, Import):
                yield source.text[copied : _start_of(item)]
                yield f"// Start of {item.path!a}\n"
                yield from expand(imported_file(item), item.span)
                yield f"\n// End of {item.path!a}\n"
                copied = item.span.end
            else:
                items.append(item)
        yield source.text[copied:]

    text = kept_program.without_header("".join(expand(path, None)))
    if len(text) > Limits().source:
        raise new_error(f"{path} and its imports are over {Limits().source:,} characters long", "Shorten them.")
    stored = read_text(path, None)
    is_migrated = kept_program.format_of(path, stored) < kept_program.FORMAT
    return Bundle(path, text, tuple(_without_repeats(items)), stored if is_migrated else None)


def _without_repeats(items: Iterable[Item]) -> Iterator[Item]:
    """Files may declare a relation alike. Once they are one text, as in a run's copy, the engine would refuse that."""
    declared = set()
    for item in items:
        if not isinstance(item, RelationType) or item.attributes or item.signature not in declared:
            yield item
        if isinstance(item, RelationType):
            declared.add(item.signature)


@within_python_depth()
def check_self_contained(path: Path) -> None:
    """Refuse a program that would read any other file, without touching that file."""
    hint = "A run folder may come from anyone, so its program must stand alone. Restore the file, or train again."
    if path.is_symlink():
        raise new_error(f"{path} is a link to another file", hint)
    for item in _parse(_read(path, None)):
        if isinstance(item, Import):
            raise new_error("a run's program cannot import", hint, item.span)


def _read(path: Path, asked_at: Span | None) -> Source:
    source = Source(str(path), read_text(path, asked_at), path.absolute().parent)
    if kept_program.format_of(path, source.text) < kept_program.FORMAT:
        return replace(source, text=migrated(source))
    return source


def _parse(source: Source) -> list[Item]:
    items = parse(source, Limits())
    for attribute in (attribute for item in items for attribute in getattr(item, "attributes", ())):
        if attribute.name.text == "file":
            hint = "Write the facts in the program, as in `rel name = {(1, 2), (3, 4)}`."
            raise new_error("a run keeps its whole program, so that cannot use `@file`", hint, attribute.name.span)
    return items


def _start_of(statement: Import) -> int:
    """An import's span is that of its path alone."""
    before = statement.span.source.text[: statement.span.start].rstrip()
    if not before.endswith("import"):
        raise new_error("a comment divides this import", "Move the comment.", statement.span)
    return len(before) - len("import")
