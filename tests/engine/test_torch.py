"""A `Module` in ordinary PyTorch code."""

import math
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import compgen_scl
from compgen_scl.engine import InputMapping, Module, ScallopError
from compgen_scl.engine.jit import decorators, disk_cache
from tests.engine.running import DIGIT_SUM, digit_sum, value_and_gradient

KINDS = ["difftopkproofs", "exact", "diffaddmultprob", "sampledworlds"]


def chances(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64).float().requires_grad_()


def weighted(**options):
    facts = {"w": [(nn.Parameter(torch.tensor(0.5)), ())]}
    program = "type a(i32), w()\nrel q(x) = a(x) and w()"
    return Module(
        None, program, facts=facts, input_mappings={"a": range(3)}, output_mappings={"q": range(3)}, **options
    )


@pytest.mark.parametrize("provenance", KINDS)
def test_training_follows_a_call_in_inference_mode(provenance, device):
    module, x = digit_sum(provenance), chances(4, 3)
    with torch.inference_mode():
        module(a=x.to(device), b=x.to(device))
    module(a=x.to(device), b=x.to(device)).sum().backward()
    assert (x.grad > 0).any()


@pytest.mark.slow
def test_a_compiled_model_gives_the_same_values_and_gradients():
    module, x = digit_sum(), chances(4, 3)

    def model(x):
        return module(a=x.softmax(1), b=x.softmax(1)).log()

    traced, plain = torch.compile(model, backend="eager")(x), model(x)
    torch.testing.assert_close(traced, plain)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), x) for each in (traced, plain)))


@pytest.mark.parametrize("provenance", KINDS)
def test_autocast_loses_only_the_precision_of_its_inputs(provenance):
    layer, module, x, results = nn.Linear(3, 3), digit_sum(provenance), chances(4, 3), []
    for enabled in (True, False):
        torch.manual_seed(0)
        with torch.autocast("cpu", enabled=enabled):
            values = module(a=layer(x).softmax(1), b=x)
        results.append((values.float(), *torch.autograd.grad(values[:, 1].sum(), layer.weight)))
    torch.testing.assert_close(*results, atol=0.03, rtol=0)


@pytest.mark.parametrize("provenance", ["difftopkproofs", "exact", "diffaddmultprob"])
def test_second_derivatives_are_right(provenance):
    module, x = digit_sum(provenance), (chances(1, 3).double() / 2).detach().requires_grad_()
    assert torch.autograd.gradgradcheck(lambda x: module(a=x, b=x.flip(1)), x)


def test_a_second_derivative_in_log_space_is_refused():
    x = chances(1, 3)
    with pytest.raises(ScallopError, match="second derivatives"):
        torch.autograd.grad(digit_sum(log_space=True)(a=x.log(), b=x.log()).sum(), x, create_graph=True)


@pytest.mark.parametrize("provenance", ["auto", "exact", "diffaddmultprob"])
def test_vmap_maps_a_module_and_its_gradient_over_a_leading_axis(provenance):
    mappings = dict.fromkeys("ab", InputMapping(range(3), disjunctive=True))
    module = Module(program=DIGIT_SUM, provenance=provenance, input_mappings=mappings, output_mappings={"total": [2]})
    x = (chances(5, 4, 3) / 3).detach().requires_grad_()

    def loss(batch):
        return module(a=batch, b=batch).sum()

    looped = torch.stack([loss(batch) for batch in x])
    torch.testing.assert_close(torch.vmap(loss)(x), looped)
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss))(x), torch.autograd.grad(looped.sum(), x)[0])
    with pytest.raises(ScallopError, match=r"the tag of a\(0,?\) is -"):
        torch.vmap(loss)(-x)


@pytest.mark.parametrize(("tag", "value"), [(1 + 1e-7, 1), (-1e-7, 0)])
def test_a_tag_that_rounding_has_pushed_out_of_range_counts_as_its_bound(tag, value):
    assert value_and_gradient("rel q() = a(0)", "auto", [tag]) == (value, [1])
    with pytest.raises(ScallopError, match="softmax"):
        value_and_gradient("rel q() = a(0)", "auto", [tag + (2 * value - 1) / 100])


@pytest.mark.parametrize("bound", [0, 1])
def test_a_learnable_tag_that_steps_out_of_range_stays_near_and_can_come_back(bound):
    module, x = weighted(), torch.ones(1, 3)
    optimiser = torch.optim.SGD(module.parameters(), lr=0.1)
    for target in (bound, 1 - bound):
        for _ in range(12):
            optimiser.zero_grad()
            ((1 - 2 * target) * module(a=x).sum()).backward()
            optimiser.step()
        assert module(a=x).tolist() == [[target] * 3]
        assert abs(next(module.parameters()).item() - target) <= 0.3


@pytest.mark.slow
def test_a_learnable_tag_is_trained_saved_and_converted():
    module, other, x = weighted(), weighted(), chances(2, 3)
    module(a=x).sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.1 / x.sum().item()).step()
    other.load_state_dict(module.state_dict())
    torch.testing.assert_close(other.double()(a=x.double()), 0.4 * x.double())


def test_strict_loading_misses_a_learnable_tag():
    with pytest.raises(RuntimeError, match="Missing key"):
        weighted().load_state_dict({})


def test_a_forgotten_input_is_warned_of_and_an_empty_one_is_not(recwarn):
    digit_sum()(a=chances(2, 3), b=[[], []])
    assert not recwarn
    with pytest.warns(UserWarning, match="no input `b`"):
        digit_sum()(a=chances(2, 3))


def test_the_sign_of_zero_is_not_remembered():
    program = "type v(f64), s()\nrel angle($atan2(x, -1.0)) = v(x) and s()"
    module = Module(program=program, non_probabilistic=["v"], output_relation="angle")
    angles = [module(v=[[(zero,)]], s=[[(0.5, ())]])[0] for zero in (-0.0, 0.0)]
    assert angles == [[(math.pi,)]] * 2


def test_threads_share_a_module():
    program = "type e(i32, i32)\nrel p(a, b) = e(a, b) or p(a, m) and e(m, b)\nrel q(x) = p(0, x)"
    alone, shared = (Module(program=program, output_mappings={"q": range(6)}) for _ in range(2))
    rng, edges = random.Random(0), [(a, b) for b in range(6) for a in range(b)]
    batches = [[[(rng.random(), edge) for edge in rng.sample(edges, 8)] for _ in range(4)] for _ in range(60)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda batch: shared(e=batch), batches))
    torch.testing.assert_close(found, [alone(e=batch) for batch in batches])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_runs_threads_of_its_own(monkeypatch):
    monkeypatch.setattr("compgen_scl.engine.jit.threads._WORK_FOR_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    module, x = digit_sum(), chances(8, 3).detach()
    want = module(a=x, b=x)
    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 60, "batch_size": None}
    [got] = torch.utils.data.DataLoader([x], collate_fn=lambda x: module(a=x, b=x), **options)
    torch.testing.assert_close(got, want)


def test_a_kernel_is_compiled_under_a_lock_and_a_terminal_is_told_once(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(decorators._NOTICE, "_is_due", True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    double, held = decorators.kernel(lambda x: 2 * x), []
    monkeypatch.setattr(disk_cache, "FileLock", lambda path, mode: held.append(path) or FileLock(path, mode=mode))
    assert (double(1), double(0.5), double(2)) == (2, 1.0, 4)
    assert len(held) == 2 and held[0] == held[1] and tmp_path in held[0].parents
    assert capsys.readouterr().err.count("Compiling") == 1


def gradient_on_rank(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    module = DistributedDataParallel(weighted())
    module(a=chances(2, 3)[rank : rank + 1]).sum().backward()
    (folder / str(rank)).write_text(str(next(module.parameters()).grad.item()))
    torch.distributed.destroy_process_group()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_distributed_processes_average_their_gradients(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(gradient_on_rank, (tmp_path,), nprocs=2)
    gradients = [float((tmp_path / rank).read_text()) for rank in "01"]
    assert gradients == pytest.approx([chances(2, 3).sum().item() / 2] * 2)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's cache folder")
def test_a_read_only_installation_caches_kernels_for_the_user_or_not_at_all(tmp_path):
    # A file in a folder's place blocks writing even for root.
    package = tmp_path / "compgen_scl"
    shutil.copytree(Path(compgen_scl.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "engine" / "circuit" / "__pycache__").touch()
    (tmp_path / "blocked").touch()
    script = """if True:
        import numpy
        from compgen_scl.engine.circuit.pruning import group_by_gate
        group_by_gate(numpy.zeros((1, 3), "int32"), numpy.zeros(3, "int32"), numpy.zeros(2, "int32"))
        print(len(group_by_gate.stats.cache_hits))
    """

    def hits(cache):
        variables = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / cache), "PYTHONPATH": str(tmp_path)}
        variables.pop("NUMBA_CACHE_DIR", None)
        return int(subprocess.check_output([sys.executable, "-c", script], env=variables, cwd=tmp_path))

    assert [hits("cache"), hits("cache"), hits("blocked")] == [0, 1, 0]
