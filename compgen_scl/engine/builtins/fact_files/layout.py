"""Find a file's delimiter, its header, and where its rows start, from its first lines."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from compgen_scl.engine.builtins.fact_files.cells import could_be
from compgen_scl.engine.builtins.fact_files.options import BadLine, CSVFileOptions
from compgen_scl.engine.builtins.fact_files.splitting import Position, Record, Shape, Splitter
from compgen_scl.engine.values.types import Scalar

_LINES_SEARCHED = 30
"""How many records are looked at, besides comments. A title and notes above the header may take up to this many."""
_TAB_SUFFIXES = {".tsv", ".tab", ".facts"}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
"""Excel's way of stating the delimiter, on the first line."""
_RULE = re.compile(r"[-=:+]{3,}")
"""The line under a header in Markdown, or in a database's output."""


class Layout(NamedTuple):
    splitter: Splitter
    header: list[str]
    """Empty if the file has none."""
    start: Position
    places: list[int]
    """The places of the cells that make a fact. With `keys`, the keys' places come first."""


def find_layout(text: str, options: CSVFileOptions, types: Sequence[Scalar], names: Sequence[str | None]) -> Layout:
    """`types` and `names` are those of the relation's columns."""
    stated = _SEPARATOR_LINE.match(text)
    start = Position(stated.end(), 2) if stated else Position(0, 1)
    has_tabs = not _TAB_SUFFIXES.isdisjoint(Path(str(options.path).lower()).suffixes)
    delimiters = options.deliminator or (stated[1] if stated else "\t,;| " if has_tabs else ",\t;| ")
    usual, *others = (_Head(text, start, delimiter, options, types, names) for delimiter in delimiters)
    rivals = [head for head in others if head.is_plausible]
    # Spaces come beside every other delimiter too, so they are the last resort.
    if any(head.score[0] for head in (usual, *rivals) if head.delimiter != " "):
        rivals = [head for head in rivals if head.delimiter != " "]
    best = max([usual, *rivals], key=lambda head: head.score)
    tied = next((head for head in rivals if head is not best and head.score == best.score and head.is_convincing), None)
    # The file's name settles a tie, and so does a relation of one column, whose strings may hold any delimiter.
    is_settled = best is usual and (has_tabs or len(types) + options.has_probability == 1)
    if tied and not is_settled:
        choices = " or ".join(json.dumps(head.delimiter) for head in (best, tied))
        raise BadLine(start.line, f"the cells may be separated by {choices}", "Set `deliminator` to one of them.")
    return best.layout()


@dataclass(frozen=True)
class _Head:
    """A file's first records, as one delimiter cuts them."""

    text: str
    start: Position
    delimiter: str
    options: CSVFileOptions
    types: Sequence[Scalar]
    names: Sequence[str | None]

    @cached_property
    def records(self) -> list[Record]:
        records: list[Record] = []
        uncommented = 0
        with suppress(BadLine):  # If this is the right delimiter, the fault is met again as the rows are read.
            for record in self._splitter(self._shape_after(0)).records(self.start, len(self.text)):
                records.append(record)
                uncommented += not record.looks_like_comment
                if uncommented == _LINES_SEARCHED or len(records) == 100 * _LINES_SEARCHED:
                    break
        return records

    @cached_property
    def shape(self) -> Shape:
        """The shape of a row whose cells are the relation's columns in order, after any empty columns."""
        shape = self._shape_after(0)
        filled = [[place for place, cell in enumerate(record.cells) if cell] for record in self.records]
        too_wide = [places for places in filled if places[-1] >= shape.width]
        margin = min((min(places[0], places[-1] + 1 - shape.width) for places in too_wide), default=0)
        return self._shape_after(margin)

    @property
    def is_plausible(self) -> bool:
        """Whether the delimiter may be the file's, though it is not the usual one for its name."""
        if self.delimiter == " " and self.shape.is_all_strings:
            return False
        split = sum(len(record.cells) > 1 for record in self.records)
        return split > (0 if self.score[0] else len(self.records) // 2)

    @property
    def is_convincing(self) -> bool:
        """Whether the delimiter gives the header that was asked for, or makes rows of most lines."""
        return self.score[0] > (0 if self._wanted else len(self.records) // 2)

    @cached_property
    def score(self) -> tuple[int, int]:
        """How well the delimiter suits the file: by the header and the rows that it gives, and then by near misses."""
        rows = [record.cells for record in self.records]
        if self._wanted:
            mentions = sum(bool(_places(name, cells)) for cells in rows for name in self._wanted)
            return any(map(self._is_named, self.records)), mentions
        named = len(rows) if self._naming else 0
        return named + sum(map(self.shape.fits, rows)), sum(len(cells) >= self.shape.width for cells in rows)

    def layout(self) -> Layout:
        if self._wanted:
            return self._layout_by_names()
        shape, tagged = self.shape, self.options.has_probability
        if header := self._declared_header():
            return self._declared_layout(header)
        header = self._unnamed_header() if self.options.has_header else None
        places = list(range(shape.margin + tagged, shape.width))
        if header is None:
            return Layout(self._splitter(shape), [], self._after_titles(), places)
        return Layout(self._splitter(shape), header.cells, self._after(header), places)

    # Columns that `fields` and `keys` name

    @cached_property
    def _wanted(self) -> list[str]:
        return [*self.options.key_names, *(self.options.fields or ())]

    def _is_named(self, record: Record) -> bool:
        return all(_places(name, record.cells) for name in self._wanted)

    def _layout_by_names(self) -> Layout:
        options, named = self.options, _comments_last(list(filter(self._is_named, self.records)))
        nothing = Record(self.start, self.start, [], has_hash=False, looks_like_comment=False)
        # If no line has all the names, the widest is shown to lack one.
        header = named[0] if named else max(self.records, key=lambda record: len(record.cells), default=nothing)
        keys = [_place(name, header) for name in options.key_names]
        fields = [_place(name, header) for name in options.fields or ()]
        if options.has_probability and 0 in keys + fields:
            hint = "Move the probabilities to the first column, and leave that out of `fields` and `keys`."
            problem = f"the first column, {header.cells[0]!r}, cannot be both a field and the probability"
            raise BadLine(header.start.line, problem, hint)
        if keys:
            others = fields or range(options.has_probability, len(header.cells))
            fields = [place for place in others if place not in keys and header.cells[place]]
        elif len(fields) != len(self.types):
            raise BadLine(header.start.line, f"the relation has {len(self.types)} columns", "Name that many `fields`.")
        types = [*self.types[: len(keys)], *[self.types[-1]] * len(fields)] if keys else self.types
        tag = {0: Scalar.f64} if options.has_probability else {}
        shape = Shape(len(header.cells), tag | dict(zip(keys + fields, types, strict=True)))
        self._check_nothing_above(header, shape)
        return Layout(self._splitter(shape), header.cells, self._after(header), keys + fields)

    # Columns in the relation's order

    @cached_property
    def _declared(self) -> list[str]:
        return [_folded(name or "") for name in self.names]

    @cached_property
    def _naming(self) -> list[Record]:
        """The records that hold all the names in the relation's type."""
        if not self._declared or not all(self._declared) or self.options.has_header is False:
            return []
        naming = [record for record in self.records if set(self._declared) <= set(map(_folded, record.cells))]
        # A sentence may mention them too, so what may be one must have no other cells.
        may_be_prose = [record for record in naming if record.looks_like_comment or self.delimiter == " "]
        return _comments_last(
            [record for record in naming if record not in may_be_prose or self.shape.has_width(record.cells)]
        )

    def _declared_header(self) -> Record | None:
        """The record that repeats the names in the relation's type, if it is a header."""
        if not (naming := self._naming):
            return None
        header, shape = naming[0], self.shape
        if shape.fits(header.cells) and not header.looks_like_comment:
            # In `type edge(a: String, b: String)`, the names may well be values too.
            others = (
                record for record in self.records if record.cells != header.cells and not record.looks_like_comment
            )
            values = {cell for record in others for cell in record.cells}
            are_values = not values.isdisjoint(filter(None, header.cells))
            is_lone_column = len(self.names) == 1 and not self.options.has_header
            if self._row_above(header, shape) and (are_values or is_lone_column):
                return None
            if are_values and not self.options.has_header:
                hint = "Set `has_header=true` or `has_header=false`."
                raise BadLine(header.start.line, "this line may be the header or a row", hint)
        return header

    def _declared_layout(self, header: Record) -> Layout:
        """Columns that the type does not name are passed over. Upstream goes by position, so the order must agree."""
        shape, line, names = self.shape, header.start.line, [str(name) for name in self.names]
        first = shape.width - len(names)
        if shape.has_width(header.cells) and list(map(_folded, header.cells[first : shape.width])) == self._declared:
            self._check_nothing_above(header, shape)
            return Layout(self._splitter(shape), header.cells, self._after(header), list(range(first, shape.width)))
        places = [_place(name, header) for name in names]
        if self.options.has_probability and shape.margin in places:
            raise BadLine(line, "the probability is not in the first column", "Move it there.")
        if places != sorted(places):
            raise BadLine(line, "the header has the columns in another order", f"Set `fields={json.dumps(names)}`.")
        return replace(self, options=self.options.with_fields(names)).layout()

    def _unnamed_header(self) -> Record | None:
        """The header that `has_header` promises: the first line that is no title and no comment."""
        shape, above = self.shape, list[Record]()
        for record in self.records:
            is_row = shape.fits(record.cells) and not record.looks_like_comment
            if is_row and above and not shape.is_all_strings:
                return above[-1]
            if not _is_short(record, shape) and not record.looks_like_comment:
                doubtful = [
                    record for record in above if sum(map(bool, record.cells)) > 1 and len(record.cells) >= shape.width
                ]
                if is_row and doubtful and not (self.options.has_comments and doubtful[-1].has_hash):
                    problem = f"the header may be this line or line {record.start.line}"
                    hint = "Name the relation's columns as the header does, or remove what is above the header."
                    raise BadLine(doubtful[-1].start.line, problem, hint)
                return record
            above.append(record)
        return above[0] if above else None

    def _after_titles(self) -> Position:
        """Without a header, a line of one cell is a title only if it cannot be a row that lacks the others."""
        start, shape, splitter = self.start, self.shape, self._splitter(self.shape)
        for record, following in zip(self.records, self.records[1:], strict=False):
            words = list(filter(None, record.cells))
            stands_apart = following.start.line > record.end.line and not shape.fits(record.cells)
            is_title = len(words) == 1 < len(shape.types) and words[0][0].isalpha()
            if is_title and (stands_apart or not could_be(words[0], shape.types[shape.margin])):
                start = record.end
            elif not splitter.is_comment(record):
                break
        return start

    # Either kind

    def _row_above(self, header: Record, shape: Shape) -> Record | None:
        is_doubtful = shape.fits(header.cells)  # Then it may itself be a row, below the true header.
        above = (record for record in self.records if record.start < header.start and not record.looks_like_comment)
        full = (record for record in above if not _is_short(record, shape))
        return next((record for record in full if is_doubtful or shape.fits(record.cells)), None)

    def _check_nothing_above(self, header: Record, shape: Shape) -> None:
        if row := self._row_above(header, shape):
            problem = f"this line may be a row, but the header is below it, on line {header.start.line}"
            raise BadLine(row.start.line, problem, "Move the header up or, if this is a title, start it with `# `.")

    def _after(self, header: Record) -> Position:
        below = next((record for record in self.records if record.start > header.start), None)
        is_rule = below and all(_RULE.fullmatch(cell) for cell in below.cells if cell) and len(header.cells) > 1
        return below.end if below and is_rule else header.end

    def _shape_after(self, margin: int) -> Shape:
        types = [Scalar.f64, *self.types] if self.options.has_probability else self.types
        return Shape(margin + len(types), dict(enumerate(types, start=margin)), margin)

    def _splitter(self, shape: Shape) -> Splitter:
        return Splitter(self.text, self.delimiter, shape, self.options.has_comments)


def _comments_last(records: Sequence[Record]) -> list[Record]:
    """NumPy writes a header as a comment. But a comment may also describe a header that follows."""
    return sorted(records, key=lambda record: record.looks_like_comment)


def _is_short(record: Record, shape: Shape) -> bool:
    """Whether a record stops before the last column, as titles and notes do."""
    return not any(record.cells[max(shape.width - 1, 0) :])


def _places(name: str, header: Sequence[str]) -> list[int]:
    """The cells that have a name: but for case or, if there are none, but for spaces and punctuation too."""
    exact = [place for place, cell in enumerate(header) if cell.casefold() == str(name).casefold()]
    return exact or [place for place, cell in enumerate(header) if _folded(cell) == _folded(str(name)) != ""]


def _place(name: str, header: Record) -> int:
    places = _places(name, header.cells)
    if len(places) != 1:
        problem = f"the header has {'more than one' if places else 'no'} column {name!r}"
        hint = f"It has {header.cells!r:.300}. Check `fields`, `keys` and `deliminator`."
        raise BadLine(header.start.line, problem, hint)
    return places[0]


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))
