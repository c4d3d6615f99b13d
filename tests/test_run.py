import json
import re

import pytest

from compgen_scl.run import main

PROGRAM = """
rel edge = {0.9::("a", "b"), 0.5::("b", "c"), 0.2::("a", "c")}
rel reach(y) = edge("a", y) or reach(x) and edge(x, y)
query reach
"""


@pytest.fixture
def run(tmp_path, capsys):
    def run(*flags, program=PROGRAM):
        path = tmp_path / "main.scl"
        path.write_text(program)
        return main([str(path), *flags]), *capsys.readouterr()

    return run


def test_the_queried_relations_are_printed(run):
    assert run("--provenance", "unit") == (0, 'reach("b")\nreach("c")\n', "")


def test_a_program_with_probabilities_gets_auto_unless_k_is_named(run):
    assert run() == (0, '// Exact probabilities.\n0.9::reach("b")\n0.56::reach("c")\n', "")
    report = json.loads(run("--json")[1])
    assert report["provenance"] == "auto"
    assert report["relations"]["reach"][0] == {"row": ["b"], "tag": 0.9, "method": "exact", "standard_error": 0}
    assert run("--k", "1")[1] == '0.9::reach("b")\n0.45::reach("c")\n'


@pytest.mark.parametrize("flags", [("--limit", "compilation=1"), ("--provenance", "sampledworlds")])
def test_a_sampled_row_says_so_and_is_the_same_each_time(run, flags):
    grid = """
        rel 0.6::edge(a, b) = a in 0..36 and (b == a + 6 or b == a + 1 and b % 6 > 0) and b < 36
        rel reached(b) = b == 0 or reached(a) and (edge(a, b) or edge(b, a))
        query reached(35)
    """
    (_, out, _), again = (run(*flags, program=grid) for _ in range(2))
    assert re.search(r"(?m)^0\.[34]\d+::reached\(35\)  // sampled, standard error 0\.00\d+$", out)
    assert out == again[1]


def test_provenance_and_k_set_the_tags(run):
    assert run("--provenance", "topkproofs", "--k", "1")[1] == '0.9::reach("b")\n0.45::reach("c")\n'


def test_a_query_on_the_command_line_replaces_those_in_the_file(run):
    assert run("--query", "p", "--query", "e", program="type e(i32)\nrel p(0.1, true)\nrel q(1)\nquery q")[1] == (
        "p(0.1, true)\n// e is empty\n"
    )


def test_explain_lists_the_proofs(run):
    assert run("--provenance", "exact", "--explain")[1].splitlines()[2:] == [
        '0.56::reach("c")',
        '    because edge("a", "b") and edge("b", "c")  (0.45)',
        '    because edge("a", "c")  (0.2)',
    ]


def test_json_is_all_that_is_written(run):
    report = json.loads(run("--provenance", "minmaxprob", "--explain", "--json")[1])
    proof = {"probability": 0.9, "facts": [["edge", ["a", "b"]]], "negated": []}
    assert report["format"] == 1
    assert report["relations"]["reach"][0] == {"row": ["b"], "tag": 0.9, "proofs": [proof]}


def test_infinity_and_control_characters_stay_text(run):
    program = 'rel p(1.0 / 0.0, "\x1b[2J")'
    assert run(program=program)[1] == 'p(inf, "\\x1b[2J")\n'
    assert json.loads(run("--json", program=program)[1])["relations"]["p"] == [{"row": ["inf", "\x1b[2J"]}]


@pytest.mark.parametrize("flags", [[], ["--provenance", "minmaxprob"]])
def test_a_relation_of_several_blocks_is_written_whole(run, monkeypatch, flags):
    monkeypatch.setattr("compgen_scl.cli.listing._ROWS_IN_A_BLOCK", 2)
    program = 'type e(i32)\nrel p = {(1, "%s", 0.0), (2, "a\\"", -0.0), (3, "%s", 0.5)}\nrel q()'
    lines = [line.rpartition("::")[2] for line in run(*flags, program=program)[1].splitlines()]
    assert lines == ["// e is empty", 'p(1, "%s", 0.0)', 'p(2, "a\\"", 0.0)', 'p(3, "%s", 0.5)', "q()"]
    relations = json.loads(run("--json", *flags, program=program)[1])["relations"]
    assert {name: [each["row"] for each in rows] for name, rows in relations.items()} == {
        "e": [],
        "p": [[1, "%s", 0], [2, 'a"', 0], [3, "%s", 0.5]],
        "q": [[]],
    }


def test_a_limit_is_set_from_the_command_line(run):
    program = "rel n(0)\nrel n(x + 1) = n(x) and x < 9"
    status, out, error = run("--limit", "rounds=5", program=program)
    assert (status, out) == (2, "")
    assert "main.scl:2:5" in error
    assert run("--limit", "rounds=50", program=program)[0] == 0


@pytest.mark.parametrize(
    ("flags", "words"), [(["--query", "raech"], "`reach`?"), (["--provenance", "exakt"], "`exact`?")]
)
def test_a_misspelt_name_gets_a_suggestion(run, flags, words):
    status, out, error = run("--json", *flags)
    assert (status, out) == (2, "")
    assert words in error


def test_the_debugging_flags_have_json_too(run):
    flags = "--why", 'reach("c")', "--why-not", 'reach("a")', "--profile", "--json", "--provenance", "exact"
    report = json.loads(run(*flags)[1])
    assert [(step["depth"], step["tag"]) for step in report["why"][0] if step["kind"] == "fact"] == [(2, 0.9), (1, 0.5)]
    assert report["why_not"][0]["attempts"][0]["failures"] == ['edge("b", "a")', 'edge("c", "a")']
    assert [rule["rows"] for rule in report["profile"]] == [2]


def test_a_recursive_rule_shows_a_plan_for_each_branch(run):
    plan = [line.strip() for line in run("--show-plan")[1].splitlines()[1:]]
    assert plan == [
        'scan edge("a", y)',
        "project reach(y)",
        "",
        "scan new reach(x)",
        "join edge(x, y) on x",
        "project reach(y)",
    ]
