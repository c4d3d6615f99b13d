"""All that has been added to a program. It is checked as a whole only when it is compiled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from compgen_scl.engine.analysis.imports import load
from compgen_scl.engine.analysis.inline_facts import GivenFacts
from compgen_scl.engine.analysis.program import FixedTag, InlineFact
from compgen_scl.engine.builtins.attributes import ForeignAttributeProcessor
from compgen_scl.engine.builtins.interface import Foreign, ForeignFunction, ForeignPredicate
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.arrays import is_tensor
from compgen_scl.engine.values.errors import Source, unknown
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import Limits
from compgen_scl.engine.values.types import SCALARS, Scalar


@dataclass(frozen=True, eq=False)
class ProgramSource:
    """A source never changes. Each `with_` method gives a new one, which shares what the two have in common."""

    limits: Limits
    items: tuple[ast.Item, ...] = ()
    files: frozenset[Path] = frozenset()
    """The files that have been imported, so that none is read twice."""
    relations: Mapping[str, tuple[Scalar, ...] | None] = field(default_factory=dict)
    """Every relation that the items name, with its types where a declaration spells them out."""
    facts: Mapping[str, GivenFacts] = field(default_factory=dict)
    inputs: Mapping[str, Row | None] = field(default_factory=dict)
    """Relations that Python feeds, with a row of each if one is known. They need no `type`."""
    certain: frozenset[str] = frozenset()
    """The relations whose facts Python gives without tags."""
    functions: Mapping[str, ForeignFunction] = field(default_factory=dict)
    predicates: Mapping[str, ForeignPredicate] = field(default_factory=dict)
    attributes: Mapping[str, ForeignAttributeProcessor] = field(default_factory=dict)
    file_texts: dict[Path, str] = field(default_factory=dict)
    """Each fact file as it was first read. Later sources share it, so that they have the same facts."""

    def with_text(self, origin: Source | Path) -> ProgramSource:
        """Add a program and all that it imports."""
        files = set(self.files)
        items = load(origin, files, self.limits)
        return replace(self.with_items(items), files=frozenset(files))

    def with_items(self, items: Iterable[ast.Item]) -> ProgramSource:
        (kept, made), relations = self._apply_attributes(items), dict(self.relations)
        for item in kept:
            for relation in _relations_in(item):
                relations.setdefault(relation, None)
            if isinstance(item, ast.RelationType) and all(column.type.text in SCALARS for column in item.columns):
                relations[item.name.text] = tuple(SCALARS[column.type.text] for column in item.columns)
        source = replace(self, items=(*self.items, *kept), relations=relations)
        return source.with_foreign(made) if made else source

    def with_foreign(self, code: Sequence[Foreign | ForeignAttributeProcessor]) -> ProgramSource:
        def named(kind: type) -> dict[str, Any]:
            return {piece.name: piece for piece in code if isinstance(piece, kind)}

        return replace(
            self,
            functions={**self.functions, **named(ForeignFunction)},
            predicates={**self.predicates, **named(ForeignPredicate)},
            attributes={**self.attributes, **named(ForeignAttributeProcessor)},
        )

    def with_input(self, relation: str, example: Row | None = None) -> ProgramSource:
        """Say that Python will feed a relation. If it has no `type`, the example row gives it one."""
        if relation not in self.relations:
            raise unknown("relation", relation, self.relations, hint="Declare it first, with `type` or `add_relation`.")
        if relation in self.inputs and (self.inputs[relation] or not example):
            return self
        return replace(self, inputs={**self.inputs, relation: example})

    def with_facts(self, relation: str, facts: Sequence[InlineFact]) -> ProgramSource:
        given = GivenFacts(relation, facts, self.facts.get(relation))
        if (types := self.relations.get(relation)) is not None:
            given.checked(types, parse_entity=len)  # Entities are parsed at compilation.
        return replace(
            self.with_input(relation, facts[0].row if facts else None), facts={**self.facts, relation: given}
        )

    def tensor_tags(self) -> list[Any]:
        """The tags of facts and rules that were given as tensors."""
        rules = (item.tag for item in self.items if isinstance(item, ast.Rule))
        of_facts = (tag for given in self.facts.values() for part in given.in_order() for tag in part.tensor_tags)
        return [*of_facts, *(tag.value for tag in rules if isinstance(tag, FixedTag) and is_tensor(tag.value))]

    def _apply_attributes(self, items: Iterable[ast.Item]) -> tuple[list[ast.Item], list[Foreign]]:
        """The items that foreign attributes leave, and the foreign code that they put in place of the others."""
        kept: list[ast.Item] = []
        made: list[Foreign] = []
        # The relations of one `type` statement hold the very same attributes.
        for attributes, group in groupby(items, lambda item: getattr(item, "attributes", ())):
            statement = list(group)
            foreign = [attribute for attribute in attributes if attribute.name.text in self.attributes]
            code = [
                code
                for attribute in foreign
                for code in self.attributes[attribute.name.text].apply(attribute, statement)
            ]
            if code:
                made += code
            elif foreign:
                others = tuple(attribute for attribute in attributes if attribute not in foreign)
                kept += [replace(item, attributes=others) for item in statement if isinstance(item, ast.Attributed)]
            else:
                kept += statement
        return kept, made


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
