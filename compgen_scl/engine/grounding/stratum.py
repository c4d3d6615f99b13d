"""Ground one stratum, semi-naively: each ground instance of a rule is found exactly once."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, zip_longest
from time import perf_counter

import numpy as np

from compgen_scl.engine.analysis.program import Aggregation, Clause, Stratum, atom_of
from compgen_scl.engine.analysis.stated import column_of
from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.compiled import Array
from compgen_scl.engine.errors import ScallopError
from compgen_scl.engine.grounding.aggregates import ground_aggregation
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.pipelines import LinkedPlan, PartTooLarge
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import NO_COLUMN
from compgen_scl.engine.grounding.weighing import ground_by_weight
from compgen_scl.engine.limits import LimitExceeded
from compgen_scl.engine.plan.operators import Plan
from compgen_scl.engine.plan.planner import CHEAP, plan_rule
from compgen_scl.engine.plan.schedule import Schedule, reads_tags
from compgen_scl.engine.syntax.tree import Atom, Not


class TooLarge(Exception):
    """A limit that a batch has passed, though each of its samples alone may not."""

    def __init__(self, error: ScallopError) -> None:
        self.error = error


@dataclass
class Activity:
    """What one rule or aggregate did while a batch was grounded."""

    rows: int = 0
    instances: int = 0
    visited: int = 0
    seconds: float = 0.0
    plans: list[Plan] = field(default_factory=list)
    """Those that ran. A recursive rule has one for each recursive atom, and the sizes of relations can add more."""


Profile = dict[Clause | Aggregation, Activity]


class _Rule:
    """A clause, with the atom that reads last round's rows. It has a plan for each rough size of its relations."""

    def __init__(
        self, clause: Clause, delta: int | None, stratum: Stratum, schedule: Schedule, symbols: Symbols
    ) -> None:
        self.clause, self.delta = clause, delta
        self._stratum, self._schedule, self._symbols = stratum, schedule, symbols
        self._atoms = {
            place: term.relation
            for place, term in enumerate(clause.body)
            if isinstance(term, Atom) and term.relation not in schedule.program.predicates
        }
        self._has_choices = len(self._atoms) > 2
        self._plans: dict[tuple[int, ...], LinkedPlan] = {}

    def ground(self, database: Database, profile: Profile | None) -> None:
        sizes = []
        for place, relation in self._atoms.items():
            table = database.tables[relation]
            size = table.end - table.newest if place == self.delta else table.end
            if not size and profile is None:
                return
            if self._has_choices:
                sizes.append(size // database.samples + 1 if relation in self._schedule.varying else size)
        key = tuple([size.bit_length() // 2 for size in sizes]) if math.prod(sizes) > CHEAP else ()
        plan = self._plans.get(key) or self._plans.setdefault(key, self._plan(key))
        terms = database.circuit.size
        try:
            try:
                self._run(plan, database, profile)
            except PartTooLarge:
                if database.samples > database.allowance:
                    raise  # Dividing the batch comes first.
                # A later condition may drop most of those rows. No output will reach the gates made for them.
                database.circuit.size = terms
                self._run(self._plan(key, narrows=False), database, profile)
        except LimitExceeded as exceeded:
            (limit, problem, advice), head = exceeded.args, self.clause.head
            name = "" if "#" in head.relation else f" for `{head.relation}`"
            raise TooLarge(
                self._schedule.program.limits.exceeded(limit, f"this rule{name} {problem}", head.span, advice)
            ) from None

    def _plan(self, magnitudes: Sequence[int], narrows: bool = True) -> LinkedPlan:
        sizes = {place: 4**magnitude for place, magnitude in zip_longest(self._atoms, magnitudes, fillvalue=0)}
        plan = plan_rule(self.clause, self._schedule, sizes, self._stratum.relations, self.delta, narrows)
        return LinkedPlan(plan, self._schedule, self._symbols)

    def _run(self, plan: LinkedPlan, database: Database, profile: Profile | None) -> None:
        if profile is None:
            plan(database)
            return
        head, activity = database.tables[self.clause.head.relation], profile.setdefault(self.clause, Activity())
        rows, instances, steps, started = head.size, database.instances, database.steps, perf_counter()
        plan(database)
        activity.seconds += perf_counter() - started
        activity.rows += head.size - rows
        activity.instances += database.instances - instances
        activity.visited += database.steps - steps
        if plan.plan not in activity.plans:
            activity.plans.append(plan.plan)


class StratumGrounder:
    def __init__(self, stratum: Stratum, schedule: Schedule, symbols: Symbols, rounds: int | None) -> None:
        self.stratum, self._schedule, self._symbols = stratum, schedule, symbols
        rules = [_Rule(c, delta, stratum, schedule, symbols) for c in stratum.clauses for delta in self._deltas(c)]
        limits = schedule.program.limits
        for span, plans in Counter(rule.clause.head.span for rule in rules).items():
            if plans > limits.alternatives:
                problem = "this rule has too many recursive atoms in all its alternatives"
                raise limits.exceeded("alternatives", problem, span, "Split it")
        self._base = [rule for rule in rules if rule.delta is None]
        self._recursive = [rule for rule in rules if rule.delta is not None]
        terms = [term for clause in stratum.clauses for term in clause.body if isinstance(term, Not)]
        self._negated = {atom.relation for term in terms if (atom := atom_of(term))}
        # A first round that only enters facts does not count.
        self._last_round = None if rounds is None else max(1, rounds + (not self._base))

    def _deltas(self, clause: Clause) -> Sequence[int | None]:
        """The places of its recursive atoms, or a lone None."""
        own, body = self.stratum.relations, enumerate(clause.body)
        return [place for place, term in body if isinstance(term, Atom) and term.relation in own] or [None]

    def ground(self, database: Database, given: Mapping[str, Array], profile: Profile | None = None) -> None:
        """`given` has the batch's facts, as the sample, the values and the node."""
        stratum, limits = self.stratum, self._schedule.program.limits
        database.steps = 0
        if stratum.aggregation:
            started, table = perf_counter(), database.new_table(stratum.aggregation.result)
            try:
                (ground_by_weight if reads_tags(stratum) else ground_aggregation)(stratum.aggregation, database)
            except LimitExceeded as exceeded:
                limit, problem, advice = exceeded.args
                problem = f"this `{stratum.aggregation.name}` {problem}"
                raise TooLarge(limits.exceeded(limit, problem, stratum.aggregation.span, advice)) from None
            table.advance()
            if profile is not None:
                elements = database.tables[stratum.aggregation.elements].size
                profile[stratum.aggregation] = Activity(table.size, elements, elements, perf_counter() - started)
            return

        tables = {relation: database.new_table(relation) for relation in stratum.relations}
        for relation in stratum.relations:
            self._enter_facts(relation, database, given)
        for relation in self._negated:
            database.simplify(relation)
        rules = self._base
        for round in count(1):
            for rule in rules:
                rule.ground(database, profile)
            grown = [relation for relation, table in tables.items() if table.advance()]
            if not self._recursive or not grown or round == self._last_round:
                return
            if round > limits.rounds:
                heads = [rule.clause.head for rule in self._recursive]
                head = next((head for head in heads if head.relation in grown), heads[0])
                problem = f"the recursion of `{head.relation.rpartition('#')[2]}` does not stop"
                raise limits.exceeded("rounds", problem, head.span, "Bound it with a comparison on certain values")
            rules = self._recursive

    def _enter_facts(self, relation: str, database: Database, given: Mapping[str, Array]) -> None:
        table, schedule = database.tables[relation], self._schedule
        pieces = [given[relation]] if relation in given else []
        if relation in self._stated:
            rows = self._stated[relation].copy()
            if relation in schedule.uncertain:
                rows[:, -1] = self._stated_nodes(relation, database)
            pieces.append(database.in_every_sample(rows) if relation in schedule.varying else rows)
        for rows in pieces:
            if schedule.has_nodes(relation):
                table.derive(rows, None, rows.shape[1] - 1, NO_COLUMN, database.circuit)
            else:
                table.add(rows)

    @cached_property
    def _stated(self) -> dict[str, Array]:
        program, stated = self._schedule.program, {}
        for relation in self.stratum.relations:
            if facts := program.facts.get(relation):
                rows = stated[relation] = np.zeros((len(facts), len(program.types[relation]) + 2), np.int64)
                for place, type in enumerate(program.types[relation]):
                    rows[:, 1 + place] = self._symbols.encode(column_of(facts, place), type)
        return stated

    def _stated_nodes(self, relation: str, database: Database) -> list[int]:
        semantics, nodes = self._schedule.semantics, []
        traced = semantics.traces and "#" not in relation
        for row, tag, group, span in self._schedule.program.facts[relation]:
            if traced and (tag is None or not semantics.tagged):
                tag = 1.0
            nodes.append(ONE if tag is None else database.leaves.add((relation, row), tag, span, group))
        return nodes
