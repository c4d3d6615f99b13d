"""What each rule cost while a program was grounded."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from compgen_scl._console import columns
from compgen_scl.engine.analysis.entities import PARSED
from compgen_scl.engine.analysis.program import DEMAND, Aggregation, Clause
from compgen_scl.engine.debugging.snapshot import line_of, sources_of
from compgen_scl.engine.grounding.rules import RuleStatistics, StatisticsByRule


@dataclass(frozen=True)
class RuleProfile:
    """What one rule cost. An aggregate, its body and the demand that a rule makes each get an entry of their own."""

    location: str
    """The file and line."""
    rule: str
    """The rule's source, or what this part of it is for."""
    rows: int
    """How many rows it was the first to derive."""
    groundings: int
    """How many ground instances its body has, or how many elements the aggregate has."""
    visited: int
    """How many rows its joins went through."""
    seconds: float
    """The time that grounding it took."""
    plan: str
    """The plans that it ran, with a step on each line."""


@dataclass(frozen=True)
class Profile:
    """What each rule cost while a program was grounded. `print` shows it as a table."""

    rules: tuple[RuleProfile, ...]
    """An entry for each rule, in order of the rows visited, most first."""

    def __str__(self) -> str:
        table = [
            [
                f"{rule.seconds * 1000:.1f}",
                *(f"{n:,}" for n in (rule.visited, rule.groundings, rule.rows)),
                f"{rule.location}: {rule.rule}",
            ]
            for rule in self.rules
        ]
        return "\n".join(columns(["ms", "visited", "groundings", "rows", "rule"], table)).strip() or "No rule ran."


def summarise(by_rule: StatisticsByRule) -> Profile:
    """Add up the grounder's statistics by rule. The branches of a rule's `or` count as one rule."""
    sources = sources_of([statement for statement in by_rule if isinstance(statement, Clause)])
    parts: dict[tuple[str, str], list[RuleStatistics]] = defaultdict(list)
    plans: dict[tuple[str, str], list[str]] = defaultdict(list)
    for statement, statistics in by_rule.items():
        if isinstance(statement, Aggregation):
            key = line_of(statement.span), f"`{statement.name}`"
            plans[key].append(f"aggregate {' for each of '.join(statement.sources())} into {statement.result}")
        else:
            key = line_of(statement.head.span), _purpose(statement) or sources[statement.head.span]
            plans[key] += map(str, statistics.plans)
        parts[key].append(statistics)
    rules = [
        RuleProfile(
            location,
            rule,
            sum(entry.rows for entry in entries),
            sum(entry.instances for entry in entries),
            sum(entry.visited for entry in entries),
            sum(entry.seconds for entry in entries),
            "\n\n".join(plans[location, rule]),
        )
        for (location, rule), entries in parts.items()
    ]
    return Profile(tuple(sorted(rules, key=lambda rule: (-rule.visited, -rule.groundings))))


def _purpose(clause: Clause) -> str | None:
    """Say what a clause that the compiler made is for. Give None for one of the user's."""
    relation = clause.head.relation
    if relation.endswith(("#elements", "#groups")):
        return f"the {'body' if relation.endswith('#elements') else '`where`'} of `{relation.partition('#')[0]}`"
    if relation.startswith(DEMAND):
        name = relation.removeprefix(DEMAND)
        if relation == PARSED:
            return "the parsing of entities"
        return f"the groups of `{name.partition('#')[0]}`" if "#" in name else f"the demand for `{name}`"
    return None
