"""Conditional probabilities and likeliest worlds, against the listing of all worlds."""

import itertools
import json
import math
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.cli import run
from compgen_scl.engine import InputMapping, Limits, Module, ScallopError
from compgen_scl.engine.circuit.builder import with_outputs
from compgen_scl.engine.circuit.exact import likeliest
from compgen_scl.engine.circuit.exact.bottom_up import bottom_up
from compgen_scl.engine.circuit.exact.budget import Budget
from compgen_scl.engine.circuit.exact.order import Order
from tests.engine import reference
from tests.engine.circuits import random_circuit, random_tags
from tests.engine.running import DIGIT_SUM, context_for
from tests.engine.worlds import INPUTS, listing, matched, random_program, random_sample

approx = pytest.approx
SEEDS = st.integers(0, 2**32)
LAWN = """
    rel 0.2::rain()
    rel 0.4::sprinkler()
    rel 0.9::wet() = rain() or sprinkler()
    rel weather = {0.1::"fog"; 0.2::"sun"; 0.7::"cloud"}
"""


class Case:
    """A random program, sample and evidence, with the worlds that meet the evidence."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.program, strata, derived = random_program(rng)
        facts, groups = random_sample(rng)
        self.relations = [*INPUTS, *derived]
        self.tags = {
            name: torch.tensor([rng.uniform(0.05, 0.33) for _ in rows], dtype=torch.float64, requires_grad=True)
            for name, rows in facts.items()
        }
        self._facts, self.disjunctions = facts, {name: [groups[name]] for name in INPUTS}
        worlds = list(listing(strata, facts, groups, self.tags))
        rows = sorted(set().union(*(world for _, world in worlds)))
        atoms = [(row[0], *(rng.choice([value] * 3 + ["_"]) for value in row[1:])) for row in rng.choices(rows, k=3)]
        observed = {atom: rng.random() < 0.6 for atom in atoms[: rng.randint(1, 3)]}
        self.evidence = " and ".join(
            f"{'not ' * (not holds)}{atom[0]}({', '.join(map(str, atom[1:]))})" for atom, holds in observed.items()
        )
        self.worlds = [
            (weight, world)
            for weight, world in worlds
            if all(
                any(matched(atom, row, {}) is not None for row in world) == holds for atom, holds in observed.items()
            )
        ]

    def ask(self, method, log_space=False, **options):
        module = Module(
            None, self.program, output_mappings=dict.fromkeys(self.relations), log_space=log_space, **options
        )
        tags = {name: own.log() if log_space else own for name, own in self.tags.items()}
        inputs = {name: [list(zip(tags[name], rows, strict=True))] for name, rows in self._facts.items()}
        if not self.worlds:
            with pytest.raises(ScallopError, match="is impossible"):
                getattr(module, method)(self.evidence, self.disjunctions, **inputs)
            return None, None
        return module, getattr(module, method)(self.evidence, self.disjunctions, **inputs)

    def probability(self, fact):
        return sum(weight * (fact in world) for weight, world in self.worlds) / sum(each for each, _ in self.worlds)


@given(SEEDS, st.sampled_from(["auto", "exact"]), st.booleans())
def test_conditional_probabilities_and_their_gradients_are_those_of_the_listing(seed, provenance, log_space):
    case = Case(seed)
    module, results = case.ask("given", log_space, provenance=provenance)
    if module is None:
        return
    got = torch.cat([values[0] for _, values in results.values()])
    got, facts = got.exp() if log_space else got, [(name, *row) for name, (rows, _) in results.items() for row in rows]
    want, weights = torch.stack(list(map(case.probability, facts))), torch.linspace(1, 2, len(facts))
    assert set(facts) >= set().union(*(world for _, world in case.worlds))
    torch.testing.assert_close(got, want)
    leaves = [tags for tags in case.tags.values() if len(tags)]
    torch.testing.assert_close(*(torch.autograd.grad((each * weights).sum(), leaves) for each in (got, want)))
    assert {precision.method for precision in module.precision.values()} == {"exact"}


@pytest.mark.parametrize("seed", range(25))
def test_an_estimate_lies_within_a_few_of_its_standard_errors(seed):
    torch.manual_seed(seed)
    case = Case(seed)
    module, results = case.ask("given", provenance="sampledworlds")
    for name, (rows, values) in (results or {}).items():
        errors = module.precision[name].standard_errors[0]
        for row, value, error in zip(rows, values[0].tolist(), errors, strict=True):
            assert abs(value - case.probability((name, *row)).item()) <= 5 * error < 0.1


def test_sampling_gives_the_gradient_and_draws_more_worlds_for_rare_evidence():
    program = "type a(i32)\nrel seen() = a(0) and a(1) or a(2) and a(3)\nrel q() = a(0)"
    tags, found = torch.tensor([[0.03, 0.04, 0.05, 0.02]], requires_grad=True), {}
    torch.manual_seed(0)
    for provenance in ("exact", "sampledworlds"):
        module = Module(None, program, provenance=provenance, input_mappings={"a": range(4)}, output_mappings={"q": ()})
        value = module.given("seen()", a=tags)
        found[provenance] = value.item(), torch.autograd.grad(value, tags)[0]
    assert module.precision.standard_error < 0.02
    assert found["sampledworlds"][0] == approx(found["exact"][0], abs=0.06)
    torch.testing.assert_close(found["sampledworlds"][1], found["exact"][1], rtol=0.25, atol=0)


@given(SEEDS, st.sampled_from(["auto", "difftopkproofs"]), st.booleans())
def test_the_likeliest_world_is_the_heaviest_of_the_listing(seed, provenance, log_space):
    case = Case(seed)
    module, worlds = case.ask("likeliest_worlds", log_space, provenance=provenance)
    if module is not None:
        weight, facts = max(case.worlds, key=lambda world: world[0])
        assert {(name, *row) for name, rows in worlds[0].rows.items() for row in rows} == facts
        assert worlds[0].probability == approx(weight.item())


@given(SEEDS)
def test_the_search_finds_the_likeliest_world_in_any_order_even_with_groups_spread_out(seed):
    rng = random.Random(seed)
    circuit = random_circuit(rng, most_inputs=8)
    circuit, tags = with_outputs(circuit, circuit.wiring.outputs[:1]), np.array(random_tags(rng, circuit, seed % 2))
    order = Order(circuit, 2 + np.array(rng.sample(range(circuit.inputs), circuit.inputs)))
    attempt = bottom_up(order, Budget(10**8, 10**6))
    with pytest.raises(StopIteration) as finished:
        while True:
            next(attempt)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(likeliest, "to_diagram", lambda *_: (order, *finished.value.value))
        search = likeliest.LikeliestSearch(circuit, Limits())
    variables, nones = circuit.variables, 1 - np.bincount(circuit.variables, tags, minlength=circuit.inputs)

    def prior(world):
        return tags[world].prod() * nones[np.setdiff1d(variables, variables[world])].prod()

    def weight(world):
        return prior(world) * reference.exact(circuit, torch.tensor(world, dtype=torch.float64))[0].item()

    picks = itertools.product(*([-1, *np.flatnonzero(variables == each)] for each in set(variables)))
    ranked = sorted((np.isin(range(circuit.inputs), pick) for pick in picks), key=prior, reverse=True)
    best = next(filter(None, map(weight, ranked)), 0)
    with np.errstate(divide="ignore"):
        found = search(np.log(tags), np.log(nones))
    assert (0 if found is None else weight(found)) == approx(best) and (found is None) == (best == 0)


@pytest.mark.parametrize("evidence", ["wet() and not sprinkler()", {("wet", ()): True, "sprinkler()": False}])
def test_a_context_takes_evidence_as_text_or_as_a_dict(evidence):
    context = context_for(LAWN, "auto")
    assert context.relation("rain", given=evidence) == [(1, ())]
    assert context.relation("rain", given="wet()") == [(approx(0.2 / 0.52), ())]
    assert context.precision("rain", given="wet()").method == "exact"
    world = context.likeliest_world(evidence)
    assert world.rows == {"rain": [()], "sprinkler": [], "weather": [("cloud",)], "wet": [()]}
    assert world.probability == approx(0.2 * 0.6 * 0.9 * 0.7)
    assert context.likeliest_world()["wet"] == []


@pytest.mark.parametrize("provenance", ["auto", "exact", "sampledworlds"])
@pytest.mark.parametrize("evidence", ["wet() and not rain() and not sprinkler()", 'weather("snow")', "not weather(_)"])
def test_impossible_evidence_is_named(provenance, evidence):
    context = context_for(LAWN, provenance, worlds=64)
    for ask in (lambda: context.relation("rain", given=evidence), lambda: context.likeliest_world(evidence)):
        with pytest.raises(ScallopError) as raised:
            ask()
        assert f"`{evidence}` is impossible" in str(raised.value)


@pytest.mark.parametrize(
    ("provenance", "evidence", "message"),
    [
        ("auto", "wet() or rain()", "add a rule"),
        ("auto", "wett()", "wet"),
        ("auto", "weather(1)", "is not a row"),
        ("auto", ["wet()"], "is not evidence"),
        ("auto", {"wet()": 0.5}, "is not evidence"),
        ("auto", "double(1, 2)", "on demand"),
        ("topkproofs", "wet()", "`auto`"),
        ("unit", "wet()", "`auto`"),
    ],
)
def test_bad_evidence_is_refused(provenance, evidence, message):
    context = context_for(LAWN + "type double(bound x: i32, y: i32)\nrel double(x, 2 * x)", provenance)
    with pytest.raises(ScallopError, match=message):
        context.relation("rain", given=evidence)


def test_evidence_too_unlikely_for_a_double_is_still_weighed():
    program = "rel 0.5::biased()\ntype u(i32), v(i32)\nrel heads(i) = biased() and u(i) or not biased() and v(i)"
    context, lean = context_for(program, "auto"), torch.tensor(0.0101, dtype=torch.float64, requires_grad=True)
    context.add_facts("u", [(lean, (i,)) for i in range(200)])
    context.add_facts("v", [(0.01, (i,)) for i in range(200)])
    evidence = {("heads", i): True for i in range(200)}
    [(belief, _)], odds = context.relation("biased", given=evidence), 1.01**200
    assert belief.item() == approx(odds / (1 + odds))
    assert torch.autograd.grad(belief, lean)[0].item() == approx(200 / 0.0101 * odds / (1 + odds) ** 2)
    want = math.log(0.5) + 200 * math.log(0.0101 * 0.99)
    assert context.likeliest_world(evidence).log_probability == approx(want)


def test_where_exact_does_not_fit_a_probability_is_estimated_and_the_likeliest_world_is_refused():
    edges = ", ".join(f"0.15::({a}, {b})" for a in range(14) for b in range(14))
    program = f"rel e = {{{edges}}}\nrel q(y) = e(0, y) or q(x) and e(x, y)"
    context = context_for(program, "auto", limits=Limits(compilation=1000))
    # The edges alone have a probability of 1e-10, which no sampled world would meet.
    evidence = "q(13) and " + " and ".join(f"e(1, {b})" for b in range(12))
    precision, rows = context.precision("q", given=evidence), context.relation("q", given=evidence)
    assert precision.method == "sampled" and 0 < precision.standard_error < 0.02
    assert rows[13][0] == 1 and rows[2][0] > rows[1][0]
    with pytest.raises(ScallopError, match="likeliest world is too large"):
        context.likeliest_world("q(13)")


def test_a_module_takes_evidence_for_each_sample():
    mappings = dict.fromkeys("ab", InputMapping(range(3), disjunctive=True))
    module = Module(program=DIGIT_SUM, input_mappings=mappings, output_mappings={"a": range(3)})
    a, b = torch.tensor([[0.5, 0.3, 0.2]] * 2), torch.tensor([[0.1, 0.2, 0.7]] * 2)
    posterior = module.given(["total(1)", {("total", 4): True}], a=a, b=b)
    torch.testing.assert_close(posterior, torch.tensor([[10 / 13, 3 / 13, 0], [0, 0, 1]]))
    worlds = module.likeliest_worlds(["total(1)", "total(4)"], a=a, b=b)
    assert [(world["a"], world["b"]) for world in worlds] == [([(0,)], [(1,)]), ([(2,)], [(2,)])]
    with pytest.raises(ScallopError, match=r"`total\(5\)` of sample 1 is impossible"):
        module.given(["total(1)", "total(5)"], a=a, b=b)
    with pytest.raises(ScallopError, match="2 samples, but evidence for 1"):
        module.given(["total(1)"], a=a, b=b)


def test_the_run_command_answers_both_questions(tmp_path, capsys):
    (tmp_path / "lawn.scl").write_text(LAWN + "query rain")

    def output(*flags):
        assert run.main([str(tmp_path / "lawn.scl"), "--given", "wet()", *flags]) == 0
        return capsys.readouterr().out

    assert output().splitlines() == ["// Given wet().", "// Exact probabilities.", "0.384615::rain()"]
    assert "0.2016.\nsprinkler()" in output("--likeliest-world", "--query", "sprinkler")
    report = json.loads(output("--given", "not sprinkler()", "--likeliest-world", "--json"))
    assert (report["given"], report["relations"]) == ("wet() and not sprinkler()", {"rain": [{"row": []}]})
    assert report["likeliest_world"]["probability"] == approx(0.0756)
