"""Operations that take a processor an instruction or two, where Numba's arrays and built-ins would take many.

Each has a body in Python, which says what it means and serves the CUDA simulator, and the LLVM code that kernels get.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from compgen_scl.engine.values.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

Pointer: TypeAlias = Array
"""A flat array that is only an address: it has no length and no negative indices, and a slice only moves its start.

An array takes seven registers or more, so kernels that hand arrays around are slow both to compile and to run.
"""

_CACHE_LINE = 64
SLACK = _CACHE_LINE // 4
"""The numbers that `aligned` may skip."""
LANES = 16
"""The numbers in a vector of `add_products`."""
CHUNK = 4
"""The words that `unite` and `exceeds` take at once."""


def _primitive(result: Callable[..., Any], generate: Callable[..., Any]) -> Callable[[Function], Function]:
    """`result` gives the result's type from the arguments' types, and `generate` is Numba's lowering function."""

    def register(function: Function) -> Function:
        type_callable(function)(lambda _: result)
        lower_builtin(function, types.VarArg(types.Any))(generate)
        return function

    return register


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    assert signature.args[0].layout == "C"
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@_primitive(lambda array: types.CPointer(array.dtype), _address)
def pointer_to(array: Array) -> Pointer:
    """The array must be contiguous, and outlive the pointer."""
    return np.asarray(array).reshape(-1)


def _next_line(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = builder.ptrtoint(arguments[0], ir.IntType(64))
    gap = builder.and_(builder.neg(address), address.type(_CACHE_LINE - 1))
    return builder.gep(arguments[0], [builder.udiv(gap, address.type(signature.args[0].dtype.bitwidth // 8))])


@_primitive(lambda pointer: pointer, _next_line)
def aligned(pointer: Pointer) -> Pointer:
    """Move on to the start of a cache line, since a vector that spans two is slow to read."""
    return pointer


@type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _type_of_slice(_: Any) -> Any:
    return lambda pointer, part: pointer if isinstance(pointer, types.CPointer) and part == types.slice2_type else None


@lower_builtin(operator.getitem, types.CPointer, types.SliceType)  # type: ignore[untyped-decorator]
def _slice(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [builder.extract_value(arguments[1], 0)])


@_primitive(lambda word: types.int64, lambda _, builder, __, words: builder.cttz(words[0], ir.IntType(1)(1)))
def trailing_zeros(word: int) -> int:
    """The number of the lowest set bit of an int64 that has one."""
    return int(word & -word).bit_length() - 1


@_primitive(lambda word: types.int64, lambda _, builder, __, words: builder.ctpop(words[0]))
def bit_count(word: int) -> int:
    """Of an int64 that is not negative."""
    return int(word).bit_count()


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda _, builder, __, pair: builder.select(builder.fcmp_ordered(comparison, *pair), *pair)


@_primitive(lambda left, right: left if left == right else None, _choice("<"))
def lesser(left: float, right: float) -> float:
    """Of two floats of one type, without a branch."""
    return left if left < right else right


@_primitive(lambda left, right: left if left == right else None, _choice(">"))
def greater(left: float, right: float) -> float:
    return left if left > right else right


def _on_vectors(length: int, operate: Callable[..., Any]) -> Callable[..., Any]:
    """`operate` gets the vector at each pointer. It gives a truth to return, or a vector to store at the first."""

    def generate(context: Any, builder: Any, signature: Any, pointers: Any) -> Any:
        number = context.get_value_type(signature.args[0].dtype)
        vector, align = ir.VectorType(number, length), signature.args[0].dtype.bitwidth // 8
        addresses = [builder.bitcast(pointer, vector.as_pointer()) for pointer in pointers]
        result = operate(builder, *(builder.load(address, align=align) for address in addresses))
        if signature.return_type != types.none:
            return result
        builder.store(result, addresses[0], align=align)
        return context.get_dummy_value()

    return generate


def _add_products(builder: Any, totals: Any, lefts: Any, rights: Any) -> Any:
    return builder.fadd(totals, builder.fmul(lefts, rights))


@_primitive(lambda totals, lefts, rights: types.none, _on_vectors(LANES, _add_products))
def add_products(totals: Pointer, lefts: Pointer, rights: Pointer) -> None:
    totals[:LANES] += lefts[:LANES] * rights[:LANES]


@_primitive(lambda union, left, right: types.none, _on_vectors(CHUNK, lambda builder, _, *pair: builder.or_(*pair)))
def unite(union: Pointer, left: Pointer, right: Pointer) -> None:
    union[:CHUNK] = left[:CHUNK] | right[:CHUNK]


def _exceeds(builder: Any, left: Any, right: Any, other_left: Any, other_right: Any) -> Any:
    others, whole = builder.or_(other_left, other_right), ir.IntType(64 * CHUNK)
    extra = builder.xor(builder.or_(builder.or_(left, right), others), others)
    return builder.icmp_unsigned("!=", builder.bitcast(extra, whole), whole(0))


@_primitive(lambda left, right, other_left, other_right: types.boolean, _on_vectors(CHUNK, _exceeds))
def exceeds(left: Pointer, right: Pointer, other_left: Pointer, other_right: Pointer) -> bool:
    """Whether the first two have a bit that the other two lack."""
    return any((left[word] | right[word]) & ~(other_left[word] | other_right[word]) for word in range(CHUNK))


def _optimise_for_size(context: Any, builder: Any, *_: Any) -> Any:
    builder.function.attributes.add("optsize")
    return context.get_dummy_value()


@_primitive(lambda: types.none, _optimise_for_size)
def expect_short_loops() -> None:
    """Keep the calling kernel's loops from being unrolled and vectorised, which slows those of a few steps."""
