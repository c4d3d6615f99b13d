"""With the same weights, `exact` and DeepProbLog agree. They share no logic: DeepProbLog runs eval/programs/*.pl."""

import json
from dataclasses import replace
from importlib.util import find_spec

import pytest
import torch

if find_spec("deepproblog") is None:
    pytest.skip("needs the deepproblog extra", allow_module_level=True)

from compgen_scl.engine import Module
from compgen_scl.tasks.registry import task_class
from compgen_scl.tasks.task import Dataset
from compgen_scl.tasks.vrr.generator import RECIPES, generate
from compgen_scl.tasks.vrr.settings import VrrSettings
from compgen_scl.tasks.wps.settings import WpsSettings
from compgen_scl.training.loop import fit
from compgen_scl.training.scoring import predict
from compgen_scl.training.seeding import seeded
from eval.peer.reasoning import TimedCounterpart, on_deepproblog

TOLERANCE = 1e-5
STORIES = {
    "train": {
        "Ann has 5 pears. She eats 2 pears. How many pears does Ann have now?": 3,
        "Bo had 8 pens. Now he has 3 pens. How many pens did Bo lose?": 5,
        "Tom found 4 shells. Now he has 9 shells. How many shells did Tom have at first?": 5,
        "Sue has 1.5 cakes. Her aunt gave her 2 cakes. How many cakes does Sue have?": 3.5,
    },
    "harder": {
        "Ann has 6 pears. Tom gave Ann 2 pears. Ann bought 2 plums. How many pears does Ann have?": 8,
        "Ann had 9 pens. Now Ann has 4 pens. How many pens did Tom take from Ann?": 5,
        "Bo sold 3 hats. Bo has 4 hats left. He had 10 hats at first. How many hats did he lose?": 3,
        "Sue has 1 cup. She buys 2 cups, breaks 1 cup and finds 3 cups. How many cups does she have?": 5,
        "Tom has 2 cats. How many cats does Tom have?": 77,
    },
}

pytestmark = pytest.mark.slow


@pytest.fixture
def inferred(monkeypatch):
    """Every probability that a reasoner gives a task, by call, relation, sample and row."""
    calls = []

    def recording(infer):
        def record(self, batch, relation, wanted=None):
            inference = infer(self, batch, relation, wanted)
            samples = enumerate(zip(inference.rows, inference.probabilities.tolist(), strict=True))
            found = {(relation, n, row): p for n, (rows, ps) in samples for row, p in zip(rows, ps, strict=False)}
            calls.append(found)
            return inference

        return record

    for kind in (Module, TimedCounterpart):
        monkeypatch.setattr(kind, "infer", recording(kind.infer))
    return calls


@pytest.fixture
def pictures(monkeypatch):
    for split, size in {"train": 48, "total": 8, "near_miss": 8, "crowded": 8}.items():
        monkeypatch.setitem(RECIPES, split, replace(RECIPES[split], size=size))
    harder = [scene for split in ("total", "near_miss", "crowded") for scene in generate(split)]
    return Dataset("pictures", {"train": generate("train"), "harder": harder})


@pytest.fixture
def problems(tmp_path):
    records = [{"text": text, "answer": x, "split": split} for split in STORIES for text, x in STORIES[split].items()]
    (tmp_path / "problems.jsonl").write_text("\n".join(map(json.dumps, records)))
    return task_class("wps").load_data(WpsSettings(data=str(tmp_path / "problems.jsonl")))


def gaps(name, settings, dataset, inferred):
    """Train briefly, then give the largest gaps to DeepProbLog in probabilities and in the weights' gradients."""
    module = task_class(name)
    with seeded(0):
        trained = module.create(settings, dataset)
        for stage in trained.stages(dataset.splits["train"]):
            list(fit(stage, seed=0))

    def outcome(settings):
        with seeded(0):
            task = module.create(settings, dataset)
            task.model.load_state_dict(trained.model.state_dict())
            inferred.clear()
            for examples in dataset.splits.values():
                stage = task.stages(examples)[-1]
                stage.loss(stage.examples[:24]).value.backward()
            predict(task, {"harder": dataset.splits["harder"]})
        gradients = [weight.grad.flatten() for weight in task.model.parameters() if weight.grad is not None]
        return {(call, *key): p for call, found in enumerate(inferred) for key, p in found.items()}, torch.cat(
            gradients
        )

    (ours, our_gradients), (theirs, their_gradients) = outcome(settings), outcome(on_deepproblog(settings))
    assert sum(0.01 < p < 0.99 for p in theirs.values()) > 30
    assert their_gradients.abs().max() > 1000 * TOLERANCE
    probabilities = torch.tensor([ours.get(key, 0) - theirs.get(key, 0) for key in ours | theirs])
    return probabilities.abs().max().item(), (our_gradients - their_gradients).abs().max().item()


@pytest.mark.parametrize("rule", ["boxes", "touches"])
def test_exact_matches_deepproblog_on_pictures(pictures, inferred, rule):
    settings = VrrSettings(provenance="exact", rule=rule, epochs=2, batch_size=16)
    probabilities, gradients = gaps("vrr", settings, pictures, inferred)
    assert probabilities <= TOLERANCE
    assert gradients <= TOLERANCE


@pytest.mark.parametrize("beam", [1024, 4], ids=["every reading", "narrow beam"])
def test_exact_matches_deepproblog_on_word_problems(problems, inferred, beam):
    settings = WpsSettings(provenance="exact", readers=1, epochs=1, ignore_weight=0.5, out_of_turn=0.2, beam=beam)
    probabilities, gradients = gaps("wps", settings, problems, inferred)
    assert probabilities <= TOLERANCE
    assert gradients <= TOLERANCE


def test_an_approximation_fails_the_same_check(pictures, inferred):
    settings = VrrSettings(provenance="difftopkproofs", k=1, epochs=2, batch_size=16)
    assert min(gaps("vrr", settings, pictures, inferred)) > 100 * TOLERANCE


def test_all_the_training_pictures_share_one_circuit(pictures):
    task = task_class("vrr").create(on_deepproblog(VrrSettings(epochs=1, rule="boxes")), pictures)
    list(fit(task.stages(pictures.splits["train"])[0], seed=0))
    assert task.rule.reasoner.program.circuits == 1
