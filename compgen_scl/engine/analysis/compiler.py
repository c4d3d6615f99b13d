"""Run the passes in order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from compgen_scl.engine.analysis.attributes import read_attributes
from compgen_scl.engine.analysis.declarations import Declarations, typed_literal
from compgen_scl.engine.analysis.demand import apply_demand
from compgen_scl.engine.analysis.draft import Draft
from compgen_scl.engine.analysis.inference import TypeInference
from compgen_scl.engine.analysis.lowering import Lowering, with_new_terms
from compgen_scl.engine.analysis.ordering import check_safety
from compgen_scl.engine.analysis.program import DEMAND, Program, Stated, checked_row
from compgen_scl.engine.analysis.strata import stratify
from compgen_scl.engine.errors import unknown, unsupported, within_python_depth
from compgen_scl.engine.foreign import standard
from compgen_scl.engine.foreign.files import read_facts, read_text
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values import Scalar


@within_python_depth()
def compile_program(draft: Draft) -> Program:
    functions, predicates = standard.FUNCTIONS | draft.functions, standard.PREDICATES | draft.predicates
    declarations = Declarations(draft.items)
    attributes = read_attributes(draft.items)
    flat = Lowering(draft.items, declarations, draft.limits)
    # A program's own relation hides a standard predicate, and a type may describe one written in Python.
    defined = _defined_relations(flat) | (declarations.relations.keys() - draft.predicates.keys())
    predicates = {name: predicate for name, predicate in predicates.items() if name not in defined}
    _check_names(flat, defined | draft.inputs.keys() | predicates.keys())

    inference = TypeInference(declarations, functions, predicates)
    for facts in flat.fact_sets:
        inference.add_facts(facts)
    for clause in flat.clauses:
        inference.add_clause(clause)
    for aggregation in flat.aggregations:
        inference.add_aggregation(aggregation)
    for atom in (atom for clause in flat.clauses for atom in clause.atoms() if atom.relation not in defined):
        if example := draft.inputs.get(atom.relation):
            inference.add_example(atom.relation, example, atom.span)
    types = {name: columns for name, columns in inference.relation_types().items() if name not in predicates}
    if untyped := draft.inputs.keys() - types.keys():
        raise unknown("relation", min(untyped), types, remedy="Declare it with `type` or `add_relation`.")

    patterns, aggregates = attributes.patterns, {aggregation.result for aggregation in flat.aggregations}
    typed = map(inference.typed, flat.clauses)
    guarded = [each for clause in typed for each in apply_demand(clause, patterns, predicates, aggregates)]
    clauses = [each for clause in guarded for each in with_new_terms(clause)]
    for name in patterns.keys() & types.keys():
        types[DEMAND + name] = tuple(type for type, bound in zip(types[name], patterns[name], strict=True) if bound)
    for clause in clauses:
        check_safety(clause, predicates)

    field_names = {name: [column.name for column in each.columns] for name, each in declarations.relations.items()}
    stated: dict[str, list[Stated]] = defaultdict(list)
    for facts in flat.fact_sets:
        stated[facts.name.text] += _stated(facts, types)
    for name, options, span in attributes.files:
        if (path := Path(options.path)) not in draft.tables:
            draft.tables[path] = read_text(path, span)
        rows = read_facts(draft.tables[path], options, types[name], field_names.get(name, ()), span)
        stated[name] += [Stated(row, tag, span=span) for tag, row in rows]
    for name, given in draft.facts.items():
        stated[name] += [Stated(checked_row(name, types[name], fact.row), fact.tag, fact.group) for fact in given]

    return Program(
        types,
        field_names,
        dict(stated),
        tuple(stratify(types, clauses, flat.aggregations)),
        tuple(dict.fromkeys(query.text for query in flat.queries)),
        frozenset(attributes.hidden),
        functions,
        predicates,
        draft.limits,
    )


def _defined_relations(flat: Lowering) -> set[str]:
    return {facts.name.text for facts in flat.fact_sets} | {clause.head.relation for clause in flat.clauses}


def _check_names(flat: Lowering, known: Collection[str]) -> None:
    used = [ast.Name(atom.span, atom.relation) for clause in flat.clauses for atom in clause.atoms()]
    for name in used + flat.queries:
        if name.text in known or "#" in name.text:
            continue
        if feature := standard.LEFT_OUT.get(name.text):
            raise unsupported(f"{feature} (`{name.text}`)", "Write a foreign predicate in Python.", name.span)
        raise unknown("relation", name.text, known, name.span, "Declare it with `type`, or give it facts or rules.")


def _stated(facts: ast.FactSet, types: Mapping[str, tuple[Scalar, ...]]) -> Iterator[Stated]:
    for tag, terms in facts.elements:
        literals = [term for term in terms if isinstance(term, ast.Literal)]
        row = tuple(literal.value for literal in map(typed_literal, literals, types[facts.name.text]))
        value = tag.value if isinstance(tag, ast.Literal) else None
        yield Stated(row, value, facts if facts.exclusive else None, tag.span if tag else None)
