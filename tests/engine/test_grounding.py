"""Plans, and what a batch shares."""

from ast import literal_eval
from functools import partial
from operator import ge, gt, le, lt

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from compgen_scl.engine import InputMapping, Limits, Module, ScallopError, foreign_function
from compgen_scl.engine.grounding.worker import Worker
from compgen_scl.engine.values.facts import FactBatch, Sample
from compgen_scl.engine.values.types import BOUNDS, Scalar
from compgen_scl.reasoning.choice import Reasoning
from tests.engine.running import DIGIT_SUM, column, context_for, digit_sum, refusal, rows, tags

approx = pytest.approx
A, B = torch.tensor([[0.1, 0.2, 0.7]] * 2), torch.tensor([[0.5, 0.3, 0.2]] * 2)


@pytest.fixture
def batches(monkeypatch):
    """The number of samples in each database that is grounded."""
    sizes, database = [], Worker.database
    monkeypatch.setattr(Worker, "database", lambda *given: sizes.append(len(given[1])) or database(*given))
    return sizes


def test_a_long_rule_is_grounded_as_a_chain_of_short_ones():
    total, body = " + ".join(f"d{i}" for i in range(10)), " and ".join(f"seen({i}, d{i})" for i in range(10))
    module = Module(
        program=f"type seen(i32, i32)\nrel total({total}) = {body}",
        provenance="exact",
        input_mappings={"seen": InputMapping({0: range(10), 1: range(10)}, disjunctive_dim=1)},
        output_mappings={"total": range(91)},
    )
    values = module(seen=torch.full((1, 10, 10), 0.1, dtype=torch.float64))[0]
    assert (values.sum().item(), values[1].item()) == approx((1, 10 * 0.1**10))


def test_a_projected_rule_still_counts_every_derivation():
    program = "rel a = {0.1::1, 0.2::2}\nrel b = {0.3::1, 0.4::2}\nrel q() = a(x) and b(y) and a(z) and i in 0..2"
    assert tags(program, "addmultprob") == {(): approx(0.3 * 0.7 * 0.3 * 2)}


@pytest.mark.parametrize("limits", [Limits(tuples=100), Limits(circuit=200)])
def test_rows_that_a_later_condition_drops_count_against_no_limit(limits):
    program = """
        rel 0.5::member(i, 0) = i in 0..20
        rel 0.5::meeting(i, (i + 1) % 20, i % 2) = i in 0..20
        rel q(day) = member(x, club) and member(y, club) and meeting(x, y, day)
    """
    assert tags(program, "diffmaxmultprob", limits=limits) == {(0,): 0.125, (1,): 0.125}


@pytest.mark.parametrize("operator", ["<", "<=", ">", ">="])
@pytest.mark.parametrize(
    ("type", "texts"), [("String", ['"b"', '""', '"é"', '"ab"']), ("i128", ["7", f"{2**100}", "-1", "0"])]
)
def test_interned_values_are_ordered_by_value(operator, type, texts):
    program = f"type p({type})\nrel p = {{{', '.join(texts)}}}\n"
    program += f"rel q(a, b) = p(a) and p(b) and a {operator} b and {texts[0]} {operator} b"
    values = list(map(literal_eval, texts))
    holds = {"<": lt, "<=": le, ">": gt, ">=": ge}[operator]
    assert rows(program) == sorted((a, b) for a in values for b in values if holds(a, b) and holds(values[0], b))


def test_a_head_calls_its_functions_only_on_rows_that_the_whole_body_allows():
    divisors = []

    @foreign_function
    def share(whole: int, parts: int) -> int:
        divisors.append(parts)
        return whole // parts

    context = context_for(
        """
        rel heap = {(4, 0, "long", "text", 0), (4, 2, "a", "b", 1)}
        rel checked(1, 7)
        rel q($share(a, b), z) = heap(a, b, _, _, i) and checked(i, z)
        rel r($string_concat(s, t), z) = heap(_, _, s, t, i) and checked(i, z)
        """,
        limits=Limits(string=5),
    )
    context.register_foreign_function(share)
    context.run()
    assert (context.relation("q"), context.relation("r"), divisors) == ([(2, 7)], [("ab", 7)], [2])


@pytest.mark.parametrize("test", ['$string_concat(a, b) == "712"', '$string_concat(a, b, "!") > "98!"'])
def test_strings_that_are_only_tested_are_not_kept(test):
    program = f"type p(String)\nrel q(a, b) = p(a) and p(b) and {test}"
    module = Module(program=program, provenance="unit", output_relation="q", limits=Limits(tuples=50))
    found, _ = module(p=[[str(number) for number in range(20)]])
    assert found == [("7", "12") if "==" in test else ("9", "9")]
    assert module._compiled().session._grounder.symbols.words < 30 * 24


def test_a_badly_ordered_rule_starts_from_its_small_relation():
    program = """
        rel n(i) = i in 0..3000
        rel pick = {(1, 2, 3)}
        rel q(a, b, c) = n(a) and n(b) and n(c) and pick(a, b, c)
    """
    assert rows(program, limits=Limits(steps=20_000)) == [(1, 2, 3)]


def test_samples_that_differ_only_in_names_are_grounded_once(batches):
    program = 'type e(String, String), start(String)\nrel q() = start(a) and e(a, b) and e(b, "end")'
    module = Module(program=program, non_probabilistic=["start"], output_mappings={"q": ()})
    people = [("ann", "bo", "end"), ("cy", "di", "end"), ("ed", "flo", "elsewhere")]
    values = module(e=[[(0.5, (a, b)), (0.4, (b, c))] for a, b, c in people], start=[[(a,)] for a, _, _ in people])
    assert (values.tolist(), batches) == (approx([0.2, 0.2, 0]), [2])


@pytest.mark.parametrize("rule", ["q() = e(a, b) and a < b", "q() = e(a, b) and a + 1 == b", "q() = e(_, 2)"])
def test_values_that_the_program_looks_into_keep_their_meaning(rule):
    module = Module(program=f"type e(i32, i32)\nrel {rule}", output_mappings={"q": ()})
    assert module(e=[[(0.5, (1, 2))], [(0.5, (2, 1))]]).tolist() == [0.5, 0]


def test_a_batch_past_the_limits_is_divided_if_each_sample_is_within_them(batches):
    module = Module(program=DIGIT_SUM, output_mappings={"total": [100]}, limits=Limits(circuit=30))
    a = [[(0.5, (start + i,)) for i in range(3)] for start in range(90, 102)]
    values = module(a=a, b=[[(0.5, (0,))]] * 12)
    assert values[:, 0].tolist() == [0] * 8 + [0.25] * 3 + [0]
    assert batches[0] == 12 and len(batches) > 2


def test_each_sample_may_ask_for_rows_of_its_own():
    module = digit_sum("diffaddmultprob")
    values = module(a=A, b=B, output_mappings=[[(0,), (4,)], [(1,), (99,)]])
    assert values.tolist() == [approx([0.05, 0.14]), approx([0.13, 0])]
    with pytest.raises(ScallopError, match=r"2 samples, but output mappings .* for 1"):
        module(a=A, b=B, output_mappings=[[(0,), (4,)]])


@st.composite
def operations(draw):
    scalar = draw(st.sampled_from([Scalar.i8, Scalar.u8, Scalar.i32, Scalar.i64, Scalar.u64, Scalar.i128, Scalar.u128]))
    low, high = BOUNDS[scalar]
    numbers = st.one_of(st.integers(low, high), st.sampled_from([low, high, max(low, -1), 0, 2, high // 2 + 1]))
    return scalar, draw(st.sampled_from("+-*/%")), draw(numbers), draw(numbers)


@settings(max_examples=150)
@given(operations())
def test_integer_arithmetic_is_exact_or_has_no_value_or_is_refused(operation):
    scalar, operator, a, b = operation
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else None
    result = {"+": a + b, "-": a - b, "*": a * b, "/": quotient, "%": a - quotient * b if b else None}[operator]
    fits = result is not None and BOUNDS[scalar][0] <= result <= BOUNDS[scalar][1]
    program = f"type p({scalar.name}, {scalar.name})\nrel p({a}, {b})\nrel q(a {operator} b) = p(a, b)"
    if fits or result is None or (result < 0 and BOUNDS[scalar][0] == 0):
        assert column(program) == [result] * fits
    else:
        assert f"overflows {scalar.name}" in refusal(program)


@pytest.mark.parametrize(
    ("type", "values", "want"),
    [
        ("i8", "0.5::100, 0.5::26, 0.5::1", dict.fromkeys([0, 1, 26, 27, 100, 101, 126, 127], 1)),
        ("i64", f"0.5::{2**60}, 0.5::1, 0.5::-1", {-1: 1, 0: 2, 1: 1, 2**60 - 1: 1, 2**60: 2, 2**60 + 1: 1}),
        ("f32", "0.5::0.5, 0.5::-0.5, 0.5::0.0", {-0.5: 2, 0.0: 4, 0.5: 2}),
    ],
)
def test_an_uncertain_sum_is_exact(type, values, want):
    program = f"type v({type})\nrel v = {{{values}}}\nrel q(s) = s := sum(x: v(x))"
    assert tags(program, "exact") == {(total,): approx(eighths / 8) for total, eighths in want.items()}


def test_what_a_reasoner_has_prefetched_is_not_grounded_again(batches, tmp_path):
    (tmp_path / "sum.scl").write_text(DIGIT_SUM)
    reasoner, wanted = Reasoning().load(tmp_path / "sum.scl"), [[(a + 1,)] for a in range(300)]
    samples = [Sample(uncertain=(("a", (a,)), ("b", (1,)))) for a in range(300)]
    reasoner.prefetch(samples, "total", wanted)
    inference = reasoner.infer(FactBatch(samples[-1:], torch.tensor([0.5, 0.4])), "total", wanted[-1:])
    assert (inference.probabilities.item(), batches) == (approx(0.2), [256, 44])


def test_a_repeated_step_still_notices_a_zero_on_a_cycle_and_a_new_k():
    program = "type e(i32, i32)\nrel q(y) = e(0, y) or q(x) and e(x, y)"
    edges, chances = [(0, 1), (0, 2), (1, 2), (2, 1)], torch.tensor([[0.5, 0.5, 0.5, 0.5], [0.0, 0.5, 0.5, 0.5]])
    for options in ({"provenance": "diffaddmultprob"}, {"train_k": 1, "test_k": 3}):
        make = partial(Module, None, program, input_mappings={"e": edges}, output_mappings={"q": [1, 2]}, **options)
        used = make()
        for sample, training in [(0, True), (0, True), (1, True), (0, True), (0, False)]:
            assert used.train(training)(e=chances[[sample]]).equal(make().train(training)(e=chances[[sample]]))
