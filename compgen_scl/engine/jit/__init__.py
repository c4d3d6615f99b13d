"""The engine's inner loops are *kernels*: Python functions over arrays, which Numba compiles at first use."""

from compgen_scl.engine.jit.bits import as_int64, mixed
from compgen_scl.engine.jit.decorators import cached, kernel, lean_kernel, subroutine, summing_subroutine

__all__ = ["as_int64", "cached", "kernel", "lean_kernel", "mixed", "subroutine", "summing_subroutine"]
