"""A module that is called again with tensors of the same shapes takes a short way, to the same results."""

import pytest
import torch

from compgen_scl.engine import InputMapping, Module, ScallopError, ScallopWarning, measure
from compgen_scl.engine.runtime.session import Session
from tests.engine.running import DIFFERENTIABLE, digit_sum

PROGRAM = """
    type a(i32, i32), b(i32), c()
    rel path(x, y) = a(x, y) or path(x, z) and a(z, y)
    rel 0.9::q(y) = b(x) and path(x, y) and not c()
"""
MAPPINGS = {"a": {0: range(2), 1: range(3)}, "b": range(2), "c": ()}


def module_for(provenance, output_mapping=range(3), **options):
    outputs = {"output_relation": "q", "output_mapping": output_mapping}
    return Module(program=PROGRAM, provenance=provenance, input_mappings=MAPPINGS, **outputs, **options)


def inputs_for(seed, samples=2, dtype=torch.float64):
    shapes, generator = {"b": (2,), "a": (2, 3), "c": ()}, torch.Generator().manual_seed(seed)
    return {
        name: torch.rand(samples, *shape, dtype=dtype, generator=generator).requires_grad_(name != "b")
        for name, shape in shapes.items()
    }


def outcome(module, inputs):
    torch.manual_seed(0)
    *rows, values = result if isinstance(result := module(**inputs), tuple) else (result,)
    return rows, values, torch.autograd.grad(values.square().sum(), [inputs["a"], inputs["c"]])


@pytest.fixture
def long_ways(monkeypatch):
    calls, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda *given: calls.append(1) or run(*given))
    return calls


@pytest.mark.parametrize("provenance", [*DIFFERENTIABLE, "auto", "sampledworlds"])
@pytest.mark.parametrize("output_mapping", [range(3), 1, None])
def test_each_call_gives_what_a_new_module_gives(provenance, output_mapping):
    module = module_for(provenance, output_mapping)
    for seed, samples in enumerate([2, 2, 2, 1, 1, 2]):
        inputs, new = inputs_for(seed, samples), module_for(provenance, output_mapping)
        if seed == 2:
            inputs["a"].data[0, 0, 1] = 0
        torch.testing.assert_close(outcome(module, inputs), outcome(new, inputs), rtol=0, atol=0)
        assert repr(module.precision) == repr(new.precision)


def test_only_a_call_like_the_last_takes_the_short_way(long_ways):
    module = module_for("difftopkproofs", train_k=1, test_k=3)
    first, second = (module(**inputs_for(0)) for _ in range(2))
    assert len(long_ways) == 1 and second.equal(first)
    assert (module.eval()(**inputs_for(0)) > first).any()
    assert module(**inputs_for(0, dtype=torch.float32)).dtype is torch.float32
    with measure() as measurement:
        module(**inputs_for(0, dtype=torch.float32))
    assert len(long_ways) == 4 and measurement.seconds > 0


def test_the_short_way_has_second_derivatives_and_takes_one_tensor_twice(long_ways):
    module, chances = digit_sum("exact"), torch.tensor([[0.2, 0.3, 0.4]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: module(a=x, b=x), chances)
    assert torch.autograd.gradgradcheck(lambda x: module(a=x, b=x), chances)
    assert len(long_ways) == 1
    jacobian = torch.autograd.functional.jacobian(lambda x: module(a=x, b=x), chances)
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        torch.testing.assert_close(transform(lambda x: module(a=x, b=x))(chances), jacobian)


def test_the_short_way_still_refuses_warns_and_sees_changes():
    module, inputs = module_for("auto"), inputs_for(0)
    before = [module(**inputs) for _ in range(2)][-1]
    with pytest.raises(ScallopError, match=r"b\(0\)"):
        module(**inputs | {"b": inputs["b"] + 1})
    for _ in range(3):
        with pytest.warns(ScallopWarning, match="no input `c`"):
            module(a=inputs["a"], b=inputs["b"])
    module.ctx.add_facts("q", [(None, 0)])
    assert (before[:, 0] < 1).all() and (module(**inputs)[:, 0] == 1).all()


def test_facts_that_are_retained_are_chosen_anew_at_each_call():
    mappings = {"a": InputMapping(range(3), retain_k=1)}
    module = Module(program="type a(i32)\nrel q(x) = a(x)", input_mappings=mappings, output_mappings={"q": range(3)})
    for chances in ([0.5, 0.25, 0], [0.5, 0.25, 0], [0, 0.25, 0.5]):
        assert module(a=torch.tensor([chances])).tolist() == [[chance * (chance == 0.5) for chance in chances]]
