"""Compile a circuit into one whose plain sums and products give exact probabilities.

**The problem.** In a ground circuit, the terms of an `or` may hold together and the factors of an `and` may share an
input, so their probabilities can be neither added nor multiplied. Finding the true probability is *weighted model
counting*, which is #P-hard.

**The algorithm** is *knowledge compilation* to an ordered decision diagram (`diagram.py`), whose branches exclude each
other and share no input with the test above them. With independent inputs a, b and c,

    (a and b) or (a and c)      becomes      p(c) * p(a) + (1 - p(c)) * p(b) * p(a)

A diagram's size depends hugely on the order of its inputs and on how it is built. So there are two stages:

1. One quick pass, bottom-up, with the inputs in the order that the gates read them. It costs a few steps for each term,
   and settles sums, counts and all small circuits. It skips the gates that turn out costly.
2. For the outputs that are left, a race between several attempts. Each has an order (that of stage 1 or the one from
   `narrow_order.py`, either of them perhaps reversed) and a method (`top_down.py`, or `bottom_up.py` after
   `elimination.py`). The attempt that forecasts the least cost takes the next turn, until one finishes or the budget is
   spent.

**Layout.** A diagram is an int32 array with a row for each decision. `weights.py` turns it back into an ordinary
`Circuit` over the same inputs, in which `or` may be read as +, `and` as * and `not` as 1 - p. So the kernels of the
other semirings evaluate it, and give its gradient.

The compiler sees only the circuit, and counts its work, so its result depends on nothing but its arguments.
"""

from __future__ import annotations

import heapq
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder, with_outputs
from compgen_scl.engine.circuit.circuit import ZERO, Circuit
from compgen_scl.engine.circuit.exact.bottom_up import UNKNOWN, bottom_up, easy_outputs
from compgen_scl.engine.circuit.exact.budget import Budget, OverBudget
from compgen_scl.engine.circuit.exact.diagram import Diagram
from compgen_scl.engine.circuit.exact.order import Order
from compgen_scl.engine.circuit.exact.weights import add_probabilities
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.limits import LimitExceeded, Limits

_QUICK_STEPS = 10_000


class Compilation(NamedTuple):
    circuit: Circuit
    """It has the inputs and outputs of the original. An output that could not be compiled is ZERO."""
    is_exact: Array
    """(outputs,) of bool."""


def to_sum_product(circuit: Circuit, limits: Limits) -> Circuit:
    """Compile every output, or raise `LimitExceeded`."""
    budget = Budget(limits.compilation, limits.circuit)
    compiled, is_exact = compile_within(circuit, budget)
    if not is_exact.all():
        raise _too_large(budget, "exact inference is too large", "Use `auto`, which then samples")
    return compiled


def to_diagram(circuit: Circuit, limits: Limits) -> tuple[Order, Diagram, Array]:
    """Give an order, a decision diagram in that order, and its root for each output. Or raise `LimitExceeded`."""
    budget, order = Budget(limits.compilation, limits.circuit), Order.as_read(circuit)
    diagram, roots = easy_outputs(order, _QUICK_STEPS, budget.terms)
    if UNKNOWN not in roots:
        return order, diagram, roots
    with suppress(OverBudget):
        if winner := _race(circuit, budget):
            return winner
    raise _too_large(budget, "the search for the likeliest world is too large", "Ask for probabilities instead")


def _too_large(budget: Budget, problem: str, advice: str) -> LimitExceeded:
    return LimitExceeded("circuit" if budget.lacked_room else "compilation", problem, advice)


def compile_within(circuit: Circuit, budget: Budget, quick_steps: int = _QUICK_STEPS) -> Compilation:
    """Compile as many outputs as the budget allows. The quick pass has `quick_steps` on top of the budget."""
    builder, order = CircuitBuilder.over(circuit), Order.as_read(circuit)
    diagram, roots = easy_outputs(order, quick_steps, budget.terms)
    is_exact = roots != UNKNOWN
    outputs = add_probabilities(builder, order, diagram, np.maximum(roots, ZERO))
    if budget.steps and not is_exact.all():
        with suppress(OverBudget):
            if winner := _race(with_outputs(circuit, circuit.wiring.outputs[~is_exact]), budget):
                every_output = outputs.copy()
                every_output[~is_exact] = add_probabilities(builder, *winner)
                if budget.has_room_for((compiled := builder.finish(every_output)).term_count):
                    return Compilation(compiled, np.ones_like(is_exact))
    compiled = builder.finish(outputs)
    if not budget.has_room_for(compiled.term_count):
        return Compilation(with_outputs(circuit, [ZERO] * circuit.outputs), np.zeros_like(is_exact))
    return Compilation(compiled, is_exact)


def _race(circuit: Circuit, budget: Budget) -> tuple[Order, Diagram, Array] | None:
    """The order, diagram and roots of the first attempt to finish."""
    from compgen_scl.engine.circuit.exact.narrow_order import narrow_order
    from compgen_scl.engine.circuit.exact.top_down import top_down

    orders = [narrow_order(circuit, budget)]
    if not circuit.is_cyclic or not orders[0].is_supported:
        orders.append(Order.as_read(circuit))
    orders = [variant for order in orders if order.is_supported for variant in (order, order.reversed())]
    entrants = [(order, method(order, budget)) for method in (top_down, bottom_up) for order in orders]
    queue = [(0.0, number) for number in range(len(entrants))]
    while queue:
        _, number = heapq.heappop(queue)
        order, attempt = entrants[number]
        try:
            heapq.heappush(queue, (next(attempt), number))
        except StopIteration as finished:
            if finished.value:
                diagram, roots = finished.value
                return order, diagram, roots
    return None
