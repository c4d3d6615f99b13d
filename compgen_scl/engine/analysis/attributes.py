"""Read the attributes that are part of the language."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compgen_scl.engine.builtins.fact_files.options import CSVFileOptions
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.errors import Span, new_error, unknown, unsupported

_HINTS = {"scheduler", "storage", "no_temp_relation"}
"""These tune upstream's evaluation, and change no result."""
_BUILT_IN = {"demand", "file", "goal", "hidden", *_HINTS}
_FILE_OPTIONS: dict[str, type | tuple[type, ...]] = {"deliminator": str, "fields": list, "keys": (str, list)}
_FILE_OPTIONS |= dict.fromkeys(["has_header", "header", "has_probability", "has_comments"], bool)


@dataclass
class Attributes:
    patterns: dict[str, tuple[bool, ...]] = field(default_factory=dict)
    files: list[tuple[str, CSVFileOptions, Span]] = field(default_factory=list)
    hidden: set[str] = field(default_factory=set)
    goal: str | None = None


def read_attributes(items: Sequence[ast.Item]) -> Attributes:
    found = Attributes()
    for item in items:
        if isinstance(item, ast.RelationType) and any(column.bound for column in item.columns):
            found.patterns[item.name.text] = tuple(column.bound for column in item.columns)
    for relation, arity, attribute in _attached(items):
        name = attribute.name
        if name.text == "hidden":
            found.hidden.add(relation)
        elif name.text == "scheduler" and "beam" in attribute.arguments:
            raise unsupported("the beam scheduler", "Choose rows with `top<k>` outside the recursion.", name.span)
        elif name.text in _HINTS:
            continue
        elif arity is None:
            raise unsupported(f"`@{name.text}` here", "Put it before the relation's type.", name.span)
        elif name.text == "demand":
            found.patterns[relation] = _pattern(attribute, arity)
        elif name.text == "file":
            found.files.append((relation, _file(attribute), name.span))
        elif arity:
            raise new_error(f"the goal `{relation}` has columns", "Mark a relation such as `done()`.", name.span)
        elif found.goal not in (None, relation):
            raise new_error(f"`{found.goal}` is the goal already", "Join the two with `or` or `and`.", name.span)
        else:
            found.goal = relation
    return found


def _attached(items: Sequence[ast.Item]) -> Iterator[tuple[str, int | None, ast.Attribute]]:
    """Each attribute with its relation and, if the statement shows it, that relation's arity."""
    for item in items:
        for attribute in item.attributes if isinstance(item, ast.Attributed) else ():
            if (name := attribute.name).text not in _BUILT_IN:
                hint = "If a plugin defines it, load that before the program."
                raise unknown("attribute", name.text, _BUILT_IN, name.span, hint)
            if isinstance(item, ast.RelationType):
                yield item.name.text, len(item.columns), attribute
            elif isinstance(item, ast.Rule):
                yield item.heads[0].relation, len(item.heads[0].operands), attribute
            elif isinstance(item, ast.FactSet | ast.AggregateRule | ast.FunctionType):
                yield item.name.text, None, attribute


def _pattern(attribute: ast.Attribute, arity: int) -> tuple[bool, ...]:
    match attribute.arguments:
        case [str() as pattern] if len(pattern) == arity and set(pattern) <= set("bf"):
            return tuple(letter == "b" for letter in pattern)
    hint = f'Give `b` (bound) or `f` (free) for each of the {arity} columns, as in "bf".'
    raise new_error("this is not a demand pattern", hint, attribute.name.span)


def _file(attribute: ast.Attribute) -> CSVFileOptions:
    span, options = attribute.name.span, dict(attribute.options)
    for option, value in options.items():
        if not isinstance(value, _FILE_OPTIONS.get(option, ())):
            hint = 'It takes `deliminator=";"`, `fields=[...]`, `keys=[...]`, '
            hint += "and true or false for `has_header`, `has_probability` and `has_comments`."
            raise unsupported(f"`{option}={value!r}` in `@file`", hint, span)
    if "header" in options:
        options["has_header"] = options.pop("header")
    match attribute.arguments:
        case [str() as path]:
            # Upstream looks only in the working directory.
            places = [span.source.folder / path, Path.cwd() / path]
            return CSVFileOptions(next(filter(os.path.exists, places), places[0]), **options)
    raise new_error("`@file` takes one path", 'Write `@file("facts.csv")`.', span)
