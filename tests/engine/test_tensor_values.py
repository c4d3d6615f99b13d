"""The type `Tensor`."""

import pickle

import pytest
import torch
from torch.nn.functional import cosine_similarity

import compgen_scl.engine as scallopy
from compgen_scl.engine import Facts, Limits, Module, ScallopError, foreign_function, foreign_predicate
from tests.engine.running import context_for, refusal

PAIR = "type left(Tensor), right(Tensor)\n"
X, Y = torch.tensor([1.0, 2.0, -2.0]), torch.tensor([2.0, 1.0, 4.0])


def pair_context(rules, left=X, right=Y, provenance="unit", **options):
    context = context_for(PAIR + rules, provenance, **options)
    context.set_non_probabilistic(["left", "right"])
    context.add_facts("left", [(left,)])
    context.add_facts("right", [(right,)])
    return context


def result(*arguments, **options):
    context = pair_context(*arguments, **options)
    context.run()
    return context.relation("q")


def pair_module(rules, **options):
    return Module(program=PAIR + rules, non_probabilistic=["left", "right"], **options)


def batch(tensors):
    return [[(tensor,)] for tensor in tensors]


@pytest.mark.parametrize(
    ("expression", "compute"),
    [
        ("a + b * a - b / a", lambda a, b: a + b * a - b / a),
        ("-a * 2 + 0.1 - 3.0 / b", lambda a, b: -a * 2 + 0.1 - 3 / b),
        ("$dot(a - b, b) * a", lambda a, b: (a - b).dot(b) * a),
        ("if $dim(a) == 1 then a / $dim(b) else b", lambda a, b: a / 1),
    ],
)
def test_arithmetic_has_the_values_and_gradients_that_torch_gives(expression, compute):
    a, b = X.double().requires_grad_(), Y.double().requires_grad_()
    [(found,)] = result(f"rel q({expression}) = left(a) and right(b)", a, b)
    assert torch.equal(found, compute(a, b))
    assert torch.equal(*(torch.autograd.grad(each.sum(), a)[0] for each in (found, compute(a, b))))


def test_a_tensor_comes_back_as_the_very_object_and_equal_ones_stay_apart():
    twin = X.clone()
    rows = result("rel q(t) = left(t) or right(t) or left(t) and right(t)", X, twin)
    assert [id(tensor) for (tensor,) in rows] == [id(X), id(twin)]
    assert [result("rel q() = left(a) and right(b) and a == b", X, other) for other in (X, twin)] == [[()], []]


def test_an_expression_is_one_tensor_wherever_it_is_written():
    rules = "rel q(a + b) = left(a) and right(b)\nrel q(c) = right(b) and left(a) and c == a + b"
    assert len(result(rules)) == 1


def test_a_recursion_can_add_up_tensors():
    rules = "rel total(0, a) = left(a)\nrel total(i + 1, t + b) = total(i, t) and right(b) and i < 3"
    [(total,)] = result(rules + "\nrel q(t) = total(3, t)")
    assert torch.equal(total, X + 3 * Y)


def test_a_tensor_has_a_shape_and_may_be_counted_or_stand_in_a_term():
    assert result("rel q(axis, size) = left(a) and tensor_shape(a, axis, size)", torch.ones(2, 5)) == [(0, 2), (1, 5)]
    rules = "type Box = Boxed(Tensor)\nrel box(new Boxed(t)) = left(t) or right(t)\n"
    assert result(rules + "rel q = count(t: box(e) and case e is Boxed(t))") == [(2,)]


def test_an_undeclared_column_takes_its_type_from_the_tensor():
    context = context_for("rel q(a * 2) = p(a)")
    context.add_facts("p", [(X,)])
    context.run()
    assert torch.equal(context.relation("q")[0][0], 2 * X)


@pytest.mark.parametrize("provenance", ["auto", "difftopkproofs", "diffaddmultprob"])
def test_soft_equality_is_the_cosine_plus_a_half_with_its_gradient(provenance):
    rules = "rel q(0) = left(a) and right(b) and soft_eq<Tensor>(a, b)\nrel q(1) = left(a), right(b), soft_neq(a, b)"
    module = pair_module(rules, provenance=provenance, output_mappings={"q": [0, 1]})
    lefts, rights = torch.stack([X, Y]).double().requires_grad_(), torch.stack([Y, -X]).double()
    alike = cosine_similarity(lefts, rights) + 0.5
    torch.testing.assert_close(module(left=batch(lefts), right=batch(rights)), torch.stack([alike, 1 - alike], 1))
    assert torch.autograd.gradcheck(lambda lefts: module(left=batch(lefts), right=batch(rights)), lefts)


def test_soft_equality_is_a_probability_that_rises_with_the_cosine_all_the_way():
    angles = torch.linspace(torch.pi, 0, 25, dtype=torch.float64)
    module = pair_module("rel q() = left(a) and right(b) and soft_eq(a, b)", output_mappings={"q": ()})
    found = module(left=batch(torch.stack([angles.cos(), angles.sin()], 1)), right=batch([torch.eye(2)[:1]] * 25))
    assert (found.diff() > 0).all()
    assert found[[0, -1]].tolist() == pytest.approx([0, 1])
    torch.testing.assert_close(found, (angles.cos() + 0.5).clamp(0, 1), atol=1e-3, rtol=0)


def test_foreign_code_takes_and_gives_tensors():
    @foreign_function
    def blank(size: int) -> torch.Tensor:
        return torch.zeros(size, dtype=torch.uint8)

    @foreign_predicate
    def halves(image: scallopy.Tensor) -> Facts[None, tuple[scallopy.usize, scallopy.Tensor]]:
        yield from enumerate(image.chunk(2))

    program = "type size(usize)\nrel q(i, half) = size(n) and halves($blank(n), i, half)"
    options = {"foreign_functions": [blank], "foreign_predicates": [halves], "non_probabilistic": ["size"]}
    module = Module(program=program, output_relation="q", **options)
    rows, probabilities = module(size=[[3], [4]])
    assert [(i, len(half)) for i, half in rows] == [(0, 2), (0, 2), (1, 1), (1, 2)]
    assert probabilities.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1]]
    assert module.precision.methods.shape == (2, 4)
    assert [len(half) for _, half in module.derive([("size", (5,))], "q")] == [3, 2]
    assert [len(half) for _, half in module.likeliest_worlds("q(0, _)", size=[[5]])[0]["q"]] == [3, 2]


def test_questions_work_on_rows_that_hold_tensors():
    rules = "rel sum(a + b) = left(a) and right(b)\nrel q(s) = sum(s) and left(a) and soft_eq(s, a)"
    context = pair_context(rules, provenance="auto")
    context.run()
    [(tag, row)] = context.relation("q")
    assert context.proofs("q")[row][0].probability == pytest.approx(tag)
    assert "sum(tensor[3])" in str(context.why("q", row))
    assert context.why_not("q", (X,)).attempts
    sample = pair_module(rules).context_for(0, left=batch([X]), right=batch([Y]))
    assert sample.why("q(_)").tag == pytest.approx(tag)


def test_a_context_with_tensors_can_be_pickled():
    context = pair_context("rel q(a + b) = left(a) and right(b)")
    context.run()
    copy = pickle.loads(pickle.dumps(context))
    copy.run()
    assert torch.equal(copy.relation("q")[0][0], X + Y)


@pytest.mark.parametrize("use", ["c == a + b", "c == $dot(a, b)", "soft_eq(a, b)"])
def test_shapes_that_do_not_fit_are_refused_at_the_rule(use):
    with pytest.raises(ScallopError, match=r"<program>:2:\d+: this cannot combine .* \(3,\) and \(2,\)"):
        result(f"rel q({'c' * ('c ==' in use)}) = left(a) and right(b) and {use}", X, torch.ones(2))


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("rel q() = left(a) and right(b) and a < b", "expected a value that is not a tensor"),
        ("rel q = max(a: left(a))", "in `max`, expected a value that is not a tensor"),
        ("rel q($hash(a)) = left(a)", "expected a value that is not a tensor"),
        ("rel q(a as f32) = left(a)", "Tensor cannot be cast to f32"),
        ("rel a::q() = left(a)", "in a tag, expected a number"),
        ("rel left(1)", "expected Tensor"),
        (f'@file("{__file__}")\ntype q(Tensor)'.replace("\\", "/"), "cannot fill a column of tensors"),
    ],
)
def test_what_a_tensor_cannot_do_is_refused(rule, words):
    assert words in refusal(PAIR + rule)


def test_a_recursion_that_fills_the_memory_with_tensors_is_stopped():
    with pytest.raises(ScallopError, match="computes too many tensors"):
        result("rel q(a) = left(a)\nrel q(t + t) = q(t)", limits=Limits(tensors=100))
