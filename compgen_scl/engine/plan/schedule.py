"""Work out which strata some outputs need, and which relations differ between samples or are uncertain."""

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
    """The strata to ground, in order, for one kind of batch and one set of outputs."""

    program: Program
    semantics: Semantics
    strata: tuple[Stratum, ...]
    varying: frozenset[str]
    """The relations whose rows may differ from sample to sample. The others are grounded once for the whole batch."""
    uncertain: frozenset[str]
    """The relations that have uncertain facts, or are derived from some that do."""

    def builds_gates(self, clause: Clause) -> bool:
        """Whether the clause's ground instances are recorded in the circuit."""
        return self.has_nodes(clause.head.relation)

    def has_nodes(self, relation: str) -> bool:
        """Whether a relation's rows get gates. Demand only says which rows to compute, so it is always certain."""
        return relation in self.uncertain and not relation.startswith(DEMAND)


def needed_strata(program: Program, outputs: Collection[str]) -> list[Stratum]:
    """Give the strata that the outputs depend on, in the order to ground them."""
    needed, strata = set(outputs), []
    for stratum in reversed(program.strata):
        if needed.intersection(stratum.relations):
            needed |= stratum.needs
            strata.append(stratum)
    return strata[::-1]


def reads_tags(stratum: Stratum) -> bool:
    return stratum.aggregation is not None and stratum.aggregation.aggregator.reads_tags


def schedule(
    program: Program,
    semantics: Semantics,
    given: Collection[str],
    given_uncertain: Collection[str],
    outputs: Collection[str],
) -> Schedule:
    """The batch has facts of the relations in `given`, and uncertain facts of those in `given_uncertain`."""
    strata, varying, uncertain = needed_strata(program, outputs), {SAMPLES, *given}, set(given_uncertain)
    for stratum in strata:
        involved = stratum.needs.union(stratum.relations)
        if involved & varying or reads_tags(stratum):
            varying.update(stratum.relations)
        if involved & uncertain or _has_tags(stratum, program, semantics):
            uncertain.update(stratum.relations)
    return Schedule(program, semantics, tuple(strata), frozenset(varying), frozenset(uncertain))


def probabilistic_relation(program: Program) -> str | None:
    """Give a relation to which the program itself gives a probability, if there is one.

    A user's foreign predicate does not count, since we learn whether it gives probabilities only by running it.
    """
    tagged = {
        name for name, predicate in program.predicates.items() if predicate.tagged and predicate is PREDICATES.get(name)
    }
    clauses = (clause for stratum in program.strata for clause in stratum.clauses)
    relations = chain(
        (relation for relation, facts in program.facts.items() if has_tags(facts)),
        (
            clause.head.relation
            for clause in clauses
            if clause.tag or any(atom.relation in tagged for atom in clause.atoms())
        ),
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
