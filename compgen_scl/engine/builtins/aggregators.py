"""What each aggregator takes and gives, and its answer on an ordinary set."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import NUMBER, Family, Scalar

Element = tuple[Row, Row]
"""In `max[k](v: ...)`, the keys `k` and the values `v`."""

KEYS, VALUES = "keys", "values"
_TOO_LARGE = 2**128


@dataclass(frozen=True)
class Aggregator:
    columns: tuple[Scalar | str, ...]
    """The columns of the result. Each entry is one column of a fixed type, or `KEYS`, or `VALUES`."""
    family: Family | None = None
    """If it takes exactly one value, that value's type."""
    compares_values: bool = False
    """Whether its result depends on which values are the smaller."""
    reads_tags: bool = False
    """Whether its rows depend on the tags of its elements, so that they are grounded anew at each step."""
    parameter: Any = None
    """What its `<...>` gives, or else the default. None if it takes nothing."""

    @property
    def keeps_values(self) -> bool:
        """Whether its last column is one of its elements' values, or is computed from them."""
        return self.columns[-1] == VALUES

    @property
    def if_empty(self) -> Any:
        """Its one result for a group that has no elements, or None if it has none."""
        return None


@dataclass(frozen=True, kw_only=True)
class Quantifier(Aggregator):
    if_any: bool

    @property
    def if_empty(self) -> Any:
        return not self.if_any


@dataclass(frozen=True, kw_only=True)
class Extreme(Aggregator):
    largest: bool
    compares_values: bool = True


@dataclass(frozen=True, kw_only=True)
class Fold(Aggregator):
    initial: int
    step: Callable[[Any, Row], Any]

    @property
    def if_empty(self) -> Any:
        return self.initial


class Sum(Fold):
    """A fold that adds its value, or 1 if it takes none."""


@dataclass(frozen=True, kw_only=True)
class Listing(Aggregator):
    """An aggregator that needs the whole set at once. `results` gets the sorted elements, and then the parameter."""

    results: Callable[[Sequence[Element], Any], list[Row]]

    @property
    def if_empty(self) -> Any:
        return next((value for (value,) in self.results([], self.parameter)), None)


class Combination(Listing):
    """An aggregator with a result for each way to pick one element of each key. With no keys, it needs all elements."""


def _multiply(product: float, values: Row) -> float:
    """An integer that no type can hold stops growing. A later 0 may still bring it back."""
    product *= values[0]
    return _TOO_LARGE if isinstance(product, int) and abs(product) > _TOO_LARGE else product


def weighted_mean(numbers: Sequence[float], weights: Sequence[float]) -> float:
    """The mean of finite numbers is finite, even where their sum overflows."""
    total = sum(map(operator.mul, numbers, weights))
    if math.isfinite(total):
        return float(total / sum(weights))
    if infinite := [number for number in numbers if math.isinf(number)]:
        return sum(infinite)
    shares = list(map(Fraction, weights))
    return float(sum(map(operator.mul, map(Fraction, numbers), shares)) / sum(shares))


def _average(elements: Sequence[Element], _: None) -> list[Row]:
    numbers = [values[0] for _, values in elements]
    if not numbers:
        return []
    if isinstance(numbers[0], float):
        return [(weighted_mean(numbers, [1] * len(numbers)),)]
    total = sum(numbers)
    return [(abs(total) // len(numbers) * int(math.copysign(1, total)),)]


def _string_join(elements: Sequence[Element], separator: str) -> list[Row]:
    return [(separator.join(values[0] for _, values in elements),)]


def _enumerate(elements: Sequence[Element], _: None) -> list[Row]:
    return [(position, *values) for position, (_, values) in enumerate(elements)]


def _ranked(elements: Sequence[Element], descending: bool) -> enumerate[Element]:
    return enumerate(sorted(elements, key=operator.itemgetter(1), reverse=descending))


def _sort(elements: Sequence[Element], descending: bool) -> list[Row]:
    return [(position, *keys, *values) for position, (keys, values) in _ranked(elements, descending)]


def _argsort(elements: Sequence[Element], descending: bool) -> list[Row]:
    return [(position, *keys) for position, (keys, _) in _ranked(elements, descending)]


AGGREGATORS: dict[str, Aggregator] = {
    "count": Sum((Scalar.usize,), initial=0, step=lambda count, _: count + 1),
    "sum": Sum((VALUES,), NUMBER, initial=0, step=lambda total, values: total + values[0]),
    "prod": Fold((VALUES,), NUMBER, initial=1, step=_multiply),
    "min": Extreme((KEYS, VALUES), largest=False),
    "max": Extreme((KEYS, VALUES), largest=True),
    "argmin": Extreme((KEYS,), largest=False),
    "argmax": Extreme((KEYS,), largest=True),
    "exists": Quantifier((Scalar.bool,), if_any=True),
    "forall": Quantifier((Scalar.bool,), if_any=False),  # Its elements are the counterexamples.
    "avg": Listing((VALUES,), NUMBER, results=_average),
    "string_join": Listing((VALUES,), frozenset({Scalar.String}), results=_string_join, parameter=""),
    "enumerate": Listing((Scalar.usize, VALUES), results=_enumerate),
    "sort": Listing((Scalar.usize, KEYS, VALUES), compares_values=True, results=_sort, parameter=False),
    "argsort": Listing((Scalar.usize, KEYS), compares_values=True, results=_argsort, parameter=False),
    "disjunct": Aggregator((KEYS, VALUES)),  # It is lowered to a rule.
}

STRING_JOIN_ALL = Combination((VALUES,), frozenset({Scalar.String}), results=_string_join, parameter="")
