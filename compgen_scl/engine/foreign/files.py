"""Read program text and CSV facts from disk."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compgen_scl.engine.errors import ScallopError, Span, fault
from compgen_scl.engine.facts import Row
from compgen_scl.engine.values import NUMBER, Scalar, Undefined, parse

_LARGEST_FILE = 256 * 2**20


def read_text(path: Path, span: Span | None = None) -> str:
    try:
        if not path.is_file():
            raise fault(f"there is no file {path}", "Check the path; one in a program is relative to its file.", span)
        if path.stat().st_size > _LARGEST_FILE:
            raise fault(f"{path} is larger than {_LARGEST_FILE >> 20} MiB", "Split it.", span)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise fault(f"{path}:{line}: this is not UTF-8 text", "Save the file as UTF-8.", span) from None
    except (OSError, ValueError) as error:
        raise fault(f"cannot read {path}: {error}", "Check the path and its permissions.", span) from None


@dataclass(frozen=True)
class CSVFileOptions:
    """Upstream's names, and its spelling of the delimiter."""

    path: str | Path
    deliminator: str | None = None
    has_header: bool = False
    has_probability: bool = False
    """Whether the first column is each row's tag."""
    fields: Sequence[str] | None = None
    """The columns to read, by their names in the header."""


def read_facts(
    text: str, options: CSVFileOptions, types: Sequence[Scalar], names: Sequence[str | None], span: Span | None
) -> Iterator[tuple[Any, Row]]:
    """Yield `(tag or None, row)`. `types` and `names` are those of the relation's columns."""
    path, delimiter = Path(options.path), options.deliminator or ","
    if not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n':
        raise fault(f"the delimiter of {path} is {delimiter!r}", 'Give one character, such as ";" or "\\t".', span)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    records = (record for record in reader if any(cell.strip() for cell in record))
    tag_types = [Scalar.f64] if options.has_probability else []

    def bad_row(problem: str, remedy: str) -> ScallopError:
        return fault(f"{path}:{reader.line_num}: {problem}", remedy, span)

    def value(cell: str, type: Scalar) -> Any:
        try:
            return parse(cell.strip().lower() if type in NUMBER or type is Scalar.bool else cell.strip(), type)
        except Undefined:
            remedy = "Correct it (numbers are written as 1234.5), or set `has_header` if this row is a header."
            raise bad_row(f"{cell[:40]!r} is not of type {type}", remedy) from None

    try:
        width = len(tag_types) + len(types)
        columns = list(range(width))
        if options.has_header or options.fields:
            header = [cell.strip().casefold() for cell in next(records, [])]
            if options.fields:
                if missing := [name for name in options.fields if str(name).casefold() not in header]:
                    remedy = "Put the header on the first row, and check `fields` and `deliminator`."
                    raise bad_row(f"the header has no column {missing[0]!r}", remedy)
                if len(options.fields) != len(types):
                    raise bad_row(f"the relation has {len(types)} columns", "Name that many `fields`.")
                width = len(header)
                columns[len(tag_types) :] = [header.index(str(name).casefold()) for name in options.fields]
            else:
                found, declared = header[len(tag_types) :], [str(name).casefold() for name in names]
                if found != declared and sorted(found) == sorted(declared):
                    raise bad_row("the header has the columns in another order", f"Set `fields={json.dumps(names)}`.")
        for record in records:
            if len(record) < width or any(record[width:]):
                raise bad_row(
                    f"expected {width} cells, found {len(record)}", "Correct the row, or set `deliminator` or `fields`."
                )
            row = tuple(value(record[column], type) for column, type in zip(columns, [*tag_types, *types], strict=True))
            yield (row[0], row[1:]) if tag_types else (None, row)
    except csv.Error as error:
        raise bad_row(str(error), "Check the row's quotes.") from None
