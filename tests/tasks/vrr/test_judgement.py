import json
import shutil

import pytest
from PIL import Image

from compgen_scl import InputError, Run
from compgen_scl.__main__ import main
from compgen_scl.tasks.vrr.detector import Detector
from compgen_scl.tasks.vrr.scene import Box

pytestmark = pytest.mark.slow

YELLOW, WHITE = (255, 255, 0), (255, 255, 255)
BOXES = [(0, 0, 20, 20), (60, 0, 80, 20), (70, 10, 90, 40)]
BOX_FLAGS = [str(word) for box in BOXES for word in ("--box", *box)]
# Whatever the networks see, the second box decides, and only if it meets another.
RULE = """
import "boxes.scl"
type shape(usize, String), deciding_pair(usize, usize)
rel deciding_pair(1, b) = boxes_meet(1, b) and shape(1, _)
rel positive() = deciding_pair(_, _)
"""


@pytest.fixture
def train(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rule.scl").write_text(RULE)
    Image.new("L", (100, 50)).save("bare.png")

    def train(flags="--provenance exact --rule boxes --program rule.scl"):
        assert main(f"train --task vrr --data pictures --epochs 1 --out run {flags}".split()) == 0
        capsys.readouterr()

    return train


@pytest.fixture
def solve(capsys):
    def solve(*words, status=0):
        assert main(["solve", "run", *words]) == status
        output = capsys.readouterr()
        assert status != 2 or output.out == ""
        return output.err if status == 2 else output.out

    return solve


def test_the_verdict_is_printed_and_the_deciding_pair_is_marked(train, solve):
    train()
    printed = solve("bare.png", *BOX_FLAGS)
    assert printed.startswith("Verdict: positive (probability 1.00)\nDeciding pair: objects 1 and 2\n")
    assert printed.endswith("Saved the marked image in bare-marked.png\n")
    with Image.open("bare-marked.png") as marked:
        assert marked.size == (400, 200)
        thick = [marked.getpixel((4 * left + 6, 4 * top + 2)) in (YELLOW, WHITE) for left, top, *_ in BOXES]
    assert thick == [False, True, True]


def test_an_exported_picture_gets_its_listed_boxes_and_the_verdict_of_training(train, solve, tmp_path):
    train("")
    for line in (tmp_path / "run/predictions.jsonl").read_text().splitlines()[:4]:
        then = json.loads(line)
        now = json.loads(solve(f"pictures/{then['id']}", "--json", status=0 if then["answered"] else 3))
        assert now["positive" if then["answered"] else "guess"] == then["predicted"]
        assert now["boxes"] == then["details"]["boxes"]
        assert now["probability"] == pytest.approx(then["probability"], abs=1e-4)
        assert now["doubtful"] == (now["probability"] < 0.9)
        assert (tmp_path / now["marked"]).is_file()


def test_a_picture_is_judged_though_its_annotations_have_no_labels(train, solve, tmp_path):
    train()
    boxes = [{"image_id": 0, "bbox": [left, top, right - left, bottom - top]} for left, top, right, bottom in BOXES]
    content = {"images": [{"id": 0, "file_name": "bare.png"}], "annotations": boxes}
    (tmp_path / "_annotations.coco.json").write_text(json.dumps(content))
    assert solve("bare.png").startswith("Verdict: positive")


def test_a_detector_finds_the_boxes_unless_they_are_given(train, monkeypatch):
    found = [(Box(0, 0, 9, 9), Box(5, 5, 15, 15))]
    monkeypatch.setattr(Detector, "detect", lambda detector, pictures: found * len(pictures))
    train("--boxes detected --detector-epochs 1")
    run = Run("run")
    assert run.judge("bare.png").boxes == found[0]
    assert run.judge(Image.new("RGBA", (100, 50)), BOXES).boxes == tuple(BOXES)
    found[0] = ()
    empty = run.judge("bare.png")
    assert (empty.positive, empty.doubts) == (None, ("no object was found in the picture",))


def test_a_picture_that_is_too_close_to_call_gets_no_verdict(train, solve, tmp_path, capsys):
    (tmp_path / "rule.scl").write_text(RULE.replace("rel positive", "rel 0.7::lucky()\nrel positive") + " and lucky()")
    train()
    result = json.loads(solve("bare.png", *BOX_FLAGS, "--json", status=3))
    assert (result["positive"], result["guess"], result["deciding_pair"]) == (None, True, None)
    assert solve("bare.png", *BOX_FLAGS, status=3).startswith(
        "No verdict: it is too close to call, since neither label is 90% likely\nGuess: positive (probability 0.70)\n"
    )

    assert main(["evaluate", "run", "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)
    rows = map(json.loads, (tmp_path / "run/predictions.jsonl").read_text().splitlines())
    negatives = [row["correct"] for row in rows if row["split"] == "train" and not row["predicted"]]
    assert 0 < metrics["answered"]["train"] == len(negatives) / 32 < 1
    assert metrics["answered_accuracy"]["train"] == sum(negatives) / len(negatives)


def test_no_file_is_replaced_unasked(train, solve, tmp_path):
    train()
    before = (tmp_path / "bare.png").read_bytes()
    assert solve("bare.png", *BOX_FLAGS) != solve("bare.png", *BOX_FLAGS)
    assert (tmp_path / "bare-marked-2.png").is_file()
    assert "pass --overwrite" in solve("bare.png", *BOX_FLAGS, "--out", "bare-marked.png", status=2)
    solve("bare.png", *BOX_FLAGS, "--out", "bare-marked.png", "--overwrite")
    assert "is the image itself" in solve("bare.png", *BOX_FLAGS, "--out", "./bare.png", "--overwrite", status=2)
    assert (tmp_path / "bare.png").read_bytes() == before


def test_bad_input_gets_a_hint(train, solve, tmp_path):
    train()
    shutil.copy("bare.png", "pictures/cps/unlisted.png")
    for words, message in [
        (["bare.png"], "this run has no detector"),
        (["pictures/cps/unlisted.png"], "--box LEFT TOP RIGHT BOTTOM"),
        (["bare.png", "--box", "0", "0", "101", "9"], "outside the image, which is 100x50"),
        (["bare.png", "--box", "9", "9", "5", "20"], "less than a pixel across"),
        (["bare.png", "--box", "0", "0", "nan", "9"], "not four numbers"),
        (["bare.png", *BOX_FLAGS * 17], "over the limit of 50"),
        (["bare.png", "--out", "marked.pdf"], "a .png or .jpg file"),
        (["rule.scl"], "cannot read the image"),
        (["Ann has 5 pears. " * 50], "was trained on pictures"),
    ]:
        assert message in solve(*words, status=2)
    with pytest.raises(InputError, match="use a run of train --task wps"):
        Run("run").solve("Ann has 5 pears. How many has she?")
    assert not list(tmp_path.glob("*marked*"))
