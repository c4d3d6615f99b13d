import json
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from filelock import FileLock
from PIL import Image

from compgen_scl.training.checkpoint import Checkpoints
from tests.training import toy
from tests.training.helpers import contents, press_ctrl_c

STEPS_IN_AN_EPOCH = 4


def read(file):
    return json.loads(Path(file).read_text())


def test_a_run_learns_and_an_unanswered_example_counts_as_wrong(run):
    metrics = read(run / "metrics.json")
    assert metrics["accuracy"] == {"train": 1.0, "dev": 1.0, "similar": 0.75}
    assert metrics["unanswered"] == {"train": 0, "dev": 0, "similar": 1}
    assert metrics["concept_accuracy"]["similar"] == {"positive": 1.0}


def test_the_folder_holds_every_part_with_its_format(run):
    documents = {"settings.json", "curve.json", "timings.json", "metrics.json"}
    assert set(contents(run)) == documents | {"weights.safetensors", "predictions.jsonl", "curve.png", "sheet-0.txt"}
    assert {read(run / name)["format"] for name in documents} == {1}
    rows = [json.loads(line) for line in (run / "predictions.jsonl").read_text().splitlines()]
    assert len(rows) == 38
    assert rows[-1].pop("probability") > 0.5
    assert rows[-1] == {
        "format": 1,
        "split": "similar",
        "id": "15",
        "expected": True,
        "predicted": True,
        "correct": True,
        "answered": None,
        "details": {"size": 15},
    }


@pytest.mark.slow
def test_the_curve_and_its_plot_follow_the_loss_and_only_the_dev_splits(run):
    epochs = read(run / "curve.json")["epochs"]
    assert [epoch["epoch"] for epoch in epochs] == [1, 2, 3]
    assert epochs[-1]["loss"] < epochs[0]["loss"]
    assert epochs[-1]["accuracy"] == {"dev": 1.0}
    with Image.open(run / "curve.png") as image:
        assert image.width > 2 * image.height


def test_the_table_names_the_data_and_shows_the_papers_figures_and_the_concepts(cli):
    output = cli("train --task toy")
    assert "Data: small numbers" in output.out
    assert ["similar", "4", "75.0%", "86.6%", "1", "100.0%"] in [line.split() for line in output.out.splitlines()]
    assert "epoch 3/3" in output.err


def test_odd_split_names_stay_text_in_the_table_and_the_plot(cli):
    Path("d.json").write_text(json.dumps({"train": [1, -1], "[/b]:cat:\x1b[2J": [1], r"dev $\oops$": [1]}))
    output = cli("train --task toy --data d.json")
    assert r"[/b]:cat:\x1b[2J" in output.out
    assert "\x1b" not in output.out + output.err


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_split_name_of_any_script_or_length_takes_one_line_in_the_table_and_the_plot(cli):
    Path("d.json").write_text(json.dumps({"train": [1, -1], "dev\nb\tc": [1], "dev 日本語": [1], "dev " * 99: [1]}))
    output = cli("train --task toy --data d.json")
    assert r"dev\nb\tc" in output.out
    assert r"dev\nb\tc" in output.err


def test_json_is_all_that_reaches_standard_output(cli):
    result = cli.json("train --task toy --out run")
    assert result["accuracy"] == read("run/metrics.json")["accuracy"]
    assert result["run"] == "run"
    assert 0 < result["timings"]["training_seconds"] < result["timings"]["total_seconds"]
    assert result["timings"]["backend"] == "cpu"


def test_the_same_seed_gives_the_same_bytes_and_another_does_not(cli, run):
    cli("train --task toy --out again")
    cli("train --task toy --out other --seed 1")
    assert contents("again") | {"timings.json": None} == contents(run) | {"timings.json": None}
    assert contents("other")["weights.safetensors"] != contents(run)["weights.safetensors"]


def test_unexplained_examples_are_counted_and_reported(cli):
    Path("d.json").write_text(json.dumps({"train": [1, 0, -1, 0, 2]}))
    assert "cannot explain: 2 of 5" in cli("train --task toy --data d.json --out run").out
    assert read("run/metrics.json")["training"]["sign"]["unexplained"] == 2


@pytest.mark.parametrize(("examples", "warned"), [([0, 0], True), ([0, 1], False)])
def test_a_run_that_explains_no_example_warns_that_it_learned_nothing(cli, examples, warned):
    Path("d.json").write_text(json.dumps({"train": examples}))
    assert ("learned nothing" in cli("train --task toy --data d.json").err) == warned


def test_without_out_each_run_gets_a_new_folder(cli):
    assert [cli.json("train --task toy")["run"] for _ in range(2)] == ["runs/toy", "runs/toy-2"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--epochs 0", "--epochs must be at least 1, not 0"),
        ("--k -1", "--k must be at least 1"),
        ("--seed 99999999999999999999999", "--seed must be at most"),
        ("--learning-rate nan", "--learning-rate must be a finite number"),
        ("--engine prolog", "--engine must be one of embedded, scallopy"),
        ("--provenance guess", "unknown provenance"),
        ("--provenance absent.py:Mine", "absent.py:Mine"),
        ("--shape round", "--shape belongs to --task other"),
        ("--no-mirror", "--no-mirror belongs to --task other"),
        ("--device abacus", "cannot use the device 'abacus'"),
        ("--device cuda:99", "cannot use the device 'cuda:99'"),
        ("--device meta", "cannot use the device 'meta'"),
        ("--out file", "cannot make the folder file"),
        ("--out file/run", "cannot make the folder file/run"),
    ],
)
def test_bad_flags_are_refused_before_any_work(cli, flags, message):
    Path("file").write_text("mine")
    error = cli.refusal(f"train --task toy --json {flags}")
    assert message in error
    assert "chatter" not in error
    assert [path.name for path in Path().iterdir()] == ["file"]


def test_data_without_a_train_split_is_refused_and_leaves_no_folder(cli):
    Path("d.json").write_text(json.dumps({"test": [1]}))
    assert "split called train (its splits: test)" in cli.refusal("train --task toy --data d.json --out run")
    assert not Path("run").exists()


def test_a_finished_run_is_not_overwritten_unasked(cli, run):
    before = contents(run)
    assert "already holds a finished run" in cli.refusal("train --task toy --out run --seed 1")
    assert contents(run) == before


def test_an_unrelated_folder_is_not_written_to_unasked(cli):
    Path("mine").mkdir()
    Path("mine/settings.json").write_text('{"format": 1}')
    assert "already holds other files" in cli.refusal("train --task toy --out mine")
    assert contents("mine") == {"settings.json": b'{"format": 1}'}


def test_an_empty_folder_is_used(cli):
    Path("empty").mkdir()
    cli("train --task toy --out empty")
    assert Path("empty/metrics.json").exists()


def test_overwrite_replaces_the_run_and_keeps_other_files(cli, run):
    (run / "notes.txt").write_text("mine")
    expected = set(contents(run)) - {"sheet-0.txt"} | {"sheet-1.txt"}
    cli("train --task toy --out run --seed 1 --overwrite")
    assert {path.name for path in run.iterdir()} == expected
    assert read(run / "settings.json")["settings"]["seed"] == 1


def test_overwrite_removes_nothing_outside_the_folder(cli, run):
    Path("mine").write_text("mine")
    (run / "metrics.json").write_text(json.dumps({"format": 1, "illustrations": ["../mine"]}))
    cli("train --task toy --out run --overwrite")
    assert Path("mine").read_text() == "mine"


def test_an_overwrite_that_fails_loses_nothing(cli, run):
    before = contents(run)
    assert "absent.json" in cli.refusal("train --task toy --out run --overwrite --data absent.json")
    assert contents(run) == before
    assert not (run / "unfinished").exists()


def test_an_interrupted_overwrite_keeps_both_runs(cli, run, monkeypatch):
    before = contents(run)
    press_ctrl_c(monkeypatch, toy.ToyTask, "loss", STEPS_IN_AN_EPOCH + 1)
    assert "run/unfinished keeps epoch 1/3" in cli("train --task toy --out run --overwrite --seed 1", status=130).err
    assert contents(run) == before
    assert cli.json("evaluate run/unfinished")["finished"] is False


def test_ctrl_c_keeps_the_last_finished_epoch(cli, monkeypatch):
    press_ctrl_c(monkeypatch, toy.ToyTask, "loss", 2 * STEPS_IN_AN_EPOCH + 2)
    assert "run keeps epoch 2/3" in cli("train --task toy --out run", status=130).err
    assert set(contents("run")) == {"settings.json", "weights.safetensors", "checkpoint.safetensors", "curve.json"}
    output = cli("evaluate run --json")
    assert json.loads(output.out)["accuracy"]["dev"] == 1.0
    assert "unfinished; its weights are from epoch 2/3" in output.err


@pytest.mark.parametrize("step", [2, STEPS_IN_AN_EPOCH + 2], ids=["before an epoch ends", "after"])
def test_an_unfinished_run_is_replaced_only_when_asked_and_once_the_new_one_ends(cli, monkeypatch, step):
    press_ctrl_c(monkeypatch, toy.ToyTask, "loss", step)
    cli("train --task toy --out run", status=130)
    before = contents("run")
    error = cli.refusal("train --task toy --out run --seed 1")
    assert "train --resume run" in error and "--overwrite" in error
    press_ctrl_c(monkeypatch, toy.ToyTask, "loss", STEPS_IN_AN_EPOCH + 2)
    cli("train --task toy --out run --seed 1 --overwrite", status=130)
    assert contents("run") == before
    cli("train --task toy --out run --seed 2 --overwrite")
    assert read("run/settings.json")["settings"]["seed"] == 2
    assert "checkpoint.safetensors" not in contents("run")


def test_ctrl_c_in_the_first_epoch_leaves_only_the_settings(cli, monkeypatch):
    press_ctrl_c(monkeypatch, toy.ToyTask, "loss", 2)
    assert "no epoch had finished; go on with train --resume run" in cli("train --task toy --out run", status=130).err
    assert set(contents("run")) == {"settings.json"}


def test_ctrl_c_waits_for_a_save_in_progress(cli, monkeypatch):
    press_ctrl_c(monkeypatch, Checkpoints, "write", 2)
    assert "run keeps epoch 2/3" in cli("train --task toy --out run", status=130).err
    assert len(read("run/curve.json")["epochs"]) == 2


def test_a_full_disk_leaves_the_last_whole_checkpoint(cli, monkeypatch):
    writes = count(1)

    def sync(descriptor):
        if next(writes) > 4:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", sync)
    error = cli.refusal("train --task toy --out run")
    assert "No space left on device: 'run/checkpoint.safetensors'" in error
    assert set(contents("run")) == {"settings.json", "weights.safetensors", "checkpoint.safetensors", "curve.json"}
    assert "epoch 1/3" in cli("evaluate run").err


def test_two_runs_cannot_share_a_folder(cli):
    Path("run").mkdir()
    with FileLock("run/.compgen-scl.lock"):
        assert "another run is being trained" in cli.refusal("train --task toy --out run --overwrite")


def test_stages_train_in_turn_and_one_with_no_examples_is_passed_over(cli, monkeypatch):
    stages, modes = toy.ToyTask.stages, []

    def three_stages(task, train):
        (whole,) = stages(task, train)

        def loss(batch):
            modes.append((task.model[0].training, task.model[3].training))
            return task.loss(batch)

        first = replace(whole, name="first", network=task.model[0], loss=loss, epochs=1)
        return [first, replace(whole, epochs=2, loss=loss), replace(whole, name="idle", examples=[])]

    monkeypatch.setattr(toy.ToyTask, "stages", three_stages)
    cli("train --task toy --out run")
    epochs = [(epoch["stage"], list(epoch["accuracy"])) for epoch in read("run/curve.json")["epochs"]]
    assert epochs == [("first", []), ("sign", ["dev"]), ("sign", ["dev"])]
    assert modes == [(True, False)] * STEPS_IN_AN_EPOCH + [(True, True)] * 2 * STEPS_IN_AN_EPOCH
