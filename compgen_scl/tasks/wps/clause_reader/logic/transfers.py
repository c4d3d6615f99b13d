"""The facts that `transfers.scl` takes. Only the form of a clause tells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from compgen_scl.engine import Fact
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story, StoryClause
from compgen_scl.tasks.wps.clause_reader.grammar.text import Sentence, Word
from compgen_scl.tasks.wps.language.function_words import AUXILIARIES, DETERMINERS, PARTICLES, TIMES

_FILLERS = "$", "another", "back"
_DIRECTIONS = PARTICLES | {"to", "from"}


def verbs_of_giving(stories: Iterable[Story]) -> list[str]:
    """Give the verbs that these stories mostly use with a recipient, as in "sent Ann 3" or "sent 3 to Ann"."""
    uses: dict[str, list[bool]] = defaultdict(list)
    for clause in (clause for story in stories for clause in story.quantities):
        if (at := verb_position(clause)) is not None:
            follows = _has_someone_after("to", clause.words[clause.anchor :])
            uses[clause.words[at].lower].append(follows or _has_recipient(clause))
    return sorted(verb for verb, each in uses.items() if 2 * sum(each) > len(each))


def transfer_facts(story: Story, giving: Container[str]) -> Iterator[Fact]:
    """`giving` has the stems of the verbs of giving."""
    for c, clause in enumerate(story.clauses):
        if _has_someone_after("from", clause.words):
            yield "from_someone", (c,)
        if _has_recipient(clause):
            yield "to_someone", (c,)
        if any(word.lower in _DIRECTIONS for word in clause.words[clause.anchor :]):
            yield "directed", (c,)
        if common_subject(clause):
            yield "noun_acts", (c,)
        if (
            (at := verb_position(clause)) is not None
            and clause.words[at].stem in giving
            and clause is not story.question
        ):
            yield "gives", (c,)
    if _asked_name(story):
        yield "about_person", ()


def with_recipient(story: Story, c: int) -> Story:
    """Make "Bo gave 3" into "Bo gave Ann 3", where Ann is the one asked about."""
    clause, name = story.clauses[c], _asked_name(story)
    if (at := verb_position(clause)) is None or clause is story.question:
        return story
    whole = StoryClause(clause.words[: at + 1] + name + clause.words[at + 1 :], clause.anchor + len(name))
    return replace(story, quantities=(*story.quantities[:c], whole, *story.quantities[c + 1 :]))


def common_subject(clause: StoryClause) -> range:
    """Find "her big sister" in "her big sister lost 3", and "Ann's cat" in "Ann's cat had 4"."""
    lead = clause.words[: clause.anchor]
    start = next((i for i, word in enumerate(lead[:2]) if word.lower in DETERMINERS), None)
    if start is None or (start and lead[start].lower != "'s"):
        return range(0)
    run = takewhile(lambda i: lead[i].is_content and not lead[i].is_name, range(start + 1, len(lead)))
    end = start + 1 + len(list(run))
    has_auxiliary = end < len(lead) and lead[end].lower in AUXILIARIES
    end -= not has_auxiliary  # The last content word is the verb.
    return range(end if end > start + 1 and (has_auxiliary or lead[end].lower not in TIMES) else 0)


def _lead(clause: StoryClause) -> list[int]:
    return [i for i, word in enumerate(clause.words[: clause.anchor]) if word.lower not in _FILLERS]


def _has_recipient(clause: StoryClause) -> bool:
    """As in "Bo sent Ann another 3"."""
    lead = [clause.words[i] for i in _lead(clause)]
    return len(lead) > 2 and _is_someone(lead[-1]) and lead[-2].is_content and not lead[-2].is_name


def verb_position(clause: StoryClause) -> int | None:
    """Find "sent" in "Bo sent 3" and in "Bo sent Ann 3"."""
    lead = _lead(clause)[: -1 if _has_recipient(clause) else None]
    return next((i for i in lead[1:][-1:] if clause.words[i].is_content and not clause.words[i].is_name), None)


def _asked_name(story: Story) -> Sentence:
    words = story.question.words
    start = next((i for i in range(1, len(words)) if words[i].is_name and words[i - 1].lower != "many"), len(words))
    return tuple(takewhile(lambda word: word.is_name, words[start:]))


def _has_someone_after(preposition: str, words: Sentence) -> bool:
    return any(before.lower == preposition and _is_someone(word) for before, word in pairwise(words))


def _is_someone(word: Word) -> bool:
    return word.is_name or word.lower in ("him", "me", "us")
