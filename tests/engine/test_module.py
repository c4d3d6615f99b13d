import copy
import math
import pickle
import subprocess
import sys

import pytest
import torch

from compgen_scl.engine import Context, InputMapping, Module, ScallopError
from compgen_scl.engine.grounding.stratum import StratumGrounder
from tests.engine.running import DIFFERENTIABLE, DIGIT_SUM, context_for, digit_sum, value_and_gradient

approx = pytest.approx
A, B = torch.tensor([[0.1, 0.2, 0.7]]), torch.tensor([[0.5, 0.3, 0.2]])


@pytest.mark.parametrize("provenance", DIFFERENTIABLE)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_a_used_module_can_be_copied_and_pickled(provenance, duplicate):
    module = digit_sum(provenance)
    expected = module(a=A, b=B)
    torch.testing.assert_close(duplicate(module)(a=A, b=B), expected)


@pytest.mark.parametrize("provenance", DIFFERENTIABLE)
@pytest.mark.parametrize("bad", [math.nan, -0.01, 1.01, math.inf])
def test_a_bad_probability_is_named(provenance, bad):
    b = torch.tensor([[0.1, 0.1, 0.1], [0.1, 0.1, bad]])
    with pytest.raises(ScallopError, match=r"the tag of b\(2\) is .*\[0, 1\]"):
        digit_sum(provenance)(a=A.expand(2, 3), b=b)


@pytest.mark.parametrize("provenance", [name for name in DIFFERENTIABLE if "min" not in name and "max" not in name])
@pytest.mark.parametrize("corner", [(x, y, z) for x in (0.0, 1.0) for y in (0.0, 1.0) for z in (0.0, 1.0)])
def test_zero_and_one_give_the_right_gradient(provenance, corner):
    x, y, z = corner
    value, gradient = value_and_gradient("rel q() = a(0) and a(1) and not a(2)", provenance, list(corner))
    assert (value, gradient) == (x * y * (1 - z), approx([y * (1 - z), x * (1 - z), -x * y]))


@pytest.mark.parametrize("provenance", ["diffminmaxprob", "diffmaxmultprob", "diffnandminprob"])
@pytest.mark.parametrize("corner", [0.0, 1.0])
def test_a_tie_gives_one_operand_the_whole_gradient(provenance, corner):
    program = "rel q() = a(0) or a(1)" if "max" in provenance else "rel q() = a(0) and a(1)"
    value, gradient = value_and_gradient(program, provenance, [corner, corner])
    assert (value, sorted(gradient)) == (corner, [0, 1])


@pytest.mark.parametrize("provenance", DIFFERENTIABLE)
def test_an_empty_batch_or_relation_works(provenance):
    empty = torch.zeros(0, 3, requires_grad=True)
    result = digit_sum(provenance)(a=empty, b=empty)
    result.sum().backward()
    assert result.shape == (0, 5)
    assert digit_sum(provenance)(a=[], b=[]).shape == (0, 5)
    assert digit_sum(provenance)(a=A, b=[[]]).tolist() == [[0] * 5]
    assert digit_sum(provenance)(a=A).tolist() == [[0] * 5]
    rows, values = digit_sum(provenance, output_mapping=None)(a=[[], []], b=[[], []])
    assert (rows, values.shape) == ([], (2, 0))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("provenance", DIFFERENTIABLE)
def test_results_come_back_on_the_device_of_the_inputs(provenance):
    result = digit_sum(provenance)(a=A.cuda(), b=B.cuda())
    assert result.is_cuda
    torch.testing.assert_close(result.cpu(), digit_sum(provenance)(a=A, b=B))


def test_tensors_lists_and_certain_facts_mix_in_one_batch():
    rows, values = digit_sum("exact", output_mapping=None)(a=A.expand(2, 3), b=[[(0.5, 10)], [(None, (20,))]])
    assert rows == [(10,), (11,), (12,), (20,), (21,), (22,)]
    torch.testing.assert_close(values, torch.tensor([[0.05, 0.1, 0.35, 0, 0, 0], [0, 0, 0, 0.1, 0.2, 0.7]]))


def test_an_integer_tag_does_not_round_the_others():
    assert digit_sum()(a=[[(torch.tensor(1), 0), (0.5, 1)]], b=[[(None, 0)]])[0].tolist() == [1, 0.5, 0, 0, 0]


def test_k_follows_the_mode():
    module = digit_sum(train_k=1, test_k=2, output_mapping=1)
    assert module(a=A, b=B).item() == approx(0.1)
    assert module.eval()(a=A, b=B).item() == approx(0.1 + 0.03 - 0.003)


def test_outputs_can_be_chosen_for_one_call():
    module = digit_sum()
    result = module(a=A, b=B, output_relations=["total", "a"], output_mappings={"a": [2]})
    assert (result["total"].shape, result["a"].item()) == ((1, 5), approx(0.7))
    assert list(module(a=A, b=B, output_relations=[["total", "a"]])) == ["total", "a"]
    assert module(a=A, b=B, output_mappings=[0, 2**40])[0].tolist() == approx([0.05, 0])


def test_retain_topk_keeps_the_likeliest_facts_of_tensors_and_lists():
    module = digit_sum(retain_topk={"a": 1, "b": 1})
    assert module(a=A, b=[[(0.1, 0), (0.5, 1)]])[0].tolist() == approx([0, 0, 0, 0.35, 0])


def test_categorical_retention_draws_by_probability():
    torch.manual_seed(0)
    mapping = InputMapping(range(3), retain_k=1, sample_strategy="categorical")
    drawn = [row for [(_, row)] in mapping.process_tensor(A.expand(1000, 3))]
    assert drawn.count((2,)) / 1000 == approx(0.7, abs=0.05)


def test_a_mapping_describes_itself():
    grid, single = InputMapping({0: range(2), 1: ["a", "b", "c"]}), InputMapping(7)
    assert (grid.kind, grid.shape, grid.dimension, grid.is_singleton) == ("dict", (2, 3), 2, False)
    assert (single.kind, single.shape, single.is_singleton) == ("value", (), True)
    assert single.process_tensor(torch.tensor(0.5)) == [(0.5, (7,))]


def test_a_forward_function_keeps_the_facts_of_its_context():
    context = context_for(DIGIT_SUM, "diffaddmultprob")
    context.add_facts("b", [(0.5, (1,))])
    context.set_input_mapping("a", range(3))
    assert context.forward_function("total", range(4))(a=A)[0].tolist() == approx([0, 0.05, 0.1, 0.35])


def test_the_proofs_of_each_sample_can_be_read():
    first, second = digit_sum(k=1).proofs("total", [1], a=torch.cat([A, B]), b=torch.cat([B, A]))
    assert first[1,][0].facts == (("a", (1,)), ("b", (0,)))
    assert second[1,][0].facts == (("a", (0,)), ("b", (1,)))


def test_a_batch_is_grounded_at_once_and_not_again(monkeypatch):
    program = "type size(i32, i32), a(i32)\nrel big(o) = size(o, s) and s > 50\nrel q() = big(o) and a(o)"
    module = Module(
        None, program, non_probabilistic=["size"], input_mappings={"a": range(3)}, output_mappings={"q": ()}
    )
    grounded, ground = [], StratumGrounder.ground

    def counting(self, *arguments):
        grounded.extend(self.stratum.relations)
        ground(self, *arguments)

    monkeypatch.setattr(StratumGrounder, "ground", counting)
    for _ in range(2):
        result = module(a=A.expand(100, 3), size=[[(2, size)] for size in range(100)])

    assert result.tolist() == approx([0] * 51 + [0.7] * 49)
    assert (grounded.count("big"), grounded.count("q")) == (1, 1)


def test_a_batch_too_large_for_one_pass_gives_the_same_values_and_gradients():
    a = torch.rand(1500, 10, generator=torch.Generator().manual_seed(0), requires_grad=True)
    module = digit_sum(digits=10, k=9)
    whole, few = module(a=a, b=a.flip(1) / 2)[-3:], module(a=a[-3:], b=a[-3:].flip(1) / 2)
    torch.testing.assert_close(whole, few)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), a) for each in (whole, few)))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: digit_sum()(a=A, b=B[:, :2]), r"`b` has shape \(1, 2\).*\(batch, 3\)"),
        (lambda: digit_sum()(a=A, b=B.expand(2, 3)), "`a` has 1, `b` has 2"),
        (lambda: digit_sum()(a=A, bb=B), "Did you mean `b`?"),
        (lambda: digit_sum()(a=A, b=[[(0.5, "x")]]), "is not a row of"),
        (lambda: digit_sum()(a=A, b=[[(B, 1)]]), "is not one number"),
        (lambda: digit_sum()(a=A, b=[[(0.5, 1)]], disjunctions={"b": [[[0, 1]]]}), "names a missing fact"),
        (lambda: digit_sum()(a=A, b=3), "is not a batch"),
        (lambda: digit_sum()(), "no inputs"),
        (lambda: digit_sum(output_mapping=["x"])(a=A, b=B), "is not a row of `total"),
        (lambda: Module(program=DIGIT_SUM)(a=[[]]), "has no output"),
        (lambda: Module(program=DIGIT_SUM, output_relation="total")(a=A), "has no mapping"),
        (lambda: digit_sum(retain_topk={"b": 1})(a=A, b=B - 0.25), r"the tag of b\(2\)"),
        (lambda: InputMapping([(1, 2), (1,)]), "tuples of one length"),
        (lambda: digit_sum(retain_topk={"b": 1})(a=A, b=[[(0.5, 0), (-3, 1)]]), r"the tag of b\(1\)"),
        (lambda: digit_sum()(a=A, b=[[(0.5, ([1],))]]), "is not a row of"),
        (lambda: digit_sum()(a=A, b=[[(0.5, torch.tensor(1.5))]]), "one value of each"),
        (lambda: digit_sum()(a=[A[0], A[0, :2]]), "is not a batch"),
        (lambda: digit_sum()(b=[[(0.5, 0), (0.5, 1)]], disjunctions={"b": [[0, 1]]}), "not a list of exclusive groups"),
        (lambda: InputMapping([[1], [1, 2]]), "ragged"),
        (lambda: InputMapping(range(3), disjunctive_dim=1), "`disjunctive_dim` is 1"),
        (lambda: digit_sum("exact")(a=A, b=[[(0.9, 0), (0.9, 1)]], disjunctions={"b": [[[0, 1]]]}), "add up to 1.8"),
    ],
)
def test_a_bad_call_is_explained(call, words):
    with pytest.raises(ScallopError, match=words):
        call()


@pytest.mark.slow
def test_importing_the_engine_does_not_load_torchvision():
    code = "import sys, compgen_scl.engine; print(*{'torchvision'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_each_of_several_results_can_be_reshaped_and_changed_in_place():
    module = digit_sum(output_mapping=None)
    a = A.repeat(2, 1).requires_grad_()
    results = module(a=a, b=B.repeat(2, 1), output_mappings={"total": [0, 4], "a": [0, 1]})
    loss = results["total"].view(-1).log().sum()
    (loss + results["a"].mul_(2).sum()).backward()
    assert a.grad[0].tolist() == approx([1 / 0.1 + 2, 2, 1 / 0.7])


def test_facts_and_rules_that_a_context_gets_after_its_forward_function_count():
    context = Context("auto")
    context.add_program("type a(i32), b(i32)\nrel q() = a(x) and b(x)")
    context.set_input_mapping("a", range(2))
    live, frozen = (each.forward_function("q", ()) for each in (context, context.clone()))
    a, nothing = torch.tensor([[0.5, 0.25]]), [[]]
    context.add_facts("b", [(0.5, (0,))])
    assert live(a=a).item() == 0.25
    context.add_rule("q() = a(1)")
    assert live(a=a).item() == 1 - 0.75 * 0.75
    assert frozen(a=a, b=nothing).item() == 0


@pytest.mark.parametrize(("other", "result"), [(torch.float32, torch.float32), (torch.float64, torch.float64)])
def test_doubles_give_doubles_only_if_every_input_is_one(other, result):
    a, b = (torch.full((2, 3), 0.25, dtype=dtype, requires_grad=True) for dtype in (torch.float64, other))
    values = digit_sum()(a=a, b=b)
    values.sum().backward()
    assert (values.dtype, a.grad.dtype, b.grad.dtype) == (result, torch.float64, other)


@pytest.mark.parametrize("provenance", ["auto", "difftopkproofs", "diffaddmultprob", "sampledworlds"])
@pytest.mark.parametrize("facts", [[[], []], [[(None, (1,))], []]], ids=["no facts", "certain facts"])
def test_a_batch_in_which_nothing_is_uncertain_can_be_backpropagated(provenance, facts):
    values = digit_sum(provenance)(a=facts, b=facts)
    values.sum().backward()
    assert values.sum().item() == len(facts[0])
