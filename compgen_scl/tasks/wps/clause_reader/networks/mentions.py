"""What a story's clauses could be about, judged from the words that the question repeats."""

from __future__ import annotations

from itertools import groupby

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story, StoryClause
from compgen_scl.tasks.wps.language.function_words import ARTICLES, TIME_ADVERBS, TITLES, looks_plural


class Mentions:
    def __init__(self, story: Story) -> None:
        self._question = question = story.question
        told = {word.stem for word in story.words if word.is_content}
        self.recurring = told & {word.stem for word in question.words if word.is_content}
        """The stems that are in both the story and the question."""

        self.asks_about_name = any(word.is_name and word.stem in self.recurring for word in story.words)

        self._titles = {word.lower for word in question.words} & TITLES
        runs = groupby(question.words, key=lambda word: (word.stem in self.recurring, word.is_name))
        phrases = [tuple(word.stem for word in run) for (recurs, _), run in runs if recurs]
        self._phrases = {stem: phrase for phrase in phrases for stem in phrase}

    def things(self, clause: StoryClause) -> dict[int, str]:
        """Give what the clause could be about, by position. Of a thing's words, the nearest plural stands for it."""
        words = clause.words
        best_last = sorted(range(len(words)), key=lambda i: (looks_plural(words[i].lower), -abs(i - clause.anchor)))
        positions = {thing: i for i in best_last if (thing := self._thing(clause, i))}
        return dict(sorted((i, thing) for thing, i in positions.items()))

    def _thing(self, clause: StoryClause, i: int) -> str | None:
        """Where the question asks about "red pens", "pens" and "red pens" are one thing and "blue pens" another."""
        word = clause.words[i]
        around = [other.lower for other in clause.words[max(0, i - 1) : i + 2]]
        if around[0] in ARTICLES and around[-1] in TIME_ADVERBS and i < clause.anchor:  # "a while later"
            return None
        if word.stem not in self._phrases:
            # A word that the story never uses cannot tell its quantities apart.
            return word.stem if word.is_content and clause is not self._question else None
        phrase = self._phrases[word.stem]
        before = clause.words[i - 1]
        if i and before.lower in TITLES and self._titles and before.lower not in self._titles:
            return f"{before.lower} {word.stem}"
        if word.stem != phrase[0] and i - 1 > clause.anchor and before.is_content and before.stem not in phrase:
            return f"{before.stem} {word.stem}"
        return " ".join(phrase)
