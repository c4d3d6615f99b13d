"""From the text of a file to a relation's facts, in columns."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Sequence

import numpy as np

from compgen_scl.engine.builtins.fact_files.cells import TextColumn, values_of
from compgen_scl.engine.builtins.fact_files.layout import Layout, find_layout
from compgen_scl.engine.builtins.fact_files.options import BadLine, CSVFileOptions
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import Span, new_error
from compgen_scl.engine.values.limits import Limits
from compgen_scl.engine.values.types import BOUNDS, INTEGER, NUMBER, Scalar

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def read_facts(
    text: str, options: CSVFileOptions, types: Sequence[Scalar], names: Sequence[str | None], limits: Limits, span: Span
) -> tuple[list[Array], Array | None]:
    """Give a (facts,) array for each of the relation's columns, and the (facts,) tags if the file has any.

    `types` and `names` are those of the relation's columns.
    """
    _check_options(options, types, span)
    try:
        if (nul := text.find("\0")) >= 0:
            raise BadLine(text.count("\n", 0, nul) + 1, "this is not text", "Save the file as CSV, in UTF-8.")
        layout = find_layout(text.rstrip("\n"), options, types, names)
        keys = len(options.key_names)
        facts_in_a_row = len(layout.places) - keys if keys else 1
        if _has_more_rows(layout, limits.tuples // max(facts_in_a_row, 1)):
            raise limits.exceeded("tuples", f"{options.path} holds too many facts", span, "Use a part of it")
        return _facts(layout, options, types)
    except BadLine as bad:
        line, problem, hint = bad.args
        raise new_error(f"{options.path}:{line}: {problem}", hint, span) from None


def _check_options(options: CSVFileOptions, types: Sequence[Scalar], span: Span) -> None:
    delimiter, keys = options.deliminator or ",", options.key_names
    if not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n':
        hint = 'Give one character, such as ";" or "\\t".'
        raise new_error(f"the delimiter of {options.path} is {delimiter!r}", hint, span)
    if Scalar.Tensor in types:
        hint = "List the paths of the tensors, and load each with a foreign function."
        raise new_error(f"{options.path} cannot fill a column of tensors", hint, span)
    if keys and (len(types) != len(keys) + 2 or types[-2] is not Scalar.String):
        hint = "Give it a column for each key, then a Symbol for a field's name, then the field's value."
        raise new_error(f"this relation does not fit the keys of {options.path}", hint, span)


def _has_more_rows(layout: Layout, most: int) -> bool:
    """Count lines, which is quick enough to refuse a file at once. Empty ones and comments do not count."""
    text, start = layout.splitter.text, layout.start.offset
    lines = text.count("\n", start) + 1
    if lines <= most:
        return False
    idle = re.compile(rf"\n(?:# |[ \t{re.escape(layout.splitter.delimiter)}]*(?![^\n]))")
    return lines - sum(1 for _ in idle.finditer("\n" + text[start:])) > most


def _plain_integers(layout: Layout, options: CSVFileOptions) -> list[Array] | None:
    """Read rows of nothing but integers, which most large files have, with NumPy's parser. Otherwise give None."""
    shape, delimiter = layout.splitter.shape, layout.splitter.delimiter
    if options.key_names or options.has_probability or not set(shape.types.values()) <= INTEGER:
        return None
    body = layout.splitter.text[layout.start.offset :].encode()
    if not body.strip() or body.translate(None, f"0123456789-\n{delimiter}".encode()):
        return None
    try:
        table = np.loadtxt(io.BytesIO(body), np.int64, comments=None, delimiter=delimiter, ndmin=2)
    except ValueError:
        return None
    if table.shape[1] != shape.width or shape.margin:
        return None
    for place, type in shape.types.items():
        # Older versions of NumPy turn an integer that overflows into the least or the greatest one.
        least, most = max(BOUNDS[type][0], -(2**62)), min(BOUNDS[type][1], 2**62)
        if table[:, place].min() < least or table[:, place].max() > most:
            return None
    return [table[:, place] for place in layout.places]


def _facts(layout: Layout, options: CSVFileOptions, types: Sequence[Scalar]) -> tuple[list[Array], Array | None]:
    if (integers := _plain_integers(layout, options)) is not None:
        return integers, None
    cells, lines = layout.splitter.columns(layout.start, layout.header)
    keys, tag_place = len(options.key_names), [layout.splitter.shape.margin] if options.has_probability else []
    own_types = [*types[:keys], *[types[-1]] * (len(layout.places) - keys)] if keys else types
    wanted = zip(layout.places + tag_place, [*own_types, Scalar.f64], strict=False)
    columns = values_of([TextColumn(cells[place], lines, type) for place, type in wanted], layout.splitter.delimiter)
    tags = columns.pop() if options.has_probability else None
    _check_last_row_is_no_total(columns, own_types, lines)
    if not keys:
        return columns, tags
    # Each row gives a fact for each of its other cells.
    headings = np.array([layout.header[place] for place in layout.places[keys:]], object)
    values = np.array(columns[keys:], object).T.ravel()
    repeated = [column.repeat(len(headings)) for column in columns[:keys]]
    return [*repeated, np.tile(headings, len(lines)), values], None if tags is None else tags.repeat(len(headings))


def _check_last_row_is_no_total(columns: Sequence[Array], types: Sequence[Scalar], lines: Array) -> None:
    """A spreadsheet's row of sums would pass for a fact, and double every sum that a program takes."""
    typed = list(zip(columns, types, strict=True))
    if len(lines) > 2 and any(type is Scalar.String and _TOTAL.fullmatch(column[-1]) for column, type in typed):
        for *parts, last in (column.tolist() for column, type in typed if type in NUMBER):
            if last and math.isclose(sum(parts), last, rel_tol=1e-4):
                hint = "Remove it or, if it is a fact, move it above the others."
                raise BadLine(int(lines[-1]), "this row is the total of those above it", hint)
