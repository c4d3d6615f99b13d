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
    location: str
    rule: str
    """Its source. An aggregate, its body and the demand that a rule makes are listed apart from the rule."""
    rows: int
    """Those that it was the first to derive."""
    groundings: int
    """The instances of its body, or the elements of an aggregate."""
    visited: int
    """The rows that its joins went through."""
    seconds: float
    plan: str


@dataclass(frozen=True)
class Profile:
    """`print` shows a table."""

    rules: tuple[RuleProfile, ...]
    """Those that visited the most rows come first."""

    def __str__(self) -> str:
        table = [
            [
                f"{each.seconds * 1000:.1f}",
                *(f"{n:,}" for n in (each.visited, each.groundings, each.rows)),
                f"{each.location}: {each.rule}",
            ]
            for each in self.rules
        ]
        return "\n".join(columns(["ms", "visited", "groundings", "rows", "rule"], table)).strip() or "No rule ran."


def summarise(by_rule: StatisticsByRule) -> Profile:
    """The branches of a rule's `or` count as one rule."""
    sources = sources_of([each for each in by_rule if isinstance(each, Clause)])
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
            sum(each.rows for each in own),
            sum(each.instances for each in own),
            sum(each.visited for each in own),
            sum(each.seconds for each in own),
            "\n\n".join(plans[location, rule]),
        )
        for (location, rule), own in parts.items()
    ]
    return Profile(tuple(sorted(rules, key=lambda rule: (-rule.visited, -rule.groundings))))


def _purpose(clause: Clause) -> str | None:
    """What the clause is for, if the compiler made it."""
    relation = clause.head.relation
    if relation.endswith(("#elements", "#groups")):
        return f"the {'body' if relation.endswith('#elements') else '`where`'} of `{relation.partition('#')[0]}`"
    if relation.startswith(DEMAND):
        name = relation.removeprefix(DEMAND)
        if relation == PARSED:
            return "the parsing of entities"
        return f"the groups of `{name.partition('#')[0]}`" if "#" in name else f"the demand for `{name}`"
    return None
