import json
import os
import random
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save

from compgen_scl._shipped import DATA
from compgen_scl.tasks.registry import BUILT_IN
from compgen_scl.tasks.wps.clause_reader.objective import ClauseLoss
from compgen_scl.training.run_folder import RunFolder
from tests.training import toy
from tests.training.helpers import contents, press_ctrl_c

ROOT = Path(__file__).parents[2]
REAL_TASKS = dict(BUILT_IN)
STEPS_IN_AN_EPOCH = 4


class Killed(BaseException):
    """Nothing catches it, as nothing would catch SIGKILL."""


def results(folder):
    return {name: content for name, content in contents(folder).items() if name not in ("timings.json", "curve.png")}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_run_that_is_killed_in_mid_epoch_resumes_to_identical_weights(cli, coins):
    task = coins(in_loss="self.steps == int(os.environ.get('LAST_STEP', 0)) and os.kill(os.getpid(), 9)")
    command = [sys.executable, "-m", "compgen_scl.train", "--task", task, "--out", "run"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "LAST_STEP": "10", "OMP_NUM_THREADS": "1"}
    assert subprocess.run(command, env=environment).returncode == -signal.SIGKILL

    assert "Resuming after epoch 2/3" in cli(f"train --resume run --task {task}").err
    cli(f"train --task {task} --out unbroken")
    assert results("run") == results("unbroken")


@pytest.fixture
def two_noisy_stages(monkeypatch):
    stages = toy.ToyTask.stages

    def noisy(task, train):
        (whole,) = stages(task, train)
        whole = replace(whole, loss=lambda batch: task.loss(batch).value * (random.random() + np.random.rand()))
        return [replace(whole, name="first", network=task.model[0], epochs=2), replace(whole, epochs=2)]

    monkeypatch.setattr(toy.ToyTask, "stages", noisy)


@pytest.mark.slow
@pytest.mark.usefixtures("two_noisy_stages")
@pytest.mark.parametrize("write", range(2, 17))
def test_a_run_that_dies_before_any_one_of_its_writes_resumes_to_the_same_files(cli, monkeypatch, write):
    cli("train --task toy --out unbroken")
    original, writes = RunFolder.write, count(1)

    def mortal(*arguments):
        if next(writes) == write:
            raise Killed
        original(*arguments)

    monkeypatch.setattr(RunFolder, "write", mortal)
    with pytest.raises(Killed):
        cli("train --task toy --out run")
    cli("train --resume run")
    assert results("run") == results("unbroken")


@pytest.mark.slow
def test_word_problems_resume_with_their_schedule_and_their_draws_of_distractors(cli, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "wps", REAL_TASKS["wps"])
    records = map(json.loads, (DATA / "bundled.jsonl").read_text(encoding="utf-8").splitlines())
    Path("few.jsonl").write_text("\n".join([json.dumps(each) for each in records if each["split"] == "train"][:8]))
    line = f"train --task wps --data {Path.cwd()}/few.jsonl --readers 1 --epochs 3 --batch-size 4"
    cli(f"{line} --out unbroken")
    press_ctrl_c(monkeypatch, ClauseLoss, "__call__", 4)
    cli(f"{line} --out run", status=130)
    cli("train --resume run")
    assert results("run") == results("unbroken")


def test_frozen_weights_are_not_written_with_each_epoch(cli, coins, monkeypatch):
    original, frozen = RunFolder.write, []

    def watched(folder, name, content):
        original(folder, name, content)
        if name.endswith(".safetensors") and any(key.endswith("0.weight") for key in load_file(folder.path / name)):
            frozen.append(name)

    monkeypatch.setattr(RunFolder, "write", watched)
    cli(f"train --task {coins()} --epochs 6")
    assert frozen == ["weights.safetensors"] * 2


@pytest.fixture
def stopped(cli, monkeypatch):
    Path("d.json").write_text(json.dumps({"train": [*range(-16, 0), *range(1, 17)]}))
    press_ctrl_c(monkeypatch, toy.ToyTask, "loss", 2 * STEPS_IN_AN_EPOCH + 1)
    cli("train --task toy --data d.json --width 4 --out run", status=130)


def test_the_runs_own_flags_may_be_repeated_and_its_data_may_move(cli, stopped):
    Path("d.json").rename("moved.json")
    result = cli.json("train --task toy --data moved.json --width 4 --out run --resume run")
    assert result["training"]["sign"]["epochs"] == 3
    assert cli.json("train --resume run") == result


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--epochs 9", "has --epochs 3, and --resume cannot change that"),
        ("--provenance exact", "has --provenance auto"),
        ("--task other", "is a run of toy, not other"),
        ("--out elsewhere", "the run's own folder"),
        ("--data edited.json", "has changed since run was saved"),
    ],
)
def test_what_would_make_it_another_run_is_refused_and_nothing_is_lost(cli, stopped, flags, message):
    Path("edited.json").write_text(Path("d.json").read_text().replace("16", "17"))
    before = contents("run")
    assert message in cli.refusal(f"train --resume run {flags}")
    assert contents("run") == before


DAMAGE = {
    "all of it": lambda content: bytes(99),
    "one bit of a tensor": lambda content: content[:-1] + bytes([content[-1] ^ 1]),
    "a tensor's type": lambda content: content.replace(b'"F32"', b'"I32"', 1),
    "the header": lambda content: content.replace(b"epoch ", b"epoci ", 1),
}


@pytest.mark.parametrize("part", DAMAGE)
@pytest.mark.parametrize("name", ["checkpoint.safetensors", "weights.safetensors"])
def test_a_damaged_file_is_named(cli, stopped, name, part):
    file = Path("run", name)
    file.write_bytes(DAMAGE[part](file.read_bytes()))
    assert f"{name} is damaged" in cli.refusal("train --resume run")
    assert f"{name} is damaged" in cli.refusal("evaluate run")


def test_files_without_a_checksum_still_open(cli, stopped):
    shutil.copytree("run", "checked")
    for file in Path("run").glob("*.safetensors"):
        with safe_open(file, framework="pt") as saved:
            header = json.loads(saved.metadata()["compgen_scl"])
        del header["checksum"]
        file.write_bytes(save(load_file(file), {"compgen_scl": json.dumps(header)}))
    assert "Resuming after" in cli("train --resume run").err
    cli("train --resume checked")
    assert results("run") == results("checked")


def test_a_run_from_before_checkpoints_starts_again(cli, stopped):
    Path("run/checkpoint.safetensors").unlink()
    assert "starts from the first epoch" in cli("train --resume run").err
