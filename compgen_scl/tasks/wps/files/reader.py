"""Open a file, tell its format from its content, and give its problems."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from compgen_scl._text import decode
from compgen_scl.errors import InputError
from compgen_scl.tasks.wps import limits
from compgen_scl.tasks.wps.files.answers import read_answers
from compgen_scl.tasks.wps.files.fields import EXAMPLE, ProblemEntry, read_entry
from compgen_scl.tasks.wps.files.json_records import json_records
from compgen_scl.tasks.wps.files.names import USUAL_NAMES, FieldNames, how_to_name
from compgen_scl.tasks.wps.files.numbering import without_labels
from compgen_scl.tasks.wps.files.parquet_records import parquet_records
from compgen_scl.tasks.wps.files.plain_text import plain_text_records
from compgen_scl.tasks.wps.files.records import FileRecord, PlacedError, at
from compgen_scl.tasks.wps.files.tables import (
    ROWS_SEARCHED,
    csv_records,
    find_csv_header,
    likeliest_csv_names,
    workbook_records,
)
from compgen_scl.tasks.wps.files.xml_records import xml_records
from compgen_scl.tasks.wps.problems import Problem, Unsolved

_WORKBOOK_SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CODE_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_XML_START = re.compile(r"\s*<(\?xml|.*\banswer[>=])", re.IGNORECASE | re.DOTALL)
_TABLE_SUFFIXES = ".csv", ".tsv", ".tab"
_JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*["\]]')


def read_problems(path: Path, names: FieldNames = USUAL_NAMES) -> dict[str | None, list[Problem]]:
    """Give a file's problems by split. If its records name no split, they are all under None."""
    return parse_problems(_read_bytes(path), str(path), names)


def read_unsolved(path: Path, names: FieldNames = USUAL_NAMES) -> list[Unsolved]:
    """Read problems whose answers may be absent or unusable, from plain text too. Their texts are not checked."""
    return parse_unsolved(_read_bytes(path), str(path), names)


def parse_problems(content: bytes, source: str, names: FieldNames = USUAL_NAMES) -> dict[str | None, list[Problem]]:
    """Like `read_problems`, for a file's bytes. `source` is the file's name, which errors show."""
    with _naming(source):
        entries = _entries(content, source, names, needs_answers=True)
        # The quick checks run over the whole file first, so that an error in its last row shows at once.
        for entry in entries:
            with at(entry.place):
                _check_complete(entry, first=entries[0])
        answers = read_answers(entries, needed=True)
        splits: dict[str | None, list[Problem]] = {}
        for entry, answer in zip(entries, answers, strict=True):
            if answer is not None:
                with at(entry.place):
                    limits.check_text(entry.text)
                splits.setdefault(entry.split, []).append(Problem(entry.id, entry.text, answer, entry.labels))
    if left_out := [entry.id for entry, answer in zip(entries, answers, strict=True) if answer is None]:
        if not splits:
            raise InputError(f"{source} has no problem whose answer is one number; add some")
        note = "%s: left out %d of %d problems, whose answers are not one number; the first is %s"
        logging.getLogger(__name__).warning(note, source, len(left_out), len(entries), left_out[0])
    return splits


def parse_unsolved(content: bytes, source: str, names: FieldNames = USUAL_NAMES) -> list[Unsolved]:
    """Like `read_unsolved`, for a file's bytes. `source` is the file's name, which errors show."""
    with _naming(source):
        entries = _entries(content, source, names, needs_answers=False)
        answers = read_answers(entries, needed=False)
    return [Unsolved(entry.id, entry.text, answer) for entry, answer in zip(entries, answers, strict=True)]


def problem_text(content: bytes, source: str) -> str:
    """Give the text of a file, without the code fences that a chat puts around it."""
    _check_size(content, source)
    try:
        return _CODE_FENCE.sub("", decode(content).replace("\0", ""))
    except UnicodeDecodeError:
        raise InputError(f"{source} is not text in a known encoding; save it as CSV or JSON, in UTF-8") from None


def _check_size(content: bytes, source: str) -> None:
    if len(content) > limits.MOST_BYTES:
        raise InputError(f"{source} is over the limit of {limits.MOST_BYTES // 10**6} MB; use a part of it")


def _read_bytes(path: Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(limits.MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); give the path of a file of problems") from None


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except PlacedError as error:
        raise InputError(f"{source}, {error}") from None


def _entries(content: bytes, source: str, names: FieldNames, needs_answers: bool) -> list[ProblemEntry]:
    entries = []
    for record in _records(content, source, names, needs_answers):
        with at(record.place):
            entries.append(read_entry(record, needs_answers))
    if not entries:
        raise InputError(f"{source} holds no problems; add some, such as {EXAMPLE}")
    texts = without_labels([entry.text for entry in entries])
    return list(_with_distinct_ids([replace(entry, text=text) for entry, text in zip(entries, texts, strict=True)]))


def _records(content: bytes, source: str, names: FieldNames, needs_answers: bool) -> Iterator[FileRecord]:
    _check_size(content, source)
    if content.startswith(_WORKBOOK_SIGNATURES):
        return workbook_records(content, source, names, needs_answers)
    if content.startswith(b"PAR1"):
        return parquet_records(content, source, names)
    text, suffix = problem_text(content, source), Path(source).suffix.lower()
    if _JSON_START.match(text) or not text.strip():
        return json_records(text, names, needs_answers)
    if _XML_START.match(text[:20_000]) or suffix == ".xml":
        return xml_records(text, names)
    header, is_table = find_csv_header(text, names), suffix in _TABLE_SUFFIXES or names != USUAL_NAMES
    if header and (len(header.known) > 1 or is_table):
        if needs_answers:
            header.check_has_answers()
        return csv_records(text, header, needs_answers)
    if suffix in _JSON_SUFFIXES or text.lstrip().startswith("{"):
        return json_records(text, names, needs_answers)
    if header and needs_answers:
        header.check_has_answers()
    if needs_answers or is_table:
        hint = f"{how_to_name('text', likeliest_csv_names(text))}, or add a header"
        raise InputError(
            f'{source} is not JSON, and its first {ROWS_SEARCHED} rows have no column called "text": {hint}'
        )
    return plain_text_records(text)


def _check_complete(entry: ProblemEntry, first: ProblemEntry) -> None:
    limits.check_length(entry.text)
    if entry.answer is None:
        raise InputError('"answer" is missing or empty; write the number there, or remove the record')
    if (entry.split is None) != (first.split is None):
        raise InputError('some records have a "split" and some have none; give it in all of them or in none')
    if entry.place.unit == "row" and len(entry.text.split()) < 3:
        raise InputError(f"{entry.text!r:.40} is no problem in English; if this row is a total or a note, remove it")


def _with_distinct_ids(entries: Sequence[ProblemEntry]) -> Iterator[ProblemEntry]:
    seen: set[tuple[str | None, str]] = set()
    for entry in entries:
        yield replace(entry, id=f"{entry.id} ({entry.place})") if (entry.split, entry.id) in seen else entry
        seen.add((entry.split, entry.id))
