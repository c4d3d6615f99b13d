"""Restore the subject or the verb that a phrase shares with another, so that it can be read alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from compgen_scl.tasks.wps.clause_reader.grammar.phrases import (
    LONGEST_PHRASE,
    ORDERING,
    QUANTITY_MODIFIERS,
    Phrase,
    starts_subject,
)
from compgen_scl.tasks.wps.clause_reader.grammar.text import Sentence
from compgen_scl.tasks.wps.language import function_words as english
from compgen_scl.tasks.wps.language.function_words import looks_gerund, looks_past, looks_plural

_VERBLESS = english.PREPOSITIONS - ORDERING | english.ADVERBS | english.TIMES
_BEFORE_THE_NOUN = english.DETERMINERS | {"more", "of", "them", "other"}


def completed(phrases: Sequence[Phrase]) -> Iterator[Phrase]:
    """Complete each phrase of a sentence from those around it."""
    previous: Phrase | None = None
    subject: Sentence = ()
    for i, phrase in enumerate(phrases):
        words = _with_verb(phrase, previous) if previous else None
        whole = Phrase(phrase.joins, words or _with_subject(phrase, subject, phrases[i + 1 : i + 4]))
        is_aside = phrase.anchor is None and not phrase.joins.isdisjoint(english.SUBORDINATORS)
        previous = previous if is_aside else whole
        subject = _subject(whole) or subject
        yield whole


def _with_verb(phrase: Phrase, previous: Phrase) -> Sentence | None:
    if phrase.anchor is None or phrase.joins & english.SUBORDINATORS:
        return None
    lead, shared = _lead(phrase), _lead(previous)
    if previous.anchor is None:  # "Ann bought a hat and | 3 pens"
        shared = tuple(takewhile(lambda word: word.text not in ("a", "an", "some"), shared[1:]))
        shared = previous.words[: len(shared) + 1]
    if not 0 < len(shared) <= LONGEST_PHRASE or _has_verb(phrase, previous):
        return None
    if all(word.text in _VERBLESS for word in lead):
        return shared + phrase.words  # "Ann sold 3 cakes and | 4 pies"
    if all(word.is_name for word in lead):  # "Ann gave Bo 3 and | Cy 2", "Ann has 3 and | Bo 2"
        if len(shared) > 1 and shared[-1].is_name:
            return shared[:-1] + phrase.words
        return lead + shared[-1:] + phrase.words[len(lead) :]
    is_parallel = lead[-1] == shared[-1] and lead[-1].text in english.PREPOSITIONS
    if is_parallel and lead[0].text in english.DETERMINERS:  # "Ann bought a hat for $3 and | a pen for $2"
        starts = [i for i, word in enumerate(shared) if i and word.text in english.DETERMINERS]
        return shared[: starts[-1]] + phrase.words if starts else None
    return None


def _with_subject(phrase: Phrase, subject: Sentence, later: Sequence[Phrase]) -> Sentence:
    words = phrase.words
    skipped = int(words[0].text in ORDERING and any(looks_gerund(word.text) for word in words[1:2]))
    lead = _lead(phrase)[skipped:]
    verb = next((word for word in lead if word.text not in english.ADVERBS), None)
    if verb is None or verb.is_name or not (verb.is_content or verb.text in english.AUXILIARIES):
        return words
    if any(starts_subject(lead + words[len(lead) + skipped :], i) for i in range(len(lead))):
        return words
    if not subject and looks_gerund(verb.text):  # "after giving 3 away | she had 2"
        subject = next(filter(None, map(_subject, later)), ())
    return words[:skipped] + subject + words[skipped:]  # "Ann sold 3 cakes and | ate 2"


def _lead(phrase: Phrase) -> Sentence:
    """Give what comes before the quantity and its "$" or "another"."""
    backwards = reversed(phrase.words[: phrase.anchor])
    return tuple(dropwhile(lambda word: word.text in QUANTITY_MODIFIERS, backwards))[::-1]


def _subject(phrase: Phrase) -> Sentence:
    lead = _lead(phrase)
    start = next((i for i in range(len(lead)) if starts_subject(phrase.words, i)), 0)
    words = lead[start:]
    if not words or words[0].text == "there":
        return ()
    if words[0].lower in english.SUBJECT_PRONOUNS | {"it"}:
        return words[:1]
    owner = len(tuple(takewhile(lambda word: word.is_name or word.lower in english.TITLES, words)))
    if owner == len(words) or words[owner].text not in english.DETERMINERS:
        return words[:owner]
    # In "the old farmer sold", the verb ends the run of content words, unless an auxiliary or an adverb comes next.
    run = tuple(takewhile(lambda word: word.is_content and not word.is_name, words[owner + 1 :]))
    end = owner + 1 + len(run)
    verb_follows = end < len(words) and words[end].text in english.AUXILIARIES | english.ADVERBS
    verb = next((i for i in range(owner + 2, end) if looks_past(words[i].text)), end - (not verb_follows))
    return words[:verb] if verb > owner + 1 else ()


def _has_verb(phrase: Phrase, previous: Phrase) -> bool:
    """Whether the quantity is itself a subject, as in "2 broke" and "3 more birds flew away"."""
    run, following = _counted(phrase)
    earlier, _ = _counted(previous)
    if following in english.AUXILIARIES or (following in ("which", "whom") and not run):
        return True
    if not run or looks_plural(run[-1]) or following in ("one", "ones"):
        return False
    if run[-1] == "left":  # "had 3 pens and 2 hats left", but "had 9 guests and 2 guests left"
        return len(run) == 1 or run[:-1] == earlier
    has_particle = following in english.PARTICLES or following == phrase.words[-1].text in ("in", "on")
    if looks_past(run[-1]) or has_particle or any(map(looks_plural, run[:-1])):
        return True
    assert phrase.anchor is not None
    amount = phrase.words[phrase.anchor].amount
    is_singular = amount is not None and amount <= 1
    # One word alone may be a noun ("and 1 pie"), an adjective ("3 red pens and 2 blue") or a unit ("3 kg and 2 g").
    return len(run) == 1 and not is_singular and len(earlier) < 2 and all(map(looks_plural, earlier))


def _counted(phrase: Phrase) -> tuple[list[str], str]:
    """Give the run of content words after the quantity, and the word after that."""
    if phrase.anchor is None:
        return [], ""
    rest = tuple(dropwhile(lambda word: word.text in _BEFORE_THE_NOUN, phrase.words[phrase.anchor + 1 :]))
    run = [word.text for word in takewhile(lambda word: word.is_content, rest)]
    return run, next((word.text for word in rest[len(run) :] if word.text != "more"), "")
