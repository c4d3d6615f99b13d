import gc
import itertools
import sys
import tracemalloc

import pytest
import torch

from compgen_scl.engine import Facts, Limits, Module, ScallopError, foreign_function, foreign_predicate
from compgen_scl.engine.grounding import database
from compgen_scl.engine.grounding.cache import Cache
from compgen_scl.engine.grounding.hashing import CHUNK
from tests.engine.running import column, context_for, refusal, rows, value_and_gradient

MANY = "rel p(i) = i in 0..30\nrel 0.5::u(i) = p(i)\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "value", "program", "provenance", "line"),
    [
        ("rounds", 100_000, "rel n(0)\nrel n(x + 1) = n(x)", "unit", 2),
        ("string", 10_000, 'rel s("a")\nrel s($string_concat(x, x)) = s(x)', "unit", 2),
        ("string", 10_000, "rel s(i as String) = i in 0..5000\nrel q = string_join(x: s(x))", "unit", 2),
        ("text", 50_000, 'rel w = {"a", "b"}\nrel s("")\nrel s($string_concat(x, y)) = s(x) and w(y)', "unit", 3),
        ("text", 1000, MANY + 'rel q(c) = p(i) and string_split($format("{} {}", i, -i), " ", c)', "unit", 3),
        ("text", 5000, MANY + "rel q = string_join(s: u(i) and i < 9 and s == i as String)", "minmaxprob", 3),
        ("alternatives", 10, "rel q(1)\nrel q(x) = " + ", ".join(["q(x)"] * 11), "unit", 2),
        ("nesting", 50, "rel p(" + "-(" * 5000 + "x" + ")" * 5001, "unit", 1),
        ("alternatives", 1000, "rel p(1)\nrel q() = " + " and ".join(["(p(1) or p(2))"] * 40), "unit", 2),
        ("tuples", 1000, MANY + "rel q(a, b, c) = p(a) and p(b) and p(c)", "unit", 3),
        ("steps", 1000, MANY + "rel q() = p(a) and p(b) and p(c) and a + b < -c", "unit", 3),
        ("steps", 1000, "rel q() = i in 0..2000000000 and i < 0", "unit", 1),
        ("steps", 30_000_000, f"type q(u64)\nrel q(i) = i in 0..={2**64 - 1}", "unit", 2),
        ("steps", 500, MANY + "rel q(g, n) = n := top<30>(i: u(i) where g: p(g))", "minmaxprob", 3),
        ("steps", 500, MANY + "rel q(g, n) = n := count(i: u(i) where g: p(g))", "minmaxprob", 3),
        ("circuit", 1000, MANY + "rel q(a, b, c) = u(a) and u(b) and u(c)", "addmultprob", 3),
        ("circuit", 2_000_000, MANY + "rel q = count(i: u(i))", "diffnandmultprob", 3),
    ],
)
def test_growth_is_refused_at_the_rule_with_how_to_raise_the_limit(limit, value, program, provenance, line):
    message = refusal(program, provenance, limits=Limits(**{limit: value}))
    assert message.startswith(f"<program>:{line}:")
    assert f"Limits({limit}=N)" in message
    assert f"--limit {limit}=N" in message


@pytest.mark.parametrize("condition", ["$total(a, b, c) > 0", "totals(a, b, c, _)"])
def test_a_join_that_calls_python_is_refused_early_and_only_if_it_is_past_the_limit(condition, monkeypatch):
    monkeypatch.setattr(database, "_CALLS_BEFORE_DRY_RUN", 100)
    calls = []

    @foreign_function
    def total(a: int, b: int, c: int) -> int:
        calls.append((a, b, c))
        return a + b + c

    @foreign_predicate
    def totals(a: int, b: int, c: int) -> Facts[None, tuple[int]]:
        yield from [(1,)] * (total(a, b, c) > 0)

    def run(steps):
        calls.clear()
        body = f"p(a) and $string_length(a as String) == 2 and p(b) and p(c) and {condition}"
        context = context_for(f"{MANY}rel q(a) = {body}", limits=Limits(steps=steps))
        context.register_foreign_function(total)
        context.register_foreign_predicate(totals)
        context.run()
        return context.relation("q")

    triples = 20 * 30 * 30
    steps = 30 + 20 * 30 + triples * (2 if "totals" in condition else 1)
    assert run(steps) == [(a,) for a in range(10, 30)]
    assert len(calls) == triples
    with pytest.raises(ScallopError, match="visits too many rows"):
        run(triples)
    assert len(calls) <= CHUNK


@pytest.mark.parametrize(("limit", "provenance"), [("circuit", "exact"), ("proofs", "proofs")])
def test_inference_that_would_explode_is_refused(limit, provenance):
    facts = ", ".join(f"0.5::({a}, {b})" for a in range(7) for b in range(7))
    program = f"rel e = {{{facts}}}\nrel q(y) = e(0, y) or q(x) and e(x, y)"
    message = refusal(program, provenance, limits=Limits(**{limit: 20_000}))
    assert message.startswith("<program>:2:5:")
    assert f"Limits({limit}=N)" in message


def test_a_large_k_that_cannot_be_counted_is_not_put_down_to_exact():
    facts = ", ".join(f"0.5::({a}, {b})" for a in range(6) for b in range(6))
    program = f"rel e = {{{facts}}}\nrel q() = e(a, b) and e(b, c) and e(c, a)"
    message = refusal(program, "topkproofs", k=100, limits=Limits(circuit=1000))
    assert "proofs that are kept" in message
    assert "Lower k" in message
    assert "exact" not in message


def test_long_source_is_refused_before_it_is_parsed():
    assert "Limits(source=N)" in refusal("(" * 2_000_001)


def test_a_limit_can_be_raised():
    program = "rel q(0)\nrel q(x + 1) = q(x) and x < 20"
    assert "does not stop" in refusal(program, limits=Limits(rounds=10))
    assert column(program, limits=Limits(rounds=30)) == list(range(21))


def test_nesting_past_what_python_can_do_is_still_our_own_error():
    assert "nested too deeply" in refusal("rel p(" + "-(" * 5000 + "x" + ")" * 5001, limits=Limits(nesting=10**6))


def test_a_limit_must_be_positive():
    with pytest.raises(ScallopError, match="`rounds` is 0"):
        Limits(rounds=0)


@pytest.mark.parametrize("provenance", ["difftopkproofs", "diffaddmultprob", "exact"])
def test_a_chain_of_a_thousand_steps_runs(provenance):
    program = "rel at(0)\nrel at(i + 1) = at(i) and a(i)\nrel q() = at(1000)"
    value, gradient = value_and_gradient(program, provenance, [0.999] * 1000)
    assert value == pytest.approx(0.999**1000)
    assert gradient == pytest.approx([0.999**999] * 1000)


def test_a_large_closure_is_complete():
    program = "rel e(i, i + 1) = i in 0..400\nrel q(x, y) = e(x, y) or q(x, z) and e(z, y)"
    assert len(rows(program)) == 400 * 401 // 2


def test_the_cache_drops_the_oldest_entries_but_not_those_of_the_last_step():
    made = []
    cache = Cache(4)

    def step(*keys):
        cache.next_step()
        for key in keys:
            cache.get(key, lambda key=key: [made.append(key)])

    step(*range(10))
    step(*range(10))
    assert made == list(range(10))
    step(9)
    step(9, 0)
    assert made[10:] == [0]


@pytest.mark.slow
def test_what_a_module_holds_stops_growing():
    program = "type a(i32), shift(i32)\nrel q(x + s) = a(x) and shift(s)"
    options = {"input_mappings": {"a": range(3)}, "non_probabilistic": ["shift"], "limits": Limits(cache=20_000)}
    module = Module(program=program, output_relation="q", **options)

    def held_after(shifts):
        for shift in shifts:
            module(a=torch.rand(1, 3), shift=[[shift]])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(range(100)), held_after(range(100, 500))
    finally:
        tracemalloc.stop()
    assert late < 2 * early


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "value"),
    [
        ("type a(String)\nrel q() = a(s) and $string_length(s) > 1", "{0}"),
        ("type T = Leaf(String) | Pair(T, T)\ntype a(T)\nrel q() = a(Pair(_, _))", 'Pair(Leaf("{0}"), Leaf(""))'),
        (
            "type T = Leaf(String)\ntype a(String)\nrel q() = a(s) and t == $parse_entity(s) and case t is Leaf(_)",
            'Leaf("{0}")',
        ),
    ],
    ids=["strings", "entities", "parsed entities"],
)
def test_long_values_count_against_the_cache(program, value):
    module = Module(program=program, output_mappings={"q": ()}, limits=Limits(cache=20_000))
    module(a=[[(0.5, value.format("first"))]])
    tracemalloc.start()
    try:
        assert all(module(a=[[(0.5, value.format(f"{step:020000}"))]]) == 0.5 for step in range(100))
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 100 * 20_000 / 3
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("step", ["r{}(x)", 'r("{}", x)'])
def test_the_work_of_a_recursion_grows_with_its_rules_and_not_their_square(step):
    def python_calls(size):
        rules = [f"rel {step.format((i + 1) % size)} = {step.format(i)}" for i in range(size)]
        program = "\n".join([*rules, f"rel {step.format(0)} = x == 1", f"rel q(x) = {step.format(size - 1)}"])
        calls = itertools.count()
        sys.setprofile(lambda *_: next(calls))
        try:
            assert column(program) == [1]
        finally:
            sys.setprofile(None)
        return next(calls)

    python_calls(10)
    assert python_calls(200) < 4.4 * python_calls(50)


def test_a_cross_product_that_can_never_fit_is_refused_before_any_row_is_made(monkeypatch):
    monkeypatch.setattr("compgen_scl.engine.grounding.hashing.join", None)
    names = [f"x{number}" for number in range(12)]
    body = " and ".join(f"a({name})" for name in names)
    program = f"rel a = {{0, 1, 2, 3, 4, 5}}\nrel q({', '.join(names)}) = {body}"
    assert "visits too many rows" in refusal(program)


def test_a_wide_row_counts_for_more():
    def program(columns):
        return f"rel q({', '.join(['x'] * columns)}) = range<i32>(0, 60, x)"

    assert len(rows(program(10), limits=Limits(tuples=100))) == 60
    assert "Limits(tuples=N)" in refusal(program(20), limits=Limits(tuples=100))


@pytest.mark.slow
def test_the_default_limits_admit_a_chart_of_300_tokens():
    program = "rel 0.999::span(i, i + 1) = range<i32>(0, 300, i)\nrel span(i, k) = span(i, j) and span(j, k)"
    [(tag, _)] = rows(program + "\nrel q() = span(0, 300)\nquery q", provenance="minmaxprob")
    assert tag == pytest.approx(0.999)
