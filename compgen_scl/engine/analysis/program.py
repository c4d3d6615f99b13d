"""A checked program: flat clauses and aggregations over typed relations."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compgen_scl.engine.analysis.pending_warnings import PendingWarnings
from compgen_scl.engine.builtins.aggregators import Aggregator
from compgen_scl.engine.builtins.interface import ForeignFunction, ForeignPredicate
from compgen_scl.engine.syntax.tree import Atom, Not, Term
from compgen_scl.engine.values.arrays import as_python_scalar, is_array
from compgen_scl.engine.values.errors import Span, new_error, unknown
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import Limits
from compgen_scl.engine.values.types import BOUNDS, Scalar, Undefined, coerce

DEMAND = "demand#"
"""The prefix of relations that say which rows are asked for. Like all that the compiler makes, they hold a `#`."""
CHOICE = "choice#"
"""The prefix of predicates that make heads that have no odds, or the rows of a `disjunct`, exclusive."""
TERM = "term#"
"""The prefix of a constructor's relation, which has a row for each term: its identity, then its fields."""


class FixedTag(Term):
    """A rule's tag that is the same for every instance: a number, or a tensor given in Python."""

    value: Any


class Origin(NamedTuple):
    """The tagged rule that a clause came from, where it became several.

    Each ground instance of that rule is one random choice, whichever of its clauses finds the instance.
    """

    rule: int
    variables: tuple[str, ...]
    """The variables whose values tell one instance from another, sorted."""
    alternative: int | None
    """If the rule's heads exclude each other and have odds, which of them this is."""


@dataclass(frozen=True, eq=False)
class Clause:
    """A rule with one head and no `or`."""

    head: Atom
    body: tuple[Term, ...]
    """Atoms over variables, literals and wildcards; `Not`s of such atoms; and boolean expressions."""
    tag: Term | None = None
    origin: Origin | None = None

    def terms(self) -> tuple[Term, ...]:
        return (self.head, *self.body, *([self.tag] if self.tag else []))

    def atoms(self) -> list[Atom]:
        """The body's atoms, negated or not."""
        return [atom for term in self.body if (atom := atom_of(term))]


def atom_of(term: Term) -> Atom | None:
    inner = term.operands[0] if isinstance(term, Not) else term
    return inner if isinstance(inner, Atom) else None


@dataclass(frozen=True)
class Aggregation:
    """`result(groups..., results...)`, from `elements(shared..., keys..., values...)`."""

    span: Span
    name: str
    aggregator: Aggregator
    result: str
    elements: str
    groups: str | None
    """The relation of a `where`. Its rows start with the columns that they share with the elements."""
    shared: int
    keys: int
    ignores_tags: bool
    reports_empty: bool = False
    """Whether a group with no `where` has a result in the worlds where it has no element, under any provenance."""

    def sources(self) -> list[str]:
        return [self.elements, self.groups] if self.groups else [self.elements]


class InlineFact(NamedTuple):
    """A fact that is part of the program."""

    row: Row
    tag: Any = None
    group: object = None
    """Facts that hold the same object here are mutually exclusive."""
    span: Span | None = None


@dataclass(frozen=True)
class Stratum:
    relations: tuple[str, ...]
    clauses: tuple[Clause, ...]
    aggregation: Aggregation | None
    needs: frozenset[str]
    """The relations of earlier strata that it reads."""


@dataclass(frozen=True, eq=False)
class Program:
    types: Mapping[str, tuple[Scalar, ...]]
    field_names: Mapping[str, Sequence[str | None]]
    facts: Mapping[str, Collection[InlineFact]]
    strata: tuple[Stratum, ...]
    queries: tuple[str, ...]
    hidden: frozenset[str]
    functions: Mapping[str, ForeignFunction]
    predicates: Mapping[str, ForeignPredicate]
    limits: Limits
    entity_parsers: Mapping[str, Callable[[str], int]] = field(default_factory=dict)
    """For each relation whose entities Python may give as strings, what turns one into its identity."""
    certain: frozenset[str] = frozenset()
    """The relations whose facts come from Python without tags."""
    user_code: tuple[ForeignFunction | ForeignPredicate, ...] = ()
    """The user's functions and predicates that its rules call."""
    holds_tensors: bool = False
    """Whether a column, or what that code gives, has the type `Tensor`."""
    pending_warnings: PendingWarnings = field(default_factory=PendingWarnings)
    has_warnings: bool = False
    """Whether the compiler has found anything suspect, pending or not."""
    refuses_overflow: bool = True
    """If not, an integer that overflows has no value. That suits rules which are only parts of the user's."""

    @property
    def is_neural(self) -> bool:
        """Whether what is grounded holds for one step only (`grounding/step.py`). A call may show that it is so."""
        return self.holds_tensors or (bool(self.user_code) and any(code.is_neural for code in self.user_code))

    def visible_relations(self) -> list[str]:
        return sorted(
            name for name in self.types if ("#" not in name and name not in self.hidden) or name in self.queries
        )

    def columns(self, relation: str) -> tuple[Scalar, ...]:
        if relation not in self.types:
            raise unknown("relation", relation, self.types)
        return self.types[relation]

    def row(self, relation: str, values: Any) -> Row:
        """Check a row that was given in Python. A bare value is a row of one column."""
        return checked_row(relation, self.columns(relation), values, self.entity_parsers.get(relation))

    def wanted_row(self, relation: str, values: Any) -> Row | None:
        """Like `row`, but an integer that its column cannot hold is no error: that row is just never derived."""
        types = self.columns(relation)
        values = row_values(values, len(types))
        for value, type in zip(values, types, strict=True) if len(values) == len(types) else ():
            is_integer = type in BOUNDS and isinstance(value := as_python_scalar(value), int)
            if is_integer and not BOUNDS[type][0] <= value <= BOUNDS[type][1]:
                return None
        return self.row(relation, values)


def row_values(row: Any, columns: int) -> Sequence[Any]:
    """A bare value is a row of one column, and a vector of numbers is a row of several."""
    values = row if isinstance(row, tuple | list) else (row,)
    if len(values) == 1 != columns and is_array(values[0]) and values[0].shape == (columns,):
        return tuple(values[0].tolist())
    return values


def checked_row(
    relation: str, types: tuple[Scalar, ...], values: Any, parse_entity: Callable[[str], int] | None = None
) -> Row:
    values = row_values(values, len(types))
    if parse_entity and Scalar.Entity in types and len(values) == len(types):
        pairs = zip(values, types, strict=True)
        values = tuple(parse_entity(v) if type is Scalar.Entity and isinstance(v, str) else v for v, type in pairs)
    try:
        if len(values) == len(types):
            return tuple(map(coerce, values, types))
    except Undefined:
        pass
    if not parse_entity and any(t is Scalar.Entity and isinstance(v, str) for v, t in zip(values, types, strict=False)):
        problem = f"`{relation}` has rules, so it takes no entities as strings"
        raise new_error(problem, "Give them to a relation of their own.")
    problem = f"{values!r:.200} is not a row of `{relation}({', '.join(map(str, types))})`"
    raise new_error(problem, "Give one value of each column's type, or change the relation's type.")
