"""Order a rule's conditions, compute its expressions early, and project away the variables that it is done with."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count

from compgen_scl.engine.analysis.ordering import solve
from compgen_scl.engine.analysis.program import Clause, FixedTag, Program, atom_of
from compgen_scl.engine.builtins import standard
from compgen_scl.engine.plan.operators import (
    PART,
    SAMPLE,
    SAMPLES,
    Age,
    AntiJoin,
    Compute,
    Invoke,
    Join,
    Operator,
    Plan,
    Project,
    Scan,
)
from compgen_scl.engine.plan.schedule import Schedule
from compgen_scl.engine.syntax.tree import Atom, Call, Literal, Not, Operation, Term, Variable, Wildcard
from compgen_scl.engine.values.errors import Source, Span
from compgen_scl.engine.values.types import FLOAT, Scalar

LAZY_OPERATORS = "if", "&&", "||"
"""Only their first operand is always evaluated."""

CHEAP = 2000
"""Rows for a sample. No other order is sought for a plan that visits fewer."""
_WORTH_REORDERING = 4
_SAMPLE_ALONE = frozenset({SAMPLE})

Preference = Callable[["_Planner", int, Atom], tuple[float, ...]]


def plan_rule(
    clause: Clause,
    schedule: Schedule,
    sizes: Mapping[int, int],
    recursive: Collection[str],
    delta: int | None,
    narrows: bool = True,
) -> Plan:
    """`sizes` has the rows that each atom has in a sample, by its place in the body.

    With `delta`, find just the instances in which that atom is the first to match one of last round's rows.
    Unless it `narrows`, the plan is one pipeline, and keeps no table in mid-rule.
    The written order stays unless another is far cheaper, since it decides where top-k cuts its proofs.
    """
    planner = partial(_Planner, clause, schedule, sizes, recursive, delta, narrows)
    best = planner(lambda plan, place, atom: (not plan.touches(atom), place))
    if best.cost > CHEAP:
        backwards = planner(lambda plan, place, atom: (not plan.touches(atom), -place))
        greedy = planner(lambda plan, place, atom: (plan.fan_out(place, atom), place))
        other = min(greedy, backwards, key=lambda each: each.cost)
        best = other if other.cost * _WORTH_REORDERING < best.cost else best
    return Plan(clause, tuple(map(tuple, best.pipelines)), tuple(best.order))


def calls_user(term: Term, program: Program) -> bool:
    """Whether its outermost operation is a function that is not one of the standard ones."""
    return isinstance(term, Call) and program.functions[term.function] is not standard.FUNCTIONS.get(term.function)


class _Planner:
    def __init__(
        self,
        clause: Clause,
        schedule: Schedule,
        sizes: Mapping[int, int],
        recursive: Collection[str],
        delta: int | None,
        narrows: bool,
        preference: Preference,
    ) -> None:
        self._schedule, self._sizes, self._recursive, self._delta = schedule, sizes, recursive, delta
        self._predicates, self._records = schedule.program.predicates, schedule.records(clause)
        self._tag = clause.tag if self._records else None
        self._sample = Variable(clause.head.span, SAMPLE, type=Scalar.i64)
        self._head = self._atom_with_sample(clause.head)
        self._waiting = dict(enumerate(map(self._with_sample, clause.body)))
        atoms = [term for term in clause.body if isinstance(term, Atom)]
        if clause.head.relation in schedule.varying and not any(atom.relation in schedule.varying for atom in atoms):
            self._waiting[len(clause.body)] = Atom(clause.head.span, SAMPLES, operands=(self._sample,))

        self._bound: dict[str, Variable] = {}
        self._factors: dict[int, str] = {}
        self._serials = count()
        self._freedom = 0
        """How many columns the rows may differ in. A projection that keeps as many would merge nothing."""
        self._domains: dict[str, float] = {}
        """Estimates, as are the next two: how many values each variable takes."""
        self._rows, self.cost = 1.0, 0.0
        self.pipelines: list[list[Operator]] = [[]]
        self.order: list[int] = []

        if delta is not None:
            self._access(delta)
        while self._settle():
            ranks = {
                place: (atom.relation in self._predicates, *preference(self, place, atom))
                for place, atom in self._waiting.items()
                if isinstance(atom, Atom) and (atom.relation not in self._predicates or self._has_inputs(atom))
            }
            if narrows:
                self._narrow()
            self._access(min(ranks, key=ranks.__getitem__))
        head = self._head.over(*map(self._named, self._head.operands))
        tag = self._tag if self._tag is None or isinstance(self._tag, FixedTag) else self._named(self._tag)
        instance = tuple(self._bound[name] for name in clause.origin.variables) if tag and clause.origin else ()
        self._emit(Project(head, self._product() if self._records else None, tag, instance))

    def touches(self, term: Term) -> bool:
        return not _SAMPLE_ALONE.issuperset(self._bound.keys() & term.names)

    def fan_out(self, place: int, atom: Atom) -> float:
        """Taking a relation's columns to be alike, and independent."""
        columns = atom.operands if atom.relation in self._predicates else atom.operands[1:]
        free = sum(not self._has_value(term) for term in columns)
        return float(self._sizes.get(place, 8) ** (free / len(columns))) if free else 1.0

    def _with_sample(self, term: Term) -> Term:
        if isinstance(term, Not):
            return term.over(self._with_sample(term.operands[0]))
        return (
            self._atom_with_sample(term) if isinstance(term, Atom) and term.relation not in self._predicates else term
        )

    def _atom_with_sample(self, atom: Atom) -> Atom:
        varies = atom.relation in self._schedule.varying
        return atom.over(self._sample if varies else Wildcard(atom.span), *atom.operands)

    def _has_value(self, term: Term) -> bool:
        return isinstance(term, Literal) or (isinstance(term, Variable) and term.name in self._bound)

    def _has_inputs(self, atom: Atom) -> bool:
        return all(map(self._has_value, atom.operands[: len(self._predicates[atom.relation].parameters)]))

    def _is_test(self, term: Term) -> bool:
        """Whether it can only drop rows."""
        return self._bound.keys() >= term.names and not (
            isinstance(term, Atom) and any(isinstance(operand, Wildcard) for operand in term.operands[1:])
        )

    def _is_doubtful(self, term: Term) -> bool:
        if not self._records or not (atom := atom_of(term)):
            return False
        if atom.relation in self._predicates:
            return self._predicates[atom.relation].tagged
        return self._schedule.has_nodes(atom.relation) and (atom is term or self._schedule.semantics.negates)

    def _emit(self, operator: Operator) -> None:
        self.pipelines[-1].append(operator)

    def _settle(self) -> bool:
        """Run each test and solve each equation that can be. Give whether any condition is left."""
        while True:
            for place in [place for place, term in self._waiting.items() if self._is_test(term)]:
                if atom_of(self._waiting[place]):
                    self._access(place)
                else:
                    self._emit(Compute(self._waiting.pop(place)))
            if not (solved := next(self._solutions(), None)):
                return bool(self._waiting)
            place, name, value = solved
            del self._waiting[place]
            self._compute(name, _without_negative_zero(value))

    def _solutions(self) -> Iterator[tuple[int, str, Term]]:
        for place, term in self._waiting.items():
            if isinstance(term, Operation) and term.operator == "==":
                (left, right), bound = term.operands, self._bound.keys()
                if solved := solve(left, right, bound) or solve(right, left, bound):
                    yield place, *solved

    def _compute(self, name: str, term: Term) -> Variable:
        self._emit(Compute(term, name))
        domains = [self._domains[each] for each in term.names]
        self._domains[name] = sum(domains, 1) if getattr(term, "operator", "") in ("+", "-") else math.prod(domains)
        return self._bound.setdefault(name, Variable(term.span, name, type=term.type))

    def _named(self, term: Term) -> Term:
        return term if isinstance(term, Variable | Literal | Wildcard) else self._compute(self._new_name(), term)

    def _new_name(self) -> str:
        return f"%{next(self._serials)}"

    def _access(self, place: int) -> None:
        term = self._waiting.pop(place)
        self.order.append(place)
        atom = atom_of(term)
        assert atom
        factor = self._factors.setdefault(place, self._new_name()) if self._is_doubtful(term) else None
        known, predicate = frozenset(self._bound), self._predicates.get(atom.relation)
        if term is not atom:
            self._emit(AntiJoin(atom, known, factor))
            return
        self._rows *= self.fan_out(place, atom)
        self.cost += self._rows

        # A variable that the atom names twice is bound by one column, and compared with the other.
        columns, checks = list(atom.operands), []
        for column, operand in enumerate(columns):
            is_sample = column == 0 and not predicate
            if isinstance(operand, Variable) and operand.name in self._bound.keys() - known:
                columns[column] = replace(operand, name=self._new_name())
                checks.append(Operation(operand.span, "==", operands=(columns[column], operand), type=Scalar.bool))
            elif not self._has_value(operand):
                self._freedom += not is_sample
                if isinstance(operand, Variable):
                    self._bound[operand.name] = operand
                    self._domains[operand.name] = (
                        1 if is_sample else self._sizes.get(place, 8) ** (1 / max(1, len(columns) - 1))
                    )
        age = Age.ALL
        if self._delta is not None and place <= self._delta and atom.relation in self._recursive:
            age = Age.NEW if place == self._delta else Age.OLD
        kind = Invoke if predicate else Join if self.pipelines[-1] else Scan
        self._emit(kind(atom.over(*columns), known, factor, age))
        for check in checks:
            self._emit(Compute(check))

    def _product(self) -> tuple[str, ...]:
        return tuple(name for _, name in sorted(self._factors.items()))

    def _narrow(self) -> None:
        """Before another join, merge the rows that differ only in variables that nothing needs any more."""
        semantics, atoms = self._schedule.semantics, [term for term in self._waiting.values() if atom_of(term)]
        if self._records and (self._tag or not semantics.distributive):
            return
        if self._factors and len(atoms) == 1 and not self._is_doubtful(atoms[0]):
            return  # One more look-up among certain rows is not worth a layer of gates.
        formulas = {place: term for place, term in self._waiting.items() if not atom_of(term) and self.touches(term)}
        terms = [*self._head.operands, *formulas.values()]
        ready = [part for term in terms if term.operands for part in self._computable(term)]
        inside = {id(term) for part in ready for term in part.walk()}
        uses = [each for term in terms for each in term.walk() if isinstance(each, Variable) and id(each) not in inside]
        joined = set[str]().union(*[atom.names for atom in atoms])
        needed = joined.union(variable.name for variable in uses) & self._bound.keys()
        early = [part for part in ready if not part.names <= needed]
        if len(needed - {SAMPLE}) + len(early) >= self._freedom:
            return

        names = {part: self._named(part) for part in dict.fromkeys(early)}
        self._head = self._head.over(*(_replaced(term, names) for term in self._head.operands))
        formulas = {place: _replaced(term, names) for place, term in formulas.items()}
        self._waiting |= formulas
        live = joined.union(self._head.names, *(term.names for term in formulas.values()))
        self._bound = {name: variable for name, variable in self._bound.items() if name in live or name == SAMPLE}
        columns = [variable for name, variable in self._bound.items() if name != SAMPLE]
        sample = self._bound.get(SAMPLE, Wildcard(self._head.span))
        table = Atom(self._head.span, f"{PART}{len(self.pipelines)}", operands=(sample, *columns))

        has_gates = self._records and bool(self._factors or not semantics.idempotent)
        self._emit(Project(table, self._product() if has_gates else None))
        self._factors = {-1: self._new_name()} if has_gates else {}
        self.pipelines.append([Scan(table, frozenset(), self._factors.get(-1))])
        self._freedom = len(columns)
        self._rows = min(self._rows, math.prod(self._domains[variable.name] for variable in columns))

    def _computable(self, term: Term) -> Iterator[Term]:
        """The largest parts of a term that could be computed now, and that it is sure to need."""
        is_ready = term.names and self._bound.keys() >= term.names
        if is_ready and not any(map(self._may_complain, term.walk())):
            if term.operands:
                yield term
            return
        for operand in term.operands[:1] if getattr(term, "operator", "") in LAZY_OPERATORS else term.operands:
            yield from self._computable(operand)

    def _may_complain(self, term: Term) -> bool:
        """Users' functions and the limit on strings must not see rows that a later condition is there to drop."""
        makes_string = isinstance(term, Call | Operation) and term.type is Scalar.String
        return makes_string or calls_user(term, self._schedule.program)


def _without_negative_zero(term: Term) -> Term:
    """A variable's value must be the same whether an equation binds it or an atom, and relations hold no -0.0."""
    if term.type not in FLOAT or isinstance(term, Variable):
        return term
    zero = Literal(Span(Source("<plan>", "0.0"), 0, 3), 0.0, FLOAT, type=term.type)
    return Operation(term.span, "+", operands=(term, zero), type=term.type)


def _replaced(term: Term, names: Mapping[Term, Term]) -> Term:
    return names.get(term) or (
        term.over(*(_replaced(each, names) for each in term.operands)) if term.operands else term
    )
