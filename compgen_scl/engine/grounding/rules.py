"""Ground one clause for a batch, with the plan that each sample would have got alone.

The plan decides the shape of a circuit, and so where top-k cuts its proofs. It is therefore chosen from a sample's own
rows in the current round, and never from the batch's. Samples mostly agree, and then the clause runs once. Otherwise it
runs once for each plan, on the samples that chose it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.analysis.program import Aggregation, Clause
from compgen_scl.engine.compiled import Array
from compgen_scl.engine.errors import ScallopError
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.pipelines import LinkedPlan, PartTooLarge
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.limits import LimitExceeded
from compgen_scl.engine.plan.operators import Plan
from compgen_scl.engine.plan.planner import CHEAP, plan_rule
from compgen_scl.engine.plan.schedule import Schedule
from compgen_scl.engine.syntax.tree import Atom

Magnitudes = tuple[int, ...]
"""For each atom, the rough number of rows that it reads in a sample, as a power of 4."""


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


class _Choice(NamedTuple):
    magnitudes: Magnitudes
    samples: Array | None = None
    """(samples,), of bool: those that the plan for these magnitudes is for. None for all."""


class RuleGrounder:
    """A clause, and `delta`: the place of the atom that reads last round's rows, if it is recursive."""

    def __init__(
        self, clause: Clause, delta: int | None, recursive: frozenset[str], schedule: Schedule, symbols: Symbols
    ) -> None:
        self.clause, self.delta = clause, delta
        self._recursive, self._schedule, self._symbols = recursive, schedule, symbols
        self.atoms = {
            place: term.relation
            for place, term in enumerate(clause.body)
            if isinstance(term, Atom) and term.relation not in schedule.program.predicates
        }
        """The relation that is read at each place of the body."""
        self._as_written = [_Choice((0,) * len(self.atoms))]
        self._plans: dict[Magnitudes, LinkedPlan] = {}
        self._distinct_plans: dict[tuple[int, ...], LinkedPlan] = {}

    def ground(self, database: Database, profile: Profile | None) -> None:
        totals = []
        for place, relation in self.atoms.items():
            table = database.tables[relation]
            total = table.end - table.newest if place == self.delta else table.end
            if not total and profile is None:
                return
            totals.append(total + (relation in self._schedule.varying))
        has_choices = len(totals) > 2 and math.prod(totals) > CHEAP
        try:
            for magnitudes, samples in self._choices(database, totals) if has_choices else self._as_written:
                database.chosen = samples
                self._run_within_limits(magnitudes, database, profile)
        except LimitExceeded as exceeded:
            (limit, problem, advice), head = exceeded.args, self.clause.head
            name = "" if "#" in head.relation else f" for `{head.relation}`"
            raise TooLarge(
                self._schedule.program.limits.exceeded(limit, f"this rule{name} {problem}", head.span, advice)
            ) from None

    def _choices(self, database: Database, totals: Sequence[int]) -> list[_Choice]:
        """One for each distinct plan. A sample in which some atom has no rows needs none."""
        if database.samples == 1:
            return [_Choice(_magnitudes(totals))]
        sizes, active = np.empty((database.samples, len(totals)), np.int64), np.ones(database.samples, bool)
        for column, (place, relation) in enumerate(self.atoms.items()):
            if relation in self._schedule.varying:
                counts = database.tables[relation].sample_sizes(database.samples, only_newest=place == self.delta)
                sizes[:, column], active = counts + 1, active & (counts > 0)
            else:
                sizes[:, column] = totals[column]
        samples = active.nonzero()[0].tolist()
        rows = list(map(tuple, sizes[active].tolist()))
        magnitudes = {row: _magnitudes(row) for row in dict.fromkeys(rows)}
        plans = {self._plan(each): each for each in magnitudes.values()}
        if len(plans) < 2:
            return list(map(_Choice, plans.values()))
        masks = {plan: np.zeros(database.samples, bool) for plan in plans}
        for sample, row in zip(samples, rows, strict=True):
            masks[self._plan(magnitudes[row])][sample] = True
        return [_Choice(plans[plan], mask) for plan, mask in masks.items()]

    def _plan(self, magnitudes: Magnitudes) -> LinkedPlan:
        if magnitudes not in self._plans:
            plan = self._planned(magnitudes, narrows=True)
            if plan.order not in self._distinct_plans:
                self._distinct_plans[plan.order] = LinkedPlan(plan, self._schedule, self._symbols)
            self._plans[magnitudes] = self._distinct_plans[plan.order]
        return self._plans[magnitudes]

    def _planned(self, magnitudes: Magnitudes, narrows: bool) -> Plan:
        sizes = {place: 4**magnitude for place, magnitude in zip(self.atoms, magnitudes, strict=True)}
        return plan_rule(self.clause, self._schedule, sizes, self._recursive, self.delta, narrows)

    def _run_within_limits(self, magnitudes: Magnitudes, database: Database, profile: Profile | None) -> None:
        terms = database.circuit.size
        try:
            self._run(self._plan(magnitudes), database, profile)
        except PartTooLarge:
            if database.samples > 1:
                raise  # Dividing the batch comes first.
            # A later condition may drop most of those rows. No output will reach the gates made for them.
            database.circuit.size = terms
            plan = LinkedPlan(self._planned(magnitudes, narrows=False), self._schedule, self._symbols)
            self._run(plan, database, profile)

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


def _magnitudes(sizes: Sequence[int]) -> Magnitudes:
    """Where even a product of the relations is cheap, all count as tiny, which keeps the written order."""
    return tuple([size.bit_length() // 2 for size in sizes]) if math.prod(sizes) > CHEAP else (0,) * len(sizes)
