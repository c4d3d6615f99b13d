"""The grounder turns the facts of each sample into a circuit: a Boolean formula that says when each output row holds.

**The problem.** Which rows a program can derive depends on a sample's facts, but not on their probabilities, which
change at every step of training. So we run the program once as if every fact held, and write down each way in which
each row was derived. A provenance then evaluates that record as often as it likes (`circuit/circuit.py`).

**The algorithm** is *semi-naive bottom-up evaluation* of stratified Datalog, with hash joins, recording each row's
*lineage*. Strata are grounded in order (`stratum.py`). A recursive stratum runs in rounds, and each round joins only
with the rows that the round before found. A rule runs as a plan (`plan/planner.py`, `pipelines.py`). Each uncertain row
has an `or` gate, and each ground instance of a rule adds one term to the gate of its head: the `and` of the nodes of
the rows that it matched. Negation and aggregation read only finished strata, and add gates too (`aggregates.py`).

**The layout.** The samples of a batch share one `Database`, so that a join is one call of a kernel for all of them. A
relation is a `Table` of 64-bit integers. Its first column is the sample, then come the values (`symbols.py` numbers the
strings), and the last column is the row's node, which is ONE if the row is certain. The gates of all samples go into
one `CircuitBuilder`. At the end we extract, for each sample, the gates that its outputs depend on.

**An example.** Sample 0 has the uncertain facts edge(7, 8) and edge(8, 9), and sample 1 has edge(7, 9). They become the
input nodes 2, 3 and 4. With

    rel path(a, c) = edge(a, c)
    rel path(a, c) = path(a, b) and edge(b, c)

the tables end up as

    edge: sample  a  c  node            path: sample  a  c  node
               0  7  8  5 = 2                      0  7  8   8 = 5          round 1
               0  8  9  6 = 3                      0  8  9   9 = 6
               1  7  9  7 = 4                      1  7  9  10 = 7
                                                   0  7  9  11 = 8 and 6    round 2

Round 3 finds no new row. Extraction skips the gates that only copy a node and numbers the rest afresh, so the circuit
of sample 0 is `4 = 2 and 3`, with the outputs [2, 4, 3] for its sorted rows (7, 8), (7, 9) and (8, 9).

**This file** decides which samples need grounding at all. It looks each one up in a cache, first as it is and then with
its names replaced by numbers (`renaming.py`), and grounds the rest together.

A sample's circuit depends on its own facts alone. The rest of its batch and earlier calls affect only how soon it is
made. Three rules guarantee that: only samples with the same signature share a database (`signatures.py`); a sample's
own rows choose its plans (`rules.py`); and every step keeps a sample's rows, and so each gate's terms, in order.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise, repeat
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, UNGROUPED, ZERO
from compgen_scl.engine.grounding import canonical
from compgen_scl.engine.grounding.cache import Cache
from compgen_scl.engine.grounding.database import Database, Grounding, Rows
from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, RELATION, VALUES, Encoder
from compgen_scl.engine.grounding.renaming import Renamer
from compgen_scl.engine.grounding.rules import BatchTooLarge, StatisticsByRule
from compgen_scl.engine.grounding.signatures import Signature, SignatureFinder
from compgen_scl.engine.grounding.stratum import StratumGrounder
from compgen_scl.engine.grounding.support import SupportFinder
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.plan.names import nominal_domains
from compgen_scl.engine.plan.schedule import Schedule, needed_strata, reads_tags, schedule
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.values.arrays import Array, Tags
from compgen_scl.engine.values.types import Scalar

EvaluateTags = Callable[[Sequence[Grounding]], Tags]
"""Evaluates one grounding for each sample of the batch under the current tags, giving (samples, most outputs)."""
_EvaluateTagsAt = Callable[[list[int], Sequence[Grounding]], Tags]
"""The same, for only the samples at the given positions of the batch."""
_CacheKey = tuple[bytes, bytes, tuple[bytes | None, ...]]
"""A sample's facts, its support codes, and the rows that it wants of each relation."""
_GroundKeys = Callable[[Sequence[_CacheKey]], list[Grounding]]


class OutputRequest(NamedTuple):
    """The relations that a call asks for, and which of their rows."""

    relations: tuple[str, ...]
    wanted: tuple[Sequence[bytes] | None, ...]
    """For each relation, the encoded rows that each sample wants, or None for all that could hold."""
    facts_vary: bool = True
    """Whether other samples may follow, which could share these ones' groundings."""
    in_order: int = 0
    """How many of each sample's facts always come in one order. They are no reason to reorder it."""


class _SampleKey(NamedTuple):
    """Everything that a sample's tables depend on. Samples with equal keys are grounded once."""

    facts: bytes
    support: bytes
    """The support codes of its uncertain facts (`support.py`). Empty if they do not matter."""
    position: int | None = None
    """Its position in the batch. Set only if an aggregator reads tags, since equal facts may then differ in rows."""


class _Job(NamedTuple):
    """One circuit to make: a sample, and the encoded rows that it wants of each requested relation."""

    sample: _SampleKey
    wanted: tuple[bytes | None, ...]


@dataclass
class _PreparedStrata:
    """The strata that a signature and a request need, each with its grounder."""

    schedule: Schedule
    grounders: list[StratumGrounder]
    constant: dict[str, Table]
    """The tables of relations that are certain and the same in every sample. They are grounded once and kept."""


class _OutputAnalysis:
    """What we can work out about a set of requested relations from the program alone."""

    def __init__(
        self, relations: tuple[str, ...], program: Program, semantics: Semantics, encoder: Encoder, symbols: Symbols
    ) -> None:
        self.relations = relations
        self.reads_tags = any(map(reads_tags, needed_strata(program, relations)))
        """Whether they depend on an aggregator that reads tags, such as `top`. If so, no circuit can be cached."""
        self.signatures = SignatureFinder(program, relations, encoder, semantics.tagged)
        self.support = SupportFinder(program, relations if semantics.drops_zero_weight_worlds else (), encoder)
        self._program, self._encoder, self._symbols = program, encoder, symbols

    @cached_property
    def renamer(self) -> Renamer:
        return Renamer(nominal_domains(self._program, self.relations), self._encoder, self._symbols)


class Grounder:
    """Grounds the batches of one program, and remembers the circuits that it has made."""

    def __init__(
        self, program: Program, semantics: Semantics, rounds: int | None, draw_seed: Callable[[], int]
    ) -> None:
        self.program, self.semantics, self._rounds, self._draw_seed = program, semantics, rounds, draw_seed
        self.symbols = Symbols()
        self.encoder = Encoder(program, self.symbols)
        self._strata: Cache[_PreparedStrata] = Cache(64)
        self._analyses: Cache[_OutputAnalysis] = Cache(64)
        self._groundings: Cache[Grounding] = Cache(program.limits.cache, size=lambda grounding: grounding.size)
        """Each grounding is stored under its sample as given, as renamed, and in standard order."""
        self._last_database: tuple[object, Database] | None = None
        """The last database that held a single sample. A caller often asks for more rows of the same facts."""
        self._samples_per_database = 2**30

    def _analysis(self, relations: tuple[str, ...]) -> _OutputAnalysis:
        return self._analyses.get(
            relations, lambda: _OutputAnalysis(relations, self.program, self.semantics, self.encoder, self.symbols)
        )

    def reads_tags(self, relations: Sequence[str]) -> bool:
        """Whether the rows of these relations depend on the tags, so that they are grounded again at each call."""
        return self._analysis(tuple(relations)).reads_tags

    def depends_on_support(self, relations: Sequence[str]) -> bool:
        """Whether the same facts can give another circuit when one of their probabilities is exactly 0 or 1."""
        return bool(self._analysis(tuple(relations)).support.relations)

    def ground(
        self,
        samples: Sequence[bytes],
        request: OutputRequest,
        evaluate: EvaluateTags,
        probabilities: Callable[[], Array],
    ) -> list[Grounding]:
        """Give a grounding for each encoded sample.

        `evaluate` is called only for aggregators that read tags. `probabilities` is called only where
        `depends_on_support`. It gives the probabilities of the uncertain facts, sample after sample, with the shape
        (slices, facts). There is one slice, except under `torch.vmap`.
        """
        for cache in (self._groundings, self._strata, self._analyses):
            cache.next_step()
        relations, analysis = request.relations, self._analysis(request.relations)
        wanted = zip(*(repeat(None) if rows is None else rows for rows in request.wanted), strict=False)
        support = analysis.support(samples, probabilities)
        keys = list(zip(samples, support, wanted if relations else repeat(()), strict=False))
        if analysis.reads_tags:
            jobs = [
                _Job(_SampleKey(facts, codes, position), rows) for position, (facts, codes, rows) in enumerate(keys)
            ]
            return self._ground(jobs, analysis, partial(_evaluate_some, evaluate, len(samples)))

        # Three tries at the cache, each dearer than the last: as given, renamed, and with the facts in standard order.
        ground = partial(self._cached, relations, partial(self._ground_keys, analysis))
        least = 8 * self.encoder.width * (canonical.FEWEST_FACTS + request.in_order) if request.facts_vary else None
        if least and max(map(len, samples), default=0) >= least:
            reordered = partial(self._ground_reordered, analysis, ground, least)
            ground = partial(self._cached, (relations, "renamed", least), reordered)
        return self._cached((relations, least), partial(self._ground_renamed, analysis, ground), keys)

    def _cached(self, kind: Hashable, ground: _GroundKeys, keys: Sequence[_CacheKey]) -> list[Grounding]:
        found = {key: self._groundings.find((kind, key)) for key in dict.fromkeys(keys)}
        if missing := [key for key, grounding in found.items() if grounding is None]:
            for key, grounding in zip(missing, ground(missing), strict=True):
                facts, codes, rows = key
                size = (len(facts) + len(codes) + sum(map(len, filter(None, rows)))) // 8 + 32
                found[key] = self._groundings.put((kind, key), grounding, size)
        return list(filter(None, map(found.get, keys)))

    def _ground_renamed(
        self, analysis: _OutputAnalysis, ground: _GroundKeys, keys: Sequence[_CacheKey]
    ) -> list[Grounding]:
        if not any(facts for facts, _, _ in keys):
            return ground(keys)
        renamed = analysis.renamer([facts for facts, _, _ in keys])
        return ground([(facts, codes, rows) for facts, (_, codes, rows) in zip(renamed, keys, strict=True)])

    def _ground_reordered(
        self, analysis: _OutputAnalysis, ground: _GroundKeys, least: int, keys: Sequence[_CacheKey]
    ) -> list[Grounding]:
        """Only samples of `least` bytes or more are reordered."""
        places = [place for place, (facts, codes, _) in enumerate(keys) if len(facts) >= least and not codes]
        if not places:
            return ground(keys)
        ordered, keys = analysis.renamer.reordered([keys[place][0] for place in places]), list(keys)
        for place, sample in zip(places, ordered, strict=True):
            keys[place] = sample.facts, *keys[place][1:]
        groundings = ground(keys)
        for place, sample in zip(places, ordered, strict=True):
            groundings[place] = groundings[place].from_positions(sample.origins)
        return groundings

    def _ground_keys(self, analysis: _OutputAnalysis, keys: Sequence[_CacheKey]) -> list[Grounding]:
        return self._ground([_Job(_SampleKey(facts, codes), rows) for facts, codes, rows in keys], analysis, None)

    def _ground(
        self, jobs: Sequence[_Job], analysis: _OutputAnalysis, evaluate: _EvaluateTagsAt | None
    ) -> list[Grounding]:
        """Give a grounding for each job, without the cache. The jobs must be distinct."""
        by_sample: dict[_SampleKey, list[_Job]] = {}
        for job in jobs:
            by_sample.setdefault(job.sample, []).append(job)
        samples, done = list(by_sample), dict[_Job, Grounding]()
        for signature, positions in analysis.signatures([sample.facts for sample in samples]).items() if jobs else ():
            same_signature = [samples[position] for position in positions]
            for part, database in self._databases_within_limits(same_signature, signature, analysis, evaluate):
                numbered_jobs = [(number, job) for number, sample in enumerate(part) for job in by_sample[sample]]
                groundings = self._extract_groundings(
                    database, [(number, job.wanted) for number, job in numbered_jobs], analysis.relations
                )
                done.update(zip((job for _, job in numbered_jobs), groundings, strict=True))
        return [done[job] for job in jobs]

    def _databases_within_limits(
        self,
        samples: list[_SampleKey],
        signature: Signature,
        analysis: _OutputAnalysis,
        evaluate: _EvaluateTagsAt | None,
    ) -> Iterator[tuple[list[_SampleKey], Database]]:
        """Ground the samples in as few databases as possible, and yield each with its samples.

        A whole database must stay within the limits of one sample, which bounds its memory. If it passes a limit, we
        try again with a quarter as many samples.
        """
        failed_size = 0
        while samples:
            # After a failure we first try one sample alone, so that a runaway program is refused without more tries.
            part = samples[: 1 if failed_size else self._samples_per_database]
            try:
                database = self._reused_database(part, signature, analysis, evaluate)
            except BatchTooLarge as too_large:
                if len(part) == 1:
                    raise too_large.error from None
                failed_size = len(part)
                continue
            if failed_size:
                self._samples_per_database, failed_size = -(-failed_size // 4), 0
            yield part, database
            samples = samples[len(part) :]

    def _reused_database(
        self,
        samples: list[_SampleKey],
        signature: Signature,
        analysis: _OutputAnalysis,
        evaluate: _EvaluateTagsAt | None,
    ) -> Database:
        if self._last_database and self._last_database[0] == (samples, analysis.relations):
            return self._last_database[1]
        self._last_database = None
        evaluate_these = evaluate and partial(evaluate, [sample.position or 0 for sample in samples])
        database = self._database(samples, signature, analysis.relations, evaluate_these, None)
        if len(samples) == 1 and not evaluate and database.circuit.size < self.program.limits.cache // 64:
            self._last_database = (samples, analysis.relations), database
        return database

    def database(
        self, sample: bytes, relations: Sequence[str], evaluate: EvaluateTags, profile: StatisticsByRule | None = None
    ) -> Database:
        """Ground one sample with no renaming and no cache, and give every table that the relations need."""
        [signature] = self._analysis(tuple(relations)).signatures([sample])
        try:
            return self._database([_SampleKey(sample, b"")], signature, tuple(relations), evaluate, profile)
        except BatchTooLarge as too_large:
            raise too_large.error from None

    def _database(
        self,
        samples: Sequence[_SampleKey],
        signature: Signature,
        relations: tuple[str, ...],
        evaluate: EvaluateTags | None,
        profile: StatisticsByRule | None,
    ) -> Database:  # fmt: skip
        """Make the uncertain facts the circuit's inputs, and ground the strata in order."""
        facts, lengths = self.encoder.joined([sample.facts for sample in samples])
        sample_of_fact = np.arange(len(samples)).repeat(lengths)
        is_uncertain = (facts[:, GROUP] != CERTAIN) & self.semantics.tagged
        strata = self._strata.get((signature, relations), lambda: self._prepare(signature, relations))

        offsets = sample_of_fact[is_uncertain].searchsorted(np.arange(len(samples) + 1)).tolist()
        database = Database(strata.schedule, self.symbols, offsets, [sample.support for sample in samples])
        database.evaluate, database.draw_seed = evaluate, self._draw_seed
        database.circuit.inputs(offsets[-1], _group_nodes(sample_of_fact[is_uncertain], facts[is_uncertain, GROUP]))
        nodes = np.where(is_uncertain, is_uncertain.cumsum() + (FIRST_INPUT - 1), ONE)
        rows = np.column_stack([sample_of_fact, facts[:, VALUES:], nodes])
        given = {name: rows[facts[:, RELATION] == self.encoder.numbers[name]] for name in signature.given}

        for grounder in strata.grounders:
            derived = grounder.stratum.relations
            if derived[0] in strata.constant and profile is None:
                database.tables.update((relation, strata.constant[relation]) for relation in derived)
                continue
            grounder.ground(database, given, profile)
            if derived[0] not in strata.schedule.varying and derived[0] not in strata.schedule.uncertain:
                strata.constant.update((relation, database.tables[relation]) for relation in derived)
        return database

    def _prepare(self, signature: Signature, relations: Sequence[str]) -> _PreparedStrata:
        order = schedule(self.program, self.semantics, signature.given, signature.uncertain, relations)
        grounders = [StratumGrounder(stratum, order, self.symbols, self._rounds) for stratum in order.strata]
        return _PreparedStrata(order, grounders, {})

    def _extract_groundings(
        self, database: Database, jobs: Sequence[tuple[int, Sequence[bytes | None]]], relations: Sequence[str]
    ) -> list[Grounding]:
        """Give a grounding for each job: a sample's number in the database, and its wanted rows of each relation."""
        outputs = [
            _all_rows(database, relation, [sample for sample, _ in jobs])
            if jobs[0][1][place] is None
            else _wanted_rows(database, relation, [(sample, wanted[place] or b"") for sample, wanted in jobs])
            for place, relation in enumerate(relations)
        ]
        extract, groundings = database.circuit_extractor(), []
        # With several relations, each circuit gets one more output, ZERO. `BatchLayout` pads short results with it.
        padding = [np.array([ZERO], np.int64)] * (len(relations) != 1)
        for number, (sample, _) in enumerate(jobs):
            nodes, rows = [output[number][0] for output in outputs], tuple([output[number][1] for output in outputs])
            groundings.append(
                Grounding(*extract(sample, np.concatenate(nodes + padding)), tuple(map(len, nodes)), rows)
            )
        return groundings


def _evaluate_some(evaluate: EvaluateTags, samples: int, positions: list[int], groundings: Sequence[Grounding]) -> Tags:
    if len(positions) == samples:
        return evaluate(groundings)
    by_position = dict(zip(positions, groundings, strict=True))
    empty = Grounding(CircuitBuilder().finish([]), np.zeros(0, np.int32), ())
    return evaluate([by_position.get(position, empty) for position in range(samples)])[positions]


def _group_nodes(sample_of_fact: Array, group_labels: Array) -> Array | None:
    """For each uncertain fact, the node of the member that represents its exclusive group. None if there are none."""
    [members] = (group_labels >= 0).nonzero()
    if not len(members):
        return None
    distinct = Table((Scalar.i64, Scalar.i64))
    numbers = distinct.number(np.column_stack([sample_of_fact[members], group_labels[members]]))
    distinct.nodes[numbers] = FIRST_INPUT + members
    groups = np.full(len(group_labels), UNGROUPED)
    groups[members] = distinct.nodes[numbers]
    return groups


def _all_rows(database: Database, relation: str, samples: Sequence[int]) -> Sequence[tuple[Array, Rows | None]]:
    """For each sample, the nodes of all its rows of the relation, and those rows."""
    types, pieces = database.tables[relation].types[1:], database.by_sample(database.rows(relation))
    return [
        (pieces[sample][:, -1], Rows(pieces[sample][:, 1:-1].copy(), types, database.symbols)) for sample in samples
    ]


def _wanted_rows(
    database: Database, relation: str, jobs: Sequence[tuple[int, bytes]]
) -> Sequence[tuple[Array, Rows | None]]:
    """For each job, the nodes of the rows that it wants. A row that was not derived gets ZERO."""
    table = database.tables[relation]
    rows = np.frombuffer(bytearray().join(wanted for _, wanted in jobs), np.int64).reshape(-1, len(table.types))
    lengths = [len(wanted) // (8 * len(table.types)) for _, wanted in jobs]
    if relation in database.schedule.varying:
        # The first column is 0, or -1 for a row that the relation cannot hold. `|` leaves -1, which matches nothing.
        rows[:, 0] |= np.repeat([sample for sample, _ in jobs], lengths)
    nodes = table.nodes_of(rows, None, absent=ZERO)
    return [(nodes[start:end], None) for start, end in pairwise(accumulate(lengths, initial=0))]
