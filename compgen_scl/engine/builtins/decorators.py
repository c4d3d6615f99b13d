"""Foreign functions and predicates written in Python."""

from __future__ import annotations

import inspect
import operator
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from typing import Any, ForwardRef, TypeVar, get_args

from compgen_scl.engine.builtins.call_record import CallRecord
from compgen_scl.engine.builtins.interface import (
    ExclusiveTag,
    ForeignFunction,
    ForeignPredicate,
    GenericTypeParameter,
    Type,
    candidates_of,
)
from compgen_scl.engine.values.errors import ScallopWarning, new_error, unsupported
from compgen_scl.engine.values.facts import Row, as_row
from compgen_scl.engine.values.types import ANY, FLOAT, INTEGER, Family, Scalar, Undefined, to_scalar

_Tag = TypeVar("_Tag")
_Outputs = TypeVar("_Outputs")

Facts = Generator[tuple[_Tag, _Outputs], None, None]
"""`Facts[tag type, tuple[output types]]` annotates what a foreign predicate yields."""


class TagType(StrEnum):
    """Upstream's names for a predicate's tags. `None` means `none`, `float` `prob`, and `Tensor` `diff_prob`."""

    none = "none"
    natural = "natural"
    boolean = "bool"
    prob = "prob"
    diff_prob = "diff-prob"
    exclusion = "exclusion"
    exclusive_prob = "exclusive-prob"
    exclusive_diff_prob = "exclusive-diff-prob"


_PLAIN_TYPES = frozenset({int, float, str, bool, type(None)})
_FUNCTION_PARAMETERS = {int: INTEGER, float: FLOAT, any: ANY, Any: ANY}
"""As a function's parameter, `int` takes any integer. Elsewhere it is `i32`."""


class _Guarded:
    """A user's function. When it raises, the derivation is dropped, as upstream drops it."""

    def __init__(self, function: Callable[..., Any], suppress_warning: bool, record: CallRecord) -> None:
        self.function, self.suppress_warning, self.record = function, suppress_warning, record
        self.__module__, self.__name__ = function.__module__, function.__name__

    def report(self, error: Exception) -> None:
        if not self.suppress_warning:
            warnings.warn(f"`{self.__name__}` raised {error!r}, so a derivation was dropped", ScallopWarning, 1)

    def __call__(self, *arguments: Any) -> Any:
        function, record = self.function, self.record
        try:
            result = record.watch_call(function, arguments) if record.calls_to_watch else function(*arguments)
        except Exception as error:
            self.report(error)
            raise Undefined from error
        if type(result) not in _PLAIN_TYPES:
            record.note_results([result])
        return result


class _GuardedGenerator(_Guarded):
    """A user's predicate, which yields `(tag, outputs)`."""

    def __call__(self, *arguments: Any) -> Iterator[tuple[Any, Row]]:
        function, record = self.function, self.record
        try:
            results = record.watch_generator(function, arguments) if record.calls_to_watch else function(*arguments)
            for tag, outputs in map(self.split, results):
                if type(tag) not in _PLAIN_TYPES or not _PLAIN_TYPES.issuperset(map(type, outputs)):
                    record.note_results([tag.probability if isinstance(tag, ExclusiveTag) else tag, *outputs])
                yield tag, outputs
        except Exception as error:
            self.report(error)

    def split(self, yielded: Any) -> tuple[Any, Row]:
        tag, outputs = yielded
        return tag, as_row(outputs)


class _GuardedExclusiveGenerator(_GuardedGenerator):
    def split(self, yielded: Any) -> tuple[Any, Row]:
        (probability, group), outputs = yielded
        return ExclusiveTag(probability, operator.index(group)), as_row(outputs)


class _GuardedUntaggedGenerator(_GuardedGenerator):
    def split(self, yielded: Any) -> tuple[Any, Row]:
        """With no tag type, the outputs may come bare. No output is None or a tuple, so that is never ambiguous."""
        row = as_row(yielded)
        return super().split(row) if len(row) == 2 and (row[0] is None or isinstance(row[1], tuple)) else (None, row)


_GUARDS: dict[TagType, type[_GuardedGenerator]] = {
    TagType.none: _GuardedUntaggedGenerator,
    TagType.exclusive_prob: _GuardedExclusiveGenerator,
    TagType.exclusive_diff_prob: _GuardedExclusiveGenerator,
}


@dataclass(frozen=True)
class _Annotations:
    function: Callable[..., Any]

    @property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, eval_str=True)

    def types(
        self,
        given: Sequence[Any] | None,
        chosen: Callable[[inspect.Parameter], bool],
        families: Mapping[Any, Family] | None = None,
    ) -> tuple[Type, ...]:
        """The given types, or else those of the chosen parameters. `families` overrides what some annotations mean."""
        if given is None:
            given = [parameter.annotation for parameter in self.signature.parameters.values() if chosen(parameter)]
        return tuple(self.type(annotation, families) for annotation in given)

    def yielded(self) -> tuple[Any, Sequence[Any]]:
        """The annotations of a predicate's tag and of its outputs."""
        yielded = get_args(self.signature.return_annotation)
        if not yielded or len(get_args(yielded[0])) != 2:
            hint = "Annotate it `-> Facts[float, tuple[int, str]]`, or give `output_arg_types`."
            raise new_error(f"`{self.function.__name__}` does not say what it yields", hint)
        tag, row = get_args(yielded[0])
        return tag, [row] if to_scalar(row) or isinstance(row, GenericTypeParameter) else get_args(row)

    def type(self, annotation: Any, families: Mapping[Any, Family] | None = None) -> Type:
        if isinstance(annotation, ForwardRef):
            annotation = annotation.__forward_arg__
        if families and callable(annotation) and annotation in families:
            return families[annotation]
        if isinstance(annotation, frozenset | GenericTypeParameter):
            return annotation
        alternatives = get_args(annotation)
        if len(alternatives) == 2 and type(None) in alternatives:
            return self.type(alternatives[alternatives[0] is type(None)], families)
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


def _decorator(make: Callable[..., Any]) -> Callable[..., Any]:
    """Let `make(function, ...)` be written as `@make`, or as `@make(...)` with its other arguments."""

    @wraps(make)
    def decorator(*arguments: Any, **options: Any) -> Any:
        if "function" in options or (arguments and callable(arguments[0])):
            return make(*arguments, **options)
        return lambda function: make(function, *arguments, **options)

    return decorator


@_decorator
def foreign_function(
    function: Callable[..., Any],
    name: str | None = None,
    arg_types: Sequence[Any] | None = None,
    opt_arg_types: Sequence[Any] | None = None,
    var_arg_type: Any = None,
    ret_type: Any = None,
    suppress_warning: bool = False,
) -> ForeignFunction:
    """Make a Python function callable as `$name(...)`. Types that are not given come from its annotations.

    Its results are cached, so it must be pure. If it uses torch, it is called anew at each step instead.
    """
    annotations = _Annotations(function)
    required = annotations.types(arg_types, _is_required, _FUNCTION_PARAMETERS)
    optional = annotations.types(opt_arg_types, _is_optional, _FUNCTION_PARAMETERS)
    variadic = annotations.types(var_arg_type and [var_arg_type], _is_variadic, _FUNCTION_PARAMETERS)
    result = annotations.type(ret_type or annotations.signature.return_annotation)
    if isinstance(result, GenericTypeParameter) and result not in (*required, *optional, *variadic):
        problem = f"the result of `{function.__name__}` has a generic type that none of its parameters has"
        raise new_error(problem, "Give a parameter that type, or give the result a type such as i32.")
    record = CallRecord(is_neural=result is Scalar.Tensor)
    guarded = _Guarded(function, suppress_warning, record)
    return ForeignFunction(
        name or function.__name__, guarded, required, result, optional, next(iter(variadic), None), record=record
    )


@_decorator
def foreign_predicate(
    function: Callable[..., Any],
    name: str | None = None,
    type_params: Sequence[Any] | None = None,
    input_arg_types: Sequence[Any] | None = None,
    output_arg_types: Sequence[Any] | None = None,
    tag_type: Any = None,
    suppress_warning: bool = False,
) -> ForeignPredicate:
    """Make a Python generator of `(tag, outputs)` a relation whose leading columns are its parameters.

    Its results are cached as a foreign function's are, and a tag that is a tensor gets its gradient.
    Under the tag type `exclusive_prob` or `exclusive_diff_prob`, a tag is `(probability, number of its group)`.
    """
    annotations = _Annotations(function)
    declared_tag, outputs = annotations.yielded() if output_arg_types is None else (None, output_arg_types)
    tag = _tag_type(declared_tag if tag_type is None else tag_type)
    output_types = annotations.types(outputs, _is_required)
    record = CallRecord(tag in (TagType.diff_prob, TagType.exclusive_diff_prob) or Scalar.Tensor in output_types)
    return ForeignPredicate(
        name or function.__name__,
        _GUARDS.get(tag, _GuardedGenerator)(function, suppress_warning, record),
        annotations.types(input_arg_types, _is_required),
        output_types,
        tuple(_generic(annotations.type(parameter)) for parameter in type_params or ()),
        tagged=tag is not TagType.none or output_arg_types is not None,
        record=record,
    )


def _tag_type(annotation: Any) -> TagType:
    """All the types of plain numbers mean the same here."""
    if annotation is None or annotation is type(None):
        return TagType.none
    if annotation == TagType.exclusion:
        raise unsupported("the tag type `exclusion`, which gives no odds", "Use `exclusive_prob`.")
    if annotation in list(TagType):
        return TagType(annotation)
    return TagType.diff_prob if to_scalar(annotation) is Scalar.Tensor else TagType.prob


def _generic(type: Type) -> GenericTypeParameter:
    return type if isinstance(type, GenericTypeParameter) else GenericTypeParameter(candidates_of(type))
