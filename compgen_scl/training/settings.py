"""The settings that every task has. Commands read this before they import torch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar, Union, get_args, get_origin, get_type_hints

from compgen_scl.errors import InputError

if TYPE_CHECKING:
    from compgen_scl.reasoning.reasoner import Reasoning

Value = TypeVar("Value")

_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}


def setting(
    default: Value,
    help: str,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    formerly: Any = MISSING,
) -> Value:
    """Declare a field of a `Settings` class, and with it a flag of `train`.

    `formerly` is the value for runs saved before the field existed, where that is not the default.
    """
    return field(default=default, metadata={"help": help, "minimum": minimum, "maximum": maximum, "formerly": formerly})


@dataclass(frozen=True)
class Option:
    """One field of a `Settings` class, as flags and run folders need it."""

    name: str
    kind: type
    choices: tuple[Any, ...]
    optional: bool
    default: Any
    help: str
    minimum: float | None
    maximum: float | None
    formerly: Any

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def check(self, value: Any) -> None:
        requirement = None if value is None and self.optional else self._unmet_requirement(value)
        if requirement:
            raise InputError(f"{self.flag} must be {requirement}, not {value!r}")

    def _unmet_requirement(self, value: Any) -> str | None:
        if self.choices:
            return None if value in self.choices else "one of " + ", ".join(map(str, self.choices))
        fits = type(value) is self.kind or (self.kind is float and type(value) is int)
        if not fits or (isinstance(value, float) and not math.isfinite(value)):
            return _KIND_NAMES[self.kind]
        if self.minimum is not None and value < self.minimum:
            return f"at least {self.minimum}"
        if self.maximum is not None and value > self.maximum:
            return f"at most {self.maximum}"
        return None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A task's subclass adds fields with `setting`, and changes a default by plain assignment."""

    DATASETS: ClassVar[tuple[str, ...]] = ()
    """The values of `data` that are names and not paths."""

    data: str = setting("", "the name or path of the data")
    engine: Literal["embedded", "scallopy"] = setting("embedded", "what runs the Scallop programs")
    provenance: str = setting(
        "difftopkproofs", "a provenance's name, or your own semiring as package.module:Class or file.py:Class"
    )
    k: int = setting(3, "how many proofs a top-k provenance keeps", minimum=1)
    seed: int = setting(0, "the seed of the weights and the order of the examples", minimum=0, maximum=2**32 - 1)
    epochs: int = setting(10, "passes over the training examples", minimum=1)
    batch_size: int = setting(32, "examples in a step", minimum=1)
    learning_rate: float = setting(1e-3, "Adam's first learning rate, which decays to zero", minimum=0)
    device: str = setting("cpu", "a torch device, such as cpu, cuda or cuda:1")

    def __post_init__(self) -> None:
        for option in self.options():
            option.check(getattr(self, option.name))

    @property
    def reasoning(self) -> Reasoning:
        from compgen_scl.training.timing import TimedReasoning

        return TimedReasoning(self.engine, self.provenance, self.k)

    def portable(self) -> Self:
        """Give the same settings in a form that holds in any working directory."""
        if self.data and self.data not in self.DATASETS and Path(self.data).exists():
            return replace(self, data=str(Path(self.data).absolute()))
        return self

    @classmethod
    def options(cls) -> Iterator[Option]:
        hints = get_type_hints(cls)
        for declared in fields(cls):
            hint = hints[declared.name]
            optional = get_origin(hint) in (Union, UnionType)
            if optional:
                (hint,) = set(get_args(hint)) - {NoneType}
            choices = get_args(hint) if get_origin(hint) is Literal else ()
            kind = type(choices[0]) if choices else hint
            yield Option(declared.name, kind, choices, optional, declared.default, **cls._metadata(declared.name))

    @classmethod
    def from_saved(cls, values: Mapping[str, Any]) -> Self:
        """Rebuild the settings of a run, which may come from an earlier release."""
        options = {option.name: option for option in cls.options()}
        if unknown := sorted(set(values) - set(options)):
            raise InputError(f"this release has no setting called {unknown[0]!r}; upgrade compgen-scl")
        former = {name: option.formerly for name, option in options.items() if option.formerly is not MISSING}
        return cls(**former | dict(values))

    @classmethod
    def _metadata(cls, name: str) -> Mapping[str, Any]:
        for base in cls.__mro__:
            declared = getattr(base, "__dataclass_fields__", {}).get(name)
            if declared is not None and declared.metadata:
                return declared.metadata
        raise TypeError(f"declare {cls.__name__}.{name} with setting()")
