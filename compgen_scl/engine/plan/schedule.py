"""Which strata some outputs need, and how the relations in them depend on a batch."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

from compgen_scl.engine.analysis.inline_facts import has_tags
from compgen_scl.engine.analysis.program import DEMAND, Clause, Program, Stratum
from compgen_scl.engine.builtins.standard import PREDICATES
from compgen_scl.engine.plan.operators import SAMPLES
from compgen_scl.engine.plan.semantics import Semantics


@dataclass(frozen=True, eq=False)
class Schedule:
    program: Program
    semantics: Semantics
    strata: tuple[Stratum, ...]
    varying: frozenset[str]
    """The relations whose rows may differ from sample to sample. The others are grounded once for all."""
    uncertain: frozenset[str]
    """Those whose rows have circuit nodes."""

    def records(self, clause: Clause) -> bool:
        """Whether its instances go into the circuit. Demand is certain, whatever it follows from."""
        return self.has_nodes(clause.head.relation)

    def has_nodes(self, relation: str) -> bool:
        return relation in self.uncertain and not relation.startswith(DEMAND)


def needed_strata(program: Program, outputs: Collection[str]) -> list[Stratum]:
    needed, strata = set(outputs), []
    for stratum in reversed(program.strata):
        if needed.intersection(stratum.relations):
            needed |= stratum.needs
            strata.append(stratum)
    return strata[::-1]


def reads_tags(stratum: Stratum) -> bool:
    return stratum.aggregation is not None and stratum.aggregation.aggregator.reads_tags


def schedule(
    program: Program, semantics: Semantics, given: Collection[str], doubted: Collection[str], outputs: Collection[str]
) -> Schedule:
    """The batch has facts of the relations in `given`, and uncertain ones of those in `doubted`."""
    strata, varying, uncertain = needed_strata(program, outputs), {SAMPLES, *given}, set(doubted)
    for stratum in strata:
        touched = stratum.needs.union(stratum.relations)
        if touched & varying or reads_tags(stratum):
            varying.update(stratum.relations)
        if touched & uncertain or _has_tags(stratum, program, semantics):
            uncertain.update(stratum.relations)
    return Schedule(program, semantics, tuple(strata), frozenset(varying), frozenset(uncertain))


def probabilistic_relation(program: Program) -> str | None:
    """A relation to which the program itself gives a probability, if there is one.

    What a user's own predicate yields is known only once it runs.
    """
    tagged = {name for name, each in program.predicates.items() if each.tagged and each is PREDICATES.get(name)}
    clauses = (clause for stratum in program.strata for clause in stratum.clauses)
    relations = chain(
        (relation for relation, facts in program.facts.items() if has_tags(facts)),
        (each.head.relation for each in clauses if each.tag or any(atom.relation in tagged for atom in each.atoms())),
    )
    return next(relations, None)


def _has_tags(stratum: Stratum, program: Program, semantics: Semantics) -> bool:
    facts = [program.facts.get(relation, ()) for relation in stratum.relations]
    if semantics.traces and any(facts):
        return True
    predicates = [program.predicates.get(atom.relation) for clause in stratum.clauses for atom in clause.atoms()]
    return semantics.tagged and (
        reads_tags(stratum)
        or any(map(has_tags, facts))
        or any(clause.tag for clause in stratum.clauses)
        or any(predicate and predicate.tagged for predicate in predicates)
    )
