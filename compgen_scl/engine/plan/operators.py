"""The steps of a rule's plan. Each takes the rows of variables that the one before it gave.

The sample is a variable like any other, and so is the circuit node of each uncertain condition, here called a factor.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from compgen_scl.engine.analysis.program import Clause
from compgen_scl.engine.syntax.printer import show
from compgen_scl.engine.syntax.tree import Atom, Term, Variable

SAMPLE = "#sample"
SAMPLES = "#samples"
"""A relation with a row for each sample of the batch."""
PART = "part#"
"""The prefix of the tables that a plan keeps in mid-rule."""


def _show(term: Term) -> str:
    """The compiler's variables keep their names too, since they link one step to the next."""
    return show(term, lambda part: part.name if isinstance(part, Variable) else None)


class Age(Enum):
    """Which rows of a relation a step reads, during that relation's own recursion."""

    ALL = ""
    NEW = "new "
    OLD = "old "


@dataclass(frozen=True)
class Access:
    """Its atom's columns are literals, wildcards and distinct variables. A relation's first column is the sample."""

    atom: Atom
    bound: frozenset[str]
    """Those of its variables that have values already."""
    factor: str | None = None
    age: Age = Age.ALL

    @property
    def reads(self) -> list[str]:
        return [name for name in self.atom.variables() if name in self.bound]

    @property
    def writes(self) -> list[str]:
        return [name for name in self.atom.variables() if name not in self.bound] + [*filter(None, [self.factor])]

    @property
    def reads_part(self) -> bool:
        return self.atom.relation.startswith(PART)

    def _text(self, verb: str, first_column: int = 1) -> str:
        shown = f"{self.atom.relation}({', '.join(map(_show, self.atom.operands[first_column:]))})"
        keys = [name for name in self.reads if name != SAMPLE]
        return f"{verb} {self.age.value}{shown}" + (f" on {', '.join(keys)}" if keys else "")


class Scan(Access):
    def __str__(self) -> str:
        return self._text("scan")


class Join(Access):
    def __str__(self) -> str:
        return self._text("join")


class AntiJoin(Access):
    def __str__(self) -> str:
        return self._text("anti-join")


class Invoke(Access):
    """A join with a foreign predicate, which has no column for the sample."""

    def __str__(self) -> str:
        return self._text("invoke", first_column=0)


@dataclass(frozen=True)
class Compute:
    term: Term
    variable: str | None = None
    """If there is none, the term is a test. A row for which it fails, or has no value, is dropped."""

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
    """Merge the rows that agree in these columns. Its atom is the rule's head, or names a table in mid-rule."""

    atom: Atom
    factors: tuple[str, ...] | None
    """Each row adds their product to its result's gate. None if the results are certain."""
    tag: Term | None = None
    instance: tuple[Variable, ...] = ()
    """The variables of the clause's `Origin`."""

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
    """The places of the body's atoms, as they are read. All the rest of a plan follows from it."""

    def __str__(self) -> str:
        return "\n".join(str(operator) for pipeline in self.pipelines for operator in pipeline)
