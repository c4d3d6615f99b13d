"""Cut a file's text into records, and its rows into columns.

A quote matters only at the start of a cell, as in RFC 4180. Most programs that write tabs do no quoting at all, while
spreadsheets do. So between tabs, a quote opens a cell only if it is properly closed and would swallow no other row.

Rows are read in blocks. A block in which every line is a row goes through the `csv` module at once. Any other, such as
one with a comment or a cell of several lines, is read a record at a time.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.dtypes import StringDType

from compgen_scl.engine.builtins.fact_files.cells import could_be
from compgen_scl.engine.builtins.fact_files.options import BadLine
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.types import Scalar

_BLOCK_CHARACTERS = 32_000
_HASH_LINE = re.compile(r"^ *#[^#\s].*", re.MULTILINE)


@dataclass(frozen=True)
class Shape:
    """What a row looks like."""

    width: int
    types: Mapping[int, Scalar]
    """The types of the cells that are read, by their places."""
    margin: int = 0
    """How many empty columns come first. They count towards the width."""

    @cached_property
    def is_all_strings(self) -> bool:
        """If so, only the number of cells tells a row from any other line."""
        return set(self.types.values()) <= {Scalar.String}

    def has_width(self, cells: Sequence[str]) -> bool:
        return len(cells) >= self.width and not any(cells[self.width :]) and not any(cells[: self.margin])

    def fits(self, cells: Sequence[str]) -> bool:
        return self.has_width(cells) and all(could_be(cells[place], type) for place, type in self.types.items())


class Position(NamedTuple):
    offset: int
    line: int


class Record(NamedTuple):
    start: Position
    end: Position
    """The offset at which the next record may start."""
    cells: list[str]
    """The cells, without their quotes or the spaces around them."""
    has_hash: bool
    """Whether it starts with a `#` that is not in quotes."""
    looks_like_comment: bool
    """Unless `has_comments` says, "# Sales" and "#####" do, and "#ff0000" and a first cell of just "#" do not."""


@dataclass(frozen=True)
class Splitter:
    text: str
    delimiter: str
    shape: Shape
    has_comments: bool | None

    def records(self, start: Position, stop: int) -> Iterator[Record]:
        """Yield the records that start before the offset `stop`, and are not empty."""
        while start.offset < stop:
            record = self._record(start)
            if any(record.cells):
                yield record
            start = record.end

    def is_comment(self, record: Record) -> bool:
        """A `#` also starts colours, tags and numbered items, so a line that may be a row is never dropped."""
        cells, shape = record.cells, self.shape
        if not record.has_hash or self.has_comments is not None:
            return record.looks_like_comment
        if shape.fits(cells):
            if record.looks_like_comment:
                hint = "Set `has_comments=true` or `has_comments=false`."
                raise BadLine(record.start.line, "this line may be a comment or a row", hint)
            return False
        if record.looks_like_comment:
            return True
        if self._has_hash_rows or (shape.has_width(cells) and shape.types.get(0, Scalar.String) is Scalar.String):
            return False
        return len(cells) == 1 < shape.width or not re.search(r"\d", "".join(cells))

    def columns(self, start: Position, header: Sequence[str]) -> tuple[dict[int, Array], Array]:
        """Give the (rows,) cells at each place that the shape reads, and the (rows,) lines that they are on.

        The header's repeats, in files that were pasted together, are left out, unless they may well be rows.
        """
        header = [] if self.shape.fits(header) and not (self.shape.is_all_strings and self.shape.width > 1) else header
        blocks = [self._from_records([], header)]
        while start.offset < len(self.text):
            stop = self._end_of_line(start.offset + _BLOCK_CHARACTERS)
            lines = self.text[start.offset : stop].split("\n")
            block, end = self._from_lines(lines, start.line, header), Position(stop + 1, start.line + len(lines))
            if block is None:
                records = list(self.records(start, stop))
                block, end = self._from_records(records, header), max([end, *(record.end for record in records[-1:])])
            blocks.append(block)
            start = end
        *columns, numbers = map(np.concatenate, zip(*blocks, strict=True))
        return dict(zip(self.shape.types, columns, strict=True)), numbers

    def _from_lines(self, lines: list[str], first_line: int, header: Sequence[str]) -> list[Array] | None:
        """Give a block's columns and then its line numbers, or None unless each line is plainly a row."""
        shape = self.shape
        try:
            rows = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            cells = list(zip(*rows, strict=True))
        except (csv.Error, ValueError):
            return None
        if not len(cells) >= shape.width > 0 or len(cells[0]) != len(lines):
            return None
        if any(map(any, cells[: shape.margin] + cells[shape.width :])):
            return None
        columns = {place: np.strings.strip(_array(cells[place])) for place in {shape.margin, *shape.types}}
        first, heading = columns[shape.margin], "".join(header[shape.margin : shape.margin + 1])
        if ((first == "") | (first == heading) | np.strings.startswith(first, "#")).any():
            return None
        return [*map(columns.__getitem__, shape.types), np.arange(first_line, first_line + len(lines), dtype=np.int32)]

    def _from_records(self, records: Sequence[Record], header: Sequence[str]) -> list[Array]:
        rows = [record for record in records if record.cells != header and not self.is_comment(record)]
        for row in rows:
            if not self.shape.has_width(row.cells):
                hint = (
                    "Correct the row, or set `deliminator` or `fields`. If it is a title or a note, start it with `# `."
                )
                raise BadLine(row.start.line, f"expected {self.shape.width} cells, found {len(row.cells)}", hint)
        columns = [_array([row.cells[place] for row in rows]) for place in self.shape.types]
        return [*columns, np.array([row.start.line for row in rows], np.int32)]

    def _record(self, start: Position) -> Record:
        end = self._end_of_line(start.offset)
        line = self.text[start.offset : end]
        cells, is_well_quoted = self._cells_of_line(line)
        has_hash, is_set_off = line.lstrip(" ").startswith("#"), cells == ["#"] or cells[0][:2] in ("# ", "#\t", "##")
        looks_like_comment = has_hash and (is_set_off if self.has_comments is None else self.has_comments)
        record = Record(start, Position(end + 1, start.line + 1), cells, has_hash, looks_like_comment)
        return record if is_well_quoted or looks_like_comment else self._continued(record)

    def _continued(self, first: Record) -> Record:
        """Follow a quote that its own line does not close properly."""
        cells, end, is_well_quoted = self._cells(self.text, first.start.offset)
        lines = self.text[first.start.offset : end].split("\n")
        swallowed = [self._cells_of_line(line)[0] for line in lines[1:] if line.strip()]
        if self.delimiter == "\t":
            if not is_well_quoted or (self.shape.has_width(first.cells) and any(map(self._is_whole_row, swallowed))):
                return first
        elif not is_well_quoted or (
            not self.shape.is_all_strings and all(map(self.shape.fits, [first.cells, *swallowed]))
        ):
            problem = (
                "a quote here runs on over the rows below"
                if is_well_quoted
                else "a quote here is not closed at the end of its cell"
            )
            raise BadLine(first.start.line, problem, 'Put the cell in quotes, and write each quote within it as "".')
        return first._replace(cells=cells, end=Position(end + 1, first.start.line + len(lines)))

    def _is_whole_row(self, cells: Sequence[str]) -> bool:
        return self.shape.has_width(cells) and (self.shape.width == 1 or any(cells[1:]))

    def _cells_of_line(self, line: str) -> tuple[list[str], bool]:
        literal = list(map(str.strip, line.split(self.delimiter)))
        if '"' not in line and self.delimiter != " ":
            return literal, True
        cells, _, is_well_quoted = self._cells(line, 0)
        if self.delimiter == "\t" and not self.shape.has_width(cells) and self.shape.has_width(literal):
            return literal, is_well_quoted
        return cells, is_well_quoted

    def _cells(self, text: str, offset: int) -> tuple[list[str], int, bool]:
        """Give the record at an offset, where it ends, and whether each quote that opens a cell also closes it."""
        cells, is_well_quoted = [], True
        while True:
            cell = self._cell.match(text, offset)
            assert cell, "the pattern matches the empty text"
            quoted, bare = cell.groups()
            cells.append((bare if quoted is None else quoted.replace('""', '"')).strip())
            is_well_quoted &= quoted is not None or not bare.startswith('"')
            if not text.startswith(self.delimiter, cell.end()):
                return cells, cell.end(), is_well_quoted
            offset = cell.end() + 1

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        ends, spaces = re.escape(self.delimiter) + r"\n", " \t".replace(self.delimiter, "")
        return re.compile(rf' *+(?:"([^"]*+(?:""[^"]*+)*+)"[{spaces}]*(?![^{ends}])|([^{ends}]*))')

    @cached_property
    def _has_hash_rows(self) -> bool:
        return any(self.shape.fits(self._cells_of_line(line[0])[0]) for line in _HASH_LINE.finditer(self.text))

    def _end_of_line(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end


def _array(cells: Sequence[str]) -> Array:
    return np.array(cells, StringDType())
