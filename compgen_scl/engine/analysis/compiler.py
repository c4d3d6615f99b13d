"""Turn a program's source into a checked `Program`. `compile_program` runs these passes in order:

1. Collect the types, constructors and constants (`declarations.py`), and the attributes (`attributes.py`).
2. Flatten the rules into clauses with one head and no `or` (`lowering.py`).
3. Infer the types (`inference.py`), and turn overloaded operators into calls (`overloads.py`).
4. Rewrite the relations that are computed on demand (`demand.py`), and check that variables are bound (`ordering.py`).
5. Add the rules that unpack terms given as strings (`entities.py`), and gather the facts.
6. Look for likely mistakes (`lints.py`), and order the relations into strata (`strata.py`).
"""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

from compgen_scl.engine.analysis.attributes import Attributes, read_attributes
from compgen_scl.engine.analysis.declarations import Declarations, typed_literal
from compgen_scl.engine.analysis.demand import apply_demand
from compgen_scl.engine.analysis.entities import PARSED, Entities, collecting_calls, collecting_input
from compgen_scl.engine.analysis.inference import TypeInference
from compgen_scl.engine.analysis.inline_facts import FactColumns, InlineFacts
from compgen_scl.engine.analysis.lints import dead_rules, misspelt_variables
from compgen_scl.engine.analysis.lowering import Lowering, with_new_terms
from compgen_scl.engine.analysis.ordering import check_safety
from compgen_scl.engine.analysis.overloads import resolve_overloads
from compgen_scl.engine.analysis.pending_warnings import PendingWarnings, Suspicion
from compgen_scl.engine.analysis.program import DEMAND, Clause, InlineFact, Program
from compgen_scl.engine.analysis.source import ProgramSource
from compgen_scl.engine.analysis.strata import stratify
from compgen_scl.engine.analysis.tags import divisions_behind_tags, rounded_tag
from compgen_scl.engine.builtins import standard
from compgen_scl.engine.builtins.interface import ForeignFunction, ForeignPredicate
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.files import read_text
from compgen_scl.engine.values.errors import ScallopWarning, nearest, unknown, unsupported, warning, within_python_depth
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import INTEGER, Scalar

Types = Mapping[str, tuple[Scalar, ...]]


_COMPILED: WeakKeyDictionary[ProgramSource, Program] = WeakKeyDictionary()


def compile_program(source: ProgramSource) -> Program:
    """A source cannot change, so it is compiled once, and warns once."""
    return _COMPILED.get(source) or _COMPILED.setdefault(source, _compile(source))


@within_python_depth()
def _compile(source: ProgramSource) -> Program:
    declarations = Declarations(source.items)
    attributes = read_attributes(source.items)
    lowered = Lowering(source.items, declarations, source.limits, source.functions)
    entities = Entities(declarations, source.limits)
    derived = {clause.head.relation for clause in lowered.clauses}
    defined = derived | {facts.name.text for facts in lowered.fact_sets}

    # A program's own relation hides a standard predicate, and a type may describe one written in Python.
    own = defined | (declarations.relations.keys() - source.predicates.keys())
    functions = {name: entities.parsing_function(f) for name, f in {**standard.FUNCTIONS, **source.functions}.items()}
    predicates = {**standard.PREDICATES, **source.predicates, **lowered.choices}
    predicates = {name: entities.parsing_predicate(code) for name, code in predicates.items() if name not in own}

    undeclared = list(_undeclared_relations(lowered, own | source.inputs.keys() | predicates.keys()))
    rules = [item for item in source.items if isinstance(item, ast.Rule | ast.AggregateRule)]
    _warn(misspelt := [found for rule in rules for found in misspelt_variables(rule, declarations.constants)])

    inference = TypeInference(declarations, functions, predicates)
    _infer_types(inference, lowered, {name: row for name, row in source.inputs.items() if row and name not in own})
    _keep_fractions_for_tags(inference, lowered)
    types = {name: columns for name, columns in inference.relation_types().items() if name not in predicates}
    if untyped := source.inputs.keys() - types.keys():
        raise unknown("relation", min(untyped), types, hint="Declare it with `type` or `add_relation`.")
    if query := next((query for query in lowered.queries if query.text not in types), None):
        raise unknown("relation", query.text, types, query.span, "Declare it with `type`, or give it facts or rules.")

    patterns, aggregates = attributes.patterns, {aggregation.result for aggregation in lowered.aggregations}
    typed = [resolve_overloads(inference.typed(clause), functions) for clause in lowered.clauses]
    guarded = [rule for clause in typed for rule in apply_demand(clause, patterns, predicates, aggregates)]
    clauses = [rule for clause in guarded for rule in with_new_terms(clause)]
    for name in patterns.keys() & types.keys():
        types[DEMAND + name] = tuple(type for type, bound in zip(types[name], patterns[name], strict=True) if bound)
    for clause in clauses:
        check_safety(clause, predicates)

    passed_in = {name for name in types if "#" not in name and (name in source.inputs or name not in derived)}
    collecting = [rule for clause in guarded for rule in collecting_calls(clause, functions, predicates)]
    for constructor in list(declarations.constructors.values())[:1]:
        collecting += [
            rule for name in sorted(passed_in) for rule in collecting_input(constructor.name.span, name, types[name])
        ]
    if collecting:
        unpacking, unpackers = entities.unpacking(types)
        clauses += collecting + unpacking
        predicates |= unpackers
        types[PARSED] = (Scalar.Entity,)

    field_names = {
        name: [column.name for column in relation.columns] for name, relation in declarations.relations.items()
    }
    stated = _facts(source, lowered, attributes, types, field_names, entities)
    inputs = source.inputs.keys() | (declarations.relations.keys() - derived)
    dead = list(dead_rules(typed, stated, closed={name for name in defined - inputs if "#" not in name}))
    _warn(suspicion.warning for suspicion in dead if not suspicion.unless_passed)

    user_code = _user_code(clauses, functions, predicates) if source.functions or source.predicates else ()

    return Program(
        types,
        field_names,
        stated,
        tuple(stratify(types, clauses, lowered.aggregations)),
        tuple(dict.fromkeys(query.text for query in lowered.queries)),
        frozenset(attributes.hidden),
        functions,
        predicates,
        source.limits,
        {name: entities.parse for name in passed_in if Scalar.Entity in types[name]},
        source.certain,
        user_code,
        any(Scalar.Tensor in columns for columns in (*types.values(), *(code.result_types for code in user_code))),
        PendingWarnings(suspicion for suspicion in (*undeclared, *dead) if suspicion.unless_passed),
        bool(undeclared or misspelt or dead),
    )


def _user_code(
    clauses: Iterable[Clause], functions: Mapping[str, ForeignFunction], predicates: Mapping[str, ForeignPredicate]
) -> tuple[ForeignFunction | ForeignPredicate, ...]:
    """A plugin registers much that a program never calls, and that must not make the program neural."""
    terms = [part for clause in clauses for term in clause.terms() for part in term.walk()]
    called: set[ForeignFunction | ForeignPredicate] = {functions[t.function] for t in terms if isinstance(t, ast.Call)}
    called |= {
        predicates[term.relation] for term in terms if isinstance(term, ast.Atom) and term.relation in predicates
    }
    return tuple(code for code in called if code.record)


def _warn(found: Iterable[ScallopWarning]) -> None:
    for message in found:
        warnings.warn(message, stacklevel=1)


def _undeclared_relations(lowered: Lowering, known: Collection[str]) -> Iterator[Suspicion]:
    atoms = [atom for clause in lowered.clauses for atom in clause.atoms()]
    first_uses = {atom.relation: atom.span for atom in reversed(atoms)}
    for name, span in reversed(first_uses.items()):
        if name in known or "#" in name:
            continue
        if name == "new_tag_variable":
            raise unsupported(f"tag variables (`{name}`)", "Write a foreign predicate in Python.", span)
        meant = nearest(name, filter(str.isidentifier, known))
        hint = f"Did you mean `{meant}`?" if meant else "Declare it with `type`, or give it facts or rules."
        problem = f"unknown relation `{name}`, which is taken to be empty"
        yield Suspicion(warning(problem, hint, span), frozenset({name}))


def _infer_types(inference: TypeInference, lowered: Lowering, examples: Mapping[str, Row]) -> None:
    for facts in lowered.fact_sets:
        inference.add_facts(facts)
    for clause in lowered.clauses:
        inference.add_clause(clause)
    for aggregation in lowered.aggregations:
        inference.add_aggregation(aggregation)
    for atom in (atom for clause in lowered.clauses for atom in clause.atoms() if atom.relation in examples):
        inference.add_example(atom.relation, examples[atom.relation], atom.span)
    inference.settle_arithmetic()


def _keep_fractions_for_tags(inference: TypeInference, lowered: Lowering) -> None:
    """A fraction of constants that reaches a tag is a float. Any other division of integers must not reach one."""
    divisions = list(divisions_behind_tags(lowered.clauses, lowered.aggregations))
    for clause, division in divisions:
        if not division.names:
            inference.prefer_float(clause, division)
    for clause, division in divisions:
        if inference.type_of(clause, division) in INTEGER:
            raise rounded_tag(division)


def _facts(
    source: ProgramSource,
    lowered: Lowering,
    attributes: Attributes,
    types: Types,
    field_names: Mapping[str, list[str | None]],
    entities: Entities,
) -> dict[str, InlineFacts]:
    stated: dict[str, InlineFacts] = defaultdict(InlineFacts)
    for facts in lowered.fact_sets:
        stated[facts.name.text] += _typed_facts(facts, types)
    for name, options, span in attributes.files:
        from compgen_scl.engine.builtins.fact_files.reader import read_facts

        if (path := Path(options.path)) not in source.file_texts:
            source.file_texts[path] = read_text(path, span)
        read = read_facts(source.file_texts[path], options, types[name], field_names.get(name, ()), source.limits, span)
        stated[name] += FactColumns(*read, span)
    for name, given in source.facts.items():
        for part in given.in_order():
            stated[name] += part.checked(types[name], entities.parse)
    return dict(stated)


def _typed_facts(facts: ast.FactSet, types: Types) -> Iterator[InlineFact]:
    for tag, terms in facts.elements:
        literals = [term for term in terms if isinstance(term, ast.Literal)]
        row = tuple(literal.value for literal in map(typed_literal, literals, types[facts.name.text]))
        value = tag.value if isinstance(tag, ast.Literal) else None
        yield InlineFact(
            row,
            value,
            facts if facts.exclusive else None,
            tag.span if tag else terms[0].span if terms else facts.name.span,
        )
