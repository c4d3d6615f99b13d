"""Read a module's output mappings, and give its results the shapes that they ask for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.provenance.precision import Precision
from compgen_scl.engine.runtime.requests import RelationResult, SharedRows
from compgen_scl.engine.values.arrays import as_python_list
from compgen_scl.engine.values.facts import Row, as_row
from compgen_scl.engine.values.tensors import without_handles


def wanted_rows(mapping: Any, arity: int) -> Sequence[Sequence[Row]] | SharedRows | None:
    if mapping is None:
        return None
    if not isinstance(mapping := as_python_list(mapping), list | range):
        return SharedRows((as_row(mapping),))
    lists = [each for each in map(as_python_list, mapping) if isinstance(each, list | range)]
    if len(lists) == len(mapping) and not all(_is_row(each, arity) for each in lists):
        return [list(map(as_row, rows)) for rows in lists]
    return SharedRows(tuple(map(as_row, mapping)))


def _is_row(values: list[Any] | range, arity: int) -> bool:
    """A list that could be a row is one, and not one sample's mapping."""
    return (
        isinstance(values, list) and len(values) == arity and not any(isinstance(each, tuple | list) for each in values)
    )


def precision_of(result: RelationResult, mapping: Any) -> Precision | None:
    """A row that a sample cannot derive counts as exact."""
    return result.precision(
        lambda part: as_row(shaped(RelationResult(result.rows, torch.from_numpy(part)), mapping, absent=0))[-1].numpy()
    )


def shaped(result: RelationResult, mapping: Any, absent: float) -> Tensor | tuple[list[Row], Tensor]:
    if mapping is not None:
        is_listed = isinstance(mapping, list | range) or getattr(mapping, "ndim", 0) > 0
        return result.values if is_listed else result.values.squeeze(1)
    values, samples = result.values, [rows for rows in result.rows if rows]
    if all(rows is samples[0] for rows in samples):
        return list(without_handles(samples[0].decoded) if samples else ()), values

    # Give every row of any sample a column, in sorted order.
    types, symbols, union = samples[0].types, samples[0].symbols, Table(samples[0].types)
    numbers = union.number(np.concatenate([rows.encoded for rows in samples]))
    order = symbols.order(union.rows, types)
    columns = np.empty(union.size, np.int64)
    columns[order] = np.arange(union.size)
    index = np.full(values.shape[:2], union.size, np.int64)
    index[np.arange(index.shape[1]) < np.array([len(rows.encoded) for rows in samples])[:, None]] = columns[numbers]
    places = torch.from_numpy(index).to(values.device).view(index.shape + (1,) * (values.dim() - 2)).expand_as(values)
    spread = values.new_full((len(values), union.size + 1, *values.shape[2:]), absent).scatter_(1, places, values)
    return list(without_handles(symbols.decode_rows(union.rows[order], types))), spread[:, :-1]
