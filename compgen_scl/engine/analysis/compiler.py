"""Run the passes in order."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from compgen_scl.engine.analysis.attributes import Attributes, read_attributes
from compgen_scl.engine.analysis.declarations import Declarations, typed_literal
from compgen_scl.engine.analysis.demand import apply_demand
from compgen_scl.engine.analysis.draft import Draft
from compgen_scl.engine.analysis.entities import PARSED, Entities, collecting_calls, collecting_input
from compgen_scl.engine.analysis.inference import TypeInference
from compgen_scl.engine.analysis.lints import dead_rules, misspelt_variables
from compgen_scl.engine.analysis.lowering import Lowering, with_new_terms
from compgen_scl.engine.analysis.ordering import check_safety
from compgen_scl.engine.analysis.overloads import resolve_overloads
from compgen_scl.engine.analysis.program import DEMAND, Program, Stated, checked_row
from compgen_scl.engine.analysis.stated import FactColumns, StatedFacts
from compgen_scl.engine.analysis.strata import stratify
from compgen_scl.engine.analysis.tags import divisions_behind_tags, rounded_tag
from compgen_scl.engine.errors import ScallopWarning, nearest, unknown, unsupported, warning, within_python_depth
from compgen_scl.engine.fact_files import read_facts
from compgen_scl.engine.facts import Row
from compgen_scl.engine.foreign import standard
from compgen_scl.engine.foreign.files import read_text
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values import INTEGER, Scalar

Types = Mapping[str, tuple[Scalar, ...]]


@within_python_depth()
def compile_program(draft: Draft, certain: Collection[str] = ()) -> Program:
    """`certain` names the relations whose facts Python gives without tags."""
    declarations = Declarations(draft.items)
    attributes = read_attributes(draft.items)
    flat = Lowering(draft.items, declarations, draft.limits, draft.functions)
    entities = Entities(declarations, draft.limits)
    derived = {clause.head.relation for clause in flat.clauses}
    defined = derived | {facts.name.text for facts in flat.fact_sets}

    # A program's own relation hides a standard predicate, and a type may describe one written in Python.
    own = defined | (declarations.relations.keys() - draft.predicates.keys())
    functions = {name: entities.parsing_function(f) for name, f in (standard.FUNCTIONS | draft.functions).items()}
    predicates = standard.PREDICATES | draft.predicates | flat.choices
    predicates = {name: entities.parsing_predicate(each) for name, each in predicates.items() if name not in own}

    _warn(_undeclared_relations(flat, own | draft.inputs.keys() | predicates.keys()))
    for item in draft.items:
        if isinstance(item, ast.Rule | ast.AggregateRule):
            _warn(misspelt_variables(item, declarations.constants))

    inference = TypeInference(declarations, functions, predicates)
    _infer(inference, flat, {name: row for name, row in draft.inputs.items() if row and name not in own})
    _keep_fractions_for_tags(inference, flat)
    types = {name: columns for name, columns in inference.relation_types().items() if name not in predicates}
    if untyped := draft.inputs.keys() - types.keys():
        raise unknown("relation", min(untyped), types, hint="Declare it with `type` or `add_relation`.")
    if query := next((query for query in flat.queries if query.text not in types), None):
        raise unknown("relation", query.text, types, query.span, "Declare it with `type`, or give it facts or rules.")

    patterns, aggregates = attributes.patterns, {aggregation.result for aggregation in flat.aggregations}
    typed = [resolve_overloads(inference.typed(clause), functions) for clause in flat.clauses]
    guarded = [each for clause in typed for each in apply_demand(clause, patterns, predicates, aggregates)]
    clauses = [each for clause in guarded for each in with_new_terms(clause)]
    for name in patterns.keys() & types.keys():
        types[DEMAND + name] = tuple(type for type, bound in zip(types[name], patterns[name], strict=True) if bound)
    for clause in clauses:
        check_safety(clause, predicates)

    fed = {name for name in types if "#" not in name and (name in draft.inputs or name not in derived)}
    collecting = [each for clause in guarded for each in collecting_calls(clause, functions, predicates)]
    for constructor in list(declarations.constructors.values())[:1]:
        collecting += [
            each for name in sorted(fed) for each in collecting_input(constructor.name.span, name, types[name])
        ]
    if collecting:
        unpacking, unpackers = entities.unpacking(types)
        clauses += collecting + unpacking
        predicates |= unpackers
        types[PARSED] = (Scalar.Entity,)

    field_names = {name: [column.name for column in each.columns] for name, each in declarations.relations.items()}
    stated = _facts(draft, flat, attributes, types, field_names, entities)
    inputs = draft.inputs.keys() | (declarations.relations.keys() - derived)
    _warn(dead_rules(typed, stated, closed={name for name in defined - inputs if "#" not in name}))

    return Program(
        types,
        field_names,
        stated,
        tuple(stratify(types, clauses, flat.aggregations)),
        tuple(dict.fromkeys(query.text for query in flat.queries)),
        frozenset(attributes.hidden),
        functions,
        predicates,
        draft.limits,
        {name: entities.parse for name in fed if Scalar.Entity in types[name]},
        frozenset(certain),
    )


def _warn(found: Iterable[ScallopWarning]) -> None:
    for each in found:
        warnings.warn(each, stacklevel=1)


def _undeclared_relations(flat: Lowering, known: Collection[str]) -> Iterator[ScallopWarning]:
    atoms = [atom for clause in flat.clauses for atom in clause.atoms()]
    first_uses = {atom.relation: atom.span for atom in reversed(atoms)}
    for name, span in reversed(first_uses.items()):
        if name in known or "#" in name:
            continue
        if feature := standard.LEFT_OUT.get(name):
            raise unsupported(f"{feature} (`{name}`)", "Write a foreign predicate in Python.", span)
        meant = nearest(name, filter(str.isidentifier, known))
        hint = f"Did you mean `{meant}`?" if meant else "Declare it with `type`, or give it facts or rules."
        yield warning(f"unknown relation `{name}`, which is taken to be empty", hint, span)


def _infer(inference: TypeInference, flat: Lowering, examples: Mapping[str, Row]) -> None:
    for facts in flat.fact_sets:
        inference.add_facts(facts)
    for clause in flat.clauses:
        inference.add_clause(clause)
    for aggregation in flat.aggregations:
        inference.add_aggregation(aggregation)
    for atom in (atom for clause in flat.clauses for atom in clause.atoms() if atom.relation in examples):
        inference.add_example(atom.relation, examples[atom.relation], atom.span)
    inference.settle_arithmetic()


def _keep_fractions_for_tags(inference: TypeInference, flat: Lowering) -> None:
    """A fraction of constants that reaches a tag is a float. Any other division of integers must not reach one."""
    divisions = list(divisions_behind_tags(flat.clauses, flat.aggregations))
    for clause, division in divisions:
        if not division.names:
            inference.prefer_float(clause, division)
    for clause, division in divisions:
        if inference.type_of(clause, division) in INTEGER:
            raise rounded_tag(division)


def _facts(
    draft: Draft,
    flat: Lowering,
    attributes: Attributes,
    types: Types,
    field_names: Mapping[str, list[str | None]],
    entities: Entities,
) -> dict[str, StatedFacts]:
    stated: dict[str, StatedFacts] = defaultdict(StatedFacts)
    for facts in flat.fact_sets:
        stated[facts.name.text] += _stated(facts, types)
    for name, options, span in attributes.files:
        if (path := Path(options.path)) not in draft.tables:
            draft.tables[path] = read_text(path, span)
        read = read_facts(draft.tables[path], options, types[name], field_names.get(name, ()), draft.limits, span)
        stated[name] += FactColumns(*read, span)
    for name, given in draft.facts.items():
        rows_given = (checked_row(name, types[name], fact.row, entities.parse) for fact in given)
        stated[name] += [Stated(row, fact.tag, fact.group) for row, fact in zip(rows_given, given, strict=True)]
    return dict(stated)


def _stated(facts: ast.FactSet, types: Types) -> Iterator[Stated]:
    for tag, terms in facts.elements:
        literals = [term for term in terms if isinstance(term, ast.Literal)]
        row = tuple(literal.value for literal in map(typed_literal, literals, types[facts.name.text]))
        value = tag.value if isinstance(tag, ast.Literal) else None
        yield Stated(
            row,
            value,
            facts if facts.exclusive else None,
            tag.span if tag else terms[0].span if terms else facts.name.span,
        )
