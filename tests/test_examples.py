import ast
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)


@each_example
def test_an_example_learns_and_generalises(example, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example), run_name="__main__")
    assert int(re.search(r"(\d+)%", capsys.readouterr().out)[1]) >= 90


@each_example
def test_an_example_uses_only_public_names(example):
    modules = {"compgen_scl": import_module("compgen_scl"), "scallopy": import_module("compgen_scl.engine")}
    nodes = list(ast.walk(ast.parse(example.read_text())))
    used = [(n.value.id, n.attr) for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)]
    assert ("compgen_scl", "program_path") in used
    assert all(name in modules[module].__all__ for module, name in used if module in modules)
    assert not any(isinstance(node, ast.ImportFrom) and "compgen_scl" in node.module for node in nodes)
