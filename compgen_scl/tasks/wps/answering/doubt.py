"""The reasons to distrust an answer.

The logic nearly always finds some reading, and that one may have no rival, so a high probability proves little.
What gives an unsuitable problem away is how the best proof had to read it.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from compgen_scl.tasks.wps.answering.solution import Solution
from compgen_scl.tasks.wps.language.function_words import PREPOSITIONS, QUANTIFIERS
from compgen_scl.tasks.wps.language.stems import stem_of
from compgen_scl.tasks.wps.language.tokens import tokenise

# Chosen with `python -m eval.solving --half dev`.
LEAST_SHARE = 0.7
LEAST_BELIEF = 0.1
RULED_OUT = 0.03

RELATING_WORDS = QUANTIFIERS | PREPOSITIONS
"""A new noun or verb is to be expected. A new one of these may relate amounts in a new way."""
_QUESTION_MARK = re.compile(r"\w[^\w?]*\?")


class Choice(NamedTuple):
    """One uncertain fact of a proof."""

    belief: float
    """The networks' own."""
    clause: str
    is_role: bool = False


class Evidence(NamedTuple):
    text: str
    question: str
    asked_entity: str | None
    choices: Sequence[Choice]
    known_words: Container[str]
    """Those of the training problems."""


def ruled_out(choices: Iterable[Choice]) -> str | None:
    """Give a clause whose role in the proof the networks rule out. Then the proof is no reading of the text at all.

    Only roles count: where the logic overrules the networks on relevance or on the question, it is often right.
    """
    return _disbelieved((choice for choice in choices if choice.is_role), RULED_OUT)


def doubts(solution: Solution, evidence: Evidence) -> Iterator[str]:
    if len(_QUESTION_MARK.findall(evidence.text)) > 1:
        yield f'the text asks more than one question, and this answers "{evidence.question}"'
    counted = [quantity for quantity in solution.quantities if quantity.role not in ("ignored", "subtotal")]
    if len(counted) < 2:
        yield "the answer uses no more than one quantity, so this may not be a story of gains and losses"
    named = [quantity.entity for quantity in counted if quantity.entity]
    if entities := _two_entities(named):
        yield "it counts {} and {} together".format(*entities)
    elif evidence.asked_entity and (entities := _two_entities([*named, evidence.asked_entity])):
        yield "it counts {}, and the question asks for {}".format(*entities)
    words = dict.fromkeys(token.lower() for token in tokenise(evidence.text))
    if unseen := [word for word in words if word in RELATING_WORDS and word not in evidence.known_words]:
        yield "no training problem had the word " + " or ".join(f'"{word}"' for word in unseen)
    if overruled := _disbelieved(evidence.choices, LEAST_BELIEF):
        yield f'the logic overrules the networks on "{overruled}"'
    if solution.probability < LEAST_SHARE:
        yield f"other answers have {1 - solution.probability:.0%} of the probability"


def _disbelieved(choices: Iterable[Choice], least: float) -> str | None:
    """Choices are judged singly, since their product falls with a story's length."""
    weakest = min(choices, key=lambda choice: choice.belief, default=None)
    return weakest.clause if weakest and weakest.belief < least else None


def _two_entities(entities: list[str]) -> tuple[str, str] | None:
    stems = {entity: {stem_of(word) for word in entity.split()} for entity in entities}
    return next(((one, other) for one in stems for other in stems if stems[one].isdisjoint(stems[other])), None)
