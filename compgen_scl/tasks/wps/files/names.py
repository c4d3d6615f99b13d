"""What the fields of a word problem are called: by us, by the public data sets, or by the user's flags."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

# Of the names for one thing, the first that a record has counts.
STORY_NAMES = (
    *("text", "squestion", "originaltext", "problemtext", "wordproblem", "body", "problem"),
    *("context", "passage", "story"),
)
QUESTION_NAMES = ("question", "questiontext")
TEXT_NAMES = (*STORY_NAMES, *QUESTION_NAMES)
ANSWER_NAMES = ("answer", "lsolutions", "ans", "solution", "finalanswer", "correctanswer", "finalans")
ID_NAMES = ("id", "iindex")

# These often mean something else, as in {"result": "ok"}. So they count only in a record that has none of the above.
GENERIC_TEXT_NAMES = ("input",)
GENERIC_ANSWER_NAMES = ("target", "result")
ANY_TEXT_NAMES = (*TEXT_NAMES, *GENERIC_TEXT_NAMES)
ANY_ANSWER_NAMES = (*ANSWER_NAMES, *GENERIC_ANSWER_NAMES)

KNOWN_NAMES = frozenset({*ANY_TEXT_NAMES, *ANY_ANSWER_NAMES, *ID_NAMES, "split", "numbers", "format", "quantities"})

_MOST_LISTED = 20


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """Case, spaces and punctuation in a field's name make no difference, but `Question #` is not `Question`."""
    spelt = re.sub(r"#\W*$", "number", unicodedata.normalize("NFKC", name).casefold())
    return "".join(filter(str.isalnum, spelt))


@dataclass(frozen=True)
class FieldNames:
    """The user's own names for the fields. Each may be several, for files that differ."""

    text: str | tuple[str, ...] | None = None
    question: str | tuple[str, ...] | None = None
    answer: str | tuple[str, ...] | None = None

    def rename(self, written: str) -> str:
        """Give our name for a field that the user has named, and put any rival of that field out of use."""
        name = plain_name(written)
        for ours, own in vars(self).items():
            if own and name in map(plain_name, [own] if isinstance(own, str) else own):
                return ours
        rivals = (self.text, ANY_TEXT_NAMES), (self.question, QUESTION_NAMES), (self.answer, ANY_ANSWER_NAMES)
        return f"{written} (unused)" if any(own and name in names for own, names in rivals) else written


USUAL_NAMES = FieldNames()
"""The default: fields are recognised by their usual names alone."""


def how_to_name(role: str, names: Iterable[object]) -> str:
    """The end of a message about a file that has these fields, and none for the role: "text" or "answer"."""
    distinct = list(dict.fromkeys(f'"{name!s:.40}"' for name in names if str(name).strip()))
    listed = ", ".join(distinct[:_MOST_LISTED]) + (", ..." if distinct[_MOST_LISTED:] else "")
    return f"it has {listed or 'no fields'}. Say which is the {role} with --{role}-field NAME"
