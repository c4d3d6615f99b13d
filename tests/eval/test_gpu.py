"""The command for a GPU, with none: it must not pass the CPU's results off as a GPU's."""

import json

import pytest
import torch

from compgen_scl.engine.backends import devices
from eval import cases, gpu


@pytest.fixture
def pretended(monkeypatch):
    """The tensors stay on the host, and the measurement in this process."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Pretended")
    monkeypatch.setattr(cases, "_on_device", lambda inputs, device: inputs)
    monkeypatch.setattr(gpu, "attempt", lambda measurement, case, timeout: measurement(case))
    monkeypatch.setattr(gpu, "run_tests", lambda device, seconds: {"case": "tests", "agrees": True})
    monkeypatch.setattr(gpu, "BATCHES", [2])
    monkeypatch.setattr(gpu, "SUBJECTS", [("sum_5", "difftopkproofs")])
    monkeypatch.setattr("gc.collect", lambda: 0)
    for name in ("FEWEST_SAMPLES", "LEAST_EFFORT"):
        monkeypatch.setattr(devices, name, getattr(devices, name))
    monkeypatch.setattr(devices, "GPU", devices.GpuRecord())


def test_it_refuses_to_start_without_a_gpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit):
        gpu.main([])
    assert "not a GPU that torch can use" in capsys.readouterr().err


def test_it_compares_the_two_where_the_gpu_did_the_work(pretended, capsys):
    devices.GPU.has_run = True
    assert gpu.main(["--json"]) == 0
    _, result = json.loads(capsys.readouterr().out)["results"]
    assert result["agrees"] and result["speed_up"] == result["cpu_ms"] / result["gpu_ms"]


@pytest.mark.parametrize(("flags", "cause"), [([], "did not run"), (["--minutes", "0"], "out of time")])
def test_it_fails_where_the_gpu_did_not(pretended, capsys, flags, cause):
    with pytest.raises(SystemExit, match="1 of 2"):
        gpu.main([*flags, "--json"])
    assert cause in capsys.readouterr().out
