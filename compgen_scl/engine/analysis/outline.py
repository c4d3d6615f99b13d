"""Tell when two programs that grew from one base differ only in their facts and in the names of their relations.

If a base declares `p1` to `p60` and says no more of them, then adding `p7(a) = p2(a)` makes the same program as adding
`p1(a) = p9(a)`, but for the names. So we go through what was added, and number each relation that the base does not
depend on as it first appears. What is left is the *outline*: programs with equal outlines give the same results for
the same facts, relation by numbered relation.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import fields, replace
from functools import cache
from typing import Any, NamedTuple

from compgen_scl.engine.analysis.program import InlineFact
from compgen_scl.engine.analysis.source import ProgramSource
from compgen_scl.engine.builtins.standard import PREDICATES
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.types import Scalar

_NAMING_A_RELATION = ast.RelationType, ast.FactSet, ast.AggregateRule, ast.Query
_OWN_OUTLINES = {type(None), str, frozenset, Scalar}
_PLAIN_VALUES = {int, float, bool, str}


class Addition(NamedTuple):
    """What a program has that its base has not."""

    outline: Hashable
    relations: list[str]
    """Those that the outline has numbers for, in order."""
    facts: dict[str, list[InlineFact]]


class _HasNoOutline(Exception):
    pass


class Base:
    """A program that others add to."""

    def __init__(self, source: ProgramSource) -> None:
        self.source = source
        mentions = Counter(name for item in source.items for name in set(_strings_in(item)))
        self.blanks = {
            item.name.text: item
            for item in source.items
            if isinstance(item, ast.RelationType) and mentions[item.name.text] == 1 and self._is_blank(item)
        }
        """The declarations of the relations that it says nothing else of."""
        self._fixed_names = (mentions.keys() - self.blanks.keys()) | PREDICATES.keys()

    def _is_blank(self, declaration: ast.RelationType) -> bool:
        name, source = declaration.name.text, self.source
        is_plain = not declaration.attributes and not any(column.adornment for column in declaration.columns)
        return is_plain and name not in source.inputs and name not in PREDICATES and source.relations[name] is not None

    def addition(self, source: ProgramSource) -> Addition | None:
        """None if the source has foreign code, or adds more than rules, facts, queries and the types of relations."""
        base, numbers = self.source, dict[str, int]()
        if source.functions or source.predicates:
            return None

        def numbered(relation: str) -> str | int:
            return relation if relation in self._fixed_names else numbers.setdefault(relation, len(numbers))

        def outline(part: Any) -> object:
            if type(part) in _OWN_OUTLINES:
                return part
            if isinstance(part, tuple):
                return tuple([outline(member) for member in part]) if part else ()
            if isinstance(part, ast.Variable) and not part.annotation:
                return part.name
            if isinstance(part, ast.Atom):
                return ast.Atom, numbered(part.relation), outline(part.type_arguments), outline(part.operands)
            if isinstance(part, _NAMING_A_RELATION):
                return type(part), numbered(part.name.text), *map(outline, _parts(part)[1:])
            if isinstance(part, ast.Node) and not isinstance(part, ast.Attribute):
                return type(part), *map(outline, _parts(part))
            if isinstance(part, int | float):
                return type(part), repr(part)  # 1, 1.0 and true are equal, and so are 0.0 and -0.0.
            raise _HasNoOutline

        items = source.items[len(base.items) :]
        if not all(isinstance(item, (ast.Rule, *_NAMING_A_RELATION)) and not _has_pattern(item) for item in items):
            return None
        try:
            of_items = outline(items)
            of_inputs = tuple(
                (numbered(name), name in source.certain, None if source.relations[name] else _kinds(example))
                for name, example in source.inputs.items()
            )
        except (_HasNoOutline, RecursionError):
            return None
        of_blanks = tuple(name in self.blanks and base.relations[name] for name in numbers)
        facts = {
            name: given.since(base.facts.get(name))
            for name, given in source.facts.items()
            if given is not base.facts.get(name)
        }
        return Addition((of_items, of_inputs, of_blanks), list(numbers), facts)

    def without_facts(self, source: ProgramSource, addition: Addition) -> ProgramSource:
        """The source without its added facts, and with just the declarations that its outline stands for."""
        blanks = set(self.blanks.values())
        own = [item for item in self.source.items if item not in blanks]
        used = [self.blanks[name] for name in addition.relations if name in self.blanks]
        return replace(source, items=(*own, *used, *source.items[len(self.source.items) :]), facts=self.source.facts)


def _has_pattern(item: ast.Item) -> bool:
    """`query path(0, _)` makes a relation whose name holds that of another."""
    return isinstance(item, ast.Query) and item.atom is not None


def _kinds(example: tuple[Any, ...] | None) -> Hashable:
    """All that an example row tells of the types of a relation that is not declared."""
    kinds = tuple(map(type, example or ()))
    if not _PLAIN_VALUES.issuperset(kinds):
        raise _HasNoOutline
    return kinds


def _parts(node: Any) -> list[Any]:
    return [getattr(node, name) for name in _part_names(node.__class__)]


@cache
def _part_names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if field.name != "span"]


def _strings_in(part: Any) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, tuple | ast.Node) and not isinstance(part, ast.Literal):
        for inner in part if isinstance(part, tuple) else _parts(part):
            yield from _strings_in(inner)
