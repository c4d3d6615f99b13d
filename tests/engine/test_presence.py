"""What goes by a row's presence, and not by its tag, sees only the rows that hold in some world."""

import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.engine import InputMapping, Limits, Module, ScallopError
from tests.engine.running import context_for, refusal, rows, tags
from tests.engine.worlds import marginals, random_program, random_sample

CHOICE = "rel a = {0.5::1; 0.25::2}\nrel both(x, y) = a(x) and a(y) and x <= y\n"


@pytest.mark.parametrize("provenance", ["auto", "exact", "sampledworlds", "topkproofs", "topbottomkclauses"])
@pytest.mark.parametrize(
    ("aggregate", "result"),
    [
        ("count!(x, y: both(x, y))", 2),
        ("count!(x: a(x) and not both(x, x))", 0),
        ("exists!(x, y: both(x, y) and x < y)", False),
        ("forall!(x, y: both(x, y) implies x == y)", True),
        ("max!(d: both(x, y) and d == y - x)", 0),
        ("sum!(s: both(x, y) and s == x + y)", 6),
    ],
)
def test_an_aggregate_without_tags_leaves_out_impossible_rows(aggregate, result, provenance):
    assert tags(f"{CHOICE}rel q(r) = r := {aggregate}", provenance) == {(result,): pytest.approx(1)}


@pytest.mark.parametrize(("facts", "count"), [("0.5::1; 0.5::2", 0), ("0.5::1; 0.4::2", 1), ("1.0::1", 0)])
def test_a_world_of_weight_zero_is_none(facts, count):
    program = f"rel a = {{{facts}}}\nrel none(0) = not a(_)\nrel q = count!(x: none(x))"
    assert tags(program, "exact") == {(count,): 1}


@pytest.mark.parametrize("log_space", [False, True])
def test_the_zeros_and_ones_of_a_batch_count_at_every_step(log_space):
    module = Module(
        program="type a(i32)\nrel q(n + 10 * m) = n := count!(x: a(x)) and m := count!(x: x == 0 and not a(_))",
        provenance="exact",
        input_mappings={"a": InputMapping(range(3), disjunctive=True)},
        output_mappings={"q": range(20)},
        log_space=log_space,
    )
    batch = torch.tensor([[0.2, 0.3, 0.5], [0.2, 0.3, 0.4], [0.0, 0.0, 1.0], [0.0, 0.5, 0.0]])
    for order in ([0, 1, 2, 3], [3, 2, 1, 0]):
        found = module(a=batch[order].log() if log_space else batch[order]).argmax(1).tolist()
        assert found == [[3, 13, 1, 11][sample] for sample in order]


def test_vmap_runs_where_its_slices_agree_on_the_zeros():
    program = "type a(i32)\nrel q(n) = n := count!(x: a(x)) and a(0)"
    module = Module(None, program, provenance="exact", input_mappings={"a": range(2)}, output_mappings={"q": [1, 2]})
    count = torch.vmap(lambda a: module(a=a))
    assert count(torch.tensor([[[0.5, 0.0]], [[0.25, 0.0]]])).tolist() == [[[0.5, 0]], [[0.25, 0]]]
    with pytest.raises(ScallopError, match="differ in which facts can hold"):
        count(torch.tensor([[[0.5, 0.0]], [[0.25, 0.5]]]))


def test_an_impossible_row_names_no_group():
    program = CHOICE + "rel apart(0, x) = both(x, y) and x < y\nrel q(g, n) = n := count(x: apart(g, x))"
    assert tags(program, "topkproofs", wmc_with_disjunctions=False) == {}


def test_a_row_without_a_proof_blocks_no_negation_under_proofs():
    program = CHOICE + "rel q(0) = not both(1, 2)\nrel q(1) = not both(1, 1)"
    assert [row for _, row in rows(program, provenance="proofs")] == [(0,)]


def test_rows_that_are_plainly_possible_need_no_exact_inference():
    program = """
        rel 0.5::wall(i) = i in 0..100
        rel step(i, j) = i in 0..100 and j in 0..100 and ($abs(i - j) == 10 or $abs(i - j) == 1 and i / 10 == j / 10)
        rel reach(j) = j == 0 or reach(i) and step(i, j) and not wall(j)
        rel q(a, b) = a := count!(i: reach(i)) and b := count!(i: wall(i) and not reach(i))
    """
    limits = Limits(compilation=1000)
    assert tags(program, "topkproofs", limits=limits) == {(100, 99): 1}
    hard = program + "rel r = count!(i, j: reach(j) and step(i, j) and not reach(i) and not wall(i))"
    assert "`count` goes by which rows can hold at all" in refusal(hard, "topkproofs", limits=limits)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::compgen_scl.engine.ScallopWarning")
@given(seed=st.integers(0, 2**32))
def test_the_count_is_that_of_the_rows_that_some_world_derives(seed):
    rng = random.Random(seed)
    text, strata, derived = random_program(rng)
    facts, groups = random_sample(rng)
    context, chances = context_for(text, "exact"), {}
    for name, own in facts.items():
        size = sum(map(len, groups[name]))
        group = rng.choice([[0.25] * size, [0.5, 0.5, 0.0][:size]])
        chances[name] = torch.tensor(group + rng.choices([0.0, 0.5, 0.5, 1.0], k=len(own) - size))
        context.add_facts(name, list(zip(chances[name].tolist(), own, strict=True)), groups[name])
    weights = marginals(strata, facts, groups, chances)

    for name in derived:
        variables = ", ".join(f"v{column}" for column in range(len(context.relation_field_names(name))))
        context.add_rule(f'q("{name}", c) = c := count!({variables or "v"}: {name}({variables}) and v == 0)')
    context.run()

    counts = {name: sum(fact[0] == name and bool(weight > 0) for fact, weight in weights.items()) for name in derived}
    assert dict(row for _, row in context.relation("q")) == counts
