"""The planner turns a rule into a sequence of scans, joins, computations and projections.

**The problem.** A rule says which conditions must hold, but not in what order to check them. The order decides how many
rows grounding visits. It also decides how large the circuit is: adding ten digits in one rule has 10^10 ground
instances, but only about 4,000 if equal partial sums are merged after each digit.

**The algorithm** is greedy ordering of a *left-deep join*, with *selection and projection pushdown*. In the terms of
probabilistic inference, the early projection is variable elimination. We repeat three steps until no condition is left:

1. Run every test whose variables are bound, and solve every equation that has one unknown.
2. If some variables are no longer needed, project them away into an intermediate table, which merges rows. Parts of
   expressions are computed first if that frees their variables.
3. Join with the next atom. Foreign predicates come last, and only once their inputs are known.

The next atom is normally the first, as written, that shares a variable with those before it. If that plan is costly, we
also try the reverse order, and the order of least estimated fan-out. One of those is used only if it is four times
cheaper, because the order decides which proofs top-k keeps, and users expect the one that they wrote. The cost of a
plan is the estimated number of rows that its joins give.

**The layout.** A `Plan` is a tuple of pipelines, and a pipeline is a tuple of operators (`operators.py`). Nothing here
touches data: `grounding/rules.py` supplies the relations' sizes, and `grounding/pipelines.py` runs the result.

**An example.** The plan of `rel total(x + y + z) = a(x) and b(y) and c(z) and x != y` prints as

    scan a(x)
    join b(y)
    filter (x != y)
    compute %2 = (x + y)
    project part#1(%2)          x and y are gone, and rows with equal sums share a gate
    scan part#1(%2)
    join c(z)
    compute %5 = (%2 + z)
    project total(%5)
"""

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
    INTERMEDIATE,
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
"""The operators that always evaluate their first operand, but perhaps not the others."""

CHEAP_PLAN_ROWS = 2000
"""If the written order visits at most this many rows in a sample, we look for no other."""
_WORTH_REORDERING = 4
"""Another order must be this many times cheaper than the written one."""
_SAMPLE_ALONE = frozenset({SAMPLE})

Preference = Callable[["_Planner", int, Atom], tuple[float, ...]]
"""Ranks a waiting atom, given its place in the body. The atom with the least rank is joined next."""


def plan_rule(
    clause: Clause,
    schedule: Schedule,
    sizes: Mapping[int, int],
    recursive: Collection[str],
    delta: int | None,
    projects_early: bool = True,
) -> Plan:
    """Plan a clause. `sizes` has the number of rows that each atom reads in a sample, by its place in the body.

    `recursive` names the relations of the clause's own stratum. With `delta`, the plan finds only the instances in
    which the atom at that place is the first to match a row of the last round. Without `projects_early`, the plan is
    one pipeline and has no intermediate table.
    """
    planner = partial(_Planner, clause, schedule, sizes, recursive, delta, projects_early)
    best = planner(lambda plan, place, atom: (not plan.is_connected(atom), place))
    if best.cost > CHEAP_PLAN_ROWS:
        backwards = planner(lambda plan, place, atom: (not plan.is_connected(atom), -place))
        greedy = planner(lambda plan, place, atom: (plan.fan_out(place, atom), place))
        other = min(greedy, backwards, key=lambda plan: plan.cost)
        best = other if other.cost * _WORTH_REORDERING < best.cost else best
    return Plan(clause, tuple(map(tuple, best.pipelines)), tuple(best.order))


def calls_user_function(term: Term, program: Program) -> bool:
    """Whether the term's outermost operation calls a function that is not one of the standard ones."""
    return isinstance(term, Call) and program.functions[term.function] is not standard.FUNCTIONS.get(term.function)


class _Planner:
    """Builds the plan for one preference among atoms, and estimates its cost. The constructor does all the work."""

    def __init__(
        self,
        clause: Clause,
        schedule: Schedule,
        sizes: Mapping[int, int],
        recursive: Collection[str],
        delta: int | None,
        projects_early: bool,
        preference: Preference,
    ) -> None:
        self._schedule, self._sizes, self._recursive, self._delta = schedule, sizes, recursive, delta
        self._predicates, self._builds_gates = schedule.program.predicates, schedule.builds_gates(clause)
        self._tag = clause.tag if self._builds_gates else None
        self._sample = Variable(clause.head.span, SAMPLE, type=Scalar.i64)
        self._head = self._atom_with_sample(clause.head)
        self._waiting = dict(enumerate(map(self._with_sample, clause.body)))
        """The conditions that are not yet in the plan, by their place in the body."""
        atoms = [term for term in clause.body if isinstance(term, Atom)]
        if clause.head.relation in schedule.varying and not any(atom.relation in schedule.varying for atom in atoms):
            self._waiting[len(clause.body)] = Atom(clause.head.span, SAMPLES, operands=(self._sample,))

        self._bound: dict[str, Variable] = {}
        self._factors: dict[int, str] = {}
        self._serials = count()
        self._free_columns = 0
        """How many columns the current rows can differ in. A projection that keeps as many would merge nothing."""
        self._value_counts: dict[str, float] = {}
        """An estimate of how many values each variable takes."""
        self._rows, self.cost = 1.0, 0.0
        """Estimates of the current number of rows, and of the total that all joins so far have given."""
        self.pipelines: list[list[Operator]] = [[]]
        self.order: list[int] = []

        if delta is not None:
            self._access(delta)
        while self._apply_tests_and_equations():
            ranks = {
                place: (atom.relation in self._predicates, *preference(self, place, atom))
                for place, atom in self._waiting.items()
                if isinstance(atom, Atom) and (atom.relation not in self._predicates or self._has_inputs(atom))
            }
            if projects_early:
                self._project_early()
            self._access(min(ranks, key=ranks.__getitem__))
        head = self._head.over(*map(self._named, self._head.operands))
        tag = self._tag if self._tag is None or isinstance(self._tag, FixedTag) else self._named(self._tag)
        instance = tuple(self._bound[name] for name in clause.origin.variables) if tag and clause.origin else ()
        self._emit(Project(head, self._factors_in_order() if self._builds_gates else None, tag, instance))

    def is_connected(self, term: Term) -> bool:
        """Whether the term shares a bound variable, other than the sample, with the plan so far."""
        return not _SAMPLE_ALONE.issuperset(self._bound.keys() & term.names)

    def fan_out(self, place: int, atom: Atom) -> float:
        """Estimate how many rows of the atom match each current row.

        We assume that its columns are independent, and that each takes the same number of values.
        """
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
        """Whether a condition can only drop rows, because it binds no variable and matches at most once."""
        return self._bound.keys() >= term.names and not (
            isinstance(term, Atom) and any(isinstance(operand, Wildcard) for operand in term.operands[1:])
        )

    def _is_uncertain(self, term: Term) -> bool:
        """Whether a condition contributes a factor to the rule's gates."""
        if not self._builds_gates or not (atom := atom_of(term)):
            return False
        if atom.relation in self._predicates:
            return self._predicates[atom.relation].tagged
        return self._schedule.has_nodes(atom.relation) and (atom is term or self._schedule.semantics.negates)

    def _emit(self, operator: Operator) -> None:
        self.pipelines[-1].append(operator)

    def _apply_tests_and_equations(self) -> bool:
        """Add every test that can run and every equation that can be solved. Give whether any condition is left."""
        while True:
            for place in [place for place, term in self._waiting.items() if self._is_test(term)]:
                if atom_of(self._waiting[place]):
                    self._access(place)
                else:
                    self._emit(Compute(self._waiting.pop(place)))
            if not (solved := next(self._solvable_equations(), None)):
                return bool(self._waiting)
            place, name, value = solved
            del self._waiting[place]
            self._compute(name, _without_negative_zero(value))

    def _solvable_equations(self) -> Iterator[tuple[int, str, Term]]:
        for place, term in self._waiting.items():
            if isinstance(term, Operation) and term.operator == "==":
                (left, right), bound = term.operands, self._bound.keys()
                if solved := solve(left, right, bound) or solve(right, left, bound):
                    yield place, *solved

    def _compute(self, name: str, term: Term) -> Variable:
        self._emit(Compute(term, name))
        value_counts = [self._value_counts[operand] for operand in term.names]
        self._value_counts[name] = (
            sum(value_counts, 1) if getattr(term, "operator", "") in ("+", "-") else math.prod(value_counts)
        )
        return self._bound.setdefault(name, Variable(term.span, name, type=term.type))

    def _named(self, term: Term) -> Term:
        """Give a variable, literal or wildcard that stands for the term, computing it if need be."""
        return term if isinstance(term, Variable | Literal | Wildcard) else self._compute(self._new_name(), term)

    def _new_name(self) -> str:
        return f"%{next(self._serials)}"

    def _access(self, place: int) -> None:
        """Add the atom or negated atom at this place of the body to the plan."""
        term = self._waiting.pop(place)
        self.order.append(place)
        atom = atom_of(term)
        assert atom
        factor = self._factors.setdefault(place, self._new_name()) if self._is_uncertain(term) else None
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
                self._free_columns += not is_sample
                if isinstance(operand, Variable):
                    self._bound[operand.name] = operand
                    self._value_counts[operand.name] = (
                        1 if is_sample else self._sizes.get(place, 8) ** (1 / max(1, len(columns) - 1))
                    )
        age = Age.ALL
        if self._delta is not None and place <= self._delta and atom.relation in self._recursive:
            age = Age.NEW if place == self._delta else Age.OLD
        kind = Invoke if predicate else Join if self.pipelines[-1] else Scan
        self._emit(kind(atom.over(*columns), known, factor, age))
        for check in checks:
            self._emit(Compute(check))

    def _factors_in_order(self) -> tuple[str, ...]:
        return tuple(name for _, name in sorted(self._factors.items()))

    def _project_early(self) -> None:
        """Before another join, merge the rows that differ only in variables that nothing needs any more."""
        semantics, atoms = self._schedule.semantics, [term for term in self._waiting.values() if atom_of(term)]
        if self._builds_gates and (self._tag or not semantics.distributive):
            return
        if self._factors and len(atoms) == 1 and not self._is_uncertain(atoms[0]):
            return  # Only a join with certain rows is left, and making it cheaper is not worth a layer of gates.
        formulas = {
            place: term for place, term in self._waiting.items() if not atom_of(term) and self.is_connected(term)
        }
        terms = [*self._head.operands, *formulas.values()]
        ready = [part for term in terms if term.operands for part in self._computable_parts(term)]
        inside = {id(term) for part in ready for term in part.walk()}
        uses = [part for term in terms for part in term.walk() if isinstance(part, Variable) and id(part) not in inside]
        joined = set[str]().union(*[atom.names for atom in atoms])
        needed = joined.union(variable.name for variable in uses) & self._bound.keys()
        early = [part for part in ready if not part.names <= needed]
        if len(needed - {SAMPLE}) + len(early) >= self._free_columns:
            return

        names = {part: self._named(part) for part in dict.fromkeys(early)}
        self._head = self._head.over(*(_replaced(term, names) for term in self._head.operands))
        formulas = {place: _replaced(term, names) for place, term in formulas.items()}
        self._waiting |= formulas
        live = joined.union(self._head.names, *(term.names for term in formulas.values()))
        self._bound = {name: variable for name, variable in self._bound.items() if name in live or name == SAMPLE}
        columns = [variable for name, variable in self._bound.items() if name != SAMPLE]
        sample = self._bound.get(SAMPLE, Wildcard(self._head.span))
        table = Atom(self._head.span, f"{INTERMEDIATE}{len(self.pipelines)}", operands=(sample, *columns))

        has_gates = self._builds_gates and bool(self._factors or not semantics.idempotent)
        self._emit(Project(table, self._factors_in_order() if has_gates else None))
        self._factors = {-1: self._new_name()} if has_gates else {}
        self.pipelines.append([Scan(table, frozenset(), self._factors.get(-1))])
        self._free_columns = len(columns)
        self._rows = min(self._rows, math.prod(self._value_counts[variable.name] for variable in columns))

    def _computable_parts(self, term: Term) -> Iterator[Term]:
        """Yield the largest parts of a term that can be computed now, and whose values it will certainly need."""
        is_ready = term.names and self._bound.keys() >= term.names
        if is_ready and not any(map(self._may_raise, term.walk())):
            if term.operands:
                yield term
            return
        for operand in term.operands[:1] if getattr(term, "operator", "") in LAZY_OPERATORS else term.operands:
            yield from self._computable_parts(operand)

    def _may_raise(self, term: Term) -> bool:
        """Whether computing a term early could raise an error on a row that a later condition is there to drop.

        A user's function can, and so can a string that passes its limit.
        """
        makes_string = isinstance(term, Call | Operation) and term.type is Scalar.String
        return makes_string or calls_user_function(term, self._schedule.program)


def _without_negative_zero(term: Term) -> Term:
    """Add 0.0 to a float, which turns -0.0 into 0.0.

    Relations hold no -0.0, and a variable must get the same value whether an equation or an atom binds it.
    """
    if term.type not in FLOAT or isinstance(term, Variable):
        return term
    zero = Literal(Span(Source("<plan>", "0.0"), 0, 3), 0.0, FLOAT, type=term.type)
    return Operation(term.span, "+", operands=(term, zero), type=term.type)


def _replaced(term: Term, names: Mapping[Term, Term]) -> Term:
    return names.get(term) or (
        term.over(*(_replaced(operand, names) for operand in term.operands)) if term.operands else term
    )
