"""Read a proof of `story.scl` back in the problem's own words."""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import takewhile

from compgen_scl.tasks.wps.answering.attempt import ProblemAttempt
from compgen_scl.tasks.wps.answering.doubt import Choice
from compgen_scl.tasks.wps.answering.proved import AnswerProof, RelationNames
from compgen_scl.tasks.wps.answering.solution import Quantity
from compgen_scl.tasks.wps.answering.wording import written
from compgen_scl.tasks.wps.language.function_words import FUNCTION_WORDS, looks_plural
from compgen_scl.tasks.wps.language.numbers import numeral_of
from compgen_scl.tasks.wps.problems import SCALE
from compgen_scl.tasks.wps.story_reader.logic import ROLES, Part
from compgen_scl.tasks.wps.story_reader.model import StoryModel
from compgen_scl.tasks.wps.story_reader.passage import Number, Token, Tokens, lower, question_word, read_passage

_QUESTIONS = {"start": "start", "increase": "gain", "decrease": "loss", "end": "end"}
_PAUSES = frozenset({".", "?", ",", "and", "but", "#"})
_SOURCES, _SINKS = [Part.START, Part.INCREASE], [Part.DECREASE, Part.END]


class StoryAttempt(ProblemAttempt):
    relations = RelationNames("result", "number", "subtotal", ("tells", "unrelated"))

    def __init__(self, model: StoryModel, text: str, known_words: Container[str]) -> None:
        self._passage = passage = read_passage(text)
        places = {
            token.position: (sentence, i)
            for sentence in passage.sentences
            for i, token in enumerate(sentence)
            if isinstance(token, Number)
        }
        self._clauses = {q: _around(sentence, i) for q, (sentence, i) in places.items()}
        self._entities = {q: _plural_noun(sentence[i + 1 :]) for q, (sentence, i) in places.items()}
        facts, [self._beliefs] = model([passage])
        super().__init__(text, model.reasoner, facts, known_words)

    @property
    def _question(self) -> str:
        return _written(self._passage.question).rstrip("?")

    @property
    def _asked_entity(self) -> str | None:
        asking = self._passage.question[question_word(self._passage.question) + 1 :]
        return _plural_noun(asking[1:]) if asking[:1] == ("many",) else None

    def _asks(self, proved: AnswerProof) -> str | None:
        return next((_QUESTIONS[part] for (part,) in proved.chosen("seeks")), None)

    def _quantities(self, proved: AnswerProof) -> Iterator[Quantity]:
        roles = {q: ROLES.get(Part[part.upper()], "used") for q, part in proved.chosen("tells")}
        for q, amount in enumerate(self._passage.amounts):
            role = proved.role(q, roles.get(q, "used"))
            yield Quantity(
                value=amount / SCALE, clause=self._clauses[q], role=role, container=None, entity=self._entities[q]
            )

    def _choices(self, proved: AnswerProof) -> Iterator[Choice]:
        for q, name in proved.chosen("tells"):
            beliefs, part = self._beliefs[q], Part[name.upper()]
            yield Choice(float(beliefs[part]), self._clauses[q])
            # To take a start for an increase leaves the answer as it is. To change its side misreads it.
            if part != Part.UNRELATED and proved.role(q, name) == name:
                side = beliefs[_SOURCES if part in _SOURCES else _SINKS].sum() / beliefs[: Part.UNRELATED].sum()
                yield Choice(float(side), self._clauses[q], is_role=True)
        for (name,) in proved.chosen("seeks"):
            yield Choice(float(self._beliefs[-1, Part[name.upper()]]), self._question)


def _around(sentence: Tokens, at: int) -> str:
    """Give a number with its words, as far as a pause on each side."""

    def goes_on(token: Token) -> bool:
        return lower(token) not in _PAUSES

    before = tuple(takewhile(goes_on, sentence[:at][::-1]))[::-1]
    return _written((*before, sentence[at], *takewhile(goes_on, sentence[at + 1 :])))


def _plural_noun(tokens: Tokens) -> str | None:
    """Find "pears" in "more red pears". It plays no part in the answer, only in the doubts."""
    words = (lower(token) for token in tokens[:3] if token != "more")
    run = takewhile(lambda word: word.isalpha() and word not in FUNCTION_WORDS, words)
    return next(filter(looks_plural, run), None)


def _written(tokens: Tokens) -> str:
    return written(token if isinstance(token, str) else numeral_of(token.amount) for token in tokens)
