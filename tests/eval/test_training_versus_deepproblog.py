"""No test here depends on how long anything takes."""

import json
from dataclasses import replace
from importlib.util import find_spec

import pytest

from compgen_scl import train
from compgen_scl.tasks.vrr.generator import RECIPES
from eval import training_versus_deepproblog as benchmark

needs_deepproblog = pytest.mark.skipif(find_spec("deepproblog") is None, reason="needs the deepproblog extra")

pytestmark = pytest.mark.slow


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(benchmark, "in_fresh_process", lambda function, *arguments: function(*arguments))
    for split, recipe in RECIPES.items():
        monkeypatch.setitem(RECIPES, split, replace(recipe, size=48 if split == "train" else 4))


def run(contender, accuracy, networks, reasoning):
    training = networks + reasoning
    seconds = {"networks": networks, "reasoning": reasoning, "training": training, "rest": 2}
    return {"contender": contender, "seconds": seconds | {"whole": training + 2}, "accuracy": accuracy}


def test_speedups_and_gaps_compare_means_over_seeds():
    runs = [
        run("DeepProbLog", {"a": 0.9, "b": 0.5}, networks=5, reasoning=15),
        run("DeepProbLog", {"a": 0.7, "b": 0.5}, networks=5, reasoning=35),
        run("exact", {"a": 0.7, "b": 1.0}, networks=5, reasoning=1),
        run("exact", {"a": 0.8, "b": 1.0}, networks=5, reasoning=1),
    ]
    exact = benchmark.summary(runs)["exact"]
    assert exact["speedup"] == {"whole": 4, "training": 5, "reasoning": 25}
    assert exact["training_speedup_cap"] == 6
    assert exact["worst_accuracy_gap"] == pytest.approx(-0.05)


@needs_deepproblog
def test_each_contender_is_scored_on_every_split_as_train_would_score_it(small, capsys, tmp_path):
    flags = ["--task", "vrr", "--rule", "boxes", "--epochs", "2", "--batch-size", "8", "--json"]
    assert benchmark.main([*flags, "--seeds", "1"]) == 0
    [result] = json.loads(capsys.readouterr().out)["results"]
    assert train.main([*flags, "--seed", "1", "--out", str(tmp_path)]) == 0
    trained = json.loads(capsys.readouterr().out)

    assert [each["contender"] for each in result["runs"]] == ["DeepProbLog", "exact", "difftopkproofs"]
    assert all(list(each["accuracy"]) == list(RECIPES) and each["seconds"]["reasoning"] > 0 for each in result["runs"])
    assert result["runs"][-1]["accuracy"] == trained["accuracy"]


@needs_deepproblog
def test_word_problems_get_tables_of_time_and_accuracy(small, capsys, tmp_path):
    problems, splits = tmp_path / "problems.jsonl", ("train", "dev", "[/mine]")
    text = "Ann has 5 pears. She eats 2 pears. How many pears does Ann have now?"
    problems.write_text("\n".join(json.dumps({"text": text, "answer": 3, "split": s}) for s in splits))
    assert benchmark.main(["--task", "wps", "--data", str(problems), "--epochs", "1", "--seeds", "0"]) == 0
    printed, logged = capsys.readouterr()
    assert "epoch 1/1" in logged and "dev " not in logged
    assert all(text in printed for text in ("Networks", "Times faster than DeepProbLog", "[/mine]"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--seed", "1"], "use --seeds"),
        (["--seeds", "0", "-1"], "at least 0"),
        (["--engine", "scallopy"], "--engine does not apply"),
        (["--program", "mine.scl"], "ProbLog counterpart"),
        (["--provenance", "unknown"], "unknown"),
        (["--rule", "touches"], "belongs to --task vrr"),
    ],
)
def test_a_bad_flag_is_refused_before_any_training(capsys, monkeypatch, flags, message):
    monkeypatch.delattr(benchmark, "compare")
    assert benchmark.main(flags) == 2
    assert message in capsys.readouterr().err
