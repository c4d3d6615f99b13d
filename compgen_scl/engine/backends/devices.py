"""Which back end serves a device."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from compgen_scl.engine.backends import effort
from compgen_scl.engine.backends.base import Backend
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.values.arrays import Array

if TYPE_CHECKING:
    from compgen_scl.engine.backends.kernels.proof_rows import Proofs
    from compgen_scl.engine.backends.slots import SlotPlan

BackendFactory = Callable[[CircuitBatch], Backend]
Result = TypeVar("Result")

FEWEST_SAMPLES = 64
"""A GPU gives each sample a block of slow threads, so it gains only by running many blocks at once."""
LEAST_EFFORT = 1_000_000
"""In nanoseconds of a CPU: a few times what copying and launching take. Neither figure has been tuned on a GPU."""


@dataclass
class GpuRecord:
    """What has become of the CUDA kernels in this process."""

    has_run: bool = False
    failure: str | None = None

    @property
    def is_in_use(self) -> bool:
        return self.has_run and not self.failure

    def give_up(self, failure: str) -> None:
        is_first, self.failure = not self.failure, self.failure or failure
        if is_first:
            warnings.warn(f"reasoning runs on the CPU; {failure}", stacklevel=1)


GPU = GpuRecord()


def backend_for(device: str) -> BackendFactory:
    """`device` is torch's name for where the tags are. One that has no kernels is served by the CPU's."""
    if not device.startswith("cuda") or sys.modules["torch"].version.hip:
        return CpuBackend
    if not GPU.failure and find_spec("numba_cuda") is None:
        GPU.give_up("install compgen-scl's `cuda` extra to keep it on the GPU")
    if GPU.failure:
        return CpuBackend
    return partial(EitherBackend, gpu=int(device.partition(":")[2] or sys.modules["torch"].cuda.current_device()))


class EitherBackend(Backend):
    """Run each pass on the GPU if it is large enough to gain by it, and otherwise on the CPU.

    Both give the same results, but for rounding. So once the GPU has failed in any way, the CPU takes over for good.
    """

    def __init__(self, batch: CircuitBatch, gpu: int) -> None:
        super().__init__(batch)
        self._cpu, self._gpu_number = CpuBackend(batch), gpu

    def calculate(self, algebra: int, tags: Array, output_gradients: Array | None = None) -> Array:
        is_backward = output_gradients is not None
        # Only this pass uses atomic additions, whose order differs between runs.
        must_repeat = is_backward and sys.modules["torch"].are_deterministic_algorithms_enabled()
        suits_gpu = not must_repeat and self._is_large(effort.to_calculate(self.batch, is_backward))
        return self._run(suits_gpu, lambda backend: backend.calculate(algebra, tags, output_gradients))

    def search(self, plan: SlotPlan, tags: Array, log_space: bool, seed: int) -> Proofs:
        suits_gpu = self._is_large(effort.to_search(self.batch, plan))
        return self._run(suits_gpu, lambda backend: backend.search(plan, tags, log_space, seed))

    def on_host(self, proofs: Proofs) -> Proofs:
        return proofs if isinstance(proofs.bits, np.ndarray) else self._gpu.on_host(proofs)

    def count(
        self, proofs: Proofs, tags: Array, log_space: bool, siblings: Array, output_gradients: Array | None
    ) -> Array:
        def count(backend: Backend) -> Array:
            readable = self.on_host(proofs) if backend is self._cpu else proofs
            return backend.count(readable, tags, log_space, siblings, output_gradients)

        return self._run(not isinstance(proofs.bits, np.ndarray), count)

    def weigh_worlds(self, words: int, seed: int, tags: Array, output_gradients: Array | None = None) -> Array:
        suits_gpu = self._is_large(effort.to_weigh_worlds(self.batch, words))
        return self._run(suits_gpu, lambda backend: backend.weigh_worlds(words, seed, tags, output_gradients))

    def _is_large(self, nanoseconds: int) -> bool:
        return len(self.batch) >= FEWEST_SAMPLES and nanoseconds >= LEAST_EFFORT

    def _run(self, suits_gpu: bool, run: Callable[[Backend], Result]) -> Result:
        if suits_gpu and not GPU.failure:
            try:
                result, GPU.has_run = run(self._gpu), True
                return result
            except Exception as error:  # Importing, compiling and launching each fail in many ways.
                summary = str(error).strip().partition("\n")[0]
                GPU.give_up(f"the CUDA kernels failed with {type(error).__name__}: {summary}")
        return run(self._cpu)

    @cached_property
    def _gpu(self) -> Backend:
        from compgen_scl.engine.backends.cuda import CudaBackend

        return CudaBackend(self.batch, self._gpu_number)
