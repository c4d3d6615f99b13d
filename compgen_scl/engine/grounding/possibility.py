"""Find the rows that hold in no world, for the steps that go by a row's presence and not by its tag.

Grounding derives a row from any facts that could each hold, such as two members of one exclusive group, or a fact and
its negation. Its tag then comes to 0, which is harmless, except under `count!` and the like.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, UNGROUPED, ZERO, Circuit
from compgen_scl.engine.circuit.satisfiability import satisfiable
from compgen_scl.engine.grounding.database import Database
from compgen_scl.engine.grounding.extremes import IMPOSSIBLE, OPEN
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import LimitExceeded, Limits

_LITTLE_WORK = Limits(circuit=100_000, compilation=500_000)


def possible(database: Database, samples: Array, nodes: Array, if_easy: bool = False) -> Array:
    """For each node, whether it holds in some world of its sample. The samples are sorted.

    With `if_easy`, where that takes much work to tell, all of the sample's nodes are taken to be possible.
    """
    holds, semantics, limits = nodes != ZERO, database.schedule.semantics, database.schedule.program.limits
    [doubtful] = (nodes > ONE).nonzero()
    if not semantics.has_worlds or not len(doubtful):
        return holds
    prune, answers = database.circuit.pruner(), dict[Circuit, Array]()
    for own in np.split(doubtful, np.diff(samples[doubtful]).nonzero()[0] + 1):
        circuit, inputs = prune(nodes[own])
        if semantics.heeds_extremes:
            circuit = _without_weightless_worlds(circuit, database.extremes_of(inputs))
        if circuit not in answers:
            try:
                answers[circuit] = satisfiable(circuit, _LITTLE_WORK if if_easy else limits)
            except LimitExceeded as exceeded:
                if not if_easy:
                    problem = "goes by which rows can hold at all, and that is too hard to tell here"
                    raise LimitExceeded(exceeded.args[0], problem, "Apply it to simpler rows") from None
                answers[circuit] = np.ones(circuit.outputs, bool)
        holds[own] = answers[circuit]
    return holds


def drop_impossible_rows(relation: str, database: Database) -> None:
    """Replace the table of a complete relation."""
    table = database.simplify(relation)
    order = table.rows[:, 0].argsort(kind="stable")
    kept = np.empty(table.size, bool)
    kept[order] = possible(database, table.rows[order, 0], table.nodes[order])
    if not kept.all():
        smaller = database.new_table(relation)
        smaller.add(table.rows[kept])
        smaller.nodes[:] = table.nodes[kept]
        smaller.advance()


def _without_weightless_worlds(circuit: Circuit, extremes: Sequence[int]) -> Circuit:
    """An input of probability 0 never holds. Where a group must have a member, its last one holds if no other does."""
    if all(extreme == OPEN for extreme in extremes):
        return circuit
    wiring, builder = circuit.wiring, CircuitBuilder.over(circuit)
    leaves, groups = np.arange(wiring.first_gate), defaultdict(list)
    for node, (group, extreme) in enumerate(zip(wiring.groups.tolist(), extremes, strict=True), FIRST_INPUT):
        if extreme == IMPOSSIBLE:
            leaves[node] = ZERO
        elif extreme != OPEN:
            groups[node if group == UNGROUPED else group, extreme].append(node)
    # Without a `not`, a world in which a group has no member derives nothing that the others do not.
    for (_, size), members in groups.items() if NOT in wiring.kinds else ():
        if len(members) == size:
            leaves[members[-1]] = builder.negate(builder.any_of(members[:-1]))
    return builder.finish(builder.copy_gates(circuit, leaves)[wiring.outputs])
