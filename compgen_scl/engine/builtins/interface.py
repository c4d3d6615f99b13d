"""What the compiler knows of a foreign function or predicate."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compgen_scl.engine.builtins.call_record import CallRecord
from compgen_scl.engine.values.errors import ScallopError, Span, new_error, unknown
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.types import ANY, FLOAT, INTEGER, NUMBER, SIGNED, UNSIGNED, Family, Scalar

_FAMILIES: dict[Any, Family] = {"Any": ANY, "Number": NUMBER, "Integer": INTEGER, "Float": FLOAT}
_FAMILIES |= {"SignedInteger": SIGNED, "UnsignedInteger": UNSIGNED, None: ANY, any: ANY, int: INTEGER, float: FLOAT}


@dataclass(frozen=True, eq=False)
class GenericTypeParameter:
    """Stands for any one type of a family, which must be the same wherever it appears in a signature."""

    family: Family = ANY

    def __post_init__(self) -> None:
        """Upstream also takes a family by its name, or as `int`, `float` or `any`."""
        if not isinstance(self.family, frozenset):
            if self.family not in _FAMILIES:
                raise unknown("type family", self.family, (name for name in _FAMILIES if isinstance(name, str)))
            object.__setattr__(self, "family", _FAMILIES[self.family])


Type = Scalar | Family | GenericTypeParameter


def candidates_of(type: Type) -> Family:
    """The scalar types that it stands for."""
    return (
        type.family
        if isinstance(type, GenericTypeParameter)
        else type
        if isinstance(type, frozenset)
        else frozenset({type})
    )


class UnfitArguments(Exception):
    """Standard code was given values that it cannot work on. Its arguments are the problem and a hint."""

    def at(self, span: Span) -> ScallopError:
        problem, hint = self.args
        return new_error(problem, hint, span)


class ExclusiveTag(NamedTuple):
    """A predicate's facts with the same group exclude each other."""

    probability: Any
    group: int


@dataclass(frozen=True, eq=False)
class Foreign:
    name: str
    implementation: Callable[..., Any]
    parameters: tuple[Type, ...]
    record: CallRecord | None = field(default=None, kw_only=True)
    """None for standard code."""

    @property
    def is_neural(self) -> bool:
        """Whether its results may change from one step to the next. A call may show that they do."""
        return self.record is not None and self.record.is_neural

    @property
    def may_take_tensors(self) -> bool:
        """Whether any of its parameters can be a `Tensor`."""
        return any(Scalar.Tensor in candidates_of(type) for type in self.parameters)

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

    @property
    def result_types(self) -> tuple[Type, ...]:
        """The type of its result, as a tuple of one."""
        return (self.result,)


@dataclass(frozen=True, eq=False)
class ForeignPredicate(Foreign):
    """What `@foreign_predicate` makes of a generator. Given its parameters, it yields `(tag or None, outputs)`."""

    implementation: Callable[..., Iterable[tuple[Any, Row]]]
    outputs: tuple[Type, ...] = ()
    type_parameters: tuple[GenericTypeParameter, ...] = ()
    tagged: bool = False
    exclusive: int | None = None
    """If set, its facts that agree in this many leading columns are mutually exclusive."""
    on_tensors: Callable[[Sequence[Row]], Sequence[Any]] | None = None
    """For a test with no outputs, what is called instead on tensors: from the arguments of many calls to their tags."""

    @property
    def result_types(self) -> tuple[Type, ...]:
        """The types of its outputs."""
        return self.outputs
