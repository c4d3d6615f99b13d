"""Learn which problems are beyond a reader, from those training problems that its operations cannot solve."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from compgen_scl.tasks.wps.answering.ranking import TOLERANCE
from compgen_scl.tasks.wps.confidence.logistic import NamedValues, fit_weights, logit
from compgen_scl.tasks.wps.language.function_words import FUNCTION_WORDS, looks_plural
from compgen_scl.tasks.wps.language.numbers import amount_of, with_twice_as_a_number
from compgen_scl.tasks.wps.language.tokens import tokenise
from compgen_scl.tasks.wps.problems import Problem

_DECAY = 1.0
_MOST_EMPHASIS = 6.0
_MOST_NUMBERS = 5
"""With more, nearly any answer is some combination of them."""


def fit_scope(problems: Iterable[Problem], operations: bool) -> dict[str, float]:
    """Give the weights of the phrases that put a problem beyond sums and differences, or beyond all `operations`.

    No weight is negative, so that familiar words around it cannot excuse a "half" or an "each".
    """
    labelled = [(each, beyond) for each in problems if (beyond := is_beyond(each, operations)) is not None]
    spread = Counter(phrase for problem, _ in labelled for phrase in _phrases(problem.text))
    examples = [{phrase: 1.0 for phrase in _phrases(problem.text) if spread[phrase] > 1} for problem, _ in labelled]
    labels = [beyond for _, beyond in labelled]
    emphasis = min(_MOST_EMPHASIS, labels.count(False) / max(1, labels.count(True)))
    return fit_weights(examples, labels, _DECAY, emphasis, positive=True)


def logit_of_beyond(weights: NamedValues, text: str) -> float:
    return logit(weights, dict.fromkeys(_phrases(text), 1.0))


def is_beyond(problem: Problem, operations: bool) -> bool | None:
    """Say whether the answer is out of the reach of the problem's numbers. None if it has too many to tell."""
    words = _words(with_twice_as_a_number(problem.text) if operations else problem.text)
    amounts = [float(amount) for amount in map(amount_of, words) if amount is not None]
    if len(amounts) > _MOST_NUMBERS:
        return None
    if (
        "than" in words and not operations
    ):  # The answer is a difference, but of two amounts, and not of one that changes.
        return True
    reachable = _with_one_product(amounts) if operations else _sums(amounts)
    return all(abs(amount - problem.answer) > TOLERANCE for amount in reachable)


def _sums(amounts: Sequence[float]) -> set[float]:
    sums = {0.0}
    for amount in amounts:
        sums |= {total + sign * amount for total in sums for sign in (1, -1)}
    return sums


def _with_one_product(amounts: Sequence[float]) -> Iterator[float]:
    yield from _sums(amounts)
    for alone in range(len(amounts)):
        others = [*amounts[:alone], *amounts[alone + 1 :]]
        for total in _sums(others) - {0}:
            yield from (amounts[alone] * total, amounts[alone] / total, total / (amounts[alone] or 1))


def _words(text: str) -> tuple[str, ...]:
    return tuple(token.lower() for token in tokenise(text))


@lru_cache(maxsize=16_384)
def _phrases(text: str) -> tuple[str, ...]:
    """Give the text's words, and the forms of the phrases around its numbers and plurals: "4 boxes of" is "# Xs of"."""
    words = _words(text)
    forms = list(map(_form, words))
    singles = (word for word, form in zip(words, forms, strict=True) if form not in ("#", "Xs"))
    pairs = (pair for pair in pairwise(forms) if "#" in pair or "Xs" in pair)
    triples = (triple for triple in zip(forms, forms[1:], forms[2:], strict=False) if "#" in triple)
    return tuple(dict.fromkeys([*singles, *map(" ".join, pairs), *map(" ".join, triples)]))


def _form(word: str) -> str:
    if word in FUNCTION_WORDS or not word[-1].isalnum():
        return word
    return "#" if word[-1].isdigit() else "Xs" if looks_plural(word) else "X"
