"""One compiled program under one provenance, with all that is cached for it. Threads may share a session."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, repeat
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.analysis.program import CHOICE, Program
from compgen_scl.engine.backends.base import Backend
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.devices import backend_for
from compgen_scl.engine.backends.evaluators.auto import AutoEvaluator
from compgen_scl.engine.backends.evaluators.base import Evaluation, Evaluator, plain_values
from compgen_scl.engine.backends.evaluators.dispatch import evaluator, runs_in_kernels
from compgen_scl.engine.backends.evaluators.groups import ExclusiveGroups
from compgen_scl.engine.backends.tensors import Index
from compgen_scl.engine.cache import Cache
from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.exact.compiler import Compilation
from compgen_scl.engine.errors import new_error, unsupported
from compgen_scl.engine.facts import FactBatch, Inference, Row, Sample
from compgen_scl.engine.grounding.database import Database, Grounding, Rows
from compgen_scl.engine.grounding.encoding import Encoder
from compgen_scl.engine.grounding.grounder import Grounder, Request
from compgen_scl.engine.grounding.rules import Profile
from compgen_scl.engine.limits import LimitExceeded
from compgen_scl.engine.plan.schedule import probabilistic_relation
from compgen_scl.engine.provenance.auto import Auto
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.precision import Method, Precision, current_tally
from compgen_scl.engine.runtime.arrangement import Arrangement
from compgen_scl.engine.runtime.tags import EncodedBatch, input_tags, plain_probabilities


@dataclass(frozen=True)
class Shared:
    """Rows that every sample wants."""

    rows: tuple[Row, ...]


Inputs = FactBatch | Callable[[Encoder], EncodedBatch]
Outputs = Mapping[str, Sequence[Sequence[Row]] | Shared | None]
"""For each relation, the rows that each sample wants, or None for all that could hold."""


class Result(NamedTuple):
    rows: Sequence[Rows | None]
    """Each sample's, if the request left them open."""
    values: Tensor
    """(samples, most rows)"""
    methods: Method | Tensor | None = None
    errors: Tensor | None = None
    """These two are as in `Evaluation`."""

    def rows_of(self, sample: int) -> Sequence[Row]:
        rows = self.rows[sample]
        return rows.decoded if rows else ()

    def precision(self, shaped: Callable[[Tensor], Tensor]) -> Precision | None:
        """`shaped` lays out a tensor like `values` as the user sees them."""
        if self.methods is None:
            return None
        methods = torch.as_tensor(self.methods).cpu().expand(self.values.shape)
        errors = torch.zeros(self.values.shape) if self.errors is None else self.errors.cpu()
        return Precision.of(shaped(methods).numpy(), shaped(errors).numpy())


class _Step(NamedTuple):
    """All that a batch needs but its tags. Where the inputs are tensors, the next batch needs the same."""

    samples: Sequence[bytes]
    outputs: Outputs
    provenance: Provenance
    device: torch.device
    facts_vary: bool
    rows: list[list[Rows | None]]
    arrangement: Arrangement
    evaluate: Evaluator
    cuts_cycles: bool


class Session:
    def __init__(
        self,
        program: Program,
        provenance: Provenance,
        rounds: int | None = None,
        log_space: bool = False,
        traces: bool = False,
    ) -> None:
        if log_space and (not runs_in_kernels(provenance) or not provenance._semantics.negates):
            hint = "Choose a built-in provenance of probabilities. A semiring of your own has `tag` and `recover`."
            raise unsupported(f"`log_space` under {type(provenance).__name__}", hint)
        if provenance._needs_worlds and any(name.startswith(CHOICE) for name in program.predicates):
            feature = "`disjunct` or exclusive heads under a provenance that weighs worlds, since they give no odds"
            raise unsupported(feature, "State the choice as exclusive facts with probabilities, or use `auto`.")
        if provenance._semantics.refuses_tags and (relation := probabilistic_relation(program)):
            raise provenance._semantics.unexpected_tag(relation)
        self.program, self.provenance, self.log_space = program, provenance, log_space
        self._semantics, self._rounds = replace(provenance._semantics, traces=traces), rounds
        self._zero = -math.inf if log_space else 0
        self._lock = RLock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        capacity = self.program.limits.cache
        self._grounder = Grounder(self.program, self._semantics, self._rounds)
        self._encodings: Cache[tuple[object, bytes]] = Cache(capacity // 4, size=lambda entry: len(entry[1]) // 2 + 32)
        self._rewritten: Cache[Circuit] = Cache(capacity, size=lambda circuit: circuit.size + 100)
        self._compilations: Cache[Compilation] = Cache(capacity, size=lambda compiled: compiled.circuit.size + 150)
        self._evaluators: Cache[tuple[Evaluator, int]] = Cache(capacity // 8, size=lambda entry: entry[1])
        self._arrangements: Cache[Arrangement] = Cache(4)
        self._last_step: _Step | None = None
        self._read_by_strata: list[Evaluation] = []
        """The tags that the current step's aggregators have read. Its results are no more precise than those."""

    # Running

    def run(self, inputs: Inputs, outputs: Outputs, provenance: Provenance | None = None) -> list[Result]:
        """Give a result for each output. Another `provenance` may differ from the session's only in its k."""
        provenance = provenance or self.provenance
        try:
            with self._lock:
                batch, step = self._encoded(inputs), self._last_step
                if step is None or not self._serves(step, batch, outputs, provenance):
                    batch, groundings = self._ground(batch, outputs, provenance)
                    if not groundings:
                        widths = [len(rows.rows) if isinstance(rows, Shared) else 0 for rows in outputs.values()]
                        return [Result([], batch.tags.view(0, width)) for width in widths]
                    step = self._new_step(batch, outputs, provenance, groundings)
                read_by_strata, self._read_by_strata = self._read_by_strata, []
            evaluation = step.evaluate(self.input_tags(batch, step.arrangement))
        except LimitExceeded as exceeded:
            raise self._blamed(exceeded, outputs) from None
        evaluation = reduce(Evaluation.resting_on, read_by_strata, evaluation)
        if tally := current_tally.get():
            evaluation.count_in(tally, step.arrangement.row_counts)
        by_relation = (
            step.arrangement.results(part) if isinstance(part, Tensor) else repeat(part) for part in evaluation
        )
        return list(map(Result, step.rows, *by_relation))

    def _serves(self, step: _Step, batch: EncodedBatch, outputs: Outputs, provenance: Provenance) -> bool:
        if step.outputs is not outputs or step.provenance is not provenance or step.samples != batch.samples:
            return False
        is_alike = step.device == batch.tags.device and step.facts_vary == batch.facts_vary
        return is_alike and not (step.cuts_cycles and self._has_zeros(batch))

    def _new_step(
        self, batch: EncodedBatch, outputs: Outputs, provenance: Provenance, groundings: Sequence[Grounding]
    ) -> _Step:
        rows = [[grounding.rows[place] for grounding in groundings] for place in range(len(outputs))]
        cuts_cycles = provenance._cuts_cycles and any(grounding.circuit.is_cyclic for grounding in groundings)
        is_fixed = all(each is None or isinstance(each, Shared) for each in outputs.values())
        is_fixed = is_fixed and not self._grounder.is_staged(tuple(outputs))
        prepared = self._prepared(batch, provenance, groundings, batch.facts_vary or not is_fixed)
        device = batch.tags.device
        step = _Step(batch.samples, outputs, provenance, device, batch.facts_vary, rows, *prepared, cuts_cycles)
        self._last_step = step if is_fixed and not self._grounder.heeds_extremes(tuple(outputs)) else None
        return step

    def infer(self, inputs: Inputs, outputs: Mapping[str, Sequence[Sequence[Row]] | None]) -> list[Inference]:
        return [
            Inference(wanted or [rows.decoded for rows in result.rows if rows], result.values)
            for result, wanted in zip(self.run(inputs, outputs), outputs.values(), strict=True)
        ]

    def derive(self, sample: Sample, relations: Sequence[str]) -> list[Sequence[Row]]:
        """Give the sorted rows that each relation could have, without evaluating their tags."""
        _, [grounding] = self.ground(FactBatch([sample], torch.ones(len(sample.uncertain))), dict.fromkeys(relations))
        return [rows.decoded for rows in grounding.rows if rows]

    def ground(
        self, inputs: Inputs, outputs: Outputs, provenance: Provenance | None = None
    ) -> tuple[EncodedBatch, list[Grounding]]:
        """Give a grounding for each sample, and the batch whose uncertain facts they number."""
        with self._lock, self.blaming(outputs):
            return self._ground(self._encoded(inputs), outputs, provenance or self.provenance)

    def _ground(
        self, batch: EncodedBatch, outputs: Outputs, provenance: Provenance
    ) -> tuple[EncodedBatch, list[Grounding]]:
        request = self._request(outputs, len(batch.samples))
        while batch.samples:
            evaluate = partial(self._values, batch, provenance)
            probabilities = partial(plain_probabilities, batch, self.log_space)
            groundings = self._grounder.ground(batch.samples, request, evaluate, probabilities)
            if not provenance._cuts_cycles or not (pruned := self._without_zeros_on_cycles(batch, groundings)):
                return batch, groundings
            batch = pruned
        return batch, []

    def database(self, inputs: Inputs, relations: Sequence[str], profile: Profile | None = None) -> Database:
        """Ground one sample anew, and give every table that the relations need. `profile` gets what each rule did."""
        with self._lock, self.blaming(relations):
            batch = self._encoded(inputs)
            [sample] = batch.samples
            return self._grounder.database(sample, relations, partial(self._values, batch, self.provenance), profile)

    @contextmanager
    def blaming(self, relations: Collection[str]) -> Iterator[None]:
        try:
            yield
        except LimitExceeded as exceeded:
            raise self._blamed(exceeded, relations) from None

    def _blamed(self, exceeded: LimitExceeded, relations: Collection[str]) -> Exception:
        """A circuit has no rules left in it, so one that is too large is put down to what was asked for."""
        program, (limit, problem, advice) = self.program, exceeded.args
        heads = [clause.head for stratum in program.strata for clause in stratum.clauses]
        span = next((head.span for head in reversed(heads) if head.relation in relations), None)
        names = ", ".join(f"`{relation}`" for relation in relations)
        return program.limits.exceeded(limit, f"{problem} for {names}", span, advice)

    # Encoding

    def _encoded(self, inputs: Inputs) -> EncodedBatch:
        # Cached circuits speak of values by their numbers, so the table of those can only be dropped with them.
        if self._grounder.symbols.words > self.program.limits.cache:
            self._start_afresh()
        for cache in (self._encodings, self._arrangements, self._evaluators, self._rewritten, self._compilations):
            cache.next_step()
        self._read_by_strata = []
        encoder = self._grounder.encoder
        if not isinstance(inputs, FactBatch):
            return inputs(encoder)
        counts = [len(sample.uncertain) for sample in inputs.samples]
        if inputs.probabilities.shape != (sum(counts),):
            problem = (
                f"there are {sum(counts)} uncertain facts, but probabilities of shape {inputs.probabilities.shape}"
            )
            raise new_error(problem, "Give one for each fact, sample after sample.")
        samples = self._remembered(None, inputs.samples, encoder.samples)
        return EncodedBatch(encoder, samples, counts, inputs.probabilities, facts_vary=inputs.facts_vary)

    def _request(self, outputs: Outputs, samples: int) -> Request:
        wanted: list[list[bytes] | None] = []
        for relation, rows in outputs.items():
            self.program.columns(relation)
            encode = partial(self._grounder.encoder.wanted, relation)
            if isinstance(rows, Shared):
                wanted.append(self._remembered(relation, [rows.rows], encode) * samples)
            elif rows is None or len(rows) == samples:
                wanted.append(None if rows is None else self._remembered(relation, rows, encode))
            else:
                problem = f"there are {samples} samples, but output mappings of `{relation}` for {len(rows)}"
                raise new_error(problem, "Give one list of rows for each sample, or one for all.")
        return Request(tuple(outputs), tuple(wanted))

    def _remembered(
        self, kind: str | None, items: Sequence[Any], encode: Callable[[list[Any]], list[bytes]]
    ) -> list[bytes]:
        """A tuple that comes again is known by its identity. Equality would be slow, and take -0.0 for 0.0."""
        distinct = dict(zip(map(id, items), items, strict=True))
        known = {key: entry[1] for key in distinct if (entry := self._encodings.find((kind, key)))}
        if new := [item for key, item in distinct.items() if key not in known]:
            for item, encoding in zip(new, encode(new), strict=True):
                known[id(item)] = encoding
                if isinstance(item, tuple):
                    self._encodings.put((kind, id(item)), (item, encoding))
        return list(map(known.__getitem__, map(id, items)))

    def _has_zeros(self, batch: EncodedBatch) -> bool:
        return batch.tags.numel() > 0 and plain_values(batch.tags).amin().item() == self._zero

    def _without_zeros_on_cycles(self, batch: EncodedBatch, groundings: Sequence[Grounding]) -> EncodedBatch | None:
        """A fact of probability 0 must not pass for a shortest derivation. None if there is no such fact."""
        cyclic = [grounding.circuit.is_cyclic for grounding in groundings]
        if not any(cyclic) or not self._has_zeros(batch):
            return None
        kept = np.array((batch.tags != self._zero).tolist()) | ~np.repeat(cyclic, batch.counts)
        if kept.all():
            return None
        masks = np.split(kept, list(accumulate(batch.counts))[:-1])
        samples, counts = list(map(batch.encoder.keeping, batch.samples, masks)), [int(mask.sum()) for mask in masks]
        return replace(batch, samples=samples, counts=counts, tags=Index(np.flatnonzero(kept))(batch.tags))

    # Evaluating

    def _values(self, batch: EncodedBatch, provenance: Provenance, groundings: Sequence[Grounding]) -> Tensor:
        """What a stratum that reads tags sees: never logarithms, like the tags that it may give."""
        arrangement, evaluate = self._prepared(batch, provenance, groundings, facts_vary=True)
        evaluation = evaluate(self.input_tags(batch, arrangement))
        self._read_by_strata.append(evaluation)
        return evaluation.values.exp() if self.log_space else evaluation.values

    def _prepared(
        self, batch: EncodedBatch, provenance: Provenance, groundings: Sequence[Grounding], facts_vary: bool
    ) -> tuple[Arrangement, Evaluator]:
        circuits, device = [grounding.circuit for grounding in groundings], batch.tags.device
        make = partial(self._evaluator, provenance, device, circuits, facts_vary)
        evaluate, _ = self._evaluators.get((id(provenance), device, facts_vary, *circuits), make)
        return self.arrange(batch, groundings), evaluate

    def arrange(self, batch: EncodedBatch, groundings: Sequence[Grounding]) -> Arrangement:
        with self._lock:
            return self._arrangements.get((*groundings, *batch.counts), lambda: Arrangement(groundings, batch.counts))

    def _evaluator(
        self, provenance: Provenance, device: torch.device, circuits: Sequence[Circuit], facts_vary: bool
    ) -> tuple[Evaluator, int]:
        """Give also roughly how many words of memory it takes."""
        limits = self.program.limits
        rewritten = {
            circuit: self._rewritten.get(circuit, partial(provenance._rewrite, circuit, limits), circuit.size)
            for circuit in dict.fromkeys(circuits)
            if type(provenance)._rewrite is not Provenance._rewrite
        }
        batch = CircuitBatch([rewritten.get(circuit, circuit) for circuit in circuits])
        backend, size = backend_for(batch, device), 2 * len(batch.code) + 2 * len(batch) * batch.inputs + 500
        if isinstance(provenance, Auto):
            evaluate, compiled_size = self._auto_evaluator(provenance, backend, facts_vary)
            return evaluate, size + compiled_size
        evaluate = evaluator(provenance, backend, limits, self.log_space)
        if provenance._needs_worlds and batch.groups.any():
            evaluate = partial(_refusing_overfull, ExclusiveGroups(batch, self.log_space), evaluate)
        return evaluate, size

    def _auto_evaluator(self, auto: Auto, backend: Backend, facts_vary: bool) -> tuple[Evaluator, int]:
        limits = self.program.limits
        compilations = {
            circuit: self._compilations.get(
                (circuit, facts_vary), partial(auto.compile, circuit, limits, facts_vary), circuit.size
            )
            for circuit in backend.batch.circuits
        }
        compiled_size = sum(compilation.circuit.size for compilation in compilations.values())
        return AutoEvaluator(auto, backend, compilations, limits, self.log_space), compiled_size

    def input_tags(self, batch: EncodedBatch, arrangement: Arrangement) -> Tensor:
        return input_tags(batch, arrangement, self._semantics, self.log_space)


def _refusing_overfull(groups: ExclusiveGroups, evaluate: Evaluator, tags: Tensor) -> Evaluation:
    groups.refuse_overfull(tags)
    return evaluate(tags)
