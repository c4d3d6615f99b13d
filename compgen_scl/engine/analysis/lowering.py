"""Flatten rules into clauses: multiply out `or`, and give aggregates and patterns relations of their own.

A rule's body is put into disjunctive normal form, and each of its heads gets a clause for each alternative. An
expression inside an atom becomes a new variable and an equation. A pattern over a data type becomes an atom of its
constructor's relation. An aggregate becomes a rule that derives its elements, an `Aggregation` over those, and an atom
that reads the result. All the names made here hold a `#`, so none can clash with a user's.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace

from compgen_scl.engine.analysis.declarations import Declarations
from compgen_scl.engine.analysis.program import CHOICE, DEMAND, TERM, Aggregation, Clause, FixedTag, Origin
from compgen_scl.engine.analysis.scopes import local_names, mentioned, names_around, names_bound_around
from compgen_scl.engine.analysis.tags import check_odds, on_reals
from compgen_scl.engine.builtins.aggregators import AGGREGATORS, KEYS, STRING_JOIN_ALL, VALUES, Aggregator
from compgen_scl.engine.builtins.interface import ForeignPredicate
from compgen_scl.engine.builtins.standard import choice
from compgen_scl.engine.builtins.tag_aggregators import TAG_AGGREGATORS, WEIGHING, Weighted
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.printer import show
from compgen_scl.engine.values.errors import Span, new_error, unknown, unsupported
from compgen_scl.engine.values.limits import Limits
from compgen_scl.engine.values.types import FLOAT, NUMBER, Scalar

Conjunction = list[ast.Term]
SignedCondition = tuple[ast.Term, bool]
"""A condition as it was written, and whether it is negated."""

_LONGEST_BODY = 1_000
_FAMILIES = {bool: frozenset({Scalar.bool}), str: frozenset({Scalar.String}), int: NUMBER, float: FLOAT}
_AGGREGATORS = AGGREGATORS | TAG_AGGREGATORS


class Lowering:
    def __init__(
        self, items: Sequence[ast.Item], declarations: Declarations, limits: Limits, own_functions: Collection[str]
    ) -> None:
        self._declarations, self._limits, self._own_functions = declarations, limits, own_functions
        self._serials = itertools.count()
        self._lowered: dict[Hashable, list[Conjunction]] = {}
        """Each condition is lowered once, however many of a rule's alternatives hold it."""
        self.clauses: list[Clause] = []
        self.aggregations: list[Aggregation] = []
        self.fact_sets: list[ast.FactSet] = []
        self.queries: list[ast.Name] = []
        self.choices: dict[str, ForeignPredicate] = {}
        """The predicates that make the rows of a `disjunct`, or heads that have no odds, exclusive."""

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
        for identity, term in declarations.terms.items():
            row = (ast.Literal(term.span, identity, frozenset({Scalar.Entity})), *term.operands)
            self.fact_sets.append(ast.FactSet(ast.Name(term.span, TERM + term.relation), ((None, row),)))

    def _new_variable(self, origin: ast.Term) -> ast.Variable:
        return ast.Variable(origin.span, f"#{next(self._serials)}")

    # Statements

    def _fact_set(self, facts: ast.FactSet) -> None:
        value, folded = self._declarations.constant_value, self._declarations.folded
        elements = tuple((tag and value(folded(tag)), tuple(map(value, row))) for tag, row in facts.elements)
        self.fact_sets.append(replace(facts, elements=elements))

    def _rule(self, rule: ast.Rule) -> None:
        tags = self._tags(rule)
        visible = {name for term in (*rule.heads, *tags) if term for name in term.variables()}
        bodies = self._bodies(rule.body, visible) if rule.body else [[]]
        choices = self._head_choices(rule) if rule.exclusive and not rule.odds else []
        shares_instances = any(tags) and len(rule.heads) * len(bodies) > 1
        serial = next(self._serials) if shares_instances else None
        for position, (written, tag) in enumerate(zip(rule.heads, tags, strict=True)):
            patterns: Conjunction = []
            head = replace(written, operands=tuple(self._expression(term, patterns) for term in written.operands))
            tag = tag and self._expression(tag, patterns)
            constant = all(isinstance(term, ast.Literal) for term in (*head.operands, tag) if term)
            if constant and not rule.body and not choices and not shares_instances:
                self.fact_sets.append(ast.FactSet(ast.Name(head.span, head.relation), ((tag, head.operands),)))
                continue
            if isinstance(tag, ast.Literal):
                tag = FixedTag(tag.span, tag.value)
            elif tag and not isinstance(tag, FixedTag):
                tag = on_reals(tag, self._own_functions)
            for body in bodies:
                clause = self._checked(Clause(head, (*patterns, *body, *choices[position : position + 1]), tag))
                alternative = position if rule.odds else None
                self.clauses.append(clause if serial is None else _with_origin(clause, serial, alternative))

    def _tags(self, rule: ast.Rule) -> list[ast.Term | None]:
        """The tag of each head, with any arithmetic on constants worked out."""
        if not rule.odds:
            return [rule.tag and self._declarations.folded(rule.tag)] * len(rule.heads)
        if rule.tag:
            hint = "Multiply each head's probability by the rule's, and remove the rule's."
            raise new_error("this rule has a tag, and so have its heads", hint, rule.tag.span)
        odds = [self._declarations.folded(chance) for chance in rule.odds]
        known = [self._expression(chance, []) for chance in odds]
        numbers = [chance.value for chance in known if isinstance(chance, ast.Literal) and chance.family <= NUMBER]
        check_odds(sum(numbers), odds[0].span)
        return [*odds]

    def _head_choices(self, rule: ast.Rule) -> list[ast.Atom]:
        """For each value of the heads' variables, one head excludes the others."""
        span = rule.heads[0].span
        variables = {variable.name: variable for head in rule.heads for variable in mentioned(head)}
        shared = [variable for name, variable in variables.items() if name not in self._declarations.constants]
        name = self._choice(span, len(shared) + 1, len(shared))
        numbers = (ast.Literal(span, number, NUMBER) for number in range(len(rule.heads)))
        return [ast.Atom(span, name, operands=(*shared, number)) for number in numbers]

    def _choice(self, span: Span, columns: int, shared: int) -> str:
        name = f"{CHOICE}{next(self._serials)}"
        self.choices[name] = choice(f"choice at {span.location}", columns, shared)
        return name

    def _checked(self, clause: Clause) -> Clause:
        if len(clause.body) > _LONGEST_BODY:
            problem = f"this rule has more than {_LONGEST_BODY:,} conditions"
            raise new_error(problem, "Move some of them into a relation of their own.", clause.head.span)
        return _with_implicit_wildcards(clause)

    def _aggregate_rule(self, rule: ast.AggregateRule) -> None:
        aggregate = rule.aggregate
        results = tuple(self._new_variable(aggregate) for _ in range(_result_count(aggregate)))
        head = ast.Atom(rule.name.span, rule.name.text, operands=(*aggregate.groups, *results))
        self._rule(ast.Rule((head,), replace(aggregate, results=results)))

    def _query(self, query: ast.Query) -> None:
        """A query with arguments is a relation named by its own text."""
        if query.atom is None:
            self.queries.append(query.name)
            return
        name = show(query.atom)
        columns = tuple(
            self._new_variable(term) if isinstance(term, ast.Wildcard) else term for term in query.atom.operands
        )
        atom = replace(query.atom, operands=columns)
        self._rule(ast.Rule((replace(atom, relation=name),), atom))
        self.queries.append(ast.Name(atom.span, name))

    # Formulas

    def _bodies(self, formula: ast.Term, in_head: set[str]) -> list[Conjunction]:
        """Give a clause's body for each way in which the formula can hold."""
        bodies: list[Conjunction] = []
        for conditions in self._alternatives(formula):
            options = [self._options(term, negated, conditions, in_head) for term, negated in conditions]
            self._check_alternatives(len(bodies) + math.prod(map(len, options)), formula)
            bodies += [[term for part in parts for term in part] for parts in itertools.product(*options)]
        return bodies

    def _alternatives(self, formula: ast.Term, negated: bool = False) -> list[list[SignedCondition]]:
        """The formula in disjunctive normal form."""
        if isinstance(formula, ast.Not):
            return self._alternatives(formula.operands[0], not negated)
        if not isinstance(formula, ast.And | ast.Or):
            return [[(formula, negated)]]
        conjunctive = isinstance(formula, ast.And) != negated
        bodies: list[list[SignedCondition]] = [[]] if conjunctive else []
        for operand in formula.operands:
            others = self._alternatives(operand, negated)
            self._check_alternatives(len(bodies) * len(others) if conjunctive else len(bodies) + len(others), formula)
            bodies = [body + other for body in bodies for other in others] if conjunctive else bodies + others
        return bodies

    def _check_alternatives(self, count: int, formula: ast.Term) -> None:
        if count > self._limits.alternatives:
            advice = "Give some of its `or`s a relation of their own"
            raise self._limits.exceeded("alternatives", "this rule has too many alternatives", formula.span, advice)

    def _options(
        self, term: ast.Term, negated: bool, body: Sequence[SignedCondition], in_head: set[str]
    ) -> list[Conjunction]:
        """The ways in which one condition of a body can hold. Only an aggregate has more than one."""
        if not isinstance(term, ast.Aggregate):
            if (term, negated) not in self._lowered:
                self._lowered[term, negated] = [self._condition(term, negated)]
            return self._lowered[term, negated]

        parts = (part for part in (term.body, term.group_body, *term.groups) if part)
        own = {name for part in parts for name in self._free_variables(part, term)}
        shared = frozenset(own & (in_head | names_around(term, (other for other, _ in body))))
        bound = names_bound_around(term, (other for other, is_negated in body if not is_negated))
        # The head's variables alone make only the groups that have elements, as upstream's do. That would leave a
        # bare `forall` or `not exists` with no group in which it holds.
        is_bare = all(isinstance(result, ast.Literal) for result in term.results)
        covers_empty = bool(shared if is_bare else shared - in_head) and shared <= bound and not term.group_body
        if (key := (term, negated, shared, covers_empty)) not in self._lowered:
            if_empty = _aggregator_of(term).if_empty if covers_empty else None
            atom = self._aggregate(term, shared, reports_empty=if_empty is not None)
            condition = self._condition(atom, negated)
            self._lowered[key] = (
                [condition] if if_empty is None else self._with_empty_groups(atom, condition, negated, if_empty)
            )
        return self._lowered[key]

    def _condition(self, term: ast.Term, negated: bool) -> Conjunction:
        extra: Conjunction = []
        if isinstance(term, ast.Case):
            term = self._pattern(*term.operands)
        if isinstance(term, ast.Atom):
            atom = self._atom(term, extra)
            if negated and (inner := next((other for other in extra if isinstance(other, ast.Atom)), None)):
                raise unsupported("a nested pattern under `not`", "Negate a relation that matches it.", inner.span)
            return [ast.Not(atom.span, operands=(atom,)) if negated else atom, *extra]
        test = self._expression(term, extra)
        return [*extra, ast.Operation(test.span, "!", operands=(test,)) if negated else test]

    def _atom(self, atom: ast.Atom, extra: Conjunction) -> ast.Atom:
        columns = [term if isinstance(term, ast.Wildcard) else self._expression(term, extra) for term in atom.operands]
        for position, column in enumerate(columns):
            if not isinstance(column, ast.Variable | ast.Literal | ast.Wildcard):
                columns[position] = self._new_variable(column)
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
                entity = self._new_variable(term)
                extra.append(self._atom(self._pattern(entity, term), extra))
                return entity
            case ast.Wildcard():
                raise new_error("`_` has no value here", "Use a variable that the rule's body binds.", term.span)
            case ast.Cast():
                term = replace(term, type=self._declarations.scalar(term.target))
            case ast.New():
                self._declarations.fields(term.constructor, term)
            case ast.And() | ast.Or() | ast.Not() | ast.Aggregate() | ast.Case():
                hint = "Write one value here. Booleans combine with `&&`, `||` and `!`."
                raise new_error("a formula or tuple stands where a value is needed", hint, term.span)
        return term.over(*(self._expression(operand, extra) for operand in term.operands))

    # Aggregates

    def _aggregate(self, aggregate: ast.Aggregate, visible: Collection[str], reports_empty: bool) -> ast.Atom:
        """The atom that gives its results. `visible` has the variables that it shares with its rule."""
        span, aggregator = aggregate.span, _aggregator_of(aggregate)
        if len(aggregate.results) != (count := _result_count(aggregate)):
            problem = f"`{aggregate.aggregator}` gives {count} values here, not {len(aggregate.results)}"
            raise new_error(problem, "Put that many variables on its left, as in `(a, b) := ...`.", span)

        inside = self._free_variables(aggregate.body, aggregate)
        shared = [variable for name, variable in inside.items() if name in visible]
        groups, name = shared, f"{aggregate.aggregator}#{next(self._serials)}"
        if aggregate.group_body:
            listed = self._free_variables(aggregate.group_body, aggregate) | {v.name: v for v in aggregate.groups}
            if stray := [variable for variable in shared if variable.name not in listed]:
                problem = f"`{stray[0].name}` is also used outside this aggregate, but its `where` does not give it"
                raise new_error(problem, "Add it to the `where`, or rename it.", stray[0].span)
            shared = [variable for variable in listed.values() if variable.name in inside]
            groups = shared + [v for v in listed.values() if v.name in visible and v.name not in inside]
            self._rule(ast.Rule((ast.Atom(span, f"{name}#groups", operands=tuple(groups)),), aggregate.group_body))

        elements = ast.Atom(span, f"{name}#elements", operands=(*shared, *aggregate.keys, *aggregate.bindings))
        body = ast.Not(span, operands=(aggregate.body,)) if aggregate.aggregator == "forall" else aggregate.body
        self._rule(ast.Rule((elements,), body))
        if aggregate.aggregator == "disjunct":
            own = elements.operands[len(shared) :]
            result = ast.Atom(span, name, operands=(*groups, *own))
            exclusion = self._choice(span, len(result.operands), len(groups) + len(aggregate.keys))
            listing = [ast.Atom(span, f"{name}#groups", operands=tuple(groups))] if aggregate.group_body else []
            self._rule(
                ast.Rule((result,), ast.And(span, operands=(*listing, elements, replace(result, relation=exclusion))))
            )
            return ast.Atom(span, name, operands=(*groups, *aggregate.results))
        aggregation = Aggregation(
            span,
            aggregate.aggregator,
            aggregator,
            result=name,
            elements=elements.relation,
            groups=f"{name}#groups" if aggregate.group_body else None,
            shared=len(shared),
            keys=len(aggregate.keys),
            ignores_tags=aggregate.ignores_tags,
            reports_empty=reports_empty,
        )
        if isinstance(aggregator, Weighted):
            self.aggregations.append(replace(aggregation, aggregator=WEIGHING, result=f"{name}#weighed", groups=None))
            aggregation = replace(aggregation, elements=f"{name}#weighed", keys=aggregation.keys + 1)
        self.aggregations.append(aggregation)
        return ast.Atom(span, name, operands=(*groups, *aggregate.results))

    def _with_empty_groups(
        self, atom: ast.Atom, condition: Conjunction, negated: bool, if_empty: object
    ) -> list[Conjunction]:
        """Extend a condition on an aggregate to the groups that have no element, and so no row of its `atom`."""
        span, (*groups, result) = atom.span, atom.operands
        # Like a demand, this relation has no tags: it says only which groups the aggregate knows.
        known = ast.Atom(span, DEMAND + atom.relation, operands=tuple(groups))
        self._rule(ast.Rule((known,), atom.over(*groups, ast.Wildcard(span))))
        unknown_group: Conjunction = [ast.Not(span, operands=(known,))]
        options = [[*condition, known] if negated else condition]
        if isinstance(result, ast.Variable):
            value = ast.Literal(span, if_empty, _FAMILIES[type(if_empty)])
            test = ast.Operation(span, "!=" if negated else "==", operands=(self._expression(result, []), value))
            options.append([*unknown_group, test])
        elif negated != (not isinstance(result, ast.Literal) or result.value == if_empty):
            options.append(unknown_group)
        return options

    def _free_variables(self, formula: ast.Term, aggregate: ast.Aggregate) -> dict[str, ast.Variable]:
        taken = local_names(aggregate) | self._declarations.constants.keys()
        return {variable.name: variable for variable in mentioned(formula) if variable.name not in taken}


def with_new_terms(clause: Clause) -> Iterator[Clause]:
    """Yield the clause, and one that records each term that its head makes with `new`."""
    yield clause
    for new in clause.head.walk():
        if isinstance(new, ast.New):
            term = ast.Atom(new.span, TERM + new.constructor, operands=(new, *new.operands))
            yield Clause(term, clause.body)


def _with_origin(clause: Clause, rule: int, alternative: int | None) -> Clause:
    """An instance of a rule has a value for each variable that was written, and for each `_` of a positive atom."""

    def named(term: ast.Term) -> ast.Term:
        return ast.Variable(term.span, f"_#{term.span.start}") if isinstance(term, ast.Wildcard) else term

    body = tuple(term.over(*map(named, term.operands)) if isinstance(term, ast.Atom) else term for term in clause.body)
    written = sorted({name for term in (*clause.terms(), *body) for name in term.names if not name.startswith("#")})
    return replace(clause, body=body, origin=Origin(rule, tuple(written), alternative))


def _with_implicit_wildcards(clause: Clause) -> Clause:
    """A variable whose only use is under `not` stands for any value."""
    uses = Counter(name for term in clause.terms() for name in term.variables())

    def loosened(term: ast.Term) -> ast.Term:
        if isinstance(term, ast.Variable) and uses[term.name] == 1:
            return ast.Wildcard(term.span)
        return term.over(*map(loosened, term.operands))

    return replace(clause, body=tuple(loosened(term) if isinstance(term, ast.Not) else term for term in clause.body))


def _aggregator_of(aggregate: ast.Aggregate) -> Aggregator:
    name, span = aggregate.aggregator, aggregate.span
    if name not in _AGGREGATORS:
        raise unknown("aggregator", name, _AGGREGATORS, span)
    aggregator = _AGGREGATORS[name]
    if aggregator.reads_tags and aggregate.keys:
        raise new_error(f"`{name}` takes no keys", f"Put every variable before the colon: `{name}(k, v: ...)`.", span)
    if aggregator.reads_tags and aggregate.ignores_tags:
        raise new_error(f"`{name}` goes by tags, and cannot ignore them", "Remove the `!`.", span)
    if aggregator.family and len(aggregate.bindings) != 1:
        raise new_error(f"`{name}` takes one variable", f"Put the others in brackets: `{name}[k](v: ...)`.", span)
    if aggregator.columns == (KEYS,) and not aggregate.keys:
        raise new_error(f"`{name}` has no key to give", f"Put it in brackets: `{name}[k](v: ...)`.", span)
    parameters = aggregate.parameters
    if name == "string_join" and parameters[-1:] in [(("all", True),), (("all", False),)]:
        aggregator = STRING_JOIN_ALL if parameters[-1][1] and not aggregate.ignores_tags else aggregator
        parameters = parameters[:-1]
    match parameters, aggregator.parameter:
        case (), _:
            return aggregator
        case [str() as separator], str():
            return replace(aggregator, parameter=separator)
        case [("asc" | "desc" as order, bool() as chosen)], bool():
            return replace(aggregator, parameter=(order == "desc") == chosen)
        case [k], default if type(k) is type(default) is int and 0 <= k < 2**63:
            return replace(aggregator, parameter=k)
    hint = 'Samplers take a count, as in `top<3>`; orders take `<asc>` or `<desc>`; `string_join` takes `<", ">`.'
    raise new_error(f"`{name}` does not take this parameter", hint, span)


def _result_count(aggregate: ast.Aggregate) -> int:
    widths: dict[object, int] = {KEYS: len(aggregate.keys), VALUES: len(aggregate.bindings)}
    return sum(widths.get(column, 1) for column in _aggregator_of(aggregate).columns)
