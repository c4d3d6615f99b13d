import pickle

import pytest
import torch

import compgen_scl.engine as scallopy
from compgen_scl.engine import Context, Proof, ScallopError
from tests.engine.running import context_for

approx = pytest.approx
PATHS = "type edge(from: i32, to: i32)\nrel path(a, b) = edge(a, b) or path(a, m) and edge(m, b)"


def test_rules_of_one_shape_keep_their_own_names_values_and_places():
    context = context_for("rel a = {1, 2}\nrel longer = {5, 6}")
    context.add_rule("p(x + 1) = a(x) and x != 2")
    context.add_rule("  other( value - 100 ) = longer(value) /* a comment */ and value == 6")
    context.run()
    assert (context.relation("p"), context.relation("other")) == ([(2,)], [(-94,)])
    context.add_rule("wrong(unbound + 1) = a(x) and x != 2")
    with pytest.raises(ScallopError, match=r"<rule>:1:7: .*`unbound`"):
        context.run()


def test_a_program_can_be_built_in_pieces():
    context = Context()
    context.add_rule("path(a, c) = path(a, b), edge(b, c)")
    context.add_relation("edge", (int, scallopy.i32))
    context.add_relation("name", str)
    context.add_facts("edge", [(0, 1), (1, 2)])
    context.add_facts("name", ["bare"])
    context.add_rule("path(a, b) = edge(a, b)")
    assert context.has_relation("path")
    assert not context.relation_is_computed("path")

    context.run()

    assert context.relation("path") == [(0, 1), (0, 2), (1, 2)]
    assert context.relation("name") == [("bare",)]
    assert (context.relations(), context.num_relations()) == (["edge", "name", "path"], 3)


def test_a_relation_that_python_feeds_needs_no_type():
    context = context_for("rel q(x) = p(x, _)")
    context.add_facts("p", [("a", 1.5)])
    context.run()
    assert context.relation("q") == [("a",)]


def test_facts_may_be_tagged_certain_or_exclusive():
    context = context_for("type p(i32)\nrel pair(a, b) = p(a) and p(b) and a < b", "topkproofs")
    context.add_facts("p", [(0.4, (1,)), (0.6, 2), (None, (3,))], disjunctions=[[0, 1]])
    context.run()
    assert context.relation("pair") == [(approx(0.4), (1, 3)), (approx(0.6), (2, 3))]


def test_tensor_tags_of_facts_and_rules_get_gradients():
    fact, rule = torch.tensor(0.5, requires_grad=True), torch.tensor(0.2, requires_grad=True)
    context = context_for("type p(i32)", "difftopkproofs")
    context.add_facts("p", [(fact, (1,))])
    context.add_rule("q(x) = p(x)", tag=rule)
    context.run()
    [(tag, _)] = context.relation("q")
    tag.backward()
    assert (tag.item(), fact.grad.item(), rule.grad.item()) == approx((0.1, 0.2, 0.5))


def test_a_clone_is_independent_and_may_change_provenance():
    context = context_for(PATHS, "minmaxprob")
    context.add_facts("edge", [(0.5, (0, 1)), (0.4, (1, 2))])
    context.run()
    clone = context.clone(provenance="addmultprob")
    clone.add_facts("edge", [(0.1, (0, 2))])
    clone.run()
    context.run()
    assert (0.4, (0, 2)) in context.relation("path")
    assert (approx(0.3), (0, 2)) in clone.relation("path")


def test_a_context_can_be_pickled():
    context = context_for("rel q = {0.5::1; 0.5::2}", "exact")
    copy = pickle.loads(pickle.dumps(context))
    copy.run()
    assert copy.relation("q") == [(0.5, (1,)), (0.5, (2,))]


def test_the_iteration_limit_stops_a_recursion_early():
    context = context_for("rel n(0)\nrel n(x + 1) = n(x)")
    context.set_iter_limit(2)
    context.run()
    assert context.relation("n") == [(0,), (1,), (2,)]


def test_rows_of_probability_zero_are_kept_on_request():
    context = context_for("rel p = {0.0::1, 0.5::2}", "minmaxprob")
    context.run()
    assert context.relation("p") == [(0.5, (2,))]
    context.set_early_discard(False)
    context.run()
    assert context.relation("p") == [(0, (1,)), (0.5, (2,))]


def test_only_queried_relations_are_computed_until_another_is_read():
    context = context_for("rel p(1)\nrel q(x) = p(x)\nrel r(x) = p(x)\nquery q")
    context.run()
    assert [context.relation_is_computed(name) for name in "qr"] == [True, False]
    assert context.relation("r") == [(1,)]


def test_field_names_come_from_the_declaration():
    context = context_for(PATHS)
    assert context.relation_field_names("edge") == ["from", "to"]
    assert context.relation_field_names("path") == [None, None]


@pytest.mark.parametrize("provenance", ["topkproofs", "exact", "minmaxprob"])
def test_proofs_are_read_back_as_facts_best_first(provenance):
    context = context_for("rel a = {0.9::1, 0.5::2}\nrel b = {0.8::1}\nrel q() = a(x) and not b(x)", provenance)
    assert context.proofs("q") == {
        (): [Proof(approx(0.5), (("a", (2,)),)), Proof(approx(0.18), (("a", (1,)),), negated=(("b", (1,)),))]
    }


def test_under_unit_a_proof_names_every_fact_and_the_shortest_comes_first():
    context = context_for(PATHS + "\nrel edge = {(0, 1), (1, 2), (0, 2)}")
    proofs = context.proofs("path", [(0, 2), (2, 0)])
    assert list(proofs) == [(0, 2)]
    assert [proof.facts for proof in proofs[0, 2]] == [(("edge", (0, 2)),), (("edge", (0, 1)), ("edge", (1, 2)))]


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda context: context.add_facts("egde", []), "Did you mean `edge`?"),
        (lambda context: context.add_facts("edge", [(0.5, (0, "a"))]), r"is not a row of `edge\(i32, i32\)`"),
        (lambda context: context.add_facts("edge", [(0, 1, 2)]), r"Give each as `\(tag, row\)`"),
        (lambda context: context.add_facts("edge", [(0.5, (0, 1))], [[0, 1]]), "names a missing fact"),
        (lambda context: context.relation("path"), r"Call `run\(\)`"),
        (lambda context: context.relation("paht"), "Did you mean `path`?"),
        (lambda context: context.add_rule("rel p(1)"), "unexpected `rel`"),
        (lambda context: context.clone(provenance="topkprofs"), "Did you mean `topkproofs`?"),
        (lambda context: context.clone(k=0), "k is 0"),
        (lambda context: context.register_foreign_function(len), "@foreign_function"),
    ],
)
def test_misuse_is_explained_and_leaves_the_context_usable(misuse, words):
    context = context_for(PATHS, "topkproofs")
    with pytest.raises(ScallopError, match=words):
        misuse(context)
    context.run()
    assert context.relation("path") == []


@pytest.mark.parametrize("provenance", ["unit", "proofs", "tropical", "topkproofs", "diffaddmultprob", "exact"])
def test_a_batch_gives_what_a_clone_gives_for_each_sample(provenance):
    context = context_for(PATHS, provenance)
    samples = [[(0, 1), (1, 2)], [], [(0, 1), (1, 0), (1, 2)]]
    if context.requires_tag():
        samples = [[(0.25 if place else None, row) for place, row in enumerate(rows)] for rows in samples]
    groups, outputs, expected = [None, None, [[1, 2]]], ["edge", "path", "path"], []
    for facts, own, output in zip(samples, groups, outputs, strict=True):
        clone = context.clone()
        clone.add_facts("edge", facts, own)
        clone.run()
        expected.append(clone.relation(output))
    assert context.run_batch({"edge": [*samples[:2], (samples[2], groups[2])]}, outputs) == expected
    assert context.run_batch({"edge": []}, "path") == []
    with pytest.raises(ScallopError, match="not a batch"):
        context.run_batch({"edge": [5]}, "path")
    with pytest.raises(ScallopError, match="one number of samples"):
        context.run_batch({"edge": samples}, ["path"])


def test_a_batch_passes_gradients():
    tags = torch.tensor([0.5, 0.25], requires_grad=True)
    [rows] = context_for(PATHS, "difftopkproofs").run_batch({"edge": [[(tags[0], (0, 1)), (tags[1], (1, 2))]]}, "path")
    rows[1][0].backward()
    assert tags.grad.tolist() == [0.25, 0.5]


@pytest.mark.parametrize(
    ("provenance", "given", "kind"),
    [
        ("difftopkproofs", torch.tensor(0.5), torch.Tensor),
        ("difftopkproofs", 0.5, float),
        ("topkproofs", torch.tensor(0.5), float),
    ],
)
def test_a_differentiable_provenance_gives_tensors_for_tensors(provenance, given, kind):
    context = context_for(PATHS, provenance)
    context.add_facts("edge", [(given, (0, 1))])
    context.run()
    assert type(context.relation("path")[0][0]) is kind


def test_a_change_of_setting_leaves_no_stale_rows():
    context = context_for("rel 0.5::n(0)\nrel n(x + 1) = n(x) and x < 9\nrel none() = n(0) and not n(0 + 0)", "exact")
    context.run()
    context.set_iter_limit(2)
    assert (len(context.relation("n")), context.relation("none")) == (3, [])
    context.set_early_discard(False)
    assert context.relation("none") == [(0, ())]


@pytest.mark.parametrize("provenance", ["unit", "proofs", "minmaxprob", "topkproofs", "difftopbottomkclauses", "exact"])
def test_a_context_knows_whether_it_supports_disjunctions(provenance):
    context = context_for("rel s = {0.5::1; 0.5::2}\nrel both() = s(1) and s(2)", provenance)
    context.run()
    assert context.supports_disjunctions() == (context.relation("both") == [])


def test_a_context_answers_small_questions():
    context = Context("minmaxprob")
    context.add_relation("a", int, input_mapping=range(3))
    context.add_relation("b", int, non_probabilistic=True)
    assert [context.has_input_mapping(name) for name in "ab"] == [True, False]
    assert [context.relation_is_non_probabilistic(name) for name in "ab"] == [False, True]
    assert (context.is_probabilistic(), context.clone("unit").is_probabilistic()) == (True, False)
    assert context.add_item("query a(1)") == ["a(1)"]
    with pytest.raises(ScallopError, match="not a row of `b"):
        context.set_input_mapping("b", [(0, 1)])


def test_upstreams_monitors_are_warned_of():
    with pytest.warns(scallopy.ScallopWarning, match="`debug_provenance`"):
        context_for(PATHS, "difftopkproofs").forward_function("path", debug_provenance=True, retain_graph=True)


def test_a_mapping_can_number_its_exclusive_groups():
    mapping = scallopy.InputMapping({0: range(2), 1: range(2)}, disjunctive_dim=1, supports_disjunctions=True)
    samples = mapping.process_tensor(torch.ones(2, 2, 2))
    assert [[group for (_, group), _ in facts] for facts in samples] == [[0, 0, 1, 1], [2, 2, 3, 3]]


NUMBERED = "type a(i32)\nrel 0.5::lucky()\nrel q(x) = a(x) and not a(x + 1)\nrel q(9) = lucky()"


def test_the_debugging_provenance_gives_proofs_in_the_facts_own_numbers():
    context = context_for(NUMBERED, "difftopkproofsdebug")
    context.add_facts("a", [((0.5, 8), (0,)), ((0.25, 7), (1,))])
    context.run()
    assert context.relation("q") == [
        ((0.375, [[(False, 7), (True, 8)]]), (0,)),
        ((0.25, [[(True, 7)]]), (1,)),
        ((0.5, [[(True, ("lucky", ()))]]), (9,)),
    ]
    with pytest.raises(ScallopError, match="has no id"):
        context.add_facts("a", [(0.5, (2,))])


def test_a_module_under_the_debugging_provenance_adds_each_samples_proofs():
    module = scallopy.Module(program=NUMBERED, provenance="difftopkproofsdebug", output_mappings={"q": [0, 1]})
    inputs = [[((0.5, 1), (0,))], [((0.25, 4), (1,))]]
    values, proofs = module(a=inputs)
    assert (values.tolist(), proofs) == ([[0.5, 0], [0, 0.25]], [[[[(True, 1)]], []], [[], [[(True, 4)]]]])
    rows, _, proofs = module(a=inputs, output_mappings={"q": None})
    assert proofs[1][rows.index((1,))] == [[(True, 4)]]
    with pytest.raises(ScallopError, match="have no ids"):
        module(a=torch.ones(1, 2))


def test_upstreams_custom_provenances_are_refused_by_name():
    with pytest.raises(ScallopError, match="Subclass `Semiring`"):
        type("Own", (scallopy.ScallopProvenance,), {})
