"""Tell whether a text asks anything, with or without a question mark."""

from __future__ import annotations

from itertools import groupby, pairwise

from compgen_scl.tasks.wps.language.function_words import AUXILIARIES, COORDINATORS, SUBJECT_PRONOUNS, SUBORDINATORS
from compgen_scl.tasks.wps.language.numbers import amount_of
from compgen_scl.tasks.wps.language.tokens import STOPS, tokenise

REQUESTS = frozenset({"find", "calculate", "compute", "determine", "work", "count"})
AFTER_A_REQUEST = frozenset({"the", "out", "his", "her", "their"})
"""Together these ask without a question word: "Find the total", "Work out her change"."""

_BEFORE_A_CLAUSE = STOPS | COORDINATORS | SUBORDINATORS | {",", ""}
_BEFORE_A_TOLD_VERB = SUBJECT_PRONOUNS | {"to", "and"}


def has_question(text: str) -> bool:
    words = ["", *(token.lower() for token in tokenise(text)), "", ""]
    if any(_opens_a_question(*words[i : i + 4]) for i in range(len(words) - 3)):
        return True
    # A question mark is enough after a sentence that tells of no quantity: "Pears left?"
    sentences = [list(run) for _, run in groupby(words[1:], STOPS.__contains__)]
    return any(
        stops[0] == "?" and all(amount_of(word) is None for word in sentence) for sentence, stops in pairwise(sentences)
    )


def _opens_a_question(before: str, word: str, after: str, later: str) -> bool:
    if word == "how" and (after in ("many", "much") or later in AUXILIARIES):
        return True
    if word in ("how", "what"):
        return before in _BEFORE_A_CLAUSE or after in AUXILIARIES or after == "'s"
    return word in REQUESTS and after in AFTER_A_REQUEST and before not in _BEFORE_A_TOLD_VERB
