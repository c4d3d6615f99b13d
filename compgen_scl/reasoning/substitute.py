"""A user's program in the place of a shipped one, and whether it fits there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from compgen_scl._shipped import program_path
from compgen_scl.engine.analysis.declarations import Declarations
from compgen_scl.engine.syntax.tree import Enumeration, RelationType
from compgen_scl.errors import InputError
from compgen_scl.reasoning.bundle import Bundle, bundle

_RENAMED = {("names", 3): "mentions", ("asked", 2): "asked_word"}
"""The relations of relevance.scl that had other names before 0.2.0, by those names and their numbers of columns."""


@dataclass(frozen=True)
class Substitute:
    replaces: Path
    program: Bundle


def substitute(path: Path, outputs: Mapping[str, Sequence[str]]) -> Substitute:
    """Put a file in the place of the shipped program with which it shares most relations.

    `outputs` names the shipped programs that a task runs, with the relations that it reads from each.
    """
    own = bundle(path)
    interfaces = [_Interface(bundle(program_path(name)), relations) for name, relations in outputs.items()]
    interface = max(interfaces, key=lambda each: len(own.program.types.keys() & each.relations))
    if mismatches := [*_former_names(own)] or [
        *interface.mismatched_relations(own),
        *interface.mismatched_constants(own),
    ]:
        name = interface.shipped.path.name
        listed = "".join(f"\n  {each}" for each in mismatches)
        raise InputError(
            f"{path} cannot take the place of {name}:{listed}\n"
            f"`compgen-scl programs {name}` gives the path of that file, whose first lines explain its relations"
        )
    return Substitute(interface.shipped.path, own)


def _former_names(own: Bundle) -> Iterator[str]:
    """A former name is a mistake beside an import of relevance.scl, and in a copy of it that the task must feed."""
    types, declarations = own.program.types, _declarations(own)
    for (former, columns), name in _RENAMED.items():
        is_imported = name in declarations and declarations[name].name.span.source.name == str(
            program_path("relevance")
        )
        is_missing = name == "mentions" and "asks_about" in types and name not in types
        if former in types and len(types[former]) == columns and (is_imported or is_missing):
            yield f"the relation `{former}` of relevance.scl is now called `{name}`; rename it in your file"


def inputs_of(program: Bundle) -> list[str]:
    """Give the relations that are declared, but have neither rules nor facts."""
    compiled = program.program
    defined = {clause.head.relation for stratum in compiled.strata for clause in stratum.clauses} | {*compiled.facts}
    return [name for name in _declarations(program) if name not in defined]


@dataclass(frozen=True)
class _Interface:
    shipped: Bundle
    outputs: Sequence[str]

    @property
    def relations(self) -> list[str]:
        return [*inputs_of(self.shipped), *self.outputs]

    def mismatched_relations(self, own: Bundle) -> Iterator[str]:
        for relation in self.relations:
            needed, found = self.shipped.program.types[relation], own.program.types.get(relation)
            signature = f"{relation}({', '.join(map(str, needed))})"
            if found is None and relation in self.outputs:
                yield f"the relation `{relation}` is missing; write rules for `{signature}`, which the task reads"
            elif found is None:
                yield f"the relation `{relation}` is missing; the task supplies it, so declare `type {signature}`"
            elif found != needed:
                columns = ", ".join(map(str, found))
                yield f"the relation `{relation}` has the columns ({columns}); make it `type {signature}`"

    def mismatched_constants(self, own: Bundle) -> Iterator[str]:
        """Members cross to Python as bare numbers, so another order would silently change their meaning."""
        declarations = _declarations(self.shipped)
        used = {
            column.type.text for name in {*self.relations} & {*declarations} for column in declarations[name].columns
        }
        found = _enumerations(own)
        for name, members in _enumerations(self.shipped).items():
            if name in used and found.get(name, members) != members:
                yield f"the type `{name}` has other members, or another order; make it `{' | '.join(members)}`"


def _declarations(program: Bundle) -> dict[str, RelationType]:
    return {item.name.text: item for item in program.items if isinstance(item, RelationType)}


def _enumerations(program: Bundle) -> dict[str, dict[str, int]]:
    constants = Declarations(program.items).constants
    return {
        item.name.text: {member.text: constants[member.text].value for member, _ in item.members}
        for item in program.items
        if isinstance(item, Enumeration)
    }
