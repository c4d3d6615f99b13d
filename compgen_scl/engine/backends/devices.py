"""Which back end serves a device."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec

from compgen_scl.engine.backends.base import Backend
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend

BackendFactory = Callable[[CircuitBatch], Backend]


def backend_for(device: str) -> BackendFactory:
    """`device` is torch's name for where the tags are. One that has no kernels is served by the CPU's."""
    if not has_own_kernels(device):
        return CpuBackend
    from compgen_scl.engine.backends.cuda import CudaBackend

    return partial(CudaBackend, gpu=int(device.partition(":")[2] or sys.modules["torch"].cuda.current_device()))


def has_own_kernels(device: str) -> bool:
    return device.startswith("cuda") and sys.modules["torch"].version.hip is None and _has_cuda_extra()


@cache
def _has_cuda_extra() -> bool:
    if find_spec("numba_cuda") is None:
        warnings.warn(
            "reasoning runs on the CPU; install compgen-scl's `cuda` extra to keep it on the GPU", stacklevel=1
        )
        return False
    return True
