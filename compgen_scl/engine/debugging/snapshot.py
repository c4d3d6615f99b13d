"""The rows of a finished run, and a way to query them.

`why` and `why_not` write their questions as new rules, and the engine runs those with the snapshot's rows as facts.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.program import DEMAND, TERM, Clause, InlineFact, Program
from compgen_scl.engine.analysis.strata import stratify
from compgen_scl.engine.grounding.database import Grounding
from compgen_scl.engine.plan.schedule import needed_strata
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.printer import show_value
from compgen_scl.engine.values.errors import ScallopError, Span
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import Scalar

_CERTAIN = "certain#"
_LONGEST_TERM = 60
_LONGEST_RULE = 160


@dataclass(frozen=True)
class Snapshot:
    program: Program
    tags: Mapping[str, Mapping[Row, float | None]]
    """The rows of each relation. Their tags are None under a provenance that has no numbers."""
    costs: bool
    """Whether tags are costs, and not probabilities."""
    derive: Callable[[Program, Sequence[str]], Mapping[str, Sequence[Row]]]
    """Runs a program without tags."""
    usable: Mapping[str, Sequence[Row]] | None = None
    """If given, a positive atom in a question matches only these rows."""

    def within(self, grounding: Grounding) -> Snapshot:
        """Restrict questions to the rows of a grounding, which must have an entry for each relation, in order."""
        found = zip(self.tags.items(), grounding.rows, strict=True)
        usable = {name: [row for row in rows.decoded if row in tags] for (name, tags), rows in found if rows}
        return replace(self, usable=usable)

    def probability(self, tag: float | None) -> float:
        return 1.0 if tag is None else math.exp(-tag) if self.costs else tag

    def likeliest(self, relation: str, pattern: Row) -> Row | None:
        """Give the likeliest row that matches the pattern, in which None stands for any value."""
        tags = self.tags[relation]
        rows = (row for row in tags if all(wanted in (None, value) for wanted, value in zip(pattern, row, strict=True)))
        return max(rows, key=lambda row: self.probability(tags[row]), default=None)

    def ask(self, clauses: Sequence[Clause], given: Mapping[str, Sequence[Row]]) -> Mapping[str, Sequence[Row]]:
        """Run new rules on the snapshot's rows and on those `given`, and give the rows of their heads.

        A negated atom fails only on a certain row, since an uncertain one is absent in some worlds.
        """
        clauses = [replace(clause, body=tuple(map(_against_certain_rows, clause.body))) for clause in clauses]
        heads = {clause.head.relation: clause.head for clause in clauses}
        atoms = {atom.relation: atom for clause in clauses for atom in clause.atoms()} | heads
        types = {name: tuple(types_of(atom)) for name, atom in atoms.items() if name not in self.program.predicates}
        facts = {name: list(map(InlineFact, given.get(name) or self._rows(name))) for name in types}
        strata = tuple(stratify(types, clauses, ()))
        program = replace(self.program, types=types, facts=facts, strata=strata, refuses_overflow=False)
        try:
            return self.derive(program, list(heads))
        except ScallopError as error:
            hint = "The question lists the rule's instances, which a run need not do. Split the rule into smaller ones."
            raise ScallopError(f"{error}\n  {hint}") from None

    def _rows(self, relation: str) -> Iterable[Row]:
        if not relation.startswith(_CERTAIN):
            return (self.usable or self.tags).get(relation, ())
        rows = self.tags[relation.removeprefix(_CERTAIN)]
        return [row for row, tag in rows.items() if self.costs or self.probability(tag) >= 1]

    def show(self, relation: str, row: Row, types: Sequence[Scalar] | None = None) -> str:
        """Write a row as source, with its entities spelt out and without what the compiler added to the name."""
        name = re.split(r"[#(]", relation.removeprefix(TERM).removeprefix(DEMAND))[0]
        return f"{name}({', '.join(map(self.show_value, row, types or self.program.types[relation]))})"

    def show_value(self, value: object, type: Scalar | None, room: int = _LONGEST_TERM) -> str:
        if type is not Scalar.Entity or value not in self._terms:
            return show_value(value)
        relation, fields = self._terms[value]
        text = f"{relation.removeprefix(TERM)}("
        for position, (field, field_type) in enumerate(zip(fields, self.program.types[relation][1:], strict=True)):
            text += ", " * bool(position)
            text += self.show_value(field, field_type, room - len(text)) if len(text) < room else "..."
        return f"{text})"

    @cached_property
    def _terms(self) -> dict[object, tuple[str, Row]]:
        return {row[0]: (name, row[1:]) for name, rows in self.tags.items() if name.startswith(TERM) for row in rows}


def _against_certain_rows(term: ast.Term) -> ast.Term:
    if isinstance(term, ast.Not) and isinstance(atom := term.operands[0], ast.Atom):
        return term.over(replace(atom, relation=_CERTAIN + atom.relation))
    return term


def needed_relations(program: Program, relation: str) -> list[str]:
    """The relation, all that it depends on, and the terms that spell out its entities."""
    terms = [name for name in program.types if name.startswith(TERM)]
    return [name for stratum in needed_strata(program, [relation, *terms]) for name in stratum.relations]


def variables_of(terms: Iterable[ast.Term]) -> dict[str, ast.Term]:
    return {part.name: part for term in terms for part in term.walk() if isinstance(part, ast.Variable)}


def new_atom(span: Span, relation: str, columns: Iterable[ast.Term]) -> ast.Atom:
    return ast.Atom(span, relation, operands=tuple(columns), type=Scalar.bool)


def line_of(span: Span) -> str:
    return span.location.rpartition(":")[0]


def sources_of(clauses: Iterable[Clause]) -> dict[Span, str]:
    """For the place of each rule's head, the lines that the rule is written on, joined."""
    ends: dict[Span, int] = {}
    for clause in clauses:
        head = clause.head.span
        part_ends = (
            part.span.end for term in clause.terms() for part in term.walk() if part.span.source is head.source
        )
        ends[head] = max(ends.get(head, 0), *part_ends)
    return {head: _lines(head.source.text, head.start, end) for head, end in ends.items()}


def _lines(text: str, start: int, end: int) -> str:
    rest_of_last_line = text[end : end + _LONGEST_RULE].partition("\n")[0]
    lines = (text[text.rfind("\n", 0, start) + 1 : end] + rest_of_last_line).split("\n")
    joined = " ".join(re.sub(r'//[^"]*$', "", line).strip() for line in lines)
    return joined if len(joined) <= _LONGEST_RULE else f"{joined[: _LONGEST_RULE - 3]}..."
