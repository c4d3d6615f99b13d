"""Checks of the CUDA kernels that need no GPU. Each needs a process of its own, since Numba reads its mode once."""

import sys
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numba
import numpy as np
import torch

from compgen_scl.engine.backends import cuda
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.provenance.registry import find_provenance
from tests.engine.circuits import PROVENANCES, assert_same, check_against_reference, random_batch, run


def simulate():
    cuda.THREADS = 3
    sys.setswitchinterval(1e-5)  # The simulator waits for its threads in a busy loop.
    for name in PROVENANCES:
        for seed in range(8):
            cuda._WORKSPACE = 1 if seed % 3 else 2**20
            check_against_reference(partial(run, cuda.CudaBackend), name, seed, log_space=seed == 2)
    for name in ("diffsamplekproofs", "difftopbottomkclauses", "sampledworlds"):
        for seed in range(2):
            (circuits, tags), results = random_batch(seed), []
            for backend in (cuda.CudaBackend, CpuBackend):
                torch.manual_seed(seed)
                results.append(run(backend, find_provenance(name, 2, worlds=256), circuits, tags))
            assert_same(*results, tags)


def compile():
    """The simulator runs Python, so it would pass code that no GPU can run."""
    compiled = set()

    def compile_instead(backend, kernel, _, *arguments):
        arguments = *backend._circuits, *arguments
        numba.cuda.compile_ptx(kernel.py_func, tuple(map(numba.typeof, arguments)), cc=(8, 0))
        compiled.add(kernel)

    circuits, tags = random_batch(0)
    gpu = SimpleNamespace(compute_capability=(8, 0))
    with (
        patch.object(cuda.CudaBackend, "_launch", compile_instead),
        patch.object(cuda.CudaBackend, "_uploaded", lambda _, *arrays: arrays),
        patch.object(cuda.CudaBackend, "_scratch", lambda _, shape, dtype=float: np.empty(shape, dtype)),
        patch.object(cuda.cuda, "gpus", [None]),
        patch("numba.cuda.dispatcher.get_current_device", lambda: gpu),
    ):
        for name in ("diffaddmultprob", "difftopkproofs", "sampledworlds"):
            run(cuda.CudaBackend, find_provenance(name, 3), circuits, tags.detach())
    assert len(compiled) == 4


if __name__ == "__main__":
    {"simulate": simulate, "compile": compile}[sys.argv[1]]()
