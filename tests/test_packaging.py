import ast
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from compgen_scl._shipped import program_path
from compgen_scl.errors import InputError

ROOT = Path(__file__).resolve().parents[1]


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in found}


def python(*words, cwd):
    return subprocess.run([sys.executable, *words], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A wheel, built from the source distribution and unpacked as pip would."""
    pytest.importorskip("hatchling", reason="needs hatchling, from the test extra")
    work = tmp_path_factory.mktemp("packaging")
    python("-m", "hatchling", "build", "-t", "sdist", "-d", work, cwd=ROOT)
    subprocess.run([sys.executable, "-m", "tarfile", "-e", *work.glob("*.tar.gz"), work / "source"], check=True)
    python("-m", "hatchling", "build", "-t", "wheel", "-d", work, cwd=next((work / "source").iterdir()))
    shutil.unpack_archive(next(work.glob("*.whl")), work / "site", "zip")
    return work / "site"


@pytest.mark.slow
def test_the_wheel_holds_the_package_with_its_programs_and_data_and_nothing_else(site):
    shipped = {folder / path for folder in map(Path, ["scallop_programs", "data"]) for path in files(ROOT / folder)}
    assert files(site / "compgen_scl") == files(ROOT / "compgen_scl") | shipped
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["compgen_scl"]
    assert "compgen-scl = compgen_scl.__main__:main" in next(site.glob("*/entry_points.txt")).read_text()


@pytest.mark.slow
def test_an_installed_package_finds_its_own_programs_and_data(site):
    code = """
from compgen_scl._shipped import DATA, program_path
print(program_path("accumulator.scl"), DATA, sep="\\n")
"""
    package = site / "compgen_scl"
    found = python("-B", "-c", code, cwd=site).splitlines()
    assert list(map(Path, found)) == [package / "scallop_programs" / "accumulator.scl", package / "data"]


def test_a_checkout_finds_its_programs_and_lists_them_for_an_unknown_name():
    assert program_path("accumulator.scl") == ROOT / "scallop_programs" / "accumulator.scl"
    with pytest.raises(InputError, match=r"choose from .*accumulator\.scl"):
        program_path("../pyproject.toml")


@pytest.mark.slow
def test_the_declared_dependencies_are_the_imported_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [requirement for extra in project["optional-dependencies"].values() for requirement in extra]
    required, optional = (
        {re.split(r"[^\w-]", line)[0] for line in lines} for lines in (project["dependencies"], extras)
    )

    modules = set()
    for file in (ROOT / "compgen_scl").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, "compgen_scl", "scallopy"}
    distributions = packages_distributions()
    imported = {distributions.get(module, [module])[0].lower() for module in modules}
    assert imported - (optional - required) == required


@pytest.mark.parametrize(
    ("library", "unfit"),
    [
        pytest.param("numpy", "1.26.4", id="numpy with 32-bit integers on Windows"),
        pytest.param("torch", "2.4.0", id="torch without NumPy 2 on Windows"),
        pytest.param("pillow", "10.2.0", id="Pillow that opens 16-bit PNG files as 32-bit"),
        pytest.param("filelock", "3.24.0", id="filelock that holds a deleted file"),
    ],
)
def test_a_release_that_is_known_to_break_us_is_not_admitted(library, unfit):
    required = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    assert unfit not in next(each.specifier for each in required if each.name == library)
