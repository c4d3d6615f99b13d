"""Ground samples, doing each piece of work only as often as its inputs change.

Strata fall into three phases. Those that no sample touches run once. Those that read only certain facts run for
each new sample, and fold away. The rest build a circuit, once for each distinct set of facts that they read.
"""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, count

import numpy as np

from compgen_scl.engine.analysis.program import Program, Stratum
from compgen_scl.engine.cache import Cache
from compgen_scl.engine.circuit.circuit import ONE, ZERO, Circuit, Indices
from compgen_scl.engine.errors import fault
from compgen_scl.engine.facts import Row, Sample
from compgen_scl.engine.grounding.recorder import Leaf, Recorder, Semantics
from compgen_scl.engine.grounding.stratum import StratumGrounder
from compgen_scl.engine.grounding.table import Table

Request = tuple[tuple[str, tuple[Row, ...] | None], ...]
"""Output relations, each with the rows that are wanted, or None for all that could hold."""

_WORDS_IN_A_FACT = 24


@dataclass(frozen=True, eq=False)
class Grounding:
    circuit: Circuit
    leaves: tuple[Leaf, ...]
    """The fact behind each input."""
    rows: tuple[tuple[Row, ...], ...]
    """For each requested relation, its rows."""
    outputs: tuple[Indices, ...]
    """For each of those rows, which output of the circuit is its own, or -1 if it cannot hold."""

    @cached_property
    def fixed(self) -> list[Leaf]:
        """The leaves whose tags the program gives."""
        return [leaf for leaf in self.leaves if leaf.position is None]

    @cached_property
    def sources(self) -> Indices:
        """For each input, its position among the sample's uncertain facts, or -1, -2, ... for those in `fixed`."""
        fixed = count(-1, -1)
        return np.array([next(fixed) if leaf.position is None else leaf.position for leaf in self.leaves], np.int64)

    @property
    def size(self) -> int:
        return self.circuit.size // 2 + _WORDS_IN_A_FACT * (len(self.leaves) + 8) + 8 * sum(map(len, self.rows))


@dataclass(frozen=True, eq=False)
class _Schedule:
    fixed: dict[str, Table]
    certain: list[StratumGrounder]
    uncertain: list[StratumGrounder]
    remaining: list[str]
    """The certain relations that vary by sample and that the circuit reads."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Grounding makes many small objects and no cycles of them, so looking for cycles meanwhile only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Grounder:
    def __init__(self, program: Program, semantics: Semantics, rounds: int | None = None) -> None:
        self.program, self._semantics, self._rounds = program, semantics, rounds
        self._schedules: Cache[_Schedule] = Cache(64)
        self._wanted: Cache[list[Row | None]] = Cache(16)
        self._groundings: Cache[Grounding] = Cache(program.limits.cache, size=lambda grounding: grounding.size)
        """Each is found both by its samples and by the facts that remain of them."""

    def ground(self, samples: Sequence[Sample], requests: Sequence[Request]) -> list[Grounding]:
        for cache in (self._groundings, self._schedules, self._wanted):
            cache.next_step()
        groundings: list[Grounding] = []
        last_sample = last_request = None
        for sample, request in zip(samples, requests, strict=True):
            # Tensor inputs repeat one sample, and comparing identities is far cheaper than hashing its facts.
            if sample is not last_sample or request is not last_request:
                grounding = self._cached(sample, request)
                last_sample, last_request = sample, request
            groundings.append(grounding)
        return groundings

    def _cached(self, sample: Sample, request: Request) -> Grounding:
        size = _WORDS_IN_A_FACT * (len(sample.certain) + len(sample.uncertain))
        try:
            return self._groundings.get((sample, request), partial(self._ground, sample, request), size)
        except TypeError:  # A row that cannot be hashed is no row, and checking it says so.
            for fact in (
                *sample.certain,
                *sample.uncertain,
                *((name, row) for name, rows in request for row in rows or ()),
            ):
                self.program.row(*fact)
            raise

    @_collector_paused()
    def _ground(self, sample: Sample, request: Request) -> Grounding:
        if not self._semantics.tagged and sample.uncertain:
            sample = Sample(sample.certain + sample.uncertain)
        given: dict[str, list[tuple[Row, int]]] = defaultdict(list)
        for relation, row in sample.certain:
            given[relation].append((self.program.row(relation, row), ONE))
        signature = frozenset(given), frozenset(dict(sample.uncertain)), tuple(dict(request))
        schedule = self._schedules.get(signature, lambda: self._schedule(*signature))

        tables, recorder = dict(schedule.fixed), Recorder(self._semantics)
        for stratum in schedule.certain:
            stratum.ground(tables, given, recorder)

        def build() -> Grounding:
            groups = _groups(sample)
            for position, (relation, written) in enumerate(sample.uncertain):
                row = self.program.row(relation, written)
                given[relation].append((row, recorder.leaf(Leaf((relation, row), position), groups.get(position))))
            for stratum in schedule.uncertain:
                stratum.ground(tables, given, recorder)
            return self._finish(tables, recorder, request)

        remaining = [tuple(tables[name].rows if name in tables else given[name]) for name in schedule.remaining]
        key = schedule, sample.uncertain, sample.groups, request, *remaining
        return self._groundings.get(key, build, _WORDS_IN_A_FACT * sum(map(len, remaining)))

    def _finish(self, tables: dict[str, Table], recorder: Recorder, request: Request) -> Grounding:
        rows: list[tuple[Row, ...]] = []
        row_nodes: list[list[int]] = []
        for relation, wanted in request:
            nodes = tables[relation].rows
            if wanted is None:
                rows.append(tuple(sorted(nodes)))
                row_nodes.append([nodes[row] for row in rows[-1]])
            else:
                rows.append(wanted)
                row_nodes.append(
                    [ZERO if row is None else nodes.get(row, ZERO) for row in self._checked(relation, wanted)]
                )
        # Outputs go in the order derived, not that of their rows, so that samples that differ only in values
        # often get the very same circuit.
        roots = sorted(set(chain.from_iterable(row_nodes)) - {ZERO})
        circuit, inputs = recorder.circuit.finish(roots)
        places = {ZERO: -1} | {node: place for place, node in enumerate(roots)}
        outputs = tuple(np.array([places[node] for node in each], np.int64) for each in row_nodes)
        return Grounding(circuit, tuple(recorder.leaves[node] for node in inputs), tuple(rows), outputs)

    def _checked(self, relation: str, wanted: tuple[Row, ...]) -> list[Row | None]:
        return self._wanted.get((relation, wanted), lambda: [self.program.wanted_row(relation, row) for row in wanted])

    def _schedule(self, certain: frozenset[str], uncertain: frozenset[str], outputs: Sequence[str]) -> _Schedule:
        for relation in (*uncertain, *outputs):
            self.program.columns(relation)
        needed, strata = set(outputs), []
        for stratum in reversed(self.program.strata):
            if needed.intersection(stratum.relations):
                needed |= stratum.needs
                strata.append(stratum)

        schedule = _Schedule({}, [], [], [])
        varying, doubtful, read = set(certain), set(uncertain), set(outputs)
        for stratum in reversed(strata):
            touched = stratum.needs.union(stratum.relations)
            is_doubtful = bool(touched & doubtful) or self._has_tags(stratum)
            if is_doubtful:
                doubtful.update(stratum.relations)
                read |= touched
            grounder = StratumGrounder(stratum, self.program, self._semantics, doubtful, self._rounds)
            if is_doubtful:
                schedule.uncertain.append(grounder)
            elif touched & varying:
                varying.update(stratum.relations)
                schedule.certain.append(grounder)
            else:
                grounder.ground(schedule.fixed, {}, Recorder(self._semantics))
        schedule.remaining.extend(sorted(read & varying))
        return schedule

    def _has_tags(self, stratum: Stratum) -> bool:
        facts = [fact for relation in stratum.relations for fact in self.program.facts.get(relation, ())]
        if self._semantics.traces and facts:
            return True
        predicates = [self.program.predicates.get(a.relation) for clause in stratum.clauses for a in clause.atoms()]
        return self._semantics.tagged and (
            any(fact.tag is not None for fact in facts)
            or any(clause.tag for clause in stratum.clauses)
            or any(predicate and predicate.tagged for predicate in predicates)
        )


def _groups(sample: Sample) -> dict[int, int]:
    groups: dict[int, int] = {}
    for group, members in enumerate(sample.groups):
        for position in members:
            if not 0 <= position < len(sample.uncertain) or groups.setdefault(position, group) != group:
                problem = f"the exclusive group {members} names a fact that is missing, or is in another group"
                raise fault(problem, "List each fact's position at most once.")
    return groups
