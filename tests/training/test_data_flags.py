from pathlib import Path

import pytest

TASK = """
import torch
from compgen_scl.tasks import Dataset, Prediction, Settings, Task


class SignSettings(Settings):
    run: int = 6
    border: int = 20
    scale: float = 1.0
    columns: int = 1
    penalty: float = 0.0
    epochs: int = 1


class Signs(Task):
    Settings = SignSettings

    def __init__(self, settings):
        super().__init__(settings)
        self.model = torch.nn.Linear(settings.columns, 1)

    @classmethod
    def load_data(cls, settings):
        numbers = torch.randn(100, settings.columns) * settings.scale
        train, rest = numbers.tensor_split([settings.border])
        return Dataset("signs", {"train": train, "test": rest[: settings.run]})

    def chances(self, batch):
        return self.model(torch.stack(list(batch)) / self.settings.scale).sigmoid()[:, 0]

    def loss(self, batch):
        return self.chances(batch).mean() + self.settings.penalty

    def predict(self, batch):
        scored = zip(batch, self.chances(batch))
        return [Prediction.likeliest(bool(x[0] > 0), {True: p, False: 1 - p}) for x, p in scored]
"""
EVALUATE = "evaluate run --task signs.py:Signs"


@pytest.fixture
def signs(cli, monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("signs.py").write_text(TASK)
    cli("train --task signs.py:Signs --out run")


def test_a_flag_that_changes_only_the_data_needs_no_declaration(cli, signs):
    result = cli.json(f"{EVALUATE} --run 37 --penalty 0")
    assert (result["examples"], result["changed"]) == ({"train": 20, "test": 37}, {"run": 37})
    assert result["tests"] == {"splits": ["test"], "examples": 37, "accuracy": result["accuracy"]["test"]}
    assert cli.json(f"{EVALUATE} --run 6") == cli.json(EVALUATE)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--penalty 1", "--penalty 1.0 does not change the task's data"),
        ("--run 9 --penalty 1", "--penalty 1.0 does not change the task's data"),
        ("--columns 2", "do not fit the networks of --columns 2"),
        ("--scale 3", "--scale 3.0 changes how the task predicts"),
        ("--scale inf", "--scale must be a finite number"),
    ],
)
def test_a_flag_that_does_less_or_more_than_change_the_data_is_refused(cli, signs, flags, reason):
    assert reason in cli.refusal(f"{EVALUATE} {flags}")


def test_examples_that_the_run_learned_from_stay_out_of_the_tests(cli, signs):
    assert cli.json(f"{EVALUATE} --border 16")["examples"] == {"train": 16, "test": 2}
    assert "learned from 4 of the examples in test" in cli(f"{EVALUATE} --border 16").err


def test_the_tasks_flags_need_the_task(cli, signs, capsys):
    with pytest.raises(SystemExit):
        cli("evaluate run --border 16")
    assert "need its --task" in capsys.readouterr().err


@pytest.mark.slow
def test_the_logic_is_rebuilt_for_longer_inputs_once_the_task_declares_their_size(cli, coins):
    cli(f"train --task {coins()} --coins 2 --out run")
    assert "add SIZES = ('coins',)" in cli.refusal(f"evaluate run --task {coins()} --coins 6")

    task = coins({"    epochs: int = 3": "    epochs: int = 3\n    SIZES = ('coins',)"})
    assert cli.json(f"evaluate run --task {task} --coins 6")["accuracy"]["test"] > 0.9
