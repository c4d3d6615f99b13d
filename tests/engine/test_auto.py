"""The default provenance: what it chooses for each row, and what it says of that."""

import math
import random

import pytest
import torch

from compgen_scl.engine import Context, Facts, InputMapping, Limits, Module, ScallopError, foreign_predicate
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.circuit.circuit import NOT
from compgen_scl.engine.circuit.negation import negating_only_inputs
from compgen_scl.engine.provenance.topk import TopK
from tests.engine import reference
from tests.engine.circuits import random_circuit, random_tags, run
from tests.engine.running import DIGIT_SUM, context_for, digit_sum

NO_COMPILING = Limits(compilation=1)
"""It leaves `auto` only its quick pass."""
PATHS = """
type edge(i32, i32), fault(i32)
rel reached(0)
rel reached(b) = reached(a) and (edge(a, b) or edge(b, a))
rel q(0) = edge(0, 1)
rel q(1) = reached(35)
rel q(2) = reached(35) and fault(0) and fault(1) and fault(2) and fault(3)
rel q(3) = not reached(35) and fault(0) and fault(1) and fault(2) and fault(3)
"""
EDGES = [(a, a + 1) for a in range(36) if (a + 1) % 6] + [(a, a + 6) for a in range(30)]


def paths(provenance=None, **options):
    mappings = {"edge": EDGES, "fault": range(4)}
    return Module(
        None, PATHS, provenance=provenance, input_mappings=mappings, output_mappings={"q": range(4)}, **options
    )


def chances(samples=1):
    edges = 0.3 + 0.5 * torch.rand(samples, len(EDGES), generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    return {"edge": edges.requires_grad_(), "fault": torch.full((samples, 4), 1e-3).double().requires_grad_()}


def test_a_module_that_names_nothing_is_exact_and_says_so():
    module, inputs = paths(), chances(2)
    assert module.precision is None
    torch.testing.assert_close(module(**inputs), paths("exact")(**inputs))
    assert (module.precision.method, module.precision.standard_error) == ("exact", 0)
    assert module.precision.methods.shape == module.precision.standard_errors.shape == (2, 4)


@pytest.mark.parametrize("option", ["k", "train_k", "test_k"])
def test_naming_a_k_alone_means_top_k(option):
    module = digit_sum(None, **{option: 1})
    module(a=torch.rand(1, 3), b=torch.rand(1, 3))
    assert module.precision.method == "top-k"
    assert math.isnan(module.precision.standard_error)


@pytest.mark.parametrize("log_space", [False, True])
def test_each_row_gets_the_best_method_that_it_can_afford(log_space):
    torch.manual_seed(0)
    module, inputs = paths(limits=NO_COMPILING, log_space=log_space), chances()
    [truth] = paths("exact")(**inputs)
    [got] = module(**{name: each.log() for name, each in inputs.items()}).exp() if log_space else module(**inputs)

    assert module.precision.methods.tolist() == [["exact", "sampled", "lower bound", "lower bound"]]
    errors = module.precision.standard_errors[0]
    assert (got[0].item(), errors[0]) == (pytest.approx(truth[0].item()), 0)
    assert 0 < abs(got[1] - truth[1]) < 4 * errors[1] < 0.04
    for rare in (2, 3):
        assert 0 < got[rare] <= truth[rare]
        assert (torch.autograd.grad(got[rare], inputs["fault"], retain_graph=True)[0] > 0).all()


def test_a_samples_method_depends_neither_on_its_batch_nor_on_earlier_calls():
    module, small, large = paths(), [(0.5, edge) for edge in [(0, 1), (1, 35)]], [(0.5, edge) for edge in EDGES]

    def methods(*graphs):
        values = module(edge=list(graphs), fault=[[]] * len(graphs))
        return list(zip(module.precision.methods[:, 1], values[:, 1].tolist(), strict=True))

    module(**chances())  # Fixed facts have the same circuit compiled.
    assert methods(small) == methods(large, small)[1:] == [("exact", 0.25)]
    assert methods(large)[0][0] == methods(small, large)[1][0] == "sampled"


def test_a_sample_with_an_overfull_group_gets_top_k_and_its_neighbour_does_not():
    mappings = dict.fromkeys("ab", InputMapping(range(3), disjunctive=True))
    auto, exact, upstream = (
        Module(program=DIGIT_SUM, input_mappings=mappings, output_mappings={"total": range(5)}, **options)
        for options in ({}, {"provenance": "exact"}, {"k": 3, "wmc_with_disjunctions": False})
    )
    x = torch.tensor([[0.2, 0.3, 0.5], [0.9, 0.8, 0.7]], requires_grad=True)
    got, want = auto(a=x, b=x), torch.cat([exact(a=x[:1], b=x[:1]), upstream(a=x[1:], b=x[1:])])
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), x) for each in (got, want)))
    assert auto.precision.methods[:, 0].tolist() == ["exact", "top-k"]


def test_a_choice_without_odds_runs_under_top_k():
    context = context_for("rel 0.8::lamp(0)\nrel {lit(x, true); lit(x, false)} = lamp(x)\nrel q() = lit(0, _)", "auto")
    context.run()
    assert context.relation("q") == [(pytest.approx(0.8), ())]
    assert context.precision("q").method == "top-k"


def sampling_context(rules=""):
    context = context_for(PATHS + rules, "auto", limits=NO_COMPILING)
    context.add_facts("edge", [(0.5, edge) for edge in EDGES])
    context.run()
    return context


def test_a_context_repeats_itself_and_gives_the_precision_of_each_listed_row():
    first, second = sampling_context(), sampling_context()
    assert first.relation("q") == second.relation("q")
    assert first.precision("q").methods.tolist() == ["exact", "sampled"]
    assert first.precision("edge").method == "exact"


def test_what_is_made_from_sampled_tags_is_not_called_exact():
    context = sampling_context("rel share(x) = x := normalize(y: q(y))")
    assert context.precision("share").method == "sampled"
    assert context.precision("share").standard_error > 0


def test_negation_normal_form_is_equivalent_without_cycles_and_never_holds_in_more_worlds():
    rewritten = 0
    for rng in map(random.Random, range(150)):
        circuit = random_circuit(rng)
        normal, tags = negating_only_inputs(circuit), torch.tensor(random_tags(rng, circuit, ties=False)).double()
        assert all(gate.terms[0][0] < normal.wiring.first_gate for _, gate in normal.gates() if gate.kind == NOT)
        if normal is not circuit:
            rewritten += 1
            truth, below = reference.exact(circuit, tags), reference.exact(normal, tags)
            assert (run(CpuBackend, TopK(2), [normal], tags[None])[0] <= below + 1e-12).all()
            assert (below <= truth + 1e-12).all()
            assert circuit.is_cyclic or torch.allclose(below, truth)
    assert rewritten > 30


@pytest.mark.parametrize(
    "program", ["rel 0.2::rain()", "rel cloud()\nrel 0.2::rain() = cloud()", "rel rain() = soft_eq<f32>(1.0, 2.0)"]
)
def test_a_context_with_no_provenance_does_not_drop_a_probability(program):
    context = context_for(program + "\nrel dry() = not rain()", None)
    assert context.states_probabilities()
    with pytest.raises(ScallopError, match=r'`rain` has probabilities.*"auto".*"unit"'):
        context.run()
    for provenance, is_empty in (("unit", True), ("auto", False)):
        other = context.clone(provenance)
        other.run()
        assert (other.relation("dry") == []) == is_empty


def test_nor_does_it_drop_one_that_a_foreign_predicate_yields():
    @foreign_predicate
    def wet(day: int) -> Facts[float, tuple[()]]:
        yield 1 / day, ()

    context = Context()
    context.register_foreign_predicate(wet)
    context.add_program("rel day(1)\nrel rain(d) = day(d) and wet(d)")
    context.run()
    assert context.relation("rain") == [(1,)]
    context.add_facts("day", [(2,)])
    with pytest.raises(ScallopError, match="`wet` has probabilities"):
        context.run()
