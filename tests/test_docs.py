import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

from compgen_scl.engine import Limits
from compgen_scl.engine.analysis import lowering
from compgen_scl.engine.builtins import aggregators
from compgen_scl.run import main
from tests.engine.running import tags

ROOT = Path(__file__).parents[1]
LANGUAGE = (ROOT / "docs" / "language.md").read_text()
DEBUGGING = (ROOT / "docs" / "debugging.md").read_text()
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "data" / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", LANGUAGE, re.DOTALL), ids=lambda _: "example")
def test_an_example_of_the_api_gives_a_result(example):
    names = {}
    exec(example, names)
    if "totals" in names:
        assert names["totals"].shape == (32, 19)
    else:
        assert all(names["context"].relation(name) for name in names["context"].relations())


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/provenances.md", "docs/plugins.md"])
def test_the_first_example_of_a_page_prints_what_it_says(page, capsys):
    example, *_ = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    exec(example, {})
    assert example.endswith(f"# {capsys.readouterr().out}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text(encoding="utf-8"))
            assert anchor in {heading.lower().replace(" ", "-") for heading in headings}


def test_the_aggregator_of_the_contributors_guide_gives_exact_probabilities(monkeypatch):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"), re.DOTALL)
    added = {}
    exec(example, vars(aggregators) | {"AGGREGATORS": added})
    monkeypatch.setitem(lowering._AGGREGATORS, "median", added["median"])
    found = tags("rel p = {0.2::0, 0.5::1, 0.9::2}\nrel q = median(x: p(x))", "exact")
    assert found == pytest.approx({(0,): 0.01, (1,): 0.14, (2,): 0.81})


def test_the_stated_limits_are_the_real_ones():
    for limit in fields(Limits):
        assert f"| `{limit.name}` | {limit.default:,} |" in LANGUAGE


@pytest.mark.parametrize(
    ("command", "shown"),
    re.findall(r"```console\n\$ (.*?)\n(.*?)```", DEBUGGING, re.DOTALL),
    ids=lambda text: text[26:50],
)
def test_the_debugging_page_shows_what_the_command_prints(command, shown, tmp_path, monkeypatch, capsys):
    def words(text):
        return [line.split() for line in re.sub(r"(?m)^\d+\.\d ", "TIME ", text).splitlines()]

    monkeypatch.chdir(tmp_path)
    for program, name in re.findall(r"```scl\n(// (\S+)\n.*?)```", DEBUGGING, re.DOTALL):
        Path(name).write_text(program)
    assert main(shlex.split(command)[3:]) == 0
    out, error = capsys.readouterr()
    assert words(error + out) == words(shown)
