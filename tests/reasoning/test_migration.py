"""A program that a run kept in format 1 means what it meant. The expected tags are those that 0.1.0 gave."""

import pytest

from compgen_scl.errors import InputError
from compgen_scl.reasoning import kept_program
from compgen_scl.reasoning.bundle import bundle
from tests.engine.running import tags

FACTS = """
type t(), f()
rel t()
rel e = {(1, 1), (1, 2), (2, 1)}
rel g = {2}
const ONE = 1
"""
THEN = [
    ("rel q(1) = t() or f(), f()\nrel q(2) = (t(), f() implies f() // why\n, (f() or t()))", {(2,): 1}),
    ("rel q(n) = g(k) and n := count(x: e(k, x) and x >= ONE and k == ONE)", {(2,): 1}),
    ("rel q(k, n) = g(y) and n := count(x: e(k, x) and e(y, x) and y < 2)", {(1, 2): 1, (2, 1): 1}),
    ("rel q(n) = n := count(x: g(k) and x := sum(y: e(k, y)) and x == 3)", {(1,): 1}),
    ("rel q(n) = g(k) and g(j) and n := count(x: e(k, x) where k: e(k, j))", {(1,): 1}),
    ("rel 0.5::q(x) = g(x) and (x > 0 or not (x > 5 and t()))", {(2,): 0.75}),
    ("rel 0.5::{a(), b()} = f() implies t()\nrel q() = a() and b()", {(): 0.75**2}),
    ("rel 1/4::q(1)\nrel 1.0/4.0::q(2)\nrel 1 - p::q(3) = g(n) and p == 1 / n", {(2,): 0.25, (3,): 1}),
]


@pytest.fixture
def kept(tmp_path):
    def kept(text):
        (tmp_path / "settings.json").write_text("{}")
        (tmp_path / kept_program.NAME).write_text(text)
        return bundle(tmp_path / kept_program.NAME)

    return kept


@pytest.mark.parametrize(("rules", "then"), THEN)
def test_a_rule_keeps_its_meaning(kept, rules, then):
    assert tags(kept(FACTS + rules).text, "exact") == pytest.approx(then)


def test_relations_get_the_names_that_they_need(kept):
    program = kept("""
        type names(usize, usize, String), asks_about(usize, String), mentions(i32)
        type names(usize, usize), asks_about(usize, String)
        rel names = {(1, 2)}
        rel q(a) = names(a, _) and names(a, _, "names") and mentions(1)
        query mentions
    """).program
    assert {name: len(types) for name, types in program.types.items()} == {
        "mentions": 3,
        "asks_about": 2,
        "mentions_": 1,
        "names_2": 2,
        "q": 1,
    }


def test_only_a_runs_own_file_with_no_format_is_migrated(kept, tmp_path):
    text = "rel 1/4::q()"
    assert kept(text).stored_text == text
    assert kept(kept_program.with_header(text)).text == text
    with pytest.raises(InputError, match="has format 3"):
        kept(f"// compgen-scl program, format 3\n{text}")
    with pytest.raises(InputError, match=r"kept_program\.scl:1:\d+: the program ends too soon"):
        kept("rel q(")
    kept(text)
    (tmp_path / "settings.json").unlink()
    assert bundle(tmp_path / kept_program.NAME).text == text
