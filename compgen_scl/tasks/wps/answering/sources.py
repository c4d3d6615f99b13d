"""What the INPUT of `solve` means to a word-problem run: one problem, or many."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.files import FieldNames, parse_unsolved, problem_text, read_unsolved
from compgen_scl.tasks.wps.language.asking import has_question
from compgen_scl.tasks.wps.limits import MOST_BYTES, MOST_CHARACTERS
from compgen_scl.tasks.wps.problems import Unsolved

_STANDARD_INPUT = "standard input"
_FILE_NAME = re.compile(r"\S+\.[a-z]{3,6}")
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp"}


def read_source(source: str, names: FieldNames) -> str | list[Unsolved]:
    if source == "-":
        return _from_standard_input(names)
    # Unlike Path.exists, this takes text that is too long for a file's name.
    if not os.path.exists(source):  # noqa: PTH110
        if _FILE_NAME.fullmatch(source):
            raise InputError(f"there is no file {source[:200]}; correct its name, or give a problem in quotes")
        return source
    if Path(source).suffix.lower() in _IMAGE_SUFFIXES:
        raise InputError(f"{source} is an image, and this run answers word problems; use a run of train --task vrr")
    return read_unsolved(Path(source), names)


def _from_standard_input(names: FieldNames) -> str | list[Unsolved]:
    content = sys.stdin.buffer.read(MOST_BYTES + 1) if sys.stdin else b""
    text = problem_text(content, _STANDARD_INPUT)
    if not text.strip():
        return text
    problems = parse_unsolved(content, _STANDARD_INPUT, names)
    if len(problems) == 1:
        return problems[0].text
    return text if _are_paragraphs_of_one(problems, text) else problems


def _are_paragraphs_of_one(problems: list[Unsolved], text: str) -> bool:
    if len(text) > MOST_CHARACTERS or text.split() != " ".join(problem.text for problem in problems).split():
        return False
    return sum(has_question(problem.text) for problem in problems) <= 1
