"""Order a clause's body so that each step has the variables that it needs. A clause with no such order is unsafe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from compgen_scl.engine.analysis.program import Clause, atom_of
from compgen_scl.engine.builtins.interface import ForeignPredicate
from compgen_scl.engine.syntax.tree import Atom, Not, Operation, Term, Variable, Wildcard
from compgen_scl.engine.values.errors import new_error, unsupported
from compgen_scl.engine.values.types import INTEGER

Predicates = Mapping[str, ForeignPredicate]


@dataclass(frozen=True)
class OrderedCondition:
    position: int
    """Which condition of the body this is."""
    term: Term
    binds: str | None = None
    """If the condition is an equation solved for a variable, that variable. `term` is then its value."""


def order(
    body: Sequence[Term], predicates: Predicates, first: int | None = None
) -> tuple[list[OrderedCondition], set[str]]:
    """Give the steps that can run, and the variables that they bind. Tests come as early as they can."""
    steps: list[OrderedCondition] = []
    bound: set[str] = set()
    waiting = dict(enumerate(body))
    step = OrderedCondition(first, body[first]) if first is not None else _next_step(waiting, bound, predicates)
    while step:
        steps.append(step)
        bound |= waiting.pop(step.position).names
        step = _next_step(waiting, bound, predicates)
    return steps, bound


def _next_step(waiting: Mapping[int, Term], bound: set[str], predicates: Predicates) -> OrderedCondition | None:
    ranked: list[tuple[int, int, Term, str | None]] = []
    for position, term in waiting.items():
        if term.names <= bound:
            return OrderedCondition(position, term)
        if isinstance(term, Atom) and term.relation in predicates:
            inputs = term.operands[: len(predicates[term.relation].parameters)]
            if all(operand.names <= bound for operand in inputs):
                ranked.append((4, position, term, None))
        elif isinstance(term, Atom):
            ranked.append((3 if term.names.isdisjoint(bound) else 2, position, term, None))
        elif isinstance(term, Operation) and term.operator == "==":
            left, right = term.operands
            if solved := solve(left, right, bound) or solve(right, left, bound):
                ranked.append((1, position, solved[1], solved[0]))
    return OrderedCondition(*min(ranked)[1:]) if ranked else None


def solve(side: Term, value: Term, bound: Set[str]) -> tuple[str, Term] | None:
    """Solve `side == value` for one variable, undoing integer `+` and `-` on the way."""
    if not value.names <= bound:
        return None
    if isinstance(side, Variable):
        return side.name, value
    if not (isinstance(side, Operation) and side.operator in ("+", "-") and side.type in INTEGER):
        return None
    if len(side.operands) == 1:
        return solve(side.operands[0], side.over(value), bound)
    left, right = side.operands
    if right.names <= bound:
        return solve(left, replace(side, operator="-" if side.operator == "+" else "+").over(value, right), bound)
    difference = replace(side, operator="-")
    return solve(right, difference.over(value, left) if side.operator == "+" else difference.over(left, value), bound)


def check_safety(clause: Clause, predicates: Predicates) -> None:
    for term in clause.body:
        atom = atom_of(term)
        if atom and atom.relation in predicates:
            if isinstance(term, Not):
                raise unsupported("`not` on a foreign predicate", "Negate a relation that is defined by it.", atom.span)
            for operand in atom.operands[: len(predicates[atom.relation].parameters)]:
                if isinstance(operand, Wildcard):
                    raise new_error("this argument is an input, and `_` has no value", "Give it one.", operand.span)
    _, bound = order(clause.body, predicates)
    unbound = [t for term in clause.terms() for t in term.walk() if isinstance(t, Variable) and t.name not in bound]
    if unbound:
        variable = min(unbound, key=lambda variable: "#" in variable.name)
        hint = "Use it in a positive atom, or set it with `==`, in every branch of the body."
        raise new_error(f"nothing binds the variable `{variable.name}`", hint, variable.span)
