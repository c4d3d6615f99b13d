"""Whole sweeps of tiny tasks: several values of a flag, concepts, contexts of a task's own, and learning rates."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

from compgen_scl import InputError
from compgen_scl.__main__ import main
from compgen_scl.sweep import compare
from compgen_scl.sweep.request import conditions

STORED = Path(__file__).with_name("stored_by_2a7a37a")

PARITY = """
import torch
from compgen_scl.engine import Context
from compgen_scl.tasks import Dataset, Prediction, Settings, Task


class ParitySettings(Settings):
    coins: int = 2
    epochs: int = 1


class Parity(Task):
    Settings = ParitySettings

    def __init__(self, settings):
        super().__init__(settings)
        self.model = torch.nn.Linear(1, 1)

    @classmethod
    def load_data(cls, settings):
        return Dataset(f"{settings.coins} coins", {"train": [0, 1], "test": [0, 1]})

    def odd(self):
        heads = (0.01 * self.model(torch.ones(self.settings.coins, 1))).sigmoid()
        context = Context(self.settings.provenance, k=self.settings.k)
        context.add_program('''
            type heads(i32), coin(i32)
            rel parity(0, 0)
            rel parity(i + 1, 1 - p) = parity(i, p) and heads(i)
            rel parity(i + 1, p) = parity(i, p) and coin(i) and not heads(i)
            rel odd() = parity(i, 1) and not coin(i)
        ''')
        context.add_facts("heads", [(chance, (coin,)) for coin, chance in enumerate(heads[:, 0])])
        context.add_facts("coin", [(None, (coin,)) for coin in range(self.settings.coins)])
        context.run()
        return context.relation("odd")[0][0]

    def loss(self, batch):
        return -self.odd().log()

    def predict(self, batch):
        concepts = {"heads": (1, self.settings.coins)}
        return [Prediction.likeliest(1, {1: self.odd()}, concepts=concepts) for _ in batch]
"""

# The high rate is the best on two seeds and fails on the third. The tests favour the low one.
SCRIPTED = """
import torch
from compgen_scl.tasks import Dataset, Prediction, Task

RIGHT_OF_TEN = {0.00025: (5, 5, 5), 0.001: (8, 8, 8), 0.004: (10, 10, 6)}


class Scripted(Task):
    def __init__(self, settings):
        super().__init__(settings)
        self.model = torch.nn.Linear(1, 1)

    @classmethod
    def load_data(cls, settings):
        return Dataset("scripted", {"train": range(10), "dev": range(10), "test": range(-10, 0)})

    def loss(self, batch):
        with open("steps", "a") as steps:
            steps.write(".")
        return self.model.weight.sum()

    def predict(self, batch):
        right = RIGHT_OF_TEN[self.settings.learning_rate][self.settings.seed]
        return [Prediction("", 1, 1, 0 <= n < right or n < -right, 1.0) for n in batch]
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("parity.py").write_text(PARITY)
    Path("scripted.py").write_text(SCRIPTED)


def rows(file):
    return list(csv.DictReader(Path(file).read_text(encoding="utf-8").splitlines()))


@pytest.mark.slow
def test_a_sweep_grows_to_several_values_of_a_flag_and_measures_a_context_of_the_tasks_own(capsys):
    line = "compare --task parity.py:Parity --provenance difftopkproofs --k 1 --seeds 1 --out out --coins"
    assert main(f"{line} 2".split()) == 0
    capsys.readouterr()
    assert main(f"{line} 2 10".split()) == 0
    printed, logged = capsys.readouterr()

    few, many = rows("out/results.csv")
    assert "Runs: 2, done already: 1" in logged
    assert [(row["coins"], row["concept_test:heads"]) for row in (few, many)] == [("2", "0.5"), ("10", "0.1")]
    assert json.loads(Path("out", many["folder"], "settings.json").read_text())["settings"]["coins"] == 10
    assert ["difftopkproofs", "k=1", "10", "100.0", "10.0"] in map(str.split, printed.splitlines())
    assert float(few["reasoning_ms"]) > 0
    assert float(many["untrained_coverage"]) == pytest.approx(2**-9, rel=0.2)
    assert "at coins 10 cover 0.2%" in logged
    assert "at coins 2 cover" not in logged
    report = Path("out/report.md").read_text(encoding="utf-8")
    assert "| Provenance | --coins | test | Concept: heads |" in report
    assert "(by_coins.png)" in report
    assert Image.open("out/by_coins.png").height > 150

    assert main(f"{line} 10 3".split()) == 2
    assert "--coins set to 2, which this one leaves out" in capsys.readouterr().err


def test_each_combination_of_flags_gets_its_own_defaults_and_a_repeated_value_counts_once():
    found = conditions("wps", {"perception": ["clauses", "story"], "beam": [8, 8], "data": ["bundled", "generated"]})
    assert [(flags, settings.epochs, settings.beam) for flags, settings in found] == [
        ({"perception": "clauses"}, 15, 8),
        ({"perception": "story"}, 5, 8),
    ]
    for given, reason in ({"beam": []}, "--beam must be"), ({"beam": range(1, 20_000)}, "over the limit"):
        with pytest.raises(InputError, match=reason):
            conditions("wps", given)


@pytest.mark.slow
def test_a_rate_that_fails_on_a_later_seed_is_not_chosen_and_finding_that_out_costs_no_more():
    found = compare("scripted.py:Scripted", provenance="exact", epochs=50, batch_size=10)

    assert [(record["learning_rate"], record["reasoning_ms"]) for record in found.records] == [(0.001, None)] * 3
    assert len(Path("steps").read_text()) == 3 * 50 + (1 + 3 + 3) * 11
    assert "| exact | 50.0 | 80.0, 80.0, 80.0 (chosen) | 100.0, 100.0, 60.0 |" in found.report.read_text("utf-8")
    assert len(rows(found.folder / "learning_rates.csv")) == 7

    Path("steps").unlink()
    assert compare("scripted.py:Scripted", provenance="exact", epochs=50, batch_size=10).records == found.records
    assert not Path("steps").exists()


@pytest.mark.slow
def test_an_unfinished_sweep_of_release_0_1_goes_on_to_the_results_that_it_would_have_had():
    """Never regenerate the folder. One of its runs was killed in its second epoch."""
    shutil.copytree(STORED, "stored")
    then = rows("stored/results_once_finished.csv")
    for _ in "format 1", "as it was rewritten":
        found = compare("stored/lamps.py:Lamps", provenance="difftopkproofs", k=1, seeds=2, out="stored/sweep")
        for old, new in zip(then, found.records, strict=True):
            assert new["folder"] == old["folder"]
            for column in "accuracy_dev", "accuracy_test", "calibration_error":
                assert new[column] == pytest.approx(float(old[column]), abs=1e-5)
            assert new["concept_test:switch"] == new["accuracy_test"] / 2
        assert found.records[0]["reasoning_ms"] is None  # It was stored as 0.
        assert "| difftopkproofs k=1 | 81.2 | 93.8 (chosen) | 93.8 |" in found.report.read_text(encoding="utf-8")
    assert "Resuming after epoch 1/2" in (found.folder / found.records[1]["folder"] / "log.txt").read_text()
    assert not (found.folder / "trials").exists()
