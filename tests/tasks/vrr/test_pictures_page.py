import re
from pathlib import Path

import pytest
from PIL import Image

from compgen_scl.__main__ import main
from compgen_scl.cli.command import DECLINED
from compgen_scl.tasks.vrr.annotations import MOST_MEGABYTES
from compgen_scl.tasks.vrr.folder import MOST_OVERHANG, read_folder
from compgen_scl.tasks.vrr.images import LONGEST_SIDE
from compgen_scl.tasks.vrr.scene import MOST_OBJECTS

PAGE = (Path(__file__).parents[3] / "docs" / "pictures.md").read_text(encoding="utf-8")


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.mark.slow
def test_the_commands_run(few_pictures, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in example("sh").splitlines():
        assert main(line.replace("--task vrr", "--task vrr --epochs 1").split()[1:]) in (0, DECLINED)
    assert "Saved the marked image" in capsys.readouterr().out


@pytest.mark.parametrize(("file", "images"), re.findall(r"\| `(\S+\.json)` \| `(\S+/)` \|", PAGE))
def test_the_example_is_read_in_each_layout(tmp_path, file, images):
    for folder in (tmp_path / file).parent, tmp_path / images:
        folder.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(example("json"))
    Image.new("RGB", (100, 100)).save(tmp_path / images / "0000.png")
    (scene,) = read_folder(tmp_path)["train"]
    assert (scene.label, scene.boxes[0], scene.shapes) == (True, (55, 28, 93, 66), ("triangle", "circle"))


def test_the_stated_limits_are_the_real_ones():
    assert f"{LONGEST_SIDE:,} pixels a side, {MOST_OBJECTS} boxes an image and {MOST_MEGABYTES} MB" in PAGE
    assert f"up to {MOST_OVERHANG} pixels" in PAGE
