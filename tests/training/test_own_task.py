import json
import shutil
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch
from safetensors.torch import load_file

import compgen_scl
from compgen_scl.engine import foreign_function
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS
from compgen_scl.tasks import Settings, Task
from compgen_scl.tasks.registry import reference, task_class


def line_of(text):
    return next(n for n, line in enumerate(Path("own/coins.py").read_text().splitlines(), 1) if text in line)


@pytest.mark.slow
def test_a_task_in_a_file_learns_with_its_own_flags_and_our_provenance(cli, coins):
    result = cli.json(f"train --task {coins()} --coins 3 --provenance exact")
    assert (result["task"], result["run"]) == ("Coins", "runs/Coins")
    assert result["accuracy"]["test"] > 0.9
    assert 0 < result["timings"]["stages"]["model"]["reasoning_share"] < 1
    assert json.loads(Path("runs/Coins/settings.json").read_text())["settings"]["coins"] == 3
    assert "--coins must be at least 1" in cli.refusal(f"train --task {coins()} --coins 0")


@pytest.mark.slow
def test_a_run_says_how_its_probabilities_were_found(cli, coins):
    result = cli.json(f"train --task {coins()}")
    assert result["precision"] == {"method": "exact", "standard_error": 0, "rows": {"exact": 64 + 32}}
    assert result["training"]["model"]["precision"]["rows"] == {"exact": 64}
    evaluate = f"evaluate runs/Coins --task {coins()}"
    assert "Probabilities: top-k" in cli(f"{evaluate} --k 2").out
    assert 0 < cli.json(f"{evaluate} --provenance sampledworlds")["precision"]["standard_error"] < 0.01


def test_the_number_of_sampled_worlds_is_a_setting(coins):
    assert Settings().worlds == DEFAULT_WORLDS
    task = task_class(coins())
    photos = task.load_data(task.Settings()).splits["test"]

    def error(worlds):
        sampled = task(task.Settings(provenance="sampledworlds", worlds=worlds))
        exact = task(task.Settings(provenance="exact"))
        exact.model = sampled.model.eval()
        return (sampled.chances(photos) - exact.chances(photos)).abs().mean()

    torch.manual_seed(0)
    assert error(64) > 5 * error(64**3)


def test_help_lists_the_tasks_own_flags(cli, coins, capsys):
    with pytest.raises(SystemExit):
        cli(f"compare --help --task {coins()}")
    assert "how many are thrown (default: 4)" in capsys.readouterr().out


def test_a_run_opens_only_when_its_task_is_named_again_and_that_may_have_moved(cli, coins):
    trained = cli.json(f"train --task {coins()} --out run")
    shutil.copytree("own", "moved")
    Path("own/coins.py").write_text("open('imported', 'w')")
    for command in ("evaluate run", "train --resume run", "solve run text"):
        assert f"if you trust that code, pass --task {Path.cwd()}/own/coins.py:Coins" in cli.refusal(command)
    assert not Path("imported").exists()

    assert cli.json("evaluate run --task moved/coins.py:Coins")["accuracy"] == trained["accuracy"]
    model = compgen_scl.Run("run", task=task_class("moved/coins.py:Coins")).task.model
    assert torch.equal(model[2].weight, load_file("run/weights.safetensors")["2.weight"])


def test_an_installed_task_is_found_by_its_entry_point(cli, coins, monkeypatch):
    coins()
    Path("own/coins-1.dist-info").mkdir()
    Path("own/coins-1.dist-info/METADATA").write_text("Name: coins\nVersion: 1\n")
    Path("own/coins-1.dist-info/entry_points.txt").write_text("[compgen_scl.tasks]\ntosses = coins:Coins\n")
    monkeypatch.syspath_prepend("own")
    try:
        cli("train --task tosses --out run")
        cli("evaluate run --task tosses")
    finally:
        sys.modules.pop("coins", None)
    assert "choose from toy, other, tosses" in cli.refusal("train --task toss")


def test_a_run_saves_only_the_weights_that_its_task_names(cli, coins):
    only = "    def saved_weights(self):\n        return self.model[2].state_dict(prefix='2.')\n\n    def loss("
    task = coins({"    def loss(": only})
    trained = cli.json(f"train --task {task} --out run")
    assert set(load_file("run/weights.safetensors")) == {"2.weight", "2.bias"}
    assert cli.json(f"evaluate run --task {task}")["accuracy"] == trained["accuracy"]


def test_a_tasks_number_of_threads_holds_only_while_it_trains(cli, coins, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    task = coins({"self.steps = 0": "self.steps, self.threads = 0, 2"}, in_loss="assert torch.get_num_threads() == 2")
    cli(f"train --task {task} --epochs 1")
    assert torch.get_num_threads() == 1


def test_a_tasks_program_may_call_python_but_not_on_upstreams_engine(coins, tmp_path):
    (tmp_path / "flip.scl").write_text("type side(i32)\nrel other($flip(n)) = side(n)")
    flip = foreign_function("flip", [int], ret_type=int)(lambda side: 1 - side)
    kind = task_class(coins())
    module = kind(kind.Settings()).load_program(tmp_path / "flip.scl", foreign_functions=[flip])
    assert module.derive([("side", (0,))], "other") == ((1,),)
    with pytest.raises(compgen_scl.InputError, match="takes no `foreign_functions`; use the embedded engine"):
        kind.Settings(engine="scallopy").load_program(tmp_path / "flip.scl", foreign_functions=[flip])


def test_upstreams_module_gets_upstreams_mappings(coins, monkeypatch):
    fake = MagicMock()
    fake.InputMapping = lambda rows, **rest: (rows, rest)
    monkeypatch.setitem(sys.modules, "scallopy", fake)
    mapping = "__import__('compgen_scl').engine.InputMapping({0: range(2), 1: ['a']}, disjunctive_dim=1)"
    kind = task_class(coins({"range(settings.coins)": mapping}))
    kind(kind.Settings(engine="scallopy", k=5))
    options = fake.Module.call_args.kwargs
    rows, rest = options["input_mappings"]["heads"]
    assert (options["k"], rows, rest["disjunctive_dim"]) == (5, [[(0, "a")], [(1, "a")]], 1)


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        ("import torch\n", "import torhc\n", "import torhc", "ModuleNotFoundError: No module named 'torhc'"),
        ("def loss(self, batch):", "def loss(self, batch)", "def loss", "SyntaxError"),
        ("self.steps += 1", "self.step += 1", "self.step +=", "AttributeError"),
        ("nn.Linear(8, 1)", "nn.Linear(7, 1)", "self.logic(heads", "RuntimeError: mat1 and mat2"),
        ("self.logic(heads", "self.logic(head", "self.logic(head", "heads"),
        ('"coins.scl"', '"coin.scl"', "coin.scl", "coin.scl"),
        ("class Coins(Task)", "class Coins", "class Coins:", "must subclass compgen_scl.tasks.Task"),
        ("CoinSettings(Settings)", "CoinSettings", "class CoinSettings", "must subclass compgen_scl.tasks.Settings"),
        ("    Settings = CoinSettings\n", "", "throws(64", "coins"),
        ("    coins: int", "    out: int", "class CoinSettings", "the commands have a flag --out"),
        (
            "coins: int = Field(4, ge=1,",
            "coins: dict = Field({},",
            "class CoinSettings",
            "no flag can be made for coins",
        ),
        ("def predict", "def guess", "class Coins(", "needs a method called predict"),
        ("    @classmethod\n", "", "def load_data", "must be a @classmethod"),
        ('Dataset("coins", ', "(", "@classmethod", "must give a Dataset"),
        ("self.model = ", "self.net = ", "class Coins(", "self.model"),
        ("labels)\n", "labels, reduction='none')\n", "def loss", "one number, not Tensor of shape (16,)"),
        ("in scored]", "in scored][1:]", "def predict", "a list of 64 Predictions"),
        (
            "    def loss(",
            "    def saved_weights(self):\n        return {}\n\n    def loss(",
            "class Coins(",
            "would lose",
        ),
        ("nn.Linear(8, 1))", "nn.Linear(8, 1)).requires_grad_(False)", "class Coins(", "no weight to train"),
    ],
)
def test_a_faulty_task_gets_a_message_with_its_file_and_line(cli, coins, old, new, place, message):
    error = cli.refusal(f"train --task {coins({old: new})} --out run")
    assert f"coins.py:{line_of(place)}: " in error
    assert message in error
    assert "Traceback" not in error


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("own/coins.py", "give your own as own/coins.py:Class"),
        ("own/coins.py:Coin", "its tasks are: Coins"),
        ("own/absent.py:Coins", "there is no file own/absent.py"),
        ("absent.module:Coins", "No module named 'absent'"),
    ],
)
def test_a_task_that_cannot_be_found_is_refused(cli, coins, task, message):
    coins()
    assert message in cli.refusal(f"train --task {task}")


def test_an_error_is_not_put_down_to_a_library_in_another_site_folder(cli, coins, monkeypatch):
    Path("site-packages").mkdir()
    Path("site-packages/brittle.py").write_text("def snap():\n    raise ValueError('snapped')")
    monkeypatch.syspath_prepend("site-packages")
    message = cli.refusal(f"train --task {coins(in_loss='import brittle; brittle.snap()')}")
    assert f"coins.py:{line_of('brittle')}: ValueError: snapped" in message


def test_a_class_that_workers_could_not_import_is_refused():
    class Local(Task): ...

    with pytest.raises(compgen_scl.InputError, match=r"top level of a \.py file"):
        reference(Local)
