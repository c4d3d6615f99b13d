"""scallopy's `Module`: a program as a differentiable layer."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from compgen_scl.engine.analysis.program import Stated
from compgen_scl.engine.api.definition import Definition, warn_of_monitors
from compgen_scl.engine.api.module_inputs import Groups, InputReader
from compgen_scl.engine.api.module_outputs import precision_of, shaped, wanted_rows
from compgen_scl.engine.api.numbered import in_numbers, split_inputs
from compgen_scl.engine.errors import new_error, warning
from compgen_scl.engine.explanation import Proof, explain
from compgen_scl.engine.facts import Row, as_row
from compgen_scl.engine.grounding.encoding import CERTAIN, Encoder
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.plan.schedule import needed_strata
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS
from compgen_scl.engine.provenance.precision import Precision
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.runtime.session import Outputs, Result, Shared
from compgen_scl.engine.runtime.tags import EncodedBatch

if TYPE_CHECKING:
    from compgen_scl.engine.api.context import Context

_TRANSIENT = "_session", "_provenances", "_reader", "_outputs", "_missing", "_last_call"

Disjunctions = Mapping[str, Sequence[Groups]] | None


class Module(nn.Module):
    """A program as a differentiable layer.

    Its source is any of `file`, `program`, `relations`, `rules` and `facts`. `input_mappings` says which fact each
    element of a tensor stands for. It gives `output_relation`, laid out by `output_mapping`, or else a dict with each
    of `output_mappings`. Under `log_space`, inputs and outputs are logarithms.

    The provenance is `auto` unless one is named, and `precision` says how it found the last call's results. Naming
    only `k`, or `train_k` or `test_k`, which replace it in each mode, means `difftopkproofs`. Under
    `difftopkproofsdebug`, each sample's proofs follow the result.
    """

    def __init__(
        self,
        file: str | Path | None = None,
        program: str | None = None,
        relations: Iterable[tuple[str, Any]] | None = None,
        rules: Iterable[str] | None = None,
        facts: Mapping[str, Iterable[Any]] | None = None,
        provenance: str | Semiring | None = None,
        custom_provenance: Semiring | None = None,
        non_probabilistic: Iterable[str] | None = None,
        input_mappings: Mapping[str, Any] | None = None,
        output_relation: str | None = None,
        output_mapping: Any = None,
        output_mappings: Mapping[str, Any] | None = None,
        k: int | None = None,
        train_k: int | None = None,
        test_k: int | None = None,
        wmc_with_disjunctions: bool | None = None,
        early_discard: bool | None = None,
        iter_limit: int | None = None,
        retain_topk: Mapping[str, int] | None = None,
        jit: bool = False,
        jit_name: str = "",
        jit_recompile: bool = False,
        dispatch: str = "parallel",
        sparse_jacobian: bool = False,
        *,
        limits: Limits | None = None,
        log_space: bool = False,
        worlds: int = DEFAULT_WORLDS,
        retain_graph: bool = False,
        monitors: Sequence[str] = (),
    ) -> None:
        """`early_discard`, `dispatch`, `sparse_jacobian`, `retain_graph` and the `jit` arguments only tune upstream."""
        warn_of_monitors("monitors", monitors)
        if provenance is None:
            provenance = "auto" if (k, train_k, test_k) == (None, None, None) else "difftopkproofs"
        definition = Definition(
            provenance, custom_provenance, 3 if k is None else k, wmc_with_disjunctions, train_k, test_k,
            limits=limits, worlds=worlds,
        )  # fmt: skip
        if file is not None:
            definition.import_file(file)
        if program is not None:
            definition.add_program(program)
        for name, types in relations or ():
            definition.add_relation(name, types)
        for rule in rules or ():
            definition.add_rule(rule)
        definition.set_non_probabilistic(non_probabilistic or ())
        for name, elements in (facts or {}).items():
            definition.add_facts(name, elements)
        for name, mapping in (input_mappings or {}).items():
            definition.set_input_mapping(name, mapping)
        for name, count in (retain_topk or {}).items():
            definition.set_sample_topk_facts(name, count)
        definition.set_iter_limit(iter_limit)
        self._attach(definition, output_relation, output_mapping, output_mappings, log_space)

    @classmethod
    def _of(cls, definition: Definition, relation: str | None, mapping: Any, mappings: Any) -> Module:
        module = cls.__new__(cls)
        module._attach(definition, relation, mapping, mappings, log_space=False)
        return module

    def _attach(
        self, definition: Definition, relation: str | None, mapping: Any, mappings: Any, log_space: bool
    ) -> None:
        super().__init__()
        self._definition, self._log_space = definition, log_space
        self._output_mappings = dict(mappings or {}) if relation is None else {relation: mapping}
        self._learnable = list(
            dict.fromkeys(tag for tag in definition._draft.given_tags() if isinstance(tag, nn.Parameter))
        )
        if self._learnable:
            self._tags = nn.ParameterList(self._learnable)
        if isinstance(definition.provenance, nn.Module):
            self._semiring = definition.provenance
        self._prepare()

    def _prepare(self) -> None:
        definition = self._definition
        self._session = definition._session(log_space=self._log_space)
        self._provenances = {
            True: definition._provenance(definition._train_k),
            False: definition._provenance(definition._test_k),
        }
        self._reader: InputReader | None = None
        self._missing: dict[tuple[tuple[str, ...], ...], list[str]] = {}
        self._last_call: dict[str, tuple[Result, Any]] = {}
        self._outputs = self._wanted(self._output_mappings)
        program = self._session.program
        for relation, mapping in definition._mappings.items():
            for row in mapping._rows:
                program.row(relation, row)
        for relation, wanted in self._outputs.items():
            for row in wanted.rows if isinstance(wanted, Shared) else ():
                program.wanted_row(relation, row)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in _TRANSIENT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._prepare()

    @property
    def precision(self) -> Precision | dict[str, Precision] | None:
        """How the last call's probabilities were found, and their standard errors. A dict if the result was one.

        It is None before the first call, and under a provenance that does not aim at the true probability.
        """
        found = {name: precision_of(*output) for name, output in self._last_call.items()}
        precisions = {name: precision for name, precision in found.items() if precision}
        return precisions if len(precisions) > 1 else next(iter(precisions.values()), None)

    def _wanted(self, mappings: Mapping[str, Any]) -> Outputs:
        columns = self._session.program.columns
        return {relation: wanted_rows(mapping, len(columns(relation))) for relation, mapping in mappings.items()}

    def _read(self, inputs: Mapping[str, Any], disjunctions: Disjunctions, encoder: Encoder) -> EncodedBatch:
        definition, program = self._definition, self._session.program
        for relation in inputs:
            program.columns(relation)
        if self._reader is None or self._reader.encoder is not encoder:
            certain = definition._certain if definition._semantics.tagged else program.types
            self._reader = InputReader(encoder, definition._mappings, certain, self._log_space)
        if definition._numbers_facts:
            inputs, _ = split_inputs(inputs, definition._certain)
        batch = self._reader.read(inputs, disjunctions or {})
        if not self._learnable:
            return batch
        # Loading, `functional_call` and replication put other tensors in the parameters' places.
        return replace(batch, parameters=dict(zip(map(id, self._learnable), self._tags, strict=True)))

    def _warn_of_missing(self, given: tuple[str, ...], outputs: tuple[str, ...]) -> None:
        if (given, outputs) not in self._missing:
            program, mappings = self._session.program, self._definition._mappings
            self._missing[given, outputs] = [
                relation
                for stratum in needed_strata(program, outputs)
                for relation in stratum.relations
                if relation not in given and "#" not in relation
                if relation in mappings or not (stratum.clauses or program.facts.get(relation))
            ]
        for relation in self._missing[given, outputs]:
            hint = "Pass it, with an empty list for each sample if it has no facts."
            warnings.warn(
                warning(f"the call has no input `{relation}`, which is taken to be empty", hint), stacklevel=1
            )

    def forward(
        self,
        disjunctions: Disjunctions = None,
        output_relations: str | Sequence[str | Sequence[str]] | None = None,
        output_mappings: Any = None,
        **inputs: Any,
    ) -> Any:
        """Each input is a tensor `(batch, *mapping shape)`, or a list of facts for each sample.

        A fact is `(probability, row)`, or a bare row if its relation is `non_probabilistic`. `disjunctions` has, by
        relation, each sample's exclusive groups, as positions in its list. The other two choose this call's outputs.
        """
        # Grounding depends on the data, so there is nothing in it for torch.compile to trace.
        if torch.compiler.is_compiling():
            return torch.compiler.disable(Module._run)(self, disjunctions, output_relations, output_mappings, inputs)
        run = _never_compiled() if "torch._dynamo" in sys.modules else Module._run
        return run(self, disjunctions, output_relations, output_mappings, inputs)

    def _run(self, disjunctions: Disjunctions, relations: Any, chosen: Any, inputs: Mapping[str, Any]) -> Any:
        mappings, outputs = self._output_mappings, self._outputs
        if relations is not None or chosen is not None or not mappings:
            mappings = self._chosen_outputs(relations, chosen)
            outputs = self._wanted(mappings)
        results = self._session.run(
            partial(self._read, inputs, disjunctions), outputs, self._provenances[self.training]
        )
        self._warn_of_missing(tuple(inputs), tuple(outputs))
        self._last_call = {
            name: (result._replace(values=result.values.detach()), mapping)
            for (name, mapping), result in zip(mappings.items(), results, strict=True)
        }
        absent = -torch.inf if self._log_space else 0
        by_name = {name: shaped(each, mappings[name], absent) for name, each in zip(mappings, results, strict=True)}
        if self._definition._numbers_facts:
            by_name = {
                name: self._with_proofs(name, each, outputs[name], disjunctions, inputs)
                for name, each in by_name.items()
            }
        return by_name if len(by_name) > 1 else by_name.popitem()[1]

    def _with_proofs(
        self, relation: str, result: Any, wanted: Any, disjunctions: Disjunctions, inputs: Mapping[str, Any]
    ) -> Any:
        """Follow a result with the proofs of each of its rows, for each sample."""
        definition, program, parts = self._definition, self._session.program, as_row(result)
        _, numbered = split_inputs(inputs, definition._certain)
        proofs = []
        for sample, found in enumerate(self.proofs(relation, None, disjunctions, **inputs)):
            own = in_numbers(found, definition._numbered + numbered.get(sample, []), program)
            rows = parts[0] if wanted is None else wanted.rows if isinstance(wanted, Shared) else wanted[sample]
            proofs.append([own.get(program.wanted_row(relation, row) or row, []) for row in rows])
        return (*parts, proofs)

    def _chosen_outputs(self, relations: str | Sequence[str | Sequence[str]] | None, mappings: Any) -> dict[str, Any]:
        # Upstream takes the names once for each sample.
        names = [name for entry in as_row(relations or ()) for name in as_row(entry)]
        if mappings is not None and not isinstance(mappings, Mapping):
            mappings = dict.fromkeys(names or self._output_mappings, mappings)
        names = names or list(mappings or self._output_mappings or self._session.program.queries)
        if not names:
            raise new_error("the module has no output", "Give `output_relation`, or `output_mappings` for several.")
        known = self._output_mappings | dict(mappings or {})
        return {name: known.get(name) for name in names}

    def proofs(
        self, relation: str, rows: Iterable[Any] | None = None, /, disjunctions: Disjunctions = None, **inputs: Any
    ) -> list[dict[Row, list[Proof]]]:
        """For each sample, the k best proofs of each row of the relation. The inputs are those of a call."""
        definition, wanted = self._definition, None if rows is None else [as_row(row) for row in rows]
        k = definition._proof_count(definition._train_k if self.training else definition._test_k)
        return explain(self._session, partial(self._read, inputs, disjunctions), relation, wanted, k)

    def context_for(self, sample: int, /, disjunctions: Disjunctions = None, **inputs: Any) -> Context:
        """A context with the facts of one sample of a call, to ask `why`, `why_not` or `profile`."""
        from compgen_scl.engine.api.context import Context

        batch, _ = self._session.ground(partial(self._read, inputs, disjunctions), {})
        if sample not in range(len(batch.samples)):
            raise new_error(f"there is no sample {sample!r}", f"Give a position below {len(batch.samples)}.")
        given = batch.tags.detach().split(list(batch.counts))[sample]
        tags = iter((given.exp() if self._log_space else given).tolist())
        facts: dict[str, list[Stated]] = {relation: [] for relation in inputs}
        for (relation, row), standing in batch.encoder.facts(batch.samples[sample]):
            group = ("input", standing) if standing >= 0 else None
            facts[relation].append(Stated(row, None if standing == CERTAIN else next(tags), group))
        definition = self._definition
        return Context._of(
            definition, self._session.program, facts, definition._train_k if self.training else definition._test_k
        )


@cache
def _never_compiled() -> Callable[..., Any]:
    """Made late, since it imports the compiler."""
    run: Callable[..., Any] = torch.compiler.disable(Module._run)
    return run
