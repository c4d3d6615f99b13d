"""Find the question in a text, wherever it stands and with or without its question mark."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from compgen_scl.tasks.wps.clause_reader.grammar.phrases import (
    JOINS,
    ORDERING,
    Phrase,
    cut_between,
    cut_into_phrases,
    introduces,
    starts_subject,
)
from compgen_scl.tasks.wps.clause_reader.grammar.text import Sentence
from compgen_scl.tasks.wps.language import function_words as english
from compgen_scl.tasks.wps.language.asking import AFTER_A_REQUEST, REQUESTS
from compgen_scl.tasks.wps.language.tokens import CURRENCIES

_DEFINITE = english.POSSESSIVES | {"the", "these", "those", "original"}
_BEFORE_ITS_OWN_SUBJECT = JOINS | ORDERING | english.RELATIVES
_WITHIN_A_SUBJECT = english.TITLES | english.DETERMINERS | english.RELATIONS | {"n't"}


@dataclass(frozen=True)
class QuestionClause:
    words: Sentence
    anchor: int


def separate_question(sentences: Sequence[Sentence]) -> tuple[list[Sentence], QuestionClause | None]:
    """Give what is told, and what is asked. Of several questions, the last counts."""
    sentences = _without_repeats(sentences)
    found = [(rank, s, i) for s, words in enumerate(sentences) for i in range(len(words)) if (rank := _rank(words, i))]
    if not found:
        return list(sentences), None
    _, s, anchor = max(found)
    sentence = sentences[s]
    start = _start(sentence, anchor)
    sentence, owned = _without_owned_quantity(sentence, anchor)
    end = _end(sentence, anchor, comes_first=s == start == 0)
    lead = tuple(word for word in sentence[start:anchor] if word.text not in JOINS)
    rest = [word for word in sentence[anchor:end] if word.text not in (",", "?")]
    while len(rest) > 1 and rest[-1].text in JOINS:
        rest.pop()
    told = [owned, *sentences[:s], sentence[:start], sentence[end:], *sentences[s + 1 :]]
    return told, QuestionClause((*lead, *rest), len(lead))


def _rank(sentence: Sentence, i: int) -> int:
    """How surely a question starts at `i`, or 0."""
    word, after = sentence[i].text, "".join(word.text for word in sentence[i + 1 : i + 2])
    is_marked = sentence[-1].text == "?"
    opens = i == 0 or sentence[i - 1].text in JOINS
    if word == "how" and after in ("many", "much"):
        return 4
    if word in ("how", "what") and (is_marked or opens or after in english.AUXILIARIES | {"'s"}):
        return 3
    if word == "how" and any(word.text in english.AUXILIARIES for word in sentence[i + 2 : i + 3]):  # "how old is"
        return 3
    if word in REQUESTS and after in AFTER_A_REQUEST:
        is_told = i > 0 and (sentence[i - 1].text in ("to", "and", "they", "we") or starts_subject(sentence, i - 1))
        return 2 if not is_told and all(word.amount is None for word in sentence[i : i + 4]) else 0
    return int(i == 0 and is_marked and word not in JOINS and all(word.amount is None for word in sentence))


def _start(sentence: Sentence, anchor: int) -> int:
    """Take in what leads up to the question word: "in all, how many", "Ann now has how many"."""
    phrases = cut_into_phrases(sentence[:anchor])
    if not phrases or phrases[-1].anchor is not None:
        return anchor
    last = phrases[-1]
    runs_on = sentence[anchor - 1].text in english.AUXILIARIES
    if not runs_on and not introduces(last, Phrase(frozenset(), sentence[anchor:]), opens=len(phrases) == 1):
        return anchor
    own = [i for i in range(anchor) if sentence[i].text not in JOINS]
    return own[-sum(word.text not in JOINS for word in last.words)]


def _end(sentence: Sentence, anchor: int, comes_first: bool) -> int:
    """The question stops where the story goes on: at a new subject, or at the phrase of a quantity."""
    boundary = None
    goes_on = (comes_first and sentence[-1].text != "?") or any(word.amount is not None for word in sentence[anchor:])
    for i in range(anchor + 1, len(sentence)):
        if sentence[i].amount is not None:
            return boundary or cut_between(sentence, anchor, i)
        if sentence[i].text in JOINS | ORDERING:
            boundary = i
        elif goes_on and _resumes_story(sentence[anchor:i], sentence[i:]):
            return i
    return len(sentence)


def _resumes_story(asked: Sentence, rest: Sentence) -> bool:
    """Whether `rest` starts with a subject that is not the question's own, as Ann is in "how many does | Ann have"."""
    before = next((word for word in reversed(asked) if not word.is_name and word.lower not in english.TITLES), asked[0])
    if before.text in _BEFORE_ITS_OWN_SUBJECT or not starts_subject(rest, 0):
        return False
    if len(rest) > 1 and rest[1].is_name and asked[-1].text in english.PREPOSITIONS:  # "left for | Ann Ann had"
        return False
    auxiliary = next((i for i, word in enumerate(asked) if word.text in english.AUXILIARIES), None)
    if auxiliary is None:
        return asked[-1].text not in english.PREPOSITIONS
    since = asked[auxiliary + 1 :]
    is_in_subject = all(word.is_name or word.lower in _WITHIN_A_SUBJECT for word in since)
    return not is_in_subject and not (
        any(word.text == "'s" for word in rest[1:2]) and since[-1].text in ("in", "of", "on", "from")
    )


def _without_repeats(sentences: Sequence[Sentence]) -> list[Sentence]:
    """The 5 in "how many of the 5 pears" is no new quantity, if the story has told of 5 already."""
    told = {word.amount for words in sentences for i, word in enumerate(words) if _definite_at(words, i) is None}
    kept = []
    for words in sentences:
        repeats = [
            range(at, i + 1) for i, word in enumerate(words) if word.amount in told and (at := _definite_at(words, i))
        ]
        kept.append(tuple(word for i, word in enumerate(words) if not any(i in repeat for repeat in repeats)))
    return kept


def _without_owned_quantity(sentence: Sentence, anchor: int) -> tuple[Sentence, Sentence]:
    """Split "how many of her 5 pears are left" into the question without its 5, and "her 5 pears"."""
    for i in range(anchor + 3, min(len(sentence), anchor + 8)):
        if sentence[anchor + 2].text == "of" and (at := _definite_at(sentence, i)):
            end = next((j for j in range(i + 1, len(sentence)) if not sentence[j].is_content), len(sentence))
            return sentence[:at] + sentence[i + 1 :], sentence[anchor + 3 : end]
    return sentence, ()


def _definite_at(words: Sentence, i: int) -> int | None:
    """Where the quantity at `i` starts, if it stands as in "of the 5" or "of Ann's $5"."""
    at = i - (i > 0 and words[i - 1].text in CURRENCIES)
    before = [word.text for word in words[max(0, at - 3) : at]]
    return at if words[i].amount is not None and "of" in before[:-1] and before[-1] in _DEFINITE else None
