"""Records from JSON: an object a line, an array of objects, an object of columns, or an object of those."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.files.fields import EXAMPLE, USUAL_SPLITS, asks
from compgen_scl.tasks.wps.files.names import (
    ANSWER_NAMES,
    ANY_ANSWER_NAMES,
    ANY_TEXT_NAMES,
    GENERIC_TEXT_NAMES,
    KNOWN_NAMES,
    TEXT_NAMES,
    FieldNames,
    plain_name,
)
from compgen_scl.tasks.wps.files.records import FileRecord, Place, PlacedError, at

_DEEPEST = 6
_VALUE_START = re.compile(r"[^\s\ufeff]")
_HINT = f"a record looks like {EXAMPLE}"


class _Object(dict[str, Any]):
    """It keeps a key that comes twice, which a dict would settle in silence."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def json_records(text: str, names: FieldNames, needs_answers: bool) -> Iterator[FileRecord]:
    numbers = count(1)
    for line, value in _values(text, names):
        if _is_record(value) or not (isinstance(value, list) or _holds_problems(value)):
            yield _record(Place("line", line), value)
            continue
        with at(Place("line", line)):
            items = list(_items(value, None, needs_answers))
        yield from (_record(Place("item", next(numbers)), item, split) for item, split in items)


def _values(text: str, names: FieldNames) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda pairs: _Object([(names.rename(key), each) for key, each in pairs])
    )
    line, start, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # The error in a record that is cut short shows only where the next one starts.
            is_cut_short = text[start] == "{" and error.colno == 1 and "\n" not in text[start : error.pos].strip()
            where = "at the end of the line" if is_cut_short else f"at column {error.colno}"
            reason = f"invalid JSON {where} ({_cause(text, error)}); {_HINT}"
            raise PlacedError(Place("line", line if is_cut_short else error.lineno), reason) from None
        except (RecursionError, ValueError):
            reason = f"invalid JSON (nested too deeply, or a number too long); {_HINT}"
            raise PlacedError(Place("line", line), reason) from None
        yield line, value


def _cause(text: str, error: json.JSONDecodeError) -> str:
    before, after = text[max(0, error.pos - 200) : error.pos].rstrip(), text[error.pos : error.pos + 2]
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if after.startswith(",") or (before.endswith(",") and after.startswith(("]", "}"))):
        return "one comma too many"
    return error.msg.removesuffix(" at")


def _items(value: Any, split: str | None, needs_answers: bool) -> Iterator[tuple[Any, str | None]]:
    """Give each would-be record with its split, odd ones included."""
    if isinstance(value, list):
        yield from ((item, split) for item in value)
    elif not isinstance(value, _Object) or _is_record(value):
        yield value, split
    elif (rows := _rows_of_columns(value, needs_answers)) is not None:
        yield from ((row, split) for row in rows)
    else:
        yield from _items_of_parts(value, split, needs_answers)


def _items_of_parts(value: _Object, split: str | None, needs_answers: bool) -> Iterator[tuple[Any, str | None]]:
    """Read {"problems": [...]}, {"train": [...], "test": [...]} or {"id 1": {...}, "id 2": {...}}."""
    parts = [(key, part) for key, part in value.pairs if _holds_problems(part) or _is_split(key, part)]
    if not parts:
        yield value, split
    are_ids = all(_is_record(part) and key.lower() not in USUAL_SPLITS for key, part in parts)
    for key, part in parts:
        if are_ids:
            yield _Object([*part.pairs, *([] if "id" in map(plain_name, part) else [("id", key)])]), split
        else:
            is_split = len(parts) > 1 or key.lower() in USUAL_SPLITS
            yield from _items(part, split or (key if is_split else None), needs_answers)


def _rows_of_columns(value: _Object, needs_answers: bool) -> list[_Object] | None:
    """Read {"text": [...], "answer": [...]}, or the same with each column as an object, as pandas writes it."""
    columns = {
        key: dict(enumerate(cells)) if isinstance(cells, list) else cells
        for key, cells in value.items()
        if isinstance(cells, list | dict)
    }
    texts = [key for key in columns if plain_name(key) in ANY_TEXT_NAMES and str in map(type, columns[key].values())]
    if not texts or _is_record(value[texts[0]]):
        return None
    for key, cells in columns.items():
        if plain_name(key) in KNOWN_NAMES and cells.keys() != columns[texts[0]].keys():
            if plain_name(key) in ANY_ANSWER_NAMES and not needs_answers:
                cells.clear()  # Which problem each one answers is not known.
                continue
            raise InputError(
                f'the columns "{texts[0]}" and "{key}" have different rows; give each a value in every row'
            )
    return [
        _Object([(key, columns[key].get(row) if key in columns else cells) for key, cells in value.items()])
        for row in columns[texts[0]]
    ]


def _is_split(key: str, part: Any) -> bool:
    return key.lower() in USUAL_SPLITS and isinstance(part, list | dict)


def _is_record(value: Any) -> bool:
    fields = [(plain_name(key), each) for key, each in value.items()] if isinstance(value, dict) else []
    if any(name in GENERIC_TEXT_NAMES and isinstance(each, str) and asks(each) for name, each in fields):
        return True
    return any(
        isinstance(each, str) if name in TEXT_NAMES else name in ANSWER_NAMES and not isinstance(each, list | dict)
        for name, each in fields
    )


def _holds_problems(value: Any, depth: int = _DEEPEST) -> bool:
    """Tell problems from metadata by an answer or a question anywhere within, whatever its field is called."""
    if not depth or not isinstance(value, list | dict):
        return False
    if isinstance(value, dict) and any(plain_name(key) in ANSWER_NAMES for key in value):
        return True
    if isinstance(value, list) and any(map(_is_record, value)):
        return True
    return any(
        asks(part) and " " in part if isinstance(part, str) else _holds_problems(part, depth - 1)
        for part in (value.values() if isinstance(value, dict) else value)
    )


def _record(place: Place, value: Any, split: str | None = None) -> FileRecord:
    if not isinstance(value, _Object | str):
        raise PlacedError(place, f"{json.dumps(value):.40} is not a record; {_HINT}")
    fields = value.pairs if isinstance(value, _Object) else [("text", value)]
    return FileRecord(place, [*fields, ("split", split)])
