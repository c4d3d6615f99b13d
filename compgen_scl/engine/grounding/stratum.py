"""Ground one stratum by semi-naive evaluation, which finds each ground instance of a rule exactly once.

The first round enters the facts and runs the rules that are not recursive. In each later round, a rule with n recursive
atoms runs n times. Each time one of them, the *delta* atom, reads only the rows that the last round found. Recursive
atoms to its left read only older rows, and those to its right read all rows. The stratum is finished when a round finds
no new row.

A new derivation of a known row adds a term to that row's gate, and needs no further round, since whatever was derived
from the row refers to the same gate. That is how a circuit comes to have cycles.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from compgen_scl.engine.analysis.inline_facts import column_of
from compgen_scl.engine.analysis.program import Aggregation, Clause, Stratum, atom_of
from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.grounding.agenda import Agenda
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.rules import BatchTooLarge, RuleGrounder, RuleStatistics, StatisticsByRule
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import NO_COLUMN
from compgen_scl.engine.plan.schedule import Schedule, reads_tags
from compgen_scl.engine.syntax.tree import Atom, Not
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import Span
from compgen_scl.engine.values.limits import LimitExceeded

if TYPE_CHECKING:
    from compgen_scl.engine.grounding.rounds.tape import RecordedRules

_ROUNDS_BEFORE_THE_KERNEL = 24
_MOST_RULES_FOR_THE_KERNEL = 64
_RULES_WORTH_A_CALL = 4
_MOST_ROWS_EXPECTED = 2**16


class StratumGrounder:
    def __init__(self, stratum: Stratum, schedule: Schedule, symbols: Symbols, rounds: int | None) -> None:
        """`rounds` is the user's iteration limit, after which a recursion stops without an error."""
        self.stratum, self._schedule, self._symbols = stratum, schedule, symbols
        relations = frozenset(stratum.relations)
        rules = [
            RuleGrounder(clause, delta, relations, schedule, symbols)
            for clause in stratum.clauses
            for delta in _delta_places(clause, relations)
        ]
        limits = schedule.program.limits
        for span, plans in Counter(rule.clause.head.span for rule in rules).items():
            if plans > limits.alternatives:
                problem = "this rule has too many recursive atoms in all its alternatives"
                raise limits.exceeded("alternatives", problem, span, "Split it")
        self._base_rules = [rule for rule in rules if rule.delta is None]
        self._recursive_rules = [rule for rule in rules if rule.delta is not None]
        self._agenda = Agenda(self._recursive_rules, symbols)
        self._recorded: RecordedRules | None = None
        self._rounds_so_far = 0
        self._expected_rows = dict.fromkeys(stratum.relations, 0)
        """A batch is much like the last. A table that starts with that much room is not hashed again as it grows."""
        terms = [term for clause in stratum.clauses for term in clause.body if isinstance(term, Not)]
        self._negated = {atom.relation: atom.span for term in terms if (atom := atom_of(term))}
        # A first round that only enters facts does not count.
        self._last_round = None if rounds is None else max(1, rounds + (not self._base_rules))

    def ground(self, database: Database, given: Mapping[str, Array], profile: StatisticsByRule | None = None) -> None:
        """Add the stratum's tables to the database. Each row of `given` is a fact's sample, values and node."""
        database.begin_stratum()
        if self.stratum.aggregation:
            self._aggregate(self.stratum.aggregation, database, profile)
            return
        for relation in self.stratum.relations:
            database.new_table(relation).reserve(self._expected_rows[relation])
            self._enter_facts(relation, database, given)
        for relation, span in self._negated.items():
            self._prepare_negation(relation, span, database)

        self._run_to_fixed_point(database, profile)
        for relation in self.stratum.relations:
            self._expected_rows[relation] = min(database.tables[relation].size, _MOST_ROWS_EXPECTED)

    def _run_to_fixed_point(self, database: Database, profile: StatisticsByRule | None) -> None:
        limits, rules, grown = self._schedule.program.limits, self._base_rules, set(self.stratum.relations)
        round, kernel_round = 1, 1
        while True:
            for rule in rules:
                rule.ground(database, profile)
                grown.add(rule.clause.head.relation)
            grown = {relation for relation in grown if database.tables[relation].end_round()}
            if not self._recursive_rules or not grown or round == self._last_round:
                return
            if round > limits.rounds:
                heads = [rule.clause.head for rule in self._recursive_rules]
                head = next((head for head in heads if head.relation in grown), heads[0])
                problem = f"the recursion of `{head.relation.rpartition('#')[2]}` does not stop"
                raise limits.exceeded("rounds", problem, head.span, "Bound it with a comparison on certain values")
            round, self._rounds_so_far = round + 1, self._rounds_so_far + 1

            if round >= kernel_round and profile is None and (recorded := self._recorded_rules()):
                progress = recorded.run(database, min(limits.rounds + 1, self._last_round or sys.maxsize) - round)
                round += progress.rounds
                rules, grown = self._recursive_rules[progress.next_rule :], set(self.stratum.relations)
                # If the kernel did too little to pay for its call, it waits a while.
                kernel_round = round + (progress.rules_run < _RULES_WORTH_A_CALL) * (2 + round // 16)
            elif profile is not None and round == 2:
                rules = self._recursive_rules  # A profile lists every rule, so each runs at least once.
            else:
                rules = self._agenda.due(grown, database.tables)

    def _recorded_rules(self) -> RecordedRules | None:
        """The rules for the kernel of `rounds/`, if it is worth loading. It goes through all of them in each round."""
        rules = self._recursive_rules
        if self._rounds_so_far < _ROUNDS_BEFORE_THE_KERNEL or len(rules) > _MOST_RULES_FOR_THE_KERNEL:
            return None
        if self._recorded is None or self._recorded.plan_count != sum(len(rule.plans) for rule in rules):
            from compgen_scl.engine.grounding.rounds.tape import RecordedRules

            self._recorded = RecordedRules(rules, self.stratum.relations, self._schedule)
        return None if self._recorded.is_empty else self._recorded

    def _aggregate(self, aggregation: Aggregation, database: Database, profile: StatisticsByRule | None) -> None:
        from compgen_scl.engine.grounding.aggregates import ground_aggregation
        from compgen_scl.engine.grounding.weighing import ground_by_weight

        started, table = perf_counter(), database.new_table(aggregation.result)
        try:
            (ground_by_weight if reads_tags(self.stratum) else ground_aggregation)(aggregation, database)
        except LimitExceeded as exceeded:
            raise self._too_large(exceeded, aggregation.name, aggregation.span) from None
        table.end_round()
        if profile is not None:
            elements = database.tables[aggregation.elements].size
            profile[aggregation] = RuleStatistics(table.size, elements, elements, perf_counter() - started)

    def _prepare_negation(self, relation: str, span: Span, database: Database) -> None:
        """Where `not` asks only whether a row is present, first remove the rows that hold in no world."""
        database.simplify(relation)
        if not self._schedule.semantics.negates and self._schedule.has_nodes(relation):
            from compgen_scl.engine.grounding.possibility import drop_impossible_rows

            try:
                drop_impossible_rows(relation, database)
            except LimitExceeded as exceeded:
                raise self._too_large(exceeded, "not", span) from None

    def _too_large(self, exceeded: LimitExceeded, keyword: str, span: Span) -> BatchTooLarge:
        limit, problem, advice = exceeded.args
        return BatchTooLarge(self._schedule.program.limits.exceeded(limit, f"this `{keyword}` {problem}", span, advice))

    def _enter_facts(self, relation: str, database: Database, given: Mapping[str, Array]) -> None:
        table, schedule = database.tables[relation], self._schedule
        pieces = [given[relation]] if relation in given else []
        if relation in self._inline_rows:
            rows = self._inline_rows[relation].copy()
            if relation in schedule.uncertain:
                rows[:, -1] = self._inline_nodes(relation, database)
            pieces.append(database.in_every_sample(rows) if relation in schedule.varying else rows)
        for rows in pieces:
            if schedule.has_nodes(relation):
                table.derive(rows, None, rows.shape[1] - 1, NO_COLUMN, database.circuit)
            else:
                table.add(rows)

    @cached_property
    def _inline_rows(self) -> dict[str, Array]:
        """The facts that the program itself states, encoded as table rows whose sample and node are still 0."""
        program, inline_rows = self._schedule.program, {}
        for relation in self.stratum.relations:
            if facts := program.facts.get(relation):
                rows = inline_rows[relation] = np.zeros((len(facts), len(program.types[relation]) + 2), np.int64)
                for place, type in enumerate(program.types[relation]):
                    rows[:, 1 + place] = self._symbols.encode(column_of(facts, place), type)
        return inline_rows

    def _inline_nodes(self, relation: str, database: Database) -> list[int]:
        """Give a new input for each of a relation's inline facts that has a tag, and ONE for the others."""
        semantics, nodes = self._schedule.semantics, []
        traced = semantics.traces and "#" not in relation
        for row, tag, group, span in self._schedule.program.facts[relation]:
            if traced and (tag is None or not semantics.tagged):
                tag = 1.0
            nodes.append(ONE if tag is None else database.leaves.add((relation, row), tag, span, group))
        return nodes


def _delta_places(clause: Clause, recursive: frozenset[str]) -> Sequence[int | None]:
    """The places of the clause's recursive atoms, each of which takes a turn as the delta. [None] if it has none."""
    body = enumerate(clause.body)
    return [place for place, term in body if isinstance(term, Atom) and term.relation in recursive] or [None]
