"""`--perception story`, with an encoder of toy size."""

import json
import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl import InputError, Run
from compgen_scl.__main__ import main
from compgen_scl.tasks.task import Dataset
from compgen_scl.tasks.wps.confidence.calibration import Confidence
from compgen_scl.tasks.wps.datasets import load_dataset
from compgen_scl.tasks.wps.settings import STORY_ENCODER, WpsSettings
from compgen_scl.tasks.wps.stories import generate_stories
from compgen_scl.tasks.wps.story_reader.augmentation import Augmentation
from compgen_scl.tasks.wps.story_reader.beliefs import Part
from compgen_scl.tasks.wps.story_reader.bfloat16 import round_frozen_maps
from compgen_scl.tasks.wps.story_reader.encoder import StoryEncoder
from compgen_scl.tasks.wps.story_reader.passage import read_passage
from compgen_scl.tasks.wps.story_reader.retelling import Original
from compgen_scl.tasks.wps.story_reader.task import StoryReading
from compgen_scl.tasks.wps.story_reader.views import operand_views, update_views
from compgen_scl.tasks.wps.task import WordProblems
from compgen_scl.training.loop import fit
from compgen_scl.training.scoring import predict

TRAIN = load_dataset("bundled").splits["train"]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
DEBERTA = {"relative_attention": True, "position_buckets": 64, "pos_att_type": ["p2c", "c2p"], "share_att_key": True}
PARTS = {"<": (9, 9, 9), "+": (9, 9, -9), "-": (9, -9, -9), ">": (9, -9, 9), "x": (-9, 0, 0)}
TRAITS = {"": (-9, 9, -9), "rate": (9, 0, -9), "count": (-9, -9, -9), "compared": (-9, 9, 9)}
OPERATIONS = load_dataset("bundled", operations=True).splits["train"][len(TRAIN) :]


def tiny_encoder(folder, kind="deberta-v2", seed=0):
    transformers = pytest.importorskip("transformers", reason="needs transformers, from the encoder extra")
    pytest.importorskip("peft", reason="needs peft, from the encoder extra")
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    words = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.train_from_iterator([problem.text for problem in TRAIN], trainers.WordLevelTrainer(special_tokens=["[UNK]"]))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    torch.manual_seed(seed)
    options = SIZES | (DEBERTA if kind == "deberta-v2" else {}) | {"initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(kind, vocab_size=words.get_vocab_size(), **options)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def train(folder, *flags):
    data = folder / "problems.jsonl"
    data.write_text(
        "".join(
            json.dumps({"text": each.text, "answer": each.answer}) + "\n"
            for each in [*TRAIN[:30], *OPERATIONS[120:200:3]]
        )
    )
    command = f"train --task wps --perception story --data {data} --epochs 1 --out {folder}/run".split()
    assert main([*command, "--encoder", tiny_encoder(folder / "encoder"), *flags]) == 0
    return folder / "run"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return train(tmp_path_factory.mktemp("story"))


@pytest.fixture
def solve(folder, monkeypatch):
    """Solve a text, with the encoder's belief in each number, and last in the question, scripted. It is always sure."""
    run = Run(folder)
    run.task.confidence = Confidence(scope={}, calibration={"bias": 9})

    def solve(text, signs):
        logits = [(*PARTS[sign[0]], *TRAITS[sign[1:]], 0) for sign in signs]

        def scripted(encoder, passages):
            positions = ([*(number.position for number in passage.numbers), -1] for passage in passages)
            return [torch.tensor([logits[at] for at in each], dtype=torch.float32) for each in positions]

        monkeypatch.setattr(StoryEncoder, "forward", scripted)
        return run.solve(text)

    return solve


def written(text):
    passage = read_passage(text)
    text, offsets = passage.written(range(10, 20))
    return text, [offsets[anchor] for anchor in passage.anchors]


@pytest.mark.parametrize(
    "text",
    [
        "Ann had $5. Bo's dog took $2.50. How much is left?",
        "How much is left? Ann had $ five! Bo\u2019s dog took 2,50$.",
    ],
)
def test_the_encoder_sees_one_spelling_with_the_question_last_and_no_sizes(text):
    assert written(text) == ("Ann had $10. Bo's dog took $11. How much is left?", [9, 28, 32])


def test_equal_amounts_stay_equal_and_amounts_keep_the_order_written():
    text = "How many of 7 are left? She had 7 and ate 3."
    assert written(text)[0] == "She had 10 and ate 11. How many of 10 are left?"
    assert [amount // 10**6 for amount in read_passage(text).amounts] == [7, 7, 3]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("She lost 2.", ["She lost 2."]),
        ("She lost 2. Bo had 8. Then she won 3.", ["She lost 2. Bo had 8.", "Bo had 8. Then she won 3."]),
        ("She lost 2, and then won 3.", ["She lost 2.", "She won 3."]),
        ("Ann spent $2 on gum and $3 on tea.", ["Ann spent $2 on gum.", "Ann spent $3 on tea."]),
        ("Ann sold 2, but 3 were returned.", ["Ann sold 2.", "3 were returned."]),
        ("She got gum for $2 and tea for $3.", ["She got gum for $2 and tea for $3."]),
    ],
)
def test_each_update_is_shown_with_the_states_and_without_the_other_updates(text, shown):
    passage = read_passage(f"Ann had 9. {text} How many are left?")
    found = update_views(passage, {number for number in passage.numbers if number.amount < 5})
    assert [view.written([int(number.amount) for number in view.numbers])[0] for view in found] == [
        f"Ann had 9. {each} How many are left?" for each in shown
    ]


PIECES = ["5", "-2", "Ann", "had", ".", "?", ",", "and", "then", "for", "how many", "$"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60), st.sets(st.integers(0, 12)))
def test_every_number_of_any_text_is_in_a_view(pieces, updates):
    passage = read_passage(" ".join(pieces))
    found = update_views(passage, {number for number in passage.numbers if number.position in updates})
    found += (
        beside_rates := operand_views(passage, {number for number in passage.numbers if number.position in updates})
    )
    assert {number for view in beside_rates for number in view.numbers} == set(passage.numbers)
    assert {number for view in found for number in view.numbers} == set(passage.numbers)
    for view in found:
        text, offsets = view.written([7])
        assert [text[offsets[anchor]] for anchor in view.anchors[:-1]] == ["7"] * len(view.numbers)


def labelled_parts(problem):
    """A labelled holds is the start if the question is not about that, and nothing has counted yet."""
    parts = []
    asks_start = problem.labels.question.role == "holds" and next(
        (label.role != "holds" for label in problem.labels.quantities if label.relevant), False
    )
    for label in problem.labels.quantities:
        is_first = set(parts) <= {Part.UNRELATED}
        role = label.role if label.role != "holds" else "start" if is_first else "end"
        parts.append(Part[role.upper()] if label.relevant else Part.UNRELATED)
    role = problem.labels.question.role
    return [*parts, Part.START if asks_start else Part.END if role == "holds" else Part[role.upper()]]


def test_a_retelling_never_takes_more_than_one_operation():
    readings = {read_passage(problem.text): labelled_parts(problem) for problem in TRAIN}
    augment, random = Augmentation([Original(*each) for each in readings.items()]), Random(0)
    retold = [(augment(passage, random), parts) for passage, parts in readings.items()]
    for passage, parts in retold:
        told = [number.position for number in passage.numbers if number.position is not None]
        assert len(told) == len(set(told))
        assert sum(parts[position] in (Part.INCREASE, Part.DECREASE) for position in told) <= 1
    numbers = [number for passage, _ in retold for number in passage.numbers]
    assert sum(number.position is None for number in numbers) > 100
    assert any(number.swapped == {Part.INCREASE, Part.DECREASE} for number in numbers)


def test_a_gain_may_be_retold_as_a_second_part_of_the_start():
    passage = read_passage("Ann had 5 pens in a tin. She found 3 more. How many pens has she now?")
    augment, random = Augmentation([Original(passage, [Part.START, Part.INCREASE, Part.END])]), Random(0)
    retold = [augment(passage, random) for _ in range(100)]
    in_parts = [each for each in retold if any(Part.START in number.swapped for number in each.numbers)]
    assert in_parts
    for each in in_parts:
        [sentence] = each.told
        assert (sentence[:2], sentence[-4:], sentence.count("pens")) == (("Ann", "had"), ("in", "a", "tin", "."), 2)
        assert [number.swapped for number in each.as_written] == [set(), {Part.START, Part.INCREASE}]


def test_a_comparison_may_be_retold_with_a_question_that_names_nobody():
    passage = read_passage("Ann has 5 pens. Bo has 3 more pens than Ann. How many pens has Bo?")
    original = Original(passage, [Part.START, Part.INCREASE, Part.END], is_change=False)
    augment, random = Augmentation([original]), Random(0)
    vague = [each for each in (augment(passage, random) for _ in range(100)) if "Bo" not in each.question]
    assert len(vague) > 10
    assert all({0, 1} <= {number.position for number in each.numbers} for each in vague)


def test_a_listed_number_that_only_shares_the_word_that_picks_it_out_gets_no_twin():
    passage = read_passage("Ann has 2 red pens and 5 blue pens. Bo has 4 pens. How many pens has Ann?")
    original = Original(passage, [Part.START, Part.START, Part.UNRELATED, Part.END], is_change=False)
    augment, random = Augmentation([original]), Random(0)
    retold = [augment(passage, random) for _ in range(100)]
    assert {each.tokens.count("blue") for each in retold} == {1}


WORDS = ["Ann had 5 pens .", "Bo", "She", "her", "lost", "2", "dollars", "some", "more", "a", ".", "?", "How many"]
WORDS += ["than", "each", "pens", "hats", "and", "$"]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=20).map(" ".join), max_size=3), st.randoms())
def test_any_training_text_can_be_retold(texts, random):
    passages = map(read_passage, [*texts, *(problem.text for problem in TRAIN[:6])])
    readings = {each: [random.choice(list(Part)) for _ in range(len(each.numbers) + 1)] for each in passages}
    kinds = [{}, {"is_change": False}, {"is_change": False, "is_product": True, "rates": frozenset({0})}]
    augment, draws = Augmentation([Original(*each, **random.choice(kinds)) for each in readings.items()]), Random(0)
    for passage in [*readings] * 3:
        retold = augment(passage, draws)
        assert len(retold.written([7])[1]) == len(retold.tokens)


@pytest.mark.slow
def test_answers_alone_teach_the_lexicon_which_side_is_which():
    task = StoryReading(WpsSettings(perception="story", bfloat16=False), torch.nn.Identity())
    stage, _ = task.stages([replace(problem, labels=None) for problem in [*TRAIN[:200], *OPERATIONS[:120]]])
    list(fit(stage, seed=0))
    texts = (
        "Ann had 9 pens. She lost 2. How many does she have now?",
        "Ann bought 2 more. Now she has 9. How many at first?",
    )
    read = task.model.lexicon(list(map(read_passage, texts)))
    assert [each[:2, :4].argmax(1).tolist() for each in read] == [
        [Part.START, Part.DECREASE],
        [Part.INCREASE, Part.END],
    ]
    passage = read_passage("Ann has 4 jars. Each jar holds 7 pickles. How many pickles does she have?")
    assert [number.amount for number in task.model.lexicon.rates(passage)] == [7]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "provenance"), [("deberta-v2", "difftopkproofs"), ("bert", "diffaddmultprob")])
def test_training_moves_only_the_adapters_and_the_head_and_lowers_the_loss(tmp_path, kind, provenance):
    options = {"provenance": provenance, "epochs": 6, "learning_rate": 0.01, "distractors": False}
    settings = WpsSettings(perception="story", encoder=tiny_encoder(tmp_path, kind), **options)
    task = WordProblems.create(settings, Dataset("some", {"train": TRAIN[:24]}))
    before = {name: weight.clone() for name, weight in task.model.encoder.state_dict().items()}
    *_, epochs = (list(fit(stage, seed=0)) for stage in task.stages(TRAIN[:24]))
    moved = {name for name, weight in task.model.encoder.state_dict().items() if not weight.equal(before[name])}
    assert moved == {name for name in before if "lora_" in name or name.startswith(("head.", "hint", "cue_hints"))}
    assert epochs[-1].loss < epochs[0].loss - 1


@pytest.mark.parametrize(("stories", "distractors", "shown"), [(20, True, 8), (1000, True, 8), (20, False, 4)])
def test_each_story_is_retold_twice_a_step(stories, distractors, shown):
    class Counting(torch.nn.Module):
        def forward(self, passages):
            self.shown = len(passages)
            return [torch.zeros(len(passage.anchors), 3) for passage in passages]

    settings = WpsSettings(perception="story", bfloat16=False, operations=False, distractors=distractors)
    task = StoryReading(settings, Counting())
    _, stage = task.stages([replace(TRAIN[0], answer=0.125)] * stories)
    assert stage.loss(stage.examples[:4]).unexplained == 4
    assert task.model.encoder.shown == shown


@pytest.mark.slow
def test_leaving_out_far_positions_changes_nothing(tmp_path):
    encoder = StoryEncoder(tiny_encoder(tmp_path), operations=True)
    whole = type(encoder.network).from_pretrained(tmp_path)
    for length in 5, 40, 100:
        ids = torch.arange(length)[None]
        torch.testing.assert_close(encoder.network(ids).last_hidden_state, whole(ids).last_hidden_state)


@pytest.mark.slow
def test_bfloat16_changes_the_states_a_little_and_no_weight_that_learns(tmp_path):
    network, ids = StoryEncoder(tiny_encoder(tmp_path), operations=True).network, torch.arange(20)[None]
    before = network(ids).last_hidden_state
    round_frozen_maps(network)
    after = network(ids).last_hidden_state
    assert 0 < (after - before).abs().max() < 0.1
    assert {weight.dtype for weight in network.parameters() if weight.requires_grad} == {torch.float32}


@pytest.mark.slow
def test_a_run_keeps_only_its_adapters_and_scores_as_it_did(folder, capsys):
    from safetensors.torch import load_file

    saved = load_file(folder / "weights.safetensors")
    assert all(
        "lora_" in name or name.startswith(("encoder.head.", "encoder.hint", "encoder.cue_hints", "lexicon."))
        for name in saved
    )
    capsys.readouterr()
    assert main(["evaluate", str(folder), "--json"]) == 0
    assert (
        json.loads(capsys.readouterr().out)["accuracy"] == json.loads((folder / "metrics.json").read_text())["accuracy"]
    )


@pytest.mark.slow
def test_a_run_is_refused_once_its_encoder_has_changed_or_gone(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "run")
    file = tmp_path / "run" / "settings.json"
    saved = json.loads(file.read_text())
    saved["settings"]["encoder"] = tiny_encoder(tmp_path / "other", seed=1)
    file.write_text(json.dumps(saved))
    with pytest.raises(InputError, match="other weights than the run was trained with"):
        Run(tmp_path / "run")
    shutil.rmtree(tmp_path / "other")
    with pytest.raises(InputError, match="cannot load the encoder"):
        Run(tmp_path / "run")


@pytest.mark.slow
@pytest.mark.skipif(find_spec("scallopy") is None, reason="needs upstream's scallopy package")
def test_both_engines_give_the_same_answers(folder):
    splits = load_dataset("bundled", operations=True).splits
    problems = {"some": [*splits["dev_compositional"][:4], *splits["dev_operations_compositional"][:12:3]]}
    # Under top-k, upstream counts exclusive facts as independent.
    runs = (Run(folder, engine=engine, provenance="diffaddmultprob") for engine in ("embedded", "scallopy"))
    ours, theirs = (predict(run.task, problems)["some"] for run in runs)
    for one, other in zip(ours, theirs, strict=True):
        assert one.distribution == pytest.approx(other.distribution, abs=1e-4)


@pytest.mark.slow
def test_a_solution_shows_each_number_as_the_proof_reads_it(solve):
    solution = solve("Ann, 7, had 9 pens. She bought 3, so she has 12. Then she lost 2. How many has she?", "x<+>->")
    assert (solution.answer, solution.equation, solution.asks, solution.doubts) == (10, "9 + 3 - 2 = 10", "end", ())
    assert [(each.clause, each.role) for each in solution.quantities] == [
        ("7", "ignored"),
        ("had 9 pens", "holds"),
        ("She bought 3", "increase"),
        ("so she has 12", "subtotal"),
        ("Then she lost 2", "decrease"),
    ]


@pytest.mark.slow
def test_a_story_of_twenty_updates_is_solved(solve):
    story = next(each for each in generate_stories(9, 20, seed=1) if each["unknown"] == "end")
    signs = [{"holds": "<", "increase": "+", "decrease": "-"}[each["role"]] for each in story["quantities"]]
    assert solve(story["text"], [*signs, ">"]).answer == story["answer"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "signs", "equation", "asks", "roles"),
    [
        (
            "Ann has 3 packs of 8, and gives away 5. How many?",
            "<count <rate - >",
            "8 * 3 - 5 = 19",
            "total",
            "count rate total",
        ),
        (
            "Bo, 9, puts 24 in bags of 6. How many bags?",
            "x < <rate >count",
            "24 / 6 = 4",
            "count",
            "ignored total rate",
        ),
        (
            "Bo has 4 and Cy has 9. How many more has Cy?",
            "< <compared >compared",
            "9 - 4 = 5",
            "difference",
            "lesser greater",
        ),
        ("Bo has 7. Cy has twice as many. How many has Cy?", "<count <rate >", "2 * 7 = 14", "total", "count rate"),
    ],
)
def test_a_solution_shows_the_operation_and_each_numbers_part_in_it(solve, text, signs, equation, asks, roles):
    solution = solve(text, signs.split())
    assert (solution.equation, solution.asks) == (equation, asks)
    assert [each.role for each in solution.quantities] == roles.split()


@pytest.mark.slow
def test_the_question_says_whether_one_or_both_of_two_compared_amounts_are_meant(solve):
    story = "Bo has 4 more than Ann, who has 7. "
    assert solve(f"{story}How many do they have in all?", "+<>").equation == "7 + (7 + 4) = 18"
    assert solve(f"{story}How many does Bo have?", "+<>").equation == "4 + 7 = 11"


@pytest.mark.slow
@pytest.mark.parametrize("number", ["99999999999", "0", "0.000001", "-3"])
def test_extreme_numbers_overflow_nothing(solve, number):
    text = f"Each box has {number} pens. " * 40 + "Ann has 5 boxes. How many pens has she?"
    assert solve(text, [*["<rate"] * 40, "<count", ">"]).confidence is not None


def test_the_story_reader_has_defaults_of_its_own_and_refuses_the_other_readers_flags():
    settings = WpsSettings(perception="story", epochs=7)
    assert (settings.encoder, settings.epochs, settings.ignore_weight) == (STORY_ENCODER, 7, 0.15)
    assert WpsSettings.from_saved(settings.saved()) == settings
    with pytest.raises(InputError, match="--no-people belongs to --perception clauses"):
        WpsSettings(perception="story", people=False)
    with pytest.raises(InputError, match="--operations needs --perception story"):
        WpsSettings(operations=True)


def test_without_peft_one_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match=r"needs peft.*\.\[encoder\]"):
        StoryEncoder("any", operations=True)
