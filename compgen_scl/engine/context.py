"""scallopy's `Context`: build a program piece by piece, run it, and read its relations."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from compgen_scl.engine.analysis.compiler import compile_program
from compgen_scl.engine.analysis.draft import Draft
from compgen_scl.engine.analysis.imports import load
from compgen_scl.engine.analysis.program import FixedTag, Program, Stated
from compgen_scl.engine.errors import Source, Span, fault
from compgen_scl.engine.executor import Executor
from compgen_scl.engine.explanation import Proof, explain
from compgen_scl.engine.facts import FactBatch, Inference, Row, Sample, as_row, exclusive_groups, tagged_row
from compgen_scl.engine.foreign.files import CSVFileOptions
from compgen_scl.engine.foreign.interface import ForeignFunction, ForeignPredicate
from compgen_scl.engine.grounding.grounder import Grounder
from compgen_scl.engine.input_mapping import InputMapping
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.registry import find_provenance
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.provenance.topk import AllProofs
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.parser import parse
from compgen_scl.engine.values import to_scalar

if TYPE_CHECKING:
    from compgen_scl.engine.module import Module


class Context:
    def __init__(
        self,
        provenance: str | Semiring = "unit",
        custom_provenance: Semiring | None = None,
        k: int = 3,
        wmc_with_disjunctions: bool = False,
        train_k: int | None = None,
        test_k: int | None = None,
        *,
        limits: Limits | None = None,
    ) -> None:
        self.provenance = custom_provenance or provenance
        self._k, self._train_k, self._test_k, self._exclusive = k, train_k, test_k, bool(wmc_with_disjunctions)
        self._draft = Draft(limits or Limits())
        self._mappings: dict[str, InputMapping] = {}
        self._certain: set[str] = set()
        self._rounds: int | None = None
        self._discards = True
        self._semantics = self._provenance(k)._semantics
        self._changed()

    def _changed(self) -> None:
        self._compiled: Program | None = None
        self._results: dict[str, list[Any]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None, "_results": None}

    def _provenance(self, k: int | None) -> Provenance:
        return find_provenance(self.provenance, self._k if k is None else k, self._exclusive)

    def _program(self) -> Program:
        self._compiled = self._compiled or compile_program(self._draft)
        return self._compiled

    def _executor(self, traces: bool = False) -> Executor:
        semantics = replace(self._semantics, traces=traces)
        return Executor(Grounder(self._program(), semantics, self._rounds), self._provenance(None))

    def _add(self, items: Iterable[ast.Item]) -> None:
        self._draft.add(items)
        self._changed()

    # Building

    def add_program(self, program: str) -> None:
        """Its imports are relative to the working directory. Names and types are checked by `compile` or `run`."""
        self._add(load(Source("<program>", program, Path.cwd()), self._draft.files, self._draft.limits))

    def import_file(self, filename: str | Path) -> None:
        self._add(load(Path(filename), self._draft.files, self._draft.limits))

    def add_relation(
        self,
        relation_name: str,
        relation_types: Any,
        input_mapping: Any = None,
        retain_topk: int | None = None,
        non_probabilistic: bool = False,
        load_csv: CSVFileOptions | str | Path | None = None,
    ) -> None:
        types = [to_scalar(type) or type for type in as_row(relation_types)]
        text = f"type {relation_name}({', '.join(map(str, types))})"
        span = Span(Source("<add_relation>", text, Path.cwd()), len("type "), len(text))
        columns = tuple(ast.Column(ast.Name(span, str(type))) for type in types)
        attributes = () if load_csv is None else (_file_attribute(load_csv, span),)
        self._add([ast.RelationType(ast.Name(span, relation_name), columns, attributes)])
        if input_mapping is not None:
            self.set_input_mapping(relation_name, input_mapping)
        if retain_topk is not None:
            self._retain(relation_name, retain_topk)
        if non_probabilistic:
            self.set_non_probabilistic(relation_name)

    def add_facts(
        self, relation: str, elems: Iterable[Any], disjunctions: Sequence[Sequence[int]] | None = None
    ) -> None:
        """Under a provenance with tags, each element is `(tag, row)`, with the tag None for a certain fact."""
        tagged = self._semantics.tagged and relation not in self._certain
        pairs = [tagged_row(relation, element) if tagged else (None, as_row(element)) for element in elems]
        groups: dict[int, object] = {}
        for members in exclusive_groups(relation, disjunctions, len(pairs)):
            groups |= dict.fromkeys(members, object())
        facts = [Stated(row, tag, groups.get(position)) for position, (tag, row) in enumerate(pairs)]
        self._draft.add_facts(relation, facts)
        self._changed()

    def add_rule(self, rule: str, tag: Any = None, demand: str | None = None) -> None:
        """`rule` has no `rel`. A tensor given as its tag gets gradients."""
        [item] = parse(Source("<rule>", rule, Path.cwd()), self._draft.limits, start="lone_rule")
        if tag is not None or demand is not None:
            if not isinstance(item, ast.Rule):
                raise fault(f"`{rule}` cannot take a tag or a demand", "Write it as `head(...) = body`.")
            span = item.heads[0].span
            attributes = (ast.Attribute(ast.Name(span, "demand"), (demand,), {}),) if demand else ()
            item = replace(item, tag=item.tag if tag is None else FixedTag(span, tag), attributes=attributes)
        self._add([item])

    def register_foreign_function(self, foreign_function: ForeignFunction) -> None:
        if not isinstance(foreign_function, ForeignFunction):
            raise fault(f"{foreign_function!r} is not a foreign function", "Decorate it with `@foreign_function`.")
        self._draft.functions[foreign_function.name] = foreign_function
        self._changed()

    def register_foreign_predicate(self, foreign_predicate: ForeignPredicate) -> None:
        if not isinstance(foreign_predicate, ForeignPredicate):
            raise fault(f"{foreign_predicate!r} is not a foreign predicate", "Decorate it with `@foreign_predicate`.")
        self._draft.predicates[foreign_predicate.name] = foreign_predicate
        self._changed()

    def set_non_probabilistic(self, relation: str | Iterable[str], non_probabilistic: bool = True) -> None:
        for name in [relation] if isinstance(relation, str) else relation:
            self._draft.expect(name)
            (self._certain.add if non_probabilistic else self._certain.discard)(name)
        self._changed()

    def set_input_mapping(self, relation: str, input_mapping: Any, **options: Any) -> None:
        mapping = input_mapping if isinstance(input_mapping, InputMapping) else InputMapping(input_mapping, **options)
        self._draft.expect(relation, next(iter(mapping._rows), None))
        self._mappings[relation] = mapping
        self._changed()

    def _retain(self, relation: str, k: int) -> None:
        self.set_input_mapping(relation, self._mappings.get(relation, InputMapping(None))._retaining(k))

    def set_iter_limit(self, iter_limit: int | None) -> None:
        """Stop each recursion after this many rounds, with what it has derived so far."""
        if iter_limit is not None and not (isinstance(iter_limit, int) and iter_limit >= 0):
            raise fault(f"`iter_limit` is {iter_limit!r}", "Give a whole number of at least 0, or None.")
        self._rounds = iter_limit

    def set_early_discard(self, early_discard: bool = True) -> None:
        """Whether rows whose tag is zero are left out of `relation`."""
        self._discards = early_discard

    def clone(self, provenance: str | Semiring | None = None, k: int | None = None) -> Context:
        other = copy.copy(self)
        other._draft, other._mappings, other._certain = self._draft.copy(), dict(self._mappings), set(self._certain)
        other.provenance, other._k = provenance or self.provenance, self._k if k is None else k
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
    ) -> Module:
        """A module over this context as it now stands. The last five arguments tune upstream, and are ignored."""
        from compgen_scl.engine.module import Module

        return Module._from_context(self.clone(), output, output_mapping, output_mappings)

    # Running

    def compile(self) -> None:
        self._program()

    def run(self) -> None:
        """Compute the queried relations, or all of them if there is no query."""
        self._run(None)

    def _run(self, relations: Sequence[str] | None) -> list[str]:
        program = self._program()
        self._results = self._compute(list(dict.fromkeys(relations or program.queries or program.visible_relations())))
        return list(self._results)

    def _compute(self, relations: Sequence[str]) -> dict[str, list[Any]]:
        executor = self._executor(self._semantics.traces)
        provenance, request = executor.provenance, tuple((relation, None) for relation in relations)
        if isinstance(provenance, AllProofs):
            found = {name: explain(executor, self._no_inputs(), name, None, provenance.k)[0] for name in relations}
            return {name: [(proofs, row) for row, proofs in rows.items()] for name, rows in found.items()}
        if not self._semantics.tagged:
            return dict(zip(relations, map(list, executor.grounder.ground([Sample()], [request])[0].rows), strict=True))

        inferences = executor.run(self._no_inputs(), [request])
        return {name: self._tagged_rows(each, provenance) for name, each in zip(relations, inferences, strict=True)}

    def _tagged_rows(self, inference: Inference, provenance: Provenance) -> list[tuple[Any, Row]]:
        values = inference.probabilities[0]
        numbers = values.tolist()
        tags = values.unbind() if values.requires_grad else map(provenance._reported, numbers)
        rows = zip(tags, inference.rows[0], numbers, strict=True)
        return [(tag, row) for tag, row, number in rows if not (self._discards and provenance._is_zero(number))]

    def _no_inputs(self) -> FactBatch:
        """Tags that were given as tensors set the dtype and device."""
        tags = self._draft.given_tags()
        like = next((tag for tag in tags if isinstance(tag, torch.Tensor) and tag.is_floating_point()), None)
        return FactBatch([Sample()], torch.zeros(0, dtype=torch.float64) if like is None else like.new_zeros(0))

    def relation(self, relation: str) -> list[Any]:
        """Its rows, sorted: bare under `unit`, and otherwise as `(tag, row)`."""
        self._program().columns(relation)
        if self._results is None:
            raise fault(f"`{relation}` is not computed", "Call `run()` after the last change to the context.")
        if relation not in self._results:
            self._results |= self._compute([relation])
        return list(self._results[relation])

    def proofs(self, relation: str, rows: Iterable[Any] | None = None, k: int | None = None) -> dict[Row, list[Proof]]:
        """The k best proofs of each row. They name the tagged facts, or all facts under `unit` and `proofs`."""
        executor = self._executor(traces=not self._semantics.tagged)
        wanted = None if rows is None else [as_row(row) for row in rows]
        return explain(executor, self._no_inputs(), relation, wanted, self._proof_count(k))[0]

    def _proof_count(self, k: int | None) -> int:
        self._provenance(k)
        return k or self._k

    # Looking

    def relations(self, include_hidden: bool = False) -> list[str]:
        program = self._program()
        return sorted(program.types) if include_hidden else program.visible_relations()

    def num_relations(self, include_hidden: bool = False) -> int:
        return len(self.relations(include_hidden))

    def has_relation(self, relation: str) -> bool:
        return relation in self._draft.relations

    def relation_is_computed(self, relation: str) -> bool:
        return relation in (self._results or ())

    def relation_field_names(self, relation: str) -> list[str | None]:
        program = self._program()
        return list(program.field_names.get(relation) or [None] * len(program.columns(relation)))


def _file_attribute(file: CSVFileOptions | str | Path, span: Span) -> ast.Attribute:
    options = dict(vars(file if isinstance(file, CSVFileOptions) else CSVFileOptions(file)))
    path = str(options.pop("path"))
    options["fields"] = options["fields"] and list(options["fields"])
    return ast.Attribute(ast.Name(span, "file"), (path,), {name: value for name, value in options.items() if value})
