"""Every back end against the plain reference, on seeded random circuits."""

import os
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from compgen_scl.engine import Limits
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.listing import listed
from compgen_scl.engine.backends.tensors import TorchEvaluator
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import NOT, OR
from compgen_scl.engine.provenance.exact import Exact
from compgen_scl.engine.provenance.registry import find_provenance
from compgen_scl.engine.provenance.topk import TopK
from tests.engine import reference
from tests.engine.circuits import (
    PROVENANCES,
    SEMIRINGS,
    check_against_cpu,
    check_against_reference,
    evaluator_of,
    random_batch,
    random_circuit,
    random_tags,
    run,
)

SEEDS = range(48)


def test_the_random_circuits_have_cycles_negation_and_groups():
    circuits = [random_batch(seed)[0][0] for seed in SEEDS]
    assert sum(each.is_cyclic and NOT in each.wiring.kinds and each.wiring.groups.any() for each in circuits) > 5


@pytest.fixture(scope="module")
def backend(device):
    """A GPU gets every pass, however small, and nothing stands in for it if it fails."""
    if not device.startswith("cuda"):
        return CpuBackend
    from compgen_scl.engine.backends.cuda import CudaBackend

    return partial(CudaBackend, gpu=torch.device(device).index or 0)


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.parametrize("log_space", [False, True])
@pytest.mark.parametrize("name", PROVENANCES)
def test_the_kernels_match_the_reference(name, log_space, backend):
    for seed in SEEDS[:: 1 + 2 * log_space]:
        check_against_reference(partial(run, backend), name, seed, log_space)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["difftopkproofs", "diffsamplekproofs", "exact", "diffminmaxprob", "sampledworlds"])
def test_a_gpu_matches_the_cpu_on_a_large_batch_of_wide_circuits(name, backend):
    if backend is CpuBackend:
        pytest.skip("needs a GPU, and `--device cuda`")
    for seed in range(4):
        check_against_cpu(backend, name, seed, inputs=200, copies=100)


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_wide_circuits_keep_the_references_proofs(k):
    """They have rows of several vectors, and more gates in a stage than a run takes."""
    for seed in range(6):
        rng = random.Random(seed)
        circuit = random_circuit(rng, most_blocks=300, inputs=250) if seed else many_alike_gates(rng)
        tags = np.array([random_tags(rng, circuit, ties=False)])
        found = listed(evaluator_of(CpuBackend, TopK(k), [circuit]).search(tags), 0)
        got = [
            [{*((fact, True) for fact in held), *((fact, False) for fact in failed)} for held, failed in own]
            for own in found
        ]
        assert got == reference.top_k_proofs(circuit, tags[0], k)


def many_alike_gates(rng):
    builder = CircuitBuilder()
    builder.inputs(200, np.zeros(200, int))
    left, right = ([builder.any_of(rng.sample(range(first, first + 100), 3)) for _ in range(150)] for first in (2, 102))
    terms = list(zip(left, right, strict=True))
    return builder.finish([builder.sum_of(rng.sample(terms, rng.randint(1, 12)), OR) for _ in range(150)])


@pytest.mark.parametrize("copies", [1, 2, 9, 19])
def test_a_samples_sums_are_the_same_in_any_batch(copies):
    circuits, tags = random_batch(3)
    tags = torch.cat([tags * 0.9**copy for copy in range(copies)]).float()
    together = run(CpuBackend, Exact(), circuits * copies, tags)
    [gradients] = torch.autograd.grad(together.sum(), tags)
    for sample, circuit in enumerate(circuits * copies):
        alone = run(CpuBackend, Exact(), [circuit], tags[sample : sample + 1, : circuit.inputs])
        assert torch.equal(alone[0], together[sample, : circuit.outputs])
        assert torch.equal(torch.autograd.grad(alone.sum(), tags)[0][sample], gradients[sample])


@pytest.mark.slow
@pytest.mark.parametrize("name", [*SEMIRINGS, "exact"])
def test_torch_operations_match_the_reference(name, device):
    def in_torch(provenance, circuits, tags, _):
        batch = CircuitBatch([provenance.rewrite(circuit, Limits()) for circuit in circuits])
        return TorchEvaluator(provenance.semiring, batch, Limits())(tags.to(device)).cpu()

    for seed in SEEDS[:16]:
        check_against_reference(in_torch, name, seed)


@pytest.mark.parametrize("name", ["difftopkproofs", "diffsamplekproofs", "diffaddmultprob", "exact", "sampledworlds"])
def test_two_threads_give_what_one_does(name, monkeypatch):
    circuits, tags = random_batch(4)
    monkeypatch.setattr("compgen_scl.engine.jit.threads._WORK_FOR_A_THREAD", 1)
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
