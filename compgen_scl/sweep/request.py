"""What the user asks of a sweep, checked. The command reads this before it imports torch."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import blamed, settings_class
from compgen_scl.tasks.settings import Settings, types_in

PROVENANCES = ("auto", "exact", "difftopkproofs", "diffaddmultprob", "diffmaxmultprob", "diffminmaxprob")
KS = (1, 3, 10)
SEEDS = 3
MOST_RUNS = 10_000

_VARIABLE_COMMON_SETTINGS = ("epochs", "batch_size", "worlds")


class Condition(NamedTuple):
    """One combination of values of the flags that were given several. A sweep with no such flag has one condition."""

    flags: dict[str, Any]
    settings: Settings


@dataclass(frozen=True, kw_only=True)
class Request:
    task: str
    conditions: tuple[Condition, ...]
    provenances: tuple[str, ...]
    ks: tuple[int, ...]
    learning_rates: tuple[float, ...]
    """Empty for the usual choice."""
    seed_count: int
    jobs: int
    cluster: str | None

    def __post_init__(self) -> None:
        for flag, count in {"--seeds": self.seed_count, "--jobs": self.jobs}.items():
            if type(count) is not int or count < 1:
                raise InputError(f"{flag} must be at least 1, not {count!r}")
        variants = len(self.conditions) * len(self.provenances) * len(self.ks)
        _check_size(variants * (len(self.learning_rates) + self.seed_count))
        self.conditions[0].settings.replace(seed=self.seeds[-1])  # This refuses a last seed that is too large.

    @property
    def seeds(self) -> tuple[int, ...]:
        first = self.conditions[0].settings.seed
        return tuple(range(first, first + self.seed_count))


def conditions(task: str, given: Mapping[str, Any]) -> tuple[Condition, ...]:
    """Give the task's settings for each combination of the given values."""
    kind = settings_class(task)
    variable = [name for name, field in kind.model_fields.items() if can_vary(name, field)]
    lists = {name: as_list(given[name]) for name in variable if _is_list(given.get(name))}
    lists = {name: values for name, values in lists.items() if values}  # `Settings` refuses an empty list.
    _check_size(math.prod(map(len, lists.values())))
    with blamed(task):
        # Each is built from the start, since one flag's value may change the defaults of others.
        found = [kind(**{**given, **dict(zip(lists, values, strict=True))}) for values in product(*lists.values())]
    distinct = {tuple(settings.saved()[name] for name in lists): settings for settings in found}
    varied = [name for name in lists if len({getattr(settings, name) for settings in found}) > 1]
    return tuple(
        Condition({name: settings.saved()[name] for name in varied}, settings) for settings in distinct.values()
    )


def can_vary(name: str, field: FieldInfo) -> bool:
    """Whether several values of a setting mean a condition for each. For a tuple's setting they are one value."""
    if name in Settings.model_fields and name not in _VARIABLE_COMMON_SETTINGS:
        return False
    return {tuple, list}.isdisjoint(types_in(field.annotation))


def as_list(given: Any) -> list[Any]:
    """An argument may be one value, several, or None for none."""
    return list(given) if _is_list(given) else [] if given is None else [given]


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | PathLike)


def _check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(f"this grid is over the limit of {MOST_RUNS:,} runs; give fewer --seeds or settings")
