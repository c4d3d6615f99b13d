"""Arithmetic in a tag is on real numbers, so that `1/4::` is a quarter and `1/n::` works for an integer `n`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from compgen_scl.engine.analysis.program import Aggregation, Clause
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.errors import ScallopError, Span, new_error
from compgen_scl.engine.values.types import FLOAT, NUMBER, Scalar

_ARITHMETIC = {"+", "-", "*", "/", "%"}
_REAL_FUNCTIONS = {"abs", "sign", "floor", "ceil", "min", "max", "pow", "powf", "exp", "exp2", "log", "log2"}
_LARGEST_TOTAL = 1.02
"""Odds such as 0.34, 0.34 and 0.33 were rounded, and are let through."""


class ToReal(ast.Cast):
    """A number of any type, as a tag's arithmetic takes it. Unlike `as f64`, it takes no string."""


def on_reals(tag: ast.Term, own_functions: Collection[str]) -> ast.Term:
    """The tag, with its arithmetic done in f64. `own_functions` names the user's, which keep their own types."""

    def is_arithmetic(term: ast.Term) -> bool:
        if isinstance(term, ast.Call):
            return term.function in _REAL_FUNCTIONS and term.function not in own_functions
        return isinstance(term, ast.Operation) and (term.operator in _ARITHMETIC or term.operator == "if")

    def real(term: ast.Term) -> ast.Term:
        if isinstance(term, ast.Literal) and term.family <= NUMBER:
            return replace(term, type=Scalar.f64, family=FLOAT)
        if isinstance(term, ast.Operation) and term.operator == "if":
            return term.over(term.operands[0], *map(real, term.operands[1:]))
        if is_arithmetic(term):
            if isinstance(term, ast.Call) and term.function == "pow":
                term = replace(term, function="powf")
            return term.over(*map(real, term.operands))
        if isinstance(term, ast.Cast) and term.type in FLOAT and is_arithmetic(term.operands[0]):
            term = term.over(real(term.operands[0]))
        return ToReal(term.span, ast.Name(term.span, "f64"), operands=(term,), type=Scalar.f64)

    return real(tag)


def divisions_behind_tags(
    clauses: Sequence[Clause], aggregations: Sequence[Aggregation]
) -> Iterator[tuple[Clause, ast.Operation]]:
    """Yield the divisions whose results reach a tag through a variable, as in `p::hit() = p == 1/4`.

    The search goes back from each tag, through equations and the columns of atoms to the heads that fill them. It
    stops at a cast, which says that the type was meant.
    """
    rules: dict[str, list[Clause]] = defaultdict(list)
    for clause in clauses:
        rules[clause.head.relation].append(clause)
    aggregated = {aggregation.result: aggregation for aggregation in aggregations}

    def fillers(atom: ast.Atom, column: int) -> Iterator[tuple[Clause, ast.Term]]:
        aggregation = aggregated.get(atom.relation)
        if aggregation and aggregation.aggregator.keeps_values and column == len(atom.operands) - 1:
            yield from ((rule, term) for rule in rules[aggregation.elements] for term in rule.head.operands[-1:])
        yield from ((rule, rule.head.operands[column]) for rule in rules[atom.relation])

    def sources(clause: Clause, name: str) -> Iterator[tuple[Clause, ast.Term]]:
        for condition in clause.body:
            for place, operand in enumerate(condition.operands):
                if isinstance(operand, ast.Variable) and operand.name == name:
                    if isinstance(condition, ast.Atom):
                        yield from fillers(condition, place)
                    elif isinstance(condition, ast.Operation) and condition.operator == "==":
                        yield clause, condition.operands[1 - place]

    pending = [(clause, term) for clause in clauses if clause.tag for term in _tag_inputs(clause.tag)]
    followed: set[tuple[Clause, str]] = set()
    while pending:
        clause, term = pending.pop()
        match term:
            case ast.Variable() if (clause, term.name) not in followed:
                followed.add((clause, term.name))
                pending += sources(clause, term.name)
            case ast.Operation(operator="if"):
                pending += [(clause, branch) for branch in term.operands[1:]]
            case ast.Operation() | ast.Call(function="abs" | "min" | "max"):
                pending += [(clause, operand) for operand in term.operands]
        if isinstance(term, ast.Operation) and term.operator == "/":
            yield clause, term


def _tag_inputs(tag: ast.Term) -> Iterator[ast.Term]:
    return (term.operands[0] for term in tag.walk() if isinstance(term, ToReal))


def check_odds(total: float, span: Span) -> None:
    """`total` is that of the probabilities of some exclusive heads of one rule."""
    if total > _LARGEST_TOTAL:
        problem = f"these heads exclude each other, but their probabilities add up to {total:.3g}"
        raise new_error(problem, "Make them add up to at most 1, or give each a rule of its own.", span)


def rounded_tag(division: ast.Operation) -> ScallopError:
    hint = "Divide floats, as in `(a as f64) / (b as f64)`, or divide in the tag itself. If the rounding is meant, "
    hint += "cast the tag's variable: `(p as f64)::`."
    return new_error("this division of integers is rounded, and its result is used in a tag", hint, division.span)
