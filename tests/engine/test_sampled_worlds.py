import random

import pytest
import torch

from compgen_scl.engine import Limits, Module
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.evaluators.base import EvaluationOptions
from compgen_scl.engine.backends.evaluators.sampling import WorldEvaluator
from tests.engine.circuits import random_batch
from tests.engine.running import digit_sum, tags, value_and_gradient
from tests.engine.worlds import INPUTS, random_program, random_sample

DRAWS = 64


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:a row that the loss depends on")
@pytest.mark.parametrize("seed", range(30))
def test_values_and_gradients_are_those_of_exact_within_the_standard_error(seed):
    rng = random.Random(seed)
    (text, _, derived), (facts, groups) = random_program(rng), random_sample(rng)
    chances = {name: [rng.uniform(0.1, 0.3) for _ in rows] for name, rows in facts.items()}

    def estimates(provenance, count):
        leaves = {
            name: torch.tensor([own] * count, dtype=torch.float64).requires_grad_() for name, own in chances.items()
        }
        inputs = {name: [list(zip(own, facts[name], strict=True)) for own in leaves[name]] for name in INPUTS}
        module = Module(program=text, provenance=provenance, output_mappings=dict.fromkeys(derived))
        results = module(disjunctions={name: [groups[name]] * count for name in INPUTS}, **inputs)
        values = torch.cat([values for _, values in results.values()], 1)
        loss = (values * torch.linspace(1, 2, values.shape[1])).sum() + sum(0 * leaf.sum() for leaf in leaves.values())
        return torch.cat([values, *torch.autograd.grad(loss, list(leaves.values()))], 1).detach()

    torch.manual_seed(seed)
    sampled, exact = estimates("sampledworlds", DRAWS), estimates("exact", 1)
    assert ((sampled.mean(0) - exact[0]).abs() <= 4.5 * sampled.std(0) / DRAWS**0.5 + 1e-5).all()


def test_the_error_falls_with_the_root_of_the_worlds():
    torch.manual_seed(0)
    x = torch.full((200, 3), 1 / 3)
    few, many = (digit_sum("sampledworlds", worlds=worlds)(a=x, b=x).std(0) for worlds in (64, 4096))
    assert (few / many).tolist() == pytest.approx([8] * 5, rel=0.25)


def test_the_worlds_follow_the_seed():
    def draw(seed):
        torch.manual_seed(seed)
        return tags("rel 0.5::q()", "sampledworlds")

    assert draw(0) == draw(0) != draw(1)


def test_members_of_a_group_never_hold_together():
    assert tags("rel a = {0.5::1; 0.5::2}\nrel q() = a(1) and a(2)", "sampledworlds") == {}


def test_a_fact_of_probability_zero_has_a_gradient():
    torch.manual_seed(0)
    with pytest.warns(UserWarning, match="held in no sampled world"):
        value, gradient = value_and_gradient("rel q() = a(0) and a(1)", "sampledworlds", [0.0, 0.8], worlds=2**16)
    assert (value, gradient) == (0, pytest.approx([0.8, 0], abs=0.1))


def sampled(seed, worlds=4096, samples=1):
    circuits, tags = random_batch(seed)
    batch = CircuitBatch(circuits * samples)
    return circuits, tags, WorldEvaluator(worlds, batch, EvaluationOptions(CpuBackend, Limits()))


@pytest.mark.filterwarnings("ignore:a row that the loss depends on")
@pytest.mark.parametrize("seed", range(12))
def test_the_kernels_gradient_is_that_of_the_estimate_in_the_same_worlds(seed):
    _, tags, evaluator = sampled(seed, worlds=8192)
    evaluation, _ = evaluator.estimate(tags.detach().numpy(), seed + 1)
    weights = torch.linspace(1, 2, evaluation.values.size, dtype=torch.float64).view(evaluation.values.shape)
    [in_torch] = torch.autograd.grad(evaluation.in_torch(tags), tags, weights)
    torch.testing.assert_close(torch.from_numpy(evaluation.gradient(weights.numpy())), in_torch)


def test_second_derivatives_approach_the_true_ones():
    torch.manual_seed(0)
    x = torch.tensor([[0.3, 0.6, 0.5]], dtype=torch.float64, requires_grad=True)

    def hessian(provenance):
        module = digit_sum(provenance, worlds=2**16)
        return torch.autograd.functional.hessian(lambda x: module(a=x, b=x.flip(1))[0, 2], x)

    torch.testing.assert_close(hessian("sampledworlds"), hessian("exact"), atol=0.08, rtol=0)


@pytest.mark.parametrize("seed", range(6))
def test_the_standard_error_is_the_spread_of_the_estimates(seed):
    _, tags, evaluator = sampled(seed, samples=300)
    evaluation, _ = evaluator.estimate(tags.detach().repeat(300, 1).numpy(), 1)
    spread, claimed = evaluation.values.reshape(300, -1).std(0), evaluation.errors.reshape(300, -1).mean(0)
    torch.testing.assert_close(claimed, spread, rtol=0.15, atol=1 / 4000)
