"""Records from a Parquet file."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps import limits
from compgen_scl.tasks.wps.files.names import KNOWN_NAMES, FieldNames, plain_name
from compgen_scl.tasks.wps.files.records import FileRecord, Place

_BYTES_FOR_A_ROW = 100
_BYTES_FOR_A_VALUE = 8


def parquet_records(content: bytes, source: str, names: FieldNames) -> Iterator[FileRecord]:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError(f"{source} is a Parquet file; install pyarrow (the parquet extra) to read it") from None
    try:
        file = ParquetFile(io.BytesIO(content))
        ours = {column.name: names.rename(column.name) for column in file.schema_arrow}
        # A column of text that we do not know is read too, since it may hold half of each problem.
        used = [
            column.name
            for column in file.schema_arrow
            if plain_name(ours[column.name]) in KNOWN_NAMES or _holds_text(column.type)
        ]
        rows = [row for batch in _batches(file, used, source) for row in batch.to_pylist()]
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}); save or download it again") from None
    for number, row in enumerate(rows, start=1):
        yield FileRecord(Place("row", number), [(name, row.get(written)) for written, name in ours.items()])


def _batches(file: Any, columns: list[str], source: str) -> list[Any]:
    """Read some columns, and refuse them once they are too large.

    A repeated value is stored once, so the file's own sizes say little. But no value is longer than its row group as
    stored, and that tells how many rows can safely be unpacked at a time.
    """
    import pyarrow

    batches, size = [], _BYTES_FOR_A_ROW * file.metadata.num_rows
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        chunks = [each for each in map(group.column, range(group.num_columns)) if _is_part_of(each, columns)]
        stored = sum(chunk.total_uncompressed_size for chunk in chunks)
        limits.check_unpacked_size(size + stored + _BYTES_FOR_A_VALUE * sum(each.num_values for each in chunks), source)
        rows_at_once = limits.MOST_UNPACKED_BYTES // max(stored, 10_000) + 1
        for batch in file.iter_batches(rows_at_once, [number], columns, use_threads=False):
            batches.append(
                pyarrow.record_batch(list(map(_plain, batch.columns)), batch.schema.names) if columns else batch
            )
            size += batches[-1].nbytes
            limits.check_unpacked_size(size, source)
    return batches


def _is_part_of(chunk: Any, columns: list[str]) -> bool:
    return any(f"{chunk.path_in_schema}.".startswith(f"{column}.") for column in columns)


def _holds_text(type: Any) -> bool:
    from pyarrow import types

    if types.is_dictionary(type):
        return _holds_text(type.value_type)
    return bool(types.is_string(type) or types.is_large_string(type) or types.is_string_view(type))


def _plain(column: Any) -> Any:
    """Spell out a dictionary's values, so that their size shows. Times become text, since Python has no nanoseconds."""
    from pyarrow import types

    column = column.dictionary_decode() if types.is_dictionary(column.type) else column
    return column.cast("string") if types.is_temporal(column.type) else column
