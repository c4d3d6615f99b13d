"""The settings that every task has. Commands read this before they import torch."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from inspect import get_annotations
from itertools import takewhile
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from compgen_scl.errors import InputError

if TYPE_CHECKING:
    from compgen_scl.engine import Module
    from compgen_scl.reasoning.choice import Reasoning
    from compgen_scl.reasoning.substitute import Substitute

_REQUIREMENTS = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a finite number",
    "finite_number": "a finite number",
    "string_type": "text",
    "greater_than_equal": "at least {ge}",
    "less_than_equal": "at most {le}",
    "greater_than": "more than {gt}",
    "less_than": "less than {lt}",
}


class Settings(BaseModel):
    """Each field is a flag of `train` and `compare`, and is saved with the run.

    A task's subclass adds fields with pydantic's `Field`. To change a default alone, write `epochs: int = 20`.
    """

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())

    DATASETS: ClassVar[tuple[str, ...]] = ()
    """The values of `data` that are names and not paths."""
    PATHS: ClassVar[tuple[str, ...]] = ()
    """Text fields that may name a file or a folder. They are then treated as fields of type `Path` are."""
    SIZES: ClassVar[tuple[str, ...]] = ()
    """Fields that set the size of an example, and that the task also reads to build its logic for that size.

    `evaluate` rebuilds the task with a new value of one. It refuses other flags that change how the task predicts.
    """
    FORMERLY: ClassVar[Mapping[str, Any]] = {}
    """The values to assume for runs that were saved before a field existed, where its default would be wrong."""

    data: str | tuple[str, ...] = Field("", description="the name or path of the data")
    program: str | None = Field(None, description="a .scl file of your own, to run in place of the task's logic")
    engine: Literal["embedded", "scallopy"] = Field("embedded", description="what runs the Scallop programs")
    provenance: str = Field(
        "auto",
        description="a provenance's name, or your own semiring as package.module:Class or file.py:Class",
    )
    k: int = Field(3, ge=1, description="how many proofs a top-k provenance keeps; given alone, it means top-k")
    wmc_with_disjunctions: bool | None = Field(
        None, description="whether top-k counts exclusive facts as exclusive; unset, it does wherever their tags allow"
    )
    worlds: int = Field(4096, ge=1, le=2**24, description="how many worlds are drawn for each example, if any are")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="the seed of the weights and the order of the examples")
    epochs: int = Field(10, ge=1, description="passes over the training examples")
    batch_size: int = Field(32, ge=1, description="examples in a step")
    learning_rate: float = Field(1e-3, ge=0, description="Adam's first learning rate, which decays to zero")
    device: str = Field("cpu", description="a torch device, such as cpu, cuda or cuda:1")

    def __init__(self, **values: Any) -> None:
        fields = type(self).model_fields
        if "provenance" not in values and fields["provenance"].default == "auto":
            subclasses = takewhile(lambda kind: kind is not Settings, type(self).__mro__)
            own = {
                name: fields[name].default for kind in subclasses for name in get_annotations(kind) if name in fields
            }
            values["provenance"] = _auto_or_top_k(own | values)
        try:
            super().__init__(**{name: _converted(value, fields.get(name)) for name, value in values.items()})
        except ValidationError as error:
            raise InputError(_describe(error.errors()[0], fields)) from None
        if self.data == ():
            raise InputError("--data must be text, not an empty list")

    def __init_subclass__(cls, **options: Any) -> None:
        """Let a field that only gets a new default keep its description and bounds, which pydantic would drop."""
        super().__init_subclass__(**options)
        inherited = {name: field for base in cls.__bases__ for name, field in getattr(base, "model_fields", {}).items()}
        for name, default in list(vars(cls).items()):
            if name in inherited and not isinstance(default, FieldInfo):
                field = Field(default, description=inherited[name].description)
                field.metadata = list(inherited[name].metadata)
                setattr(cls, name, field)

    def __getstate__(self) -> dict[Any, Any]:
        return super().__getstate__() | {"__dict__": self._values()}  # Without the compiled `substitute`.

    @classmethod
    def from_saved(cls, values: Mapping[str, Any]) -> Self:
        """Rebuild the settings of a run, which may come from an earlier release."""
        if unknown := sorted(values.keys() - cls.model_fields.keys()):
            raise InputError(f"the task has no setting called {unknown[0]!r}; upgrade compgen-scl, or the task's code")
        return cls(**{"wmc_with_disjunctions": False, **cls.FORMERLY, **values})

    def replace(self, **changes: Any) -> Self:
        """Give a checked copy with some other values."""
        if "provenance" not in changes and self.provenance == "auto":
            changes["provenance"] = _auto_or_top_k(changes)
        return type(self)(**self._values() | changes)

    def with_reasoning(self, reasoning: Reasoning) -> Self:
        """Give a copy whose task reaches its engine another way, such as a benchmark's peer."""
        copy = self.replace()
        vars(copy)["reasoning"] = reasoning
        return copy

    def saved(self) -> dict[str, Any]:
        """Give the JSON values that `from_saved` takes."""
        return {name: _as_json(value) for name, value in self._values().items()}

    def portable(self) -> Self:
        """Give the same settings in a form that holds in any working directory."""
        names = tuple(
            str(Path(name).absolute()) if name and name not in self.DATASETS and Path(name).exists() else name
            for name in self.data_names
        )
        program = self.program and str(Path(self.program).absolute())
        paths = {name: path.absolute() for name, path in self.paths.items()}
        return self.replace(**paths | {"data": names if len(names) > 1 else names[0], "program": program})

    @property
    def data_names(self) -> tuple[str, ...]:
        """Each value of `--data`, once."""
        return (self.data,) if isinstance(self.data, str) else tuple(dict.fromkeys(self.data))

    def data_files(self, path: Path) -> list[Path]:
        """Give the files whose content tells whether the data at a `--data` path has changed."""
        return list(files_at(path).values())

    @property
    def paths(self) -> dict[str, Path]:
        """The user's files and folders, besides the data and the program, by the setting that names each."""
        values = self._values()
        named = [name for name, value in values.items() if isinstance(value, Path) or (name in self.PATHS and value)]
        return {name: Path(values[name]) for name in named if Path(values[name]).exists()}

    @property
    def logic(self) -> Mapping[str, tuple[str, ...]]:
        """The shipped programs that `--program` may replace, with the relations that the task reads from each."""
        return {}

    @cached_property
    def substitute(self) -> Substitute | None:
        """The user's program. It is read once, so that a run keeps the very text that it was trained with."""
        if self.program is None:
            return None
        if not self.logic:
            raise InputError("this task runs no shipped program to replace; leave out --program, and edit its own")
        from compgen_scl.reasoning.substitute import substitute

        return substitute(Path(self.program), self.logic)

    @cached_property
    def reasoning(self) -> Reasoning:
        """The engine, provenance and options with which these settings load a program."""
        from compgen_scl.reasoning.choice import Reasoning

        return Reasoning(self.engine, self.provenance, self.k, self.substitute, self.worlds, self.wmc_with_disjunctions)

    def load_program(self, file: str | Path, **options: Any) -> Module:
        """Give a `.scl` file as a `Module`, on the run's engine and with its provenance and k.

        This is `Task.load_program` for a part of a task that has only the settings. The path is taken as it is.
        """
        return self.reasoning.load(Path(file), **options)

    def _values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields}


def _auto_or_top_k(named: Mapping[str, Any]) -> str:
    """Choose the provenance if none is named: top-k if k is named or the engine is upstream's, which has no `auto`."""
    return "difftopkproofs" if "k" in named or named.get("engine") == "scallopy" else "auto"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def types_in(annotation: Any) -> list[Any]:
    """Flatten a field's type: `str | tuple[str, ...] | None` has `str` and `tuple`, and a `Literal` stays whole."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None or origin is Literal:
        return [] if annotation in (NoneType, ...) else [annotation]
    if origin is Annotated:
        return types_in(arguments[0])
    inner = [kind for argument in arguments for kind in types_in(argument)]
    return [*inner, origin] if origin in (tuple, list) else inner


def files_at(path: Path) -> dict[str, Path]:
    """Give a file, or the files in a folder that are not hidden, by their paths within it."""
    if path.is_file():
        return {".": path}
    named = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*")) if file.is_file()}
    return {name: file for name, file in named.items() if not name.startswith(".")}


def _converted(value: Any, field: FieldInfo | None) -> Any:
    """Turn JSON's lists and strings into a field's tuples and paths, which the strict checks require."""
    types = [] if field is None else types_in(field.annotation)
    if isinstance(value, list | tuple):
        return (list if list in types else tuple)(_converted(item, field) for item in value)
    if isinstance(value, str | Path):
        return Path(value) if Path in types else str(value)
    return value


def _as_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _describe(error: Mapping[str, Any], fields: Mapping[str, FieldInfo]) -> str:
    reason = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return reason
    name, kind = str(error["loc"][0]), error["type"]
    if kind == "extra_forbidden":
        return f"the task has no setting called {name!r}; its settings are {', '.join(fields)}"
    if kind == "missing":
        return f"the task needs {flag(name)}"
    if kind == "literal_error":
        choices = (choice for literal in types_in(fields[name].annotation) for choice in get_args(literal))
        return f"{flag(name)} must be one of {', '.join(map(str, choices))}, not {error['input']!r}"
    if kind in _REQUIREMENTS:
        bounds = {bound: str(value).removesuffix(".0") for bound, value in error.get("ctx", {}).items()}
        return f"{flag(name)} must be {_REQUIREMENTS[kind].format(**bounds)}, not {error['input']!r}"
    return f"{flag(name)} cannot be {error['input']!r}: {reason}"
