"""A training story as it is being retold, and the small edits of its sentences that retelling is made of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from compgen_scl.tasks.wps.language.function_words import FUNCTION_WORDS, looks_past, looks_plural
from compgen_scl.tasks.wps.language.names import find_names
from compgen_scl.tasks.wps.language.tokens import CURRENCIES
from compgen_scl.tasks.wps.story_reader.beliefs import Part
from compgen_scl.tasks.wps.story_reader.passage import Number, Passage, Token, Tokens, capitalised, lower, numbers_in

PRONOUN_FORMS = {"he": ("he", "him", "his"), "she": ("she", "her", "her")}
_PRONOUNS = {form: pronoun for pronoun, forms in PRONOUN_FORMS.items() for form in forms}


@dataclass(frozen=True)
class Original:
    """A training story, read in the likeliest way that gives its answer."""

    passage: Passage
    parts: Sequence[Part]
    """The part of each of its numbers, and then that of its question."""
    rates: frozenset[int] = frozenset()
    """The positions of the numbers that are rates. The question's follows theirs."""
    totals: frozenset[int] = frozenset()
    """The positions of the numbers that are the total of a product."""
    is_change: bool = True
    """Whether it follows one amount through time, as a product or a comparison does not."""
    is_product: bool = False


@dataclass(frozen=True)
class Retelling:
    """The text so far, and what the form of its words tells of it."""

    passage: Passage
    original: Original

    @property
    def parts(self) -> Sequence[Part]:
        return self.original.parts

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(lower(token) for sentence in self.passage.sentences for token in sentence)

    @cached_property
    def people(self) -> list[str]:
        tokens = [token if isinstance(token, str) else "2" for sentence in self.passage.sentences for token in sentence]
        counted = {b for a, b in pairwise(tokens) if a in ("2", "many")}
        return list(dict.fromkeys(tokens[i] for i in sorted(find_names(tokens)) if tokens[i] not in counted))

    @cached_property
    def holder(self) -> str | None:
        """The person whom the story opens with, if the question is about them alone."""
        question, opening = self.passage.question, self.passage.sentences[0]
        first = next((name for name in self.people if name in opening), None)
        asked = [name for name in self.people if name in question]
        is_asked = asked == [first] or (not asked and any(lower(token) in _PRONOUNS for token in question))
        return first if is_asked and self.passage.told and not self.words & {"mr.", "mrs.", "ms."} else None

    @cached_property
    def pronoun(self) -> str | None:
        used = {_PRONOUNS[word] for word in self.words & _PRONOUNS.keys()}
        return used.pop() if len(used) == 1 else None

    @cached_property
    def things(self) -> str | None:
        """The noun that the story counts and the question names."""
        counted = {noun for sentence in self.passage.sentences for noun in counted_nouns(sentence)}
        return next(iter(sorted(counted & set(self.passage.question))), None)

    def part(self, number: Number) -> Part:
        return Part.UNRELATED if number.position is None else self.parts[number.position]

    def telling(self, *parts: Part) -> list[int]:
        """Give the sentences whose only number is one of these parts."""
        told = map(numbers_in, self.passage.told)
        return [i for i, numbers in enumerate(told) if len(numbers) == 1 and self.part(numbers[0]) in parts]

    def retold(self, told: Iterable[Tokens], question: Tokens | None = None) -> Passage:
        return Passage(tuple(map(capitalised, told)), question or self.passage.question)


def is_common_word(token: Token) -> bool:
    return isinstance(token, str) and token.isalpha() and token.islower() and token not in FUNCTION_WORDS


def form_of(word: str) -> tuple[bool, bool, bool]:
    """Words of one form can stand in each other's place."""
    return word.istitle(), looks_plural(word.lower()), looks_past(word)


def counted_nouns(sentence: Tokens) -> list[str]:
    """Find "pears" in "5 pears"."""
    nouns = (lower(b) for a, b in pairwise(sentence) if isinstance(a, Number) and is_common_word(b))
    return list(filter(looks_plural, nouns))


def kind_words(sentence: Tokens) -> list[str]:
    """Find "red" in "5 red pears"."""
    triples = zip(sentence, sentence[1:], sentence[2:], strict=False)
    return [
        lower(b) for a, b, c in triples if is_common_word(b) and not looks_plural(lower(b)) and counted_nouns((a, c))
    ]


def with_swaps(sentence: Tokens, swaps: Mapping[str, str | tuple[str, ...]]) -> Tokens:
    swapped = (swaps.get(token, token) if isinstance(token, str) else token for token in sentence)
    return tuple(token for each in swapped for token in (each if isinstance(each, tuple) else (each,)))


def mentions_person(sentence: Tokens, name: str) -> bool:
    return name in sentence or any(lower(token) in _PRONOUNS for token in sentence)


def _cases(sentence: Tokens) -> Iterator[int | None]:
    """Give for each pronoun its place in `PRONOUN_FORMS`: a subject, an object or a possessive."""
    for token, after in pairwise((*sentence, ".")):
        word = lower(token)
        is_possessive = word == "his" or (word == "her" and is_common_word(after))
        yield None if word not in _PRONOUNS else 2 if is_possessive else int(word not in PRONOUN_FORMS)


def in_person(sentence: Tokens, pronoun: str | None) -> Tokens:
    """Turn every "he" into "she", or the reverse."""
    cases = zip(sentence, _cases(sentence), strict=True)
    return tuple(token if case is None or pronoun is None else PRONOUN_FORMS[pronoun][case] for token, case in cases)


def with_name(sentence: Tokens, name: str) -> Tokens:
    """Put a name in place of a sentence's first pronoun, unless it has that name already."""
    at, case = next(((i, case) for i, case in enumerate(_cases(sentence)) if case is not None), (None, None))
    if at is None or name in sentence:
        return sentence
    return (*sentence[:at], name, *(("'s",) if case == 2 else ()), *sentence[at + 1 :])


def with_pronoun(sentence: Tokens, name: str, pronoun: str) -> Tokens:
    """Put a pronoun in place of a name's first use."""
    if name not in sentence:
        return sentence
    at = sentence.index(name)
    is_possessive = sentence[at + 1 : at + 2] == ("'s",)
    before, after = lower(sentence[at - 1]) if at else "", "".join(map(lower, sentence[at + 1 : at + 2]))
    is_object = before in ("to", "from", "with", "for") or after in {"#", "some", "a", "another", ".", "?", *CURRENCIES}
    form = PRONOUN_FORMS[pronoun][2 if is_possessive else int(is_object)]
    return (*sentence[:at], form, *sentence[at + 1 + is_possessive :])


def uncapitalised(sentence: Tokens, story: Retelling) -> Tokens:
    first, *rest = sentence
    return (first.lower() if isinstance(first, str) and first not in story.people else first, *rest)
