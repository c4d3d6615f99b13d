"""Runs the examples of the manual's pages in order, on shortened runs."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from compgen_scl import sweep
from compgen_scl.__main__ import main
from compgen_scl.cli import compare
from compgen_scl.cli.command import DECLINED
from compgen_scl.tasks.vrr.generator import RECIPES

ROOT = Path(__file__).parents[1]
PAGES = ["tutorial", "tasks", "training", "comparing", "solving"]
SHORTER = {"wps": {"readers": 1, "epochs": 6}, "DigitSum": {"sums": 32}, "Maze": {"mazes": 32}, "vrr": {"epochs": 1}}

pytestmark = pytest.mark.slow


def blocks(page):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """One folder for all pages, so that a run that two of them train is trained once."""
    pytest.importorskip("sklearn", reason="needs scikit-learn, from the examples extra")
    folder, real = tmp_path_factory.mktemp("clone"), sweep.compare
    (folder / "examples").symlink_to(ROOT / "examples")

    def shortened(task, **options):
        return real(task, **options | SHORTER[task.rpartition(":")[2]] | {"seeds": 1, "learning_rate": 0.01})

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sweep, "compare", shortened)
        patch.setattr(compare, "compare", shortened)
        for split, recipe in RECIPES.items():
            patch.setitem(RECIPES, split, replace(recipe, size=8))
        yield set()


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_work(page, clone):
    names = {}
    assert blocks(page)
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *words = shlex.split(line, comments=True)
            assert program == "compgen-scl"
            if words[:2] == ["train", "--task"]:
                words += [f"--{name}={value}" for name, value in SHORTER[words[2].rpartition(":")[2]].items()]
            # A run as short as this may decline to answer.
            assert line in clone or main(words) in (0, DECLINED), line
            clone.add(line)
