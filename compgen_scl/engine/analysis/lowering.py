"""Flatten rules into clauses: multiply out `or`, and give aggregates and patterns relations of their own."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from compgen_scl.engine.aggregators import AGGREGATORS, KEYS, TAG_READERS, VALUES, Aggregator, Listing
from compgen_scl.engine.analysis.declarations import Declarations
from compgen_scl.engine.analysis.program import TERM, Aggregation, Clause, FixedTag
from compgen_scl.engine.errors import fault, unknown, unsupported
from compgen_scl.engine.limits import Limits
from compgen_scl.engine.syntax import tree as ast

Conjunction = list[ast.Term]

_LONGEST_BODY = 64


class Lowering:
    def __init__(self, items: Sequence[ast.Item], declarations: Declarations, limits: Limits) -> None:
        self._declarations, self._limits = declarations, limits
        self._serials = itertools.count()
        self.clauses: list[Clause] = []
        self.aggregations: list[Aggregation] = []
        self.fact_sets: list[ast.FactSet] = []
        self.queries: list[ast.Name] = []

        for item in items:
            match item:
                case ast.FactSet():
                    self._fact_set(item)
                case ast.Rule():
                    self._rule(item)
                case ast.AggregateRule():
                    self._aggregate_rule(item)
                case ast.Query():
                    self._query(item)
        self.fact_sets += declarations.terms

    def _fresh(self, origin: ast.Term) -> ast.Variable:
        return ast.Variable(origin.span, f"#{next(self._serials)}")

    # Statements

    def _fact_set(self, facts: ast.FactSet) -> None:
        value = self._declarations.constant_value
        elements = tuple((tag and value(tag), tuple(map(value, row))) for tag, row in facts.elements)
        self.fact_sets.append(replace(facts, elements=elements))

    def _rule(self, rule: ast.Rule) -> None:
        visible = {name for term in (*rule.heads, rule.tag) if term for name in term.variables()}
        bodies = self._alternatives(rule.body, visible) if rule.body else [[]]
        for written in rule.heads:
            patterns: Conjunction = []
            head = replace(written, operands=tuple(self._expression(term, patterns) for term in written.operands))
            tag = rule.tag and self._expression(rule.tag, patterns)
            constant = all(isinstance(term, ast.Literal) for term in (*head.operands, tag) if term)
            if constant and not rule.body:
                self.fact_sets.append(ast.FactSet(ast.Name(head.span, head.relation), ((tag, head.operands),)))
                continue
            if isinstance(tag, ast.Literal):
                tag = FixedTag(tag.span, tag.value)
            for body in bodies:
                self._add(Clause(head, (*patterns, *body), tag))

    def _add(self, clause: Clause) -> None:
        if len(clause.body) > _LONGEST_BODY:
            problem = f"this rule has more than {_LONGEST_BODY} conditions"
            raise fault(problem, "Move some of them into a relation of their own.", clause.head.span)
        self.clauses.append(_with_implicit_wildcards(clause))

    def _aggregate_rule(self, rule: ast.AggregateRule) -> None:
        aggregate = rule.aggregate
        results = tuple(self._fresh(aggregate) for _ in range(_result_count(aggregate)))
        head = ast.Atom(rule.name.span, rule.name.text, operands=(*aggregate.groups, *results))
        self._rule(ast.Rule((head,), replace(aggregate, results=results)))

    def _query(self, query: ast.Query) -> None:
        """A query with arguments is a relation named by its own text."""
        if query.atom is None:
            self.queries.append(query.name)
            return
        name = _query_text(query.atom)
        columns = tuple(self._fresh(term) if isinstance(term, ast.Wildcard) else term for term in query.atom.operands)
        atom = replace(query.atom, operands=columns)
        self._rule(ast.Rule((replace(atom, relation=name),), atom))
        self.queries.append(ast.Name(atom.span, name))

    # Formulas

    def _alternatives(self, formula: ast.Term, visible: set[str], negated: bool = False) -> list[Conjunction]:
        """The formula in disjunctive normal form. `visible` holds the head's variables, which aggregates group by."""
        if isinstance(formula, ast.Not):
            return self._alternatives(formula.operands[0], visible, not negated)
        if not isinstance(formula, ast.And | ast.Or):
            return [self._condition(formula, visible, negated)]
        conjunctive = isinstance(formula, ast.And) != negated
        bodies: list[Conjunction] = [[]] if conjunctive else []
        for operand in formula.operands:
            others = self._alternatives(operand, visible, negated)
            if (len(bodies) * len(others) if conjunctive else len(bodies) + len(others)) > self._limits.alternatives:
                advice = "Give some of its `or`s a relation of their own"
                raise self._limits.exceeded("alternatives", "this rule has too many alternatives", formula.span, advice)
            bodies = [body + other for body in bodies for other in others] if conjunctive else bodies + others
        return bodies

    def _condition(self, term: ast.Term, visible: set[str], negated: bool) -> Conjunction:
        extra: Conjunction = []
        if isinstance(term, ast.Aggregate):
            term = self._aggregate(term, visible)
        elif isinstance(term, ast.Case):
            term = self._pattern(*term.operands)
        if isinstance(term, ast.Atom):
            atom = self._atom(term, extra)
            if negated and (inner := next((each for each in extra if isinstance(each, ast.Atom)), None)):
                raise unsupported("a nested pattern under `not`", "Negate a relation that matches it.", inner.span)
            return [ast.Not(atom.span, operands=(atom,)) if negated else atom, *extra]
        test = self._expression(term, extra)
        return [*extra, ast.Operation(test.span, "!", operands=(test,)) if negated else test]

    def _atom(self, atom: ast.Atom, extra: Conjunction) -> ast.Atom:
        columns = [term if isinstance(term, ast.Wildcard) else self._expression(term, extra) for term in atom.operands]
        for position, column in enumerate(columns):
            if not isinstance(column, ast.Variable | ast.Literal | ast.Wildcard):
                columns[position] = self._fresh(column)
                extra.append(ast.Operation(column.span, "==", operands=(columns[position], column)))
        return replace(atom, operands=tuple(columns))

    def _pattern(self, entity: ast.Term, pattern: ast.Term) -> ast.Atom:
        assert isinstance(pattern, ast.Atom)
        self._declarations.fields(pattern.relation, pattern)
        return ast.Atom(pattern.span, TERM + pattern.relation, operands=(entity, *pattern.operands))

    def _expression(self, term: ast.Term, extra: Conjunction) -> ast.Term:
        """Put in the constants. A pattern becomes a variable, and the atoms that match it go into `extra`."""
        match term:
            case ast.Variable() if term.name in self._declarations.constants:
                return self._declarations.constant_value(term)
            case ast.Variable():
                return replace(term, type=self._declarations.scalar(term.annotation)) if term.annotation else term
            case ast.Literal() | FixedTag():
                return term
            case ast.Atom():
                entity = self._fresh(term)
                extra.append(self._atom(self._pattern(entity, term), extra))
                return entity
            case ast.Wildcard():
                raise fault("`_` has no value here", "Use a variable that the rule's body binds.", term.span)
            case ast.Cast():
                term = replace(term, type=self._declarations.scalar(term.target))
            case ast.New():
                self._declarations.fields(term.constructor, term)
            case ast.And() | ast.Or() | ast.Not() | ast.Aggregate() | ast.Case():
                remedy = "Write one value here. Booleans combine with `&&`, `||` and `!`."
                raise fault("a formula or tuple stands where a value is needed", remedy, term.span)
        return term.over(*(self._expression(operand, extra) for operand in term.operands))

    # Aggregates

    def _aggregate(self, aggregate: ast.Aggregate, visible: set[str]) -> ast.Atom:
        span, aggregator = aggregate.span, _configured(aggregate)
        if len(aggregate.results) != (count := _result_count(aggregate)):
            problem = f"`{aggregate.aggregator}` gives {count} values here, not {len(aggregate.results)}"
            raise fault(problem, "Put that many variables on its left, as in `(a, b) := ...`.", span)

        inside = self._free_variables(aggregate.body, aggregate)
        shared = [variable for name, variable in inside.items() if name in visible]
        groups, name = shared, f"{aggregate.aggregator}#{next(self._serials)}"
        if aggregate.group_body:
            listed = self._free_variables(aggregate.group_body, aggregate) | {v.name: v for v in aggregate.groups}
            if stray := [variable for variable in shared if variable.name not in listed]:
                problem = f"`{stray[0].name}` is in the rule's head, but the aggregate's `where` does not give it"
                raise fault(problem, "Add it to the `where`, or rename it.", stray[0].span)
            shared = [variable for variable in listed.values() if variable.name in inside]
            groups = shared + [v for v in listed.values() if v.name in visible and v.name not in inside]
            self._rule(ast.Rule((ast.Atom(span, f"{name}#groups", operands=tuple(groups)),), aggregate.group_body))

        elements = ast.Atom(span, f"{name}#elements", operands=(*shared, *aggregate.keys, *aggregate.bindings))
        body = ast.Not(span, operands=(aggregate.body,)) if aggregate.aggregator == "forall" else aggregate.body
        self._rule(ast.Rule((elements,), body))
        self.aggregations.append(
            Aggregation(
                span,
                aggregate.aggregator,
                aggregator,
                result=name,
                elements=elements.relation,
                groups=f"{name}#groups" if aggregate.group_body else None,
                shared=len(shared),
                keys=len(aggregate.keys),
                ignores_tags=aggregate.ignores_tags,
            )
        )
        return ast.Atom(span, name, operands=(*groups, *aggregate.results))

    def _free_variables(self, formula: ast.Term, aggregate: ast.Aggregate) -> dict[str, ast.Variable]:
        taken = _local_names(aggregate) | self._declarations.constants.keys()
        return {variable.name: variable for variable in _mentioned(formula) if variable.name not in taken}


def with_new_terms(clause: Clause) -> Iterator[Clause]:
    """Yield the clause, and one that records each term that its head makes with `new`."""
    yield clause
    for new in clause.head.walk():
        if isinstance(new, ast.New):
            term = ast.Atom(new.span, TERM + new.constructor, operands=(new, *new.operands))
            yield Clause(term, clause.body)


def _with_implicit_wildcards(clause: Clause) -> Clause:
    """A variable whose only use is under `not` stands for any value."""
    uses = Counter(name for term in clause.terms() for name in term.variables())

    def loosened(term: ast.Term) -> ast.Term:
        if isinstance(term, ast.Variable) and uses[term.name] == 1:
            return ast.Wildcard(term.span)
        return term.over(*map(loosened, term.operands))

    return replace(clause, body=tuple(loosened(term) if isinstance(term, ast.Not) else term for term in clause.body))


def _local_names(aggregate: ast.Aggregate) -> set[str]:
    return {variable.name for variable in (*aggregate.keys, *aggregate.bindings)}


def _mentioned(formula: ast.Term) -> Iterator[ast.Variable]:
    """Every variable but those that an inner aggregate ranges over."""
    for term in formula.walk():
        if isinstance(term, ast.Variable):
            yield term
        elif isinstance(term, ast.Aggregate):
            inner = [variable for part in (term.body, *term.results, *term.groups) for variable in _mentioned(part)]
            yield from (variable for variable in inner if variable.name not in _local_names(term))


def _configured(aggregate: ast.Aggregate) -> Aggregator:
    name, span = aggregate.aggregator, aggregate.span
    if name in TAG_READERS:
        remedy = "Choose or weigh the facts before they go in, as `retain_k` does."
        raise unsupported(f"aggregators that read probabilities (`{name}`)", remedy, span)
    if name not in AGGREGATORS:
        raise unknown("aggregator", name, AGGREGATORS, span)
    aggregator = AGGREGATORS[name]
    if aggregator.family and len(aggregate.bindings) != 1:
        raise fault(f"`{name}` takes one variable", f"Put the others in brackets: `{name}[k](v: ...)`.", span)
    default = aggregator.parameter if isinstance(aggregator, Listing) else None
    match aggregate.parameters, default:
        case (), _:
            return aggregator
        case [str() as separator], str():
            return replace(aggregator, parameter=separator)  # type: ignore[call-arg]
        case [("asc" | "desc" as order, bool() as chosen)], bool():
            return replace(aggregator, parameter=(order == "desc") == chosen)  # type: ignore[call-arg]
    remedy = 'Remove it: there are only `string_join<"separator">`, `sort<desc>` and `argsort<desc>`.'
    raise fault(f"`{name}` does not take this parameter", remedy, span)


def _result_count(aggregate: ast.Aggregate) -> int:
    widths: dict[object, int] = {KEYS: len(aggregate.keys), VALUES: len(aggregate.bindings)}
    return sum(widths.get(column, 1) for column in _configured(aggregate).columns)


def _query_text(atom: ast.Atom) -> str:
    columns = []
    for term in atom.operands:
        if not isinstance(term, ast.Variable | ast.Literal | ast.Wildcard):
            raise fault("a query takes only variables, constants and `_`", "Compute this in a rule.", term.span)
        columns.append(term.span.source.text[term.span.start : term.span.end])
    return f"{atom.relation}({', '.join(columns)})"
