"""Hand a kernel any number of arrays, by their addresses. Numba would compile it anew for each length of a tuple.

The caller must keep each array alive, and in its place, while the kernel runs.
"""

from __future__ import annotations

import ctypes
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from compgen_scl.engine.values.arrays import Array

_NO_BYTES = ctypes.c_char * 0


def address_of(array: Array) -> int:
    """The array must be contiguous. Its own `ctypes.data` takes several times as long."""
    return ctypes.addressof(_NO_BYTES.from_buffer(array.data))


@intrinsic  # type: ignore[untyped-decorator]
def array_at(_: Any, place: Any, shape: Any, dtype: Any) -> Any:
    """In a kernel, view the memory at an address or at the start of an array. `carray` would need reference counts."""
    result = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.get_data_type(result.dtype)
        if isinstance(place, types.Array):
            data = context.make_array(place)(context, builder, arguments[0]).data
        else:
            data = builder.inttoptr(arguments[0], element.as_pointer())
        sizes = cgutils.unpack_tuple(builder, arguments[1])
        item = context.get_constant(types.intp, context.get_abi_sizeof(element))
        strides = [item] if len(sizes) == 1 else [builder.mul(sizes[1], item), item]
        view = context.make_array(result)(context, builder)
        context.populate_array(view, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None)
        return view._getvalue()  # noqa: SLF001

    return result(place, types.UniTuple(types.intp, len(shape)), dtype), generate
