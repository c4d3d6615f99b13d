import json
import re
from pathlib import Path

import pytest

from compgen_scl.tasks.wps import limits
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.files import parse_problems, read_problems
from compgen_scl.tasks.wps.files.names import KNOWN_NAMES, plain_name

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "data.md").read_text(encoding="utf-8")
README = (ROOT / "data" / "README.md").read_text(encoding="utf-8")


def test_the_example_files_hold_the_same_problem():
    files = re.findall(r"```(?:csv|json)\n(.*?)```", PAGE, re.DOTALL)
    (first,), (second,) = (parse_problems(file.encode(), "example")[None] for file in files)
    assert (first.text, first.answer) == (second.text, second.answer)


def test_the_stated_limits_are_the_real_ones():
    assert f"| {limits.MOST_BYTES // 10**6} MB |" in PAGE
    assert f"| {limits.MOST_CHARACTERS:,} characters and {limits.MOST_QUANTITIES} quantities |" in PAGE
    assert f"| {limits.LARGEST_AMOUNT:,}, rounded" in PAGE


def test_the_table_of_quantities_is_true():
    rows = [
        line.split("|")[2:4] for line in PAGE.split("### Quantities")[1].split("###")[0].splitlines() if "| `" in line
    ]
    assert len(rows) == 4
    for row in rows:
        for cell, expected in zip(row, (1, 0), strict=True):
            for example in re.findall("`(.+?)`", cell):
                assert len(read_story(f"So {example}.").quantities) == expected, example


def test_the_listed_names_are_those_that_are_read():
    listed = re.findall("`(.+?)`", PAGE.partition("| Field |")[2].partition("\n\n")[0])
    assert set(map(plain_name, listed)) - {"solve", "number0", "number1"} == KNOWN_NAMES - {"format", "quantities"}


def test_the_example_answers_are_one_number():
    written = re.findall("`(.+?)`", PAGE.partition("An answer may be written")[2].partition("\n")[0])
    content = json.dumps([{"text": "How many?", "answer": each} for each in written])
    assert [problem.answer for problem in parse_problems(content.encode(), "example")[None]] == [2.5] * 6


def test_the_example_of_a_bundled_record_has_labels():
    (problem,) = parse_problems(re.search(r"```json\n(.*?)```", README, re.DOTALL)[1].encode(), "example")["train"]
    assert [each.role for each in problem.labels.quantities] == ["holds", "increase"]


@pytest.mark.slow
def test_the_example_of_generated_stories_writes_a_data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], {})
    assert len(read_problems(tmp_path / "long.jsonl")["generated_10"]) == 100
