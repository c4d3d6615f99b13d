"""Write a relation's rows for the `run` command. There may be millions, so they go a block and a column at a time."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import add
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compgen_scl.engine import Fact, Proof, Row
    from compgen_scl.engine.grounding.database import Rows

_ROWS_IN_A_BLOCK = 10_000


@dataclass(frozen=True)
class RowListing:
    rows: Sequence[Row]
    tags: Sequence[float | None] = ()
    """One for each row, or none at all. So it is with each field below."""
    proofs: Sequence[Sequence[Proof]] = ()
    methods: Sequence[str] = ()
    standard_errors: Sequence[float | None] = ()
    """These two are as in `Precision`."""

    def blocks(self) -> Iterator[RowListing]:
        for start in range(0, len(self.rows), _ROWS_IN_A_BLOCK):
            block = slice(start, start + _ROWS_IN_A_BLOCK)
            yield RowListing(*(column[block] for column in vars(self).values()))


@dataclass(frozen=True)
class EncodedListing:
    """Rows without tags or proofs, which become Python values only a block at a time."""

    rows: Rows

    def blocks(self) -> Iterator[RowListing]:
        encoded = self.rows.encoded
        for start in range(0, len(encoded), _ROWS_IN_A_BLOCK):
            yield RowListing(self.rows.symbols.decode_rows(encoded[start : start + _ROWS_IN_A_BLOCK], self.rows.types))


def text_of(relation: str, listing: RowListing | EncodedListing, provenance: str) -> Iterator[str]:
    """Yield blocks of lines: each row as a fact, with its proofs below it."""
    from compgen_scl.engine.syntax.printer import show_value

    if next(listing.blocks(), None) is None:
        yield f"// {relation} is empty"
    for block in listing.blocks():
        lines = _written(block.rows, show_value, f"{relation.partition('(')[0]}(", ")")
        if block.tags:
            lines = map(add, map(_tag_text, block.tags), lines)
        if block.methods:
            lines = map(add, lines, map(_precision_text, block.methods, block.standard_errors, repeat(provenance)))
        if block.proofs:
            lines = map(add, lines, map(_proofs_text, block.proofs))
        yield "\n".join(lines)


def json_of(listings: Mapping[str, RowListing | EncodedListing]) -> Iterator[str]:
    """Yield pieces of the JSON object that has each relation's rows, one a line."""
    yield "{"
    for number, (relation, listing) in enumerate(listings.items()):
        yield f"{',' * bool(number)}\n    {json.dumps(relation)}: ["
        for block_number, block in enumerate(listing.blocks()):
            rows = _written(block.rows, _json_text, '\n      {"row": [', "]")
            tags = map(_tag_json, block.tags) if block.tags else repeat("")
            precision = map(_precision_json, block.methods, block.standard_errors) if block.methods else repeat("")
            proofs = map(_proofs_json, block.proofs) if block.proofs else repeat("")
            yield "," * bool(block_number) + ",".join(map("{}{}{}{}}}".format, rows, tags, precision, proofs))
        yield "\n    ]"
    yield "\n  }"


def json_value(value: Any) -> Any:
    """JSON has no infinity, so it is written as a string."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _written(rows: Sequence[Row], show: Callable[[Any], str], opening: str, closing: str) -> Iterable[str]:
    """Each row's values, with commas between them. An integer needs no `show`, and the rest is shown once a block."""
    template = opening + ", ".join(["%s"] * len(rows[0])) + closing
    if all(type(value) is int for value in rows[0]):
        return map(template.__mod__, rows)
    columns = [column if type(column[0]) is int else _shown(column, show) for column in zip(*rows, strict=True)]
    return map(template.__mod__, zip(*columns, strict=True))


def _shown(values: Sequence[Any], show: Callable[[Any], str]) -> list[str]:
    texts = {value: show(value) for value in set(values)}
    return [texts[value] for value in values]


def _tag_text(tag: float | None) -> str:
    return "" if tag is None else f"{tag}::" if isinstance(tag, int) else f"{tag:.6g}::"


def _precision_text(method: str, error: float | None, provenance: str) -> str:
    if error:
        return f"  // {method}, standard error {error:.2g}"
    return f"  // {method}" if provenance == "auto" and method != "exact" else ""


def _proofs_text(proofs: Sequence[Proof]) -> str:
    from compgen_scl.engine.syntax.printer import show_fact

    text = ""
    for proof in proofs:
        literals = [*(show_fact(*fact) for fact in proof.facts), *(f"not {show_fact(*fact)}" for fact in proof.negated)]
        weight = "" if proof.probability == 1 else f"  ({proof.probability:.6g})"
        text += f"\n    because {' and '.join(literals) or 'it is certain'}{weight}"
    return text


def _json_text(value: Any) -> str:
    return json.dumps(json_value(value))


def _tag_json(tag: float | None) -> str:
    return "" if tag is None else f', "tag": {_json_text(tag)}'


def _precision_json(method: str, error: float | None) -> str:
    return f', "method": {json.dumps(method)}, "standard_error": {_json_text(error)}'


def _proofs_json(proofs: Sequence[Proof]) -> str:
    def facts(own: Iterable[Fact]) -> list[Any]:
        return [[relation, list(map(json_value, row))] for relation, row in own]

    entries = [
        {"probability": each.probability, "facts": facts(each.facts), "negated": facts(each.negated)} for each in proofs
    ]
    return f', "proofs": {json.dumps(entries)}'
