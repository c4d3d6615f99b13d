"""Foreign functions and predicates written in Python."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from compgen_scl.engine.builtins.interface import ForeignFunction, ForeignPredicate, GenericTypeParameter, Type
from compgen_scl.engine.values.errors import ScallopWarning, new_error
from compgen_scl.engine.values.facts import Row, as_row
from compgen_scl.engine.values.types import Undefined, to_scalar

_Tag = TypeVar("_Tag")
_Outputs = TypeVar("_Outputs")

Facts = Generator[tuple[_Tag, _Outputs], None, None]
"""`Facts[tag type, tuple[output types]]` annotates what a foreign predicate yields."""


class _Guarded:
    """A user's function. When it raises, the derivation is dropped, as upstream drops it."""

    def __init__(self, function: Callable[..., Any], suppress_warning: bool) -> None:
        self.function, self.suppress_warning = function, suppress_warning
        self.__module__, self.__name__ = function.__module__, function.__name__

    def report(self, error: Exception) -> None:
        if not self.suppress_warning:
            warnings.warn(f"`{self.__name__}` raised {error!r}, so a derivation was dropped", ScallopWarning, 1)

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except Exception as error:
            self.report(error)
            raise Undefined from error


class _GuardedGenerator(_Guarded):
    def __call__(self, *arguments: Any) -> Iterator[tuple[Any, Row]]:
        try:
            yield from map(self.split, self.function(*arguments))
        except Exception as error:
            self.report(error)

    def split(self, yielded: Any) -> tuple[Any, Row]:
        tag, outputs = yielded
        return tag, as_row(outputs)


class _GuardedUntaggedGenerator(_GuardedGenerator):
    def split(self, yielded: Any) -> tuple[Any, Row]:
        """With no tag type, the outputs may come bare. No output is None or a tuple, so that is never ambiguous."""
        row = as_row(yielded)
        return super().split(row) if len(row) == 2 and (row[0] is None or isinstance(row[1], tuple)) else (None, row)


@dataclass(frozen=True)
class _Annotations:
    function: Callable[..., Any]

    @property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, eval_str=True)

    def types(self, given: Sequence[Any] | None, chosen: Callable[[inspect.Parameter], bool]) -> tuple[Type, ...]:
        if given is None:
            given = [parameter.annotation for parameter in self.signature.parameters.values() if chosen(parameter)]
        return tuple(map(self.type, given))

    def type(self, annotation: Any) -> Type:
        if isinstance(annotation, frozenset | GenericTypeParameter):
            return annotation
        alternatives = get_args(annotation)
        if len(alternatives) == 2 and type(None) in alternatives:
            return self.type(alternatives[alternatives[0] is type(None)])
        if scalar := to_scalar(annotation):
            return scalar
        problem = "lacks a type annotation" if annotation is inspect.Signature.empty else f"has the type {annotation}"
        hint = "Annotate its parameters and result with int, float, str, bool or a Scallop type such as i64."
        raise new_error(f"`{self.function.__name__}` {problem}", hint)


def _is_variadic(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.VAR_POSITIONAL


def _is_optional(parameter: inspect.Parameter) -> bool:
    return parameter.default is not parameter.empty


def _is_required(parameter: inspect.Parameter) -> bool:
    return not _is_variadic(parameter) and not _is_optional(parameter)


def foreign_function(
    function: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    arg_types: Sequence[Any] | None = None,
    opt_arg_types: Sequence[Any] | None = None,
    var_arg_type: Any = None,
    ret_type: Any = None,
    suppress_warning: bool = False,
) -> Any:
    """Make a pure Python function callable as `$name(...)`. Types that are not given come from its annotations."""

    def decorate(function: Callable[..., Any]) -> ForeignFunction:
        annotations = _Annotations(function)
        variadic = annotations.types(var_arg_type and [var_arg_type], _is_variadic)
        return ForeignFunction(
            name or function.__name__,
            _Guarded(function, suppress_warning),
            annotations.types(arg_types, _is_required),
            annotations.type(ret_type or annotations.signature.return_annotation),
            annotations.types(opt_arg_types, _is_optional),
            variadic[0] if variadic else None,
        )

    return decorate if function is None else decorate(function)


def foreign_predicate(
    function: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    type_params: Sequence[Any] = (),
    input_arg_types: Sequence[Any] | None = None,
    output_arg_types: Sequence[Any] | None = None,
    tag_type: Any = None,
    suppress_warning: bool = False,
) -> Any:
    """Make a pure Python generator of `(tag, outputs)` a relation whose leading columns are its parameters."""

    def decorate(function: Callable[..., Any]) -> ForeignPredicate:
        annotations = _Annotations(function)
        outputs, tagged = output_arg_types, tag_type is not None
        if outputs is None:
            yielded = get_args(annotations.signature.return_annotation)
            if not yielded or len(get_args(yielded[0])) != 2:
                hint = "Annotate it `-> Facts[float, tuple[int, str]]`, or give `output_arg_types`."
                raise new_error(f"`{function.__name__}` does not say what it yields", hint)
            tag, row = get_args(yielded[0])
            outputs = [row] if to_scalar(row) or isinstance(row, GenericTypeParameter) else get_args(row)
            tagged |= tag not in (None, type(None))
        return ForeignPredicate(
            name or function.__name__,
            (_GuardedGenerator if tagged else _GuardedUntaggedGenerator)(function, suppress_warning),
            annotations.types(input_arg_types, _is_required),
            annotations.types(outputs, _is_required),
            tuple(_generic(annotations.type(parameter)) for parameter in type_params),
            tagged=tagged or output_arg_types is not None,
        )

    return decorate if function is None else decorate(function)


def _generic(type: Type) -> GenericTypeParameter:
    if isinstance(type, GenericTypeParameter):
        return type
    return GenericTypeParameter(type if isinstance(type, frozenset) else frozenset({type}))
