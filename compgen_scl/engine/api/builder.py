"""The half of a context that puts a program together. Each method replaces the context's immutable `definition`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compgen_scl.engine.analysis.program import FixedTag, checked_row
from compgen_scl.engine.analysis.source import ProgramSource
from compgen_scl.engine.api.definition import Definition
from compgen_scl.engine.api.input_mapping import InputMapping
from compgen_scl.engine.api.numbered import Numbered, split_numbers
from compgen_scl.engine.builtins.attributes import ForeignAttributeProcessor
from compgen_scl.engine.builtins.fact_files.options import CSVFileOptions
from compgen_scl.engine.builtins.interface import ForeignFunction, ForeignPredicate
from compgen_scl.engine.plan.schedule import probabilistic_relation
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.parser import parse_rule
from compgen_scl.engine.syntax.printer import show
from compgen_scl.engine.values.errors import Source, Span, new_error
from compgen_scl.engine.values.facts import as_row
from compgen_scl.engine.values.types import to_scalar


class ProgramBuilder:
    definition: Definition

    @property
    def _source(self) -> ProgramSource:
        return self.definition.source

    @_source.setter
    def _source(self, source: ProgramSource) -> None:
        self.definition = replace(self.definition, source=source)

    # Source

    def add_program(self, program: str) -> None:
        """Add Scallop source. Its imports start from the working directory, and it is checked by `compile` or `run`."""
        self._source = self._source.with_text(Source("<program>", program, Path.cwd()))

    def add_item(self, item: str) -> list[str]:
        """Add source, and give the relations that it queries."""
        known = len(self._source.items)
        self.add_program(item)
        queries = [added for added in self._source.items[known:] if isinstance(added, ast.Query)]
        return [show(query.atom) if query.atom else query.name.text for query in queries]

    def import_file(self, filename: str | Path) -> None:
        """Add a `.scl` file and all that it imports. A file that has been added already is skipped."""
        self._source = self._source.with_text(Path(filename))

    def add_relation(
        self,
        relation_name: str,
        relation_types: Any,
        input_mapping: Any = None,
        retain_topk: int | None = None,
        non_probabilistic: bool = False,
        load_csv: CSVFileOptions | str | Path | None = None,
    ) -> None:
        """Declare a relation. Among its types, `int`, `float` and `str` mean `i32`, `f32` and `String`."""
        types = [to_scalar(type) or type for type in as_row(relation_types)]
        text = f"type {relation_name}({', '.join(map(str, types))})"
        span = Span(Source("<add_relation>", text, Path.cwd()), len("type "), len(text))
        columns = tuple(ast.Column(ast.Name(span, str(type))) for type in types)
        attributes = () if load_csv is None else (_file_attribute(load_csv, span),)
        self._source = self._source.with_items([ast.RelationType(ast.Name(span, relation_name), columns, attributes)])
        if input_mapping is not None:
            self.set_input_mapping(relation_name, input_mapping)
        if retain_topk is not None:
            self.set_sample_topk_facts(relation_name, retain_topk)
        if non_probabilistic:
            self.set_non_probabilistic(relation_name)

    def add_facts(
        self, relation: str, elems: Iterable[Any], disjunctions: Sequence[Sequence[int]] | None = None
    ) -> None:
        """Add rows to a relation. `disjunctions` lists exclusive groups, as positions among them.

        Under a provenance with tags, each element is `(tag, row)`, with the tag None for a certain fact.
        """
        definition, numbered = self.definition, Numbered()
        if definition.facts_have_ids and relation not in self._source.certain:
            elems, numbered = split_numbers(relation, elems)
        source = self._source.with_facts(relation, definition.read_facts(relation, elems, disjunctions))
        self.definition = replace(definition, source=source, fact_numbers=(*definition.fact_numbers, *numbered))

    def add_rule(self, rule: str, tag: Any = None, demand: str | None = None) -> None:
        """Add one rule, written without `rel`. A tensor as its tag gets gradients. `demand` is a pattern, as "bf"."""
        [item] = parse_rule(Source("<rule>", rule, Path.cwd()), self._source.limits)
        if tag is not None or demand is not None:
            if not isinstance(item, ast.Rule):
                raise new_error(f"`{rule}` cannot take a tag or a demand", "Write it as `head(...) = body`.")
            span = item.heads[0].span
            attributes = (ast.Attribute(ast.Name(span, "demand"), (demand,), {}),) if demand else ()
            item = replace(item, tag=item.tag if tag is None else FixedTag(span, tag), attributes=attributes)
        self._source = self._source.with_items([item])

    # Python code

    def register_foreign_function(self, foreign_function: ForeignFunction) -> None:
        """Let the program call a function made by `@foreign_function`, as `$name(...)`."""
        self._register(foreign_function, ForeignFunction, "function")

    def register_foreign_predicate(self, foreign_predicate: ForeignPredicate) -> None:
        """Let the program's rules use a generator made by `@foreign_predicate` as a relation."""
        self._register(foreign_predicate, ForeignPredicate, "predicate")

    def register_foreign_attribute(self, foreign_attribute: ForeignAttributeProcessor) -> None:
        """Give a meaning to an attribute, in the source that is added after this call."""
        self._register(foreign_attribute, ForeignAttributeProcessor, "attribute")

    def _register(self, code: Any, kind: Any, word: str) -> None:
        if not isinstance(code, kind):
            raise new_error(f"{code!r} is not a foreign {word}", f"Decorate it with `@foreign_{word}`.")
        self._source = self._source.with_foreign([code])

    # How Python feeds it

    def set_non_probabilistic(self, relation: str | Iterable[str], non_probabilistic: bool = True) -> None:
        """Say that the facts of some relations are certain, and will be given as bare rows."""
        for name in [relation] if isinstance(relation, str) else relation:
            certain = self._source.certain | {name} if non_probabilistic else self._source.certain - {name}
            self._source = replace(self._source.with_input(name), certain=certain)

    def set_input_mapping(self, relation: str, input_mapping: Any, **options: Any) -> None:
        """Say which fact each element of a tensor stands for. The arguments are those of `InputMapping`, or one."""
        mapping = input_mapping if isinstance(input_mapping, InputMapping) else InputMapping(input_mapping, **options)
        if mapping.rows and (types := self._source.relations.get(relation)) is not None:
            checked_row(relation, types, mapping.rows[0], parse_entity=len)  # A module checks them all.
        source = self._source.with_input(relation, next(iter(mapping.rows), None))
        self.definition = replace(
            self.definition, source=source, mappings={**self.definition.mappings, relation: mapping}
        )

    def set_sample_topk_facts(self, relation: str, amount: int) -> None:
        """Have a module keep only this many of the relation's likeliest facts in each sample."""
        self.set_input_mapping(relation, self.definition.mappings.get(relation, InputMapping(None)).retaining(amount))

    def set_iter_limit(self, iter_limit: int | None = None) -> None:
        """Stop each recursion after this many rounds, with what it has derived so far."""
        if iter_limit is not None and not (isinstance(iter_limit, int) and iter_limit >= 0):
            raise new_error(f"`iter_limit` is {iter_limit!r}", "Give a whole number of at least 0, or None.")
        self.definition = replace(self.definition, iter_limit=iter_limit)

    # Looking

    def compile(self) -> None:
        """Check the program as it stands, without running it. A relation that nothing fills yet gets a warning."""
        self.definition.program.pending_warnings.issue()

    def relations(self, include_hidden: bool = False) -> list[str]:
        """The sorted names of the relations. Hidden ones are marked `@hidden`, or made by the compiler."""
        program = self.definition.program
        return sorted(program.types) if include_hidden else program.visible_relations()

    def num_relations(self, include_hidden: bool = False) -> int:
        """How many names `relations` gives."""
        return len(self.relations(include_hidden))

    def has_relation(self, relation: str) -> bool:
        """Whether any declaration, fact or rule so far names the relation."""
        return relation in self._source.relations

    def relation_field_names(self, relation: str) -> list[str | None]:
        """The declared name of each of a relation's columns, or None for one that has no name."""
        program = self.definition.program
        return list(program.field_names.get(relation) or [None] * len(program.columns(relation)))

    def relation_is_non_probabilistic(self, relation: str) -> bool:
        """Whether its facts are given as bare rows under every provenance."""
        return relation in self._source.certain

    def has_input_mapping(self, relation: str) -> bool:
        """Whether a module may be given the relation as a tensor."""
        return relation in self.definition.mappings and self.definition.mappings[relation].kind is not None

    def states_probabilities(self) -> bool:
        """Whether the program has a tagged fact or rule, or a soft comparison."""
        return probabilistic_relation(self.definition.program) is not None


def _file_attribute(file: CSVFileOptions | str | Path, span: Span) -> ast.Attribute:
    options = dict(vars(file if isinstance(file, CSVFileOptions) else CSVFileOptions(file)))
    path = str(options.pop("path"))
    options |= {name: list(value) for name, value in options.items() if isinstance(value, tuple)}
    given = {name: value for name, value in options.items() if value or value is False}
    return ast.Attribute(ast.Name(span, "file"), (path,), given)
