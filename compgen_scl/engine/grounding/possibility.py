"""Find the rows that hold in no world. That is a question of satisfiability.

Grounding derives a row from any facts that could each hold, even if they cannot hold together: two members of one
exclusive group, say, or a fact and its negation. Such a row gets the probability 0, which is usually harmless. But
`count!`, and `not` under a provenance without negation, ask only whether a row is there, so they must not see it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, UNGROUPED, ZERO, Circuit
from compgen_scl.engine.circuit.satisfiability import satisfiable
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.support import IMPOSSIBLE, UNCONSTRAINED
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import LimitExceeded, Limits

_LIMITS_IF_EASY = Limits(circuit=100_000, compilation=500_000)


def possible(database: Database, samples: Array, nodes: Array, only_if_easy: bool = False) -> Array:
    """(nodes,) of bool: whether each node holds in some world. `samples` has each node's sample, and is sorted.

    With `only_if_easy`, if a sample's question is hard, all of its nodes count as possible.
    """
    holds, semantics, limits = nodes != ZERO, database.schedule.semantics, database.schedule.program.limits
    [uncertain] = (nodes > ONE).nonzero()
    if not semantics.has_worlds or not len(uncertain):
        return holds
    prune, answers = database.circuit.pruner(), dict[Circuit, Array]()
    for of_sample in np.split(uncertain, np.diff(samples[uncertain]).nonzero()[0] + 1):
        circuit, inputs = prune(nodes[of_sample])
        if semantics.drops_zero_weight_worlds:
            circuit = _restricted_to_support(circuit, database.support_codes(inputs))
        if circuit not in answers:
            try:
                answers[circuit] = satisfiable(circuit, _LIMITS_IF_EASY if only_if_easy else limits)
            except LimitExceeded as exceeded:
                if not only_if_easy:
                    problem = "goes by which rows can hold at all, and that is too hard to tell here"
                    raise LimitExceeded(exceeded.args[0], problem, "Apply it to simpler rows") from None
                answers[circuit] = np.ones(circuit.outputs, bool)
        holds[of_sample] = answers[circuit]
    return holds


def drop_impossible_rows(relation: str, database: Database) -> None:
    """Replace the table of a finished relation with one that lacks the rows that hold in no world."""
    table = database.simplify(relation)
    order = table.rows[:, 0].argsort(kind="stable")
    kept = np.empty(table.size, bool)
    kept[order] = possible(database, table.rows[order, 0], table.nodes[order])
    if not kept.all():
        smaller = database.new_table(relation)
        smaller.add(table.rows[kept])
        smaller.nodes[:] = table.nodes[kept]
        smaller.end_round()


def _restricted_to_support(circuit: Circuit, support_codes: Sequence[int]) -> Circuit:
    """Rewrite a circuit so that only the worlds of positive weight can satisfy it.

    An input of probability 0 becomes ZERO. In a group where exactly one member must hold, the last member becomes "none
    of the others".
    """
    if all(code == UNCONSTRAINED for code in support_codes):
        return circuit
    wiring, builder = circuit.wiring, CircuitBuilder.over(circuit)
    leaves, groups = np.arange(wiring.first_gate), defaultdict(list)
    for node, (group, code) in enumerate(zip(wiring.groups.tolist(), support_codes, strict=True), FIRST_INPUT):
        if code == IMPOSSIBLE:
            leaves[node] = ZERO
        elif code != UNCONSTRAINED:
            groups[node if group == UNGROUPED else group, code].append(node)
    # Only a `not` can make a node hold because a group has no member, so without one the groups can stay as they are.
    for (_, size), members in groups.items() if NOT in wiring.kinds else ():
        if len(members) == size:
            leaves[members[-1]] = builder.negate(builder.any_of(members[:-1]))
    return builder.finish(builder.copy_gates(circuit, leaves)[wiring.outputs])
