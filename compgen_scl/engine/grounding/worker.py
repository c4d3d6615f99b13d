"""Ground samples that the cache lacks: put as many as will fit in one database, and extract each one's circuits.

A worker keeps the plans that it has made. They hold scratch space, so each thread needs a worker of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, UNGROUPED, ZERO
from compgen_scl.engine.grounding.cache import Cache
from compgen_scl.engine.grounding.database import Database, Grounding, Rows
from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, RELATION, VALUES, Encoder
from compgen_scl.engine.grounding.rules import BatchTooLarge, StatisticsByRule
from compgen_scl.engine.grounding.signatures import Signature
from compgen_scl.engine.grounding.stratum import StratumGrounder
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.plan.schedule import Schedule, schedule
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.values.arrays import Array, Tags
from compgen_scl.engine.values.types import Scalar

EvaluateTags = Callable[[Sequence[Grounding]], Tags]
"""Evaluates one grounding for each sample of the batch under the current tags, giving (samples, most outputs)."""
EvaluateTagsAt = Callable[[list[int], Sequence[Grounding]], Tags]
"""The same, for only the samples at the given positions of the batch."""

_INSTANCES_WORTH_A_PIPELINE = 1000
"""Kernels take about as long over so many rows as Python takes to run a pipeline."""


class SampleKey(NamedTuple):
    """Everything that a sample's tables depend on. Samples with equal keys are grounded once."""

    facts: bytes
    support: bytes
    """The support codes of its uncertain facts (`support.py`). Empty if they do not matter."""
    position: int | None = None
    """Its position in the batch. Set only if an aggregator reads tags, since equal facts may then differ in rows."""


class Job(NamedTuple):
    """One circuit to make: a sample, and the encoded rows that it wants of each requested relation."""

    sample: SampleKey
    wanted: tuple[bytes | None, ...]


@dataclass
class _PreparedStrata:
    """The strata that a signature and a request need, each with its grounder."""

    schedule: Schedule
    grounders: list[StratumGrounder]
    constant: dict[str, Table]
    """The tables of relations that are certain and the same in every sample. They are grounded once and kept."""


class Worker:
    def __init__(
        self, encoder: Encoder, symbols: Symbols, semantics: Semantics, rounds: int | None, draw_seed: Callable[[], int]
    ) -> None:
        self.program, self.encoder, self.symbols, self.semantics = encoder.program, encoder, symbols, semantics
        self._rounds, self._draw_seed = rounds, draw_seed
        self._strata: Cache[_PreparedStrata] = Cache(64)
        self._last_database: tuple[object, Database] | None = None
        """The last database that held a single sample. A caller often asks for more rows of the same facts."""
        self._samples_per_database = 2**30
        self.samples_worth_a_thread = 2**30
        """For so many samples like the last ones, the kernels take longer than Python, which threads cannot share."""

    def ground(
        self,
        jobs: Mapping[SampleKey, Sequence[Job]],
        signature: Signature,
        relations: tuple[str, ...],
        evaluate: EvaluateTagsAt | None,
    ) -> Iterator[tuple[Job, Grounding]]:
        """Do the jobs of some samples that have one signature."""
        self._strata.next_step()
        for part, database in self._databases_within_limits(list(jobs), signature, relations, evaluate):
            numbered = [(number, job) for number, sample in enumerate(part) for job in jobs[sample]]
            groundings = _extract_groundings(database, [(number, job.wanted) for number, job in numbered], relations)
            yield from zip((job for _, job in numbered), groundings, strict=True)
            in_python = _INSTANCES_WORTH_A_PIPELINE * (database.pipelines_run + 10)
            self.samples_worth_a_thread = in_python * len(part) // (database.instances + 1) + 1

    def _databases_within_limits(
        self,
        samples: list[SampleKey],
        signature: Signature,
        relations: tuple[str, ...],
        evaluate: EvaluateTagsAt | None,
    ) -> Iterator[tuple[list[SampleKey], Database]]:
        """Ground the samples in as few databases as possible, and yield each with its samples.

        A whole database must stay within the limits of one sample, which bounds its memory. If it passes a limit, we
        try again with a quarter as many samples.
        """
        failed_size = 0
        while samples:
            # After a failure we first try one sample alone, so that a runaway program is refused without more tries.
            part = samples[: 1 if failed_size else self._samples_per_database]
            try:
                database = self._reused_database(part, signature, relations, evaluate)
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
        samples: list[SampleKey],
        signature: Signature,
        relations: tuple[str, ...],
        evaluate: EvaluateTagsAt | None,
    ) -> Database:
        if self._last_database and self._last_database[0] == (samples, relations):
            return self._last_database[1]
        self._last_database = None
        evaluate_these = evaluate and partial(evaluate, [sample.position or 0 for sample in samples])
        database = self.database(samples, signature, relations, evaluate_these, None)
        if len(samples) == 1 and not evaluate and database.circuit.size < self.program.limits.cache // 64:
            self._last_database = (samples, relations), database
        return database

    def database(
        self,
        samples: Sequence[SampleKey],
        signature: Signature,
        relations: tuple[str, ...],
        evaluate: EvaluateTags | None,
        profile: StatisticsByRule | None,
    ) -> Database:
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
    database: Database, jobs: Sequence[tuple[int, Sequence[bytes | None]]], relations: Sequence[str]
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
        groundings.append(Grounding(*extract(sample, np.concatenate(nodes + padding)), tuple(map(len, nodes)), rows))
    return groundings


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
