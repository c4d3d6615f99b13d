"""`import scallopy` as a name for this engine."""

import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import compgen_scl.engine as engine
from compgen_scl import InputError
from compgen_scl.reasoning.upstream import import_scallopy

SCRIPT = """
import multiprocessing, sys
import scallopy


def engine_of_worker():
    return scallopy.Context.__module__


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(engine_of_worker).split(".")[0], "torch" in sys.modules, *sys.argv[1:])
    sys.exit(7)
"""


@pytest.fixture
def no_scallopy(monkeypatch):
    def names():
        return [name for name in sys.modules if name.partition(".")[0] == "scallopy"]

    monkeypatch.setattr(sys, "path", list(sys.path))
    earlier = {name: sys.modules.pop(name) for name in names()}
    yield
    for name in names():
        del sys.modules[name]
    sys.modules.update(earlier)


def test_every_way_of_importing_scallopy_gives_this_engine(no_scallopy):
    assert engine.alias_scallopy() is engine.alias_scallopy()
    names = {}
    exec("import scallopy.plugin.registry\nfrom scallopy.forward import ScallopForwardFunction as Forward", names)
    exec("from scallopy import *\nfrom scallopy.tag_types import none as no_tag", names)
    scallopy = names["scallopy"]
    assert (names["Forward"], names["bool"], names["no_tag"]) == (engine.Module, engine.bool, engine.none)
    assert scallopy.plugin.registry.PluginRegistry is engine.PluginRegistry
    assert scallopy.syntax.AstNode is engine.AstNode
    assert scallopy.io.CSVFileOptions is engine.CSVFileOptions
    with pytest.raises(ImportError):
        exec("import scallopy.absent")


def test_the_alias_is_not_taken_for_upstream_however_it_was_made(no_scallopy):
    for module in engine.alias_scallopy(), engine:
        sys.modules["scallopy"] = module
        with pytest.raises(InputError, match="means the embedded engine in this process"):
            import_scallopy()


def test_it_is_too_late_once_upstream_has_been_imported(no_scallopy):
    sys.modules["scallopy"] = ModuleType("scallopy")
    with pytest.raises(engine.ScallopError, match="imported already"):
        engine.alias_scallopy()


@pytest.mark.slow
def test_the_command_runs_a_script_and_its_workers_ahead_of_an_installed_scallopy(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "scallopy.py").write_text("raise SystemExit('upstream')")
    path = os.pathsep.join([str(tmp_path / "site"), str(Path(__file__).parents[2])])
    words = [sys.executable, "-m", "compgen_scl", "python", "script.py", "--help"]
    done = subprocess.run(words, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("compgen_scl False --help\n", 7)
