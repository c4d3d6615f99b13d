"""Read users' files of word problems.

A file becomes records (`tables`, `parquet_records`, `json_records`, `xml_records`, `plain_text`), and records become
problems (`names`, `fields`, `numbering`, `answers`).
"""

from compgen_scl.tasks.wps.files.names import USUAL_NAMES, FieldNames
from compgen_scl.tasks.wps.files.reader import (
    parse_problems,
    parse_unsolved,
    problem_text,
    read_problems,
    read_unsolved,
)

__all__ = [
    "USUAL_NAMES",
    "FieldNames",
    "parse_problems",
    "parse_unsolved",
    "problem_text",
    "read_problems",
    "read_unsolved",
]
