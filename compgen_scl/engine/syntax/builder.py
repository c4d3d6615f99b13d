"""Turn Lark's parse tree into the syntax tree: one method for each rule of the grammar."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lark import Token, Tree

from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.errors import Source, Span, new_error, unsupported
from compgen_scl.engine.values.types import FLOAT, NUMBER, Scalar, Undefined, coerce

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "\\": "\\", '"': '"', "'": "'"}
_LONGEST_INTEGER = 300
_TIME_LITERALS = {
    "t": (Scalar.DateTime, 'Give the year, month and day, as in t"2024-02-29" or t"2024-02-29 12:00:00 +01:00".'),
    "d": (Scalar.Duration, 'Give amounts with their units, as in d"3 days" or d"1y 2mo 4h".'),
}


def span_of(token: Token, source: Source) -> Span:
    return Span(source, token.start_pos or 0, token.end_pos or 0)


def loose_among_commas(node: Tree[Token]) -> list[Tree[Token]]:
    """In a list of formulas joined by commas, find each `or` or `implies` that has no parentheses."""
    if node.data not in ("formula", "parenthesised"):
        return []
    formulas = [child for child in node.children if isinstance(child, Tree)]
    return [formula for formula in formulas if formula.data in ("disjunction", "implication")] if formulas[1:] else []


class TreeBuilder:
    def __init__(self, source: Source, tokens: Mapping[int | None, Token]) -> None:
        """If the tree is that of another text, `tokens` has this one's by where the tree's own start."""
        self._source, self._tokens = source, tokens

    def build(self, node: Any) -> Any:
        if not isinstance(node, Tree):
            return node if node is None else self._tokens.get(node.start_pos, node)
        children = list(map(self.build, node.children))
        if ambiguous := loose_among_commas(node):
            hint = "Write `and` for the comma, or add parentheses: `(a or b), c` or `a or (b, c)`."
            word = "or" if ambiguous[0].data == "disjunction" else "implies"
            raise new_error(f"a comma beside `{word}` is ambiguous", hint, self.build(ambiguous[0]).span)
        return getattr(self, node.data)(*children)

    def _span(self, token: Token) -> Span:
        return span_of(token, self._source)

    def _name(self, token: Token) -> ast.Name:
        return ast.Name(self._span(token), str(token))

    def _gather(self, *children: Any) -> tuple[Any, ...]:
        return tuple(child for child in children if child is not None)

    arguments = head = disjunctive_head = constants = relation_types = option_tuple = _gather
    type = _name

    # Statements

    def program(self, *statements: Any) -> list[ast.Item]:
        """Attach each attribute to the statement that follows it."""
        items: list[ast.Item] = []
        attributes: list[ast.Attribute] = []
        for statement in statements:
            parts = statement if isinstance(statement, tuple) else (statement,)
            if isinstance(statement, ast.Attribute):
                attributes.append(statement)
            elif not attributes:
                items += parts
            elif isinstance(parts[0], ast.Attributed):
                items += [replace(part, attributes=tuple(attributes)) for part in parts]
                attributes = []
            elif isinstance(statement, ast.Query) and attributes[0].name.text == "file":
                hint = "Write the relation from Python, or use `run --json`."
                raise unsupported("writing a query to a file", hint, attributes[0].name.span)
            else:
                break
        if attributes:
            name = attributes[0].name
            raise new_error(
                f"`@{name.text}` applies to nothing", "Put it before a relation's type, facts or rule.", name.span
            )
        return items

    lone_rule = program

    def lone_expression(self, term: ast.Term) -> ast.Term:
        return term

    def attribute(self, name: Token, *options: tuple[str | None, Any] | None) -> ast.Attribute:
        given = self._gather(*options)
        arguments = tuple(value for key, value in given if key is None)
        return ast.Attribute(self._name(name), arguments, {key: value for key, value in given if key is not None})

    def option(self, key: Token | None, value: Any) -> tuple[str | None, Any]:
        return key and str(key), value

    def option_list(self, *values: Any) -> list[Any]:
        return list(values)

    def option_literal(self, minus: Token | None, token: Token) -> Any:
        return _plain_value(self.prefix(minus, self.token(token)) if minus else self.token(token))

    def import_(self, path: Token) -> ast.Import:
        return ast.Import(self._span(path), self._text(path))

    def query(self, target: Token | ast.Atom) -> ast.Query:
        if isinstance(target, Token):
            return ast.Query(self._name(target))
        return ast.Query(ast.Name(target.span, target.relation), target)

    # Declarations

    def alias(self, name: Token, target: ast.Name) -> ast.Alias:
        return ast.Alias(self._name(name), target)

    def variants(self, name: Token, *variants: Any) -> ast.DataType | ast.Enumeration:
        constructors = sum(isinstance(variant, ast.Constructor) for variant in variants)
        if 0 < constructors < len(variants):
            hint = "Give every variant parentheses for a data type, or none for an enum."
            raise new_error(f"`{name}` mixes constructors with enum members", hint, self._span(name))
        return (ast.DataType if constructors else ast.Enumeration)(self._name(name), variants)

    def constructor(self, name: Token, *fields: ast.Name) -> ast.Constructor:
        return ast.Constructor(self._name(name), fields)

    def member(self, name: Token, number: Token | None) -> tuple[ast.Name, int | None]:
        return self._name(name), None if number is None else self._integer(number)

    def relation_type(self, name: Token, *columns: ast.Column) -> ast.RelationType:
        return ast.RelationType(self._name(name), columns)

    def function_type(self, name: Token, *parts: Any) -> ast.FunctionType:
        return ast.FunctionType(self._name(name), parts[:-1], parts[-1])

    def column(self, adornment: Token | None, name: Token | None, type: ast.Name) -> ast.Column:
        return ast.Column(type, name and str(name), adornment and str(adornment))

    def constant(self, name: Token, type: ast.Name | None, value: ast.Term) -> ast.Constant:
        return ast.Constant(self._name(name), type, value)

    # Facts and rules

    def rule(self, tag: ast.Term | None, heads: tuple[ast.Atom, ...], body: ast.Term | None) -> ast.Rule:
        return ast.Rule(heads, body, tag)

    def disjunctive_rule(
        self, tag: ast.Term | None, alternatives: tuple[tuple[ast.Term | None, ast.Atom], ...], body: ast.Term | None
    ) -> ast.Rule:
        odds = tuple(chance for chance, _ in alternatives if chance)
        if odds and (bare := next((head for chance, head in alternatives if not chance), None)):
            hint = "Give a probability to every head of the rule, or to none."
            raise new_error(f"the head `{bare.relation}` has no probability", hint, bare.span)
        return ast.Rule(tuple(head for _, head in alternatives), body, tag, exclusive=True, odds=odds)

    def alternative(self, chance: ast.Term | None, head: ast.Atom) -> tuple[ast.Term | None, ast.Atom]:
        return chance, head

    def fact_set(self, name: Token, *elements: Any) -> ast.FactSet:
        return ast.FactSet(self._name(name), elements)

    def exclusive_set(self, name: Token, *elements: Any) -> ast.FactSet:
        return ast.FactSet(self._name(name), elements, exclusive=True)

    def element(self, tag: ast.Term | None, row: ast.Term) -> tuple[ast.Term | None, tuple[ast.Term, ...]]:
        return tag, _members(row)

    def aggregate_rule(self, name: Token, aggregate: ast.Aggregate) -> ast.AggregateRule:
        return ast.AggregateRule(self._name(name), aggregate)

    # Formulas

    def conjunction(self, *operands: ast.Term) -> ast.And:
        return ast.And(operands[0].span, operands=operands)

    formula = conjunction

    def disjunction(self, *operands: ast.Term) -> ast.Or:
        return ast.Or(operands[0].span, operands=operands)

    def implication(self, premise: ast.Term, conclusion: ast.Term) -> ast.Or:
        return self.disjunction(ast.Not(premise.span, operands=(premise,)), conclusion)

    def negation(self, keyword: Token, operand: ast.Term) -> ast.Term:
        if isinstance(operand, ast.Aggregate) and isinstance(truth := operand.results[0], ast.Literal):
            return replace(operand, results=(replace(truth, value=not truth.value),))
        return ast.Not(self._span(keyword), operands=(operand,))

    def assignment(self, results: ast.Term, aggregate: ast.Aggregate) -> ast.Aggregate:
        for result in _members(results) or (results,):
            if not isinstance(result, ast.Variable | ast.Wildcard):
                raise new_error("an aggregate's result must be a variable", "Compare values with `==`.", result.span)
        return replace(aggregate, results=_members(results))

    def quantified(self, name: Token, bang: Token | None, scope: dict[str, Any]) -> ast.Aggregate:
        """A bare `exists(...)` or `forall(...)` is an aggregate whose result must be `true`."""
        holds = ast.Literal(self._span(name), True, frozenset({Scalar.bool}))
        return replace(self.aggregate(name, bang, None, None, scope), results=(holds,))

    def in_range(self, variable: Token, low: ast.Term, dots: Token, high: ast.Term) -> ast.Atom:
        relation = "range" if dots == ".." else "range#inclusive"
        return ast.Atom(self._span(dots), relation, operands=(low, high, self.token(variable)))

    def case(self, variable: Token, pattern: ast.Atom) -> ast.Case:
        return ast.Case(self._span(variable), operands=(self.token(variable), pattern))

    def aggregate(self, name: Token, bang: Token | None, parameters: Any, keys: Any, scope: Any) -> ast.Aggregate:
        aggregator, *flags = re.findall(r"\w+", name)
        parameters = parameters or [(flag, True) for flag in flags]
        options: dict[str, Any] = {
            "keys": keys or (),
            "parameters": tuple(parameters),
            "ignores_tags": bang is not None,
        }
        return ast.Aggregate(self._span(name), aggregator, (), **scope, **options)

    def parameters(self, opening: Token, *rest: Any) -> tuple[Any, ...]:
        return rest[:-1]

    def parameter(self, key: Token | None, value: ast.Term) -> Any:
        if key is None:
            return (value.name, True) if isinstance(value, ast.Variable) else _plain_value(value)
        return str(key), _plain_value(value)

    def keys(self, *names: Token) -> tuple[ast.Term, ...]:
        return tuple(map(self.token, names))

    def scope(self, first: ast.Term, second: ast.Term | None, groups: Any, group_body: Any) -> dict[str, Any]:
        return {
            "bindings": _variables(first) if second else (),
            "body": second or first,
            "groups": _variables(groups) if groups else (),
            "group_body": group_body,
        }

    # Expressions

    def conditional(self, *operands: ast.Term) -> ast.Operation:
        return ast.Operation(operands[0].span, "if", operands=operands)

    def binary(self, left: ast.Term, operator: Token, right: ast.Term) -> ast.Operation:
        return ast.Operation(self._span(operator), str(operator), operands=(left, right))

    def prefix(self, operator: Token, operand: ast.Term) -> ast.Term:
        span = self._span(operator)
        if operator == "-" and isinstance(operand, ast.Literal) and operand.family <= NUMBER:
            return ast.Literal(replace(span, end=operand.span.end), -operand.value, operand.family)
        return ast.Operation(span, str(operator), operands=(operand,))

    def cast(self, operand: ast.Term, target: ast.Name) -> ast.Cast:
        return ast.Cast(target.span, target, operands=(operand,))

    def call(self, name: Token, operands: tuple[ast.Term, ...]) -> ast.Call:
        return ast.Call(self._span(name), str(name), operands=operands)

    def new(self, name: Token, operands: tuple[ast.Term, ...]) -> ast.New:
        return ast.New(self._span(name), str(name), operands=operands)

    def parenthesised(self, opening: Token, *operands: ast.Term) -> ast.Term:
        return operands[0] if len(operands) == 1 else ast.And(self._span(opening), operands=operands)

    def annotated(self, opening: Token, name: Token, type: ast.Name) -> ast.Variable:
        return ast.Variable(self._span(name), str(name), type)

    def atom(self, name: Token, operands: tuple[ast.Term, ...]) -> ast.Atom:
        span = self._span(name)
        relation, *types = re.findall(r"\w+", name)
        return ast.Atom(span, relation, tuple(ast.Name(span, type) for type in types), operands=operands)

    def token(self, token: Token) -> ast.Term:
        span = self._span(token)
        match token.type:
            case "NAME":
                return ast.Variable(span, str(token))
            case "WILDCARD":
                return ast.Wildcard(span)
            case "INTEGER":
                return ast.Literal(span, self._integer(token), NUMBER)
            case "FLOAT":
                return ast.Literal(span, float(token), FLOAT)
            case "STRING" if token[0] in _TIME_LITERALS:
                return self._time(token)
            case "STRING":
                return ast.Literal(span, self._text(token), frozenset({Scalar.String}))
            case "CHAR":
                return ast.Literal(span, self._text(token), frozenset({Scalar.char}))
        return ast.Literal(span, token == "true", frozenset({Scalar.bool}))

    def _integer(self, token: Token) -> int:
        if len(token) > _LONGEST_INTEGER:
            raise new_error("this number fits no type", "Write a smaller one.", self._span(token))
        return int(token)

    def _time(self, token: Token) -> ast.Literal:
        type, hint = _TIME_LITERALS[token[0]]
        try:
            return ast.Literal(self._span(token), coerce(token[2:-1], type), frozenset({type}))
        except Undefined:
            raise new_error(f"this is not a {type}", hint, self._span(token)) from None

    def _text(self, token: Token) -> str:
        if token[0] in _TIME_LITERALS:
            raise new_error("a plain string is needed here", f"Remove the `{token[0]}`.", self._span(token))
        quotes = 3 if token.startswith('"""') else 1
        body = token.removeprefix("s")[quotes:-quotes]
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), body)


def _members(term: ast.Term) -> tuple[ast.Term, ...]:
    """The members of a list in parentheses. Any other term is a list of one."""
    return term.operands if isinstance(term, ast.And) else (term,)


def _variables(term: ast.Term) -> tuple[ast.Variable, ...]:
    variables = []
    for member in _members(term):
        if not isinstance(member, ast.Variable):
            raise new_error("only variables may come before the `:`", "Write it as `count(x, y: body)`.", member.span)
        variables.append(member)
    return tuple(variables)


def _plain_value(term: ast.Term) -> Any:
    if not isinstance(term, ast.Literal):
        raise new_error("only a literal may stand here", "Write a number, a string, `true` or `false`.", term.span)
    return term.value
