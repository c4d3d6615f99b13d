"""The syntax tree. Nodes compare by identity, and each knows where it was written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, dataclass_transform

from compgen_scl.engine.values.errors import Span
from compgen_scl.engine.values.types import Family, Scalar


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
class Node:
    """The base of all nodes. Each subclass becomes a dataclass.

    No node is ever changed. Only the type checker enforces that, since frozen dataclasses are slow to make.
    """

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` takes its time to write one.
        dataclass(eq=False, repr=False)(cls)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


class Name(Node):
    span: Span
    text: str


class Term(Node):
    """An expression or a formula."""

    span: Span
    operands: tuple[Term, ...] = field(default=(), kw_only=True)
    type: Scalar | None = field(default=None, kw_only=True)
    """Set by type inference, or earlier where the source fixes it."""

    def walk(self) -> Iterator[Term]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def variables(self) -> list[str]:
        return [name for operand in self.operands for name in operand.variables()]

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of its variables. They are cached, since the planner asks for them at every step."""
        return frozenset(self.variables())

    def over(self, *operands: Term) -> Self:
        """Give a copy with other operands."""
        return replace(self, operands=operands)


class Literal(Term):
    value: Any
    family: Family
    """The types that the literal could have. Inference picks one."""


class Variable(Term):
    name: str
    annotation: Name | None = None

    def variables(self) -> list[str]:
        return [self.name]


class Wildcard(Term):
    pass


class Operation(Term):
    """An operator on one operand or two, or `if` on three."""

    operator: str


class Cast(Term):
    target: Name


class Call(Term):
    function: str


class New(Term):
    constructor: str


class Atom(Term):
    """A relation applied to its operands. As an operand of another atom, it is a pattern over a data type."""

    relation: str
    type_arguments: tuple[Name, ...] = ()

    def is_ground(self, bound: Set[str]) -> bool:
        """Whether every column has a value, once these variables have theirs."""
        return self.names <= bound and not any(isinstance(term, Wildcard) for term in self.operands)


class Case(Term):
    """`case x is Pattern(...)`. Its operands are the variable and the pattern."""


class Not(Term):
    pass


class And(Term):
    """A conjunction. The parser also uses it for any list in parentheses, such as a tuple."""


class Or(Term):
    pass


class Aggregate(Term):
    """`results := aggregator<parameters>[keys](bindings: body where groups: group_body)`

    It `ignores_tags` if the aggregator is followed by `!`.
    """

    aggregator: str
    results: tuple[Term, ...]
    bindings: tuple[Variable, ...]
    body: Term
    keys: tuple[Variable, ...] = ()
    parameters: tuple[Any, ...] = ()
    groups: tuple[Variable, ...] = ()
    group_body: Term | None = None
    ignores_tags: bool = False


class Attribute(Node):
    """`@name(arguments, key=option)`"""

    name: Name
    arguments: tuple[Any, ...]
    options: Mapping[str, Any]


class Import(Node):
    span: Span
    path: str


class Alias(Node):
    name: Name
    target: Name


class Enumeration(Node):
    name: Name
    members: tuple[tuple[Name, int | None], ...]


class Constructor(Node):
    name: Name
    fields: tuple[Name, ...]


class DataType(Node):
    name: Name
    constructors: tuple[Constructor, ...]


class Column(Node):
    type: Name
    name: str | None = None
    adornment: str | None = None

    @property
    def bound(self) -> bool:
        return self.adornment == "bound"


class RelationType(Node):
    name: Name
    columns: tuple[Column, ...]
    attributes: tuple[Attribute, ...] = ()

    @property
    def signature(self) -> tuple[object, ...]:
        """What two declarations of a relation must have in common. The columns' names do not count."""
        return self.name.text, *((column.type.text, column.bound) for column in self.columns)


class FunctionType(Node):
    name: Name
    columns: tuple[Column, ...]
    result: Name
    attributes: tuple[Attribute, ...] = ()


class Constant(Node):
    name: Name
    type: Name | None
    value: Term


class FactSet(Node):
    name: Name
    elements: tuple[tuple[Term | None, tuple[Term, ...]], ...]
    """Each is a tag, if any, and a row."""
    exclusive: bool = False
    attributes: tuple[Attribute, ...] = ()


class Rule(Node):
    heads: tuple[Atom, ...]
    body: Term | None
    tag: Term | None = None
    attributes: tuple[Attribute, ...] = ()
    exclusive: bool = False
    """Whether at most one of its heads holds for each ground instance."""
    odds: tuple[Term, ...] = ()
    """The probability of each exclusive head, if they are given."""


class AggregateRule(Node):
    """`rel name = count(...)`"""

    name: Name
    aggregate: Aggregate
    attributes: tuple[Attribute, ...] = ()


class Query(Node):
    name: Name
    atom: Atom | None = None


Attributed = RelationType | FunctionType | FactSet | Rule | AggregateRule
Item = Import | Alias | Enumeration | DataType | Constant | Query | Attributed
