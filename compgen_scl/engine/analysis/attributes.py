"""Read the attributes that a program may carry: `@demand`, `@file` and `@hidden`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from compgen_scl.engine.errors import Span, fault, unsupported
from compgen_scl.engine.foreign.files import CSVFileOptions
from compgen_scl.engine.syntax import tree as ast

_FILE_OPTIONS = {"deliminator": str, "has_header": bool, "header": bool, "has_probability": bool, "fields": list}


@dataclass
class Attributes:
    patterns: dict[str, tuple[bool, ...]] = field(default_factory=dict)
    files: list[tuple[str, CSVFileOptions, Span]] = field(default_factory=list)
    hidden: set[str] = field(default_factory=set)


def read_attributes(items: Sequence[ast.Item]) -> Attributes:
    found = Attributes()
    for item in items:
        if isinstance(item, ast.RelationType) and any(column.bound for column in item.columns):
            found.patterns[item.name.text] = tuple(column.bound for column in item.columns)
    for relation, arity, attribute in _attached(items):
        name = attribute.name
        if name.text == "demand":
            found.patterns[relation] = _pattern(attribute, arity)
        elif name.text == "file":
            found.files.append((relation, _file(attribute), name.span))
        elif name.text == "hidden":
            found.hidden.add(relation)
        else:
            remedy = "Remove it: the attributes here are `@demand`, `@file` and `@hidden`."
            raise unsupported(f"plugins and their attributes (`@{name.text}`)", remedy, name.span)
    return found


def _attached(items: Sequence[ast.Item]) -> Iterator[tuple[str, int, ast.Attribute]]:
    for item in items:
        if isinstance(item, ast.RelationType):
            yield from ((item.name.text, len(item.columns), attribute) for attribute in item.attributes)
        elif isinstance(item, ast.Rule):
            head = item.heads[0]
            yield from ((head.relation, len(head.operands), attribute) for attribute in item.attributes)
        elif isinstance(item, ast.FactSet | ast.AggregateRule):
            if name := next((each.name for each in item.attributes if each.name.text != "hidden"), None):
                raise unsupported(f"`@{name.text}` here", "Put it before the relation's type.", name.span)
            yield from ((item.name.text, 0, attribute) for attribute in item.attributes)


def _pattern(attribute: ast.Attribute, arity: int) -> tuple[bool, ...]:
    match attribute.arguments:
        case [str() as pattern] if len(pattern) == arity and set(pattern) <= set("bf"):
            return tuple(letter == "b" for letter in pattern)
    remedy = f'Give `b` (bound) or `f` (free) for each of the {arity} columns, as in "bf".'
    raise fault("this is not a demand pattern", remedy, attribute.name.span)


def _file(attribute: ast.Attribute) -> CSVFileOptions:
    span, options = attribute.name.span, dict(attribute.options)
    for option, value in options.items():
        if not isinstance(value, _FILE_OPTIONS.get(option, ())):
            remedy = 'Its options are `deliminator=";"`, `has_header=true`, `has_probability=true` and `fields=[...]`.'
            raise unsupported(f"`{option}={value!r}` in `@file`", remedy, span)
    if "header" in options:
        options["has_header"] = options.pop("header")
    match attribute.arguments:
        case [str() as path]:
            return CSVFileOptions(span.source.folder / path, **options)
    raise fault("`@file` takes one path", 'Write `@file("facts.csv")`.', span)
