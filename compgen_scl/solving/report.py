"""Solutions and judgements, as text for a person and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import Any

from compgen_scl.solving.results import Judgement, Solution

_NONE = "-"


def number(value: float) -> str:
    """Write an amount without an exponent or trailing zeros."""
    return f"{Decimal(repr(value)).normalize():f}"


def as_json(result: Any) -> Any:
    if isinstance(result, tuple):
        return [as_json(each) for each in result]
    if not is_dataclass(result):
        return result
    values = {field.name: as_json(getattr(result, field.name)) for field in fields(result) if field.repr}
    return values | ({"doubtful": result.doubtful} if isinstance(result, Solution | Judgement) else {})


def describe_solution(solution: Solution) -> Iterator[str]:
    yield f"Answer: {number(solution.answer)}{_sureness(solution)}"
    if solution.equation:
        yield f"Equation: {solution.equation}"
    if solution.asks:
        yield f"Asks for: {solution.asks}"
    if other := solution.runner_up:
        yield f"Runner-up: {other.equation or number(other.answer)} (probability {other.probability:.2f})"
    yield from _doubts(solution)
    yield from _table(
        ("Quantity", "Role", "Container", "Entity", "Clause"),
        [(number(q.value), q.role, q.container or _NONE, q.entity or _NONE, q.clause) for q in solution.quantities],
    )


def describe_judgement(judgement: Judgement) -> Iterator[str]:
    yield f"Verdict: {'positive' if judgement.positive else 'negative'}{_sureness(judgement)}"
    if judgement.deciding_pair:
        yield "Deciding pair: objects {} and {}".format(*judgement.deciding_pair)
    yield from _doubts(judgement)
    objects = enumerate(zip(judgement.boxes, judgement.triangles, strict=True))
    yield from _table(
        ("Object", "Left", "Top", "Right", "Bottom", "P(triangle)"),
        [(str(position), *map(str, box), f"{triangle:.2f}") for position, (box, triangle) in objects],
    )


def _sureness(result: Solution | Judgement) -> str:
    return f" (probability {result.probability:.2f}{', doubtful' if result.doubtful else ''})"


def _doubts(result: Solution | Judgement) -> Iterator[str]:
    return (f"Doubt: {doubt}" for doubt in result.doubts)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    yield ""
    for row in headings, *rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
