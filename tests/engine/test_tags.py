"""Arithmetic in tags, the instances of a tagged rule, and exclusive heads with odds."""

import pytest
import torch

from compgen_scl.engine import Module
from tests.engine.running import context_for, refusal, rows, tags

approx = pytest.approx
WORLDS = ["exact", "topkproofs"]


@pytest.mark.parametrize(
    "program",
    [
        "rel 1/4::q(1)",
        "rel q = {1/4::1}",
        "rel q = {1 - 3/4::1; 0::2}",
        "rel (1/8 + 1/8)::q(x) = x == 1",
        "const N = 4\nrel 1/N::q(1)",
        "const N: u8 = 4\nrel q = {1/N::1}",
        "const P = 1/4\nrel P::q(1)",
        "const P: f32 = 1/2\nrel P * P::q(1)",
        "rel p = {1, 2, 3, 4}\nrel 1/n::q(1) = n := count(x: p(x))",
        "rel p(0.5, 2)\nrel w/n::q(1) = p(w, n)",
        "type p(u8)\nrel p(250)\nrel n/1000::q(1) = p(n)",
        "rel p(3)\nrel (n + 1 - 5) / -4::q(1) = p(n)",
        "rel p(3)\nrel (if n / 2 == 1 then 1/4 else 1)::q(1) = p(n)",
        "rel p(4)\nrel $min(1, 1/n)::q(1) = p(n)",
        "rel p(2)\nrel $pow(1/2, n)::q(1) = p(n)",
        "rel p(4)\nrel (1/n) as f32::q(1) = p(n)",
        "rel p::q(1) = p == 1/4",
        "rel chance(3/4)\nrel 1 - p::q(1) = chance(p)",
        "rel chance(1/4)\nrel chance(1/8)\nrel p::q(1) = p := max(c: chance(c))",
        "rel {1/4::q(x); 3/4::r(x)} = x == 1",
    ],
)
def test_arithmetic_in_a_tag_keeps_its_fraction(program):
    assert tags(program, "exact") == {(1,): approx(0.25)}


def test_a_rounded_quotient_reaches_a_tag_only_through_a_cast():
    program = "type size(i32)\nrel size(4)\nrel share(1 / n) = size(n)\nrel {}::q() = share(p)"
    assert refusal(program.format("1 - p"), "exact").startswith("<program>:3:13: this division of integers is rounded")
    assert tags(program.format("1 - (p as f64)"), "exact") == {(): 1}


def test_a_tag_leaves_the_types_of_its_variables_alone():
    assert rows("rel p = {7}\nrel n / 2::q(n / 2) = p(n)", provenance="tropical") == [(3.5, (3,))]


def test_rounding_does_not_take_a_computed_tag_out_of_range():
    program = "rel p(0.6, 0.4)\nrel a + b::q(1) = p(a, b)\nrel 1 - a - b::q(2) = p(a, b)"
    assert tags(program, "exact") == {(1,): 1}


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("rel 1/0::q()", "divides by zero"),
        ('rel p("0.5")\nrel t::q() = p(t)', "in a tag, expected a number"),
        ("const HALF = 1/2\ntype p(i32)\nrel p(HALF)", "expected i32, found a float"),
        ("rel {0.7::a(1); b(1)}", "the head `b` has no probability"),
        ("rel {0.7::a(1); 0.7::b(1)}", "add up to 1.4"),
        ("rel c(0.7)\nrel {p::a(); p::b()} = c(p)", "add up to 1.4"),
        ("rel 0.5::{0.7::a(1); 0.3::b(1)}", "this rule has a tag, and so have its heads"),
    ],
)
def test_a_tag_that_means_nothing_is_refused(program, words):
    assert words in refusal(program, "topkproofs")


@pytest.mark.parametrize("provenance", WORLDS)
@pytest.mark.parametrize(
    ("body", "instances"),
    [
        ("a(x) and (x > 0 or x < 5)", 1),
        ("a(x) or b(x)", 1),
        ("a(x) or e(x, x + 1)", 1),
        ("a(x) and not (x < 0 and x > 5)", 1),
        ("a(x) and (x < 0 implies b(x))", 1),
        ("e(x, _) and (a(x) or b(x))", 2),
        ("e(x, y) and (y > 0 or y > 2)", 2),
        ("a(x) or e(x, y)", 3),
    ],
)
def test_a_tagged_rule_is_one_fact_for_each_instance_in_any_of_its_branches(body, instances, provenance):
    program = f"rel a(1)\nrel b(1)\nrel e = {{(1, 2), (1, 3)}}\nrel 0.5::q(x) = {body}"
    assert tags(program, provenance) == {(1,): approx(1 - 0.5**instances)}


def test_a_variable_that_only_demand_binds_tells_instances_apart():
    program = "type f(bound i32)\nrel a()\nrel 0.5::f(x) = a() or 1 > 0\nrel q() = f(1) and f(2)"
    assert tags(program, "exact") == {(): 0.25}


def test_branches_find_the_same_instance_among_mere_names():
    program = "type a(String), b(String)\nrel 0.5::q() = a(x) or b(x)"
    module = Module(program=program, provenance="exact", non_probabilistic=["a", "b"], output_mappings={"q": ()})
    assert module(a=[["ann"], ["ann"]], b=[["ann"], ["bo"]]).tolist() == [0.5, 0.75]


@pytest.mark.parametrize("body", ["", "= c(1)"])
def test_the_heads_of_a_tagged_rule_hold_together(body):
    assert tags(f"rel c(1)\nrel 0.5::{{a(), b()}} {body}\nrel q() = a() and b()", "exact") == {(): 0.5}


@pytest.mark.parametrize(("provenance", "error"), [("auto", 1e-9), ("exact", 1e-9), ("sampledworlds", 0.04)])
def test_heads_with_odds_are_one_choice_for_each_instance(provenance, error):
    torch.manual_seed(0)
    program = """
        rel sown = {0.5::(1, "north"), (2, "north"), (2, "south")}
        rel {0.6::grows(x); 0.3::rots(x)} = sown(x, side) and (x > 0 or x < 9)
        rel q("grows", x) = grows(x)
        rel q("either", x) = grows(x) or rots(x)
        rel q("both", x) = grows(x) and rots(x)
    """
    expected = {("grows", 1): 0.3, ("either", 1): 0.45}
    expected |= {("grows", 2): 1 - 0.4**2, ("either", 2): 1 - 0.1**2, ("both", 2): 2 * 0.6 * 0.3}
    assert tags(program, provenance) == approx(expected, abs=error)


def test_odds_may_come_from_the_body_and_drive_a_recursion():
    program = """
        rel stays = {("sun", "rain", 0.75), ("rain", "sun", 0.5)}
        rel day(0, "sun")
        rel {p::day(t + 1, same); 1 - p::day(t + 1, other)} = day(t, same) and stays(same, other, p) and t < 2
        rel q(w) = day(2, w)
    """
    assert tags(program, "exact") == approx({("sun",): 0.75**2 + 0.25 * 0.5, ("rain",): 0.75 * 0.25 + 0.25 * 0.5})


def test_heads_with_odds_pass_gradients_to_their_body_and_can_be_explained():
    program = "type c(i32)\nrel {0.7::a(x); 0.3::b(x)} = c(x)\nrel q() = a(0) and b(1)"
    module = Module(program=program, provenance="exact", input_mappings={"c": range(2)}, output_mappings={"q": ()})
    inputs = torch.tensor([[0.5, 0.2], [1.0, 1.0]], requires_grad=True)
    module(c=inputs).sum().backward()
    assert inputs.grad.tolist() == [approx([0.21 * 0.2, 0.21 * 0.5]), approx([0.21, 0.21])]
    context = context_for(program + "\nrel c = {0, 1}", "exact")
    assert [step.tag for step in context.why("q()").premises] == approx([0.7, 0.3])
