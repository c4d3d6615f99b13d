import json
import re
from dataclasses import replace

import pytest
import torch

from compgen_scl import evaluate, solve, train
from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Dataset
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.clause_reader.logic.people import ResolvedStory
from compgen_scl.tasks.wps.clause_reader.networks.features import Features, Vocabulary
from compgen_scl.tasks.wps.datasets import load_dataset
from compgen_scl.tasks.wps.problems import Problem
from compgen_scl.tasks.wps.settings import WpsSettings
from compgen_scl.tasks.wps.task import WordProblems
from compgen_scl.training.loop import fit
from compgen_scl.training.scoring import accuracy, calibrate, predict, score

BUNDLED = WordProblems.load_data(WpsSettings())
FEW = BUNDLED.splits["train"][:24]
NO_QUANTITY = Problem("none", "Ann has some pears. How many does she have?", 3)
PRODUCT = Problem("product", "Ann has 5 bags of 7 pears. How many pears does she have?", 35)

pytestmark = pytest.mark.slow


def trained(problems, **settings):
    torch.manual_seed(0)
    task = WordProblems.create(
        WpsSettings(**{"readers": 1, "epochs": 2} | settings), Dataset("some", {"train": problems})
    )
    (stage,) = task.stages(problems)
    return task, list(fit(stage, seed=0))


def weights(task):
    return torch.cat([parameter.flatten() for parameter in task.model.parameters()])


@pytest.fixture(scope="module")
def learned():
    return trained(BUNDLED.splits["train"], epochs=20)[0]


def test_one_update_answers_teach_the_concepts_and_stories_of_more_updates(learned):
    scores = score(BUNDLED, predict(learned, {"dev": BUNDLED.splits["dev_compositional"]}))
    assert scores.accuracy["dev"] > 0.75
    assert set(scores.concept_accuracy["dev"]) == {"role", "question", "container", "entity", "relevance"}
    assert min(scores.concept_accuracy["dev"].values()) > 0.8


def test_what_is_answered_is_right_and_other_operations_are_declined(learned):
    calibrate(learned, BUNDLED.splits)
    splits = load_dataset("bundled", operations=True).splits
    scores = score(BUNDLED, predict(learned, {name: splits[name] for name in ("compositional", "operations")}))
    assert scores.answered["compositional"] > 0.6
    assert scores.answered_accuracy["compositional"] > 0.9
    assert scores.answered["operations"] < 0.1
    solution = learned.solve("Ann has 4 boxes of 6 pencils. How many pencils does she have?")
    assert solution.answer is None
    assert "--perception story" in solution.doubts[0]


def test_calibration_never_reads_a_test_split(monkeypatch):
    task, _ = trained(FEW, epochs=1)
    given = []
    monkeypatch.setattr(task, "calibrate", given.extend)
    calibrate(task, BUNDLED.splits)
    assert given == ["train", "dev", "dev_compositional"]


def test_a_sum_of_one_verbs_events_does_not_teach_that_the_verb_is_a_gain():
    summed = Problem("sum", "Bo ate 26 figs. Then he ate 17 more. How many figs did Bo eat?", 43)
    lost = Problem("loss", "Cy grew 9 beans. The hens ate 3 beans. How many beans does Cy have?", 6)
    others = [each for each in BUNDLED.splits["train"][:120] if not re.search(r"\b(ate|eat)", each.text)]
    task, _ = trained([*others, summed, lost, replace(lost, id="again")], epochs=20)
    asked = Problem("1", "Noor had 14 plums. She bought 6 more. She ate 5. How many plums does she have now?", 15)
    assert predict(task, {"one": [asked]})["one"][0].correct


def test_each_command_takes_the_names_of_a_files_fields(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in ("first", "stem"), ("second", "prompt"):
        (tmp_path / name).write_text(json.dumps([{text: each.text, "gold": each.answer} for each in FEW[:5]]))
    flags = "--text-field stem --answer-field gold --epochs 1 --readers 1"
    assert train.main(f"--task wps --data first {flags} --out run".split()) == 0
    assert [evaluate.main(["run"]), evaluate.main(["run", "--data", "second"])] == [0, 2]
    assert evaluate.main(["run", "--data", "second", "--text-field", "prompt"]) == 0
    capsys.readouterr()
    solve.main(["run", "second", "--text-field", "prompt", "--json"])
    assert [each["text"] for each in json.loads(capsys.readouterr().out)["solutions"]] == [p.text for p in FEW[:5]]


def test_a_prediction_says_how_each_quantity_was_read(learned):
    text = "Zoë had 1,200 pens and 4 hats. She bought 0.1 more. She lost 0.3. How many pens does Zoë have now?"
    (prediction,) = predict(learned, {"one": [Problem("1", text, 1199.8)]})["one"]
    assert (prediction.predicted, prediction.correct, prediction.details["unknown"]) == (1199.8, True, "end")
    first, second = prediction.details["quantities"][:2]
    assert first == {"value": 1200, "role": "holds", "container": "Zoe", "entity": "pens", "relevant": True}
    assert (second["entity"], second["relevant"]) == ("hats", False)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Tom has 10 cards. Ann has 6 cards. Tom gives Ann 4 cards. How many cards does Ann have now?", 10),
        ("Tom has 10 cards. Ann has 6 cards. Tom gives Ann 4 cards. How many cards does Tom have now?", 6),
        ("Jason had 12 kites. He lost 3. Sara had 8 kites. She lost 1. How many kites does Sara have now?", 7),
        ("Omar is 9 years old. He has 20 marbles. He loses 6 marbles. How many marbles does Omar have now?", 14),
        ("Bill lost 8 buttons. He had 21 buttons to begin with. How many buttons does he have now?", 13),
        ("Ann had 9 pens. She bought 3, so she has 12. Then she lost 2. How many pens does Ann have now?", 10),
        ("Tom had 8 toys. For his birthday he got 5. How many toys does he have now?", 13),
        ("Sam had 9 dimes. His dad gave 7 more. How many dimes does Sam have?", 16),
        ("Sam had 9 dimes. Mary gave 7 dimes. How many dimes does Sam have?", 16),
        ("Sam had 9 buns. His dog ate 7 buns. How many buns does Sam have?", 2),
        ("There were 10 guests in a hall. 3 guests paid and left. How many guests are in the hall?", 7),
        ("Sam had -5 points. He won 8 points. How many points does Sam have?", 3),
        ("Maya bought 24 rolls. She has 9 rolls left. How many rolls did she give away?", 15),
    ],
)
def test_stories_harder_than_any_in_training_are_solved(learned, text, answer):
    assert predict(learned, {"one": [Problem("1", text, answer)]})["one"][0].predicted == answer


def test_a_prediction_does_not_depend_on_the_rest_of_its_batch(learned):
    alone, together = predict(learned, {"alone": FEW[:1], "together": [NO_QUANTITY, *FEW]}).values()
    assert together[1].probability == pytest.approx(alone[0].probability, abs=1e-5)


def test_a_problem_that_the_logic_cannot_explain_is_counted_in_training_and_wrong_in_a_test():
    task, epochs = trained([*FEW[:4], NO_QUANTITY, PRODUCT], readers=2, distractors=False)
    assert [(epoch.examples, epoch.unexplained, epoch.skipped_steps) for epoch in epochs] == [(6, 2, 0)] * 2
    predictions = predict(task, {"none": [NO_QUANTITY], "product": [PRODUCT]})
    assert accuracy(predictions) == {"none": 0, "product": 0}
    assert predictions["none"][0].predicted is None


@pytest.mark.parametrize(("quantities", "warned"), [(5, False), (6, True)])
def test_training_warns_of_stories_that_are_too_long_for_the_beam(capsys, quantities, warned):
    long = Problem("long", "Ann got 2 pears. " * quantities + "How many does she have?", 2 * quantities)
    WordProblems.create(WpsSettings(readers=1), Dataset("some", {"train": [*FEW, long]}))
    assert ("1 of the training problems have more than 5 quantities" in capsys.readouterr().err) == warned


@pytest.mark.parametrize("provenance", ["difftopkproofs", "diffaddmultprob", "diffminmaxprob", "exact"])
def test_each_provenance_trains(provenance):
    _, epochs = trained(FEW, provenance=provenance, epochs=8, prior=False, exploration=False)
    assert epochs[-1].loss < 0.8 * epochs[0].loss


def test_training_never_reads_the_labels():
    unlabelled = [replace(problem, labels=None) for problem in FEW]
    assert weights(trained(FEW)[0]).equal(weights(trained(unlabelled)[0]))


@pytest.mark.parametrize(
    "remedy",
    ["clauses", "prior", "exploration", "distractors", "word_noise", "lexicon", "hints", "people"],
)
def test_each_remedy_can_be_switched_off(remedy):
    with_it, without = (trained(FEW, epochs=1, **{remedy: on})[0] for on in (True, False))
    assert not weights(with_it).equal(weights(without))


def test_divergence_is_blamed_on_the_learning_rate():
    with pytest.raises(InputError, match="--learning-rate"):
        trained(FEW, learning_rate=1e30)


def test_a_vocabulary_keeps_the_stems_of_the_snowballstemmer_that_it_was_saved_with():
    story = ResolvedStory(read_story("Ann added 2 and adds 3. How many?"))
    for stems in {"ad (stem)": 2, "add (stem)": 1}, {"add (stem)": 3}:
        vocabulary = Vocabulary({"added": 2, "adds": 1, **stems})
        entries = [None, *vocabulary.counts]
        features = Features.of([vocabulary.encode(story)], torch.device("cpu"))
        assert [entries[stem] for stem in features.stem[:2, 1]] == [next(iter(stems)), "add (stem)"]


def test_weights_without_a_vocabulary_are_refused():
    with pytest.raises(InputError, match="vocabulary"):
        WordProblems.restore(WpsSettings(), {"vocabulary": ["pens"]})


def test_a_saved_run_scores_as_it_did_when_it_was_trained(tmp_path, capsys):
    data = tmp_path / "problems.jsonl"
    records = [{"text": problem.text, "answer": problem.answer} for problem in BUNDLED.splits["train"][:40]]
    data.write_text("".join(json.dumps(record) + "\n" for record in records))
    run = str(tmp_path / "run")

    assert not train.main(["--task", "wps", "--data", str(data), "--epochs", "2", "--out", run, "--json"])
    first = json.loads(capsys.readouterr().out)
    assert not evaluate.main([run, "--json"])
    assert json.loads(capsys.readouterr().out)["accuracy"] == first["accuracy"]
    assert first["examples"] == {"train": 32, "test": 8}
