"""A sample's circuit, values and gradients are its own, whatever its batch holds and whatever was asked before."""

import itertools
import random
import threading
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from compgen_scl.engine import Limits, Module, ScallopError, foreign_function
from compgen_scl.engine.grounding.grounder import Grounder
from compgen_scl.engine.grounding.worker import Worker
from tests.engine.running import DIFFERENTIABLE
from tests.engine.worlds import INPUTS, random_program

pytestmark = pytest.mark.filterwarnings("ignore::compgen_scl.engine.ScallopWarning")

PROVENANCES = [name for name in DIFFERENTIABLE if name != "diffsamplekproofs"]
EXTRA_RULES = [
    "rel x0(a) = e(a, b) and e(b, c) and e(c, d) and n(d)",
    "rel x1(a) = n(a) or x1(b) and e(b, c) and e(c, a) and n(a) and not e(a, a)",
    "rel x2(a, b) = e(a, b) or x2(a, c) and x2(c, b) and n(c)",
    "rel 0.5::x3(a) = e(a, b) and (n(b) or b > 0)",
    "rel {0.6::x4(a); 0.3::x4(b)} = e(a, b) and n(a)",
    "rel x5(c) = c := count!(a: n(a) and not e(a, _))",
    "rel x6(a, s) = s := sum(v: e(a, b) and v == $pow(20000000 as i64, (b % 3) as u32) * 30)",
    "rel x7(a) = b := top<2>(v: n(v)) and e(a, b) and e(c, a)",
    "rel x8(c) = n(a) and c := count(b: e(a, b))",
    "rel k = {0.5::0, 1, 2}\nrel x9(a) = k(a) and k(b) and e(b, c) and n(c)",
]


def grounded(module, inputs, groups=None):
    loaded = module._compiled()
    return loaded.session.ground(partial(loaded.read, inputs, groups), loaded.outputs)


def random_sample(rng):
    """For each input, its tagged facts and its groups. A relation may be empty, certain, or partly either."""
    sample, values = {}, range(rng.choice([2, 3, 4]))
    for name, arity in INPUTS.items():
        rows = list(itertools.product(values, repeat=arity))
        rows = rng.sample(rows, min(len(rows), rng.choice([0, 1, 3, 3, 8])))
        chances = rng.choice([[None], [0.3], [0.1, 0.2, 0.3], [None, 0.0, 0.25, 0.5]])
        facts = [(rng.choice(chances), row) for row in rows]
        pair = [place for place, (chance, _) in enumerate(facts) if chance is not None][:2]
        sample[name] = facts, [pair] * (len(pair) == 2 and rng.random() < 0.5)
    return sample


def arguments_for(samples):
    def tagged(facts):
        leaf = partial(torch.tensor, dtype=torch.float64, requires_grad=True)
        return [(None if chance is None else leaf(chance), row) for chance, row in facts]

    inputs = {name: [tagged(sample[name][0]) for sample in samples] for name in INPUTS}
    return inputs, {name: [sample[name][1] for sample in samples] for name in INPUTS}


def outcome(module, samples, position):
    """One sample's circuit, the values of its rows, and the gradient of their weighted sum."""
    inputs, groups = arguments_for(samples)
    results = module(disjunctions=groups, **inputs)
    values = {
        (name, *row): v for name, (rows, all) in results.items() for row, v in zip(rows, all[position], strict=True)
    }
    total = sum(value * random.Random(repr(fact)).random() for fact, value in values.items())
    if isinstance(total, torch.Tensor) and total.requires_grad:
        total.backward()
    tags = [tag for name in INPUTS for tag, _ in inputs[name][position] if tag is not None]
    _, groundings = grounded(module, inputs, groups)
    return (
        groundings[position].circuit,
        {fact: value.item() for fact, value in values.items() if value > 1e-6},
        [0 if tag.grad is None else tag.grad.item() for tag in tags],
    )


@pytest.mark.slow
@settings(max_examples=50)
@given(seed=st.integers(0, 2**32), provenance=st.sampled_from(PROVENANCES))
def test_a_sample_gets_from_a_used_module_in_any_batch_what_it_gets_alone_from_a_new_one(seed, provenance):
    rng = random.Random(seed)
    text, _, derived = random_program(rng)
    extra = rng.sample(range(len(EXTRA_RULES)), 3)
    text = "\n".join([text, *(EXTRA_RULES[number] for number in extra)])
    outputs = dict.fromkeys([*derived, *(f"x{number}" for number in extra)])
    new = partial(Module, program=text, provenance=provenance, k=2, output_mappings=outputs)
    samples = [random_sample(rng) for _ in range(7)]

    with pytest.MonkeyPatch.context() as patch:
        # Small samples then choose among plans, and span several chunks, as large ones do.
        for module in ("plan.planner", "grounding.rules"):
            patch.setattr(f"compgen_scl.engine.{module}.CHEAP_PLAN_ROWS", 4)
        patch.setattr("compgen_scl.engine.plan.planner._WORTH_REORDERING", 1)
        patch.setattr("compgen_scl.engine.grounding.hashing.CHUNK", 5)
        used = new(limits=Limits(cache=rng.choice([1, 10**6])))
        outcome(used, samples[5:], 0)
        for position in rng.sample(range(6), 2):
            circuit, values, gradients = outcome(used, samples[:6], position)
            alone = outcome(new(), [samples[position]], 0)
            assert circuit is alone[0]
            assert (values, gradients) == (pytest.approx(alone[1], abs=1e-6), pytest.approx(alone[2], abs=1e-6))


@pytest.fixture
def shares(monkeypatch):
    """Make any work worth three threads. Give the worker and the number of samples of each database."""
    monkeypatch.setattr("compgen_scl.engine.grounding.worker._INSTANCES_WORTH_A_PIPELINE", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    found, database = [], Worker.database
    monkeypatch.setattr(Worker, "database", lambda *given: found.append((given[0], len(given[1]))) or database(*given))
    return found


def graphs(rng, count=12):
    edges = list(itertools.product(range(6), repeat=2))
    return [[(rng.random(), edge) for edge in rng.sample(edges, 9)] for _ in range(count)]


def test_threads_that_share_a_batch_ground_each_sample_as_it_would_be_alone(shares):
    program = """
        type e(i32, i32)
        rel path(a, b) = e(a, b) or path(a, c) and e(c, b) and a + b != c
        rel q($format("{}-{}", a * 7, b)) = path(a, b) and not e(b, a)
    """
    new, rng = partial(Module, program=program, provenance="difftopkproofs", output_relation="q"), random.Random(0)
    module = new()
    module(e=graphs(rng))
    for _ in range(3):
        shares.clear()
        _, together = grounded(module, {"e": (batch := graphs(rng))})
        assert [size for _, size in shares] == [4, 4, 4] and len(dict(shares)) == 3
        for graph, grounding in zip(batch, together, strict=True):
            _, [alone] = grounded(new(), {"e": [graph]})
            assert grounding.circuit is alone.circuit and grounding.rows[0].decoded == alone.rows[0].decoded


def test_an_error_in_any_threads_share_is_raised(shares):
    program = "type e(i32, i32)\nrel q(a * b) = e(a, b)"
    module, rng = Module(program=program, output_relation="q"), random.Random(0)
    module(e=graphs(rng))
    for place in range(3):
        batch = graphs(rng)
        batch[place].append((0.5, (2**20, 2**20)))
        with pytest.raises(ScallopError, match="i32"):
            module(e=batch)


def test_the_users_code_is_called_only_on_the_callers_thread(shares):
    callers = set()

    @foreign_function
    def noted(x: int) -> int:
        callers.add(threading.get_ident())
        return x

    program = "type e(i32, i32)\nrel q($noted(a)) = e(a, _)"
    module, rng = Module(program=program, output_relation="q", foreign_functions=[noted]), random.Random(0)
    for _ in range(3):
        module(e=graphs(rng))
    assert callers == {threading.get_ident()} and [size for _, size in shares] == [12] * 3


def test_a_large_graph_in_the_batch_does_not_move_the_cuts_of_a_small_one():
    program = "type e(i32, i32), goal(i32)\nrel q(a) = e(a, b) and e(b, c) and e(c, d) and e(d, f) and goal(f)"
    new = partial(Module, program=program, provenance="difftopkproofs", output_mappings={"q": range(3)})
    small = [(0.1 + 0.1 * (a * 5 + b * 3) % 0.8, (a, b)) for a in range(3) for b in range(3)]
    large = [(0.5, (a, b)) for a in range(25) for b in range(25)]
    together = new()(e=[small, large], goal=[[(1.0, (0,))]] * 2)
    for values, graph in zip(together, (small, large), strict=True):
        assert values.equal(new()(e=[graph], goal=[[(1.0, (0,))]])[0])


@pytest.mark.parametrize("provenance", ["auto", "exact", "difftopkproofs"])
def test_a_batch_that_reads_tags_is_divided_like_any_other(provenance):
    program = "type a(i32)\nrel best(x) = x := top<2>(y: a(y))\nrel q(x + y) = best(x) and a(y)"
    new = partial(Module, program=program, provenance=provenance, output_mappings={"q": range(9)})
    torch.manual_seed(0)
    batch = [[(chance, (value,)) for value, chance in enumerate(row)] for row in torch.rand(6, 5).tolist()]
    assert new(limits=Limits(tuples=12))(a=batch).equal(new()(a=batch))


def test_a_huge_amount_in_the_batch_does_not_change_how_others_are_added_up():
    program = "type a(i64)\nrel q(s) = s := sum(x: a(x))"
    new = partial(Module, program=program, provenance="diffaddmultprob", output_relation="q")
    small, huge = [(0.5, (amount,)) for amount in (1, 2, 3, 4)], [(0.5, (2**60,))]

    def circuit(*batch):
        module = new()
        return grounded(module, {"a": batch})[1][0].circuit

    assert circuit(small, huge) is circuit(small)


@pytest.mark.parametrize("provenance", ["exact", "difftopkproofs"])
def test_large_samples_that_differ_in_their_order_and_names_are_grounded_once(provenance, monkeypatch):
    program = """
        type told(i32, String, String), asked(String, String)
        rel known(r, a, b) = told(r, a, b)
        rel known((r + s) % 30, a, c) = known(r, a, b) and told(s, b, c)
        rel answer(r) = asked(a, b) and known(r, a, b)
    """
    rng, tags = random.Random(0), torch.rand(4, 30, dtype=torch.float64, generator=torch.manual_seed(0)).softmax(1)
    tags.requires_grad_()

    def answers(shuffles):
        module = Module(None, program, provenance=provenance, non_probabilistic=["asked"], output_relation="answer")
        inputs = {"told": [], "asked": [], "disjunctions": {"told": []}}
        for _ in range(3):
            names, places = list(map(str, rng.sample(range(99), 5))), [(n, r) for n in range(4) for r in range(30)]
            if shuffles:
                rng.shuffle(places)
            inputs["told"].append([(tags[n, r], (r, names[n], names[n + 1])) for n, r in places])
            inputs["asked"].append([(names[0], names[4])])
            inputs["disjunctions"]["told"].append([[places.index((n, r)) for r in range(30)] for n in range(4)])
        values = module(**inputs)[1]
        return values, torch.autograd.grad(values.square().sum(), tags)

    grounded, ground = [], Grounder._ground
    monkeypatch.setattr(
        Grounder, "_ground", lambda self, jobs, *rest: grounded.extend(jobs) or ground(self, jobs, *rest)
    )
    shuffled = answers(shuffles=True)
    assert len(grounded) == 1
    monkeypatch.setattr("compgen_scl.engine.grounding.canonical.FEWEST_FACTS", 10**6)
    torch.testing.assert_close(shuffled, answers(shuffles=False))
