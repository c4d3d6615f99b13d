"""Clones share compiled programs and circuits, and must still give what a context made afresh gives."""

import copy
import gc
import pickle
import random
import warnings
import weakref

import pytest
import torch

from compgen_scl.engine import Context, ScallopError, ScallopWarning, foreign_function
from compgen_scl.engine.analysis import compiler
from tests.engine.running import context_for

DECLARATIONS = """
    type p0(i32, i32), p1(i32, i32), p2(i32, i32), p3(i32, i32), p4(i32, i32), wide(u8, u8), other_wide(u8, u8)
    rel known = {(0, 1), (1, 2)}
    rel seen(a) = p4(a, _)
"""
RULES = [
    "{0}(a, c) = {1}(a, b) and {1}(b, c)",
    "{0}(a, c) = {1}(a, c) or ({0}(a, b) and {1}(b, c))",
    "{0}(a, b) = {1}(a, b) and not {1}(b, a)",
    "{0}(a, b) = {1}(a, b) and known(a, _)",
    "{0}(a, b + 1) = {1}(a, b)",
    "{0}(a, b + 2) = {1}(a, b)",
    "{0}(a, n as i32) = n := count(b: {1}(a, b))",
]


@pytest.fixture
def compilations(monkeypatch):
    sources, compile = [], compiler._compile
    monkeypatch.setattr(compiler, "_compile", lambda source: sources.append(source) or compile(source))
    return sources


def results(context):
    context.run()
    return {name: context.relation(name) for name in context.computed_relations()}


@pytest.mark.parametrize("provenance", ["unit", "auto", "minmaxprob", "addmultprob", "topkproofs"])
def test_a_clone_gives_what_a_new_context_gives(provenance):
    base, draw = context_for(DECLARATIONS, provenance), random.Random(0)
    for _ in range(40):
        rule, (head, body) = draw.choice(RULES), draw.sample(["p0", "p1", "p2", "p3", "p4"], 2)
        rows = draw.sample([(a, b) for a in range(3) for b in range(3) if a < b or provenance != "addmultprob"], 3)
        facts = rows if provenance == "unit" else [(draw.choice([None, draw.random() / 2]), row) for row in rows]
        groups = draw.choice([None, [[0, 1]]]) if provenance in ("auto", "topkproofs") else None
        clone, new = base.clone(), context_for(DECLARATIONS, provenance)
        for context in (clone, new):
            context.add_rule(rule.format(head, body))
            context.add_facts(body, facts, groups)
        ours, expected = results(clone), results(new)
        if provenance != "unit":
            expected = {name: [(pytest.approx(tag), row) for tag, row in own] for name, own in expected.items()}
        assert list(ours.items()) == list(expected.items())


def test_clones_that_differ_in_names_and_facts_are_compiled_twice_in_all(compilations):
    base = context_for(DECLARATIONS, "difftopkproofs")
    for number, (head, body) in enumerate([("p0", "p1"), ("p1", "p0"), ("p3", "p2"), ("p2", "p1"), ("p0", "p3")]):
        clone, weight = base.clone(), torch.tensor(0.5, requires_grad=True)
        clone.add_relation(f"w{number}", ())
        clone.add_facts(f"w{number}", [(weight, ())])
        clone.add_facts(body, [(0.25, (number, 7))])
        clone.add_rule(f"{head}(b, a) = {body}(a, b) and w{number}()")
        clone.run()
        [(tag, row)] = clone.relation(head)
        tag.backward()
        assert (tag.item(), row, weight.grad.item()) == (0.125, (7, number), 0.25)
    assert len(compilations) == 2


def test_types_constants_and_queries_tell_clones_apart():
    base = context_for(DECLARATIONS)
    for _ in range(3):
        for head, body, expected in [("p0", "p1", [(-1, 2)]), ("wide", "other_wide", [])]:
            clone = base.clone()
            clone.add_rule(f"{head}(a - b, b) = {body}(a, b)")
            clone.add_facts(body, [(1, 2)])
            assert results(clone)[head] == expected
        for written, value in [("1", 1), ("1.0", 1.0), ("true", True)]:
            clone = base.clone()
            clone.add_program(f"rel constant({written})\nquery constant")
            assert repr(results(clone)) == repr({"constant": [(value,)]})
        for row, half in [((3,), 1), ((3.0,), 1.5)]:
            clone = base.clone()
            clone.add_rule("half(x / 2) = untyped(x)")
            clone.add_facts("untyped", [row])
            assert results(clone)["half"] == [(half,)]


def test_errors_warnings_and_explanations_have_the_clones_own_names():
    base = context_for(DECLARATIONS, "auto")

    def clone_with(head, body, tag):
        clone = base.clone()
        clone.add_rule(f"{head}(a, b) = {body}(b, a)")
        clone.add_facts(body, [(tag, (1, 2))])
        clone.run()
        return clone

    for _ in range(3):
        clone_with("p0", "p1", 0.5)
    assert "p3(1, 2)" in str(clone_with("p2", "p3", 0.5).why("p2(2, 1)"))
    with pytest.raises(ScallopError, match=r"p3\(1, 2\)"):
        clone_with("p2", "p3", 1.5)
    with pytest.raises(ScallopError, match="unknown relation `p9`"):
        clone_with("p2", "p3", 0.5).relation("p9")
    for name in ["one", "two", "three", "four"]:
        clone = base.clone()
        clone.add_rule(f"p0(a, b) = {name}(a, b)")
        with pytest.warns(ScallopWarning, match=f"unknown relation `{name}`"):
            clone.run()


def test_what_is_added_to_the_original_later_reaches_only_later_clones():
    base = context_for("type a(i32)\nrel q(x + 1) = a(x)")
    early = [base.clone() for _ in range(3)]
    base.add_facts("a", [1])
    for clone, expected in [*((each, [(6,)]) for each in early), *((base.clone(), [(2,), (6,)]) for _ in range(3))]:
        clone.add_facts("a", [5])
        assert results(clone)["q"] == expected


def test_each_clone_calls_foreign_code_anew():
    base, calls = context_for("type a(i32)\nrel q($counted(x)) = a(x)"), []

    @foreign_function
    def counted(x: int) -> int:
        calls.append(x)
        return len(calls)

    base.register_foreign_function(counted)
    for expected in range(1, 5):
        clone = base.clone()
        clone.add_facts("a", [0])
        assert results(clone)["q"] == [(expected,)]


def test_each_clone_draws_its_own_worlds():
    base, estimates = context_for("type a(i32)\nrel q() = a(_)", "sampledworlds"), []
    for seed in (1, 2, 3, 1):
        clone = base.clone()
        clone.add_facts("a", [(0.3, value) for value in range(4)])
        torch.manual_seed(seed)
        estimates.append(results(clone)["q"][0][0])
    assert estimates[0] == estimates[3] and len(set(estimates)) == 3


def test_a_finished_clones_tensors_are_freed():
    base, tensors = context_for("type a(i32)\nrel q() = a(_)", "difftopkproofs"), []
    for _ in range(4):
        clone, tag = base.clone(), torch.rand((), requires_grad=True) / 2
        clone.add_facts("a", [(tag, 1)])
        clone.run()
        tensors.append(weakref.ref(tag))
    del clone, tag
    gc.collect()
    assert not any(tensor() is not None for tensor in tensors)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda context: pickle.loads(pickle.dumps(context))])
def test_a_clone_and_its_original_can_be_copied(copied):
    base = Context()
    base.add_program("type a(i32)\nrel q(x + 1) = a(x)")
    clone = base.clone()
    clone.add_facts("a", [1])
    clone.run()
    with warnings.catch_warnings(action="error"):
        assert (results(copied(clone))["q"], results(copied(base))["q"]) == ([(2,)], [])
