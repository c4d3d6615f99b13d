"""The copy of a `--program` that a run keeps. Its first line gives its format; one with no such line has format 1."""

from __future__ import annotations

import re
from pathlib import Path

from compgen_scl.errors import InputError

NAME = "kept_program.scl"
FORMAT = 2

_HEADER = re.compile(r"// compgen-scl program, format (\d{1,9})\r?\n")


def with_header(text: str) -> str:
    return f"// compgen-scl program, format {FORMAT}\n{text}"


def without_header(text: str) -> str:
    return text[header.end() :] if (header := _HEADER.match(text)) else text


def format_of(path: Path, text: str) -> int:
    """Any file but a run's own is the user's, and means what it would mean today."""
    if not (header := _HEADER.match(text)):
        return 1 if path.name == NAME and path.with_name("settings.json").exists() else FORMAT
    if (version := int(header[1])) > FORMAT:
        raise InputError(f"{path} has format {version}, and this release reads up to {FORMAT}; upgrade compgen-scl")
    return version
