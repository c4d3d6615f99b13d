"""The settings that every task has. Commands read this before they import torch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar, Union, get_args, get_origin, get_type_hints

from compgen_scl.errors import InputError

if TYPE_CHECKING:
    from compgen_scl.reasoning.reasoner import Reasoning
    from compgen_scl.reasoning.substitute import Substitute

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
    repeatable: bool
    """Its flag may be given more than once, which makes its value a tuple."""
    default: Any
    help: str
    minimum: float | None
    maximum: float | None
    formerly: Any

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def check(self, value: Any) -> None:
        if value is None and self.optional:
            return
        for each in value if self.repeatable and isinstance(value, tuple) and value else [value]:
            if requirement := self._unmet_requirement(each):
                raise InputError(f"{self.flag} must be {requirement}, not {each!r}")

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

    data: str | tuple[str, ...] = setting("", "the name or path of the data")
    program: str | None = setting(None, "a .scl file of your own, to run in place of the task's logic")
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
    def data_names(self) -> tuple[str, ...]:
        """Each value of `--data`, once."""
        return (self.data,) if isinstance(self.data, str) else tuple(dict.fromkeys(self.data))

    @property
    def logic(self) -> Mapping[str, tuple[str, ...]]:
        """The shipped programs that the task runs, with the relations that it reads from each."""
        return {}

    @cached_property
    def substitute(self) -> Substitute | None:
        """The user's program. It is read once, so that a run keeps the very text that it was trained with."""
        if self.program is None:
            return None
        if not self.logic:
            raise InputError("this task runs no Scallop program; leave out --program")
        from compgen_scl.reasoning.substitute import substitute

        return substitute(Path(self.program), self.logic)

    @property
    def reasoning(self) -> Reasoning:
        from compgen_scl.training.timing import TimedReasoning

        return TimedReasoning(self.engine, self.provenance, self.k, self.substitute)

    def portable(self) -> Self:
        """Give the same settings in a form that holds in any working directory."""
        names = tuple(
            str(Path(name).absolute()) if name and name not in self.DATASETS and Path(name).exists() else name
            for name in self.data_names
        )
        program = self.program and str(Path(self.program).absolute())
        return replace(self, data=names if len(names) > 1 else names[0], program=program)

    @classmethod
    def options(cls) -> Iterator[Option]:
        hints = get_type_hints(cls)
        for declared in fields(cls):
            hint = hints[declared.name]
            forms = set(get_args(hint)) if get_origin(hint) in (Union, UnionType) else {hint}
            tuples = {form for form in forms if get_origin(form) is tuple}
            (hint,) = forms - tuples - {NoneType}
            choices = get_args(hint) if get_origin(hint) is Literal else ()
            kind = type(choices[0]) if choices else hint
            metadata = cls._metadata(declared.name)
            yield Option(declared.name, kind, choices, NoneType in forms, bool(tuples), declared.default, **metadata)

    @classmethod
    def from_saved(cls, values: Mapping[str, Any]) -> Self:
        """Rebuild the settings of a run, which may come from an earlier release."""
        options = {option.name: option for option in cls.options()}
        if unknown := sorted(set(values) - set(options)):
            raise InputError(f"this release has no setting called {unknown[0]!r}; upgrade compgen-scl")
        former = {name: option.formerly for name, option in options.items() if option.formerly is not MISSING}
        saved: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in values.items()}
        return cls(**former | saved)

    @classmethod
    def _metadata(cls, name: str) -> Mapping[str, Any]:
        for base in cls.__mro__:
            declared = getattr(base, "__dataclass_fields__", {}).get(name)
            if declared is not None and declared.metadata:
                return declared.metadata
        raise TypeError(f"declare {cls.__name__}.{name} with setting()")
