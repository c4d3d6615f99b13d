"""All that has been added to a context. It is checked as a whole only when it is compiled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from compgen_scl.engine.analysis.program import FixedTag, Stated, checked_row
from compgen_scl.engine.errors import unknown
from compgen_scl.engine.facts import Row
from compgen_scl.engine.foreign.attributes import ForeignAttributeProcessor
from compgen_scl.engine.foreign.interface import Foreign, ForeignFunction, ForeignPredicate
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values import SCALARS, Scalar


@dataclass
class Draft:
    limits: Limits
    items: list[ast.Item] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)
    tables: dict[Path, str] = field(default_factory=dict)
    """The text of each CSV file as it was first read, so that a copy has the same facts."""
    relations: dict[str, tuple[Scalar, ...] | None] = field(default_factory=dict)
    """Every relation that the items name, with its types where a declaration spells them out."""
    facts: dict[str, list[Stated]] = field(default_factory=dict)
    inputs: dict[str, Row | None] = field(default_factory=dict)
    """Relations that Python feeds, with a row of each if one is known. They need no `type`."""
    functions: dict[str, ForeignFunction] = field(default_factory=dict)
    predicates: dict[str, ForeignPredicate] = field(default_factory=dict)
    attributes: dict[str, ForeignAttributeProcessor] = field(default_factory=dict)

    def copy(self) -> Draft:
        other = Draft(**{name: copy(value) for name, value in vars(self).items()})
        other.facts = {relation: list(facts) for relation, facts in self.facts.items()}
        return other

    def add(self, items: Iterable[ast.Item]) -> None:
        kept, made = self._apply_attributes(items)
        self.functions |= {each.name: each for each in made if isinstance(each, ForeignFunction)}
        self.predicates |= {each.name: each for each in made if isinstance(each, ForeignPredicate)}
        for item in kept:
            self.items.append(item)
            for relation in _relations_in(item):
                self.relations.setdefault(relation, None)
            if isinstance(item, ast.RelationType) and all(column.type.text in SCALARS for column in item.columns):
                self.relations[item.name.text] = tuple(SCALARS[column.type.text] for column in item.columns)

    def _apply_attributes(self, items: Iterable[ast.Item]) -> tuple[list[ast.Item], list[Foreign]]:
        """The items that foreign attributes leave, and the foreign code that they put in place of the others."""
        kept: list[ast.Item] = []
        made: list[Foreign] = []
        # The relations of one `type` statement hold the very same attributes.
        for attributes, group in groupby(items, lambda item: getattr(item, "attributes", ())):
            statement, foreign = list(group), [each for each in attributes if each.name.text in self.attributes]
            code = [code for each in foreign for code in self.attributes[each.name.text].apply(each, statement)]
            if code:
                made += code
            elif foreign:
                others = tuple(each for each in attributes if each not in foreign)
                kept += [replace(item, attributes=others) for item in statement if isinstance(item, ast.Attributed)]
            else:
                kept += statement
        return kept, made

    def expect(self, relation: str, example: Row | None = None) -> None:
        if relation not in self.relations:
            raise unknown("relation", relation, self.relations, hint="Declare it first, with `type` or `add_relation`.")
        self.inputs[relation] = self.inputs.get(relation) or example

    def add_facts(self, relation: str, facts: Sequence[Stated]) -> None:
        if (types := self.relations.get(relation)) is not None:
            for fact in facts:
                checked_row(relation, types, fact.row, parse_entity=len)  # Entities are parsed at compilation.
        self.expect(relation, facts[0].row if facts else None)
        self.facts.setdefault(relation, []).extend(facts)

    def given_tags(self) -> Iterator[Any]:
        """The tags that came from Python."""
        yield from (fact.tag for facts in self.facts.values() for fact in facts)
        yield from (
            item.tag.value for item in self.items if isinstance(item, ast.Rule) and isinstance(item.tag, FixedTag)
        )


def _relations_in(node: ast.Node | None) -> Iterator[str]:
    parts: Sequence[ast.Node | None] = ()
    match node:
        case ast.RelationType() | ast.FactSet():
            yield node.name.text
        case ast.AggregateRule():
            yield node.name.text
            parts = [node.aggregate]
        case ast.Atom():
            yield node.relation
        case ast.Rule():
            parts = [*node.heads, node.body]
        case ast.Aggregate():
            parts = [node.body, node.group_body]
        case ast.And() | ast.Or() | ast.Not():
            parts = node.operands
    for part in parts:
        yield from _relations_in(part)
