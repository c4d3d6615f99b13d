import pytest
import torch

from compgen_scl.engine import Context, FactBatch, Module, Sample, measure
from compgen_scl.engine.backends.cpu import CpuBackend

PROGRAM = "type heads(i32)\nrel some() = heads(_)\nrel any() = heads(_)"


def top_1():
    return Module(program=PROGRAM, k=1, input_mappings={"heads": range(2)}, output_mappings={"some": ()})


def test_coverage_is_the_mean_share_over_the_samples_in_which_something_can_hold():
    with measure(coverage=True) as reasoning:
        kept = top_1()(heads=torch.tensor([[0.5, 0.5], [0.9, 0], [0, 0]]))
    assert kept.tolist() == pytest.approx([0.5, 0.9, 0])
    assert reasoning.coverage == pytest.approx((0.5 / 0.75 + 1) / 2)
    assert reasoning.precision == {"method": "top-k", "standard_error": None, "rows": {"top-k": 3}}


def test_the_output_that_loses_most_counts():
    module, sample = top_1(), Sample(uncertain=(("heads", (0,)), ("heads", (1,))))
    with measure(coverage=True) as reasoning:
        module(heads=torch.tensor([[0.9, 0]]))
        module.infer(FactBatch([sample], torch.tensor([0.2, 0.2])), "any")
    assert reasoning.coverage == pytest.approx(0.2 / 0.36)


@pytest.mark.parametrize("query", ["query some", ""])
def test_a_context_is_measured_as_a_module_is_and_its_input_facts_hide_no_loss(query):
    context = Context("topkproofs", k=1)
    context.add_program("rel heads = {0.5::0, 0.5::1}\nrel some() = heads(_)\n" + query)
    with measure(coverage=True) as reasoning:
        context.run()
    assert reasoning.seconds > 0
    assert reasoning.coverage == pytest.approx(2 / 3)


def through_a_module(heads):
    return Module(program=PROGRAM, input_mappings={"heads": range(2)}, output_mappings={"some": ()})(heads=heads)


def through_a_context(heads):
    context = Context("auto")
    context.add_program(PROGRAM)
    context.add_facts("heads", [(chance, (coin,)) for coin, chance in enumerate(heads[0])])
    context.run()
    return context.relation("some")[0][0]


@pytest.mark.parametrize("reason", [through_a_module, through_a_context])
def test_both_passes_are_timed_and_nothing_around_them(reason, monkeypatch):
    clock, calculate = [0], CpuBackend.calculate

    def tick(seconds):
        clock[0] += seconds

    monkeypatch.setattr("compgen_scl.engine.runtime.measurement.perf_counter", lambda: clock[0])
    monkeypatch.setattr(CpuBackend, "calculate", lambda *arguments: tick(10) or calculate(*arguments))
    heads = torch.zeros(1, 2, requires_grad=True).sigmoid()
    heads.register_hook(lambda _: tick(1000))
    with measure() as reasoning:
        result = reason(heads)
        tick(1000)
        result.sum().backward()
    assert (reasoning.seconds, clock[0]) == (20, 2020)
