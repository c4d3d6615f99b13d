"""Show the encoder a story in views, each of which leaves out some clauses so that it looks like one step.

Training has one step to a story. Shown several updates at once, the encoder gives them all one sign, or counts only
one. So a story of changes is shown once for each update, and a story with a rate once for each of its other numbers.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence, Set
from itertools import dropwhile, groupby, pairwise, takewhile
from typing import NamedTuple

from compgen_scl.tasks.wps.language.function_words import (
    ADVERBS,
    AUXILIARIES,
    DETERMINERS,
    FUNCTION_WORDS,
    SUBJECT_PRONOUNS,
    looks_past,
)
from compgen_scl.tasks.wps.language.tokens import CURRENCIES
from compgen_scl.tasks.wps.story_reader.passage import (
    Number,
    Passage,
    Token,
    Tokens,
    capitalised,
    lower,
    numbers_in,
    question_word,
)

_JOINS = frozenset({",", "and", "but", "then", "while"})
_MOST_CONTEXT = 6


class _Piece(NamedTuple):
    sentence: int
    tokens: Tokens
    lead: Tokens = ()
    """What it shares with the piece before it, and needs if that is left out."""


def update_views(passage: Passage, updates: Container[Number]) -> list[Passage]:
    """`updates` is a guess at the numbers that tell of a change. Every number is in some view."""
    pieces = _cut(passage, updates)
    # The opening is always shown, since "Ann picked 9" may be the start.
    apart = {i for i, piece in enumerate(pieces) if i > 0 and any(n in updates for n in numbers_in(piece.tokens)[:1])}
    return _each_alone(passage, pieces, apart)


def operand_views(passage: Passage, rates: Set[Number]) -> list[Passage]:
    """`rates` is a guess at the numbers that are rates. They are in every view."""
    pieces = _cut(passage, set(passage.numbers) - rates)
    numbers = (numbers_in(piece.tokens) for piece in pieces)
    return _each_alone(passage, pieces, {i for i, told in enumerate(numbers) if told and rates.isdisjoint(told)})


def _cut(passage: Passage, updates: Container[Number]) -> list[_Piece]:
    """Cut up all that is told, including what comes before the question word, as "If she eats 2," does."""
    sentences = [*passage.told, passage.question[: question_word(passage.question)]]
    return [piece for i, sentence in enumerate(sentences) for piece in _pieces(i, sentence, updates)]


def _each_alone(passage: Passage, pieces: Sequence[_Piece], apart: set[int]) -> list[Passage]:
    """Give a view for each of the pieces that are `apart`, with the other pieces as its context."""
    question = passage.question[question_word(passage.question) :]
    numbered = [i for i, piece in enumerate(pieces) if numbers_in(piece.tokens)]
    context = [i for i in range(len(pieces)) if i not in apart]
    if len(context) > _MOST_CONTEXT:
        context = [*context[: _MOST_CONTEXT - 2], *context[-2:]]
    apart = set(numbered).difference(context)
    if len(apart) < 2 and len(apart) + len(context) == len(pieces):
        return [passage]
    kept = [sorted({*context, i}) for i in sorted(apart)] or [context]
    return [_joined(pieces, each, len(passage.told), question) for each in kept]


def _pieces(index: int, sentence: Tokens, updates: Container[Number]) -> Iterator[_Piece]:
    """Cut a sentence at the last join between each two numbers."""
    start, lead = 0, sentence[:0]
    for left, right in pairwise(i for i, token in enumerate(sentence) if isinstance(token, Number)):
        cut = end = next((i + 1 for i in range(right, left, -1) if lower(sentence[i]) in _JOINS), right)
        while lower(sentence[cut - 1]) in _JOINS:
            cut -= 1
        backwards = takewhile(lambda token: isinstance(token, str), sentence[start:left][::-1])
        before, own = _plain((*lead, *tuple(backwards)[::-1])), _plain(sentence[end:right])
        # "Had 5 plums and 3 figs" and "bought a hat for $5 and a pen for $3" stay whole.
        is_priced = before[-1:] == own[-1:] == ("for",)
        is_listed = is_priced or (not own and sentence[left] not in updates)
        if cut < end and not is_listed:
            yield _Piece(index, sentence[start:cut], lead)
            start, lead = cut, _shared(before, _plain(sentence[end:]))
    if sentence:
        yield _Piece(index, sentence[start:], lead)


def _shared(before: Tokens, piece: Tokens) -> Tokens:
    """Give "Ann" for "Ann ate 2 | won 3", and "Ann ate" for "Ann ate 2 plums | 3 figs"."""
    first, *rest = map(lower, piece)
    if isinstance(piece[0], Number):
        has_verb = any(word in AUXILIARIES or looks_past(word) for word in rest[:3])
        return () if has_verb or (before and lower(before[-1]) in DETERMINERS) else before
    has_subject = _is_subject(piece[0]) or (first in FUNCTION_WORDS and first not in ADVERBS)
    return () if has_subject or any(map(_is_subject, piece[1:2])) else tuple(filter(_is_subject, before))[:1]


def _is_subject(token: Token) -> bool:
    word = lower(token)
    is_name = isinstance(token, str) and token != word and word not in FUNCTION_WORDS
    return is_name or word in SUBJECT_PRONOUNS or word == "it"


def _plain(tokens: Tokens) -> Tokens:
    return tuple(token for token in _without_joins(tokens) if token not in CURRENCIES)


def _without_joins(tokens: Tokens) -> Tokens:
    return tuple(dropwhile(_JOINS.__contains__, tokens))


def _joined(pieces: Sequence[_Piece], kept: Sequence[int], asking: int, question: Tokens) -> Passage:
    told = []
    for index, group in groupby(kept, lambda i: pieces[i].sentence):
        first, *rest = group
        tokens = (*pieces[first].lead, *_without_joins(pieces[first].tokens))
        for i in rest:
            tokens += pieces[i].tokens if i - 1 in kept else ("and", *pieces[i].lead, *_without_joins(pieces[i].tokens))
        if index == asking:
            question = (*tokens, *question)
        else:
            told.append(capitalised(tokens if tokens[-1:] in ((".",), ("?",)) else (*tokens, ".")))
    return Passage(tuple(told), capitalised(question))
