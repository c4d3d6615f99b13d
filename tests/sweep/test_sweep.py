import json
import os
import shutil
import signal
from pathlib import Path
from statistics import mean, stdev

import pytest
from PIL import Image

from compgen_scl import train
from compgen_scl._shipped import DATA
from compgen_scl.sweep.folder import PlannedGrid, SweepFolder, claim
from compgen_scl.sweep.grid import Grid
from compgen_scl.sweep.job import Work
from compgen_scl.sweep.runs import SweepRun, Variant
from compgen_scl.tasks import Dataset
from compgen_scl.tasks.vrr.settings import VrrSettings

ONE_RUN = "--provenance exact --learning-rate 0.002"


def results_on_disk():
    return {file: file.stat().st_mtime_ns for file in Path("sweep").glob("runs/*/result.json")}


@pytest.mark.slow
def test_a_sweep_leaves_a_row_for_each_run_a_report_and_four_plots(sweep):
    grid = "--provenance exact difftopkproofs --k 1 3 --learning-rate 0.01 --seeds 2 --seed 7"
    found = sweep.json(f"{grid} --rule boxes --jobs 2")

    rows = sweep.rows()
    variants = [("exact", ""), ("difftopkproofs", "1"), ("difftopkproofs", "3")]
    assert [(r["provenance"], r["k"], r["seed"]) for r in rows] == [(*each, s) for each in variants for s in "78"]
    for variant, summary in zip(variants, found["results"], strict=True):
        own = [row for row in rows if (row["provenance"], row["k"]) == variant]
        assert {float(row["learning_rate"]) for row in own} == {summary["learning_rate"]}
        errors = [float(row["calibration_error"]) for row in own]
        assert summary["calibration_error"] == pytest.approx({"mean": mean(errors), "deviation": stdev(errors)})
        assert list(summary["accuracy_by_size"]) == ["2", "3"]
        assert summary["accuracy_by_size"]["3"] == summary["accuracy"]["total"]
        assert 0 < summary["reasoning_ms"]["mean"] / 1000 < summary["training_seconds"]["mean"]
    exact, top_1, top_3 = (summary["exact_distance"]["mean"] for summary in found["results"])
    assert exact == 0
    assert top_1 > 0.01 > top_3

    report = Path("sweep/report.md").read_text(encoding="utf-8")
    for plot in ("accuracy.png", "time.png", "k.png", "size.png"):
        assert f"]({plot})" in report
        assert Image.open(Path("sweep", plot)).height > 150


@pytest.mark.slow
def test_a_run_of_a_sweep_is_the_run_that_train_gives(sweep, pictures):
    assert "Calibration error" in sweep(ONE_RUN).out
    assert train.main(f"--task vrr --data {pictures} --epochs 1 {ONE_RUN} --out alone".split()) == 0
    for name in ("weights.safetensors", "settings.json"):
        assert Path("sweep", sweep.rows()[0]["folder"], name).read_bytes() == Path("alone", name).read_bytes()


@pytest.mark.slow
def test_word_problems_are_scored_by_their_updates_and_data_without_dev_keeps_its_learning_rate(sweep):
    records = [json.loads(line) for line in (DATA / "bundled.jsonl").read_text(encoding="utf-8").splitlines()]
    undivided = [{"text": each["text"], "answer": each["answer"]} for each in records if each["split"] == "train"]
    Path("few.jsonl").write_text("\n".join(map(json.dumps, undivided[:10])))
    line = "--task wps --data few.jsonl --readers 1 --beam 16 --provenance diffaddmultprob diffminmaxprob"
    assert "no such split" in sweep.refusal(f"{line} --learning-rate 0.1 0.2")

    output = sweep(f"{line} --json")
    assert "no dev split" in output.err
    sums, minima = json.loads(output.out)["results"]
    assert list(sums["accuracy_by_size"]) == ["1", "2", "5", "10", "20"]
    assert sums["exact_distance"]["mean"] < minima["exact_distance"]["mean"] / 2
    assert not Path("sweep/learning_rates.csv").exists()


@pytest.mark.slow
def test_a_run_that_raises_or_dies_costs_no_other_and_can_be_mended_in_place(sweep, write_semiring):
    write_semiring("raises.py", "raise ValueError('<b>bad</b>')")
    write_semiring("=dies.py", "os._exit(7)")
    line = "--provenance raises.py:Own =dies.py:Own exact --learning-rate 0.002"

    found = sweep.json(line, status=1)
    reasons = ["ValueError: <b>bad</b>", "its process exited with status 7"]
    assert [failure["error"] for failure in found["failures"]] == reasons
    assert [summary["provenance"] for summary in found["results"]] == ["exact"]
    rows = sweep.rows()
    assert [row["status"] for row in rows] == ["failed", "failed", "ok"]
    assert rows[1]["provenance"] == "'=dies.py:Own"
    assert "Traceback" in Path("sweep", rows[0]["folder"], "log.txt").read_text()
    assert r"ValueError: \<b\>bad\</b\>" in Path("sweep/report.md").read_text(encoding="utf-8")

    before = results_on_disk()
    write_semiring("raises.py")
    write_semiring("=dies.py")
    sweep(line)
    assert [row["status"] for row in sweep.rows()] == ["ok"] * 3
    assert before.items() < results_on_disk().items()

    write_semiring("raises.py", "edited = True")
    assert "before its file was edited" in sweep.refusal(line)


@pytest.mark.slow
def test_an_interrupted_sweep_resumes_where_it_stopped(sweep, write_semiring, tmp_path):
    write_semiring(
        "slow.py", "os.path.exists('hurry') or (pathlib.Path('pid').write_text(str(os.getpid())), time.sleep(600))"
    )
    line = "--provenance exact slow.py:Own --learning-rate 0.002"
    with sweep.start(line) as process:
        try:
            sweep.wait_for(tmp_path / "pid", process)
            os.killpg(process.pid, signal.SIGINT)
            output, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, output) == (130, "")
    assert "the same command resumes" in errors
    assert "Traceback" not in errors
    assert [row["provenance"] for row in sweep.rows()] == ["exact"]

    before = results_on_disk()
    Path("hurry").touch()
    assert "Runs: 2, done already: 1" in sweep(line).err
    assert len(sweep.rows()) == 2
    assert before.items() < results_on_disk().items()


@pytest.mark.slow
def test_a_sweep_resumes_only_with_its_own_settings_and_data_and_a_grid_no_smaller(sweep, pictures):
    shutil.copytree(pictures, "moved")
    sweep(f"{ONE_RUN} --seeds 2")
    before = {file: file.read_bytes() for file in Path("sweep").rglob("*") if file.is_file()}
    for line, reason in {
        f"{ONE_RUN} --seeds 2 --epochs 2": "with --epochs set to 1, not 2",
        f"{ONE_RUN} --seeds 2 --task wps --data bundled": "of --task vrr",
        f"{ONE_RUN} --seeds 1": "with --seed 0 --seeds 2",
        "--provenance exact --learning-rate 0.1 --seeds 2": "with --learning-rate 0.002",
        "--provenance diffminmaxprob --learning-rate 0.002 --seeds 2": "includes exact",
    }.items():
        assert reason in sweep.refusal(line)
    assert before == {file: file.read_bytes() for file in Path("sweep").rglob("*") if file.is_file()}

    assert "Runs: 3, done already: 2" in sweep(f"{ONE_RUN} --seeds 3 --data moved").err
    Image.new("RGB", (100, 100)).save("moved/train/0000.png")
    assert "had other content" in sweep.refusal(f"{ONE_RUN} --seeds 3 --data moved")


def test_other_settings_set_an_unfinished_run_aside(tmp_path):
    folder, grid = SweepFolder(tmp_path), Grid((Variant("exact", None),), (0.1,), (0,))
    run = folder.of(SweepRun(grid.variants[0], 0.1, 0))
    for epochs in 1, 2, 3:
        settings = VrrSettings(epochs=epochs)
        folder.begin("vrr", [PlannedGrid(grid, settings, Work.of("vrr", settings, Dataset("none", {})), "none")])
        assert not (run / "weights.safetensors").exists()
        run.mkdir(parents=True, exist_ok=True)
        (run / "weights.safetensors").write_text(str(epochs))
    assert sorted(file.read_text() for file in tmp_path.glob("set_aside/*/weights.safetensors")) == ["1", "2"]


@pytest.mark.slow
def test_a_sweep_in_the_first_format_is_reported_without_training(sweep):
    shutil.copytree(Path(__file__).with_name("format_1"), "sweep")
    run = Path("sweep/runs/exact-lr0.002-seed0")
    run.mkdir(parents=True)
    stored = json.loads(Path("sweep/result.json").rename(run / "result.json").read_text())
    found = sweep.json(f"{ONE_RUN} --rule boxes --data sweep/pictures")
    assert found["results"][0]["training_seconds"]["mean"] == stored["training_seconds"]


@pytest.mark.parametrize(
    ("content", "reason"), [('{"format": 3}', "upgrade compgen-scl"), ('{"format": 1}', "damaged"), ("[", "damaged")]
)
def test_a_folder_in_a_later_format_or_a_damaged_one_is_refused(sweep, content, reason):
    Path("sweep").mkdir()
    Path("sweep/sweep.json").write_text(content)
    assert reason in sweep.refusal(ONE_RUN)


def test_a_folder_that_is_in_use_or_holds_other_files_is_refused(sweep):
    with claim(Path("sweep")):
        assert "another command" in sweep.refusal(ONE_RUN)
    Path("sweep/results.csv").write_text("mine")
    assert "holds other files" in sweep.refusal(ONE_RUN)
    assert Path("sweep/results.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("--provenance exact difftopkproof", "difftopkproofs"),
        ("--provenance unit", "gives no probabilities"),
        ("--provenance absent.py:Own", "cannot load"),
        ("--k 3 0", "--k must be at least 1"),
        ("--learning-rate 0.1 nan", "--learning-rate must be a finite number"),
        ("--seeds 0", "--seeds must be at least 1"),
        ("--seeds 1000000000000", "over the limit"),
        ("--detector-epochs 1 0", "--detector-epochs must be at least 1"),
        ("--jobs 0", "--jobs must be at least 1"),
        ("--readers 2", "belongs to --task wps"),
        ("--data absent", "not a folder"),
        ("--program absent.scl", "absent.scl"),
        ("--device abacus", "cannot use the device"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(sweep, line, reason):
    assert reason in sweep.refusal(line)
    assert not Path("sweep").exists()
