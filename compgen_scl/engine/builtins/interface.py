"""What the compiler knows of a foreign function or predicate."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import ANY, Family, Scalar


@dataclass(frozen=True, eq=False)
class GenericTypeParameter:
    """Stands for any one type of a family, which must be the same wherever it appears in a signature."""

    family: Family = ANY


Type = Scalar | Family | GenericTypeParameter


@dataclass(frozen=True, eq=False)
class Foreign:
    name: str
    implementation: Callable[..., Any]
    parameters: tuple[Type, ...]

    def __call__(self, *arguments: Any) -> Any:
        return self.implementation(*arguments)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A decorator took the function's place in its module, so pickle would not find the function by name.
        place = getattr(self.implementation, "__module__", ""), getattr(self.implementation, "__name__", "")
        if _look_up(*place) is self:
            return _import, place
        return super().__reduce_ex__(protocol)


def _look_up(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def _import(module: str, name: str) -> Any:
    __import__(module)
    return _look_up(module, name)


@dataclass(frozen=True, eq=False)
class ForeignFunction(Foreign):
    """What `@foreign_function` makes of a function.

    A call that raises `ArithmeticError`, `ValueError` or `IndexError` has no value, and its derivation is dropped.
    """

    result: Type
    optional: tuple[Type, ...] = ()
    variadic: Type | None = None
    takes_text: bool = False
    """Whether its arguments are cast to strings first."""
    takes_types: bool = False
    """Whether the tuple of its arguments' types comes before them. The compiler supplies it."""
    selects: bool = False
    """Whether it gives one of its arguments, so that a lone argument is the result and no result needs checking."""


@dataclass(frozen=True, eq=False)
class ForeignPredicate(Foreign):
    """What `@foreign_predicate` makes of a generator. Given its parameters, it yields `(tag or None, outputs)`."""

    implementation: Callable[..., Iterable[tuple[Any, Row]]]
    outputs: tuple[Type, ...] = ()
    type_parameters: tuple[GenericTypeParameter, ...] = ()
    tagged: bool = False
    exclusive: int | None = None
    """If set, its facts that agree in this many leading columns are mutually exclusive."""
