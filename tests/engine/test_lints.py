import warnings

import pytest

from compgen_scl._shipped import shipped_programs
from compgen_scl.engine import Module, ScallopWarning
from tests.engine.running import column, context_for

FACTS = 'type e(i32, i32), f(f32)\nrel colour = {(1, "red"), (2, "blue")}\nconst LIMIT = 3\n'


def warnings_of(program):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ScallopWarning)
        context_for(program).compile()
    return [str(each.message) for each in caught]


def test_an_undeclared_relation_is_empty_with_one_warning():
    program = "rel edge(1)\nrel q(x) = edge(x) and not egde(x) or egde(x)"
    [message] = warnings_of(program)
    assert message.splitlines() == [
        "<program>:2:28: unknown relation `egde`, which is taken to be empty",
        "  2 | rel q(x) = edge(x) and not egde(x) or egde(x)",
        "    |                            ^^^^",
        "  Did you mean `edge`?",
    ]
    with pytest.warns(ScallopWarning):
        assert column(program) == [1]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("q(a, b) = e(a, mid) and e(mdi, b)", "`mdi` is used only once"),
        ("q(node) = e(node, _) and e(_, nod)", "Did you mean `node`?"),
        ("q(parent) = e(parent, _) and e(_, parant)", "`parant` is used only once"),
        ("q(x) = e(x, LIMT)", "Did you mean `LIMIT`?"),
        ("q(node, n) = e(node, _) and n := count(x: e(Node, x))", "`Node` is used only once"),
        ("q(x) = e(x, y) and not e(x, _)", "because it also needs `e(x, y)`"),
        ("q(x) = e(x, y) and y != y", "compares a value with itself"),
        ("q(x) = e(x, _) and x == 1 and x == 2", "no value of `x`"),
        ("q(x) = e(x, _) and x > 2 and LIMIT > x", "no value of `x`"),
        ("q(x) = f(x) and x > 2.0 and x <= 2.0", "no value of `x`"),
        ('q(x) = colour(x, "bleu")', 'Did you mean "blue"?'),
        ("q(x) = sign(x, 2)\nrel sign(x, 1) = e(x, _)", "puts 2 in this column of `sign`"),
        ("q(y) = q(x) and e(x, y)", "no base case"),
    ],
)
def test_a_likely_mistake_is_warned_of_once(rule, words):
    [message] = warnings_of(f"{FACTS}rel {rule}")
    assert words in message
    assert message.startswith("<program>:4:")


@pytest.mark.parametrize(
    "rule",
    [
        "q(node1) = e(node1, _) and e(node2, _)",
        "q(lhs) = e(lhs, _) and e(rhs, _)",
        "q(box_a) = e(box_a, _) and e(box_b, _)",
        "q(item) = e(item, items)",
        "q(x) = e(x, y) and not e(y, x)",
        "q(x) = e(x, _) and (x == 1 or x == 2) and x != 1",
        "q(x) = f(x) and x > 2.0 and x < 3.0",
        "q(x) = e(x, 7)",
        'q(x) = colour(x, "pink")',
        "q(y) = e(0, y) or q(x) and e(x, y)",
        "q() = forall(x: e(x, x) implies x == x)",
    ],
)
def test_a_sound_rule_gets_no_warning(rule):
    assert warnings_of(f"{FACTS}rel {rule}") == []


@pytest.mark.parametrize("name", shipped_programs())
def test_the_shipped_programs_get_no_warning(name):
    assert warnings_of(f'import "{name}"') == []


def test_a_library_that_is_used_in_part_gets_no_warning():
    assert warnings_of('import "accumulator.scl"\ntype had(i64)\nrel step(0, HOLDS, x) = had(x)') == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rules",
    ["q() = p(1)", "q() = p(1)\nrel p(y) = p(x) and y == x % 2", "q() = p(1)\nrel p(0) = 2 > 1"],
    ids=["undeclared", "no base case", "no such value"],
)
def test_an_input_that_is_passed_is_not_taken_to_be_empty(rules):
    program = f"rel {rules}"
    assert len(warnings_of(program)) > 0
    assert Module(program=program, output_mappings={"q": ()})(p=[[(0.5, (1,))]]).item() == 0.5
    assert Module(program=program).derive([("p", (1,))], "q") == ((),)
    context = context_for(program)
    assert "p" in context.relations()
    assert context.run_batch({"p": [[(1,)]]}, "q") == [[()]]


@pytest.mark.filterwarnings("error")
def test_a_mapped_input_that_has_facts_of_its_own_is_not_taken_to_be_empty():
    options = {"facts": {"p": [(0.5, (1,))]}, "input_mappings": {"p": [1]}, "output_mappings": {"q": ()}}
    assert Module(program="type p(i32), e()\nrel q() = p(1) and e()", **options)(e=[[(0.5, ())]]).item() == 0.25


def test_a_misspelt_relation_is_reported_when_a_module_is_first_called():
    module = Module(program="type edge(i32)\nrel q() = edge(1) or egde(2)")
    with pytest.warns(ScallopWarning, match="Did you mean `edge`"):
        module.derive([("edge", (1,))], "q")
