"""A program as a differentiable layer: all that `Module` does once it has been built."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch
from torch import nn

from compgen_scl.engine.analysis.program import InlineFact
from compgen_scl.engine.api.definition import Definition
from compgen_scl.engine.api.evidence import Evidence, batch_evidence
from compgen_scl.engine.api.module_inputs import Groups, InputReader
from compgen_scl.engine.api.module_outputs import precision_of, shaped, wanted_rows
from compgen_scl.engine.api.numbered import in_numbers, split_inputs
from compgen_scl.engine.api.repeated_call import CallShape, RepeatedCall, shape_of_call
from compgen_scl.engine.debugging.proofs import Proof, explain
from compgen_scl.engine.grounding.encoding import CERTAIN, Encoder
from compgen_scl.engine.plan.schedule import needed_strata
from compgen_scl.engine.provenance.precision import Precision
from compgen_scl.engine.runtime.evidence import BatchEvidence
from compgen_scl.engine.runtime.measurement import current_measurement
from compgen_scl.engine.runtime.requests import EncodedBatch, Outputs, RelationResult, SharedRows
from compgen_scl.engine.values.errors import new_error, warning
from compgen_scl.engine.values.facts import Fact, FactBatch, Inference, Row, Sample, as_row
from compgen_scl.engine.values.tensors import without_handles

if TYPE_CHECKING:
    from compgen_scl.engine.runtime.world import World

Disjunctions = Mapping[str, Sequence[Groups]] | None

_PREFETCHED_AT_ONCE = 256


class HoldsDefinition(Protocol):
    """What a layer needs of its context."""

    definition: Definition

    def clone(self) -> Any: ...


class _CompiledLayer:
    """All that a layer works out from a definition. It is made again when the definition changes, or after pickling."""

    def __init__(self, definition: Definition, output_mappings: Mapping[str, Any], log_space: bool) -> None:
        self.definition, self.session = definition, definition.session(log_space)
        self.provenances = {training: definition.choice.in_mode(training).provenance for training in (True, False)}
        self.outputs = self.wanted(output_mappings)
        self.last_call: dict[str, tuple[RelationResult, Any]] = {}
        self.repeated: RepeatedCall | None = None
        self._reader: InputReader | None = None
        self._missing: dict[tuple[tuple[str, ...], ...], list[str]] = {}
        program = self.session.program
        for relation, mapping in definition.mappings.items():
            for row in mapping.rows:
                program.row(relation, row)
        for relation, wanted in self.outputs.items():
            for row in wanted.rows if isinstance(wanted, SharedRows) else ():
                program.wanted_row(relation, row)

    @cached_property
    def over_worlds(self) -> _CompiledLayer:
        definition = self.definition.over_worlds()
        return self if definition is self.definition else _CompiledLayer(definition, {}, self.session.log_space)

    def for_next_step(self) -> _CompiledLayer:
        """Itself, unless the program is neural. What a step has grounded is then dropped with the step's copy."""
        if not self.session.program.is_neural:
            return self
        other = copy(self)
        other.session, other.repeated = copy(self.session), None
        other.session.start_step()
        vars(other).pop("over_worlds", None)
        return other

    def wanted(self, mappings: Mapping[str, Any]) -> Outputs:
        columns = self.session.program.columns
        return {relation: wanted_rows(mapping, len(columns(relation))) for relation, mapping in mappings.items()}

    def read(self, inputs: Mapping[str, Any], disjunctions: Disjunctions, encoder: Encoder) -> EncodedBatch:
        definition, program = self.definition, self.session.program
        for relation in inputs:
            program.columns(relation)
        if self._reader is None or self._reader.encoder is not encoder:
            certain = program.certain if definition.provenance.semantics.tagged else program.types
            self._reader = InputReader(encoder, definition.mappings, certain, self.session.log_space)
        if definition.facts_have_ids:
            inputs, _ = split_inputs(inputs, program.certain)
        return self._reader.read(inputs, disjunctions or {})

    def repeat(self, shape: CallShape | None, inputs: Mapping[str, Any]) -> Any:
        """Give a call's result by the short way, or None if it cannot take that."""
        repeated = self.repeated
        if not repeated or repeated.shape != shape or (found := repeated(list(inputs.values()))) is None:
            return None
        self.last_call = {repeated.relation: (repeated.result, repeated.mapping)}
        return found

    def are_whole(self, tensors: Iterable[str]) -> bool:
        """Whether these inputs keep all their facts."""
        return not any(self.definition.mappings[relation].filters for relation in tensors)

    def warn_of_missing(self, given: tuple[str, ...], outputs: tuple[str, ...]) -> list[str]:
        """Give the relations that it has warned of."""
        if (given, outputs) not in self._missing:
            program = self.session.program
            self._missing[given, outputs] = [
                relation
                for stratum in needed_strata(program, outputs)
                for relation in stratum.relations
                if relation not in given and relation not in self.definition.source.facts and "#" not in relation
                if relation in self.definition.mappings or not (stratum.clauses or program.facts.get(relation))
            ]
        for relation in self._missing[given, outputs]:
            hint = "Pass it, with an empty list for each sample if it has no facts."
            warnings.warn(
                warning(f"the call has no input `{relation}`, which is taken to be empty", hint), stacklevel=1
            )
        return self._missing[given, outputs]


class ProgramLayer(nn.Module):
    """What `Context.forward_function` gives, and the base of `Module`. `ctx` is its context."""

    def __init__(self, context: HoldsDefinition, output_mappings: Mapping[str, Any], log_space: bool = False) -> None:
        super().__init__()
        self.ctx, self._output_mappings, self._log_space = context, dict(output_mappings), log_space
        self._learnable: list[nn.Parameter] = []
        self._tags: nn.ParameterList
        self._kept: _CompiledLayer | None = None
        if isinstance(semiring := context.definition.choice.name, nn.Module):
            self._semiring = semiring
        self._compiled()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_kept": None}

    def _compiled(self) -> _CompiledLayer:
        definition = self.ctx.definition
        if self._kept is None or self._kept.definition is not definition:
            self._kept, known = _CompiledLayer(definition, self._output_mappings, self._log_space), set(self._learnable)
            parameters = (tag for tag in definition.source.tensor_tags() if isinstance(tag, nn.Parameter))
            if new := [tag for tag in dict.fromkeys(parameters) if tag not in known]:
                self._tags = nn.ParameterList([*(self._tags if known else ()), *new])
                self._learnable += new
        return self._kept.for_next_step()

    def _finish_step(self, compiled: _CompiledLayer) -> None:
        """Keep `last_call`, but not the tensors of a call, which may only now have shown the program to be neural."""
        if (kept := compiled.for_next_step()) is not self._kept:
            self._kept = kept

    def _read(
        self, compiled: _CompiledLayer, inputs: Mapping[str, Any], disjunctions: Disjunctions, encoder: Encoder
    ) -> EncodedBatch:
        batch = compiled.read(inputs, disjunctions, encoder)
        if not self._learnable:
            return batch
        # Loading, `functional_call` and replication put other tensors in the parameters' places.
        return batch._replace(parameters=dict(zip(map(id, self._learnable), self._tags, strict=True)))

    # Calling with tensors and lists

    def forward(
        self,
        disjunctions: Disjunctions = None,
        output_relations: str | Sequence[str | Sequence[str]] | None = None,
        output_mappings: Any = None,
        **inputs: Any,
    ) -> Any:
        """Give the outputs' tags. Each input is a tensor `(batch, *mapping shape)`, or a list of facts for each sample.

        A fact is `(probability, row)`, or a bare row if its relation is `non_probabilistic`. `disjunctions` has, by
        relation, each sample's exclusive groups, as positions in its list. The other two choose this call's outputs.
        """
        # Grounding depends on the data, so there is nothing in it for torch.compile to trace.
        if torch.compiler.is_compiling():
            return torch.compiler.disable(_call)(self._run, disjunctions, output_relations, output_mappings, inputs)
        run = _never_compiled() if "torch._dynamo" in sys.modules else _call
        return run(self._run, disjunctions, output_relations, output_mappings, inputs)

    def _run(
        self,
        disjunctions: Disjunctions,
        relations: Any,
        chosen: Any,
        inputs: Mapping[str, Any],
        evidence: BatchEvidence | None = None,
    ) -> Any:
        compiled, mappings = self._compiled(), self._output_mappings
        outputs, provenance = compiled.outputs, compiled.provenances[self.training]
        is_usual = disjunctions is relations is chosen is evidence is None and len(mappings) == 1
        shape = shape_of_call(inputs, self.training) if is_usual and not current_measurement() else None
        if (again := compiled.repeat(shape, inputs)) is not None:
            return again
        if relations is not None or chosen is not None or not mappings:
            mappings = self._chosen_outputs(relations, chosen)
            outputs = compiled.wanted(mappings)
        read = partial(self._read, compiled, inputs, disjunctions)
        found = compiled.session.run(read, outputs, provenance, evidence)
        results = dict(zip(mappings, found, strict=True))
        missing = compiled.warn_of_missing(tuple(inputs), tuple(outputs))
        compiled.last_call = {name: (result.without_values(), mappings[name]) for name, result in results.items()}
        if shape and not missing and compiled.are_whole(inputs) and not compiled.definition.facts_have_ids:
            [(name, result)], same = results.items(), compiled.session.repeatable(read, outputs, provenance)
            compiled.repeated = same and RepeatedCall(shape, *same, name, mappings[name], result.without_values())
        self._finish_step(compiled)
        absent = -torch.inf if self._log_space else 0
        by_name = {name: shaped(result, mappings[name], absent) for name, result in results.items()}
        if compiled.definition.facts_have_ids:
            by_name = {
                name: self._with_proofs(name, result, outputs[name], disjunctions, inputs)
                for name, result in by_name.items()
            }
        return by_name if len(by_name) > 1 else by_name.popitem()[1]

    def _with_proofs(
        self, relation: str, result: Any, wanted: Any, disjunctions: Disjunctions, inputs: Mapping[str, Any]
    ) -> Any:
        """Follow a result with the proofs of each of its rows, for each sample."""
        definition, parts = self.ctx.definition, as_row(result)
        program, (_, numbered) = definition.program, split_inputs(inputs, definition.source.certain)
        proofs = []
        for sample, found in enumerate(self.proofs(relation, None, disjunctions, **inputs)):
            own = in_numbers(found, [*definition.fact_numbers, *numbered.get(sample, ())], program)
            rows = parts[0] if wanted is None else wanted.rows if isinstance(wanted, SharedRows) else wanted[sample]
            proofs.append([own.get(program.wanted_row(relation, row) or row, []) for row in rows])
        return (*parts, proofs)

    def _chosen_outputs(self, relations: str | Sequence[str | Sequence[str]] | None, mappings: Any) -> dict[str, Any]:
        # Upstream takes the names once for each sample.
        names = [name for entry in as_row(relations or ()) for name in as_row(entry)]
        if mappings is not None and not isinstance(mappings, Mapping):
            mappings = dict.fromkeys(names or self._output_mappings, mappings)
        names = names or list(mappings or self._output_mappings or self.ctx.definition.program.queries)
        if not names:
            raise new_error("the module has no output", "Give `output_relation`, or `output_mappings` for several.")
        known = self._output_mappings | dict(mappings or {})
        return {name: known.get(name) for name in names}

    def given(
        self,
        evidence: Evidence | Sequence[Evidence],
        /,
        disjunctions: Disjunctions = None,
        output_relations: str | Sequence[str] | None = None,
        output_mappings: Any = None,
        **inputs: Any,
    ) -> Any:
        """Call the module, with each probability conditional on some evidence, such as `"wet() and not rain()"`.

        A list has the evidence of each sample.
        """
        observed = batch_evidence(evidence, self.ctx.definition)
        return self._run(disjunctions, output_relations, output_mappings, inputs, observed)

    def likeliest_worlds(
        self, evidence: Evidence | Sequence[Evidence], /, disjunctions: Disjunctions = None, **inputs: Any
    ) -> list[World]:
        """For each sample of a call, give the likeliest world in which the evidence, written as for `given`, holds."""
        from compgen_scl.engine.runtime.world import likeliest_worlds

        compiled = self._compiled().over_worlds
        read = partial(self._read, compiled, inputs, disjunctions)
        return likeliest_worlds(compiled.session, read, batch_evidence(evidence, compiled.definition))

    @property
    def precision(self) -> Precision | dict[str, Precision] | None:
        """How the last call's probabilities were found, and their standard errors.

        If the call gave a dict of relations, this is a dict too. It is None before the first call, and under a
        provenance that does not aim at the true probability.
        """
        found = {name: precision_of(*output) for name, output in self._compiled().last_call.items()}
        precisions = {name: precision for name, precision in found.items() if precision}
        return precisions if len(precisions) > 1 else next(iter(precisions.values()), None)

    def proofs(
        self, relation: str, rows: Iterable[Any] | None = None, /, disjunctions: Disjunctions = None, **inputs: Any
    ) -> list[dict[Row, list[Proof]]]:
        """For each sample, give the k best proofs of each row of the relation. The inputs are those of a call."""
        compiled, wanted = self._compiled(), None if rows is None else [as_row(row) for row in rows]
        k = compiled.definition.choice.in_mode(self.training).k
        return explain(compiled.session, partial(self._read, compiled, inputs, disjunctions), relation, wanted, k)

    def context_for(self, sample: int, /, disjunctions: Disjunctions = None, **inputs: Any) -> Any:
        """Give a `Context` with the facts of one sample of a call, to ask `why`, `why_not` or `profile`."""
        compiled = self._compiled()
        batch, _ = compiled.session.ground(partial(self._read, compiled, inputs, disjunctions), {})
        if sample not in range(len(batch.samples)):
            raise new_error(f"there is no sample {sample!r}", f"Give a position below {len(batch.samples)}.")
        given = batch.plain_tags()[0, sum(batch.counts[:sample]) :]
        tags = iter((np.exp(given) if self._log_space else given).clip(0).tolist())
        facts: dict[str, list[InlineFact]] = {relation: [] for relation in inputs}
        for (relation, row), label in batch.encoder.facts(batch.samples[sample]):
            group = ("input", label) if label >= 0 else None
            [row] = without_handles([row])
            facts[relation].append(InlineFact(row, None if label == CERTAIN else next(tags), group))
        definition, source, context = compiled.definition, compiled.definition.source, self.ctx.clone()
        for relation, own in facts.items():
            source = source.with_facts(relation, own)
        context.definition = replace(definition, source=source, choice=definition.choice.in_mode(self.training))
        return context

    # Calling with samples that are prepared once

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        """Give the rows of a relation that each sample could derive, sorted, with their probabilities.

        With `wanted`, give just those rows for each sample, in that order. One that cannot be derived gets 0. This is
        the fastest way to call a module on facts that differ from sample to sample.
        """
        compiled = self._compiled()
        [result] = compiled.session.run(batch, {relation: wanted}, compiled.provenances[self.training])
        compiled.last_call = {relation: (result.without_values(), [])}
        self._finish_step(compiled)
        return Inference(wanted or [without_handles(rows.decoded) for rows in result.rows if rows], result.values)

    def prefetch(self, samples: Sequence[Sample], relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> None:
        """Ground samples that `infer` or `derive` will be asked about. Many go far faster together than one by one."""
        for start in range(0, len(samples), _PREFETCHED_AT_ONCE):
            part = slice(start, start + _PREFETCHED_AT_ONCE)
            tags = np.full(sum(len(sample.uncertain) for sample in samples[part]), -1.0 if self._log_space else 0.01)
            self._compiled().session.ground(FactBatch(samples[part], tags), {relation: wanted and wanted[part]})

    def derive(self, facts: Iterable[Fact], relation: str) -> Sequence[Row]:
        """Give the sorted rows of a relation that follow from some certain facts."""
        session, sample = self._compiled().session, Sample(tuple(facts))
        return without_handles(session.derive(sample, [relation])[0])

    def explain(self, batch: FactBatch, relation: str, rows: Sequence[Row], k: int) -> list[dict[Row, list[Proof]]]:
        """For each sample, give the k best proofs of each of the rows that has one, best first."""
        return explain(self._compiled().session, batch, relation, rows, k)


def _call(method: Callable[..., Any], *arguments: Any) -> Any:
    return method(*arguments)


@cache
def _never_compiled() -> Callable[..., Any]:
    """Made late, since it imports the compiler."""
    run: Callable[..., Any] = torch.compiler.disable(_call)
    return run
