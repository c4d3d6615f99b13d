"""scallopy's `Module`: a program as a differentiable layer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from compgen_scl.engine.context import Context
from compgen_scl.engine.errors import fault
from compgen_scl.engine.executor import Executor
from compgen_scl.engine.explanation import Proof, explain
from compgen_scl.engine.facts import FactBatch, Inference, Row, as_row
from compgen_scl.engine.grounding.grounder import Request
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.module_inputs import Groups, InputReader
from compgen_scl.engine.provenance.semiring import Semiring


class Module(nn.Module):
    def __init__(
        self,
        file: str | Path | None = None,
        program: str | None = None,
        relations: Iterable[tuple[str, Any]] | None = None,
        rules: Iterable[str] | None = None,
        facts: Mapping[str, Iterable[Any]] | None = None,
        provenance: str | Semiring = "difftopkproofs",
        custom_provenance: Semiring | None = None,
        non_probabilistic: Iterable[str] | None = None,
        input_mappings: Mapping[str, Any] | None = None,
        output_relation: str | None = None,
        output_mapping: Any = None,
        output_mappings: Mapping[str, Any] | None = None,
        k: int = 3,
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
    ) -> None:
        """`early_discard`, `dispatch`, `sparse_jacobian` and the `jit` arguments tune upstream, and are ignored."""
        context = Context(provenance, custom_provenance, k, bool(wmc_with_disjunctions), train_k, test_k, limits=limits)
        if file is not None:
            context.import_file(file)
        if program is not None:
            context.add_program(program)
        for name, types in relations or ():
            context.add_relation(name, types)
        for rule in rules or ():
            context.add_rule(rule)
        context.set_non_probabilistic(non_probabilistic or ())
        for name, elements in (facts or {}).items():
            context.add_facts(name, elements)
        for name, mapping in (input_mappings or {}).items():
            context.set_input_mapping(name, mapping)
        for name, count in (retain_topk or {}).items():
            context._retain(name, count)
        context.set_iter_limit(iter_limit)
        self._attach(context, output_relation, output_mapping, output_mappings)

    @classmethod
    def _from_context(cls, context: Context, relation: str | None, mapping: Any, mappings: Any) -> Module:
        module = cls.__new__(cls)
        module._attach(context, relation, mapping, mappings)
        return module

    def _attach(self, context: Context, relation: str | None, mapping: Any, mappings: Mapping[str, Any] | None) -> None:
        super().__init__()
        self._context = context
        self._output_mappings = dict(mappings or {}) if relation is None else {relation: mapping}
        self._prepare()

    def _prepare(self) -> None:
        context = self._context
        program, grounder = context._program(), context._executor().grounder
        for relation, mapping in context._mappings.items():
            for row in mapping._rows:
                program.row(relation, row)
        self._request = self._request_for(self._output_mappings)
        for relation, rows in self._request:
            for row in rows or ():
                program.wanted_row(relation, row)
        untagged = () if context._semantics.tagged else program.types
        self._reader = InputReader(context._mappings, {*context._certain, *untagged})
        self._executors = {k: Executor(grounder, context._provenance(k)) for k in (context._train_k, context._test_k)}

    @property
    def _k(self) -> int | None:
        return self._context._train_k if self.training else self._context._test_k

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_executors", "_reader")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._prepare()

    def _request_for(self, mappings: Mapping[str, Any]) -> Request:
        request = []
        for relation, mapping in mappings.items():
            self._context._program().columns(relation)
            rows = mapping if isinstance(mapping, list | range) else [mapping]
            request.append((relation, None if mapping is None else tuple(map(as_row, rows))))
        return tuple(request)

    def _batch(self, inputs: Mapping[str, Any], disjunctions: Mapping[str, Sequence[Groups]] | None) -> FactBatch:
        for relation in inputs:
            self._context._program().columns(relation)
        return self._reader.read(inputs, disjunctions or {})

    def forward(
        self,
        disjunctions: Mapping[str, Sequence[Groups]] | None = None,
        output_relations: str | Sequence[str | Sequence[str]] | None = None,
        output_mappings: Any = None,
        **inputs: Any,
    ) -> Any:
        """Each input is a tensor `(batch, *mapping shape)`, or a list of facts for each sample."""
        mappings, request = self._output_mappings, self._request
        if output_relations is not None or output_mappings is not None or not mappings:
            mappings = self._chosen_outputs(output_relations, output_mappings)
            request = self._request_for(mappings)
        batch = self._batch(inputs, disjunctions)
        if batch.samples:
            inferences = self._executors[self._k].run(batch, [request] * len(batch.samples))
        else:
            inferences = [Inference([], batch.probabilities.view(0, len(rows or ()))) for _, rows in request]
        results = {name: _shaped(each, mappings[name]) for name, each in zip(mappings, inferences, strict=True)}
        return results if len(results) > 1 else results.popitem()[1]

    def _chosen_outputs(self, relations: str | Sequence[str | Sequence[str]] | None, mappings: Any) -> dict[str, Any]:
        # Upstream takes the names once for each sample.
        names = [name for entry in as_row(relations or ()) for name in as_row(entry)]
        if mappings is not None and not isinstance(mappings, Mapping):
            mappings = dict.fromkeys(names or self._output_mappings, mappings)
        names = names or list(mappings or self._output_mappings or self._context._program().queries)
        if not names:
            raise fault("the module has no output", "Give `output_relation`, or `output_mappings` for several.")
        known = self._output_mappings | dict(mappings or {})
        return {name: known.get(name) for name in names}

    def proofs(
        self,
        relation: str,
        rows: Iterable[Any] | None = None,
        /,
        disjunctions: Mapping[str, Sequence[Groups]] | None = None,
        **inputs: Any,
    ) -> list[dict[Row, list[Proof]]]:
        """For each sample, the k best proofs of each row of the relation. The inputs are those of a call."""
        context, wanted = self._context, None if rows is None else [as_row(row) for row in rows]
        k = context._proof_count(self._k)
        return explain(self._executors[self._k], self._batch(inputs, disjunctions), relation, wanted, k)


def _shaped(inference: Inference, mapping: Any) -> Tensor | tuple[list[Row], Tensor]:
    values = inference.probabilities
    if mapping is not None:
        return values if isinstance(mapping, list | range) else values[:, 0]
    if all(rows is inference.rows[0] for rows in inference.rows):
        return list(inference.rows[0] if inference.rows else ()), values
    every = sorted({row for rows in inference.rows for row in rows})
    columns, spare = {row: column for column, row in enumerate(every)}, len(every)
    index = [[*map(columns.__getitem__, rows), *[spare] * (values.shape[1] - len(rows))] for rows in inference.rows]
    spread = values.new_zeros(len(values), spare + 1)
    return every, spread.scatter(1, torch.tensor(index, dtype=torch.long, device=values.device), values)[:, :spare]
