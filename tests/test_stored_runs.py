"""Runs saved in format 1 must give the same answers in every later release. Never regenerate these folders."""

import json
from pathlib import Path

import pytest

import compgen_scl
from compgen_scl.tasks.vrr.generator import generate
from compgen_scl.tasks.wps.task import WordProblems
from compgen_scl.training.evaluator import load
from compgen_scl.training.run_folder import RunFolder
from compgen_scl.training.scoring import predict

STORED = Path(__file__).parent / "format_1"

pytestmark = pytest.mark.slow


def examples(name, settings):
    if name == "vrr":
        return generate("similar_dev")[:12]
    return WordProblems.load_data(settings.replace(data=str(STORED / "wps" / "problems.jsonl"))).splits["train"]


@pytest.mark.parametrize("run", ["wps", "wps_encoder", "vrr", "own_program_1f959d5", "own_program_2a7a37a"])
def test_a_stored_run_gives_the_answers_that_it_gave_then(run):
    if run == "wps_encoder":
        pytest.importorskip("transformers", reason="needs transformers, from the encoder extra")
    folder = RunFolder(STORED / run)
    name, settings = folder.read_settings()
    then = [json.loads(line) for line in (folder.path / "predictions.jsonl").read_text().splitlines()]

    now = predict(load(folder, name, settings), {"stored": examples(name, settings)})["stored"]

    error = 1e-4 if settings.program else 0.02
    assert [each.predicted for each in now] == [each["predicted"] for each in then]
    assert [each.probability for each in now] == pytest.approx([each["probability"] for each in then], abs=error)


def test_a_stored_run_of_the_story_reader_gives_the_answers_that_it_gave_then(monkeypatch):
    pytest.importorskip("peft", reason="needs peft, from the encoder extra")
    monkeypatch.chdir(STORED / "wps_story")  # Its settings name its data and its encoder by relative paths.
    folder = RunFolder(Path())
    name, settings = folder.read_settings()
    then = [json.loads(line) for line in Path("predictions.jsonl").read_text().splitlines()]

    now = predict(load(folder, name, settings), WordProblems.load_data(settings).splits)["test"]

    assert [(each.predicted, each.details) for each in now] == [(each["predicted"], each["details"]) for each in then]
    assert [each.probability for each in now] == pytest.approx([each["probability"] for each in then], abs=1e-4)


def test_a_stored_run_whose_program_had_a_tag_that_was_never_saved_keeps_it_fixed(monkeypatch):
    folder = RunFolder(STORED / "own_task_2a7a37a")
    monkeypatch.syspath_prepend(folder.path)
    then = [json.loads(line) for line in (folder.path / "predictions.jsonl").read_text().splitlines()]

    task = compgen_scl.Run(folder.path, task="trusting:Trusting").task
    now = predict(task, task.load_data(task.settings).splits)["train"]

    assert [made.probability for made in now] == pytest.approx([made["probability"] for made in then])
    assert [tag.requires_grad for tag in task.model.logic.parameters()] == [False]


@pytest.mark.parametrize("run", ["wps", "wps_story"])
def test_a_stored_run_that_learned_no_confidence_gives_no_guess_as_an_answer(run, monkeypatch):
    if run == "wps_story":
        pytest.importorskip("peft", reason="needs peft, from the encoder extra")
    monkeypatch.chdir(STORED / run)
    solution = compgen_scl.Run(".").solve("Ann has 4 boxes of 6 pencils. How many pencils does she have?")
    assert (solution.answer, solution.doubtful) == (None, True)
    assert "--perception story" in solution.doubts[0]
