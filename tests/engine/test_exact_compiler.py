"""Each of the exact compiler's methods, under any order, against the listing of possible worlds."""

import random
from functools import partial

import numpy as np
import pytest
import torch

from compgen_scl.engine import Limits
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, UNGROUPED
from compgen_scl.engine.circuit.exact import bottom_up as bottom_up_module
from compgen_scl.engine.circuit.exact.bottom_up import bottom_up
from compgen_scl.engine.circuit.exact.budget import Budget
from compgen_scl.engine.circuit.exact.compiler import compile_within, to_sum_product
from compgen_scl.engine.circuit.exact.elimination import without_linear_cycles
from compgen_scl.engine.circuit.exact.narrow_order import narrow_order
from compgen_scl.engine.circuit.exact.order import Order
from compgen_scl.engine.circuit.exact.top_down import top_down
from compgen_scl.engine.circuit.exact.weights import add_probabilities
from compgen_scl.engine.provenance.exact import Exact
from compgen_scl.engine.values.limits import LimitExceeded
from tests.engine import reference
from tests.engine.circuits import assert_same, random_circuit, random_tags, run

ample = partial(Budget, 10**9, 10**6)


def random_graph(rng):
    """Linear recursions over uncertain edges, each of which reads the last one or its negation."""
    builder, inputs = CircuitBuilder(), rng.randint(3, 8)
    builder.inputs(inputs, np.array(rng.choices([UNGROUPED, FIRST_INPUT, FIRST_INPUT + 1], k=inputs)))
    edges = list(range(FIRST_INPUT, builder.nodes))
    for _ in range(rng.randint(1, 2)):
        places = [builder.gate() for _ in range(rng.randint(2, 5))]
        builder.add(places[0], rng.choice(edges))
        for _ in range(rng.randint(3, 10)):
            builder.add(rng.choice(places), rng.choice(places), rng.choice([*edges, *edges, ONE]))
        goal = builder.sum_of((place, rng.choice([*edges, ONE])) for place in rng.sample(places, 2))
        edges += [goal, builder.negate(rng.choice(places))]
    return builder.finish([goal, *rng.choices(places + edges, k=rng.randint(0, 2))])


def grid(side):
    """Whether two opposite corners are joined."""
    builder, cells = CircuitBuilder(), side * side
    edges = [(a, a + 1) for a in range(cells) if (a + 1) % side] + [(a, a + side) for a in range(cells - side)]
    first, reached = builder.inputs(len(edges)), [ONE, *(builder.gate() for _ in range(cells - 1))]
    for edge, ends in enumerate(random.Random(0).sample(edges, len(edges)), first):
        for a, b in (ends, ends[::-1]):
            if b:
                builder.add(reached[b], reached[a], edge)
    return builder.finish([reached[-1], first])


def finished(attempt):
    try:
        while True:
            next(attempt)
    except StopIteration as stop:
        return stop.value


def sums_and_products(circuit, tags):
    return run(CpuBackend, Exact(), [circuit], tags[None], rewrites=False)[0]


def check(circuit, order, diagram_and_roots, rng):
    builder = CircuitBuilder.over(circuit)
    compiled = builder.finish(add_probabilities(builder, order, *diagram_and_roots))
    tags = torch.tensor(random_tags(rng, circuit, ties=rng.random() < 0.3), dtype=torch.float64, requires_grad=True)
    assert_same(sums_and_products(compiled, tags), reference.exact(circuit, tags), tags)


@pytest.mark.slow
@pytest.mark.parametrize("make", [partial(random_circuit, most_inputs=8), random_graph], ids=["any", "linear"])
@pytest.mark.parametrize("method", [top_down, bottom_up])
def test_a_method_gives_the_worlds_probabilities_under_any_order(method, make, monkeypatch):
    monkeypatch.setattr(bottom_up_module, "_FIRST_ROOM", 2)  # So that garbage is collected in mid-gate.
    checked = spread = cyclic = 0
    for rng in map(random.Random, range(100)):
        circuit = make(rng)
        order = Order(circuit, FIRST_INPUT + np.array(rng.sample(range(circuit.inputs), circuit.inputs)))
        if result := finished(method(order, ample())):
            check(circuit, order, result, rng)
            checked, spread, cyclic = checked + 1, spread + order.spreads_groups, cyclic + circuit.is_cyclic
    assert checked == 100 or method is top_down
    assert min(spread, cyclic) > 2


def test_elimination_leaves_no_linear_cycle():
    circuits = [random_graph(random.Random(seed)) for seed in range(30)]
    assert sum(circuit.is_cyclic for circuit in circuits) > 10
    assert not any(without_linear_cycles(Order.as_read(circuit), ample()).is_cyclic for circuit in circuits)


@pytest.mark.slow
def test_the_race_wins_the_outputs_that_the_quick_pass_leaves():
    circuit = grid(3)
    tags = torch.linspace(0.1, 0.9, circuit.inputs, dtype=torch.float64)
    quick, whole = (compile_within(circuit, Budget(steps, 10**6), quick_steps=0) for steps in (0, 10**9))
    assert (quick.is_exact.tolist(), whole.is_exact.tolist()) == ([False, True], [True, True])
    truth = reference.exact(circuit, tags)
    for compiled, is_exact in (quick, whole):
        torch.testing.assert_close(sums_and_products(compiled, tags), truth * torch.tensor(is_exact))


def test_a_grid_is_swept_whatever_the_order_of_its_edges():
    circuit = grid(6)
    order = narrow_order(circuit, ample())
    diagram, _ = finished(top_down(order, ample()))
    assert diagram.used[0] < 10_000
    # The reliability of the 6 by 6 grid at one half, by the two methods.
    halves, results = torch.full((circuit.inputs,), 0.5, dtype=torch.float64), []
    for method in (top_down, bottom_up):
        builder = CircuitBuilder.over(circuit)
        compiled = builder.finish(add_probabilities(builder, order, *finished(method(order, ample()))))
        results.append(sums_and_products(compiled, halves))
    torch.testing.assert_close(*results)


def test_a_running_sum_is_no_larger_for_being_compiled():
    builder = CircuitBuilder()
    builder.inputs(60, FIRST_INPUT + np.arange(60) // 10 * 10)
    totals = {0: ONE}
    for place in range(6):
        terms = {}
        for total, node in totals.items():
            for digit in range(10):
                terms.setdefault(total + digit, []).append((node, FIRST_INPUT + 10 * place + digit))
        totals = {total: builder.sum_of(own) for total, own in terms.items()}
    circuit = builder.finish(list(totals.values()))
    compiled, is_exact = compile_within(circuit, Budget(0, 10**6))
    assert is_exact.all()
    assert compiled.term_count <= circuit.term_count


@pytest.mark.parametrize(("limit", "value"), [("compilation", 10_000), ("circuit", 500)])
def test_a_refusal_names_the_limit_that_was_reached(limit, value):
    with pytest.raises(LimitExceeded) as refusal:
        to_sum_product(grid(6), Limits(**{limit: value}))
    assert refusal.value.args[0] == limit
