"""Ground one stratum, semi-naively: each ground instance of a rule is found exactly once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count
from time import perf_counter

import numpy as np

from compgen_scl.engine.analysis.inline_facts import column_of
from compgen_scl.engine.analysis.program import Aggregation, Clause, Stratum, atom_of
from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.grounding.agenda import Agenda
from compgen_scl.engine.grounding.aggregates import ground_aggregation
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.possibility import drop_impossible_rows
from compgen_scl.engine.grounding.rules import Activity, Profile, RuleGrounder, TooLarge
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import NO_COLUMN
from compgen_scl.engine.grounding.weighing import ground_by_weight
from compgen_scl.engine.plan.schedule import Schedule, reads_tags
from compgen_scl.engine.syntax.tree import Atom, Not
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import Span
from compgen_scl.engine.values.limits import LimitExceeded


class StratumGrounder:
    def __init__(self, stratum: Stratum, schedule: Schedule, symbols: Symbols, rounds: int | None) -> None:
        self.stratum, self._schedule, self._symbols = stratum, schedule, symbols
        own = frozenset(stratum.relations)
        rules = [
            RuleGrounder(clause, delta, own, schedule, symbols)
            for clause in stratum.clauses
            for delta in _deltas(clause, own)
        ]
        limits = schedule.program.limits
        for span, plans in Counter(rule.clause.head.span for rule in rules).items():
            if plans > limits.alternatives:
                problem = "this rule has too many recursive atoms in all its alternatives"
                raise limits.exceeded("alternatives", problem, span, "Split it")
        self._base = [rule for rule in rules if rule.delta is None]
        self._recursive = [rule for rule in rules if rule.delta is not None]
        self._agenda = Agenda(self._recursive, symbols)
        terms = [term for clause in stratum.clauses for term in clause.body if isinstance(term, Not)]
        self._negated = {atom.relation: atom.span for term in terms if (atom := atom_of(term))}
        # A first round that only enters facts does not count.
        self._last_round = None if rounds is None else max(1, rounds + (not self._base))

    def ground(self, database: Database, given: Mapping[str, Array], profile: Profile | None = None) -> None:
        """`given` has the batch's facts, as the sample, the values and the node."""
        database.begin_stratum()
        if self.stratum.aggregation:
            self._aggregate(self.stratum.aggregation, database, profile)
            return
        for relation in self.stratum.relations:
            database.new_table(relation)
            self._enter_facts(relation, database, given)
        for relation, span in self._negated.items():
            self._prepare_negation(relation, span, database)

        limits, rules, touched = self._schedule.program.limits, self._base, set(self.stratum.relations)
        for round in count(1):
            for rule in rules:
                rule.ground(database, profile)
                touched.add(rule.clause.head.relation)
            touched = {relation for relation in touched if database.tables[relation].advance()}
            if not self._recursive or not touched or round == self._last_round:
                return
            if round > limits.rounds:
                heads = [rule.clause.head for rule in self._recursive]
                head = next((head for head in heads if head.relation in touched), heads[0])
                problem = f"the recursion of `{head.relation.rpartition('#')[2]}` does not stop"
                raise limits.exceeded("rounds", problem, head.span, "Bound it with a comparison on certain values")
            # A profile lists every rule, so each runs at least once.
            runs_all = profile is not None and round == 1
            rules = self._recursive if runs_all else self._agenda.due(touched, database.tables)

    def _aggregate(self, aggregation: Aggregation, database: Database, profile: Profile | None) -> None:
        started, table = perf_counter(), database.new_table(aggregation.result)
        try:
            (ground_by_weight if reads_tags(self.stratum) else ground_aggregation)(aggregation, database)
        except LimitExceeded as exceeded:
            raise self._too_large(exceeded, aggregation.name, aggregation.span) from None
        table.advance()
        if profile is not None:
            elements = database.tables[aggregation.elements].size
            profile[aggregation] = Activity(table.size, elements, elements, perf_counter() - started)

    def _prepare_negation(self, relation: str, span: Span, database: Database) -> None:
        database.simplify(relation)
        if not self._schedule.semantics.negates and self._schedule.has_nodes(relation):
            try:
                drop_impossible_rows(relation, database)
            except LimitExceeded as exceeded:
                raise self._too_large(exceeded, "not", span) from None

    def _too_large(self, exceeded: LimitExceeded, keyword: str, span: Span) -> TooLarge:
        limit, problem, advice = exceeded.args
        return TooLarge(self._schedule.program.limits.exceeded(limit, f"this `{keyword}` {problem}", span, advice))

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


def _deltas(clause: Clause, recursive: frozenset[str]) -> Sequence[int | None]:
    """The places of its recursive atoms, or a lone None."""
    body = enumerate(clause.body)
    return [place for place, term in body if isinstance(term, Atom) and term.relation in recursive] or [None]
