"""Parse source text, and explain what stops it from parsing."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from compgen_scl.engine.jit.disk_cache import taking_turns
from compgen_scl.engine.syntax.builder import TreeBuilder, span_of
from compgen_scl.engine.syntax.tree import Item, Term
from compgen_scl.engine.values.errors import ScallopError, Source, Span, new_error, within_python_depth
from compgen_scl.engine.values.limits import Limits

_STARTS = ["program", "lone_rule", "lone_expression"]
_BOOKKEEPING = {*_STARTS, "rule", "head", "alternative", "arguments", "token", "scope", "assignment"}
_LONGEST_KEPT_RULE = 1000


def parse(source: Source, limits: Limits) -> list[Item]:
    return _parse(source, limits, "program")


def parse_rule(source: Source, limits: Limits) -> list[Item]:
    """Parse one rule without its `rel`. Rules that code writes have few shapes, and each of those is parsed once."""
    return _parse(source, limits, "lone_rule")


def parse_expression(source: Source, limits: Limits) -> Term:
    return _parse(source, limits, "lone_expression")


def concrete_tree(text: str) -> Tree[Token]:
    """Lark's tree of a program, for editing its text: each node has its extent. Raises Lark's own errors."""
    return _parser_with_extents().parse(text)


@cache
def _parser() -> Lark:
    """Its tables take a third of a second to make, so they are kept beside the bytecode if that can be written."""
    tables = Path(cache_from_source(__file__)).with_suffix(".lark")
    with taking_turns(tables.with_suffix(".lock")):
        return Lark.open("grammar.lark", __file__, parser="lalr", lexer="basic", start=_STARTS, cache=str(tables))


@cache
def _parser_with_extents() -> Lark:
    return Lark.open("grammar.lark", __file__, parser="lalr", lexer="basic", start="program", propagate_positions=True)


@within_python_depth()
def _parse(source: Source, limits: Limits, start: str) -> Any:
    if not isinstance(source.text, str):
        raise new_error(f"{source.text!r:.60} is not the text of a program", "Give a string.")
    if len(source.text) > limits.source:
        raise limits.exceeded("source", f"{source.name} is too long", advice="Load large tables from CSV")
    try:
        if start == "lone_rule" and len(source.text) <= _LONGEST_KEPT_RULE:
            tree, tokens = _tree_of_same_shape(source.text)
        else:
            tree, tokens = _parser().parse(source.text, start=start), {}
    except UnexpectedCharacters as error:
        raise _stray_character(source, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _unexpected_token(source, error) from None
    _check_nesting(tree, tokens, source, limits)
    return TreeBuilder(source, tokens).build(tree)


def _tree_of_same_shape(rule: str) -> tuple[Tree[Token], dict[int | None, Token]]:
    """Give the tree of a rule with tokens of the same kinds, and this rule's tokens by where that one's start."""
    tokens = list(_parser().parse_interactive(rule, "lone_rule").lexer_thread.lex(None))
    if not (kept := _kept_tree(tuple([token.type for token in tokens]))):
        kept.append((_parser().parse(rule, start="lone_rule"), [token.start_pos for token in tokens]))
    tree, starts = kept[0]
    return tree, dict(zip(starts, tokens, strict=True))


@lru_cache(maxsize=256)
def _kept_tree(shape: tuple[str, ...]) -> list[tuple[Tree[Token], list[int | None]]]:
    return []


def _stray_character(source: Source, position: int) -> ScallopError:
    character = source.text[position]
    if character in "\"'" or source.text.startswith("/*", position):
        problem, hint = "this is never closed", "Close the string, character or comment."
    else:
        problem, hint = f"unexpected character {character!r}", "Remove it, or start a comment with `//`."
    return new_error(problem, hint, Span(source, position, position + 1))


def _unexpected_token(source: Source, error: UnexpectedToken) -> ScallopError:
    accepted = error.accepts or error.expected
    if error.token.type == "$END":
        end = len(source.text.rstrip())
        problem, span = "the program ends too soon", Span(source, end, end + 1)
    else:
        problem, span = f"unexpected `{error.token[:40]}`", span_of(error.token, source)
    if "REL" in accepted:
        return new_error(problem, "Start each statement with `rel`, `type`, `const`, `query` or `import`.", span)
    if "INTEGER" in accepted and "NAME" in accepted:
        return new_error(problem, "Write a value, a variable or an atom here.", span)
    if "RPAR" in accepted or "RBRACE" in accepted:
        return new_error(problem, f"Is a `{')' if 'RPAR' in accepted else '}'}` or a `,` missing before it?", span)
    return new_error(problem, f"Expected {' or '.join(sorted(map(_describe, accepted))[:6])}.", span)


def _describe(terminal: str) -> str:
    if terminal == "$END":
        return "the end"
    pattern = _parser().get_terminal(terminal).pattern
    return f"`{pattern.value}`" if pattern.type == "str" else f"a {terminal.lower()}"


def _check_nesting(tree: Tree[Token], tokens: Mapping[int | None, Token], source: Source, limits: Limits) -> None:
    """Every later pass recurses on the tree, and relies on this bound."""
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > limits.nesting:
            token = next(
                child for part in node.iter_subtrees_topdown() for child in part.children if isinstance(child, Token)
            )
            span = span_of(tokens.get(token.start_pos, token), source)
            raise limits.exceeded("nesting", "this is nested too deeply", span, "Split the rule")
        pending += [
            (child, depth + (child.data not in _BOOKKEEPING)) for child in node.children if isinstance(child, Tree)
        ]
