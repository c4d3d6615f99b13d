"""`--program`, and `--data` given more than once."""

import json
import shutil

import pytest

from compgen_scl.__main__ import main
from compgen_scl.training.run_folder import PROGRAM

pytestmark = pytest.mark.slow

ALWAYS = 'import "triangle_boxes.scl"\nimport "always.scl"\n'


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def cli(line, status=0):
        actual = main([*line.split(), "--json"])
        output = capsys.readouterr()
        assert actual == status, output.err
        return output.err if status else json.loads(output.out)

    return cli


@pytest.fixture
def run(cli, folder, tmp_path):
    """Trained under a rule that calls every picture positive, whose files are then deleted."""
    (tmp_path / "logic").mkdir()
    (tmp_path / "logic/mine.scl").write_text(ALWAYS)
    (tmp_path / "logic/always.scl").write_text("rel positive() = shape(_, _)")
    cli(
        "train --task vrr --data pictures --epochs 1 --provenance exact --rule boxes --program logic/mine.scl --out run"
    )
    shutil.rmtree(tmp_path / "logic")
    return tmp_path / "run"


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_a_run_keeps_its_program_after_the_files_have_gone(cli, run):
    assert all(line["probability"] > 0.999 and line["predicted"] for line in lines(run / "predictions.jsonl"))
    assert json.loads((run / "metrics.json").read_text())["training"]["concepts"]["unexplained"] == 0
    run.rename("moved")
    assert cli("evaluate moved")["accuracy"] == {"cps": 0.5, "train": 0.5}


def test_a_run_cannot_make_its_program_read_another_file(cli, run, tmp_path):
    (tmp_path / "private").write_text("rel password = hunter2")
    kept = (run / PROGRAM).read_text()
    for addition, message in [('import "../private"', "cannot import"), ('@file("../private") type a(i32)', "@file")]:
        (run / PROGRAM).write_text(kept + addition)
        refusal = cli("evaluate run", status=2)
        assert message in refusal and "hunter2" not in refusal

    (run / PROGRAM).unlink()
    assert f"has lost {PROGRAM}" in cli("evaluate run", status=2)
    (run / PROGRAM).symlink_to(tmp_path / "private")
    assert "is a link" in cli("evaluate run", status=2)


def test_a_run_cannot_give_its_program_to_upstream_unasked(cli, run):
    settings = run / "settings.json"
    settings.write_text(settings.read_text().replace('"embedded"', '"scallopy"'))
    assert "pass --engine embedded" in cli("evaluate run", status=2)
    assert cli("evaluate run --engine embedded")["finished"]


def test_a_new_run_leaves_no_program_of_the_old_one(cli, run):
    cli("train --task vrr --data pictures --epochs 1 --out run --overwrite")
    assert not (run / PROGRAM).exists()


def test_a_program_that_does_not_fit_is_refused_before_the_data_is_read(cli, tmp_path):
    (tmp_path / "mine.scl").write_text('import "triangle_boxes.scl"')
    refusal = cli("train --task vrr --data absent --program mine.scl", status=2)
    assert "the relation `touches` is missing" in refusal
    assert not (tmp_path / "runs").exists()


def test_folders_are_joined_split_by_split(cli, folder, tmp_path):
    shutil.copytree(folder / "train", tmp_path / "more" / "train")
    trained = cli("train --task vrr --epochs 1 --data pictures --data more --data pictures --out run")
    assert trained["examples"] == {"cps": 4, "train": 64}
    assert len({line["id"] for line in lines(tmp_path / "run/predictions.jsonl")}) == 68
    saved = json.loads((tmp_path / "run/settings.json").read_text())["settings"]
    assert saved["data"] == [str(folder), str(tmp_path / "more")]
    assert cli("evaluate run")["accuracy"] == trained["accuracy"]
    assert cli("evaluate run --data pictures/cps --data more/train")["examples"] == {"test": 36}
