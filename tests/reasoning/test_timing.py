import torch

from compgen_scl.engine import Inference, measure
from compgen_scl.reasoning.timing import timed_call


def test_reasoning_time_counts_both_passes_and_none_of_the_networks(monkeypatch):
    clock = [0]

    class Work(torch.autograd.Function):
        """Doubles its input, and takes the given time in each direction."""

        @staticmethod
        def forward(context, values, seconds):
            context.seconds = seconds
            clock[0] += seconds
            return 2 * values

        @staticmethod
        def backward(context, gradient):
            clock[0] += context.seconds
            return 2 * gradient, None

    def slow(probabilities):
        return Inference([], Work.apply(probabilities, 10))

    monkeypatch.setattr("compgen_scl.engine.runtime.measurement.perf_counter", lambda: clock[0])
    weight = torch.ones(1, requires_grad=True)

    with measure() as reasoning:
        first, second = Work.apply(weight, 1000), Work.apply(weight, 1000)
        inferred = timed_call(slow, probabilities=first).probabilities
        inferred = timed_call(slow, probabilities=Work.apply(inferred, 1000) + second).probabilities
        Work.apply(inferred, 1000).backward()

    assert reasoning.seconds == 4 * 10
    assert weight.grad == (8 + 2) * 4
