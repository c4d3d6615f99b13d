"""The reasons to distrust an answer.

The logic nearly always finds some reading, and that one may have no rival, so a high probability proves little.
What gives an unsuitable problem away is how the best proof had to read it.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from compgen_scl.solving.results import Solution
from compgen_scl.wps.clauses import Clause, Story
from compgen_scl.wps.model import Reading
from compgen_scl.wps.proved import Proved
from compgen_scl.wps.relations import Role
from compgen_scl.wps.text import read_word
from compgen_scl.wps.wording import written

# Chosen with `python -m eval.solving --half dev`.
LEAST_SHARE = 0.7
LEAST_BELIEF = 0.1
RULED_OUT = 0.01
"""A proof that needs a choice which is less believed than this is no reading of the text at all."""


class Choice(NamedTuple):
    belief: float
    """The networks' own, before any weight or logic."""
    clause: Clause


def weakest_choice(proved: Proved, reading: Reading, story: Story) -> Choice:
    """Give the least believed of the proof's choices. A product of them all would fall with a story's length."""
    # The networks do not tell a start or an end that is told out of turn from any other holds.
    columns = {Role.INCREASE.value: Role.INCREASE, Role.DECREASE.value: Role.DECREASE}
    beliefs = [
        *((reading.roles[q, columns.get(role, Role.HOLDS)], q) for q, role in proved.chosen("role")),
        *((reading.relevance[q, int(not relevant)], q) for q, relevant in proved.chosen("relevant")),
        *((reading.transfers[c, int(not transfer)], c) for c, transfer in proved.chosen("transfer")),
        *((reading.questions[0, question], -1) for (question,) in proved.chosen("asks")),
    ]
    belief, clause = min(((float(belief), clause) for belief, clause in beliefs), default=(1.0, -1))
    return Choice(belief, story.clauses[clause])


def doubts(solution: Solution, weakest: Choice, story: Story, known_words: Container[str]) -> Iterator[str]:
    counted = [quantity for quantity in solution.quantities if quantity.role != "ignored"]
    if len(counted) < 2:
        yield "the answer uses no more than one quantity, so this may not be a story of gains and losses"
    if entities := _two_entities([quantity.entity for quantity in counted if quantity.entity]):
        yield "it counts {} and {} together".format(*entities)
    if unseen := _unseen_function_words(story, known_words):
        yield "no training problem had the word " + " or ".join(f'"{word}"' for word in unseen)
    if weakest.belief < LEAST_BELIEF:
        yield f'the logic overrules the networks on "{written(weakest.clause)}"'
    if solution.probability < LEAST_SHARE:
        yield f"other answers have {1 - solution.probability:.0%} of the probability"


def _two_entities(entities: list[str]) -> tuple[str, str] | None:
    stems = {entity: {read_word(word).stem for word in entity.split()} for entity in entities}
    return next(((one, other) for one in stems for other in stems if stems[one].isdisjoint(stems[other])), None)


def _unseen_function_words(story: Story, known_words: Container[str]) -> list[str]:
    """A new noun or verb is to be expected. A new "each" or "than" relates the amounts in a way never learned."""
    following = (word for clause in story.clauses for word in clause.words[clause.anchor + 1 :])
    small = (word.lower for word in following if word.text.isalpha() and not word.is_content)
    return [word for word in dict.fromkeys(small) if word not in known_words]
