"""Read word problems from JSON Lines."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_validator

from compgen_scl.errors import InputError
from compgen_scl.wps.clauses import read_story
from compgen_scl.wps.numbers import MOST_DIGITS
from compgen_scl.wps.problems import LARGEST_AMOUNT, MOST_CHARACTERS, MOST_QUANTITIES, Labels, Problem
from compgen_scl.wps.text import read_word

FORMAT = 1
MOST_BYTES = 20_000_000

_EXAMPLE = '{"text": "Ann has 5 pears and eats 2. How many are left?", "answer": 3}'
_NEEDS = {
    "text": f"text of 1 to {MOST_CHARACTERS:,} characters",
    "answer": f"a number between -{LARGEST_AMOUNT:,} and {LARGEST_AMOUNT:,}",
    "id": "text or a whole number",
    "split": "a name, such as train or test",
}
_LABELS = TypeAdapter(Labels)


class _Record(BaseModel, strict=True, str_strip_whitespace=True):
    text: Annotated[str, Field(min_length=1, max_length=MOST_CHARACTERS)]
    answer: Annotated[float, Field(ge=-LARGEST_AMOUNT, le=LARGEST_AMOUNT)]
    id: str | int | None = None
    split: Annotated[str, Field(min_length=1)] | None = None
    # Users' records may have keys of these names for purposes of their own.
    format: Any = None
    quantities: Any = None
    question: Any = None

    @field_validator("answer", mode="before")
    @classmethod
    def _read_numeral(cls, answer: Any) -> Any:
        amount = read_word(answer.strip().removeprefix("$")).amount if isinstance(answer, str) else None
        return answer if amount is None or amount > LARGEST_AMOUNT else float(amount)


def read_problems(path: Path) -> dict[str | None, list[Problem]]:
    """Give a file's problems by split. If its records name no split, they are all under None."""
    splits: dict[str | None, list[Problem]] = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", _read_text(path)), start=1):
        if not line.strip():
            continue
        try:
            split, problem = parse_problem(line, default_id=f"line:{number}")
            if splits and (split is None) != (None in splits):
                raise InputError('some records have a "split" and some have none; give it in all of them or in none')
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        splits.setdefault(split, []).append(problem)
    if not splits:
        raise InputError(f"{path} holds no problems; write one on each line, like {_EXAMPLE}")
    return splits


def parse_problem(line: str, default_id: str) -> tuple[str | None, Problem]:
    """Give one record's split and problem."""
    try:
        record = _Record.model_validate_json(line)
    except ValidationError as error:
        raise InputError(_explain(error)) from None
    if isinstance(record.format, int) and record.format > FORMAT:
        raise InputError(f"this release reads format {FORMAT}, not {record.format}; upgrade compgen-scl")
    _check_quantities(record.text)
    id = default_id if record.id is None else str(record.id)
    split = record.split and unicodedata.normalize("NFC", record.split)
    return split, Problem(id, record.text, record.answer, _labels(record))


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"{path} is over the limit of {MOST_BYTES // 10**6} MB; use a part of it")
        return content.decode("utf-8-sig")
    except OSError as error:
        remedy = "--data takes bundled, paper, generated or a JSON Lines file"
        raise InputError(f"cannot read {path} ({error.strerror}); {remedy}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8; save the file as UTF-8") from None


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        reason = first["msg"].replace("line 1 column", "column")
        return f"{reason}; write one JSON object on each line, like {_EXAMPLE}"
    key = str(first["loc"][0])
    if first["type"] == "missing":
        return f'"{key}" is missing; a record looks like {_EXAMPLE}'
    return f'"{key}" must be {_NEEDS[key]}, not {first["input"]!r:.40}'


def _check_quantities(text: str) -> None:
    if re.search(rf"\d{{{MOST_DIGITS + 1}}}", text):
        raise InputError(f"the text has a number of more than {MOST_DIGITS} digits; round it, or use a larger unit")
    amounts = [clause.amount for clause in read_story(text).quantities]
    if len(amounts) > MOST_QUANTITIES:
        raise InputError(f"the text has {len(amounts)} quantities, over the limit of {MOST_QUANTITIES}; shorten it")
    if max(amounts, default=0) > LARGEST_AMOUNT:
        raise InputError(f"the text has a quantity over the limit of {LARGEST_AMOUNT:,}; use a larger unit")


def _labels(record: _Record) -> Labels | None:
    try:
        return _LABELS.validate_python({"quantities": record.quantities, "question": record.question})
    except ValidationError:
        return None
