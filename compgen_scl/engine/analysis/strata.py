"""Order relations so that each is complete before it is negated or aggregated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from compgen_scl.engine.analysis.components import components
from compgen_scl.engine.analysis.program import Aggregation, Clause, Stratum, atom_of
from compgen_scl.engine.syntax.tree import Not
from compgen_scl.engine.values.errors import new_error

_REMEDY = "Split the relation in two, so that what is negated or aggregated no longer depends on the result."


def stratify(
    relations: Collection[str], clauses: Sequence[Clause], aggregations: Sequence[Aggregation]
) -> Iterator[Stratum]:
    aggregated = {aggregation.result: aggregation for aggregation in aggregations}
    rules: dict[str, list[Clause]] = defaultdict(list)
    for clause in clauses:
        rules[clause.head.relation].append(clause)

    def needs(relation: str) -> list[str]:
        if relation in aggregated:
            return aggregated[relation].sources()
        return [atom.relation for clause in rules[relation] for atom in clause.atoms() if atom.relation in relations]

    for members in components(relations, needs):
        own = frozenset(members)
        own_clauses = tuple(clause for relation in members for clause in rules[relation])
        aggregation = next((aggregated[relation] for relation in members if relation in aggregated), None)
        names = ", ".join(f"`{relation}`" for relation in members if "#" not in relation)
        if aggregation and len(members) > 1:
            raise new_error(f"this aggregate depends on its own result, through {names}", _REMEDY, aggregation.span)
        for term in (term for clause in own_clauses for term in clause.body if isinstance(term, Not)):
            if (atom := atom_of(term)) and atom.relation in own:
                raise new_error(f"this negation depends on its own result, through {names}", _REMEDY, atom.span)
        needed = frozenset(need for relation in members for need in needs(relation)) - own
        yield Stratum(tuple(members), own_clauses, aggregation, needed)
