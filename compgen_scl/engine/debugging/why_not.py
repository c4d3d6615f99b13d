"""For a row that is missing, how far each rule got and which condition failed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from compgen_scl.engine.analysis.ordering import Predicates, order
from compgen_scl.engine.analysis.program import CHOICE, DEMAND, TERM, Clause, atom_of
from compgen_scl.engine.debugging.snapshot import Snapshot, new_atom, variables_of
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.printer import show
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import Scalar

_SHOWN = 3

Values = dict[str, Any]


@dataclass(frozen=True)
class Attempt:
    """How far one rule got towards a missing row. Each branch of an `or` is an attempt of its own."""

    location: str
    """The file, line and column of the condition that failed."""
    passed: int
    """How many conditions held before one failed."""
    conditions: int
    """How many conditions the body has. They are tried as written, except that each waits for the values it needs."""
    failures: tuple[str, ...]
    """The condition that failed, with each set of values that reached it. Empty if none failed."""
    text: str = field(repr=False)
    """The report that `print` shows."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Absence:
    """Why a row was not derived. `print` shows a report."""

    text: str
    """The row, written as source."""
    attempts: tuple[Attempt, ...]
    """An attempt for each rule of the row's relation. The one that got furthest comes first."""

    def __str__(self) -> str:
        if not self.attempts:
            return f"{self.text} is not a fact, and no rule derives its relation."
        return "\n".join([f"{self.text} is not derived.", *map(str, self.attempts)])


def absence(snapshot: Snapshot, relation: str, pattern: Row) -> Absence:
    """Explain why no row matches the pattern, in which None stands for any value."""
    program = snapshot.program
    clauses = [clause for stratum in program.strata for clause in stratum.clauses if clause.head.relation == relation]
    plans = [_as_written(clause, pattern, program.predicates) for clause in clauses]
    questions = [clause for number, plan in enumerate(plans) for clause in _questions(number, plan)]
    found = snapshot.ask(questions, {}) if questions else {}
    answers = {
        head.relation: [dict(zip(head.variables(), row, strict=True)) for row in found[head.relation]]
        for head in (question.head for question in questions)
    }

    attempts: dict[tuple[str, tuple[str, ...]], Attempt] = {}
    for number, (clause, plan) in enumerate(zip(clauses, plans, strict=True)):
        stopped, reached = {}, [Values()]
        for position, term in enumerate(plan):
            passing = {tuple(values.values()) for values in answers[f"through#{number}#{position}"]}
            failures = (_shown(snapshot, term, values) for values in reached if tuple(values.values()) not in passing)
            stopped[term] = tuple(dict.fromkeys(failures))
            if not (reached := answers[f"past#{number}#{position}"]):
                break
        attempt = _attempt(clause, stopped, is_stuck=not reached)
        attempts.setdefault((attempt.location, attempt.failures), attempt)
    ranked = sorted(attempts.values(), key=lambda attempt: -attempt.passed)
    return Absence(snapshot.show(relation, pattern), tuple(ranked))


def _as_written(clause: Clause, pattern: Row, predicates: Predicates) -> list[ast.Term]:
    """The body, and equations that tie the head to the pattern, in the order in which a reader would try them."""
    equations: list[ast.Term] = []
    for term, value in zip(clause.head.operands, pattern, strict=True):
        if value is not None and term.type:
            literal = ast.Literal(term.span, value, frozenset({term.type}), type=term.type)
            equations.append(ast.Operation(term.span, "==", operands=(term, literal), type=Scalar.bool))
    waiting = [*equations, *sorted(clause.body, key=_is_written)]
    plan: list[ast.Term] = []
    bound: dict[str, ast.Term] = {}
    while waiting:
        known = new_atom(clause.head.span, "known#", bound.values())
        plan.append(next(term for term in waiting if len(order([known, term], predicates, first=0)[0]) == 2))
        waiting.remove(plan[-1])
        bound |= variables_of(plan[-1:])
    return plan


def _is_written(term: ast.Term) -> bool:
    """Whether the user wrote a condition. The compiler adds demands, choices and equations for expressions."""
    if isinstance(term, ast.Atom):
        return not term.relation.startswith((DEMAND, CHOICE))
    return not (
        isinstance(term, ast.Operation) and isinstance(left := term.operands[0], ast.Variable) and "#" in left.name
    )


def _questions(number: int, plan: Sequence[ast.Term]) -> Iterator[Clause]:
    """Yield two rules for each condition.

    `through#` has those of the values reaching the condition that pass it. `past#` has the values that later conditions
    need.
    """
    earlier: tuple[ast.Term, ...] = ()
    for position, term in enumerate(plan):
        later, body = variables_of(plan[position + 1 :]), (*earlier, term)
        yield Clause(new_atom(term.span, f"through#{number}#{position}", variables_of(earlier).values()), body)
        columns = (variable for name, variable in variables_of(body).items() if name in later)
        earlier = (head := new_atom(term.span, f"past#{number}#{position}", columns),)
        yield Clause(head, body)


def _attempt(clause: Clause, stopped: Mapping[ast.Term, tuple[str, ...]], is_stuck: bool) -> Attempt:
    """`stopped` has the conditions that were tried, in order, each with its failures."""
    written, tried = [term for term in clause.body if _is_written(term)], list(stopped)
    term = tried.pop() if is_stuck else None
    passed, failures = [condition for condition in tried if condition in written], stopped[term] if term else ()
    detail = f"{'No row matches' if isinstance(term, ast.Atom) else 'False'}: {_listed(failures)}"
    if term is None:
        span, problem = clause.head.span, "meets every condition"
        detail = "So it needs exclusive or impossible facts, its head has no value, or `iter_limit` stops it."
    elif term in written:
        span, problem = (atom_of(term) or term).span, f"fails at condition {len(passed) + 1} of {len(written)}"
    elif isinstance(term, ast.Atom):
        span, problem = term.span, "runs on demand"
        detail = "No rule or query asks for this row. A `query` with its bound columns would."
    else:
        span, problem = term.span, "needs another value here" if term in clause.body else "gives its head other values"

    lines = [f"{span.location}: this rule {problem}", span.excerpt(), f"  {detail}"]
    lines += [
        f"  Other values fail at condition {number}: {_listed(stopped[condition])}"
        for number, condition in enumerate(passed, 1)
        if stopped[condition]
    ]
    return Attempt(span.location, len(passed), len(written), failures, "\n".join(lines))


def _listed(failures: Sequence[str]) -> str:
    return ", ".join(failures[:_SHOWN]) + f", and {len(failures) - _SHOWN:,} more" * (len(failures) > _SHOWN)


def _shown(snapshot: Snapshot, condition: ast.Term, values: Values) -> str:
    def leaf(term: ast.Term) -> str | None:
        if isinstance(term, ast.Literal):
            return snapshot.show_value(term.value, term.type)
        if isinstance(term, ast.Variable):
            return snapshot.show_value(values[term.name], term.type) if term.name in values else "_"
        return None

    atom = atom_of(condition)
    if atom is None:
        text = show(condition, leaf)
        return text[1:-1] if text.startswith("(") else text
    name = atom.relation.removeprefix(TERM).removeprefix(DEMAND).partition("#")[0]
    columns = [show(term, leaf) for term in atom.operands]
    subject = f"case {columns.pop(0)} is " if atom.relation.startswith(TERM) else ""
    return f"{'not ' * (atom is not condition)}{subject}{name}({', '.join(columns)})"
