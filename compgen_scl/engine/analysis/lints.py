"""Find what is legal but probably a mistake: a misspelt variable, and a rule that can never fire."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from compgen_scl.engine.analysis.components import components
from compgen_scl.engine.analysis.inline_facts import column_of
from compgen_scl.engine.analysis.pending_warnings import Suspicion
from compgen_scl.engine.analysis.program import Clause, InlineFact
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.printer import show, show_value
from compgen_scl.engine.values.errors import ScallopWarning, Span, nearest, warning
from compgen_scl.engine.values.types import INTEGER

_COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def misspelt_variables(rule: ast.Rule | ast.AggregateRule, constants: Collection[str]) -> Iterator[ScallopWarning]:
    parts = [rule.aggregate] if isinstance(rule, ast.AggregateRule) else [*rule.heads, rule.body, rule.tag, *rule.odds]
    terms = [term for part in parts if part for term in _all_terms(part)]
    variables = [term for term in terms if isinstance(term, ast.Variable) and term.name not in constants]
    uses = Counter(variable.name for variable in variables)
    reported: set[str] = set()
    for variable in reversed(variables):
        if uses[variable.name] > 1 or variable.name in reported or len(variable.name) < 3:
            continue
        # Two columns of one atom are named apart on purpose.
        siblings = {name for term in terms if _has_argument(term, variable) for name in term.variables()}
        others = (name for name in (*uses, *constants) if name not in siblings)
        if meant := next((name for name in others if _is_typo(variable.name, name)), None):
            reported.add(meant)
            hint = f"Did you mean `{meant}`? Write `_` if any value will do."
            yield warning(f"the variable `{variable.name}` is used only once", hint, variable.span)


def _all_terms(term: ast.Term) -> Iterator[ast.Term]:
    for inner in term.walk():
        yield inner
        if isinstance(inner, ast.Aggregate):
            for part in (*inner.results, *inner.keys, *inner.bindings, inner.body, *inner.groups, inner.group_body):
                yield from _all_terms(part) if part else ()


def _has_argument(term: ast.Term, variable: ast.Variable) -> bool:
    return isinstance(term, ast.Atom) and variable in term.operands


def _is_typo(written: str, meant: str) -> bool:
    """Whether two names differ by one typing error. Pairs such as `x1` and `x2`, or `lhs` and `rhs`, do not count."""
    if written == meant or abs(len(written) - len(meant)) > 1 or len(meant) < 3:
        return False
    if _stem(written) == _stem(meant):
        return False
    short, long = sorted((written.lower(), meant.lower()), key=len)
    start = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    if short == long:
        return True
    if len(short) < len(long):
        return start > 0 and short[start:] == long[start + 1 :]
    swapped = short[:start] + short[start : start + 2][::-1] + short[start + 2 :]
    return swapped == long or (len(short) > 4 and start > 0 and short[start + 1 :] == long[start + 1 :])


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    return re.sub(r"\d+|_[A-Za-z]$|(?<=[a-z])[A-Z]$", "", name)


@dataclass(frozen=True)
class _DeadCause:
    cause: str
    hint: str
    span: Span
    unless_passed: frozenset[str] = frozenset()
    """The relations whose facts, if Python passed any, could make the rule fire after all."""


def dead_rules(
    clauses: Sequence[Clause], facts: Mapping[str, Collection[InlineFact]], closed: Collection[str]
) -> Iterator[Suspicion]:
    """`closed` holds the relations that get no rows but from the program's own rules and facts."""
    rules: dict[str, list[Clause]] = defaultdict(list)
    for clause in clauses:
        rules[clause.head.relation].append(clause)
    columns = _KnownValues(rules, facts, closed)
    baseless = dict(_without_base_case(rules, {name for name in rules if name not in closed or facts.get(name)}))

    # A rule with `or` is dead only if all of its clauses are.
    flaws: dict[Span, list[_DeadCause | None]] = defaultdict(list)
    heads = {clause.head.span: clause.head.relation for clause in clauses if "#" not in clause.head.relation}
    for clause in clauses:
        if heads.get(clause.head.span) == clause.head.relation:
            flaw = _contradiction(clause) or _false_comparison(clause) or columns.mismatch(clause)
            flaws[clause.head.span].append(flaw or baseless.get(clause))
    for span, found in flaws.items():
        if found[0] and all(found):
            problem = f"this rule for `{heads[span]}` can never fire, because {found[0].cause}"
            inputs = frozenset(relation for flaw in found if flaw for relation in flaw.unless_passed)
            yield Suspicion(warning(problem, found[0].hint, found[0].span), inputs)


def _positive_atoms(clause: Clause) -> list[ast.Atom]:
    return [term for term in clause.body if isinstance(term, ast.Atom)]


def _are_same_value(left: ast.Term, right: ast.Term) -> bool:
    if isinstance(left, ast.Literal) and isinstance(right, ast.Literal):
        return bool(left.value == right.value)
    return isinstance(left, ast.Variable) and isinstance(right, ast.Variable) and left.name == right.name


def _contradiction(clause: Clause) -> _DeadCause | None:
    for negated in (term.operands[0] for term in clause.body if isinstance(term, ast.Not)):
        for atom in _positive_atoms(clause):
            if isinstance(negated, ast.Atom) and negated.relation == atom.relation and "#" not in atom.relation:
                pairs = zip(negated.operands, atom.operands, strict=True)
                if all(isinstance(left, ast.Wildcard) or _are_same_value(left, right) for left, right in pairs):
                    return _DeadCause(f"it also needs `{show(atom)}`", "Check the arguments of the two.", negated.span)
    return None


def _false_comparison(clause: Clause) -> _DeadCause | None:
    tests: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    for term in clause.body:
        if not isinstance(term, ast.Operation) or term.operator not in _COMPARISONS:
            continue
        operator, (left, right) = term.operator, term.operands
        if _are_same_value(left, right) and not _COMPARISONS[operator](0, 0):
            return _DeadCause("this compares a value with itself", "Check the names on each side.", term.span)
        if isinstance(left, ast.Literal):
            operator, left, right = _MIRRORED.get(operator, operator), right, left
        if isinstance(left, ast.Variable) and isinstance(right, ast.Literal):
            tests[left.name].append((operator, right.value))
            if not _satisfiable(tests[left.name], left.type in INTEGER):
                cause = f"no value of `{left.name}` passes all of its comparisons"
                return _DeadCause(cause, "Check their directions, or join them with `or`.", term.span)
    return None


def _satisfiable(tests: Sequence[tuple[str, Any]], is_integer: bool) -> bool:
    candidates = [value for operator, value in tests if operator == "=="]
    if not candidates and is_integer:
        candidates = [value + step for _, value in tests for step in (-1, 0, 1)]
    if candidates:
        return any(
            all(_COMPARISONS[operator](candidate, value) for operator, value in tests) for candidate in candidates
        )
    lower, upper = ([test for test in tests if test[0][0] == sign] for sign in "><")
    return all(low < high or (low == high and above + below == ">=<=") for above, low in lower for below, high in upper)


class _KnownValues:
    """The values that a column can hold, where the program spells them all out."""

    def __init__(
        self,
        rules: Mapping[str, Sequence[Clause]],
        facts: Mapping[str, Collection[InlineFact]],
        closed: Collection[str],
    ) -> None:
        self._rules, self._facts, self._closed = rules, facts, closed
        self._known: dict[tuple[str, int], set[Any] | None] = {}

    def _values(self, relation: str, column: int) -> set[Any] | None:
        if (relation, column) not in self._known:
            heads = [clause.head.operands[column] for clause in self._rules.get(relation, ())]
            values = [term.value for term in heads if isinstance(term, ast.Literal)]
            stated = column_of(self._facts.get(relation, ()), column)
            self._known[relation, column] = {*values, *stated} if len(values) == len(heads) else None
        return self._known[relation, column]

    def mismatch(self, clause: Clause) -> _DeadCause | None:
        for atom in _positive_atoms(clause):
            for column, term in enumerate(atom.operands if atom.relation in self._closed else ()):
                if not isinstance(term, ast.Literal):
                    continue
                values = self._values(atom.relation, column)
                if not values or term.value in values:
                    continue
                meant = nearest(term.value, values) if isinstance(term.value, str) else None
                # A rule is no mistake if it is idle only for today's facts, or is an unused part of a library.
                is_own = all(rule.head.span.source is term.span.source for rule in self._rules.get(atom.relation, ()))
                if meant or (is_own and not self._facts.get(atom.relation)):
                    cause = f"no fact or rule puts {show(term)} in this column of `{atom.relation}`"
                    hint = f"Did you mean {show_value(meant)}?" if meant else "Change the value, or add such a rule."
                    return _DeadCause(cause, hint, term.span, frozenset({atom.relation}))
        return None


def _without_base_case(
    rules: Mapping[str, Sequence[Clause]], nonempty: Collection[str]
) -> Iterator[tuple[Clause, _DeadCause]]:
    """The clauses of recursions that nothing starts."""

    def needs(relation: str) -> list[str]:
        return [
            atom.relation for clause in rules[relation] for atom in _positive_atoms(clause) if atom.relation in rules
        ]

    for members in components(rules, needs):
        empty = {relation for relation in members if relation not in nonempty}
        readers: dict[str, list[Clause]] = defaultdict(list)
        pending = [clause for relation in members for clause in rules[relation]]
        for clause in pending:
            for read in _positive_atoms(clause):
                readers[read.relation].append(clause)
        while pending:
            clause = pending.pop()
            if clause.head.relation in empty and empty.isdisjoint(atom.relation for atom in _positive_atoms(clause)):
                empty.remove(clause.head.relation)
                pending += readers[clause.head.relation]
        for clause in (clause for relation in members for clause in rules[relation]):
            if atom := next((atom for atom in _positive_atoms(clause) if atom.relation in empty), None):
                hint = f"Give `{atom.relation}` a fact, or a rule that does not depend on it."
                yield clause, _DeadCause("its recursion has no base case", hint, atom.span, frozenset(empty))
