"""The data sets that are downloaded: the paper's, one-step problems of MAWPS, and all of MultiArith and SVAMP."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator

from compgen_scl._shipped import DATA
from compgen_scl.tasks.wps.downloads import read_source, sources
from compgen_scl.tasks.wps.files import parse_unsolved
from compgen_scl.tasks.wps.problems import Problem

PUBLISHED = {"similar": 0.866, "compositional": 0.70}

_SPLIT_FILES = {
    "train": ("train", "train"),
    "dev": ("dev", "dev"),
    "similar": ("test1", "test_n"),
    "compositional": ("test2", "test_c"),
}
_SUBSET_FILES = {
    "multiarith": "MultiArith.json",
    "svamp_dev": "SVAMP.json",
    "svamp": "SVAMP.json",
    "addsub_two_update": "AddSub.json",
}
_PLACEHOLDER = re.compile(r"number\d+")
_PROLOG_NUMBER = re.compile(r"\[\d+,\d+,([\d.]+)\]")
_PROLOG_ANSWER = re.compile(r",\s*([\d.]+)\s*\)\.\s*$")


def read_paper_splits() -> dict[str, list[Problem]]:
    """Give the authors' split, and the change problems of three other sets."""
    splits = {
        split: list(_authors_problems(split, _read(f"paper/{table}.csv"), _read(f"paper/wap_inter_all_{facts}.pl")))
        for split, (table, facts) in _SPLIT_FILES.items()
    }
    for subset, ids in _listed_ids("subsets.json").items():
        problems = _outside_problems(_SUBSET_FILES[subset])
        splits[subset] = [problems[id] for id in ids]
    return splits


def read_mawps_splits() -> dict[str, list[Problem]]:
    problems = _outside_problems("mawps_source.json")
    return {split: [problems[id] for id in ids] for split, ids in _listed_ids("mawps.json").items()}


def read_benchmark_splits() -> dict[str, list[Problem]]:
    """Give each benchmark's dev half, whose ids are listed, and its test half, which is all the rest."""
    splits = {}
    for name, ids in _listed_ids("dev_halves.json").items():
        problems = _outside_problems(_SUBSET_FILES[name])
        splits[f"all_{name}_dev"] = [problems.pop(id) for id in ids]
        splits[f"all_{name}"] = list(problems.values())
    return splits


def _read(name: str) -> str:
    return read_source(sources()[name])


def _listed_ids(name: str) -> dict[str, list[str]]:
    listed = json.loads((DATA / name).read_text(encoding="utf-8"))
    return {split: list(map(str, ids)) for split, ids in listed.items()}


def _authors_problems(split: str, table: str, facts: str) -> Iterator[Problem]:
    """Take the wording from the CSV, whose numbers are out of order in places, and the numbers from the Prolog."""
    rows = zip(csv.DictReader(table.splitlines()), facts.strip().splitlines(), strict=True)
    for index, (row, fact) in enumerate(rows):
        pieces = _PLACEHOLDER.split(row["Question"])
        numbers = _PROLOG_NUMBER.findall(fact)
        if len(numbers) != len(pieces) - 1:  # Two of the Prolog facts have lost a number.
            numbers = row["Numbers"].split()
        numerals = [f"{float(number):.12g}" for number in numbers]
        text = "".join(piece + numeral for piece, numeral in zip(pieces, [*numerals, ""], strict=True))
        (answer,) = _PROLOG_ANSWER.findall(fact)
        yield Problem(f"{split}:{index}", " ".join(text.split()), float(answer))


def _outside_problems(name: str) -> dict[str, Problem]:
    problems = parse_unsolved(_read(name).encode(), name)
    return {
        problem.id: Problem(problem.id, " ".join(problem.text.split()), problem.answer)
        for problem in problems
        if problem.answer is not None
    }
