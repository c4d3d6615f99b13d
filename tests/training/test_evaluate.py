import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from compgen_scl.training.run_folder import RunFolder
from tests.training import toy


def edit_settings(run, change):
    saved = json.loads((run / "settings.json").read_text())
    change(saved)
    (run / "settings.json").write_text(json.dumps(saved))


def test_a_saved_run_scores_as_it_did_in_training(cli, run):
    metrics = json.loads((run / "metrics.json").read_text())
    del metrics["training"], metrics["illustrations"]
    assert cli.json("evaluate run") == metrics | {"run": "run", "finished": True}


@pytest.mark.parametrize(
    ("splits", "expected"),
    [({"train": [20, 0]}, {"train": 0.5}), ({"my split": [-20], "empty": []}, {"my split": 1.0})],
)
def test_every_split_of_other_data_is_scored(cli, run, splits, expected):
    Path("d.json").write_text(json.dumps(splits))
    result = cli.json("evaluate run --data d.json")
    assert (result["accuracy"], result["published"]) == (expected, {})


def test_data_with_no_examples_is_refused(cli, run):
    Path("d.json").write_text('{"test": []}')
    assert "d.json has no examples" in cli.refusal("evaluate run --data d.json")


def test_the_runs_data_is_found_from_another_directory(cli, monkeypatch):
    Path("d.json").write_text(json.dumps({"train": [1, -1]}))
    cli("train --task toy --data d.json --out run")
    monkeypatch.chdir("run")
    assert cli.json("evaluate .")["examples"] == {"train": 2}


def test_a_data_sets_name_is_not_taken_for_a_folder_of_that_name(cli):
    Path("numbers").mkdir()
    cli("train --task toy --out run")
    assert cli.json("evaluate run")["data"] == "small numbers"


def test_flags_override_the_runs_reasoning_and_nothing_else(cli, monkeypatch):
    cli("train --task toy --out run --k 7 --width 3")
    seen, restore = [], toy.ToyTask.restore
    monkeypatch.setattr(
        toy.ToyTask, "restore", lambda settings, state: seen.append(settings) or restore(settings, state)
    )
    cli("evaluate run --engine scallopy --provenance diffminmaxprob")
    assert seen == [toy.ToySettings(k=7, width=3, engine="scallopy", provenance="diffminmaxprob")]


def test_code_named_by_a_run_must_be_asked_for_again(cli, run):
    edit_settings(run, lambda saved: saved["settings"].update(provenance="mine.py:Semiring"))
    assert "pass --provenance mine.py:Semiring" in cli.refusal("evaluate run")
    cli("evaluate run --provenance mine.py:Semiring")


def test_a_run_from_before_a_setting_existed_gets_its_former_value(run):
    edit_settings(run, lambda saved: saved.update(settings={"epochs": 9}))
    assert RunFolder(run).read_settings() == (
        "toy",
        toy.ToySettings(epochs=9, dropout=False, wmc_with_disjunctions=False),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(format=2), "has format 2, and this release reads up to 1; upgrade"),
        (lambda saved: saved.update(format="1"), "has no format number"),
        (lambda saved: saved.update(task="chess"), "if you trust that code, pass --task chess"),
        (lambda saved: saved.update(task=[]), "lacks the task or its settings"),
        (lambda saved: saved["settings"].update(depth=2), "no setting called 'depth'; upgrade"),
        (lambda saved: saved["settings"].update(k="3"), "--k must be a whole number, not '3'"),
        (lambda saved: saved["settings"].update(provenance=None), "--provenance must be text"),
        (lambda saved: saved["settings"].update(width=2), "does not fit the networks"),
    ],
)
def test_edited_settings_get_a_message_that_names_the_file(cli, run, change, message):
    edit_settings(run, change)
    error = cli.refusal("evaluate run --json")
    assert message in error
    assert "settings.json" in error


@pytest.mark.parametrize("name", ["settings.json", "weights.safetensors"])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:-9]),
        lambda file: file.write_bytes(b"\xff" * 99),
        lambda file: file.write_text("[]"),
    ],
)
def test_a_missing_or_damaged_part_is_named(cli, run, name, damage):
    damage(run / name)
    assert name in cli.refusal("evaluate run")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (None, "compgen-scl did not write it"),
        ({"format": 2}, "upgrade compgen-scl"),
        ({"format": 1, "task": "other", "state": {}}, "not hold the weights of a toy run"),
    ],
)
def test_foreign_weights_are_refused(cli, run, header, message):
    save_file({"x": torch.zeros(1)}, run / "weights.safetensors", header and {"compgen_scl": json.dumps(header)})
    assert message in cli.refusal("evaluate run")


def test_a_path_that_is_no_folder_is_refused(cli):
    assert "absent is not a folder" in cli.refusal("evaluate absent")


def test_data_without_splits_is_divided_by_the_seed_unless_it_is_given_to_evaluate(cli):
    Path("d.json").write_text(json.dumps(list(range(1, 21))))
    held_out = []
    for seed in (0, 1):
        trained = cli.json(f"train --task toy --data d.json --out run{seed} --seed {seed}")
        rows = [json.loads(line) for line in Path(f"run{seed}/predictions.jsonl").read_text().splitlines()]
        assert sorted(int(row["id"]) for row in rows) == list(range(1, 21))
        held_out.append({row["id"] for row in rows if row["split"] == "test"})
    assert held_out[0] != held_out[1]
    assert trained["examples"] == cli.json("evaluate run1")["examples"] == {"train": 16, "test": 4}
    assert cli.json("evaluate run1 --data d.json")["examples"] == {"test": 20}


def test_on_a_narrow_terminal_the_concepts_get_a_table_of_their_own(cli, run, monkeypatch):
    monkeypatch.setattr("rich.console.Console.is_terminal", True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "56")
    rows = [line.split() for line in cli("evaluate run").out.splitlines() if line.startswith("similar")]
    assert rows == [["similar", "4", "75.0%", "86.6%", "1"], ["similar", "100.0%"]]
