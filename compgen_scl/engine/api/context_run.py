"""One run of a context: the relations that it has computed, and its answers to questions about them."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from compgen_scl.engine.analysis.program import Program, Stratum
from compgen_scl.engine.api.clones import Family, SharedRun
from compgen_scl.engine.api.context_inputs import SampleFacts, batch_of, first_tensor
from compgen_scl.engine.api.definition import Definition
from compgen_scl.engine.api.evidence import Evidence, shared_evidence
from compgen_scl.engine.api.numbered import in_numbers
from compgen_scl.engine.builtins.tag_aggregators import Sampler
from compgen_scl.engine.debugging.proofs import Proof, explain
from compgen_scl.engine.debugging.questions import read_pattern
from compgen_scl.engine.provenance.auto import Auto
from compgen_scl.engine.provenance.conditional import Conditional
from compgen_scl.engine.provenance.precision import Precision
from compgen_scl.engine.provenance.registry import find_provenance
from compgen_scl.engine.provenance.topk import AllProofs
from compgen_scl.engine.runtime.evidence import BatchEvidence
from compgen_scl.engine.runtime.requests import RelationResult
from compgen_scl.engine.runtime.session import Session
from compgen_scl.engine.runtime.world import World, likeliest_worlds
from compgen_scl.engine.values.arrays import is_tensor, new_seed
from compgen_scl.engine.values.errors import ScallopError, new_error
from compgen_scl.engine.values.facts import FactBatch, Row, Sample, as_row
from compgen_scl.engine.values.tensors import without_handles

if TYPE_CHECKING:
    from compgen_scl.engine.debugging.profile import Profile
    from compgen_scl.engine.debugging.snapshot import Snapshot
    from compgen_scl.engine.debugging.why import Derivation
    from compgen_scl.engine.debugging.why_not import Absence

_OWN_FACTS: Sequence[SampleFacts] = ({},)
"""One sample, with nothing added to what the context holds."""


class ContextRun:
    """Whatever it samples, it draws from one seed. So all of its answers agree, whenever they are asked for."""

    def __init__(
        self,
        definition: Definition,
        seed: int | None,
        samples: Sequence[SampleFacts] = _OWN_FACTS,
        evidence: BatchEvidence | None = None,
        family: Family | None = None,
    ) -> None:
        self.origin, self.definition = definition, definition.for_one_step()
        self.seed, self._provenance = seed, definition.provenance
        self._semantics, self._results = self._provenance.semantics, dict[str, RelationResult]()
        self._proofs: dict[str, dict[Row, list[Proof]]] = {}
        self._evidence, self._family = evidence, family
        self._last_given: tuple[BatchEvidence, ContextRun] | None = None
        self._tensors = definition.source.tensor_tags()
        self._like = first_tensor(samples, self._tensors)
        self._batch: FactBatch = replace(batch_of(samples, self._like), facts_vary=samples is not _OWN_FACTS)

    def _draw_seed(self) -> int:
        if self.seed is None:
            # An estimate that is only looked at should be the same each time. One that trains needs fresh worlds.
            trains = self._batch.facts_vary or any(tag.requires_grad for tag in self._tensors)
            has_samplers = not self._shared and any(map(_samples_rows, self.definition.program.strata))
            self.seed = 0 if isinstance(self._provenance, Auto) and not (trains or has_samplers) else new_seed()
        return self.seed % 2**62 + 1

    @cached_property
    def _session(self) -> Session:
        # A cycle through the session would keep the run's tensors until the garbage collector came.
        draw_seed = partial(ContextRun._draw_seed, weakref.proxy(self))
        return self.definition.session(traces=self._semantics.traces, draw_seed=draw_seed)

    @cached_property
    def _shared(self) -> SharedRun | None:
        return self._family.shared_run(self.definition) if self._family else None

    # Evidence

    def given(self, evidence: Evidence | None) -> ContextRun:
        """The same run, with each probability conditional on the evidence."""
        if evidence is None:
            return self
        Conditional.of(self._provenance)  # Which refuses a provenance that cannot weigh evidence.
        observed = shared_evidence(evidence, self.definition)
        if self._last_given is None or self._last_given[0] != observed:
            run = ContextRun(self.definition, self._draw_seed() - 1, evidence=observed)
            self._last_given = observed, run
        return self._last_given[1]

    def likeliest_world(self, evidence: Evidence) -> World:
        session = self.definition.over_worlds().session(draw_seed=self._draw_seed)
        return likeliest_worlds(session, self._batch, shared_evidence(evidence, self.definition))[0]

    # Relations

    def default_outputs(self) -> Sequence[str]:
        """The queried relations, or all of them if there is no query."""
        if shared := self._shared:
            return shared.queries or sorted(shared.visible | shared.unused)
        return self.definition.program.queries or self.definition.program.visible_relations()

    def idle_relations(self) -> Collection[str]:
        """Relations that are declared, but that nothing fills."""
        if self._shared:
            return self._shared.unused
        program = self.definition.program
        bare = (own.relations[0] for own in program.strata if not own.clauses and not own.aggregation)
        return {name for name in bare if not program.facts.get(name)}

    def check_name(self, relation: str) -> None:
        if relation not in self._results:
            self.definition.program.columns(relation)

    def compute(self, relations: Sequence[str]) -> None:
        """Compute together those of the relations that have not been computed yet."""
        if not (outputs := dict.fromkeys(name for name in relations if name not in self._results)):
            return
        if isinstance(self._provenance, AllProofs):
            for name in outputs:
                [self._proofs[name]] = explain(self._session, self._batch, name, None, self._provenance.k)
        shared = self._shared and self._shared.compute(list(outputs), self._like, self._draw_seed)
        self._results.update(
            shared or zip(outputs, self._session.compute(self._batch, outputs, self._evidence), strict=True)
        )

    def result(self, relation: str) -> RelationResult:
        self.compute([relation])
        return self._results[relation]

    def relation(self, relation: str, keeps_zeros: bool = False, sample: int = 0) -> list[Any]:
        """What `Context.relation` gives."""
        result = self.result(relation)
        if isinstance(self._provenance, AllProofs):
            return list(zip(self._proofs[relation].values(), without_handles([*self._proofs[relation]]), strict=True))
        rows = without_handles(result.rows_of(sample))
        if not self._semantics.tagged:
            return list(rows)
        values = result.values[sample]
        tags = values.unbind() if self._gives_tensors(values) else self._as_python(values.tolist())
        tagged = [(tags[place], rows[place]) for place in self._listed(result, sample, keeps_zeros)]
        if not self.definition.facts_have_ids:
            return tagged
        numbered = in_numbers(self.proofs(relation, None, None), self.definition.fact_numbers, self.definition.program)
        return [((tag, numbered.get(row, [])), row) for tag, row in tagged]

    def precision(self, relation: str, keeps_zeros: bool) -> Precision | None:
        result = self.result(relation)
        return (
            None if result.methods is None else result.precision(itemgetter((0, self._listed(result, 0, keeps_zeros))))
        )

    def numbers(self, relation: str) -> dict[Row, float | None]:
        """Each row with its tag as one number, or None where the provenance has none."""
        if isinstance(self._provenance, AllProofs):
            return dict.fromkeys(row for _, row in self.relation(relation))
        result = self.result(relation)
        if not self._semantics.tagged:
            return dict.fromkeys(result.rows_of(0))
        rows, tags = result.rows_of(0), self._as_python(result.values[0].tolist())
        return {
            rows[place]: None if result.values.ndim > 2 else tags[place] for place in self._listed(result, 0, False)
        }

    def _listed(self, result: RelationResult, sample: int, keeps_zeros: bool) -> list[int]:
        """The positions of the rows that `relation` lists."""
        zero = float("inf") if self._semantics.costs else 0
        tags = result.values[sample, : len(result.rows_of(sample))].tolist()
        return [place for place, tag in enumerate(tags) if keeps_zeros or tag != zero]

    def _gives_tensors(self, values: Any) -> bool:
        name = self.definition.choice.name  # The file of a semiring may start with "diff" too.
        is_upstreams = isinstance(name, str) and name.startswith("diff") and name.isidentifier()
        return is_tensor(values) and (is_upstreams or values.requires_grad or values.dim() > 1)

    def _as_python(self, tags: list[Any]) -> list[Any]:
        """Whole costs are integers, as upstream's are."""
        return [int(tag) if tag.is_integer() else tag for tag in tags] if self._semantics.costs else tags

    # Questions

    def proofs(self, relation: str, rows: Iterable[Any] | None, k: int | None) -> dict[Row, list[Proof]]:
        choice = self.definition.choice.with_k(k)
        _ = choice.provenance  # Which checks k.
        session = self._session
        if not self._semantics.tagged and not self._semantics.traces:
            session = self.definition.session(traces=True, draw_seed=self._draw_seed)
        return explain(session, self._batch, relation, None if rows is None else list(map(as_row, rows)), choice.k)[0]

    def why(self, relation: str, row: Any) -> Derivation:
        from compgen_scl.engine.debugging.why import derivation, only_with

        definition, semantics = self.definition, self._semantics
        relation, pattern = read_pattern(relation, row, definition.source, definition.program)
        snapshot = self._snapshot(relation)
        if (found := snapshot.likeliest(relation, pattern)) is None:
            problem = f"{snapshot.show(relation, pattern)} does not hold"
            raise new_error(problem, "Ask `why_not`, or `--why-not` for the run command.")
        proof = None
        # The best proof keeps exclusive facts apart, and spares a search through the instances of all the others.
        if semantics.tagged or semantics.has_worlds:
            with suppress(ScallopError):
                proof = next((set(best.facts) for best in self.proofs(relation, [found], k=1).get(found, ())), None)
        if proof is not None and semantics.tagged:
            program = only_with(definition.program, proof)
            session = Session(program, self._provenance, definition.iter_limit, draw_seed=self._draw_seed)
            snapshot = snapshot.within(session.ground(self._batch, dict.fromkeys(snapshot.tags))[1][0])
        return derivation(snapshot, (relation, found), proof)

    def why_not(self, relation: str, row: Any) -> Absence:
        from compgen_scl.engine.debugging.why_not import absence

        relation, pattern = read_pattern(relation, row, self.definition.source, self.definition.program)
        snapshot = self._snapshot(relation)
        if (found := snapshot.likeliest(relation, pattern)) is not None:
            raise new_error(f"{snapshot.show(relation, found)} holds", "Ask `why`, or `--why` for the run command.")
        return absence(snapshot, relation, pattern)

    def profile(self, relations: Sequence[str]) -> Profile:
        from compgen_scl.engine.debugging.profile import summarise

        # The first pass loads the kernels and makes the plans, which would be charged to whichever rule came first.
        session, activities = self.definition.session(draw_seed=self._draw_seed), dict[Any, Any]()
        session.database(self._batch, relations, {})
        session.database(self._batch, relations, activities)
        return summarise(activities)

    def _snapshot(self, relation: str) -> Snapshot:
        from compgen_scl.engine.debugging.snapshot import Snapshot, needed_relations

        program = self.definition.program
        relations = needed_relations(program, relation)
        self.compute(relations)
        return Snapshot(program, {name: self.numbers(name) for name in relations}, self._semantics.costs, _derive)


def _samples_rows(stratum: Stratum) -> bool:
    return stratum.aggregation is not None and isinstance(stratum.aggregation.aggregator, Sampler)


def _derive(program: Program, relations: Sequence[str]) -> dict[str, Sequence[Row]]:
    rows = Session(program, find_provenance("unit", k=1)).derive(Sample(), relations)
    return dict(zip(relations, rows, strict=True))
