"""Ground a batch: find in the cache the samples that recur, and ground the others together.

A sample's circuit follows from its own facts alone. The rest of its batch and the earlier calls change only how soon it
is made. Three things see to that: only samples of one signature share a database (`signatures.py`); each sample's own
rows choose its plans (`rules.py`); and every step keeps the order of a sample's rows, and so of each gate's terms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, repeat
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, UNGROUPED, ZERO
from compgen_scl.engine.grounding.cache import Cache
from compgen_scl.engine.grounding.database import Database, Grounding, Rows
from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, RELATION, VALUES, Encoder
from compgen_scl.engine.grounding.extremes import ExtremeFinder
from compgen_scl.engine.grounding.renaming import Renamer
from compgen_scl.engine.grounding.rules import Profile, TooLarge
from compgen_scl.engine.grounding.signatures import Signature, Signatures
from compgen_scl.engine.grounding.stratum import StratumGrounder
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.plan.names import nominal_domains
from compgen_scl.engine.plan.schedule import Schedule, needed_strata, reads_tags, schedule
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.values.arrays import Array, Tags
from compgen_scl.engine.values.types import Scalar

Evaluate = Callable[[Sequence[Grounding]], Tags]
"""From a grounding for each sample of the batch to their present values, (samples, most outputs)."""
_EvaluateSome = Callable[[list[int], Sequence[Grounding]], Tags]
"""The same for just the samples at some positions."""


class OutputRequest(NamedTuple):
    relations: tuple[str, ...]
    wanted: tuple[Sequence[bytes] | None, ...]
    """For each relation, the encoded rows that each sample wants, or None for all that could hold."""


class _SampleKey(NamedTuple):
    """All that a sample's tables depend on."""

    facts: bytes
    extremes: bytes
    position: int | None = None
    """Where it stands in the batch, if its rows depend on its tags."""


class _Job(NamedTuple):
    sample: _SampleKey
    wanted: tuple[bytes | None, ...]


@dataclass
class _Strata:
    """A schedule, ready to run."""

    schedule: Schedule
    grounders: list[StratumGrounder]
    constant: dict[str, Table]
    """The relations that no batch touches, once they have been grounded."""


class _Target:
    """Some relations that are asked for, with all that is known of them before any sample comes."""

    def __init__(self, relations: tuple[str, ...], program: Program, semantics: Semantics, encoder: Encoder) -> None:
        self.relations = relations
        self.is_staged = any(map(reads_tags, needed_strata(program, relations)))
        """Whether their rows depend on tags, so that nothing can be shared or cached."""
        self.signatures = Signatures(program, relations, encoder, semantics.tagged)
        self.extremes = ExtremeFinder(program, relations if semantics.heeds_extremes else (), encoder)
        self.renamer: Renamer | None = None


class Grounder:
    def __init__(
        self, program: Program, semantics: Semantics, rounds: int | None, draw_seed: Callable[[], int]
    ) -> None:
        self.program, self.semantics, self._rounds, self._draw_seed = program, semantics, rounds, draw_seed
        self.symbols = Symbols()
        self.encoder = Encoder(program, self.symbols)
        self._strata: Cache[_Strata] = Cache(64)
        self._targets: Cache[_Target] = Cache(64)
        self._groundings: Cache[Grounding] = Cache(program.limits.cache, size=lambda grounding: grounding.size)
        """Each is found both by its samples, and by what they are once renamed."""
        self._last: tuple[object, Database] | None = None
        """The last database of a lone sample, whose facts may well come again with other rows wanted."""
        self._most_at_once = 2**30

    def _target(self, relations: tuple[str, ...]) -> _Target:
        return self._targets.get(relations, lambda: _Target(relations, self.program, self.semantics, self.encoder))

    def is_staged(self, relations: Sequence[str]) -> bool:
        return self._target(tuple(relations)).is_staged

    def heeds_extremes(self, relations: Sequence[str]) -> bool:
        """Whether the same facts get another circuit once a probability is 0 or 1."""
        return bool(self._target(tuple(relations)).extremes.relations)

    def ground(
        self, samples: Sequence[bytes], request: OutputRequest, evaluate: Evaluate, probabilities: Callable[[], Array]
    ) -> list[Grounding]:
        """`probabilities` gives those of the uncertain facts, sample after sample, as (slices of a `vmap`, facts)."""
        for cache in (self._groundings, self._strata, self._targets):
            cache.next_step()
        relations, target = request.relations, self._target(request.relations)
        wanted = zip(*(repeat(None) if rows is None else rows for rows in request.wanted), strict=False)
        extremes = target.extremes(samples, probabilities)
        keys = list(zip(samples, extremes, wanted if relations else repeat(()), strict=False))
        if target.is_staged:
            jobs = [_Job(_SampleKey(facts, own, place), rows) for place, (facts, own, rows) in enumerate(keys)]
            return self._ground(jobs, target, partial(_evaluate_some, evaluate, len(samples)))

        found = {key: self._groundings.find((relations, key)) for key in dict.fromkeys(keys)}
        if missing := [key for key, grounding in found.items() if grounding is None]:
            if target.renamer is None:
                target.renamer = Renamer(nominal_domains(self.program, relations), self.encoder, self.symbols)
            renamed = target.renamer([facts for facts, _, _ in missing])
            aliases = [(facts, own, rows) for facts, (_, own, rows) in zip(renamed, missing, strict=True)]
            done = {alias: self._groundings.find((relations, alias)) for alias in aliases}
            new = [alias for alias, grounding in done.items() if grounding is None]
            jobs = [_Job(_SampleKey(facts, own), rows) for facts, own, rows in new]
            done.update(zip(new, self._ground(jobs, target, None), strict=True))
            for key, alias in zip(missing, aliases, strict=True):
                grounding = found[key] = done[alias]
                assert grounding
                facts, own, rows = key
                size = (len(facts) + len(own) + sum(map(len, filter(None, rows)))) // 8 + 32
                for each in (key, alias):
                    self._groundings.put((relations, each), grounding, size)
        return list(filter(None, map(found.get, keys)))

    def _ground(self, jobs: Sequence[_Job], target: _Target, evaluate: _EvaluateSome | None) -> list[Grounding]:
        """Give a grounding for each job. No two jobs are equal."""
        by_sample: dict[_SampleKey, list[_Job]] = {}
        for job in jobs:
            by_sample.setdefault(job.sample, []).append(job)
        samples, done = list(by_sample), dict[_Job, Grounding]()
        for signature, positions in target.signatures([sample.facts for sample in samples]).items() if jobs else ():
            alike = [samples[position] for position in positions]
            for part, database in self._databases(alike, signature, target, evaluate):
                own = [(number, job) for number, sample in enumerate(part) for job in by_sample[sample]]
                groundings = self._cut(database, [(number, job.wanted) for number, job in own], target.relations)
                done.update(zip((job for _, job in own), groundings, strict=True))
        return [done[job] for job in jobs]

    def _databases(
        self, samples: list[_SampleKey], signature: Signature, target: _Target, evaluate: _EvaluateSome | None
    ) -> Iterator[tuple[list[_SampleKey], Database]]:
        """A batch gets the limits of one sample, which bounds its memory. If it passes them, it is divided."""
        failed = 0
        while samples:
            # After a failure one sample goes alone, so that a program that is at fault is refused with no more tries.
            part = samples[: 1 if failed else self._most_at_once]
            try:
                database = self._reused_database(part, signature, target, evaluate)
            except TooLarge as too_large:
                if len(part) == 1:
                    raise too_large.error from None
                failed = len(part)
                continue
            if failed:
                self._most_at_once, failed = -(-failed // 4), 0
            yield part, database
            samples = samples[len(part) :]

    def _reused_database(
        self, samples: list[_SampleKey], signature: Signature, target: _Target, evaluate: _EvaluateSome | None
    ) -> Database:
        if self._last and self._last[0] == (samples, target.relations):
            return self._last[1]
        self._last = None
        own_evaluate = evaluate and partial(evaluate, [sample.position or 0 for sample in samples])
        database = self._database(samples, signature, target.relations, own_evaluate, None)
        if len(samples) == 1 and not evaluate and database.circuit.size < self.program.limits.cache // 64:
            self._last = (samples, target.relations), database
        return database

    def database(
        self, sample: bytes, relations: Sequence[str], evaluate: Evaluate, profile: Profile | None = None
    ) -> Database:
        """Ground one sample just as it is, with no cache, and give every table that the relations need."""
        [signature] = self._target(tuple(relations)).signatures([sample])
        try:
            return self._database([_SampleKey(sample, b"")], signature, tuple(relations), evaluate, profile)
        except TooLarge as too_large:
            raise too_large.error from None

    def _database(
        self,
        samples: Sequence[_SampleKey],
        signature: Signature,
        relations: tuple[str, ...],
        evaluate: Evaluate | None,
        profile: Profile | None,
    ) -> Database:  # fmt: skip
        facts, lengths = self.encoder.joined([sample.facts for sample in samples])
        owners = np.arange(len(samples)).repeat(lengths)
        doubted = (facts[:, GROUP] != CERTAIN) & self.semantics.tagged
        strata = self._strata.get((signature, relations), lambda: self._prepare(signature, relations))

        offsets = owners[doubted].searchsorted(np.arange(len(samples) + 1)).tolist()
        database = Database(strata.schedule, self.symbols, offsets, [sample.extremes for sample in samples])
        database.evaluate, database.draw_seed = evaluate, self._draw_seed
        database.circuit.inputs(offsets[-1], _groups(owners[doubted], facts[doubted, GROUP]))
        nodes = np.where(doubted, doubted.cumsum() + (FIRST_INPUT - 1), ONE)
        rows = np.column_stack([owners, facts[:, VALUES:], nodes])
        given = {name: rows[facts[:, RELATION] == self.encoder.numbers[name]] for name in signature.given}

        for grounder in strata.grounders:
            own = grounder.stratum.relations
            if own[0] in strata.constant and profile is None:
                database.tables.update((relation, strata.constant[relation]) for relation in own)
                continue
            grounder.ground(database, given, profile)
            if own[0] not in strata.schedule.varying and own[0] not in strata.schedule.uncertain:
                strata.constant.update((relation, database.tables[relation]) for relation in own)
        return database

    def _prepare(self, signature: Signature, relations: Sequence[str]) -> _Strata:
        plan = schedule(self.program, self.semantics, signature.given, signature.doubted, relations)
        return _Strata(plan, [StratumGrounder(each, plan, self.symbols, self._rounds) for each in plan.strata], {})

    def _cut(
        self, database: Database, jobs: Sequence[tuple[int, Sequence[bytes | None]]], relations: Sequence[str]
    ) -> list[Grounding]:
        """Each job is a sample of the database, and the rows that it wants of each relation."""
        outputs = [
            _all_rows(database, relation, [sample for sample, _ in jobs])
            if jobs[0][1][place] is None
            else _wanted_rows(database, relation, [(sample, wanted[place] or b"") for sample, wanted in jobs])
            for place, relation in enumerate(relations)
        ]
        cut, groundings = database.cutter(), []
        # With several relations, a last output of ZERO pads those that have fewer rows.
        padding = [np.array([ZERO], np.int64)] * (len(relations) != 1)
        for number, (sample, _) in enumerate(jobs):
            nodes, rows = [each[number][0] for each in outputs], tuple([each[number][1] for each in outputs])
            groundings.append(Grounding(*cut(sample, np.concatenate(nodes + padding)), tuple(map(len, nodes)), rows))
        return groundings


def _evaluate_some(evaluate: Evaluate, samples: int, positions: list[int], groundings: Sequence[Grounding]) -> Tags:
    if len(positions) == samples:
        return evaluate(groundings)
    own = dict(zip(positions, groundings, strict=True))
    nothing = Grounding(CircuitBuilder().finish([]), np.zeros(0, np.int32), ())
    return evaluate([own.get(position, nothing) for position in range(samples)])[positions]


def _groups(owners: Array, group_labels: Array) -> Array | None:
    """For the batch's uncertain facts, the node of a member of each one's group."""
    [members] = (group_labels >= 0).nonzero()
    if not len(members):
        return None
    distinct = Table((Scalar.i64, Scalar.i64))
    numbers = distinct.number(np.column_stack([owners[members], group_labels[members]]))
    distinct.nodes[numbers] = FIRST_INPUT + members
    groups = np.full(len(group_labels), UNGROUPED)
    groups[members] = distinct.nodes[numbers]
    return groups


def _all_rows(database: Database, relation: str, samples: Sequence[int]) -> Sequence[tuple[Array, Rows | None]]:
    types, pieces = database.tables[relation].types[1:], database.by_sample(database.rows(relation))
    return [(pieces[each][:, -1], Rows(pieces[each][:, 1:-1].copy(), types, database.symbols)) for each in samples]


def _wanted_rows(
    database: Database, relation: str, jobs: Sequence[tuple[int, bytes]]
) -> Sequence[tuple[Array, Rows | None]]:
    table = database.tables[relation]
    rows = np.frombuffer(bytearray().join(wanted for _, wanted in jobs), np.int64).reshape(-1, len(table.types))
    lengths = [len(wanted) // (8 * len(table.types)) for _, wanted in jobs]
    if relation in database.schedule.varying:
        rows[:, 0] |= np.repeat([sample for sample, _ in jobs], lengths)
    nodes = table.nodes_of(rows, None, absent=ZERO)
    return [(nodes[start:end], None) for start, end in pairwise(accumulate(lengths, initial=0))]
