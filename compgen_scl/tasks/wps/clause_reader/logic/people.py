"""The first stage of reasoning: `people.scl` and `transfers.scl`, from names and pronouns to who acts on whom."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from compgen_scl._shipped import program_path
from compgen_scl.engine import Sample
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story, StoryClause
from compgen_scl.tasks.wps.clause_reader.grammar.text import Sentence, read_word
from compgen_scl.tasks.wps.clause_reader.logic.person_facts import Persons, Suggestion
from compgen_scl.tasks.wps.clause_reader.logic.relations import Pronoun, Sign
from compgen_scl.tasks.wps.clause_reader.logic.transfers import transfer_facts, with_recipient

_ACTING = "other_acts", "deals", "apart"
_STRANGER = (read_word("Stranger"),)


@dataclass(frozen=True)
class ResolvedStory:
    story: Story
    """With names in place of pronouns and of recipients that go unsaid, where the logic knows them."""
    others: frozenset[int] = frozenset()
    """The positions in `Story.clauses` of those that may tell of a transfer."""
    apart: frozenset[int] = frozenset()
    """Those in which another keeps an account of their own."""
    signs: Mapping[int, Sign] = field(default_factory=dict)
    """What who acts on whom suggests, by the position of the clause."""


class People:
    def __init__(self, settings: Settings, verbs_of_giving: Iterable[str] = ()) -> None:
        self._giving = frozenset(read_word(verb).stem for verb in verbs_of_giving)
        self._program = settings.load_program(program_path("people.scl"))
        # People are numbered, so many stories give the same facts.
        self._derive = lru_cache(maxsize=16_384)(self._program.derive)
        self._transfers = lru_cache(maxsize=4096)(settings.load_program(program_path("transfers.scl")).derive)

    def prefetch(self, stories: Iterable[Story], suggest: Suggestion) -> None:
        """Say which stories `resolve` will be given. Many are grounded together far faster than one by one."""
        self._prefetch([Persons(story, suggest) for story in stories], "refers", *_ACTING)

    def _prefetch(self, cast: Sequence[Persons], *relations: str) -> None:
        samples = [Sample(facts) for facts in dict.fromkeys(persons.facts for persons in cast)]
        for relation in relations:
            self._program.prefetch(samples, relation)

    def resolve(self, story: Story, suggest: Suggestion) -> ResolvedStory:
        persons = Persons(story, suggest)
        referents = {(c, p): persons.names[who] for c, p, who in self._derive(persons.facts, "refers")}
        acting = {relation: [c - 1 for (c,) in self._derive(persons.facts, relation) if c] for relation in _ACTING}
        clauses = list(story.clauses)
        # The logic's clause 0 is the story's opening, which no network reads.
        for (c, position), (pronoun, acts) in sorted(persons.pronouns.items(), reverse=True):
            name = referents.get((c, pronoun), _STRANGER if acts and c - 1 in acting["other_acts"] else None)
            if c and name:
                clauses[c - 1] = _renamed(clauses[c - 1], position, name)
        return self.with_transfers(replace(story, quantities=tuple(clauses[:-1]), question=clauses[-1]), acting)

    def with_transfers(self, story: Story, acting: Mapping[str, Iterable[int]]) -> ResolvedStory:
        """`acting` has the clauses in each relation that `people.scl` gives and `transfers.scl` takes."""
        facts = (*transfer_facts(story, self._giving), *((name, (c,)) for name, each in acting.items() for c in each))
        for (c,) in self._transfers(facts, "implied"):
            story = with_recipient(story, c)
        others = frozenset(c for (c,) in self._transfers(facts, "may_transfer"))
        signs = {c: Sign(sign) for c, sign in self._transfers(facts, "suggests")}
        return ResolvedStory(story, others, frozenset(acting.get("apart", ())), signs)

    def pronouns(self, stories: Iterable[Story]) -> dict[str, Pronoun]:
        """Give the pronoun that each name goes by, where a story shows it."""
        cast = [Persons(story, lambda name: None) for story in stories]
        self._prefetch(cast, "goes_by")
        return {
            persons.names[who][-1].text: Pronoun(pronoun)
            for persons in cast
            for who, pronoun in self._derive(persons.facts, "goes_by")
        }


def _renamed(clause: StoryClause, position: int, name: Sentence) -> StoryClause:
    words = clause.words[:position] + name + clause.words[position + 1 :]
    return replace(clause, words=words, anchor=clause.anchor + (len(name) - 1) * (position < clause.anchor))
