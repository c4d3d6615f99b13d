"""Numbers that come out of tensors and arrays are values wherever a row is taken."""

import numpy as np
import pytest
import torch

from compgen_scl.engine import FactBatch, Module, Sample, ScallopError
from tests.engine.running import context_for

SHIFT = "type a(i32)\nrel q(n + 10) = a(n)"
KINDS = {
    "tensor": torch.tensor,
    "tensor with an axis": lambda number: torch.tensor([number]),
    "NumPy scalar": lambda number: np.array([number])[0],
    "array": np.array,
}


@pytest.fixture(params=KINDS.values(), ids=KINDS)
def boxed(request):
    return request.param


@pytest.mark.parametrize("declaration", ["type p(usize, f32, bool)\n", ""])
def test_a_fact_holds_plain_values_whether_or_not_its_relation_is_declared(boxed, declaration):
    context = context_for(f"{declaration}rel q(a, b, c) = p(a, b, c)")
    context.add_facts("p", [(boxed(3), boxed(0.5), boxed(True)), (3, 0.5, True)])
    context.run()
    [row] = context.relation("q")
    assert (row, list(map(type, row))) == ((3, 0.5, True), [int, float, bool])


def test_a_context_takes_them_in_batches_and_questions(boxed):
    context = context_for(SHIFT, "topkproofs")
    assert context.run_batch({"a": [[(0.5, (boxed(1),))], [(0.25, boxed(2))]]}, "q") == [
        [(0.5, (11,))],
        [(0.25, (12,))],
    ]
    context.add_facts("a", [(0.5, (boxed(1),))])
    assert context.why("q", (boxed(11),)).text == "q(11)"
    assert context.why_not("q", boxed(12)).text == "q(12)"
    assert context.proofs("q", [boxed(11)])[11,][0].facts == (("a", (1,)),)


def test_a_module_takes_them_in_inputs_mappings_and_wanted_rows(boxed):
    mappings = {"input_mappings": {"a": [boxed(1), boxed(2)]}, "output_mappings": {"q": [boxed(12), boxed(2**40)]}}
    module = Module(program=SHIFT, **mappings)
    assert module(a=torch.tensor([[0.5, 0.25]])).tolist() == [[0.25, 0]]
    assert module(a=[[(0.5, (boxed(2),))]]).tolist() == [[0.5, 0]]
    labels = [[(boxed(11),)], [(boxed(12),)]]
    assert module(a=torch.tensor([[0.5, 0.25]] * 2), output_mappings=labels).tolist() == [[0.5], [0.25]]
    batch = FactBatch([Sample(uncertain=(("a", (boxed(1),)),))], torch.tensor([0.5]))
    assert module.infer(batch, "q", [[(boxed(11),)]]).probabilities.tolist() == [[0.5]]


@pytest.mark.parametrize("array", [torch.tensor, np.array])
def test_an_array_is_a_mapping_and_a_vector_is_a_row(array):
    module = Module(
        program="rel q(x + y) = pair(x, y) or single(x) and y == 0",
        input_mappings={"single": array([4, 5])},
        output_mappings={"q": array([3, 5])},
    )
    pairs = [[(0.5, row) for row in array([[1, 2], [2, 2]])]]
    assert module(single=torch.tensor([[0.0, 0.25]]), pair=pairs).tolist() == [[0.5, 0.25]]


@pytest.mark.parametrize("value", [torch.tensor(1.5), torch.tensor([1, 2]), torch.tensor(2**40), torch.tensor(True)])
def test_a_tensor_that_is_no_value_of_its_column_is_refused(value):
    with pytest.raises(ScallopError, match=r"is not a row of `a\(i32\)`"):
        context_for(SHIFT).add_facts("a", [(value,)])
