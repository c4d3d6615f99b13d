import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from compgen_scl import evaluate, train
from compgen_scl.errors import InputError
from compgen_scl.sweep import cluster as cluster_module
from compgen_scl.sweep.folder import PlannedGrid, SweepFolder
from compgen_scl.sweep.grid import Grid
from compgen_scl.sweep.job import Work
from compgen_scl.sweep.runs import Failure, SweepRun, Variant
from compgen_scl.tasks import Dataset
from compgen_scl.tasks.vrr.settings import VrrSettings
from compgen_scl.tasks.vrr.task import PictureTask
from tests.sweep.loopback_cluster import LOOPBACK_ONLY

ROOT = Path(__file__).parents[2]
RUN = SweepRun(Variant("exact", None), 0.1, 0)

needs_ray = pytest.mark.skipif(not cluster_module.find_spec("ray"), reason="needs the ray extra")


@pytest.fixture
def cluster(monkeypatch):
    """The process that holds the cluster, and its address."""
    for name, value in (LOOPBACK_ONLY | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}).items():
        monkeypatch.setenv(name, value)
    # pytest's own folders have names too long for Ray's sockets.
    with TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder:
        command = [sys.executable, str(Path(__file__).with_name("loopback_cluster.py")), folder]
        environment = os.environ | {"HOME": folder, "PYTHONPATH": ""}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes) as process:
            address = next(line.split()[1] for line in process.stdout if line.startswith("address "))
            assert address.startswith("127.0.0.1:")
            yield process, address


@pytest.mark.slow
@needs_ray
def test_a_cluster_that_loses_a_worker_and_lacks_our_files_finishes_every_run(
    cluster, sweep, pictures, write_semiring, tmp_path, capsys
):
    nodes, address = cluster
    own = tmp_path / "own"
    shutil.copytree(pictures, own / "pictures")
    (own / "rule.scl").write_text('import "parts/inner.scl"')
    (own / "parts").mkdir()
    (own / "parts" / "inner.scl").write_text('import "triangle_boxes.scl"\nrel travelled(1)')
    in_training = [
        "assert 'runtime_resources' in compgen_scl.__file__",
        f"node, reached = os.environ['NODE_NAME'], pathlib.Path({str(tmp_path)!r})",
        "(reached / node).touch()",
        # The worker never gets further, and the head leaves it a run.
        "while node == 'worker' or not (reached / 'worker').exists(): time.sleep(0.1)",
    ]
    write_semiring(own / "semiring.py", "\n        ".join(in_training))
    grid = "--data own/pictures --rule boxes --program own/rule.scl --learning-rate 0.002 --seeds 2 --provenance"

    with sweep.start(f"{grid} own/semiring.py:Own --ray {address} --json") as process:
        try:
            sweep.wait_for(tmp_path / "head", process)
            print("gain a worker", file=nodes.stdin, flush=True)
            sweep.wait_for(tmp_path / "worker", process)
            own.rename("hidden")
            print("lose the worker", file=nodes.stdin, flush=True)
            output, errors = process.communicate(timeout=300)
        finally:
            process.kill()

    assert process.returncode == 0, errors
    assert json.loads(output)["results"][0]["seeds"] == [0, 1]
    remote = [Path("sweep", row["folder"]) for row in sweep.rows()]
    assert "travelled" in (remote[0] / "kept_program.scl").read_text()

    Path("hidden").rename(own)
    assert json.loads((remote[0] / "settings.json").read_text())["settings"]["program"] == str(own / "rule.scl")
    assert evaluate.main([str(remote[0]), "--provenance", "exact"]) == 0
    write_semiring(own / "here.py")
    sweep(f"{grid} own/here.py:Own --out local")
    for there, row in zip(remote, sweep.rows("local/results.csv"), strict=True):
        here = Path("local", row["folder"])
        assert (there / "weights.safetensors").read_bytes() == (here / "weights.safetensors").read_bytes()


@pytest.mark.slow
@needs_ray
def test_a_users_task_goes_to_a_cluster_with_its_program_and_its_neighbours(cluster, coins, tmp_path):
    where = (
        "assert 'runtime_resources' in sys.modules['compgen_scl'].__file__ and " + f"{str(tmp_path)!r} not in __file__"
    )
    task = coins({'"test":': '"dev": throws(8, settings.coins), "test":'}, in_loss=where)
    code = (
        "import sys; from compgen_scl.sweep import cluster, compare; cluster.TURN_SECONDS = 0\n"
        f"found = compare({task!r}, provenance='exact', seeds=1, epochs=2, learning_rate=[0.2, 0.2001],\n"
        f"    ray={cluster[1]!r}, out='there')\n"
        "sys.exit(str(found.failures) if found.failures else 0)"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True, timeout=300)

    (there,) = Path("there/runs").iterdir()
    assert len(list(Path("there").glob("trials/*/result.json"))) == 2
    assert "Resuming after epoch 1/2" in (there / "log.txt").read_text()
    assert json.loads((there / "settings.json").read_text())["task"] == str(Path(task).absolute())
    assert train.main(["--task", coins(), "--provenance", "exact", "--epochs", "2", "--out", "here"]) == 0
    assert (there / "weights.safetensors").read_bytes() == Path("here/weights.safetensors").read_bytes()


class FakeRay:
    """Runs nothing, and raises the given error for each result."""

    class exceptions:
        RayError = type("RayError", (Exception,), {})
        RayTaskError = type("RayTaskError", (RayError,), {})
        OutOfMemoryError = type("OutOfMemoryError", (RayError,), {})

    def __init__(self, error="RayError"):
        self.resources = {"CPU": 1, "GPU": 1}
        self.error, self.submitted = getattr(self.exceptions, error), []

    def remote(self, **options):
        return lambda function: SimpleNamespace(remote=lambda *arguments: self.submitted.append(options))

    def put(self, value): ...

    def cluster_resources(self):
        return self.resources

    def wait(self, running, timeout):
        return (running, []) if "GPU" in self.resources else ([], running)

    def get(self, reference):
        raise self.error


@pytest.fixture
def work():
    return Work.of("vrr", VrrSettings(device="cuda:1"), Dataset("none", {}))


def plan_of(work):
    return PlannedGrid(Grid((RUN.variant,), (0.1,), (0,)), work.unpack()[0], work, "none")


def workers_on(ray, work, folder):
    payload = cluster_module.Payload.of(work, work.unpack()[0], [])
    return cluster_module._Cluster(ray, [plan_of(work)], {"": payload}, SweepFolder(folder))


def test_a_cluster_that_has_no_gpu_or_loses_its_last_is_not_waited_for(work, tmp_path):
    ray = FakeRay()
    workers = workers_on(ray, work, tmp_path)
    workers.submit(RUN)
    del ray.resources["GPU"]
    for step in workers.collect, lambda: workers_on(ray, work, tmp_path):
        with pytest.raises(InputError, match="no node of the Ray cluster has one"):
            step()


@pytest.mark.parametrize(("error", "attempts"), [("OutOfMemoryError", 1), ("RayError", 4)])
def test_a_lost_run_is_tried_three_more_times_and_one_that_ran_out_of_memory_is_not(error, attempts, work, tmp_path):
    ray = FakeRay(error)
    workers = workers_on(ray, work, tmp_path)
    workers.submit(RUN)
    assert isinstance(workers.collect()[1], Failure)
    assert [options["max_retries"] for options in ray.submitted] == [0] * attempts


def test_a_run_uses_the_gpu_that_ray_shows_it_whichever_was_asked_for(work, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "perform", lambda work, *rest: work.settings["device"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert cluster_module.Payload.of(work, work.unpack()[0], []).perform(RUN, {}, 0, tmp_path)[0] == "cuda"


def test_ray_is_told_not_to_start_workers_with_uv_before_it_is_imported(work, tmp_path, monkeypatch):
    def imported(name):
        raise ImportError(os.environ.get("RAY_ENABLE_UV_RUN_RUNTIME_ENV"))

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(cluster_module, "import_module", imported)
    with pytest.raises(ImportError, match="0"):
        cluster_module.cluster_workers([plan_of(work)], SweepFolder(tmp_path), [], "127.0.0.1:1").__enter__()


@needs_ray
@pytest.mark.parametrize(
    "address", ["local", "127.0.0.1", "127.0.0.1:99999", "http://127.0.0.1:8265", "127.0.0.1:1/x", "[::1"]
)
def test_what_is_not_a_clusters_address_is_refused(sweep, address):
    assert "--ray must be HOST:PORT" in sweep.refusal(f"--ray {address}")


@needs_ray
def test_an_address_at_which_nothing_listens_is_refused_before_anything_is_written(sweep):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "nothing answers at" in sweep.refusal(f"--ray 127.0.0.1:{deaf.getsockname()[1]}")
    assert not Path("sweep").exists()


def test_without_ray_the_message_names_the_extra(sweep, monkeypatch):
    monkeypatch.setattr(cluster_module, "find_spec", lambda name: None)
    assert ".[ray]" in sweep.refusal("--ray auto")


def test_a_semirings_module_travels_with_the_code_unless_it_is_installed(tmp_path, monkeypatch, write_semiring):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "__init__.py").touch()
    write_semiring(tmp_path / "mine" / "fuzzy.py")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "mine", __import__("mine"))
    cluster_module._copy_code(tmp_path / "code", ["mine.fuzzy:Own", "torch.nn:Own", "exact"])
    assert sorted(path.name for path in (tmp_path / "code").iterdir()) == ["compgen_scl", "mine"]
    assert (tmp_path / "code" / "mine" / "fuzzy.py").is_file()
    assert (tmp_path / "code" / "compgen_scl" / "scallop_programs" / "boxes.scl").is_file()


def test_files_too_large_to_send_are_refused(pictures, monkeypatch):
    monkeypatch.setattr(cluster_module, "MOST_BYTES", 1000)
    settings = VrrSettings(data=str(pictures))
    with pytest.raises(InputError, match="over the limit"):
        cluster_module.Payload.of(Work.of("vrr", settings, PictureTask.load_data(settings)), settings, ["exact"])
