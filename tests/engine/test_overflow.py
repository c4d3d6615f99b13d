"""An integer that overflows is an error, unless its row would have been dropped anyway. Floats round once."""

import math
from itertools import permutations

import pytest

from compgen_scl.engine import Facts, ScallopError, foreign_function, foreign_predicate
from tests.engine.running import column, context_for, refusal, rows, tags

FACTS = """
type n(i32), small(i32), big(i32)
rel n = {3, 2000000000}
rel small = {3, 4, 9}
rel big = {2000000000}
"""


def test_the_error_names_the_rule_the_value_and_a_wider_type():
    assert refusal(FACTS + "rel double(x + x) = n(x)").splitlines() == [
        "<program>:6:14: this rule for `double` overflows i32 with 4,000,000,000",
        "  6 | rel double(x + x) = n(x)",
        "    |              ^",
        "  Use a wider type such as i64: declare it with `type`, or cast the operands with `as i64`.",
    ]


@pytest.mark.parametrize(
    "rule",
    [
        "q(x) = n(x) and x * x > 5",
        "q(x) = n(x) and not small(x * 2)",
        "q(x) = n(x) and big(x * 2 / 2)",
        "q(x) = n(x) and 0 - x - x < 0",
        "q(y) = n(x) and y == (x * x) as f32 and y > 10.0",
        "q(y) = n(x) and y == $pow(x, 4000000000) and y > 0",
        "q(i) = n(x) and i in x..x + x",
        'q(x) = n(x) and $format("{}", x * x) != ""',
        'q(x) = n(x) and (if x > 5 then x * x else $string_length("") as i32) > 0',
        'q("4000000000" as i32)',
        "q($abs(-2147483648 as i32))",
        "q((-2147483648 as i32) / -1)",
        "q(c) = c := count(x: n(x) and x + x > 0)",
        "q(s) = s := sum(x: n(x) or x == 1500000000)",
        "q(s) = s := prod(x: n(x))",
        "q() = big(x) and steps(x)\ntype steps(bound i32)\nrel steps(x) = x == 1 or x > 9 and steps(3 * x + 1)",
    ],
)
def test_an_overflow_that_would_lose_a_row_is_an_error(rule):
    assert "overflows i32" in refusal(f"{FACTS}rel {rule}")


@pytest.mark.parametrize("provenance", ["unit", "minmaxprob"])
@pytest.mark.parametrize(
    ("head", "conditions"),
    [
        ("x * x", ["n(x)", "small(x)", "small(z)"]),
        ("y", ["n(x)", "y == x * x", "x < 10"]),
        ("y", ["n(x)", "y == x * x", "y < 10"]),
        ("y", ["n(x)", "y == x * x", "small(y)"]),
        ("y", ["n(x)", "y == x * x", "not big(x)"]),
        ("y", ["n(x)", "y == x * x", "y in 0..10"]),
        ("y", ["n(x)", "y == $pow(x, 2)", "small(z)", "x < z"]),
        ("y", ["n(x)", "y == x * x", "string_chars(x as String, _, c)", "c == '3'"]),
        ("y", ["n(x)", "y == x * x", "1 / (x - 2000000000) == 0"]),
    ],
)
def test_one_whose_row_another_condition_drops_is_none_in_any_order(head, conditions, provenance):
    rules = [f"rel q({i}, {head}) = {' and '.join(order)}" for i, order in enumerate(permutations(conditions))]
    found = rows(FACTS + "rel 0.5::small(3)\n" + "\n".join(rules), provenance=provenance)
    assert [row if provenance == "unit" else row[1] for row in found] == [(i, 9) for i in range(len(rules))]


def test_a_negation_that_may_fail_does_not_excuse_an_overflow():
    assert "overflows" in refusal(FACTS + "rel 0.5::ban(x) = big(x)\nrel q(x * x) = n(x) and not ban(x)", "exact")


@pytest.mark.parametrize("type", ["u8", "u64", "u128"])
def test_going_below_an_unsigned_zero_still_has_no_value(type):
    assert column(f"type p({type})\nrel p = {{0, 5}}\nrel q(x - 1) = p(x)") == [4]


def test_a_total_overflows_only_if_its_elements_can_hold_together():
    program = "rel pay = {{0.5::2000000000{} 0.5::1500000000}}\nrel q(t) = t := sum(x: pay(x))"
    assert tags(program.format(";"), "exact") == {(2_000_000_000,): 0.5, (1_500_000_000,): 0.5}
    assert "this `sum` overflows i32 with 3,500,000,000" in refusal(program.format(","), "exact")


@pytest.mark.parametrize("rule", ["q($square(x)) = n(x)", "q(y) = n(x) and squares(x, y)"])
def test_foreign_code_may_not_overflow_either(rule):
    @foreign_function
    def square(x: int) -> int:
        return x * x

    @foreign_predicate
    def squares(x: int) -> Facts[None, tuple[int]]:
        yield (x * x,)

    context = context_for(f"{FACTS}rel {rule}")
    context.register_foreign_function(square)
    context.register_foreign_predicate(squares)
    with pytest.raises(ScallopError, match="overflows i32 with 4,000,000,000,000,000,000"):
        context.run()


def test_why_not_tries_part_of_a_rule_without_overflowing():
    context = context_for(FACTS + "rel q(x) = n(x) and x * x > 10 and small(x)")
    assert context.why_not("q(_)").attempts


@pytest.mark.parametrize("type", ["i64", "u64", "i128", "String"])
@pytest.mark.parametrize(("past_halfway", "rounded"), [(1, 2**30), (0, 0), (-1, 0)])
def test_a_cast_to_f32_rounds_once(type, past_halfway, rounded):
    number = 2**53 + 2**29 + past_halfway
    value = f'"{number}"' if type == "String" else number
    assert column(f"type a({type})\nrel a({value})\nrel q(x as f32) = a(x)") == [2**53 + rounded]
    assert column(f"type q(f32)\nrel q({number})") == [2**53 + rounded]


@pytest.mark.parametrize("aggregator", ["avg", "weighted_avg"])
@pytest.mark.parametrize(
    ("values", "mean"), [("1e308, 1.5e308", 1.25e308), ("-1.5e308, -1e308, 1e999", math.inf), ("1.0, 2.0", 1.5)]
)
def test_an_average_does_not_overflow_on_the_way(aggregator, values, mean):
    assert column(f"type a(f64)\nrel a = {{{values}}}\nrel q = {aggregator}(x: a(x))") == [pytest.approx(mean)]


@pytest.mark.parametrize(
    ("head", "conditions", "values"),
    [
        ("1.0 / (x * 0.0 * y)", ["a(x)", "a(w)", "b(y)"], [-math.inf, math.inf]),
        ("1.0 / z", ["minus(z)", "plus(z)"], [math.inf]),
        ("1.0 / z", ["a(x)", "z == x * 0.0", "plus(z)"], [math.inf]),
    ],
)
def test_the_sign_of_a_zero_does_not_depend_on_the_order_of_atoms(head, conditions, values):
    facts = "rel a = {-1.0, 1.0}\nrel b = {1.0, 2.0}\nrel minus(-0.0)\nrel plus(0.0)\n"
    for order in permutations(conditions):
        assert column(f"{facts}rel q({head}) = {' and '.join(order)}") == values
