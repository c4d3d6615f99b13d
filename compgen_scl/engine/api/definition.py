"""The one description of a program that contexts and modules share, and from which sessions are made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from compgen_scl.engine.analysis.compiler import compile_program
from compgen_scl.engine.analysis.program import InlineFact, Program
from compgen_scl.engine.analysis.source import ProgramSource
from compgen_scl.engine.api.input_mapping import InputMapping
from compgen_scl.engine.grounding.step import Step
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS, POSSIBLE_WORLDS
from compgen_scl.engine.provenance.numbers import SemiringProvenance, Unnamed
from compgen_scl.engine.provenance.registry import find_provenance
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.provenance.topk import NumberedTopK
from compgen_scl.engine.runtime.session import Session
from compgen_scl.engine.values.arrays import new_seed
from compgen_scl.engine.values.errors import unsupported
from compgen_scl.engine.values.facts import Fact, as_row, exclusive_groups, tagged_row


@dataclass(frozen=True, eq=False)
class ProvenanceChoice:
    """The provenance as the user has named it, with its options."""

    name: str | Semiring | None
    k: int = 3
    train_k: int | None = None
    test_k: int | None = None
    wmc_with_disjunctions: bool | None = None
    worlds: int = DEFAULT_WORLDS

    @cached_property
    def provenance(self) -> Provenance:
        found = find_provenance(
            "unit" if self.name is None else self.name, self.k, self.wmc_with_disjunctions, self.worlds
        )
        return SemiringProvenance(Unnamed()) if self.name is None else found

    def with_k(self, k: int | None) -> ProvenanceChoice:
        """None keeps this one's."""
        return self if k is None or k == self.k else replace(self, k=k)

    def in_mode(self, training: bool) -> ProvenanceChoice:
        return self.with_k(self.train_k if training else self.test_k)

    def __getstate__(self) -> dict[str, Any]:
        """A semiring that was loaded from a file cannot be pickled, and is loaded again."""
        return {name: value for name, value in vars(self).items() if name != "provenance"}


@dataclass(frozen=True, eq=False)
class Definition:
    """A program, its provenance and the ways that Python feeds it. It never changes, so it can be shared freely."""

    source: ProgramSource
    choice: ProvenanceChoice
    mappings: Mapping[str, InputMapping] = field(default_factory=dict)
    fact_numbers: tuple[tuple[Fact, int], ...] = ()
    """Under `difftopkproofsdebug`, the id that each fact was given."""
    iter_limit: int | None = None
    steps: dict[Program, Step] | None = None
    """Set by `for_one_step`, and filled once the program has been compiled."""

    @property
    def program(self) -> Program:
        program = compile_program(self.source)
        if self.steps is None:
            return program
        return (self.steps.get(program) or self.steps.setdefault(program, Step(program))).program

    def for_one_step(self) -> Definition:
        """This definition, but all the sessions that are made from it get the same results from neural code."""
        return replace(self, steps={}) if self.steps is None else self

    @property
    def provenance(self) -> Provenance:
        return self.choice.provenance

    @property
    def facts_have_ids(self) -> bool:
        return isinstance(self.provenance, NumberedTopK)

    def session(
        self, log_space: bool = False, traces: bool = False, draw_seed: Callable[[], int] = new_seed
    ) -> Session:
        return Session(self.program, self.provenance, self.iter_limit, log_space, traces, draw_seed)

    def over_worlds(self) -> Definition:
        """This definition, under `auto` if its own provenance does not weigh whole worlds."""
        semantics = self.provenance.semantics
        if semantics == POSSIBLE_WORLDS:
            return self
        if not (semantics.tagged and semantics.negates) or semantics.costs or self.facts_have_ids:
            raise unsupported("the likeliest world under this provenance", "Use one of probabilities, such as `auto`.")
        return replace(self, choice=ProvenanceChoice("auto"))

    def read_facts(
        self, relation: str, elements: Iterable[Any], disjunctions: Sequence[Sequence[int]] | None
    ) -> list[InlineFact]:
        """Facts as Python gives them: each a bare row or `(tag, row)`, with exclusive groups by position."""
        if self.provenance.semantics.tagged and relation not in self.source.certain:
            pairs = [tagged_row(relation, element) for element in elements]
        else:
            pairs = [(None, as_row(element)) for element in elements]
        groups: dict[int, object] = {}
        for members in exclusive_groups(relation, disjunctions, len(pairs)):
            groups |= dict.fromkeys(members, object())
        return [InlineFact(row, tag, groups.get(position)) for position, (tag, row) in enumerate(pairs)]
