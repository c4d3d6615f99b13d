"""An aggregate heeds the variables that it shares with the rest of its rule's body."""

import pytest

from tests.engine.running import column, context_for, refusal, rows, tags

FACTS = """
rel score = {("red", 1), ("red", 4), ("blue", 9)}
rel chosen = {"red"}
rel team = {"red", "blue", "grey"}
"""


@pytest.mark.parametrize(
    ("body", "results"),
    [
        ("chosen(t) and n := max(s: score(t, s))", [4]),
        ("n := max(s: score(t, s)) and chosen(t)", [4]),
        ("team(t) and n := count(s: score(t, s))", [0, 1, 2]),
        ("team(t) and n := sum(s: score(t, s))", [0, 5, 9]),
        ('t == "grey" and n := prod(s: score(t, s))', [1]),
        ("team(t) and n := string_join(u: score(t, 9) and u == t)", ["", "blue"]),
        ("team(t) and n := forall(s: score(t, s) implies s < 5) and not chosen(t)", [False, True]),
        ("team(t) and not exists(s: score(t, s)) and n == t", ["grey"]),
        ("team(t) and (exists(s: score(t, s)) implies chosen(t)) and n == t", ["grey", "red"]),
        ("team(t) and (forall(s: score(t, s) implies s > 5) implies chosen(t)) and n == t", ["red"]),
        ('n := count(s: score(t, s)) and t != "red"', [1]),
        ("t := min(u: chosen(u)) and n := sum(s: score(t, s))", [5]),
        ("chosen(t) and n := count(s: score(u, s) where u: team(u) and team(t) and u != t)", [0, 1]),
        ("chosen(t) and n := count(s: score(t, s) where t: team(t))", [2]),
        ("(chosen(t) or n > 2) and n := count(s: score(t, s))", [2, 3]),
        ("a := count(s: score(t, s)) and b := count(s: score(t, s)) and n == a + b", [6]),
        ("chosen(t) and n := count(t: score(t, _))", [2]),
    ],
)
def test_an_aggregate_is_grouped_by_what_the_body_binds(body, results):
    assert column(f"{FACTS}rel q(n) = {body}") == results


@pytest.mark.parametrize("provenance", ["exact", "topkproofs", "addmultprob", "minmaxprob"])
@pytest.mark.parametrize("aggregate", ["n := count(s: e(t, s){})", "n := exists(s: e(t, s){})"])
def test_such_a_group_is_weighed_as_with_where(aggregate, provenance):
    program = "rel e = {0.2::(1, 1), 0.3::(1, 2)}\nrel g = {0.4::1, 0.1::2}\nrel k = {1, 2}\nrel q(n) = g(t) and "
    expected = tags(program + aggregate.format(" where t: k(t)"), provenance)
    assert tags(program + aggregate.format(""), provenance) == pytest.approx(expected)


def test_a_recursion_may_bind_the_group():
    program = """
        rel edge = {(0, 1), (1, 2), (2, 3)}
        rel trap(2, 7)
        rel q(0)
        rel q(y) = q(x) and edge(x, y) and not exists(t: trap(x, t))
    """
    assert column(program) == [0, 1, 2]
    context = context_for(program)
    assert "not exists(1)" in str(context.why("q(2)"))
    assert "not exists(2)" in str(context.why_not("q(3)"))


@pytest.mark.parametrize("condition", ["not exists(s: score(t, s) and s > 5)", "forall(s: score(t, s) implies s < 5)"])
def test_a_quantifier_holds_of_a_group_without_counterexamples(condition):
    assert column(f"{FACTS}rel q(t) = team(t) and {condition}") == ["grey", "red"]


def test_a_where_that_leaves_out_a_shared_variable_is_refused():
    message = refusal(FACTS + "rel q(n) = chosen(t) and n := count(s: score(t, s) where u: team(u))")
    assert "`t` is also used outside this aggregate" in message


def test_the_heads_variables_alone_make_only_the_groups_that_have_elements():
    assert rows(FACTS + "rel q(t, n) = team(t) and n := count(s: score(t, s))") == [("blue", 1), ("red", 2)]
