"""What a context and a module have in common: the methods that build a program."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from compgen_scl.engine.analysis.compiler import compile_program
from compgen_scl.engine.analysis.draft import Draft
from compgen_scl.engine.analysis.imports import load
from compgen_scl.engine.analysis.program import FixedTag, Program, Stated, checked_row
from compgen_scl.engine.api.input_mapping import InputMapping
from compgen_scl.engine.api.numbered import Numbered, split_numbers
from compgen_scl.engine.errors import Source, Span, new_error, warning
from compgen_scl.engine.fact_files import CSVFileOptions
from compgen_scl.engine.facts import as_row, exclusive_groups, tagged_row
from compgen_scl.engine.foreign.attributes import ForeignAttributeProcessor
from compgen_scl.engine.foreign.interface import ForeignFunction, ForeignPredicate
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS
from compgen_scl.engine.provenance.numbers import Unnamed
from compgen_scl.engine.provenance.registry import find_provenance
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.provenance.topk import NumberedTopK
from compgen_scl.engine.runtime.session import Session
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.parser import parse
from compgen_scl.engine.syntax.printer import show
from compgen_scl.engine.values import to_scalar


class Definition:
    """A program as it is put together, with its provenance and the ways that Python feeds it."""

    def __init__(
        self,
        provenance: str | Semiring | None = None,
        custom_provenance: Semiring | None = None,
        k: int = 3,
        wmc_with_disjunctions: bool | None = None,
        train_k: int | None = None,
        test_k: int | None = None,
        *,
        limits: Limits | None = None,
        worlds: int = DEFAULT_WORLDS,
        monitors: Sequence[str] = (),
    ) -> None:
        warn_of_monitors("monitors", monitors)
        self.provenance = custom_provenance or ("unit" if provenance is None else provenance)
        self._names_provenance = provenance is not None or custom_provenance is not None
        self._k, self._train_k, self._test_k, self._exclusive = k, train_k, test_k, wmc_with_disjunctions
        self._draft = Draft(limits or Limits())
        self._mappings: dict[str, InputMapping] = {}
        self._certain: set[str] = set()
        self._numbered: Numbered = []
        self._rounds: int | None = None
        self._worlds = worlds
        self._semantics = self._provenance(k)._semantics
        self._changed()

    def _changed(self) -> None:
        self._compiled: Program | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None}

    def _provenance(self, k: int | None) -> Provenance:
        provenance = find_provenance(self.provenance, self._k if k is None else k, self._exclusive, self._worlds)
        return provenance if self._names_provenance else Unnamed()

    @property
    def _numbers_facts(self) -> bool:
        return self.provenance == NumberedTopK.name

    def _program(self) -> Program:
        self._compiled = self._compiled or compile_program(self._draft, self._certain)
        return self._compiled

    def _session(self, traces: bool = False, log_space: bool = False) -> Session:
        return Session(self._program(), self._provenance(None), self._rounds, log_space, traces)

    def _proof_count(self, k: int | None) -> int:
        self._provenance(k)
        return k or self._k

    def _copy(self) -> Self:
        other = copy.copy(self)
        other._draft, other._mappings, other._certain = self._draft.copy(), dict(self._mappings), set(self._certain)
        other._numbered = list(self._numbered)
        return other

    def _add(self, items: Iterable[ast.Item]) -> None:
        self._draft.add(items)
        self._changed()

    def add_program(self, program: str) -> None:
        """Its imports are relative to the working directory. Names and types are checked by `compile` or `run`."""
        self._add(load(Source("<program>", program, Path.cwd()), self._draft.files, self._draft.limits))

    def add_item(self, item: str) -> list[str]:
        """Add source, and give the relations that it queries."""
        known = len(self._draft.items)
        self.add_program(item)
        queries = [each for each in self._draft.items[known:] if isinstance(each, ast.Query)]
        return [show(query.atom) if query.atom else query.name.text for query in queries]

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
        """Among the types, `int`, `float` and `str` mean `i32`, `f32` and `String`."""
        types = [to_scalar(type) or type for type in as_row(relation_types)]
        text = f"type {relation_name}({', '.join(map(str, types))})"
        span = Span(Source("<add_relation>", text, Path.cwd()), len("type "), len(text))
        columns = tuple(ast.Column(ast.Name(span, str(type))) for type in types)
        attributes = () if load_csv is None else (_file_attribute(load_csv, span),)
        self._add([ast.RelationType(ast.Name(span, relation_name), columns, attributes)])
        if input_mapping is not None:
            self.set_input_mapping(relation_name, input_mapping)
        if retain_topk is not None:
            self.set_sample_topk_facts(relation_name, retain_topk)
        if non_probabilistic:
            self.set_non_probabilistic(relation_name)

    def add_facts(
        self, relation: str, elems: Iterable[Any], disjunctions: Sequence[Sequence[int]] | None = None
    ) -> None:
        """Under a provenance with tags, each element is `(tag, row)`, with the tag None for a certain fact."""
        numbered: Numbered = []
        if self._numbers_facts and relation not in self._certain:
            elems, numbered = split_numbers(relation, elems)
        self._draft.add_facts(relation, self._stated(relation, elems, disjunctions))
        self._numbered += numbered
        self._changed()

    def _stated(
        self, relation: str, elems: Iterable[Any], disjunctions: Sequence[Sequence[int]] | None
    ) -> list[Stated]:
        tagged = self._semantics.tagged and relation not in self._certain
        pairs = [tagged_row(relation, element) if tagged else (None, as_row(element)) for element in elems]
        groups: dict[int, object] = {}
        for members in exclusive_groups(relation, disjunctions, len(pairs)):
            groups |= dict.fromkeys(members, object())
        return [Stated(row, tag, groups.get(position)) for position, (tag, row) in enumerate(pairs)]

    def add_rule(self, rule: str, tag: Any = None, demand: str | None = None) -> None:
        """`rule` has no `rel`. A tensor given as its tag gets gradients."""
        [item] = parse(Source("<rule>", rule, Path.cwd()), self._draft.limits, start="lone_rule")
        if tag is not None or demand is not None:
            if not isinstance(item, ast.Rule):
                raise new_error(f"`{rule}` cannot take a tag or a demand", "Write it as `head(...) = body`.")
            span = item.heads[0].span
            attributes = (ast.Attribute(ast.Name(span, "demand"), (demand,), {}),) if demand else ()
            item = replace(item, tag=item.tag if tag is None else FixedTag(span, tag), attributes=attributes)
        self._add([item])

    def register_foreign_function(self, foreign_function: ForeignFunction) -> None:
        if not isinstance(foreign_function, ForeignFunction):
            raise new_error(f"{foreign_function!r} is not a foreign function", "Decorate it with `@foreign_function`.")
        self._draft.functions[foreign_function.name] = foreign_function
        self._changed()

    def register_foreign_predicate(self, foreign_predicate: ForeignPredicate) -> None:
        if not isinstance(foreign_predicate, ForeignPredicate):
            raise new_error(
                f"{foreign_predicate!r} is not a foreign predicate", "Decorate it with `@foreign_predicate`."
            )
        self._draft.predicates[foreign_predicate.name] = foreign_predicate
        self._changed()

    def register_foreign_attribute(self, foreign_attribute: ForeignAttributeProcessor) -> None:
        """It acts on the source that is added after it."""
        if not isinstance(foreign_attribute, ForeignAttributeProcessor):
            raise new_error(
                f"{foreign_attribute!r} is not a foreign attribute", "Decorate it with `@foreign_attribute`."
            )
        self._draft.attributes[foreign_attribute.name] = foreign_attribute

    def set_non_probabilistic(self, relation: str | Iterable[str], non_probabilistic: bool = True) -> None:
        for name in [relation] if isinstance(relation, str) else relation:
            self._draft.expect(name)
            (self._certain.add if non_probabilistic else self._certain.discard)(name)
        self._changed()

    def set_input_mapping(self, relation: str, input_mapping: Any, **options: Any) -> None:
        mapping = input_mapping if isinstance(input_mapping, InputMapping) else InputMapping(input_mapping, **options)
        if mapping._rows and (types := self._draft.relations.get(relation)) is not None:
            checked_row(relation, types, mapping._rows[0], parse_entity=len)  # A module checks them all.
        self._draft.expect(relation, next(iter(mapping._rows), None))
        self._mappings[relation] = mapping
        self._changed()

    def set_sample_topk_facts(self, relation: str, amount: int) -> None:
        """A module keeps only this many of the relation's likeliest facts in each sample."""
        self.set_input_mapping(relation, self._mappings.get(relation, InputMapping(None))._retaining(amount))

    def set_iter_limit(self, iter_limit: int | None = None) -> None:
        """Stop each recursion after this many rounds, with what it has derived so far."""
        if iter_limit is not None and not (isinstance(iter_limit, int) and iter_limit >= 0):
            raise new_error(f"`iter_limit` is {iter_limit!r}", "Give a whole number of at least 0, or None.")
        self._rounds = iter_limit


def warn_of_monitors(argument: str, value: object) -> None:
    if value:
        hint = "Ask a context's `why`, `why_not` or `profile` instead."
        warnings.warn(warning(f"this engine prints nothing for `{argument}`", hint), stacklevel=3)


def _file_attribute(file: CSVFileOptions | str | Path, span: Span) -> ast.Attribute:
    options = dict(vars(file if isinstance(file, CSVFileOptions) else CSVFileOptions(file)))
    path = str(options.pop("path"))
    options |= {name: list(value) for name, value in options.items() if isinstance(value, tuple)}
    given = {name: value for name, value in options.items() if value or value is False}
    return ast.Attribute(ast.Name(span, "file"), (path,), given)
