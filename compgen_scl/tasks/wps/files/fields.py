"""Take a problem's text, answer, id and split from the fields of a record."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from pydantic import TypeAdapter, ValidationError

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.files.names import (
    ANSWER_NAMES,
    ANY_ANSWER_NAMES,
    ANY_TEXT_NAMES,
    GENERIC_ANSWER_NAMES,
    GENERIC_TEXT_NAMES,
    ID_NAMES,
    KNOWN_NAMES,
    QUESTION_NAMES,
    TEXT_NAMES,
    how_to_name,
    plain_name,
)
from compgen_scl.tasks.wps.files.numbering import EXERCISE, HEADING, without_labels
from compgen_scl.tasks.wps.files.records import FileRecord, Place
from compgen_scl.tasks.wps.language.numbers import amount_of
from compgen_scl.tasks.wps.language.tokens import tokenise
from compgen_scl.tasks.wps.limits import MOST_CHARACTERS, check_length
from compgen_scl.tasks.wps.problems import Labels

FORMAT = 1
EXAMPLE = '{"text": "Ann has 5 pears and eats 2. How many are left?", "answer": 3}'
USUAL_SPLITS = ("train", "dev", "test")

HOW_MANY = re.compile(r"\bhow\s+(many|much)\b", re.IGNORECASE)
_TITLE = re.compile(rf"({HEADING}|{EXERCISE} \d+)( of \d+)?( [^.?!]*)?", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
_PLACEHOLDER = re.compile(r"\b(?:number|N_)(\d{1,3})\b")
_LABELS = TypeAdapter(Labels)


@dataclass(frozen=True)
class ProblemEntry:
    place: Place
    id: str
    text: str
    answer: object
    """As it was written, or None."""
    split: str | None
    labels: Labels | None
    is_asdiv: bool
    """ASDiv mixes in problems whose answers are names, times or lists."""


def asks(text: str) -> bool:
    return "?" in text or bool(HOW_MANY.search(text))


def read_entry(record: FileRecord, needs_answer: bool) -> ProblemEntry:
    names = {plain_name(name) for name, _ in record.fields}
    fields = _by_plain_name(record, names)
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise InputError(f"this release reads format {FORMAT}, not {version}; upgrade compgen-scl")
    if names.isdisjoint(ANY_TEXT_NAMES):
        raise _missing("text", record)
    text = _with_numbers(_text(fields), fields.get("numbers"))
    _check_nothing_is_left_out(text, record)
    if needs_answer and names.isdisjoint(ANY_ANSWER_NAMES):
        raise _missing("answer", record)
    id = _name(fields, ID_NAMES) or record.place.id
    split = _name(fields, ("split",))
    if split and plain_name(split) in USUAL_SPLITS:
        split = plain_name(split)
    try:
        answer = _answer(record, GENERIC_ANSWER_NAMES if names.isdisjoint(ANSWER_NAMES) else ANSWER_NAMES)
    except InputError:
        if needs_answer:
            raise
        answer = None
    return ProblemEntry(record.place, id, text, answer, split, _labels(fields), is_asdiv="solutiontype" in names)


def _missing(role: str, record: FileRecord) -> InputError:
    written = (name for name, _ in record.fields if name != "split")
    return InputError(f'"{role}" is missing from this record: {how_to_name(role, written)}')


def _by_plain_name(record: FileRecord, names: set[str]) -> dict[str, Any]:
    """Give all but the answer, without what is of no use."""
    fields = _filled(record, KNOWN_NAMES.difference(ANY_ANSWER_NAMES, GENERIC_TEXT_NAMES))
    if names.isdisjoint(TEXT_NAMES) and (generic := _filled(record, GENERIC_TEXT_NAMES)):
        fields["text"] = next(iter(generic.values()))
    return fields


def _filled(record: FileRecord, wanted: Collection[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for written, value in record.fields:
        name = plain_name(written)
        value = value.strip() if isinstance(value, str) else value
        if name not in wanted or value in (None, "", []):
            continue
        if name in fields and fields[name] != value:
            raise InputError(f'"{name}" is given twice, with different values; remove or rename one')
        fields[name] = value
    return fields


def _text(fields: dict[str, Any]) -> str:
    present = [name for name in TEXT_NAMES if name in fields]
    if not present:
        raise InputError('"text" is missing or empty; write the problem there, or remove the record')
    # What a field holds decides: beside the text, another may be only the exercise's number or its title.
    question = next((name for name in QUESTION_NAMES if _words(fields.get(name)) > 1), None)
    stories = [name for name in present if name not in QUESTION_NAMES and _is_story(name, fields[name])]
    if question and not stories and (unclear := [name for name in present if _may_be_story(fields[name], name)]):
        hint = "end it with a full stop if it is part of the problem, or else remove it"
        raise InputError(f'"{unclear[0]}" has a number, but is as short as a title; {hint}')
    if question is None or not stories:
        return _string(fields, question or next(iter(stories), present[0]))
    body, asked = _string(fields, stories[0]), _string(fields, question)
    if _letters(body) in _letters(asked):  # As in the CSV files of MAWPS.
        return asked
    if _letters(asked) in _letters(body):
        return body
    if body.endswith("?"):
        raise InputError(f'"{stories[0]}" and "{question}" ask different questions; remove or rename one')
    return " ".join([body, *without_labels([asked])])


def _is_story(name: str, value: object) -> bool:
    if not isinstance(value, str) or _words(value) < 2:
        return False
    return name == "body" or value.endswith(".") or not (len(value.split()) <= 3 or _TITLE.fullmatch(value))


def _may_be_story(value: object, name: str) -> bool:
    if name in QUESTION_NAMES or not isinstance(value, str):
        return False
    return _words(value) > 1 and bool(re.search(r"\d", value)) and not _TITLE.search(value)


def _words(value: object) -> int:
    return len(_WORD.findall(value[:200])) if isinstance(value, str) else 0


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()


def _check_nothing_is_left_out(text: str, record: FileRecord) -> None:
    """Refuse half a problem if its other half lies in a field that is not read."""
    has_question, has_digits = asks(text), bool(re.search(r"\d", text))
    if has_question and has_digits:
        return
    for name, value in record.fields:
        if _words(value) < 3 or value.strip() in text or plain_name(name) in ANY_ANSWER_NAMES:
            continue
        if not has_question and asks(value) and _letters(text) not in _letters(value):
            part, right_name = "question", "question"
        elif not has_digits and re.search(r"\d.*[.!]\s*$", value[-200:]) and not quantities_of(text):
            part, right_name = "story", "body"
        else:
            continue
        raise InputError(
            f'the {part} seems to be in "{name:.40}"; rename that to "{right_name}" or, '
            "if a comma has cut the text in two, put double quotes around it"
        )


def quantities_of(text: str) -> list[Fraction]:
    check_length(text)
    return [amount for amount in map(amount_of, tokenise(text)) if amount is not None]


def _string(fields: dict[str, Any], name: str) -> str:
    value = fields[name]
    if not isinstance(value, str):
        raise InputError(f'"{name}" must be the words of the problem, not {value!r:.40}')
    if re.search("[\ud800-\udfff]", value):
        raise InputError(f'"{name}" holds half of a character (a lone surrogate); remove it')
    return value


def _with_numbers(text: str, listed: object) -> str:
    """Fill in "number0", "number1" and so on."""
    if not _PLACEHOLDER.search(text):
        return text
    check_length(text)
    numbers = [number.rstrip(",") for number in re.findall(r"[^\s\[\]'\"]+", str(listed or "")[:MOST_CHARACTERS])]

    def number(placeholder: re.Match[str]) -> str:
        index = int(placeholder[1])
        if index >= len(numbers) or not re.fullmatch(r"-?[\d.,/]*\d", numbers[index]):
            raise InputError(f'"numbers" has no number for {placeholder[0]}; list them there, with spaces between')
        return numbers[index].removesuffix(".0")

    return _PLACEHOLDER.sub(number, text)


def _answer(record: FileRecord, names: tuple[str, ...]) -> object:
    fields = _filled(record, names)
    answer = next((fields[name] for name in names if name in fields), None)
    if isinstance(answer, list) and len(answer) > 1:
        raise InputError(f"the problem has {len(answer)} answers; keep one, or remove the record")
    return answer[0] if isinstance(answer, list) else answer


def _name(fields: dict[str, Any], names: tuple[str, ...]) -> str | None:
    name = next((name for name in names if name in fields), None)
    if name is None:
        return None
    value = fields[name]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) not in (str, int):
        raise InputError(f'"{name}" must be text or a whole number, not {value!r:.40}')
    return unicodedata.normalize("NFC", _string({name: str(value)}, name))


def _labels(fields: dict[str, Any]) -> Labels | None:
    """Users' records may have fields of these names for purposes of their own."""
    if "quantities" not in fields:
        return None
    try:
        return _LABELS.validate_python({"quantities": fields["quantities"], "question": fields.get("question")})
    except ValidationError:
        return None
