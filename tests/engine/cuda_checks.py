"""Checks of the CUDA back end that need no GPU. Each needs a process of its own, since Numba reads its mode once."""

import sys
import warnings
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numba
import numpy as np

from compgen_scl.engine.backends import cuda, cuda_workspace
from compgen_scl.engine.provenance.registry import find_provenance
from tests.engine.circuits import (
    PROVENANCES,
    check_against_cpu,
    check_against_reference,
    evaluator_of,
    random_batch,
    run,
)


def simulate():
    cuda.THREADS = 3
    sys.setswitchinterval(1e-5)  # The simulator waits for its threads in a busy loop.
    # Its launch configurations cannot be kept, since each is only the kernel itself, changed in place.
    cuda_workspace.GpuWorkspace.launch = lambda _, kernel, blocks, threads, *given: kernel[blocks, threads](*given)
    for name in PROVENANCES:
        for seed in range(8):
            # Two times in three, one block takes all the samples.
            with patch.object(cuda.CudaBackend, "_grid", lambda *_, **__: (1, 3)) if seed % 3 else nullcontext():
                check_against_reference(partial(run, cuda.CudaBackend), name, seed, log_space=seed == 2)
    for name in ("diffsamplekproofs", "difftopbottomkclauses", "sampledworlds"):
        for seed in range(2):
            check_against_cpu(cuda.CudaBackend, name, seed)
    check_against_cpu(cuda.CudaBackend, "difftopkproofs", 0, inputs=100)
    scratch_stays_within_its_limit()
    a_warm_step_uploads_only_its_tags()


def scratch_stays_within_its_limit():
    for name, words in ("sampledworlds", 600), ("difftopkproofs", 500):
        cuda_workspace.workspace_of.cache_clear()
        with patch.object(cuda, "SCRATCH_WORDS", words):
            check_against_cpu(cuda.CudaBackend, name, 0)
        buffers = cuda_workspace.workspace_of(0)._buffers
        assert 0 < max(buffer.size for (role, _), buffer in buffers.items() if role == "scratch") <= words


def a_warm_step_uploads_only_its_tags():
    circuits, tags = random_batch(1)

    def step(evaluate):
        evaluation = evaluate(tags.detach().numpy(), lambda: 1)
        evaluation.gradient(evaluation.values)

    for name, allocations in ("exact", 0), ("sampledworlds", 0), ("difftopkproofs", 2):  # The proofs and their counts.
        step(evaluate := evaluator_of(cuda.CudaBackend, find_provenance(name, 3, worlds=64), circuits))
        with (
            patch.object(cuda.cuda, "to_device", side_effect=AssertionError),
            patch.object(cuda.CudaBackend, "on_host", side_effect=AssertionError),
            patch.object(cuda.cuda, "device_array", wraps=cuda.cuda.device_array) as allocate,
        ):
            step(evaluate)
        assert allocate.call_count == allocations


class HostArray(np.ndarray):
    """It stands in for an array on a GPU."""

    def copy_to_device(self, _):
        pass

    def copy_to_host(self):
        return np.array(self)


def compile():
    """The simulator runs Python, so it would pass code that no GPU can run."""
    compiled = {}

    def compile_instead(launcher, *arguments):
        if launcher.dispatcher not in compiled:
            numba.cuda.compile_ptx(launcher.dispatcher.py_func, tuple(map(numba.typeof, arguments)), cc=(8, 0))
        assert compiled.setdefault(launcher.dispatcher, launcher) is launcher, "it was configured again"

    circuits, tags = random_batch(0)
    warnings.filterwarnings("error", ".*Grid size")
    with (
        patch("numba.cuda.dispatcher._LaunchConfiguration.__call__", compile_instead),
        patch("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(8, 0))),
        patch.object(cuda.cuda, "to_device", lambda array: array.copy().view(HostArray)),
        patch.object(cuda.cuda, "device_array", lambda shape, dtype: np.zeros(shape, dtype).view(HostArray)),
        patch.object(cuda.cuda, "gpus", [nullcontext()]),
    ):
        for name in ("diffaddmultprob", "difftopkproofs", "sampledworlds") * 2:
            run(cuda.CudaBackend, find_provenance(name, 3), circuits, tags.detach().float())
    assert set(compiled) == {
        each for name, each in vars(cuda.cuda_kernels).items() if hasattr(each, "py_func") and name[0] != "_"
    }


if __name__ == "__main__":
    {"simulate": simulate, "compile": compile}[sys.argv[1]]()
