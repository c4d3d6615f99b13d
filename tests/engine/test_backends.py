"""Every back end against the plain reference, on seeded random circuits."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch

from compgen_scl.engine import Limits
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.devices import backend_for
from compgen_scl.engine.backends.tensors import TorchEvaluator
from compgen_scl.engine.circuit.circuit import NOT
from compgen_scl.engine.provenance.registry import find_provenance
from tests.engine.circuits import PROVENANCES, SEMIRINGS, check_against_reference, random_batch, run

SEEDS = range(48)


def test_the_random_circuits_have_cycles_negation_and_groups():
    circuits = [random_batch(seed)[0][0] for seed in SEEDS]
    assert sum(each.is_cyclic and NOT in each.wiring.kinds and each.wiring.groups.any() for each in circuits) > 5


@pytest.mark.slow
@pytest.mark.parametrize("log_space", [False, True])
@pytest.mark.parametrize("name", PROVENANCES)
def test_the_kernels_match_the_reference(name, log_space, device):
    for seed in SEEDS[:: 1 + 2 * log_space]:
        check_against_reference(partial(run, backend_for(device)), name, seed, log_space)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*SEMIRINGS, "exact"])
def test_torch_operations_match_the_reference(name, device):
    def in_torch(provenance, circuits, tags, _):
        batch = CircuitBatch([provenance.rewrite(circuit, Limits()) for circuit in circuits])
        return TorchEvaluator(provenance.semiring, batch, Limits())(tags.to(device)).cpu()

    for seed in SEEDS[:16]:
        check_against_reference(in_torch, name, seed)


@pytest.mark.parametrize("name", ["difftopkproofs", "diffsamplekproofs", "diffaddmultprob", "sampledworlds"])
def test_two_threads_give_what_one_does(name, monkeypatch):
    circuits, tags = random_batch(4)
    monkeypatch.setattr("compgen_scl.engine.backends.threads._WORK_FOR_A_THREAD", 1)
    results = []
    for threads in (1, 2):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        torch.manual_seed(0)
        values = run(CpuBackend, find_provenance(name, 2), circuits * 9, tags.repeat(9, 1))
        results.append((values, *torch.autograd.grad(values.sum(), tags)))
    torch.testing.assert_close(*results, rtol=0, atol=0)


def on_cuda(check, **variables):
    pytest.importorskip("numba_cuda", reason="needs the cuda extra")
    command = [sys.executable, "-m", "tests.engine.cuda_checks", check]
    done = subprocess.run(command, env=os.environ | variables, cwd=Path(__file__).parents[2], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]


@pytest.mark.slow
def test_the_cuda_kernels_match_the_reference_under_the_simulator():
    on_cuda("simulate", NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.slow
def test_the_cuda_kernels_compile_for_a_gpu():
    on_cuda("compile")
