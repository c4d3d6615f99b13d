"""Cut a sentence into phrases of at most one quantity each, by function words and word endings.

A new subject starts a new phrase, so a sentence whose stops and commas are missing falls apart at the same places.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from compgen_scl.tasks.wps.clause_reader.grammar.text import Sentence, Word
from compgen_scl.tasks.wps.language import function_words as english
from compgen_scl.tasks.wps.language.function_words import looks_gerund, looks_past, looks_plural
from compgen_scl.tasks.wps.language.tokens import CURRENCIES

JOINS = english.COORDINATORS | english.SUBORDINATORS | {",", "?"}
ORDERING = frozenset({"after", "before"})
QUANTITY_MODIFIERS = CURRENCIES | {"another", "only", "just", "about", "exactly"}
LONGEST_PHRASE = 16
"""A longer run of words is not joined to another or shared with it."""

_PAUSE = Word(",", ",")
_ALWAYS_SUBJECTS = english.SUBJECT_PRONOUNS - {"you"}
_TRUE_PREPOSITIONS = english.PREPOSITIONS - english.PARTICLES
_BEFORE_AN_OBJECT = _TRUE_PREPOSITIONS - ORDERING | english.DETERMINERS
_BEFORE_A_GERUND = _TRUE_PREPOSITIONS | english.DETERMINERS | english.AUXILIARIES | english.ADVERBS
_NOUN_STARTERS = english.DETERMINERS - {"'s"} | {"some", "each"}
_SIGNS_OF_AN_EVENT = english.AUXILIARIES | english.OBJECT_PRONOUNS - {"her", "it"} | {"some"}


@dataclass(frozen=True)
class Phrase:
    joins: frozenset[str]
    """The conjunctions and commas that came before it."""
    words: Sentence

    @property
    def anchor(self) -> int | None:
        return next((i for i, word in enumerate(self.words) if word.amount is not None), None)

    def followed_by(self, other: Phrase) -> Phrase:
        link = tuple(Word(join, join) for join in other.joins & {"and"})
        return replace(self, words=self.words + link + other.words)


def cut_into_phrases(sentence: Sentence) -> list[Phrase]:
    """A time or a place ("at first,", "before he left") stays with the phrase that it belongs to."""
    phrases: list[Phrase] = []
    for phrase in _pieces(sentence):
        if phrases and _completes(phrases[-1], phrase):
            phrase = phrases.pop().followed_by(phrase)
        while phrases and introduces(phrases[-1], phrase, opens=len(phrases) == 1):
            phrase = phrases.pop().followed_by(phrase)
        phrases.append(phrase)
    return phrases


def introduces(first: Phrase, second: Phrase, opens: bool) -> bool:
    """Whether `first` only leads up to `second`. `opens` says that it starts its sentence."""
    if first.anchor is not None or second.joins - {",", "and"} or first.words[0].text in english.RELATIVES:
        return False
    if len(first.words) > LONGEST_PHRASE:
        return False
    if all(word.is_name or word.lower in english.TITLES for word in first.words):  # "Ann and | Bo have 5"
        return opens and (second.words[0].is_name or second.words[0].text == "who")
    if "and" in second.joins:
        return False
    lead = first.words[0].text
    is_adverbial = lead in english.PREPOSITIONS or lead in english.ADVERBS or (opens and not first.joins)
    return lead == "before" or (is_adverbial and not _tells_an_event(first.words))


def starts_subject(words: Sentence, i: int) -> bool:
    word, before = words[i], words[i - 1] if i else _PAUSE
    after = next((later for later in words[i + 1 : i + 5] if later.text not in english.ADVERBS), _PAUSE)
    if word.lower in _ALWAYS_SUBJECTS:
        return True
    if word.text == "there":
        return after.text in english.AUXILIARIES or after.text == "'s"
    has_verb = after.text in english.AUXILIARIES or (after.is_content and not after.is_name)
    if word.text in ("it", "you"):
        return has_verb and before.text not in english.PREPOSITIONS
    if before.lower in english.TITLES or not (word.is_name or word.lower in english.TITLES):
        return False
    if before.is_name:  # "gave 3 to Bo | Ann has", but not "Ann | Lee has"
        return has_verb and i > 1 and words[i - 2].text in ("to", "from", "with")
    if after.is_name:
        return starts_subject((before, *words[i + 1 : i + 8]), 1)
    if before.text in _BEFORE_AN_OBJECT:
        return False
    if after.text == "'s":  # "Ann's dog ate 3", but not "he gave Ann's dog 3"
        owned = list(takewhile(lambda later: later.is_content, words[i + 2 :]))
        verb_follows = any(later.text in english.AUXILIARIES for later in words[i + 2 + len(owned) :][:1])
        return i == 0 or verb_follows or (len(owned) > 1 and not looks_plural(owned[-1].text))
    return has_verb


def _pieces(sentence: Sentence) -> Iterator[Phrase]:
    joins: set[str] = set()
    start = 0
    for i in range(len(sentence) + 1):
        is_join = i < len(sentence) and _is_join(sentence, i)
        if start < i and (i == len(sentence) or is_join or _starts_phrase(sentence, start, i)):
            end = i if i == len(sentence) or is_join else _before_adverbs(sentence, start, i)
            for words in _one_quantity_each(sentence[start:end]):
                yield Phrase(frozenset(joins), words)
                joins = set()
            start = end
        if is_join:
            joins.add(sentence[i].text)
            start = i + 1


def _is_join(sentence: Sentence, i: int) -> bool:
    if sentence[i].text == "that":
        return i > 0 and sentence[i - 1].text == "so"
    if sentence[i].text in ("then", "once") and 0 < i < len(sentence) - 1:  # "He then lost 2"
        return not starts_subject((*sentence[:i], *sentence[i + 1 :]), i - 1)
    return sentence[i].text in JOINS


def _starts_phrase(sentence: Sentence, start: int, i: int) -> bool:
    if sentence[i].text in ORDERING:
        return True
    if sentence[i].text in english.RELATIVES:
        return (
            sentence[i - 1].text not in english.PREPOSITIONS
            and i + 1 < len(sentence)
            and starts_subject(sentence, i + 1)
        )
    if _starts_participle(sentence, i) or _starts_noun_subject(sentence[start : i + 3], i - start):
        return True
    is_introduced = i == start + 1 and sentence[start].text in ORDERING | english.RELATIVES
    return starts_subject(sentence, i) and not is_introduced


def _starts_participle(words: Sentence, i: int) -> bool:
    """As in "some got off | leaving 22"."""
    if not looks_gerund(words[i].text) or i + 1 == len(words) or words[i].is_name:
        return False
    after = words[i + 1]
    has_object = after.amount is not None or after.text in CURRENCIES | {"him", "them"}
    return has_object and words[i - 1].text not in _BEFORE_A_GERUND


def _starts_noun_subject(words: Sentence, i: int) -> bool:
    """As in "held 53 cans | a clerk took some", where a stop is missing."""
    if words[i].text not in _NOUN_STARTERS or all(word.amount is None for word in words[:i]):
        return False
    before = words[i - 1]
    ends_place = i > 2 and words[i - 3].text in english.PREPOSITIONS and words[i - 2].text in english.DETERMINERS
    is_after_noun = before.is_content and (looks_plural(before.text) or ends_place)
    if not is_after_noun and before.text not in ("it", "them", "more") and before.amount is None:
        return False
    noun, verb = ([*words[i + 1 : i + 3], _PAUSE, _PAUSE])[:2]
    return words[i].text == "some" or (noun.is_content and (verb.is_content or verb.text in english.AUXILIARIES))


def _before_adverbs(sentence: Sentence, start: int, i: int) -> int:
    """Where a stop is missing, "had 5 now he has 3" is cut before "now"."""
    if sentence[i].text in ORDERING:
        return i
    while i - 1 > start and sentence[i - 1].text in english.TIME_ADVERBS - {"first", "last"}:
        i -= 1
    return i


def _one_quantity_each(words: Sentence) -> Iterator[Sentence]:
    amounts = [i for i, word in enumerate(words) if word.amount is not None]
    cuts = [0, *(cut_between(words, left, right) for left, right in pairwise(amounts)), len(words)]
    return (words[start:end] for start, end in pairwise(cuts))


def cut_between(words: Sentence, left: int, right: int) -> int:
    """Choose where the phrase of the quantity at `right` starts, somewhere after `left`."""
    while right - 1 > left and words[right - 1].text in QUANTITY_MODIFIERS:
        right -= 1
    for i in range(left + 1, right):
        word, before, after = words[i].text, words[i - 1].text, words[i + 1]
        is_free = before not in _TRUE_PREPOSITIONS
        starts_noun = word in _NOUN_STARTERS and is_free and i + 2 < right
        is_infinitive = word == "to" and not after.is_name and (after.is_content or after.text in ("have", "be"))
        is_participle = looks_gerund(word) and before not in _BEFORE_A_GERUND
        if starts_noun or word in english.RELATIVES or ((is_infinitive or is_participle) and right - i <= 3):
            return i
    verb = right - 1 - (words[right - 1].text in english.PARTICLES)
    if verb > left and _is_bare_verb(words, verb):  # "ate 4 | gave away 10"
        return verb
    ends_in_preposition = right - 1 > left and words[right - 1].text in ("for", "with", "at", "to", "by", "of", "from")
    return right - ends_in_preposition


def _is_bare_verb(words: Sentence, i: int) -> bool:
    word, before = words[i], words[i - 1]
    if word.text in english.HAVE:
        return True
    follows_the_counted = looks_plural(before.text) or (before.amount is not None and not looks_plural(word.text))
    return word.is_content and not word.is_name and word.text != "left" and follows_the_counted


def _completes(first: Phrase, second: Phrase) -> bool:
    """As in "had 5 | before he left", "the 5 | that Ann made", "3 paid | and left" and "cut 3 | and sold them"."""
    if second.anchor is not None or second.joins - {"and"}:
        return False
    if second.joins:
        is_a_verb = second.words[0].is_content and not second.words[0].is_name
        is_about_it = first.anchor == 0 or any(word.text == "them" for word in second.words[1:2])
        return first.anchor is not None and is_a_verb and is_about_it
    lead = second.words[0].text
    return lead == "before" or lead in english.RELATIVES or (lead == "after" and not _tells_an_event(second.words))


def _tells_an_event(words: Sentence) -> bool:
    return any(
        starts_subject(words, i)
        or word.text in _SIGNS_OF_AN_EVENT
        or looks_past(word.text)
        or (looks_gerund(word.text) and (i == 0 or words[i - 1].text not in english.DETERMINERS))
        for i, word in enumerate(words)
    )
