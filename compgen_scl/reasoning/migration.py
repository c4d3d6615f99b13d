"""Rewrite a program that a run kept in format 1, so that it means today what it meant when the run was trained.

Each step edits the text, and the run's folder is left as it is.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from lark import Token, Tree, UnexpectedInput

from compgen_scl.engine.analysis.declarations import Declarations
from compgen_scl.engine.analysis.scopes import local_names, mentioned
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.builder import loose_among_commas
from compgen_scl.engine.syntax.parser import concrete_tree, parse
from compgen_scl.engine.values.errors import Source
from compgen_scl.engine.values.limits import Limits

Edit = tuple[int, int, str]
"""Where a piece of the text starts and ends, and what takes its place."""


def migrated(source: Source) -> str:
    """A text that is no program comes back as it is, for the parser to say why."""
    text = source.text
    if len(text) > Limits().source:
        return text
    try:
        text = _edited(text, _parentheses_beside_commas(text))
    except UnexpectedInput:
        return text
    for step in (_relation_names, _private_variables):
        text = _edited(text, step(parse(Source(source.name, text), Limits()), text))
    return _edited(text, _separate_tagged_rules(text))


def _edited(text: str, edits: Iterable[Edit]) -> str:
    pieces: list[str] = []
    copied = 0
    for start, end, new in sorted(edits):
        pieces += text[copied:start], new
        copied = end
    return "".join(pieces) + text[copied:]


def _nodes(node: Any) -> Iterator[ast.Node]:
    if isinstance(node, ast.Node):
        yield node
    for part in vars(node).values() if isinstance(node, ast.Node) else node if isinstance(node, tuple | list) else ():
        yield from _nodes(part)


def _unused(name: str, text: str) -> str:
    while re.search(rf"\b{name}\b", text):
        name += "_"
    return name


def _parentheses_beside_commas(text: str) -> Iterator[Edit]:
    """A comma bound more loosely than `or` and `implies`."""
    for node in concrete_tree(text).iter_subtrees():
        for formula in loose_among_commas(node):
            yield formula.meta.start_pos, formula.meta.start_pos, "("
            yield formula.meta.end_pos, formula.meta.end_pos, ")"


def _relation_names(items: list[ast.Item], text: str) -> Iterator[Edit]:
    """The task gave `mentions` as `names`. And of two declarations with one name, the later got a suffix."""
    declared = [(item.name.text, len(item.columns)) for item in items if isinstance(item, ast.RelationType)]
    first = dict(reversed(declared))
    new_names = {(name, count): _unused(f"{name}_{count}", text) for name, count in declared if count != first[name]}
    uses = [use for node in _nodes(items) if (use := _use_of_relation(node))]
    counts = {name.text: count for name, count in reversed(uses) if count is not None}
    if "asks_about" in counts and any((name.text, count) == ("names", 3) for name, count in uses):
        new_names["names", 3] = "mentions"
        new_names["mentions", counts.get("mentions", 0)] = _unused("mentions", text)
    for name, count in uses:
        if new := new_names.get((name.text, counts.get(name.text, 0) if count is None else count)):
            yield name.span.start, name.span.end, new


def _use_of_relation(node: ast.Node) -> tuple[ast.Name, int | None] | None:
    """The relation that a node names, and its number of columns if the node shows that."""
    match node:
        case ast.Atom():
            return ast.Name(node.span, node.relation), len(node.operands)
        case ast.RelationType():
            return node.name, len(node.columns)
        case ast.FactSet():
            return node.name, len(node.elements[0][1]) if node.elements else None
        case ast.AggregateRule() | ast.Query(atom=None):
            return node.name, None
    return None


def _private_variables(items: list[ast.Item], text: str) -> Iterator[Edit]:
    """An aggregate shared only the head's variables, and those that link it to its `where`. The rest get new names."""
    constants = Declarations([item for item in items if not isinstance(item, ast.RelationType)]).constants

    def edits(formula: ast.Term, in_head: Collection[str], new_names: Mapping[str, str]) -> Iterator[Edit]:
        for term in formula.walk():
            if isinstance(term, ast.Variable) and term.name in new_names:
                yield term.span.start, term.span.end, new_names[term.name]
            if not isinstance(term, ast.Aggregate):
                continue
            for result in term.results:
                yield from edits(result, in_head, new_names)
            where = [*term.groups, *([term.group_body] if term.group_body else [])]
            inside, listed = ({v.name for part in parts for v in mentioned(part)} for parts in ([term.body], where))
            private = (inside ^ listed) - {*in_head, *constants, *local_names(term)}
            inner = {**new_names, **{name: _unused(f"{name}_{term.span.start}", text) for name in private}}
            for part in (*term.keys, *term.bindings, term.body, *where):
                yield from edits(part, ((inside | listed) - private) | local_names(term), inner)

    for item in items:
        if isinstance(item, ast.Rule) and item.body:
            yield from edits(item.body, {name for term in (*item.heads, item.tag) if term for name in term.names}, {})
        elif isinstance(item, ast.AggregateRule):
            yield from edits(item.aggregate, {group.name for group in item.aggregate.groups}, {})


def _separate_tagged_rules(text: str) -> Iterator[Edit]:
    """Each head and each branch of a tagged rule drew its own facts, and a tag had the arithmetic of any expression."""

    def source(node: Any) -> str:
        return text[node.meta.start_pos : node.meta.end_pos]

    def branches(node: Any, negated: bool) -> list[list[str]]:
        operands = [child for child in node.children if isinstance(child, Tree)]
        if node.data == "negation" and operands[0].data != "quantified":
            return branches(operands[0], not negated)
        if node.data not in ("formula", "parenthesised", "conjunction", "disjunction", "implication"):
            return [[f"{'not ' * negated}({source(node)})"]]
        is_conjunction = (node.data not in ("disjunction", "implication")) != negated
        found: list[list[str]] = [[]] if is_conjunction else []
        for place, operand in enumerate(operands):
            others = branches(operand, negated != (node.data == "implication" and place == 0))
            if len(found) * len(others) * len(source(node)) > Limits().source:
                raise Limits().exceeded("source", "a tagged rule of this run's program has too many alternatives")
            found = [one + other for one in found for other in others] if is_conjunction else found + others
        return found

    variable = _unused("tag", text)
    for rule in concrete_tree(text).find_pred(lambda node: node.data in ("rule", "disjunctive_rule")):
        tag, head, body = rule.children
        if not isinstance(tag, Tree) or not isinstance(head, Tree):
            continue
        heads = list(map(source, head.children if rule.data == "rule" else [head]))
        bodies, written = branches(body, negated=False) if body else [[]], source(tag)
        has_names = any(tag.scan_values(lambda token: isinstance(token, Token) and token.type == "NAME"))
        if "/" in written or (body and has_names):
            bodies, written = [[*each, f"{variable} == ({written})"] for each in bodies], f"({variable} as f64)"
        rules = [f"{written}::{one}{' = ' * bool(each)}{' and '.join(each)}" for one in heads for each in bodies]
        yield rule.meta.start_pos, rule.meta.end_pos, " rel ".join(rules)
