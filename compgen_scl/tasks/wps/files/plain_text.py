"""Records from plain text: a worksheet, or a problem on each line or in each paragraph."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from compgen_scl.tasks.wps.files.fields import HOW_MANY, asks, quantities_of
from compgen_scl.tasks.wps.files.numbering import HEADING, Label, find_label, without_marks
from compgen_scl.tasks.wps.files.records import FileRecord, Place

_HEADING = re.compile(
    r"#+ .*|[-=_*]{3,}|(name|date|class) ?:.*|(\w+ ){0,2}(worksheet|homework)( #?\d+)?"
    rf"|{HEADING}( of \d+| ?[-\u2013:,].*)?",
    re.IGNORECASE,
)
_ANSWER = re.compile(r"(?:^|(?<=[.?!]) )(?:answer|ans) ?[:=][\s_]*(.*)", re.IGNORECASE)
_BEFORE_NEXT_EXERCISE = re.compile(r"(?<=\?)\s+(?=\d{1,3}[.)] [A-Z])")
_SENTENCE_END = re.compile(r"[.?!][\"'”)]?$")


@dataclass(frozen=True)
class _Line:
    number: int
    text: str
    answer: str | None
    label: Label | None
    is_after_gap: bool

    @property
    def ends_sentence(self) -> bool:
        return bool(_SENTENCE_END.search(self.text[-2:]))

    @property
    def is_heading(self) -> bool:
        return bool(_HEADING.fullmatch(self.text)) and not self.ends_sentence and not asks(self.text)

    @property
    def numerals(self) -> int:
        return len(re.findall(r"\d+", self.label.rest if self.label and self.label.is_marked else self.text))


def plain_text_records(text: str) -> Iterator[FileRecord]:
    lines = list(_lines(text))
    is_numbered = _is_numbered(lines)
    blocks = list(_blocks(lines, is_numbered))
    if any(_has_label(block, is_numbered) for block in blocks):
        blocks = [block for block in blocks if _has_label(block, is_numbered) or not _is_title_or_instruction(block)]
    for block in blocks:
        for problem in _problems(block):
            answers = [("answer", line.answer) for line in problem]
            yield FileRecord(
                Place("line", problem[0].number), [("text", " ".join(line.text for line in problem)), *answers]
            )


def _lines(text: str) -> Iterator[_Line]:
    """Leave out blank lines, and headings between problems."""
    is_after_gap, is_between_problems = False, True
    for number, written in enumerate(text.split("\n"), start=1):
        for part in _BEFORE_NEXT_EXERCISE.split(written.strip()):
            words, *answer = _ANSWER.split(part, maxsplit=1)
            line = _Line(number, without_marks(words), answer[0] if answer else None, find_label(words), is_after_gap)
            is_after_gap = not part or (is_between_problems and line.is_heading)
            is_between_problems = is_after_gap or asks(words) or bool(answer)
            if not is_after_gap:
                yield line


def _is_numbered(lines: Sequence[_Line]) -> bool:
    """Tell whether two labels run on, with a question between them."""
    previous, has_asked = None, False
    for line in lines:
        if line.label and previous and has_asked and line.label.follows(previous):
            return True
        if line.label and (has_asked or not previous):
            previous, has_asked = line.label, False
        has_asked = has_asked or asks(line.text)
    return False


def _has_label(block: Sequence[_Line], is_numbered: bool) -> bool:
    return bool(block[0].label and (block[0].label.is_marked or is_numbered))


def _blocks(lines: Sequence[_Line], is_numbered: bool) -> Iterator[list[_Line]]:
    """Cut at exercise numbers and gaps, but not between a numbered story and its question."""
    block: list[_Line] = []
    has_asked = False
    for line in lines:
        if block and line.text:
            is_new_paragraph = line.is_after_gap and (has_asked or not _has_label(block, is_numbered))
            if is_new_paragraph or _starts_exercise(line, block, has_asked, is_numbered):
                yield block
                block, has_asked = [], False
        block.append(line)
        has_asked = has_asked or asks(line.text) or line.answer is not None
    if block:
        yield block


def _starts_exercise(line: _Line, block: Sequence[_Line], has_asked: bool, is_numbered: bool) -> bool:
    """A wrapped line may start with a quantity that looks like a label, as in "She ate / 3. How many are left?"."""
    label, previous = line.label, block[0].label
    if label is None or not _has_label([line], is_numbered):
        return False
    is_next = label.follows(previous) if previous else label.number[-1] == 1
    if has_asked or line.is_after_gap:
        return is_next or label.is_marked
    if block[-1].ends_sentence:
        return (label.is_marked and bool(label.rest)) or (is_next and (label.is_marked or previous is None))
    if not is_next or HOW_MANY.match(label.rest):
        return False
    numerals = sum(each.numerals for each in block[:20])
    is_below_a_title = previous is None and (is_numbered or not numerals)
    return is_below_a_title or (previous is not None and label.is_marked and numerals > 1)


def _is_title_or_instruction(block: Sequence[_Line]) -> bool:
    return not any(asks(line.text) or (line.ends_sentence and quantities_of(line.text[:500])) for line in block)


def _problems(block: Sequence[_Line]) -> Iterator[Sequence[_Line]]:
    """A block is one problem, unless several of its lines ask a question."""
    if max(sum("?" in line.text for line in block), sum(bool(HOW_MANY.search(line.text)) for line in block)) < 2:
        yield block
        return
    is_one_a_line = all(line.numerals > 1 for line in block if asks(line.text))
    start, has_asked = 0, False
    for end, (line, following) in enumerate(zip_longest(block, block[1:]), start=1):
        has_asked = has_asked or asks(line.text)
        if following is None:
            is_end = True
        elif line.ends_sentence or line.answer is not None:
            is_end = bool(following.text) and (has_asked or is_one_a_line)
        else:
            is_end = has_asked and bool(HOW_MANY.search(following.text))
        if is_end:
            yield block[start:end]
            start, has_asked = end, False
