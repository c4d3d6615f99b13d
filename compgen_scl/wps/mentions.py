"""Whom and what a story's clauses mention, judged from capitals, pronouns and repeated words alone."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from itertools import groupby

from compgen_scl.wps.clauses import SUBJECT_PRONOUNS, Clause, Story
from compgen_scl.wps.text import Word

_PRONOUNS = SUBJECT_PRONOUNS | {"him", "her", "them", "his", "their", "us", "our", "me", "my", "your"}


class Actor(IntEnum):
    """Who acts in a clause. It tells "Ann gave Bo 3" from "Bo gave Ann 3"."""

    NOBODY = 0
    PROTAGONIST = 1
    ANOTHER = -1


class Mentions:
    def __init__(self, story: Story, is_name: Callable[[Word], bool]) -> None:
        self._question = question = story.question
        self._is_name = is_name
        told = {word.stem for word in story.words if word.is_content}
        self.recurring = told & {word.stem for word in question.words if word.is_content}
        """The stems that are in both the story and the question."""

        names = [word.stem for word in story.words if is_name(word)]
        asked_names = [name for name in names if name in self.recurring]
        self.asks_about_name = bool(asked_names)
        self._asks_about_person = bool(asked_names) or any(word.lower in _PRONOUNS for word in question.words)
        self._protagonist = next(iter(asked_names or names), None)

        runs = groupby(question.words, key=lambda word: (word.stem in self.recurring, word.is_name))
        phrases = [tuple(word.stem for word in run) for (recurs, _), run in runs if recurs]
        self._phrases = {stem: phrase for phrase in phrases for stem in phrase}

    def things(self, clause: Clause) -> dict[int, str]:
        """Give what the clause could be about, by position. A thing named twice stands nearest to the quantity."""
        farthest_first = sorted(range(len(clause.words)), key=lambda i: -abs(i - clause.anchor))
        nearest = {thing: i for i in farthest_first if (thing := self._thing(clause, i))}
        return dict(sorted((i, thing) for thing, i in nearest.items()))

    def actor(self, clause: Clause) -> Actor:
        if not self._asks_about_person:
            return Actor.NOBODY
        words = clause.words if clause is self._question else clause.words[: clause.anchor]
        words = tuple(word for word in words if word.text not in ("$", "another"))
        for i, word in enumerate(words):
            verb_may_follow = i + 1 < len(words) and words[i + 1].text != "'s"
            if word.lower in SUBJECT_PRONOUNS or (word.stem == self._protagonist and verb_may_follow):
                return Actor.PROTAGONIST
            if word.lower in _PRONOUNS or word.stem == self._protagonist or self._is_name(word):
                return Actor.ANOTHER
        return Actor.NOBODY

    def _thing(self, clause: Clause, i: int) -> str | None:
        """Where the question asks about "red pens", "pens" and "red pens" are one thing and "blue pens" another."""
        word = clause.words[i]
        if word.stem not in self._phrases:
            # A word that the story never uses cannot tell its quantities apart.
            return word.stem if word.is_content and clause is not self._question else None
        phrase = self._phrases[word.stem]
        before = clause.words[i - 1]
        if word.stem != phrase[0] and i - 1 > clause.anchor and before.is_content and before.stem not in phrase:
            return f"{before.stem} {word.stem}"
        return " ".join(phrase)
