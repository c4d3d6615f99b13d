"""The first stage of reasoning: `people.scl`, from names and pronouns to who acts in each clause."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
import os
from compgen_scl.engine.facts import Fact
from compgen_scl.reasoning.programs import program_path
from compgen_scl.reasoning.reasoner import Reasoning
from compgen_scl.wps.clauses import Clause, Story
from compgen_scl.wps.persons import Persons, Suggestion
from compgen_scl.wps.text import Sentence, read_word

_STRANGER = (read_word("Stranger"),)


@dataclass(frozen=True)
class Cast:
    story: Story
    """With names in place of the pronouns that act, where the logic knows them."""
    others: frozenset[int] = frozenset()
    """The positions in `Story.clauses` of those in which the one who acts is not the one asked about."""


class People:
    def __init__(self, reasoning: Reasoning, suggest: Suggestion) -> None:
        self._reasoner = reasoning.load(program_path("people.scl"))
        self._suggest = suggest
        # People are numbered, so most stories give the same few sets of facts.
        self._derive = lru_cache(maxsize=4096)(self._derive_anew)

    def __call__(self, story: Story) -> Cast:
        persons = Persons(story, self._suggest)
        actors, others, deals = self._derive(persons.facts)
        clauses = list(story.clauses)
        for c, position in persons.acting_pronouns.items():
            if os.environ.get("SUB") == "others" and c not in others and not (c == len(clauses) and others):
                continue
            if c and (c in actors or c in others):
                name = persons.names[actors[c]] if c in actors else _STRANGER
                clauses[c - 1] = _renamed(clauses[c - 1], position, name)
        return Cast(
            replace(story, quantities=tuple(clauses[:-1]), question=clauses[-1]),
            frozenset(c - 1 for c in deals if c),
        )

    def _derive_anew(self, facts: tuple[Fact, ...]) -> tuple[dict[int, int], set[int], set[int]]:
        actors, others, deals = (self._reasoner.derive(facts, name) for name in ("actor", "other_acts", "deals"))
        return {c: who for c, who in actors}, {c for (c,) in others}, {c for (c,) in deals}


def _renamed(clause: Clause, position: int, name: Sentence) -> Clause:
    words = clause.words[:position] + name + clause.words[position + 1 :]
    return replace(clause, words=words, anchor=clause.anchor + (len(name) - 1) * (position < clause.anchor))
