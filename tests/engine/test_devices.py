"""Which processor gets a pass, and what happens when the GPU fails. The CPU's kernels stand in for the GPU's."""

import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from compgen_scl.engine.backends import devices
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.evaluators.dispatch import backend_name
from compgen_scl.engine.provenance.registry import find_provenance
from tests.engine.circuits import check_against_cpu, random_batch

CUDA = "compgen_scl.engine.backends.cuda"
EITHER = partial(devices.EitherBackend, gpu=0)
PASSES = {
    "exact": ["calculate", "calculate"],
    "difftopkproofs": ["search", "count", "count"],
    "sampledworlds": ["weigh_worlds", "weigh_worlds"],
}


class FakeGpu(CpuBackend):
    """Its proofs cannot be read until they are fetched."""

    def __init__(self, batch, gpu):
        super().__init__(batch)
        self.numbers.append(gpu)

    def note(self, name):
        if name == self.failing:
            raise RuntimeError("out of memory\nand a long story")
        self.passes.append(name)

    def calculate(self, *arguments):
        self.note("calculate")
        return super().calculate(*arguments)

    def search(self, *arguments):
        self.note("search")
        proofs = super().search(*arguments)
        return proofs._replace(bits=[proofs.bits])

    def on_host(self, proofs):
        return proofs._replace(bits=proofs.bits[0])

    def count(self, proofs, *arguments):
        self.note("count")
        return super().count(self.on_host(proofs), *arguments)

    def weigh_worlds(self, *arguments):
        self.note("weigh_worlds")
        return super().weigh_worlds(*arguments)


@pytest.fixture
def gpu(monkeypatch):
    """With it, any pass is large enough."""
    fake = type("Fake", (FakeGpu,), {"passes": [], "numbers": [], "failing": None})
    monkeypatch.setitem(sys.modules, CUDA, SimpleNamespace(CudaBackend=fake))
    monkeypatch.setattr(devices, "find_spec", lambda name: True)
    monkeypatch.setattr(devices, "GPU", devices.GpuRecord())
    monkeypatch.setattr(devices, "FEWEST_SAMPLES", 0)
    monkeypatch.setattr(devices, "LEAST_EFFORT", 0)
    return fake


@pytest.mark.parametrize("name", PASSES)
def test_large_passes_go_to_the_gpu(gpu, name):
    check_against_cpu(EITHER, name, 0)
    assert gpu.passes == PASSES[name]
    assert backend_name(find_provenance(name, 3), "cuda:0") == "cuda"


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize(("limit", "value"), [("FEWEST_SAMPLES", 4), ("LEAST_EFFORT", 10**6)])
def test_small_passes_stay_on_the_cpu(gpu, name, limit, value, monkeypatch):
    monkeypatch.setattr(devices, limit, value)
    check_against_cpu(EITHER, name, 0)
    assert gpu.numbers == []
    assert backend_name(find_provenance(name, 3), "cuda:0") == "cpu"


def test_many_proofs_are_fetched_to_be_counted_by_a_diagram(gpu):
    check_against_cpu(EITHER, "difftopkproofs", 0, k=40)
    assert gpu.passes[0] == "search"


def test_deterministic_algorithms_keep_gradients_from_atomic_additions(gpu, monkeypatch):
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    for name in PASSES:
        check_against_cpu(EITHER, name, 0)
    assert gpu.passes == ["calculate", *PASSES["difftopkproofs"], *PASSES["sampledworlds"]]


@pytest.mark.parametrize(
    ("name", "failing"), [(name, step) for name, steps in PASSES.items() for step in steps[:2]][1:5]
)
def test_a_failing_gpu_leaves_the_work_to_the_cpu_with_one_warning(gpu, name, failing):
    gpu.failing = failing
    with pytest.warns(UserWarning, match="runs on the CPU.* RuntimeError: out of memory$") as warned:
        for seed in range(2):
            check_against_cpu(EITHER, name, seed)
        assert devices.backend_for("cuda:0") is CpuBackend
    assert len(warned) == 1 and len(gpu.numbers) == 1
    assert backend_name(find_provenance(name, 3), "cuda:0") == "cpu"


def test_so_does_a_back_end_that_cannot_be_imported(gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, CUDA, None)
    with pytest.warns(UserWarning, match="runs on the CPU.* ModuleNotFoundError") as warned:
        check_against_cpu(EITHER, "difftopkproofs", 0)
    assert len(warned) == 1


def test_so_does_a_missing_extra(gpu, monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
    with pytest.warns(UserWarning, match="`cuda` extra") as warned:
        assert [devices.backend_for("cuda:0") for _ in range(2)] == [CpuBackend] * 2
    assert len(warned) == 1


@pytest.mark.parametrize(("device", "number"), [("cuda", 2), ("cuda:1", 1)])
def test_a_device_without_a_number_is_torchs_current_one(gpu, device, number, monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 2)
    batch = CircuitBatch(random_batch(0)[0])
    devices.backend_for(str(torch.device(device)))(batch).weigh_worlds(1, 1, np.zeros((len(batch), batch.inputs)))
    assert gpu.numbers == [number]
