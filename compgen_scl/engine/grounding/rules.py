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
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.pipelines import LinkedPlan, PartTooLarge
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.jit import lean_kernel
from compgen_scl.engine.plan.operators import Plan
from compgen_scl.engine.plan.planner import CHEAP, plan_rule
from compgen_scl.engine.plan.schedule import Schedule
from compgen_scl.engine.syntax.tree import Atom
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import ScallopError
from compgen_scl.engine.values.limits import LimitExceeded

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


class _PlanChoice(NamedTuple):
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
        self._varies = np.array([relation in schedule.varying for relation in self.atoms.values()], np.int64)
        self._as_written = [_PlanChoice((0,) * len(self.atoms))]
        self._plans: dict[Magnitudes, LinkedPlan] = {}
        self._distinct_plans: dict[tuple[int, ...], LinkedPlan] = {}

    def ground(self, database: Database, profile: Profile | None) -> None:
        totals = []
        for place, relation in self.atoms.items():
            table = database.tables[relation]
            total = table.end - table.newest if place == self.delta else table.end
            if not total and profile is None:
                return
            totals.append(total)
        has_choices = len(totals) > 2 and all(totals) and math.prod([total + 1 for total in totals]) > CHEAP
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

    def _choices(self, database: Database, totals: Sequence[int]) -> list[_PlanChoice]:
        """One for each distinct plan. A sample in which some atom has no rows needs none."""
        sizes = np.empty((len(totals), database.samples), np.int64)
        for row, (place, relation) in enumerate(self.atoms.items()):
            is_shared = database.samples == 1 or not self._varies[row]
            table = database.tables[relation]
            sizes[row] = totals[row] if is_shared else table.sample_sizes(database.samples, place == self.delta)
        distinct, which = np.empty((database.samples, len(totals)), np.int64), np.empty(database.samples, np.int64)
        count = _find_magnitudes(sizes, self._varies, CHEAP, distinct, which)

        found = list(map(tuple, distinct[:count].tolist()))
        plans = {self._plan(magnitudes): magnitudes for magnitudes in found}
        if len(plans) < 2:
            return list(map(_PlanChoice, plans.values()))
        # The last entry of each list is for the samples whose `which` is -1.
        takes = [np.array([*(self._plans[magnitudes] is plan for magnitudes in found), False]) for plan in plans]
        return [_PlanChoice(magnitudes, taken[which]) for magnitudes, taken in zip(plans.values(), takes, strict=True)]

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


@lean_kernel
def _find_magnitudes(sizes: Array, varies: Array, cheap: int, distinct: Array, which: Array) -> int:
    """From `sizes`, which is (atoms, samples), list the `distinct` magnitudes, and give how many there are.

    `which` gets the place of each sample's among them, or -1 if an atom has no rows. A relation that varies counts one
    row more. Where even the product of the sizes is cheap, all magnitudes are 0, which keeps the written order.
    """
    count = 0
    for sample in range(len(which)):
        product, which[sample] = 1.0, 0
        for atom in range(len(sizes)):
            product *= sizes[atom, sample] + varies[atom]
            if not sizes[atom, sample]:
                which[sample] = -1
        if which[sample] < 0:
            continue
        for atom in range(len(sizes)):
            size, distinct[count, atom] = sizes[atom, sample] + varies[atom], 0
            while size > 1 and product > cheap:
                size, distinct[count, atom] = size >> 2, distinct[count, atom] + 1
        place = atom = 0  # The search ends at the latest at the row just written.
        while atom < len(sizes):
            place, atom = (place, atom + 1) if distinct[place, atom] == distinct[count, atom] else (place + 1, 0)
        which[sample], count = place, max(count, place + 1)
    return count
