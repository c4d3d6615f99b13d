"""Run one compiled program on batches: encode the facts, ground them into circuits, and evaluate those.

This is the path from a batch to its gradient:

1. The facts become bytes, a string for each sample, and their tags one vector (`grounding/encoding.py`).
2. Each sample that has not been seen before is grounded into a circuit (`grounding/grounder.py`).
3. The provenance may rewrite each circuit, as `exact` does by compiling it, and gets an evaluator for the batch.
4. The tags are gathered into the circuits' inputs (`layout.py`), and the evaluator's kernels give the outputs.
5. If the tags are a tensor, one autograd function (`autograd.py`) ties the outputs to them. Its backward pass has the
   same kernels give the inputs' gradients, and adds those up by tag.

Steps 1 to 3 depend only on the symbols, so they are cached (`caches.py`). Threads may share a session.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, repeat
from threading import RLock
from typing import TYPE_CHECKING, Any

import numpy as np

from compgen_scl.engine.analysis.program import CHOICE, Program
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.devices import backend_for
from compgen_scl.engine.backends.evaluators.auto import AutoEvaluator
from compgen_scl.engine.backends.evaluators.base import EvaluationOptions, UnmetEvidence
from compgen_scl.engine.backends.evaluators.dispatch import evaluator, runs_in_kernels
from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.grounding.database import Database, Grounding, Rows
from compgen_scl.engine.grounding.grounder import Grounder, OutputRequest
from compgen_scl.engine.grounding.rules import StatisticsByRule
from compgen_scl.engine.grounding.step import Step
from compgen_scl.engine.plan.schedule import probabilistic_relation
from compgen_scl.engine.provenance.auto import Auto
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.conditional import Conditional
from compgen_scl.engine.provenance.numbers import SemiringProvenance
from compgen_scl.engine.provenance.precision import Method
from compgen_scl.engine.runtime.caches import GroundedCall, SessionCaches
from compgen_scl.engine.runtime.evidence import BatchEvidence, given
from compgen_scl.engine.runtime.first_use import compile_ahead
from compgen_scl.engine.runtime.layout import BatchLayout
from compgen_scl.engine.runtime.measurement import Measurement, current_measurement, timed
from compgen_scl.engine.runtime.prepared import Outcome, PreparedBatch
from compgen_scl.engine.runtime.requests import EncodedBatch, Inputs, Outputs, RelationResult, SharedRows
from compgen_scl.engine.values.arrays import Array, Tags, as_doubles, exponential, new_seed
from compgen_scl.engine.values.errors import new_error, unsupported
from compgen_scl.engine.values.facts import FactBatch, Row, Sample
from compgen_scl.engine.values.limits import LimitExceeded

if TYPE_CHECKING:
    from compgen_scl.engine.circuit.exact.likeliest import LikeliestSearch


class Session:
    def __init__(
        self,
        program: Program,
        provenance: Provenance,
        rounds: int | None = None,
        log_space: bool = False,
        traces: bool = False,
        draw_seed: Callable[[], int] = new_seed,
    ) -> None:
        """`rounds` is the iteration limit. With `traces`, certain facts are inputs too, so that proofs name them."""
        _check_fit(program, provenance, log_space)
        compile_ahead(provenance)
        self.program, self.provenance, self.log_space = program, provenance, log_space
        self._semantics, self._rounds = replace(provenance.semantics, traces=traces), rounds
        self._draw_seed, self._lock = draw_seed, RLock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._step = Step(self.program)
        is_pure = self._step.program is self.program
        self._grounder = Grounder(self._step.program, self._semantics, self._rounds, self._draw_seed, is_pure)
        self._caches = SessionCaches(self.program.limits.cache)
        self._read_by_aggregators: list[Outcome] = []
        """The tags that the current call's aggregators have read. Its results are no more precise than those."""

    def start_step(self) -> None:
        """Forget all that came of tensors and foreign calls. Only the circuits that have been compiled stay."""
        earlier = self._caches
        self._start_afresh()
        self._caches.share_circuits_of(earlier)

    # Running

    def run(
        self,
        inputs: Inputs,
        outputs: Outputs,
        provenance: Provenance | None = None,
        evidence: BatchEvidence | None = None,
        draw_seed: Callable[[], int] | None = None,
    ) -> list[RelationResult]:
        """Give a result for each output. Another `provenance` may differ from the session's only in its k."""
        provenance, measurement = provenance or self.provenance, current_measurement()
        try:
            with timed():
                with self._lock:
                    batch = self._encoded(inputs)
                    if evidence is None:
                        batch, call = self._grounded_call(batch, outputs, provenance)
                    else:
                        call = self._conditional_call(batch, outputs, evidence)
                    read_by_aggregators = self._read_by_aggregators
                if call is None:
                    widths = [len(rows.rows) if isinstance(rows, SharedRows) else 0 for rows in outputs.values()]
                    return [RelationResult([], batch.tags.reshape(0, width)) for width in widths]
                outcome = call.prepared.evaluate(batch, draw_seed or self._draw_seed)
                outcome = reduce(Outcome.no_more_precise_than, read_by_aggregators, outcome)
        except LimitExceeded as exceeded:
            raise self._limit_error(exceeded, outputs) from None
        except UnmetEvidence as unmet:
            assert evidence
            raise evidence.refusal(unmet, len(batch.samples)) from None
        layout = call.prepared.layout
        if measurement:
            self._record(measurement, batch, tuple(outputs), layout, outcome)
        if len(outputs) == 1:
            return [RelationResult(call.rows[0], *outcome)]
        parts = (repeat(part) if isinstance(part, Method | None) else layout.by_relation(part) for part in outcome)
        return list(map(RelationResult, call.rows, *parts))

    def compute(
        self,
        inputs: Inputs,
        outputs: Outputs,
        evidence: BatchEvidence | None = None,
        draw_seed: Callable[[], int] | None = None,
    ) -> list[RelationResult]:
        """Like `run`, but under a provenance without tags it gives only the rows."""
        if self._semantics.tagged:
            return self.run(inputs, outputs, evidence=evidence, draw_seed=draw_seed)
        return [RelationResult(rows, None) for rows in _rows(self.ground(inputs, outputs)[1])]

    def _grounded_call(
        self, batch: EncodedBatch, outputs: Outputs, provenance: Provenance
    ) -> tuple[EncodedBatch, GroundedCall | None]:
        """The batch comes back without any facts that were dropped. The call is None if it has no samples."""
        call, key = self._caches.last_call, _call_key(batch, outputs, provenance)
        if call and call.key[0] is outputs and call.key == key and not (call.cuts_cycles and self._has_zeros(batch)):
            return batch, call
        batch, groundings = self._ground(batch, outputs, provenance)
        if not groundings:
            return batch, None
        relations, is_fixed = tuple(outputs), self._is_fixed(outputs)
        call = GroundedCall(
            (*key[:-1], batch.samples),
            _rows(groundings),
            self.prepare(batch, groundings, provenance, batch.facts_vary or not is_fixed),
            provenance.cuts_cycles and any(grounding.circuit.is_cyclic for grounding in groundings),
        )
        self._caches.last_call = call if is_fixed and not self._grounder.depends_on_support(relations) else None
        return batch, call

    def repeatable(
        self, inputs: Inputs, outputs: Outputs, provenance: Provenance
    ) -> tuple[EncodedBatch, PreparedBatch] | None:
        """Give the last call's facts and evaluator, if it had these arguments and will serve for any other tags."""
        with self._lock:
            call = self._caches.last_call
            if not call or call.cuts_cycles or call.prepared.layout.tensor_leaves or self.program.is_neural:
                return None
            batch = self._encoded(inputs)
        is_same = not batch.facts_vary and call.key == _call_key(batch, outputs, provenance)
        return (batch._replace(tags=np.zeros(0), parameters=None), call.prepared) if is_same else None

    def _conditional_call(self, batch: EncodedBatch, outputs: Outputs, evidence: BatchEvidence) -> GroundedCall | None:
        provenance, relations = Conditional.of(self.provenance), evidence.relations
        observations = evidence.by_sample(len(batch.samples))
        groundings = [
            self._caches.conditioned.get((grounding, own), partial(given, grounding, relations, own))
            for grounding, own in zip(self._ground(batch, outputs, provenance, relations)[1], observations, strict=True)
        ]
        if not groundings:
            return None
        facts_vary = batch.facts_vary or not evidence.is_shared or not self._is_fixed(outputs, relations)
        return GroundedCall((), _rows(groundings), self.prepare(batch, groundings, provenance, facts_vary), False)

    def _is_fixed(self, outputs: Outputs, others: Sequence[str] = ()) -> bool:
        """Whether the same facts always get the same circuit."""
        are_shared = all(rows is None or isinstance(rows, SharedRows) for rows in outputs.values())
        return are_shared and not self._grounder.reads_tags([*outputs, *others])

    def search(self, key: Hashable, make: Callable[[], LikeliestSearch]) -> LikeliestSearch:
        with self._lock:
            return self._caches.searches.get(key, make)

    def _record(
        self, measurement: Measurement, batch: EncodedBatch, relations: tuple[str, ...], layout: BatchLayout,
        outcome: Outcome,
    ) -> None:  # fmt: skip
        measurement.count_rows(outcome.methods, outcome.errors, layout.row_counts)
        if measurement.covers and outcome.methods is Method.TOP_K:
            truth = self.prepare(batch, layout.groundings, Auto(), batch.facts_vary).evaluate(batch, self._draw_seed)
            kept, true = (as_doubles(self._as_probabilities(each.values)) for each in (outcome, truth))
            true = true * (truth.methods != Method.TOP_K)
            for relation, *own in zip(relations, layout.by_relation(kept), layout.by_relation(true), strict=True):
                measurement.count_coverage(relation, *map(as_doubles, own))

    def derive(self, sample: Sample, relations: Sequence[str]) -> list[Sequence[Row]]:
        """Give the sorted rows that each relation could have, without evaluating their tags."""
        _, [grounding] = self.ground(FactBatch([sample], np.ones(len(sample.uncertain))), dict.fromkeys(relations))
        return [rows.decoded for rows in grounding.rows if rows]

    # Grounding

    def ground(self, inputs: Inputs, outputs: Outputs) -> tuple[EncodedBatch, list[Grounding]]:
        """Give a grounding for each sample, and the batch whose uncertain facts they number."""
        with timed(), self._lock, self.reporting_limits_for(outputs):
            return self._ground(self._encoded(inputs), outputs, self.provenance)

    def database(self, inputs: Inputs, relations: Sequence[str], profile: StatisticsByRule | None = None) -> Database:
        """Ground one sample anew, and give every table that the relations need. `profile` gets what each rule did."""
        with self._lock, self.reporting_limits_for(relations):
            batch = self._encoded(inputs)
            [sample] = batch.samples
            return self._grounder.database(
                sample, relations, partial(self._tags_so_far, batch, self.provenance), profile
            )

    def _ground(
        self, batch: EncodedBatch, outputs: Outputs, provenance: Provenance, observed: Sequence[str] = ()
    ) -> tuple[EncodedBatch, list[Grounding]]:
        """All the rows of the `observed` relations follow the outputs."""
        self._caches.next_step()
        wanted = self._wanted(outputs, len(batch.samples)) + (None,) * len(observed)
        request = OutputRequest((*outputs, *observed), wanted, batch.facts_vary, batch.in_order)
        while batch.samples:
            evaluate, probabilities = partial(self._tags_so_far, batch, provenance), partial(self._probabilities, batch)
            groundings = self._grounder.ground(batch.samples, request, evaluate, probabilities)
            if not provenance.cuts_cycles or not (pruned := self._without_zeros_on_cycles(batch, groundings)):
                return batch, groundings
            batch = pruned
        return batch, []

    def _tags_so_far(self, batch: EncodedBatch, provenance: Provenance, groundings: Sequence[Grounding]) -> Tags:
        """Evaluate the tags that an aggregator such as `top` reads. They are probabilities even under `log_space`."""
        outcome = self.prepare(batch, groundings, provenance, facts_vary=True).evaluate(batch, self._draw_seed)
        self._read_by_aggregators.append(outcome)
        return self._as_probabilities(outcome.values)

    def _as_probabilities(self, tags: Tags) -> Tags:
        return exponential(tags) if self.log_space else tags

    def _probabilities(self, batch: EncodedBatch) -> Array:
        """(slices, facts). No logarithm underflows to a probability of 0."""
        tags = batch.plain_tags().astype(np.float64)
        return np.exp(tags.clip(-700, 0)) * (tags != -math.inf) if self.log_space else tags.clip(0, 1)

    def _are_zero(self, batch: EncodedBatch) -> Array:
        return (batch.plain_tags() == (-math.inf if self.log_space else 0)).all(0)

    def _has_zeros(self, batch: EncodedBatch) -> bool:
        return bool(self._are_zero(batch).any())

    def _without_zeros_on_cycles(self, batch: EncodedBatch, groundings: Sequence[Grounding]) -> EncodedBatch | None:
        """Drop facts of probability 0 from cyclic samples, lest one pass for a shortest derivation. None if none."""
        cyclic = [grounding.circuit.is_cyclic for grounding in groundings]
        if not any(cyclic) or (kept := ~(self._are_zero(batch) & np.repeat(cyclic, batch.counts))).all():
            return None
        masks = np.split(kept, list(accumulate(batch.counts))[:-1])
        samples, counts = list(map(batch.encoder.keeping, batch.samples, masks)), [int(mask.sum()) for mask in masks]
        return batch._replace(samples=samples, counts=counts, tags=batch.tags[np.flatnonzero(kept)])

    @contextmanager
    def reporting_limits_for(self, relations: Collection[str]) -> Iterator[None]:
        """Turn a limit that is passed within the block into an error that names these relations."""
        try:
            yield
        except LimitExceeded as exceeded:
            raise self._limit_error(exceeded, relations) from None

    def _limit_error(self, exceeded: LimitExceeded, relations: Collection[str]) -> Exception:
        """A circuit has no rules left in it, so one that is too large is put down to what was asked for."""
        program, (limit, problem, advice) = self.program, exceeded.args
        heads = [clause.head for stratum in program.strata for clause in stratum.clauses]
        span = next((head.span for head in reversed(heads) if head.relation in relations), None)
        names = ", ".join(f"`{relation}`" for relation in relations)
        return program.limits.exceeded(limit, f"{problem} for {names}", span, advice)

    # Encoding

    def _encoded(self, inputs: Inputs) -> EncodedBatch:
        if self._grounder.symbols.words > self.program.limits.cache:
            self._start_afresh()
        self._read_by_aggregators, encoder = [], self._grounder.encoder
        if not isinstance(inputs, FactBatch):
            return inputs(encoder)
        counts, shape = [len(sample.uncertain) for sample in inputs.samples], tuple(inputs.probabilities.shape)
        if shape != (sum(counts),):
            problem = f"there are {sum(counts)} uncertain facts, but probabilities of shape {shape}"
            raise new_error(problem, "Give one for each fact, sample after sample.")
        samples = self._cached_encodings(None, inputs.samples, encoder.samples)
        return EncodedBatch(encoder, samples, counts, inputs.probabilities, inputs.facts_vary)

    def _wanted(self, outputs: Outputs, samples: int) -> tuple[list[bytes] | None, ...]:
        wanted: list[list[bytes] | None] = []
        for relation, rows in outputs.items():
            self.program.columns(relation)
            encode = partial(self._grounder.encoder.wanted, relation)
            if isinstance(rows, SharedRows):
                wanted.append(self._cached_encodings(relation, [rows.rows], encode) * samples)
            elif rows is None or len(rows) == samples:
                wanted.append(None if rows is None else self._cached_encodings(relation, rows, encode))
            else:
                problem = f"there are {samples} samples, but output mappings of `{relation}` for {len(rows)}"
                raise new_error(problem, "Give one list of rows for each sample, or one for all.")
        return tuple(wanted)

    def _cached_encodings(
        self, kind: str | None, items: Sequence[Any], encode: Callable[[list[Any]], list[bytes]]
    ) -> list[bytes]:
        """A tuple that comes again is known by its identity. Equality would be slow, and take -0.0 for 0.0."""
        distinct, encodings = dict(zip(map(id, items), items, strict=True)), self._caches.encodings
        known = {key: entry[1] for key in distinct if (entry := encodings.find((kind, key)))}
        if new := [item for key, item in distinct.items() if key not in known]:
            for item, encoding in zip(new, encode(new), strict=True):
                known[id(item)] = encoding
                if isinstance(item, tuple):
                    encodings.put((kind, id(item)), (item, encoding))
        return list(map(known.__getitem__, map(id, items)))

    # Preparing to evaluate

    def prepare(
        self, batch: EncodedBatch, groundings: Sequence[Grounding], provenance: Provenance, facts_vary: bool
    ) -> PreparedBatch:
        circuits, caches = [grounding.circuit for grounding in groundings], self._caches
        key = provenance, batch.device, facts_vary
        with self._lock:
            made, _ = caches.evaluators.get((*key, *circuits), partial(self._evaluator, circuits, *key))
            layout = self.lay_out(batch, groundings)
        in_kernels, in_torch = (made, None) if runs_in_kernels(provenance) else (None, made)
        return PreparedBatch(layout, in_kernels, in_torch, self._semantics, self.log_space)

    def lay_out(self, batch: EncodedBatch, groundings: Sequence[Grounding]) -> BatchLayout:
        with self._lock:
            return self._caches.layouts.get((*groundings, *batch.counts), lambda: BatchLayout(groundings, batch.counts))

    def _evaluator(
        self, circuits: Sequence[Circuit], provenance: Provenance, device: str, facts_vary: bool
    ) -> tuple[Any, int]:
        """Give also roughly how many words of memory it takes."""
        limits, caches, batch = self.program.limits, self._caches, CircuitBatch(circuits)
        if type(provenance).rewrite is not Provenance.rewrite:
            batch = batch.replaced(
                lambda circuit: caches.rewritten.get(
                    (circuit, provenance), partial(provenance.rewrite, circuit, limits), circuit.size
                )
            )
        size = 2 * len(batch.code) + 3 * len(batch) * batch.inputs + 500
        if not runs_in_kernels(provenance):
            from compgen_scl.engine.backends.tensors import TorchEvaluator

            assert isinstance(provenance, SemiringProvenance)
            return TorchEvaluator(provenance.semiring, batch, limits), size
        options = EvaluationOptions(backend_for(device), limits, self.log_space)
        if not isinstance(provenance, Auto):
            return evaluator(provenance, batch, options), size
        compilations = {
            circuit: caches.compilations.get(
                (circuit, provenance, facts_vary),
                partial(provenance.compile, circuit, limits, facts_vary),
                circuit.size,
            )
            for circuit in batch.circuits
        }
        size += sum(compilation.circuit.size for compilation in compilations.values())
        if isinstance(provenance, Conditional):
            from compgen_scl.engine.backends.evaluators.conditional import ConditionalEvaluator

            return ConditionalEvaluator(provenance, batch, compilations, options), size
        return AutoEvaluator(provenance, batch, compilations, options), size


def _call_key(batch: EncodedBatch, outputs: Outputs, provenance: Provenance) -> tuple[Any, ...]:
    return outputs, provenance, batch.device, batch.facts_vary, batch.in_order, batch.samples


def _rows(groundings: Sequence[Grounding]) -> list[tuple[Rows | None, ...]]:
    """By relation, and then by sample."""
    return list(zip(*(grounding.rows for grounding in groundings), strict=True))


def _check_fit(program: Program, provenance: Provenance, log_space: bool) -> None:
    semantics = provenance.semantics
    if log_space and not (runs_in_kernels(provenance) and semantics.negates):
        hint = "Choose a built-in provenance of probabilities. A semiring of your own has `tag` and `recover`."
        raise unsupported(f"`log_space` under {type(getattr(provenance, 'semiring', provenance)).__name__}", hint)
    if provenance.needs_worlds and any(name.startswith(CHOICE) for name in program.predicates):
        feature = "`disjunct` or exclusive heads under a provenance that weighs worlds, since they give no odds"
        raise unsupported(feature, "State the choice as exclusive facts with probabilities, or use `auto`.")
    if semantics.refuses_tags and (relation := probabilistic_relation(program)):
        raise semantics.unexpected_tag(relation)
