"""Ground one stratum, semi-naively: each ground instance of a rule is found exactly once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import count

from compgen_scl.engine.analysis.program import Clause, Program, Stratum
from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.facts import Row
from compgen_scl.engine.grounding.aggregates import AggregateGrounder
from compgen_scl.engine.grounding.joins import Join, Rows, compile_join
from compgen_scl.engine.grounding.recorder import Recorder, Semantics
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.syntax.tree import Atom

Given = Mapping[str, list[tuple[Row, int]]]
"""A sample's facts by relation, each with its node."""


def _recursive_atoms(clause: Clause, stratum: Stratum) -> Sequence[int | None]:
    """Their positions in the body, or a lone None."""
    body = enumerate(clause.body)
    return [place for place, term in body if isinstance(term, Atom) and term.relation in stratum.relations] or [None]


class StratumGrounder:
    def __init__(
        self, stratum: Stratum, program: Program, semantics: Semantics, uncertain: Collection[str], rounds: int | None
    ) -> None:
        self._stratum, self._program, self._semantics = stratum, program, semantics
        self._is_uncertain = stratum.relations[0] in uncertain
        self._base: list[tuple[Clause, Join]] = []
        self._recursive: list[tuple[Clause, Join]] = []
        variants = [(clause, delta) for clause in stratum.clauses for delta in _recursive_atoms(clause, stratum)]
        for span, joins in Counter(clause.head.span for clause, _ in variants).items():
            if joins > program.limits.alternatives:
                problem = "this rule has too many recursive atoms in all its alternatives"
                raise program.limits.exceeded("alternatives", problem, span, "Split it")
        for clause, delta in variants:
            join = compile_join(clause, program, uncertain, semantics.negates, stratum.relations, delta)
            (self._base if delta is None else self._recursive).append((clause, join))
        # A first round that only enters facts does not count.
        self._last_round = None if rounds is None else max(1, rounds + (not self._base))

    def ground(self, tables: dict[str, Table], given: Given, recorder: Recorder) -> None:
        stratum, limits = self._stratum, self._program.limits
        if stratum.aggregation:
            grounder = AggregateGrounder(stratum.aggregation, self._program, self._semantics, recorder.circuit)
            tables[stratum.aggregation.result] = Table(grounder.ground(tables))
            return

        fresh = {relation: self._facts(relation, given, recorder) for relation in stratum.relations}
        for relation in stratum.relations:
            tables[relation] = Table({})
        steps, joins, deltas = limits.steps, self._base, fresh
        for round in count(1):
            for clause, join in joins:
                steps = join(tables, deltas, fresh[clause.head.relation], recorder, steps)
            for relation, rows in fresh.items():
                tables[relation].extend(rows)
            if not self._recursive or not any(fresh.values()) or round == self._last_round:
                break
            if round > limits.rounds:
                heads = [clause.head for clause, _ in self._recursive]
                head = next((head for head in heads if fresh[head.relation]), heads[0])
                problem = f"the recursion of `{head.relation.rpartition('#')[2]}` does not stop"
                raise limits.exceeded("rounds", problem, head.span, "Bound it with a comparison on certain values")
            joins, deltas, fresh = self._recursive, fresh, {relation: {} for relation in fresh}

        if self._is_uncertain and stratum.clauses:
            for rows in (tables[relation].rows for relation in stratum.relations):
                rows.update((row, recorder.circuit.simplified(gate)) for row, gate in rows.items() if gate != ONE)

    def _facts(self, relation: str, given: Given, recorder: Recorder) -> Rows:
        stated = self._program.facts.get(relation, ())
        if not self._is_uncertain:
            rows = dict(given.get(relation, ()))
            rows.update((fact.row, ONE) for fact in stated)
            return rows

        traced = self._semantics.traces and "#" not in relation
        nodes: dict[Row, list[int]] = {}
        for row, node in given.get(relation, ()):
            nodes.setdefault(row, []).append(node)
        for row, tag, group, span in stated:
            if traced and (tag is None or not self._semantics.tagged):
                tag = 1.0
            node = ONE if tag is None else recorder.fixed_fact((relation, row), tag, span, group)
            nodes.setdefault(row, []).append(node)
        circuit = recorder.circuit
        if self._stratum.clauses:
            return {row: circuit.sum_of((node, ONE) for node in sources) for row, sources in nodes.items()}
        return {row: circuit.any_of(sources) for row, sources in nodes.items()}
