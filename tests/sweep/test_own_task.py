import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from compgen_scl import InputError, train
from compgen_scl.sweep import compare
from compgen_scl.sweep.job import Work
from compgen_scl.sweep.local import PRELOADED
from compgen_scl.tasks import Dataset, Settings

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
DIES_ONCE = "self.steps == 6 and not os.path.exists('died') and (open('died', 'w'), os._exit(9))"


@pytest.mark.slow
def test_a_sweep_from_python_gives_a_record_for_each_run_with_the_coverage_of_top_k(coins):
    found = compare(coins(), provenance=["exact", "difftopkproofs"], k=[1, 8], seeds=1, coins=8, jobs=2)

    exact, top_1, top_8 = found.records
    assert exact.keys() == top_1.keys()
    assert [(each["provenance"], each["k"], each["status"]) for each in (exact, top_1)] == [
        ("exact", None, "ok"),
        ("difftopkproofs", 1, "ok"),
    ]
    assert exact["coverage"] is None
    assert top_1["untrained_coverage"] < 0.8
    assert (top_8["untrained_coverage"], top_8["coverage"]) == pytest.approx((1, 1), abs=1e-4)
    assert top_8["exact_distance"] < 1e-4 < top_1["exact_distance"]
    assert "## Coverage of the kept proofs" in found.report.read_text(encoding="utf-8")
    assert found.folder == Path("runs/compare-Coins")

    Path("own/coins.scl").write_text("type heads(i32)\nrel any_heads() = heads(0)")
    with pytest.raises(InputError, match=r"before coins\.scl was edited"):
        compare("own/coins.py:Coins", provenance=["exact", "difftopkproofs"], k=[1, 8], seeds=1, coins=8)


@pytest.mark.slow
def test_distance_is_measured_from_auto_where_exact_refuses(coins):
    task = coins(
        {
            '"heads": range(settings.coins)': '"heads": InputMapping(range(4), disjunctive=True)',
            "import torch\n": "import torch\nfrom compgen_scl.engine import InputMapping\n",
            ".sigmoid()": ".sigmoid().clamp(min=0.3)",
        }
    )
    found = compare(task, provenance="difftopkproofs", k=1, seeds=1)
    assert found.records[0]["distance_from"] == "auto"
    assert found.records[0]["exact_distance"] > 0.01
    assert "Distance from auto, %" in found.report.read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_script_can_compare_a_class_of_its_own(coins):
    coins()
    call = (
        "from compgen_scl.sweep import compare; print(compare(Coins, provenance='exact', seeds=1).records[0]['status'])"
    )
    source = Path("own/coins.py").read_text()

    def script(ending):
        Path("own/script.py").write_text(f"{source}\n{ending}\n")
        return subprocess.run([sys.executable, "own/script.py"], env=ENVIRONMENT, capture_output=True, text=True)

    assert "put this under if __name__" in script(call).stderr
    assert script(f"if __name__ == '__main__':\n    {call}").stdout == "ok\n"


@pytest.mark.slow
@pytest.mark.parametrize(("changes", "resumes"), [({}, True), ({"batch_size": 17}, False)])
def test_a_run_that_died_goes_on_from_its_checkpoint_unless_the_sweep_has_changed(coins, changes, resumes):
    task, grid = coins(in_loss=DIES_ONCE), {"provenance": "exact", "seeds": 1}
    assert "status 9" in compare(task, **grid).failures[0]["error"]
    found = compare(task, **grid, **changes)

    run = found.folder / found.records[0]["folder"]
    assert ("Resuming after epoch 1/3" in (run / "log.txt").read_text()) == resumes
    assert json.loads((run / "settings.json").read_text())["settings"].items() >= changes.items()
    assert train.main(["--task", task, "--provenance", "exact", "--out", "alone"]) == 0
    assert (run / "weights.safetensors").read_bytes() == Path("alone/weights.safetensors").read_bytes()


def test_examples_that_cannot_be_sent_to_a_worker_are_refused(coins):
    task = coins({'"test": throws(32, settings.coins)': '"test": [lambda: 0]'})
    with pytest.raises(InputError, match=r"coins\.py:\d+: compare must be able to pickle"):
        compare(task)


def test_slices_of_one_tensor_do_not_each_take_all_of_it():
    images = torch.rand(100, 1000)
    work = Work.of("vrr", Settings(), Dataset("slices", {"train": list(images)}))
    assert len(pickle.dumps(work)) < 2 * images.nbytes
    assert torch.equal(torch.stack(work.unpack()[1].splits["train"]), images)


@pytest.mark.slow
def test_nothing_asks_cuda_for_its_devices_before_the_fork():
    code = (
        "import importlib, sys, torch\n"
        "torch._C._cuda_getDeviceCount = lambda: sys.exit('asked')\n"
        "torch.cuda._is_compiled = lambda: True\n"
        f"for name in {PRELOADED}: importlib.import_module(name)"
    )
    subprocess.run([sys.executable, "-c", code], env=ENVIRONMENT, check=True)
