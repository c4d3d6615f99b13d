"""scallopy's `Context`: build a program piece by piece, run it, and read its relations."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import Any

from torch import Tensor

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.api.context_inputs import SampleFacts, batch_of, first_tensor
from compgen_scl.engine.api.definition import Definition, warn_of_monitors
from compgen_scl.engine.api.module import Module
from compgen_scl.engine.api.numbered import in_numbers
from compgen_scl.engine.debugging.profile import Profile, summarise
from compgen_scl.engine.debugging.questions import read_pattern
from compgen_scl.engine.debugging.snapshot import Snapshot, needed_relations
from compgen_scl.engine.debugging.why import Derivation, derivation, only_with
from compgen_scl.engine.debugging.why_not import Absence, absence
from compgen_scl.engine.errors import ScallopError, new_error
from compgen_scl.engine.explanation import Proof, explain
from compgen_scl.engine.facts import FactBatch, Row, Sample, as_row
from compgen_scl.engine.grounding.database import Rows
from compgen_scl.engine.grounding.rules import Profile as Activities
from compgen_scl.engine.plan.schedule import probabilistic_relation
from compgen_scl.engine.provenance.auto import Auto
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.numbers import Unit
from compgen_scl.engine.provenance.precision import Precision
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.provenance.topk import AllProofs, NumberedTopK
from compgen_scl.engine.runtime.session import Result, Session
from compgen_scl.engine.tag_aggregators import seeded

_OWN_FACTS: Sequence[SampleFacts] = ({},)
"""One sample, with nothing added to what the context holds."""


class Context(Definition):
    """A program that is built piece by piece, run, and asked for its relations.

    With no provenance it is plain Datalog, and refuses a program that states probabilities: name "auto" for those.

    Tags come back as floats. They are tensors if a given one needs gradients, or if one was given and the provenance's
    name starts with `diff`. Under `difftopkproofsdebug` a fact is `((probability, id), row)`, and a tag is
    `(probability, proofs)`, where a proof lists `(holds, id)`.
    """

    _discards = True

    def _changed(self) -> None:
        super()._changed()
        self._results: dict[str, list[Any]] | None = None
        self._precisions: dict[str, Precision | None] = {}
        self._seeded: Program | None = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_results": None, "_seeded": None}

    @classmethod
    def _of(cls, definition: Definition, program: Program, facts: SampleFacts, k: int | None) -> Context:
        """`program` is the definition's own, so that it need not be compiled again."""
        context = cls.__new__(cls)
        vars(context).update(vars(definition._copy()), _k=k or definition._k)
        context._changed()
        for relation, own in facts.items():
            context._draft.add_facts(relation, own)
        added = {relation: [*program.facts.get(relation, ()), *own] for relation, own in facts.items()}
        context._compiled = replace(program, facts={**program.facts, **added})
        return context

    def _forget_results(self) -> None:
        if self._results is not None:
            self._results = {}

    def set_iter_limit(self, iter_limit: int | None = None) -> None:
        super().set_iter_limit(iter_limit)
        self._forget_results()

    def set_early_discard(self, early_discard: bool = True) -> None:
        """Whether rows whose tag is zero are left out of `relation`."""
        self._discards = early_discard
        self._forget_results()

    def clone(
        self,
        provenance: str | Semiring | None = None,
        k: int | None = None,
        wmc_with_disjunctions: bool | None = None,
        monitors: Sequence[str] | None = None,
    ) -> Context:
        warn_of_monitors("monitors", monitors)
        other = self._copy()
        other.provenance, other._k = provenance or self.provenance, self._k if k is None else k
        other._exclusive = self._exclusive if wmc_with_disjunctions is None else wmc_with_disjunctions
        other._names_provenance |= provenance is not None
        other._semantics = other._provenance(None)._semantics
        return other

    def forward_function(
        self,
        output: str | None = None,
        output_mapping: Any = None,
        output_mappings: dict[str, Any] | None = None,
        dispatch: str = "parallel",
        jit: bool = False,
        jit_name: str = "",
        recompile: bool = False,
        sparse_jacobian: bool = False,
        *,
        retain_graph: bool = False,
        debug_provenance: bool = False,
    ) -> Module:
        """A module over this context as it now stands. The arguments after the mappings change no result."""
        warn_of_monitors("debug_provenance", debug_provenance)
        return Module._of(self._copy(), output, output_mapping, output_mappings)

    # Running

    def compile(self) -> None:
        self._program()

    def run(self) -> None:
        """Compute the queried relations, or all of them if there is no query."""
        self._run(None)

    def _run(self, relations: Sequence[str] | None) -> list[str]:
        self._seeded = None
        [self._results] = self._compute(self._outputs(relations))
        return list(self._results)

    def _encoded_rows(self, relations: Sequence[str] | None) -> dict[str, Rows]:
        """What `_run` finds under `unit`, without a Python tuple for each row."""
        names = self._outputs(relations)
        _, [grounding] = self._last_run().ground(self._batch(), dict.fromkeys(names))
        return {name: rows for name, rows in zip(names, grounding.rows, strict=True) if rows}

    def _outputs(self, relations: str | Sequence[str] | None) -> list[str]:
        program = self._program()
        return list(dict.fromkeys(as_row(relations or program.queries or program.visible_relations())))

    def _last_run(self, traces: bool = False) -> Session:
        """A session whose samplers draw what they drew in the last run."""
        self._seeded, provenance = self._seeded or seeded(self._program()), self._provenance(None)
        if isinstance(provenance, Auto):
            provenance.repeats = True
        return Session(self._seeded, provenance, self._rounds, traces=traces)

    def run_batch(
        self, inputs: Mapping[str, Sequence[Any]], output_relation: str | Sequence[str], parallel: bool = False
    ) -> list[list[Any]]:
        """For each sample, what `relation` would give once that sample's facts were added.

        A sample of an input is a list of facts, or `(facts, disjunctions)`. The output may be named for each sample.
        """
        for name, batch in inputs.items():
            if not isinstance(batch, Sequence) or not all(isinstance(sample, Collection) for sample in batch):
                raise new_error(f"the input `{name}` is not a batch", "Give a list of facts for each sample.")
        sizes = {len(batch) for batch in inputs.values()}
        names = [output_relation] * max(sizes, default=0) if isinstance(output_relation, str) else list(output_relation)
        if sizes != {len(names)}:
            hint = "Give each input a list of facts for each sample, and name one output relation, or one for each."
            raise new_error("the inputs and outputs of `run_batch` do not have one number of samples", hint)
        samples = [
            {name: each if _has_groups(each) else (each, None) for name, each in zip(inputs, own, strict=True)}
            for own in zip(*inputs.values(), strict=True)
        ]
        if isinstance(self._provenance(None), AllProofs | NumberedTopK):
            return [
                self._with_facts(sample)._compute([name])[0][name] for sample, name in zip(samples, names, strict=True)
            ]

        context = self._copy()
        facts = [{name: self._stated(name, *given) for name, given in sample.items()} for sample in samples]
        for name in inputs:
            context._draft.expect(name, next((fact.row for sample in facts for fact in sample[name]), None))
        results = context._compute(list(dict.fromkeys(names)), facts) if names else []
        return [result[name] for result, name in zip(results, names, strict=True)]

    def _with_facts(self, sample: Mapping[str, tuple[Any, Any]]) -> Context:
        context = self._copy()
        for relation, given in sample.items():
            context.add_facts(relation, *given)
        return context

    def _compute(
        self, relations: Sequence[str], samples: Sequence[SampleFacts] = _OWN_FACTS
    ) -> list[dict[str, list[Any]]]:
        session, batch = self._last_run(self._semantics.traces), self._batch(samples)
        provenance, outputs = session.provenance, dict.fromkeys(relations)
        if isinstance(provenance, AllProofs):
            found = {name: explain(session, batch, name, None, provenance.k)[0] for name in relations}
            return [{name: [(proofs, row) for row, proofs in rows.items()] for name, rows in found.items()}]
        if not self._semantics.tagged:
            return [
                {name: list(rows.decoded) for name, rows in zip(relations, grounding.rows, strict=True) if rows}
                for grounding in session.ground(batch, outputs)[1]
            ]
        computed = dict(zip(relations, session.run(batch, outputs), strict=True))
        has_tensors = first_tensor(samples, self._draft.given_tags()) is not None
        as_tensors = has_tensors and isinstance(self.provenance, str) and _is_differentiable(self.provenance)
        results = [
            {name: self._tagged_rows(each, sample, provenance, as_tensors) for name, each in computed.items()}
            for sample in range(len(samples))
        ]
        if samples is _OWN_FACTS:
            self._precisions = self._precisions | {
                name: result.precision(itemgetter((0, self._shown(result, 0, provenance))))
                for name, result in computed.items()
            }
        if isinstance(provenance, NumberedTopK):
            return [{name: self._with_proofs(name, rows) for name, rows in results[0].items()}]
        return results

    def _shown(self, result: Result, sample: int, provenance: Provenance) -> list[int]:
        """The positions of the rows that `relation` lists."""
        numbers = result.values[sample, : len(result.rows_of(sample))].tolist()
        return [place for place, number in enumerate(numbers) if not (self._discards and provenance._is_zero(number))]

    def _tagged_rows(
        self, result: Result, sample: int, provenance: Provenance, as_tensors: bool
    ) -> list[tuple[Any, Row]]:
        values, rows = result.values[sample], result.rows_of(sample)
        as_tensors = as_tensors or values.requires_grad or values.dim() > 1
        tags = values.unbind() if as_tensors else list(map(provenance._reported, values.tolist()))
        return [(tags[place], rows[place]) for place in self._shown(result, sample, provenance)]

    def _with_proofs(self, relation: str, rows: Sequence[tuple[Any, Row]]) -> list[tuple[Any, Row]]:
        proofs = in_numbers(self.proofs(relation), self._numbered, self._program())
        return [((tag, proofs.get(row, [])), row) for tag, row in rows]

    def _batch(self, samples: Sequence[SampleFacts] = _OWN_FACTS) -> FactBatch:
        batch = batch_of(samples, first_tensor(samples, self._draft.given_tags()))
        return replace(batch, facts_vary=samples is not _OWN_FACTS)

    def relation(self, relation: str) -> list[Any]:
        """Its rows, sorted: bare under `unit`, and otherwise as `(tag, row)`."""
        self._program().columns(relation)
        if self._results is None:
            raise new_error(f"`{relation}` is not computed", "Call `run()` after the last change to the context.")
        if relation not in self._results:
            self._results |= self._compute([relation])[0]
        return list(self._results[relation])

    def precision(self, relation: str) -> Precision | None:
        """How the probability of each row that `relation` lists was found, and its standard error.

        It is None under a provenance that does not aim at the true probability.
        """
        self.relation(relation)
        return self._precisions.get(relation)

    # Debugging

    def proofs(self, relation: str, rows: Iterable[Any] | None = None, k: int | None = None) -> dict[Row, list[Proof]]:
        """The k best proofs of each row. They name the tagged facts, or all facts under `unit` and `proofs`."""
        session = self._last_run(traces=not self._semantics.tagged)
        wanted = None if rows is None else [as_row(row) for row in rows]
        return explain(session, self._batch(), relation, wanted, self._proof_count(k))[0]

    def why(self, relation: str, row: Any = None) -> Derivation:
        """The likeliest derivation of a row, given as `"path(0, _)"` or as `"path", (0, None)`."""
        relation, pattern = read_pattern(relation, row, self._draft, self._program())
        snapshot = self._snapshot(relation)
        if (found := snapshot.likeliest(relation, pattern)) is None:
            problem = f"{snapshot.show(relation, pattern)} does not hold"
            raise new_error(problem, "Ask `why_not`, or `--why-not` for the run command.")
        proof = None
        # The best proof keeps exclusive facts apart, and spares a search through the instances of all the others.
        if self._semantics.tagged or self.supports_disjunctions():
            with suppress(ScallopError):
                proof = next((set(each.facts) for each in self.proofs(relation, [found], k=1).get(found, ())), None)
        if proof is not None and self._semantics.tagged:
            session = Session(only_with(self._last_run().program, proof), self._provenance(None), self._rounds)
            snapshot = snapshot.within(session.ground(self._batch(), dict.fromkeys(snapshot.tags))[1][0])
        return derivation(snapshot, (relation, found), proof)

    def why_not(self, relation: str, row: Any = None) -> Absence:
        """How far each rule gets towards a missing row, which is given as for `why`."""
        relation, pattern = read_pattern(relation, row, self._draft, self._program())
        snapshot = self._snapshot(relation)
        if (found := snapshot.likeliest(relation, pattern)) is not None:
            raise new_error(f"{snapshot.show(relation, found)} holds", "Ask `why`, or `--why` for the run command.")
        return absence(snapshot, relation, pattern)

    def profile(self, relations: str | Sequence[str] | None = None) -> Profile:
        """Ground the relations, by default those that `run` computes, and say what each rule cost."""
        outputs = self._outputs(relations)
        for relation in outputs:
            self._program().columns(relation)
        # The first pass loads the kernels and makes the plans, which would be charged to whichever rule came first.
        session, activities = self._last_run(), Activities()
        session.database(self._batch(), outputs, Activities())
        session.database(self._batch(), outputs, activities)
        return summarise(activities)

    def _snapshot(self, relation: str) -> Snapshot:
        def derive(program: Program, relations: Sequence[str]) -> dict[str, Sequence[Row]]:
            return dict(zip(relations, Session(program, Unit()).derive(Sample(), relations), strict=True))

        relations, context = needed_relations(self._program(), relation), self._copy()
        context._compiled, context._seeded, context._discards = self._program(), self._last_run().program, True
        [results] = context._compute(relations)
        tags = {name: self._as_numbers(rows) for name, rows in results.items()}
        return Snapshot(self._program(), tags, self._semantics.costs, derive)

    def _as_numbers(self, rows: Sequence[Any]) -> dict[Row, float | None]:
        """What `relation` gave, with each tag as one number, or None where the provenance has none."""
        provenance = self._provenance(None)
        if not self._semantics.tagged:
            return dict.fromkeys((row for _, row in rows) if isinstance(provenance, AllProofs) else rows)
        tags = {row: tag[0] if isinstance(provenance, NumberedTopK) else tag for tag, row in rows}
        return {
            row: (None if tag.dim() else tag.item()) if isinstance(tag, Tensor) else tag for row, tag in tags.items()
        }

    # Looking

    def relations(self, include_hidden: bool = False) -> list[str]:
        program = self._program()
        return sorted(program.types) if include_hidden else program.visible_relations()

    def num_relations(self, include_hidden: bool = False) -> int:
        return len(self.relations(include_hidden))

    def has_relation(self, relation: str) -> bool:
        return relation in self._draft.relations

    def states_probabilities(self) -> bool:
        """Whether the program has a tagged fact or rule, or a soft comparison."""
        return probabilistic_relation(self._program()) is not None

    def relation_is_computed(self, relation: str) -> bool:
        return relation in (self._results or ())

    def relation_field_names(self, relation: str) -> list[str | None]:
        program = self._program()
        return list(program.field_names.get(relation) or [None] * len(program.columns(relation)))

    def relation_is_non_probabilistic(self, relation: str) -> bool:
        return relation in self._certain

    def has_input_mapping(self, relation: str) -> bool:
        return relation in self._mappings and self._mappings[relation].kind is not None

    def requires_tag(self) -> bool:
        return self._semantics.tagged

    def is_probabilistic(self) -> bool:
        """As upstream has it, the differentiable provenances are not."""
        return self.provenance in (
            "minmaxprob",
            "addmultprob",
            "topkproofs",
            "topbottomkclauses",
            "auto",
            "exact",
            "sampledworlds",
        )

    def supports_disjunctions(self) -> bool:
        """Whether facts that exclude each other are never joined."""
        return not isinstance(provenance := self._provenance(None), Semiring) or provenance._needs_worlds


def _is_differentiable(name: str) -> bool:
    """Whether it is one of upstream's `diff` provenances. The file of a semiring may start with those letters too."""
    return name.startswith("diff") and name.isidentifier()


def _has_groups(sample: Any) -> bool:
    return isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], list)
