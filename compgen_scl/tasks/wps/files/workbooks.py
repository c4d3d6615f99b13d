"""The cells of a workbook's visible sheets.

calamine allocates a sheet as one rectangle, so a stray cell far out costs hundreds of megabytes before it reports the
sheet's size. The sheets of .xlsx and .ods files are therefore measured first, from their XML. Those of an .xls file are
bounded by the format, and are measured once they are loaded.
"""

from __future__ import annotations

import io
import re
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps import limits

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>\s*<[^/]""")
"""A cell of an .xlsx sheet with something in it, and its column and row."""

_Extent = tuple[str, int, int]
"""A sheet's name, and the last row and column that it fills."""


def read_sheets(content: bytes, source: str) -> dict[str, list[list[Any]]]:
    try:
        if content.startswith(b"PK"):
            archive = ZipFile(io.BytesIO(content))
            limits.check_unpacked_size(sum(part.file_size for part in archive.infolist()), source)
            for extent in (*_xlsx_extents(archive), *_ods_extents(archive)):
                _check_extent(extent, source)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        return {name: _rows(workbook.get_sheet_by_name(name, load_merged_cells=False), source) for name in visible}
    except (CalamineError, BadZipFile, zlib.error, ParseError, KeyError, ValueError) as error:
        raise InputError(f"{source} is no workbook that can be read ({error}); save it as .xlsx or CSV") from None


def _rows(sheet: CalamineSheet, source: str) -> list[list[Any]]:
    if sheet.end is None:
        return []
    _check_extent((sheet.name, sheet.end[0] + 1, sheet.end[1] + 1), source)
    rows: list[list[Any]] = []
    try:
        rows.extend(sheet.iter_rows())
    except BaseException as error:
        # A Rust panic is not an Exception, and its class cannot be imported.
        if not isinstance(error, OverflowError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f'{source}, sheet "{sheet.name}", row {len(rows) + 1}: a cell is formatted as a date or a duration, '
            "and its number is too large for one; format it as a number"
        ) from None
    return rows


def _check_extent(extent: _Extent, source: str) -> None:
    name, rows, columns = extent
    if rows * columns > limits.MOST_CELLS:
        raise InputError(
            f'{source}: the sheet "{name}" reaches row {rows:,} and column {columns:,}, over the limit of '
            f"{limits.MOST_CELLS:,} cells; clear any stray cell out there, or use a part of it"
        )


def _xlsx_extents(archive: ZipFile) -> Iterator[_Extent]:
    """Those of the visible sheets, since calamine loads no others."""
    if "xl/workbook.xml" not in archive.namelist():
        return
    parts = {PurePosixPath(name).name.lower(): name for name in archive.namelist()}
    targets = {link.get("Id"): link.get("Target", "") for link in fromstring(archive.read(parts["workbook.xml.rels"]))}
    for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        if sheet.get("state", "visible") == "visible":
            xml = archive.read(parts[PurePosixPath(targets[_attribute(sheet, "id")]).name.lower()])
            rows, letters = 0, set()
            for cell in _FILLED_CELL.finditer(xml):
                rows = max(rows, int(cell[2]))
                letters.add(cell[1])
            yield sheet.get("name", ""), rows, max(map(_column_number, letters), default=0)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _ods_extents(archive: ZipFile) -> Iterator[_Extent]:
    """Those of all the sheets, since calamine loads them all. A run of equal rows or cells is stored once."""
    if "content.xml" not in archive.namelist():
        return
    row = last_row = last_column = 0
    for _, element in iterparse(archive.open("content.xml")):
        if element.tag.endswith("}table-row"):
            row, column = row + int(_attribute(element, "number-rows-repeated") or 1), 0
            for cell in element:
                column += int(_attribute(cell, "number-columns-repeated") or 1)
                if _attribute(cell, "value-type"):
                    last_row, last_column = row, max(last_column, column)
            element.clear()
        elif element.tag.endswith("}table"):
            yield _attribute(element, "name"), last_row, last_column
            row = last_row = last_column = 0


def _attribute(element: Element, name: str) -> str:
    """An attribute's value, whatever its namespace."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")
