import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.engine import Module
from tests.engine.running import context_for
from tests.engine.worlds import INPUTS, marginals, model, random_program, random_sample

SEEDS = st.integers(0, 2**32)


def random_batch(rng, size):
    samples = [random_sample(rng) for _ in range(size)]
    samples.append(samples[0])
    chances = [0.0, 0.05, 0.3, *(rng.uniform(0, 0.33) for _ in range(6))]
    probabilities = [
        {name: torch.tensor(rng.choices(chances, k=len(rows)), dtype=torch.float64) for name, rows in facts.items()}
        for facts, _ in samples
    ]
    for sample in probabilities:
        for tensor in sample.values():
            tensor.requires_grad_()
    return samples, probabilities


def evaluate(module, samples, probabilities):
    inputs = {
        name: [
            list(zip(each[name], facts[name], strict=True))
            for (facts, _), each in zip(samples, probabilities, strict=True)
        ]
        for name in INPUTS
    }
    results = module(disjunctions={name: [groups[name] for _, groups in samples] for name in INPUTS}, **inputs)
    return [
        {
            (name, *row): values[sample, column]
            for name, (rows, values) in results.items()
            for column, row in enumerate(rows)
        }
        for sample in range(len(samples))
    ]


def assert_same(got, want, probabilities, rng):
    leaves = list(probabilities.values())
    difference = sum(leaf.sum() * 0 for leaf in leaves)
    for fact in sorted(got.keys() | want.keys()):
        error = got.get(fact, 0) - want.get(fact, 0)
        assert abs(error) < 1e-9, fact
        difference = difference + rng.uniform(0.5, 2) * error
    for gradient in torch.autograd.grad(difference, leaves, retain_graph=True):
        assert (gradient.abs() < 1e-8).all()


@pytest.mark.slow
@pytest.mark.parametrize("provenance", ["exact", "difftopkproofs", "difftopbottomkclauses"])
@given(seed=SEEDS)
def test_values_and_gradients_are_those_of_the_possible_worlds(provenance, seed):
    rng = random.Random(seed)
    text, strata, derived = random_program(rng)
    samples, probabilities = random_batch(rng, 2)
    outputs = dict.fromkeys(derived)
    module = Module(program=text, provenance=provenance, k=10**6, wmc_with_disjunctions=True, output_mappings=outputs)

    results = evaluate(module, samples, probabilities)

    for got, sample, chances in zip(results, samples, probabilities, strict=True):
        want = {fact: value for fact, value in marginals(strata, *sample, chances).items() if fact[0] in derived}
        assert_same(got, want, chances, rng)


@given(seed=SEEDS)
def test_unit_gives_the_stratified_model(seed):
    rng = random.Random(seed)
    text, strata, derived = random_program(rng)
    facts, _ = random_sample(rng)
    context = context_for(text)
    for name, rows in facts.items():
        context.add_facts(name, rows)

    context.run()

    got = {(name, *row) for name in [*INPUTS, *derived] for row in context.relation(name)}
    assert got == model(strata, [(name, *row) for name, rows in facts.items() for row in rows])


@pytest.mark.slow
@given(seed=SEEDS)
def test_every_proof_derives_its_row_and_needs_all_of_its_facts(seed):
    rng = random.Random(seed)
    text, strata, derived = random_program(rng, negation=False)
    facts, _ = random_sample(rng)
    context = context_for(text, "proofs")
    for name, rows in facts.items():
        context.add_facts(name, rows)

    context.run()

    everything = model(strata, [(name, *row) for name, rows in facts.items() for row in rows])
    assert {(name, *row) for name in derived for _, row in context.relation(name)} == {
        fact for fact in everything if fact[0] in derived
    }
    for name in derived:
        for proofs, row in context.relation(name):
            for proof in proofs:
                used = {(relation, *values) for relation, values in proof.facts}
                assert (name, *row) in model(strata, used)
                assert all((name, *row) not in model(strata, used - {fact}) for fact in used)
