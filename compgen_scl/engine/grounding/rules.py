"""Ground one clause for a batch, giving each sample the plan that it would have got alone.

A plan decides the shape of a circuit, and so which proofs top-k keeps. It must therefore depend only on a sample's own
rows in the current round, and never on the rest of the batch. We round each relation's size in each sample down to a
power of 4, and plan for those sizes. Usually all samples get the same plan, and the clause runs once. Otherwise it runs
once for each plan, on the samples that got it.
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
from compgen_scl.engine.grounding.pipelines import ExecutablePlan
from compgen_scl.engine.grounding.stages import IntermediateTooLarge
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.jit import lean_kernel
from compgen_scl.engine.plan.operators import Plan
from compgen_scl.engine.plan.planner import CHEAP_PLAN_ROWS, plan_rule
from compgen_scl.engine.plan.schedule import Schedule
from compgen_scl.engine.syntax.tree import Atom
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import ScallopError
from compgen_scl.engine.values.limits import LimitExceeded

SizeClasses = tuple[int, ...]
"""For each atom, the logarithm to base 4 of the number of rows that it reads in a sample, rounded down."""


class BatchTooLarge(Exception):
    """A database has passed a limit. Its samples may each be within it, so the grounder tries fewer at a time."""

    def __init__(self, error: ScallopError) -> None:
        self.error = error


@dataclass
class RuleStatistics:
    """What one rule or aggregate did while a batch was grounded."""

    rows: int = 0
    instances: int = 0
    visited: int = 0
    seconds: float = 0.0
    plans: list[Plan] = field(default_factory=list)
    """The plans that ran. A recursive rule has one for each recursive atom, and different sizes can add more."""


StatisticsByRule = dict[Clause | Aggregation, RuleStatistics]


class _PlanChoice(NamedTuple):
    size_classes: SizeClasses
    samples: Array | None = None
    """(samples,) of bool: the samples that get the plan for these sizes. None if all do."""


class RuleGrounder:
    """Grounds one clause. If it is recursive, `delta` is the place of the atom that reads only the newest rows."""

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
        self.plans: dict[SizeClasses, ExecutablePlan] = {}
        """Those that have been needed so far."""
        self._plans_by_order: dict[tuple[int, ...], ExecutablePlan] = {}

    def ground(self, database: Database, profile: StatisticsByRule | None) -> None:
        totals = []
        for place, relation in self.atoms.items():
            table = database.tables[relation]
            total = table.delta_end - table.delta_start if place == self.delta else table.delta_end
            if not total and profile is None:
                return
            totals.append(total)
        most_rows = math.prod([total + 1 for total in totals]) if all(totals) else 0
        has_choices = len(totals) > 2 and most_rows > CHEAP_PLAN_ROWS
        most_steps = self._schedule.program.limits.steps
        try:
            for size_classes, samples in self._choices(database, totals) if has_choices else self._as_written:
                database.active_samples = samples
                if most_rows > most_steps and (least := self._plan(size_classes).least_visits(database)) > most_steps:
                    database.visit(int(least))  # Which refuses it, without the wait.
                self._run_within_limits(size_classes, database, profile)
        except LimitExceeded as exceeded:
            (limit, problem, advice), head = exceeded.args, self.clause.head
            name = "" if "#" in head.relation else f" for `{head.relation}`"
            raise BatchTooLarge(
                self._schedule.program.limits.exceeded(limit, f"this rule{name} {problem}", head.span, advice)
            ) from None

    def _choices(self, database: Database, totals: Sequence[int]) -> list[_PlanChoice]:
        """Give a choice for each distinct plan. A sample in which some atom has no rows is in none of them."""
        sizes = np.empty((len(totals), database.sample_count), np.int64)
        for row, (place, relation) in enumerate(self.atoms.items()):
            is_shared = database.sample_count == 1 or not self._varies[row]
            table = database.tables[relation]
            sizes[row] = totals[row] if is_shared else table.sample_sizes(database.sample_count, place == self.delta)
        distinct = np.empty((database.sample_count, len(totals)), np.int64)
        choice_of_sample = np.empty(database.sample_count, np.int64)
        count = _find_size_classes(sizes, self._varies, CHEAP_PLAN_ROWS, distinct, choice_of_sample)

        found = list(map(tuple, distinct[:count].tolist()))
        plans = {self._plan(size_classes): size_classes for size_classes in found}
        if len(plans) < 2:
            return list(map(_PlanChoice, plans.values()))
        # Each mask ends with False, which is what a `choice_of_sample` of -1 selects.
        uses_plan = [np.array([*(self.plans[size_classes] is plan for size_classes in found), False]) for plan in plans]
        return [
            _PlanChoice(size_classes, mask[choice_of_sample])
            for size_classes, mask in zip(plans.values(), uses_plan, strict=True)
        ]

    def _plan(self, size_classes: SizeClasses) -> ExecutablePlan:
        if size_classes not in self.plans:
            plan = self._new_plan(size_classes, projects_early=True)
            if plan.order not in self._plans_by_order:
                self._plans_by_order[plan.order] = ExecutablePlan(plan, self._schedule, self._symbols)
            self.plans[size_classes] = self._plans_by_order[plan.order]
        return self.plans[size_classes]

    def _new_plan(self, size_classes: SizeClasses, projects_early: bool) -> Plan:
        sizes = {place: 4**size_class for place, size_class in zip(self.atoms, size_classes, strict=True)}
        return plan_rule(self.clause, self._schedule, sizes, self._recursive, self.delta, projects_early)

    def _run_within_limits(
        self, size_classes: SizeClasses, database: Database, profile: StatisticsByRule | None
    ) -> None:
        terms = database.circuit.size
        try:
            self._run(self._plan(size_classes), database, profile)
        except IntermediateTooLarge:
            if database.sample_count > 1:
                raise  # The grounder will first try fewer samples at a time.
            # A later condition may drop most of that table's rows, so we try a plan without intermediate tables.
            # No output depends on the gates of the failed attempt, so they need not count against the limit.
            database.circuit.size = terms
            plan = ExecutablePlan(self._new_plan(size_classes, projects_early=False), self._schedule, self._symbols)
            self._run(plan, database, profile)

    def _run(self, plan: ExecutablePlan, database: Database, profile: StatisticsByRule | None) -> None:
        if profile is None:
            plan(database)
            return
        head, statistics = database.tables[self.clause.head.relation], profile.setdefault(self.clause, RuleStatistics())
        rows, instances, steps, started = head.size, database.instances, database.steps, perf_counter()
        plan(database)
        statistics.seconds += perf_counter() - started
        statistics.rows += head.size - rows
        statistics.instances += database.instances - instances
        statistics.visited += database.steps - steps
        if plan.plan not in statistics.plans:
            statistics.plans.append(plan.plan)


@lean_kernel
def _find_size_classes(sizes: Array, varies: Array, cheap: int, distinct: Array, choice_of_sample: Array) -> int:
    """Write the distinct size classes of the samples into the rows of `distinct`, and give their number.

    `sizes` is (atoms, samples). `choice_of_sample` receives each sample's row of `distinct`, or -1 if one of its atoms
    has no rows. A relation that `varies` counts as one row larger. If the product of a sample's sizes is at most
    `cheap`, all its classes are 0, for which the planner keeps the written order.
    """
    count = 0
    for sample in range(len(choice_of_sample)):
        product, choice_of_sample[sample] = 1.0, 0
        for atom in range(len(sizes)):
            product *= sizes[atom, sample] + varies[atom]
            if not sizes[atom, sample]:
                choice_of_sample[sample] = -1
        if choice_of_sample[sample] < 0:
            continue
        for atom in range(len(sizes)):
            size, distinct[count, atom] = sizes[atom, sample] + varies[atom], 0
            while size > 1 and product > cheap:
                size, distinct[count, atom] = size >> 2, distinct[count, atom] + 1
        place = atom = 0  # Look for the first equal row. The row just written is one, so the search ends.
        while atom < len(sizes):
            place, atom = (place, atom + 1) if distinct[place, atom] == distinct[count, atom] else (place + 1, 0)
        choice_of_sample[sample], count = place, max(count, place + 1)
    return count
