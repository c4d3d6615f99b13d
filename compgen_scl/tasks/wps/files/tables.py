"""Records from tables: CSV, TSV and workbooks."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice, takewhile
from typing import Any

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.files.fields import USUAL_SPLITS, asks
from compgen_scl.tasks.wps.files.names import (
    ANY_ANSWER_NAMES,
    ANY_TEXT_NAMES,
    KNOWN_NAMES,
    FieldNames,
    how_to_name,
    plain_name,
)
from compgen_scl.tasks.wps.files.records import FileRecord, Place, PlacedError
from compgen_scl.tasks.wps.files.split_numbers import check_no_answer_is_split
from compgen_scl.tasks.wps.files.workbooks import read_sheets

ROWS_SEARCHED = 30
"""How far down the header may be, below a title and notes."""

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_ASKS_IN_WORDS = re.compile(r"\S \S*\w\?\s*$")


@dataclass(frozen=True)
class Header:
    row: int
    written: tuple[str, ...]
    names: FieldNames
    separator: str = ""

    @cached_property
    def cells(self) -> tuple[str, ...]:
        """With our names in place of the user's own."""
        return tuple(map(self.names.rename, self.written))

    @property
    def known(self) -> frozenset[str]:
        return KNOWN_NAMES.intersection(map(plain_name, self.cells))

    @property
    def quoting_hint(self) -> str:
        return f"put double quotes around a text or a number with a {_SEPARATORS[self.separator]} in it"

    def check_has_answers(self, sheet: str = "") -> None:
        if self.known.isdisjoint(ANY_ANSWER_NAMES):
            reason = f'the header has no column called "answer": {how_to_name("answer", self.cells)}'
            raise PlacedError(Place("row", self.row, sheet), reason)


def find_csv_header(text: str, names: FieldNames) -> Header | None:
    headers = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            for header in _possible_headers(_reader(text[:1_000_000], separator), names):
                headers.append(replace(header, separator=separator))
    return _likeliest(headers)


def likeliest_csv_names(text: str) -> Sequence[object]:
    """The cells of what looks most like the header, in a table whose columns have none of the names that we know."""
    tables = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            tables.append(_likeliest_names(_reader(text[:1_000_000], separator)))
    return max(tables, key=len, default=[])


def csv_records(text: str, header: Header, needs_answers: bool) -> Iterator[FileRecord]:
    rows = list(_body(_csv_rows(text, header.separator), header))
    if not needs_answers:
        rows = [(row, _with_whole_answer(cells, header, row)) for row, cells in rows]
    width = len(header.cells)
    for row, cells in rows:
        if "".join(cells[width:]).strip():
            problem = f"this row has {len(cells)} cells and the header {width}"
            raise PlacedError(Place("row", row), f"{problem}; {header.quoting_hint}")
    if header.separator == "," and needs_answers:
        check_no_answer_is_split(header.cells, rows)
    for row, cells in rows:
        yield FileRecord(Place("row", row), list(zip(header.cells, cells, strict=False)))


def _with_whole_answer(cells: Sequence[str], header: Header, row: int) -> Sequence[str]:
    """Join up an answer that the separator has cut, so that it stops nothing. A text that was cut is still refused."""
    names = list(map(plain_name, header.cells))
    answer = next((place for place, name in enumerate(names[: len(cells)]) if name in ANY_ANSWER_NAMES), 0)
    if not answer or names[answer - 1] not in ANY_TEXT_NAMES:
        return cells
    end = answer + 1 + max(0, len(cells) - len(names))
    whole = header.separator.join(cells[answer:end])
    if cells[answer - 1].rstrip().endswith("?"):
        return cells if _ASKS_IN_WORDS.search(whole) else [*cells[:answer], whole, *cells[end:]]
    if _ASKS_IN_WORDS.search(whole):
        raise PlacedError(Place("row", row), f"the text seems to run on into the answer; {header.quoting_hint}")
    return cells


def workbook_records(content: bytes, source: str, names: FieldNames, needs_answers: bool) -> Iterator[FileRecord]:
    """Read every visible sheet that holds problems. If one is called train, dev or test, the sheets are the splits."""
    sheets = read_sheets(content, source)
    headers = {name: header for name, rows in sheets.items() if (header := _likeliest(_possible_headers(rows, names)))}
    for name, rows in sheets.items():
        cells = (str(cell) for row in rows for cell in row)
        # Beside sheets of problems, one without any is taken for notes.
        if name not in headers and any(re.search(r"\d", cell) and (asks(cell) or not headers) for cell in cells):
            hint = f"{how_to_name('text', _likeliest_names(rows))}, add a header, or hide the sheet"
            raise InputError(f'{source}: the sheet "{name}" has no column called "text": {hint}')
    are_splits = any(plain_name(name) in USUAL_SPLITS for name in headers)
    for name, header in headers.items():
        sheet = name if len(headers) > 1 else ""
        if needs_answers:
            header.check_has_answers(sheet)
        split = [("split", name)] if are_splits and "split" not in header.known else []
        for row, values in _body(sheets[name], header):
            yield FileRecord(Place("row", row, sheet), [*zip(header.cells, values, strict=False), *split])


def _possible_headers(rows: Iterable[Sequence[Any]], names: FieldNames) -> Iterator[Header]:
    for row, cells in enumerate(islice(rows, ROWS_SEARCHED), start=1):
        header = Header(row, tuple(str(cell)[:100] for cell in cells), names)
        if not header.known.isdisjoint(ANY_TEXT_NAMES):
            yield header


def _likeliest_names(rows: Iterable[Sequence[Any]]) -> Sequence[object]:
    """The widest of the first rows that come before any problem."""
    above = takewhile(lambda cells: not any(asks(str(cell)) for cell in cells), islice(rows, ROWS_SEARCHED))
    return max(([cell for cell in cells if str(cell).strip()] for cells in above), key=len, default=[])


def _likeliest(headers: Iterable[Header]) -> Header | None:
    return max(headers, key=lambda header: (len(header.known), len(header.cells)), default=None)


def _body(rows: Iterable[Sequence[Any]], header: Header) -> Iterator[tuple[int, Sequence[Any]]]:
    """Skip empty rows, rules such as `---|---`, and the header's repeats in files that were pasted together."""
    names = [plain_name(cell) for cell in header.written]
    for row, cells in islice(enumerate(rows, start=1), header.row, None):
        texts = [str(cell) for cell in cells]
        if any(text.strip().strip("-=:") for text in texts) and not (
            max(map(len, texts)) < 40 and [plain_name(text) for text in texts] == names
        ):
            yield row, cells


def _csv_rows(text: str, separator: str) -> Iterator[list[str]]:
    reader = _reader(text, separator, strict=True)
    for row in count(1):
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            hint = 'close each quoted cell, and write a quotation mark within one as ""'
            cause = "a cell is far too long, or its quote is never closed" if "limit" in str(error) else "bad quoting"
            raise PlacedError(Place("row", row), f"{cause}; {hint}") from None


def _reader(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
