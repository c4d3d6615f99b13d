import math

import pytest
import torch

from compgen_scl.engine import Context, Module
from compgen_scl.engine.values.types import BOUNDS, Scalar
from tests.engine.running import column, context_for, refusal, rows, tags

approx = pytest.approx


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3 - 4 / 2", 5),
        ("-7 / 2 + -7 % 2", -4),
        ("5000000000 + 1", 5000000001),
        ('"a" + "b"', "ab"),
        ("1e2", 100.0),
        ("0.1 as String", "0.1"),
        ('$format("{} {}", 2.0, true)', "2 true"),
        ("1e30 as i8", 127),
        ("'7' as i32", 7),
        ("if 0 == 0 then 1 else 1 / 0", 1),
        ("$max(3) + $min(2, 1, 5)", 4),
        ("$log(0.0)", -math.inf),
        ("$atan2(0.0, 1.0)", 0.0),
        ('$string_length("crème")', 6),
        ('$string_char_at("crème", 3)', "m"),
        ('$substring("crème", $string_index_of("crème", "m"))', "me"),
        ('$string_replace("a-b", "-", "+")', "a+b"),
        ('$hash(1, "a") == $hash(1, "a")', True),
        ('s"symbol"', "symbol"),
        ('"""a "quoted" word"""', 'a "quoted" word'),
    ],
)
def test_an_expression_has_its_value(expression, value):
    assert column(f"rel q({expression})") == [value]


@pytest.mark.parametrize(
    "expression",
    ["$log(-1.0)", '$substring("ab", 3)', '$format("{}")', '"1_0" as i32'],
)
def test_an_undefined_expression_drops_the_row(expression):
    assert column(f"rel q({expression})") == []


def test_text_in_a_program_is_never_run_as_python():
    text = "\\\")\\nraise SystemExit #{}'"
    program = f'rel lambda("{text}")\nrel q(import_, None) = lambda(import_) and None == import_ and None == "{text}"'
    assert rows(program) == [("\")\nraise SystemExit #{}'",) * 2]


def test_integer_equations_are_solved_for_a_variable():
    assert rows("rel p(10)\nrel q(a, b, c) = p(a + 1) and p(3 - b) and p(-c)") == [(9, -7, -10)]


def test_a_rule_may_join_more_atoms_than_python_nests_loops():
    body = " and ".join(f"e(x{i}, x{i + 1})" for i in range(50))
    assert rows(f"rel e(i, i + 1) = i in 0..51\nrel q(x0, x50) = {body}") == [(0, 50), (1, 51)]


@pytest.mark.parametrize("dots", ["..", "..="])
@pytest.mark.parametrize("type", ["i8", "u8", "i64", "u64", "i128", "u128"])
def test_a_range_is_listed_and_tested_up_to_the_ends_of_its_type(type, dots):
    least, most = BOUNDS[Scalar(type)]
    middle = (least + most) // 2
    bounds = [(least, least + 2), (middle - 1, middle + 2), (most - 2, most), (most, most), (most, least)]
    expected = sorted((a, b, x) for a, b in bounds for x in range(a, b + (dots == "..=")))
    program = f"""
        type p({type}, {type})
        rel p = {{{", ".join(map(str, bounds))}}}
        rel listed(a, b, x) = p(a, b) and x in a{dots}b
        rel end(x) = p(x, _) or p(_, x)
        rel tested(a, b, x) = end(x) and p(a, b) and x in a{dots}b
    """
    assert rows(program, "listed") == expected
    assert rows(program, "tested") == [row for row in expected if any(row[2] in pair for pair in bounds)]


def test_ranges_longer_than_a_chunk_lose_no_number():
    program = "rel p = {9000, 0, 3, 20000}\nrel q(n, c, s) = c := count(i: r(n, i)) and s := sum(i: r(n, i))"
    program += "\nrel r(n, i) = p(n) and i in 0..n"
    assert rows(program) == [(n, n, sum(range(n))) for n in (3, 9000, 20000)]


def test_a_bound_variable_is_tested_against_a_range_without_listing_it():
    assert column("rel p = {-1, 5}\nrel q(x) = p(x) and x in 0..2000000000") == [5]


@pytest.mark.parametrize(
    ("rule", "result"),
    [
        ("rel q = avg[k](v: p(k, v))", [(3,)]),
        ("rel q = enumerate(k: p(k, _))", [(0, "a"), (1, "b"), (2, "c")]),
        ("rel q = argsort<desc>[k](v: p(k, v))", [(0, "c"), (1, "a"), (2, "b")]),
        ("rel q = sort(v: p(_, v))", [(0, 1), (1, 3), (2, 6)]),
        ("rel q() = exists(v: p(_, v) and v > 5) and not exists(v: p(_, v) and v > 6)", [()]),
        ("rel q(n) = n := count(k: m := max(v: p(k, v)) and m > 1)", [(2,)]),
        ("rel q(v) = v := max(v: p(_, v))", [(6,)]),
        ('rel q(n) = p(k, 1) and n := count(v: p(k, v)) and k == "b"', [(1,)]),
    ],
)
def test_an_aggregate_gives_its_result(rule, result):
    assert rows('rel p = {("a", 3), ("b", 1), ("c", 6)}\n' + rule) == result


def test_an_average_of_uncertain_facts_weighs_each_subset():
    program = "rel p = {0.5::2.0, 0.5::4.0, 6.0}\nrel q = avg(v: p(v))"
    assert tags(program, "exact") == {(4.0,): approx(0.5), (5.0,): approx(0.25), (6.0,): approx(0.25)}


def test_an_exclamation_mark_ignores_tags():
    assert tags("rel p = {0.5::1, 0.1::2}\nrel q = count!(v: p(v))", "topkproofs") == {(2,): 1}


def test_a_soft_comparison_is_one_fact_wherever_it_is_used():
    program = "rel q() = soft_gt<i32>(1, 0) and soft_gt<i32>(1, 0)"
    assert tags(program, "topkproofs") == {(): approx(1 / (1 + math.exp(-1)))}


def test_terms_can_be_made_and_matched_in_arguments():
    program = """
        type Nat = Zero() | Next(Nat)
        const START = Zero()
        rel value(START, 0)
        rel value(new Next(t), n + 1) = value(t, n) and n < 3
        rel q(n) = value(Next(Next(t)), _) and value(t, n)
    """
    assert column(program) == [0, 1]


def test_a_term_is_made_only_where_its_rule_is_in_demand():
    program = """
        type T = Leaf(i32) | Other()
        type make(bound i32, T)
        rel make(n, new Leaf(n + 1)) = n > 0
        rel q(v) = make(2, t) and case t is Leaf(v)
    """
    assert column(program) == [3]


def test_a_variable_used_only_under_not_is_a_wildcard():
    assert column("rel p = {1, 2}\nrel e(1, 5)\nrel q(x) = p(x) and not e(x, y)") == [2]


def test_demand_adds_nothing_to_a_tag():
    program = """
        type steps(bound i32, i32)
        rel ask = {0.5::2}
        rel steps(0, 0)
        rel steps(n, s + 1) = steps(n - 1, s) and n > 0
        rel q(s) = ask(n) and steps(n, s)
    """
    assert tags(program, "addmultprob") == {(2,): 0.5}


def test_a_query_with_arguments_makes_demand():
    program = """
        type fib(bound i32, i64)
        rel fib = {(0, 0), (1, 1)}
        rel fib(n, a + b) = fib(n - 1, a) and fib(n - 2, b) and n > 1
        query fib(80, _)
    """
    assert rows(program, "fib(80, _)") == [(80, 23416728348467685)]


def test_a_cycle_under_addmult_sums_every_derivation_from_the_shortest_ones():
    program = "rel e = {0.5::(0, 1), 0.4::(1, 2), 0.3::(2, 1)}\nrel q(y) = e(0, y) or q(x) and e(x, y)"
    assert tags(program, "addmultprob") == {(1,): approx(0.5 + 0.2 * 0.3), (2,): approx(0.2)}


@pytest.mark.parametrize("provenance", ["addmultprob", "diffnandmultprob"])
def test_a_fact_of_probability_zero_closes_no_cycle(provenance):
    rule = "type e(i32, i32)\nrel q(y) = e(0, y) or q(x) and e(x, y)\n"
    mappings = {"input_mappings": {"e": {0: range(4), 1: range(4)}}, "output_mappings": {"q": [1, 2, 3]}}
    masked = Module(program=rule, provenance=provenance, **mappings)(e=torch.full((1, 3), 0.5).diag_embed(1))
    stated = tags(rule + "rel e = {0.5::(0, 1), 0.5::(1, 2), 0.5::(2, 3), 0.0::(0, 2), 0.0::(3, 1)}", provenance)
    assert masked[0].tolist() == list(stated.values()) == [0.5, 0.25, 0.125]


def test_an_implicit_group_is_never_empty_in_a_possible_world():
    program = "rel p = {0.5::(1, 0), 0.2::(1, 1)}\nrel q(g, s) = s := sum(x: p(g, x))"
    worlds = {(1, 0): approx(0.4), (1, 1): approx(0.2)}
    assert tags(program, "exact") == worlds
    assert tags(program, "topkproofs", wmc_with_disjunctions=True) == worlds
    assert tags(program, "topkproofs")[1, 0] == approx(0.8)


@pytest.mark.parametrize("provenance", ["minmaxprob", "diffnandmultprob"])
def test_one_tagged_fact_leaves_the_other_rows_certain(provenance):
    program = "rel p(i) = i in 0..3000\nrel 0.5::p(-1)\nrel q = count(x: p(x))"
    assert tags(program, provenance) == {(3000,): 0.5, (3001,): 0.5}


def test_a_product_past_every_type_is_refused_unless_it_comes_back():
    assert "overflows i32" in refusal("rel q = prod(x: x in 1..50000)")
    assert column("rel q = prod(x: x in -50000..1)") == [0]


def test_tropical_finds_the_cheapest_path_round_a_cycle():
    program = "rel e = {5::(0, 1), 1::(0, 2), 0::(2, 1), 1::(1, 2)}\nrel q(y) = e(0, y) or q(x) and e(x, y)"
    assert rows(program, provenance="tropical") == [(1, (1,)), (1, (2,))]


def test_files_that_import_each_other_are_read_once(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "main.scl").write_text('import "lib/a.scl"\nimport "lib/../lib/a.scl"\nrel q(x + N) = p(x)')
    (tmp_path / "lib" / "a.scl").write_text('\ufeffimport "../main.scl"\r\nconst N = 1\r\nrel p(1)', newline="")
    context = Context()
    context.import_file(tmp_path / "main.scl")
    context.run()
    assert context.relation("q") == [(2,)]


@pytest.mark.parametrize(
    "body", ["a() or b(), c()", "c(), a() or b()", "(a() or b(), c())", "forall(x: p(x), a() implies b())"]
)
def test_a_comma_beside_a_looser_connective_is_refused(body):
    assert "a comma beside" in refusal(f"type a(), b(), c(), p(i32)\nrel q() = {body}")


def test_parentheses_let_a_comma_stand_beside_or():
    program = "type b(), c()\nrel a()\nrel q(1) = a() or (b(), c())\nrel q(2) = (a() or b()), c()"
    assert column(program) == [1]


def test_hidden_relations_are_not_listed():
    assert context_for("@hidden\nrel p = {1}\nrel q(x) = p(x)").relations() == ["q"]
    assert context_for("@hidden\ntype p(i32)\nrel q = count(x: p(x))").relations() == ["q"]


def test_a_goal_and_upstreams_tuning_attributes_change_no_result():
    program = '@storage("vec")\nrel p = {1, 2}\n@goal\n@scheduler("astar")\nrel q() = p(2)'
    assert rows(program) == [()]


def test_an_attribute_covers_every_relation_of_its_statement():
    assert context_for("@hidden\ntype a(i32), b(i32)\ntype c(i32)").relations() == ["c"]


def test_a_query_may_hold_an_expression():
    assert rows("rel p = {(1, 2), (2, 3), (3, 6)}\nquery p(a, a * 2)", "p(a, (a * 2))") == [(1, 2), (3, 6)]


@pytest.mark.parametrize("condition", ["x != {0}", "not r(x + 0, {0})", '(x as String) != "{0}"'])
def test_a_body_may_have_hundreds_of_conditions(condition):
    body = " and ".join(map(condition.format, range(499)))
    assert column(f"rel p = {{50, 1000}}\nrel r = {{(50, 7)}}\nrel q(x) = p(x) and {body}") == [1000]


def test_a_shipped_program_is_imported_unless_a_file_beside_has_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "boxes_meet" in context_for('import "boxes.scl"').relations()
    (tmp_path / "boxes.scl").write_text("rel mine(1)")
    assert context_for('import "boxes.scl"').relations() == ["mine"]


def test_a_hash_is_upstreams_and_depends_on_the_types():
    assert column("rel q($hash(1, 3))") == [7198375873285174811]
    assert column("rel q($hash(1 as u8, 3))") != [7198375873285174811]


def test_an_error_shows_the_file_the_line_a_caret_and_the_remedy(tmp_path):
    path = tmp_path / "paths.scl"
    path.write_text("rel edge(1, 2)\nrel path(a, b) = $mxa(a, b) > 0 and edge(a, b)\n")
    context = Context()
    context.import_file(path)
    with pytest.raises(Exception, match="mxa") as raised:
        context.run()
    assert str(raised.value).splitlines() == [
        f"{path}:2:19: unknown function `mxa`",
        "  2 | rel path(a, b) = $mxa(a, b) > 0 and edge(a, b)",
        "    |                   ^^^",
        "  Did you mean `max`?",
    ]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("rel p(1, 2)\nrel q = argmax(v: p(k, v))", "`argmax` has no key"),
        ("rel p(1)\n@goal\nrel q(x) = p(x)", "the goal `q` has columns"),
        ("@goal\nrel p()\n@goal\nrel q()", "`p` is the goal already"),
        ('@scheduler("beam")\ntype p(i32)', "the beam scheduler"),
        ('rel p(1)\n@file("out.csv")\nquery p', "writing a query to a file"),
        ("rel p(1)\nquery q", "unknown relation `q`"),
        (f"rel p(1)\nrel q() = {' and '.join(['p(_)'] * 1001)}", "more than 1,000 conditions"),
        ("rel p() = new_tag_variable()", "tag variables"),
        ('@gpt(prompt="hi")\ntype p(String)', "unknown attribute `gpt`"),
        ('rel p("a")\nrel q = string_join<3>(x: p(x))', "does not take this parameter"),
        ("type T = L(i32) | N(T)\nrel q(e) = case e is N(_) and not case e is N(L(_))", "nested pattern under `not`"),
        ('import "absent.scl"', "there is no file"),
        ("type A = B\ntype B = A", "alias of itself"),
        ('rel p("open', "never closed"),
        ("rel p(1) /* open", "never closed"),
        ("rel q(x) = x > 1", "nothing binds the variable `x`"),
        ("rel p(1)\nrel q(n) = n := count(x: q(x))", "depends on its own result"),
        ("type f(bound i32)\nrel q(x) = f(x)", "computed on demand"),
        ("rel 1.5::p(1)", "the tag of p(1) is 1.5"),
        ("rel p(2.0)\nrel t::q() = p(t)", "the tag of rule at <program>:2:8() is 2.0"),
    ],
    ids=lambda text: text[:40],
)
def test_a_faulty_or_unsupported_program_is_refused_by_name(program, words):
    assert words in refusal(program, "topkproofs")
