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
its names replaced by numbers (`renaming.py`), and has the rest grounded together (`worker.py`).

A sample's circuit depends on its own facts alone. The rest of its batch and earlier calls affect only how soon it is
made. Three rules guarantee that: only samples with the same signature share a database (`signatures.py`); a sample's
own rows choose its plans (`rules.py`); and every step keeps a sample's rows, and so each gate's terms, in order.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.grounding import canonical
from compgen_scl.engine.grounding.cache import Cache
from compgen_scl.engine.grounding.database import Database, Grounding
from compgen_scl.engine.grounding.encoding import Encoder
from compgen_scl.engine.grounding.renaming import Renamer
from compgen_scl.engine.grounding.rules import BatchTooLarge, StatisticsByRule
from compgen_scl.engine.grounding.signatures import Signature, SignatureFinder
from compgen_scl.engine.grounding.support import SupportFinder
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.worker import EvaluateTags, EvaluateTagsAt, Job, SampleKey, Worker
from compgen_scl.engine.jit.threads import on_threads, thread_count
from compgen_scl.engine.plan.names import nominal_domains
from compgen_scl.engine.plan.schedule import needed_strata, reads_tags
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.values.arrays import Array, Tags

_MOST_THREADS = 4
"""More would wait for each other's turns at Python, and each may fill a database up to the limits."""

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
        self, program: Program, semantics: Semantics, rounds: int | None, draw_seed: Callable[[], int], is_pure: bool
    ) -> None:
        """Only a program that `is_pure`, and so has no tensors and no code of the user's, may use several threads."""
        self.program, self.semantics, self._is_pure = program, semantics, is_pure
        self.symbols = Symbols()
        self.encoder = Encoder(program, self.symbols)
        self._new_worker = partial(Worker, self.encoder, self.symbols, semantics, rounds, draw_seed)
        self._workers = [self._new_worker()]
        self._analyses: Cache[_OutputAnalysis] = Cache(64)
        self._groundings: Cache[Grounding] = Cache(program.limits.cache, size=lambda grounding: grounding.size)
        """Each grounding is stored under its sample as given, as renamed, and in standard order."""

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
        for cache in (self._groundings, self._analyses):
            cache.next_step()
        relations, analysis = request.relations, self._analysis(request.relations)
        wanted = zip(*(repeat(None) if rows is None else rows for rows in request.wanted), strict=False)
        support = analysis.support(samples, probabilities)
        keys = list(zip(samples, support, wanted if relations else repeat(()), strict=False))
        if analysis.reads_tags:
            jobs = [Job(SampleKey(facts, codes, position), rows) for position, (facts, codes, rows) in enumerate(keys)]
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
        return self._ground([Job(SampleKey(facts, codes), rows) for facts, codes, rows in keys], analysis, None)

    def _ground(
        self, jobs: Sequence[Job], analysis: _OutputAnalysis, evaluate: EvaluateTagsAt | None
    ) -> list[Grounding]:
        """Give a grounding for each job, without the cache. The jobs must be distinct."""
        by_sample: dict[SampleKey, list[Job]] = {}
        for job in jobs:
            by_sample.setdefault(job.sample, []).append(job)
        samples, done = list(by_sample), dict[Job, Grounding]()
        for signature, positions in analysis.signatures([sample.facts for sample in samples]).items() if jobs else ():
            same_signature = {samples[position]: by_sample[samples[position]] for position in positions}
            for grounded in self._share_out(same_signature, signature, analysis.relations, evaluate):
                done.update(grounded)
        return [done[job] for job in jobs]

    def _share_out(
        self,
        jobs: dict[SampleKey, list[Job]],
        signature: Signature,
        relations: tuple[str, ...],
        evaluate: EvaluateTagsAt | None,
    ) -> list[Iterable[tuple[Job, Grounding]]]:
        """Give each thread that is worth starting an equal share of the samples."""
        threads = len(jobs) // self._workers[0].samples_worth_a_thread if self._is_pure and not evaluate else 0
        if threads < 2 or (threads := min(threads, _MOST_THREADS, thread_count())) < 2:
            return [self._workers[0].ground(jobs, signature, relations, evaluate)]
        self._workers += [self._new_worker() for _ in range(threads - len(self._workers))]
        entries = list(jobs.items())

        def ground_share(number: int) -> Iterable[tuple[Job, Grounding]]:
            return list(self._workers[number].ground(dict(entries[number::threads]), signature, relations, None))

        return on_threads(ground_share, threads)

    def database(
        self, sample: bytes, relations: Sequence[str], evaluate: EvaluateTags, profile: StatisticsByRule | None = None
    ) -> Database:
        """Ground one sample with no renaming and no cache, and give every table that the relations need."""
        [signature] = self._analysis(tuple(relations)).signatures([sample])
        try:
            return self._workers[0].database([SampleKey(sample, b"")], signature, tuple(relations), evaluate, profile)
        except BatchTooLarge as too_large:
            raise too_large.error from None


def _evaluate_some(evaluate: EvaluateTags, samples: int, positions: list[int], groundings: Sequence[Grounding]) -> Tags:
    if len(positions) == samples:
        return evaluate(groundings)
    by_position = dict(zip(positions, groundings, strict=True))
    empty = Grounding(CircuitBuilder().finish([]), np.zeros(0, np.int32), ())
    return evaluate([by_position.get(position, empty) for position in range(samples)])[positions]
