import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from compgen_scl._shipped import PROGRAMS
from compgen_scl.engine import FactBatch, Sample
from compgen_scl.errors import InputError
from compgen_scl.reasoning.choice import Reasoning
from compgen_scl.reasoning.upstream import PROVENANCES, call_arguments, import_scallopy
from compgen_scl.tasks.registry import settings_class, task_class
from compgen_scl.tasks.vrr.generator import RECIPES
from compgen_scl.tasks.wps.datasets import load_dataset
from compgen_scl.training import evaluator
from compgen_scl.training.run_folder import RunFolder
from compgen_scl.training.scoring import predict
from compgen_scl.training.seeding import seeded

needs_scallopy = pytest.mark.skipif(find_spec("scallopy") is None, reason="needs upstream's scallopy package")

PROGRAM = """
type a(i32), b(i32)
rel total(x + y) = a(x) and b(y)
rel both() = a(0) and a(1)
rel always(7)
"""
TWO_GROUPS = Sample(uncertain=(("a", (0,)), ("b", (0,)), ("a", (1,)), ("b", (1,))), groups=((0, 2), (1, 3)))
MIXED = Sample(certain=(("a", (5,)), ("b", (10,))), uncertain=(("a", (2,)),))


@pytest.fixture
def load(tmp_path):
    def load(text=PROGRAM, provenance="difftopkproofs"):
        path = tmp_path / "program.scl"
        path.write_text(text)
        return Reasoning("scallopy", provenance).load(path)

    return load


def close(tensor, expected):
    torch.testing.assert_close(tensor, torch.tensor(expected, dtype=tensor.dtype), atol=1e-6, rtol=0)


def test_without_scallopy_one_message_says_where_to_get_it(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "scallopy", None)
    with pytest.raises(InputError, match=r"github\.com/scallop-lang/scallop"):
        load()


@pytest.mark.parametrize("provenance", ["exact", "unit", "difftopkproof"])
def test_a_provenance_that_upstream_cannot_train_with_is_refused_with_the_choices(load, provenance):
    with pytest.raises(InputError, match=f"'{provenance}'.*difftopkproofs"):
        load(provenance=provenance)


def test_groups_are_renumbered_within_their_relation():
    arguments = call_arguments([MIXED, TWO_GROUPS], [torch.ones(1), torch.ones(4)])
    assert arguments["disjunctions"] == {"a": [[], [[0, 1]]], "b": [[], [[0, 1]]]}
    assert arguments["b"][0] == [(None, (10,))]


def test_a_group_that_spans_relations_is_refused():
    with pytest.raises(InputError, match="both a and b"):
        call_arguments([TWO_GROUPS._replace(groups=((0, 1),))], [torch.ones(4)])


@needs_scallopy
@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*.scl")), ids=lambda path: path.name)
def test_upstream_compiles_every_shipped_program(program):
    context = import_scallopy().Context()
    context.import_file(str(program))
    context.compile()
    assert context.relations()


@needs_scallopy
class TestOnScallopy:
    def test_each_sample_gets_its_own_sorted_rows(self, load):
        batch = FactBatch([TWO_GROUPS, Sample(), MIXED], torch.tensor([0.4, 0.3, 0.6, 0.7, 0.25]))
        inference = load().infer(batch, "total")
        assert inference.rows == [[(0,), (1,), (2,)], [], [(12,), (15,)]]
        # Upstream counts the two proofs of 1 as independent.
        close(inference.probabilities, [[0.12, 0.28 + 0.18 - 0.28 * 0.18, 0.42], [0, 0, 0], [0.25, 1, 0]])

    def test_members_of_a_group_exclude_each_other(self, load):
        batch = FactBatch([TWO_GROUPS, TWO_GROUPS._replace(groups=())], torch.full([8], 0.5))
        close(load().infer(batch, "both", [[()], [()]]).probabilities, [[0], [0.25]])

    def test_a_group_in_the_program_does_not_exclude_a_group_in_the_facts(self, load):
        reasoner = load("type a(i32)\nrel b = {0.5::0; 0.5::10}\nrel total(x + y) = a(x) and b(y) and x < 2")
        # Upstream sizes its gradients without the program's two facts: spare inputs make room for them.
        sample = Sample(uncertain=tuple(("a", (x,)) for x in range(4)), groups=((0, 1),))
        with torch.no_grad():
            inference = reasoner.infer(FactBatch([sample], torch.tensor([0.4, 0.6, 1, 1])), "total", [[(0,), (11,)]])
        close(inference.probabilities, [[0.2, 0.3]])

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
    def test_wanted_rows_come_in_order_with_gradients_on_the_inputs_dtype(self, load, dtype):
        probabilities = torch.tensor([0.25, 0.4, 0.3, 0.6, 0.7], dtype=dtype, requires_grad=True)
        wanted = [[(12,)], [(2,), (99,), (0,)]]
        inference = load().infer(FactBatch([MIXED, TWO_GROUPS], probabilities), "total", wanted)
        assert inference.rows == wanted
        assert inference.probabilities.dtype == dtype
        close(inference.probabilities, [[0.25, 0, 0], [0.42, 0, 0.12]])
        inference.probabilities.sum().backward()
        close(probabilities.grad, [1, 0.3, 0.4, 0.7, 0.6])

    @pytest.mark.parametrize("provenance", PROVENANCES)
    @pytest.mark.parametrize("wanted", [None, [[(12,), (15,)]]])
    def test_every_listed_provenance_trains_beside_certain_facts(self, load, provenance, wanted):
        probabilities = torch.tensor([0.25], requires_grad=True)
        inference = load(provenance=provenance).infer(FactBatch([MIXED], probabilities), "total", wanted)
        close(inference.probabilities, [[0.25, 1]])
        inference.probabilities.sum().backward()
        close(probabilities.grad, [1])

    def test_empty_batches_samples_and_requests_work(self, load):
        reasoner, nothing = load(), torch.zeros(0)
        assert reasoner.infer(FactBatch([], nothing), "total").probabilities.shape == (0, 0)
        assert reasoner.infer(FactBatch([Sample()], nothing), "total", [[]]).probabilities.shape == (1, 0)
        close(reasoner.infer(FactBatch([Sample()] * 2, nothing), "always", [[], [(7,)]]).probabilities, [[0], [1]])

    def test_derive_forgets_earlier_facts(self, load):
        reasoner = load()
        assert reasoner.derive((("a", (2,)), ("a", (1,)), ("b", (10,))), "total") == [(11,), (12,)]
        assert reasoner.derive((("b", (10,)),), "total") == []

    def test_a_faulty_program_is_an_input_error_that_names_the_file(self, load):
        with pytest.raises(InputError, match=r"program\.scl"):
            load("rel a(x) = = b(x)")

    def test_a_panic_is_an_input_error(self, load):
        reasoner = load("type a(i32)\nrel q() = a(0) and not a(1)", "diffsamplekproofs")
        sample = Sample(uncertain=(("a", (0,)), ("a", (1,))))
        with pytest.raises(InputError, match="scallopy failed"):
            reasoner.infer(FactBatch([sample], torch.tensor([0.7, 0.6])), "q")

    def test_an_unknown_relation_is_named(self, load):
        with pytest.raises(InputError, match="totl"):
            load().infer(FactBatch([MIXED], torch.ones(1)), "totl")


def loss_and_gradients(name, settings):
    """Take the first training step of a task, from the same weights and the same noise on any engine."""
    module = task_class(name)
    dataset = module.load_data(settings)
    dataset = replace(dataset, splits={"train": dataset.splits["train"][:12]})
    with seeded(0):
        [stage] = module.create(settings, dataset).stages(dataset.splits["train"])
        # A layer that starts at zero gives equal probabilities, and the engines may break such ties differently.
        for weight in stage.network.parameters():
            weight.data += 0.01 * torch.randn_like(weight)
        loss = stage.loss(stage.examples)
    loss.value.backward()
    return loss, torch.cat([weight.grad.flatten() for weight in stage.network.parameters() if weight.grad is not None])


@needs_scallopy
@pytest.mark.parametrize("provenance", ["difftopkproofs", "diffaddmultprob", "diffminmaxprob"])
@pytest.mark.parametrize(("name", "options"), [("wps", {}), ("vrr", {"rule": "boxes"}), ("vrr", {"rule": "touches"})])
def test_both_engines_give_a_task_the_same_loss_and_gradients(name, options, provenance, monkeypatch):
    for split, recipe in RECIPES.items():
        monkeypatch.setitem(RECIPES, split, replace(recipe, size=12 if split == "train" else 2))
    settings = settings_class(name)(provenance=provenance, wmc_with_disjunctions=False, **options)
    ours, our_gradients = loss_and_gradients(name, settings)
    theirs, their_gradients = loss_and_gradients(name, settings.replace(engine="scallopy"))
    assert ours.unexplained == theirs.unexplained
    torch.testing.assert_close(ours.value, theirs.value, rtol=1e-5, atol=0)
    assert (our_gradients - their_gradients).norm() < 1e-4 * their_gradients.norm()


@needs_scallopy
@pytest.mark.parametrize("provenance", ["difftopkproofs", "diffaddmultprob"])
def test_both_engines_answer_harder_stories_alike(provenance):
    root = Path(__file__).parents[2]
    folder = RunFolder(root / "tests" / "format_1" / "wps")
    splits = load_dataset(str(root / "eval" / "harder.jsonl")).splits
    problems = {"all": [problem for split in splits.values() for problem in split[:4]]}
    ours, theirs = (
        predict(evaluator.load(folder, *folder.read_settings(engine=engine, provenance=provenance)), problems)["all"]
        for engine in ("embedded", "scallopy")
    )
    assert [each.predicted for each in ours] == [each.predicted for each in theirs]
    assert [each.probability for each in ours] == pytest.approx([each.probability for each in theirs], abs=1e-4)


@needs_scallopy
def test_a_stated_fact_without_columns_keeps_its_probability_and_the_gradients(load):
    reasoner = load("type a(i32)\nrel 0.25::rare()\nrel found(x) = a(x) and rare()")
    tags = torch.tensor([0.5, 0.8], requires_grad=True)
    found = reasoner.infer(FactBatch([Sample(uncertain=(("a", (0,)), ("a", (1,))))], tags), "found").probabilities
    assert found[0].tolist() == pytest.approx([0.125, 0.2])
    assert torch.autograd.grad(found[0, 1], tags)[0].tolist() == pytest.approx([0, 0.25])
