import ast
import json
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

from compgen_scl import train

FOLDER = Path(__file__).parents[1] / "examples"
EXAMPLES = [FOLDER / "warehouse.py", FOLDER / "water_tank.py"]
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)


@pytest.mark.slow
@each_example
def test_an_example_learns_and_generalises(example, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example), run_name="__main__")
    assert int(re.search(r"(\d+)%", capsys.readouterr().out)[1]) >= 90


@pytest.mark.slow
def test_the_likeliest_world_finds_most_wrong_labels(capsys):
    runpy.run_path(str(FOLDER / "mislabelled.py"), run_name="__main__")
    assert int(re.search(r"(\d+) are among", capsys.readouterr().out)[1]) >= 85
    assert len((FOLDER / "mislabelled.py").read_text().splitlines()) < 80


@each_example
def test_an_example_uses_only_public_names(example):
    modules = {"compgen_scl": import_module("compgen_scl"), "scallopy": import_module("compgen_scl.engine")}
    nodes = list(ast.walk(ast.parse(example.read_text())))
    used = [(n.value.id, n.attr) for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)]
    assert ("compgen_scl", "program_path") in used
    assert all(name in modules[module].__all__ for module, name in used if module in modules)
    assert not any(isinstance(node, ast.ImportFrom) and "compgen_scl" in node.module for node in nodes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "flags", "split", "least"),
    [
        ("digit_sum.py:DigitSum", "--digits 3 --sums 1600 --epochs 2", "digits", 0.8),
        ("maze.py:Maze", "--size 3 --mazes 1600 --epochs 2", "test", 0.8),
    ],
)
def test_an_example_task_is_short_and_learns(task, flags, split, least, tmp_path):
    pytest.importorskip("sklearn", reason="needs scikit-learn, from the examples extra")
    source = (FOLDER / task.partition(":")[0]).read_text()
    assert len(source.splitlines()) < 80
    assert set(re.findall(r"from (compgen_scl\S*)", source)) <= {"compgen_scl.engine", "compgen_scl.tasks"}
    assert train.main(["--task", str(FOLDER / task), *flags.split(), "--provenance=exact", f"--out={tmp_path}"]) == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["accuracy"][split] > least
