"""Where scallopy 0.2.5 is wrong, the right value."""

import math

import pytest
import torch

from compgen_scl.engine import InputMapping, Module
from tests.engine.running import (
    DIFFERENTIABLE,
    DIGIT_SUM,
    column,
    digit_sum,
    refusal,
    rows,
    tags,
    value_and_gradient,
)

approx = pytest.approx
SIDES = 'rel s = {0.3::"a"; 0.7::"b"}\n'


def test_01_every_equality_constraint_filters():
    assert column("rel p = {1, 2}\nrel q(a) = p(a) and a % 2 == 0") == [2]
    assert rows("rel d = {(1, 1), (1, 2)}\nrel q(a, b) = d(a, b) and a + b == 2") == [(1, 1)]


def test_02_an_argument_may_be_an_expression_over_its_own_atom():
    assert column("rel f = {(2, 4), (3, 5)}\nrel q(w) = f(w, w * 2)") == [2]


def test_03_division_by_zero_drops_the_row():
    assert column("rel p = {(6, 3), (6, 0)}\nrel q(a / b) = p(a, b)") == [2]
    assert column("rel p = {(7, 3), (6, 0)}\nrel q(a % b) = p(a, b)") == [1]
    assert column("rel p = {(0.0, 0.0), (6.0, 0.0)}\nrel q(a / b) = p(a, b)") == [math.inf]


def test_04_overflow_is_an_error_and_below_an_unsigned_zero_there_is_no_row():
    program = "type p(u8)\nrel p(200)\nrel q({}) = p(x)"
    assert column(program.format("x - 201")) == []
    assert all("overflows u8" in refusal(program.format(expression)) for expression in ("x + 100", "x * 2"))


@pytest.mark.parametrize("body", ["w(x) and w(x - 1)", "w(x - 1) and w(x)"])
def test_05_the_order_of_atoms_does_not_matter(body):
    assert column(f"type w(usize)\nrel w = {{0, 1}}\nrel q(x) = {body}") == [1]


def test_06_equal_terms_are_one_entity():
    program = "type T = L(i32) | N(T, T)\nconst X = N(L(1), L(1))\nrel q(t) = case t is N(a, b) and a == b"
    assert len(rows(program)) == 1


def test_07_every_number_casts_to_every_other():
    assert column("rel p(2.9)\nrel q(x as i32) = p(x)") == [2]
    assert column("type p(u8)\nrel p(7)\nrel q(x as u32) = p(x)") == [7]


def test_08_strings_and_characters_are_ordered():
    assert rows("rel q(\"a\" < \"b\", 'b' < 'a')") == [(True, False)]


def test_09_forall_may_conclude_a_constraint():
    assert column("rel p = {1, 2}\nrel q(b) = b := forall(x: p(x) implies x > 0)") == [True]
    assert column("rel p = {1, 2}\nrel q(b) = b := forall(x: p(x) implies x > 1)") == [False]


def test_10_an_unknown_constructor_is_an_error():
    assert "unknown constructor `C`" in refusal("type T = A(i32) | B(i32)\nrel q(n) = case t is C(n)")


def test_11_minus_and_tabs_parse():
    assert column("rel p(3)\nrel\tq(a-1) = p(a)") == [2]


def test_12_syntax_and_stratification_errors_have_a_line():
    assert refusal("rel p(1)\nrel q(x = p(x)").startswith("<program>:2:9:")
    assert refusal("rel p(1)\nrel q(x) = p(x) and not q(x)").startswith("<program>:2:25:")


def test_13_exclusive_facts_count_as_independent_only_on_request():
    program = SIDES + 'rel q() = s("a") or s("b")'
    assert tags(program, "topkproofs") == {(): approx(1)}
    assert tags(program, "topkproofs", wmc_with_disjunctions=False) == {(): approx(0.79)}


def test_14_counting_with_disjunctions_is_right():
    options = {"provenance": "topkproofs", "wmc_with_disjunctions": True}
    assert tags(SIDES, relation="s", **options) == {("a",): approx(0.3), ("b",): approx(0.7)}
    assert tags(SIDES + 'rel q() = s("a") or s("b")', **options) == {(): approx(1)}
    assert tags(SIDES + 'rel q() = s("b") and not s("a")', **options) == {(): approx(0.7)}


def test_15_groups_of_different_relations_are_separate():
    mappings = dict.fromkeys("ab", InputMapping(range(2), disjunctive=True))
    module = Module(
        program=DIGIT_SUM, input_mappings=mappings, output_mappings={"total": range(3)}, wmc_with_disjunctions=True
    )
    assert module(a=torch.tensor([[0.4, 0.6]]), b=torch.tensor([[0.3, 0.7]]))[0].tolist() == approx([0.12, 0.46, 0.42])


def test_16_a_wildcard_under_not_negates_every_match():
    assert tags("rel a = {0.2::1, 0.5::2}\nrel q() = not a(_)", "topkproofs") == {(): approx(0.4)}


def test_17_subsumed_proofs_are_absorbed():
    program = "rel q() = a(0) or a(0) and a(1) or a(2)"
    assert value_and_gradient(program, "difftopkproofs", [0.9, 0.8, 0.4], k=2)[0] == approx(0.94)


def test_18_negation_keeps_distinct_proofs():
    program = "rel two() = a(x) and a(y) and x < y\nrel q() = not two()"
    assert value_and_gradient(program, "difftopkproofs", [0.5, 0.4, 0.3], k=4)[0] == approx(0.65)


def test_19_top_bottom_keeps_proofs_on_a_cycle():
    program = """
        rel e = {0.9::(0, 1), 0.8::(1, 1), 0.3::(0, 2), 0.5::(2, 1)}
        rel q(y) = e(0, y) or q(x) and e(x, y)
    """
    assert tags(program, "topbottomkclauses", k=50)[1,] == approx(0.915)


def test_20_a_tagged_rule_is_one_fact_for_each_instance():
    facts = "rel p = {1, 2}\nrel r = {1, 2}\n"
    assert tags(facts + "rel 0.5::q() = p(x)", "topkproofs") == {(): approx(0.75)}
    assert tags(facts + "rel 0.5::q() = p(x) and r(y)", "topkproofs", k=4) == {(): approx(0.9375)}


def test_21_late_derivations_are_propagated():
    program = """
        rel e = {0.5::(1, 2), 0.5::(2, 3), 0.2::(1, 3), 0.5::(3, 4)}
        rel q(y) = e(1, y) or q(x) and e(x, y)
    """
    assert tags(program, "addmultprob") == {(2,): approx(0.5), (3,): approx(0.45), (4,): approx(0.225)}


def test_22_argmin_treats_ties_alike():
    program = 'rel p = {0.5::("a", 1), 0.5::("b", 2), 0.5::("c", 2)}\nrel q(n) = n := argmin[k](v: p(k, v))'
    assert tags(program, "topkproofs") == {("a",): approx(0.5), ("b",): approx(0.25), ("c",): approx(0.25)}


def test_23_tropical_reads_tags_in_the_text_and_proofs_gives_proofs():
    assert rows("rel q = {4::1, 9::2}", provenance="tropical") == [(4, (1,)), (9, (2,))]
    [(proofs, row)] = rows("rel p = {1, 2}\nrel q() = p(_)", provenance="proofs")
    assert (row, [proof.facts for proof in proofs]) == ((), [(("p", (1,)),), (("p", (2,)),)])


def test_24_is_kept_so_the_clamp_is_straight_through():
    assert value_and_gradient("rel q() = a(_)", "diffaddmultprob", [0.7, 0.6]) == (1, [1, 1])


def test_25_an_input_of_zero_keeps_its_gradient():
    assert value_and_gradient("rel q() = a(0) and a(1)", "diffaddmultprob", [0, 0.6]) == (0, [0.6, 0])


def test_26_sampling_negates():
    assert value_and_gradient("rel q() = a(0) and not a(1)", "diffsamplekproofs", [0.7, 0.6])[0] == approx(0.28)


@pytest.mark.parametrize("provenance", DIFFERENTIABLE)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_27_results_have_the_dtype_of_the_inputs(provenance, dtype):
    inputs = torch.full((2, 3), 0.25, dtype=dtype, requires_grad=True)
    result = digit_sum(provenance)(a=inputs, b=inputs)
    result.sum().backward()
    assert result.dtype == inputs.grad.dtype == dtype
