"""Find the columns whose values are only names: the program never asks more than whether two of them are equal.

Renaming such values changes nothing in a circuit, so samples that differ only in them can share one grounding
(`grounding/renaming.py`). We link each column with the variables that stand in it, and take the connected components. A
component is a domain of names unless one of its values is computed with, ordered, aggregated or given as output.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

from compgen_scl.engine.analysis.components import components
from compgen_scl.engine.analysis.inline_facts import column_of
from compgen_scl.engine.analysis.program import Clause, Program, atom_of
from compgen_scl.engine.plan.schedule import needed_strata
from compgen_scl.engine.syntax.tree import Literal, Operation, Term, Variable, Wildcard
from compgen_scl.engine.values.types import FLOAT, Scalar

Column = tuple[str, int]

_MEANINGFUL = object()


@dataclass(frozen=True)
class Domain:
    """A set of columns whose values are joined or compared with one another, and so must be renamed together."""

    type: Scalar
    columns: list[Column]
    constants: set[Any]
    """The values that the program itself mentions, which keep their names."""


def nominal_domains(program: Program, outputs: Collection[str]) -> list[Domain]:
    """Give the domains whose values can be renamed without changing these outputs."""
    flow = _ValueFlow(program)
    columns: list[Column] = []
    for stratum in needed_strata(program, outputs):
        columns += [(name, place) for name in stratum.relations for place in range(len(program.types[name]))]
        for clause in stratum.clauses:
            flow.add_clause(clause)
        if aggregation := stratum.aggregation:
            flow.mark_meaningful(aggregation.result, *aggregation.sources())
    flow.mark_meaningful(*outputs)

    domains, known = [], set(columns)
    roots: list[Hashable] = [*columns]
    for members in components(roots, flow.neighbours.__getitem__):
        member_columns: list[Any] = [member for member in members if member in known]
        type = program.types[member_columns[0][0]][member_columns[0][1]]
        if _MEANINGFUL not in members and type not in FLOAT and type is not Scalar.bool:
            constants = {value for member in members for value in flow.constants[member]}
            constants |= {
                value for name, place in member_columns for value in column_of(program.facts.get(name, ()), place)
            }
            domains.append(Domain(type, member_columns, constants))
    return domains


class _ValueFlow:
    """An undirected graph of columns and variables. One whose actual value matters is linked to `_MEANINGFUL`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.constants: dict[Hashable, list[Any]] = defaultdict(list)

    def _join(self, one: Hashable, other: Hashable) -> None:
        self.neighbours[one].append(other)
        self.neighbours[other].append(one)

    def mark_meaningful(self, *relations: str) -> None:
        for relation in relations:
            for place in range(len(self._program.types[relation])):
                self._join((relation, place), _MEANINGFUL)

    def _equate(self, node: Hashable, term: Term, clause: Clause) -> None:
        if isinstance(term, Literal):
            self.constants[node].append(term.value)
        elif not isinstance(term, Wildcard):
            for name in term.variables():
                self._join(node, (clause, name))
            if not isinstance(term, Variable):
                self._join(node, _MEANINGFUL)

    def add_clause(self, clause: Clause) -> None:
        if clause.tag:
            self.mark_meaningful(clause.head.relation)  # Its rows name the rule's instances.
        for name in clause.origin.variables if clause.origin else ():
            self._join((clause, name), _MEANINGFUL)  # Other clauses must find the same instance by the same values.
        for term in clause.terms():
            atom = atom_of(term)
            if atom and atom.relation not in self._program.predicates:
                for place, operand in enumerate(atom.operands):
                    self._equate((atom.relation, place), operand, clause)
            elif isinstance(term, Operation) and term.operator in ("==", "!="):
                for operand in term.operands:
                    self._equate(term, operand, clause)
            else:
                self._equate(_MEANINGFUL, term, clause)
