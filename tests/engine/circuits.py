"""Seeded random circuits, and the comparison of a back end with the reference on them."""

import operator
import random
from functools import partial

import numpy as np
import torch

from compgen_scl.engine import Limits
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.evaluators.base import EvaluationOptions
from compgen_scl.engine.backends.evaluators.dispatch import evaluator
from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, OR, PARTIAL, UNGROUPED
from compgen_scl.engine.provenance.registry import find_provenance
from compgen_scl.engine.values.arrays import new_seed
from tests.engine import reference


def noisy_or(left, right):
    return left + right - left * right


SEMIRINGS = {
    "diffaddmultprob": partial(reference.semiring, add=operator.add, mult=operator.mul, clamps=True),
    "diffnandmultprob": partial(reference.semiring, add=noisy_or, mult=operator.mul),
    "diffnandminprob": partial(reference.semiring, add=noisy_or, mult=min),
    "diffmaxmultprob": partial(reference.semiring, add=max, mult=operator.mul),
    "diffminmaxprob": partial(reference.semiring, add=max, mult=min),
}
PROVENANCES = [*SEMIRINGS, "exact", "difftopkproofs"]
_SELECTIVE = "diffnandminprob", "diffmaxmultprob", "diffminmaxprob"


def random_circuit(rng, most_inputs=6, most_blocks=7, inputs=None):
    """With cycles, negation and exclusive groups."""
    builder, inputs = CircuitBuilder(), inputs or rng.randint(2, most_inputs)
    builder.inputs(inputs, np.array(rng.choices([UNGROUPED, UNGROUPED, FIRST_INPUT, FIRST_INPUT + 1], k=inputs)))
    nodes = list(range(FIRST_INPUT, builder.nodes))
    for _ in range(rng.randint(2, most_blocks)):
        if rng.random() < 0.25:
            nodes.append(builder.negate(rng.choice(nodes)))
            continue
        block = [builder.gate() for _ in range(rng.choice([1, 1, 3]))]
        readable = nodes + block * 2 * (len(block) > 1)
        for gate in block:
            terms = [(rng.choice(readable), rng.choice([*readable, ONE])) for _ in range(rng.randint(1, 3))]
            builder.add(gate, builder.sum_of(terms, rng.choice([OR, PARTIAL])))
            builder.add(gate, *rng.choices(nodes, k=2))
        nodes += block
    return builder.finish([nodes[-1], *rng.choices(nodes, k=rng.randint(0, 3))])


def random_tags(rng, circuit, ties):
    draw = partial(rng.choice, [0.0, 0.5, 0.5, 0.5, 1.0]) if ties else partial(rng.uniform, 0.05, 0.95)
    groups = circuit.wiring.groups.tolist()
    return [draw() / (groups.count(group) if group != UNGROUPED else 1) for group in groups]


def random_batch(seed, ties=False, inputs=None):
    rng = random.Random(seed)
    first, second = random_circuit(rng, inputs=inputs), random_circuit(rng)
    circuits, inputs = [first, second, first], max(first.inputs, second.inputs)
    tags = [random_tags(rng, circuit, ties) + [0.5] * (inputs - circuit.inputs) for circuit in circuits]
    return circuits, torch.tensor(tags, dtype=torch.float64, requires_grad=True)


class Evaluated(torch.autograd.Function):
    @staticmethod
    def forward(context, tags, evaluate):
        context.evaluation = evaluate(tags.detach().numpy(), new_seed)
        return torch.from_numpy(context.evaluation.values.copy())

    @staticmethod
    def backward(context, gradients):
        return torch.from_numpy(context.evaluation.gradient(gradients.numpy())), None


def evaluator_of(backend, provenance, circuits, log_space=False, rewrites=True):
    batch = CircuitBatch([provenance.rewrite(circuit, Limits()) if rewrites else circuit for circuit in circuits])
    return evaluator(provenance, batch, EvaluationOptions(backend, Limits(), log_space))


def run(backend, provenance, circuits, tags, log_space=False, rewrites=True):
    """Give (samples, outputs), as probabilities."""
    evaluate = evaluator_of(backend, provenance, circuits, log_space, rewrites)
    return Evaluated.apply(tags.log(), evaluate).exp() if log_space else Evaluated.apply(tags, evaluate)


def assert_same(got, want, tags, gradients=True):
    torch.testing.assert_close(got, want)
    weights = torch.linspace(0.5, 2, got.numel(), dtype=got.dtype).view_as(got)
    ours, theirs = (torch.autograd.grad((each * weights).sum(), tags)[0] for each in (got, want))
    assert ours.isfinite().all()
    if gradients:
        torch.testing.assert_close(ours, theirs)


def check_against_cpu(backend, name, seed, k=2, inputs=None, copies=1):
    """For what the reference cannot give: the same random draws, or a circuit of many inputs."""
    (circuits, tags), results = random_batch(seed, inputs=inputs), []
    for contender in (backend, CpuBackend):
        torch.manual_seed(seed)
        results.append(run(contender, find_provenance(name, k, worlds=256), circuits * copies, tags.repeat(copies, 1)))
    assert_same(*results, tags)


def check_against_reference(run, name, seed, log_space=False):
    """Odd seeds have ties, zeros and ones, but for log space, which has no slope at a probability of 0."""
    ties, k, exclusive = seed % 2 and not log_space, (1, 2, 3, 12)[seed // 2 % 4], seed % 3 > 0
    (circuits, tags), provenance = random_batch(seed, ties), find_provenance(name, k, exclusive)
    expected = SEMIRINGS | {"exact": reference.exact}
    expect = expected.get(name) or partial(reference.top_k, k=k, exclusive=exclusive)
    want = [
        expect(provenance.rewrite(circuit, Limits()) if name in SEMIRINGS else circuit, own[: circuit.inputs])
        for circuit, own in zip(circuits, tags, strict=True)
    ]
    want = torch.nn.utils.rnn.pad_sequence(want, batch_first=True)
    got = run(provenance, circuits, tags, log_space)
    if log_space:
        want = torch.where(want > 0, want, 0)
    # Where operands tie, either may get the gradient of a minimum or a maximum.
    assert_same(got, want, tags, gradients=not (ties and name in _SELECTIVE))
