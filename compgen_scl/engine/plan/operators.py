"""The steps of a rule's plan. Each takes the rows that the step before it gave, with a column for each variable.

The sample is a variable like any other. So is the circuit node of each uncertain condition, which is called a *factor*,
since a ground instance of the rule holds if all of those nodes do.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from compgen_scl.engine.analysis.program import Clause
from compgen_scl.engine.syntax.printer import show
from compgen_scl.engine.syntax.tree import Atom, Term, Variable

SAMPLE = "#sample"
"""The variable that holds the sample's number."""
SAMPLES = "#samples"
"""A relation with a row for each sample of the batch."""
INTERMEDIATE = "part#"
"""The prefix of the intermediate tables, which one pipeline of a plan fills and the next one scans."""


def _show(term: Term) -> str:
    """Show a term. Variables that the compiler made are shown by name too, since they link one step to the next."""
    return show(term, lambda part: part.name if isinstance(part, Variable) else None)


class Age(Enum):
    """Which rows a step reads during a recursion: all, those that the last round found, or those from before it."""

    ALL = ""
    NEW = "new "
    OLD = "old "


@dataclass(frozen=True)
class Access:
    """A step that reads a relation or a foreign predicate.

    The atom's operands are literals, wildcards and distinct variables. For a relation, the first one is the sample.
    """

    atom: Atom
    bound: frozenset[str]
    """The variables that have values before this step."""
    factor: str | None = None
    """The variable that receives the node of the matching row. None if the rule need not record it."""
    age: Age = Age.ALL

    @property
    def reads(self) -> list[str]:
        return [name for name in self.atom.variables() if name in self.bound]

    @property
    def writes(self) -> list[str]:
        return [name for name in self.atom.variables() if name not in self.bound] + [*filter(None, [self.factor])]

    @property
    def reads_intermediate(self) -> bool:
        return self.atom.relation.startswith(INTERMEDIATE)

    def _text(self, verb: str, first_column: int = 1) -> str:
        shown = f"{self.atom.relation}({', '.join(map(_show, self.atom.operands[first_column:]))})"
        keys = [name for name in self.reads if name != SAMPLE]
        return f"{verb} {self.age.value}{shown}" + (f" on {', '.join(keys)}" if keys else "")


class Scan(Access):
    """Start a pipeline with the rows of a relation."""

    def __str__(self) -> str:
        return self._text("scan")


class Join(Access):
    """Extend each row with every row of the relation that agrees with it on the bound variables."""

    def __str__(self) -> str:
        return self._text("join")


class AntiJoin(Access):
    """A negated atom. It drops each row that has a match or, given a factor, records the node for "no match holds"."""

    def __str__(self) -> str:
        return self._text("anti-join")


class Invoke(Access):
    """A join with a foreign predicate, which has no column for the sample."""

    def __str__(self) -> str:
        return self._text("invoke", first_column=0)


@dataclass(frozen=True)
class Compute:
    """Evaluate an expression, and bind a variable to it. A row for which it has no value is dropped."""

    term: Term
    variable: str | None = None
    """If None, the expression is a test, and a row for which it is false is dropped too."""

    @property
    def reads(self) -> list[str]:
        return self.term.variables()

    @property
    def writes(self) -> list[str]:
        return [self.variable] if self.variable else []

    def __str__(self) -> str:
        return f"compute {self.variable} = {_show(self.term)}" if self.variable else f"filter {_show(self.term)}"


@dataclass(frozen=True)
class Project:
    """End a pipeline by adding its rows to a table: that of the rule's head, or an intermediate one."""

    atom: Atom
    factors: tuple[str, ...] | None
    """Each row adds the product of these variables to the gate of its table row. None if the table is certain."""
    tag: Term | None = None
    """The rule's tag, if it has one. Each ground instance then gets an input as one more factor."""
    instance: tuple[Variable, ...] = ()
    """The variables that identify a ground instance, where several clauses came from one tagged rule."""

    @property
    def reads(self) -> list[str]:
        terms = [self.atom, *self.instance, *([self.tag] if self.tag else [])]
        return [*(name for term in terms for name in term.variables()), *(self.factors or ())]

    @property
    def writes(self) -> list[str]:
        return []

    def __str__(self) -> str:
        return f"project {self.atom.relation}({', '.join(map(_show, self.atom.operands[1:]))})"


Operator = Scan | Join | AntiJoin | Invoke | Compute | Project


@dataclass(frozen=True, eq=False)
class Plan:
    clause: Clause
    pipelines: tuple[tuple[Operator, ...], ...]
    """Each ends by projecting into a table that the next one scans. The last projects into the head."""
    order: tuple[int, ...]
    """The places of the body's atoms, in the order that they are read. It determines the rest of the plan."""

    def __str__(self) -> str:
        return "\n".join(str(operator) for pipeline in self.pipelines for operator in pipeline)
