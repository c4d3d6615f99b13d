"""What launches on one GPU reuse: its buffers, the views of them, and the launch configurations.

Making these anew would take the host longer than a small batch takes the GPU.
"""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

from compgen_scl.engine.values.arrays import Array

DeviceArray: TypeAlias = Any
Shape = tuple[int, ...]

_MOST_KEPT = 256
"""Of views, and of configurations. Facts that vary bring new shapes without end."""


class GpuWorkspace:
    def __init__(self, gpu: int) -> None:
        self._context, self._lock = cuda.gpus[gpu], threading.RLock()
        self._buffers: dict[tuple[str, np.dtype], DeviceArray] = {}
        self._views: dict[tuple[str, np.dtype, tuple[Shape, ...]], list[DeviceArray]] = {}
        self._launchers: dict[tuple[object, int, int], Any] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """One pass at a time has the buffers. Every other method must be called within this."""
        with self._lock, self._context:
            yield

    def arrays(self, role: str, dtype: DTypeLike, *shapes: Shape) -> list[DeviceArray]:
        """Cut arrays from the buffer of a role, which only ever grows. They last until the role is next asked for."""
        buffer_key = role, np.dtype(dtype)
        if (*buffer_key, shapes) not in self._views:
            bounds = [0, *accumulate(map(math.prod, shapes))]
            if buffer_key not in self._buffers or self._buffers[buffer_key].size < bounds[-1]:
                self._views.clear()
                self._buffers.pop(buffer_key, None)
                self._buffers[buffer_key] = cuda.device_array(max(bounds[-1], 1), dtype)
            if len(self._views) == _MOST_KEPT:
                self._views.clear()
            buffer = self._buffers[buffer_key]
            self._views[*buffer_key, shapes] = [
                buffer[start:end].reshape(shape) if end > start else cuda.device_array(shape, dtype)
                for shape, (start, end) in zip(shapes, pairwise(bounds), strict=True)
            ]
        return self._views[*buffer_key, shapes]

    def copy_of(self, role: str, array: Array) -> DeviceArray:
        [copy] = self.arrays(role, array.dtype, array.shape)
        if array.size:
            copy.copy_to_device(array)
        return copy

    def launch(self, kernel: Any, blocks: int, threads: int, *arguments: object) -> None:
        if (kernel, blocks, threads) not in self._launchers:
            if len(self._launchers) == _MOST_KEPT:
                self._launchers.clear()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*Grid size")  # The batch sets it, and the user can do nothing.
                self._launchers[kernel, blocks, threads] = kernel[blocks, threads]
        self._launchers[kernel, blocks, threads](*arguments)


@cache
def workspace_of(gpu: int) -> GpuWorkspace:
    return GpuWorkspace(gpu)
