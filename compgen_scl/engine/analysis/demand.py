"""The magic-set transformation: a relation with bound columns is computed only where it is asked for.

Such a relation `r` gets a companion, `demand#r`, which holds the values that its bound columns are asked about. Each
rule for `r` is guarded by that companion. Each rule that uses `r` gives a new rule, which fills the companion from
those of its conditions that can run before the use.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from compgen_scl.engine.analysis.ordering import Predicates, order
from compgen_scl.engine.analysis.program import DEMAND, TERM, Clause, atom_of
from compgen_scl.engine.syntax.tree import Atom, Literal, Not, Operation, Term, Variable
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.types import Scalar

Patterns = Mapping[str, Sequence[bool]]
"""For each relation that is computed on demand, which columns are bound."""


def apply_demand(
    clause: Clause, patterns: Patterns, predicates: Predicates, aggregates: Collection[str]
) -> Iterator[Clause]:
    """Yield the clause, guarded by the demand for its head, and the clauses that pass demand on to its body."""
    if clause.head.relation in patterns:
        clause = replace(clause, body=(*guard(_demand_for(clause.head, patterns)), *clause.body))
    yield clause

    waiting = [term for term in clause.body if (atom := atom_of(term)) and atom.relation in patterns]
    known = [term for term in clause.body if term not in waiting and not isinstance(term, Not)]
    while waiting:
        demands = {term: _demand_for(atom, patterns) for term in waiting if (atom := atom_of(term))}
        # An aggregate or a later pattern may itself depend on the demanded relation, so use as few as will do.
        later = clause.body[clause.body.index(waiting[0]) :]
        avoidable = [
            term
            for term in known
            if isinstance(term, Atom)
            and (term.relation in aggregates or (term.relation.startswith(TERM) and term in later))
        ]
        for used in range(len(avoidable) + 1):
            body = [term for term in known if term not in avoidable[used:]]
            steps, bound = order(body, predicates)
            if ready := next((term for term, demand in demands.items() if demand.is_ground(bound)), None):
                break
        else:
            demand = demands[waiting[0]]
            problem = f"`{demand.relation.removeprefix(DEMAND)}` is computed on demand, but a bound column has no value"
            raise new_error(problem, "Give that column a constant, or a variable that another atom binds.", demand.span)
        yield Clause(demands[ready], tuple(body[position] for position in sorted(step.position for step in steps)))
        waiting.remove(ready)
        if not isinstance(ready, Not):
            known.append(ready)


def _demand_for(atom: Atom, patterns: Patterns) -> Atom:
    columns = tuple(term for term, bound in zip(atom.operands, patterns[atom.relation], strict=True) if bound)
    return Atom(atom.span, DEMAND + atom.relation, operands=columns)


def guard(demand: Atom) -> list[Term]:
    """The conditions that match an atom whose columns may be expressions."""
    columns, equations = list(demand.operands), []
    for position, term in enumerate(demand.operands):
        if not isinstance(term, Variable | Literal):
            columns[position] = Variable(term.span, f"{demand.relation}#{position}", type=term.type)
            equations.append(Operation(term.span, "==", operands=(columns[position], term), type=Scalar.bool))
    return [demand.over(*columns), *equations]
