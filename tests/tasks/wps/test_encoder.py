import json
import shutil
import sys

import pytest
import torch

from compgen_scl import evaluate, train
from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.clause_reader.networks.encoder import ClauseEncoder
from compgen_scl.tasks.wps.clause_reader.networks.pretrained import Pretrained
from compgen_scl.tasks.wps.clause_reader.networks.templates import templates
from compgen_scl.tasks.wps.datasets import load_dataset

PROBLEMS = load_dataset("bundled").splits["train"][:60]
CONFIGS = {
    "bert": {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32},
    "albert": {"hidden_size": 32, "embedding_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2},
    "gpt2": {"n_embd": 16, "n_layer": 1, "n_head": 2},
    "t5": {"d_model": 16, "num_layers": 1, "num_heads": 2, "d_kv": 8, "d_ff": 16},
}

pytestmark = pytest.mark.slow


def tiny_model(folder, kind="bert"):
    transformers = pytest.importorskip("transformers", reason="needs transformers, from the encoder extra")
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    words = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.train_from_iterator([p.text for p in PROBLEMS], trainers.WordLevelTrainer(special_tokens=["[UNK]", "[MASK]"]))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, mask_token="[MASK]").save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=words.get_vocab_size(), **CONFIGS.get(kind, CONFIGS["bert"])
    )
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("sentence", "template"),
    [
        ("She ate 12 of the red plums at noon.", "Tom ate 7 at noon"),
        ("Ann gave Bo 3 more.", "Tom gave Sam 7"),
        ("Ann lost 2 of them.", "Tom lost 7"),
        ("Her big sister gave Ann 4.", "Tom gave Sam 7"),
        ("Ann's cat had 4.", "Tom had 7"),
        ("4 plums rolled away.", "7 rolled away"),
        ("1 more plum joins them.", "7 joins them"),
    ],
)
def test_a_template_keeps_the_verb_and_drops_what_is_counted(sentence, template):
    story = read_story(f"Ann has 20 plums. {sentence} How many plums does Ann have?")
    found = templates(story)
    written = [" ".join(word.text for word in clause.words) for clause in found[1:]]
    assert written == [
        template,
        "how many does Tom have",
    ]
    assert found[1].amount == 7


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_model_is_rebuilt_from_its_state_and_sees_a_clause_alike_in_any_batch(tmp_path, kind):
    encoder = ClauseEncoder(Pretrained.load(tiny_model(tmp_path, kind)))
    clauses = [clause for problem in PROBLEMS[:4] for clause in templates(read_story(problem.text))]
    encoder.standardise(clauses)
    rebuilt = ClauseEncoder(Pretrained.restore(json.loads(json.dumps(encoder.pretrained.state())))).train()
    rebuilt.load_state_dict(encoder.state_dict())
    together = encoder(clauses)
    assert together.mean(0).abs().max() < 1e-3 < together.std(0).mean()
    torch.testing.assert_close(torch.cat([rebuilt([clause]) for clause in clauses]), together, atol=1e-3, rtol=0)


def test_a_run_learns_with_an_encoder_and_loads_after_the_encoder_has_gone(tmp_path, capsys):
    data, run = tmp_path / "problems.jsonl", str(tmp_path / "run")
    data.write_text("".join(json.dumps({"text": p.text, "answer": p.answer}) + "\n" for p in PROBLEMS))
    flags = ["--task", "wps", "--data", str(data), "--epochs", "40", "--readers", "1", "--learning-rate", "0.05"]
    assert not train.main([*flags, "--encoder", tiny_model(tmp_path / "model"), "--out", run, "--json"])
    accuracy = json.loads(capsys.readouterr().out)["accuracy"]
    assert accuracy["train"] > 0.7

    shutil.rmtree(tmp_path / "model")
    assert not evaluate.main([run, "--json"])
    assert json.loads(capsys.readouterr().out)["accuracy"] == accuracy


def test_a_folder_that_holds_no_model_is_refused_by_name(tmp_path):
    pytest.importorskip("transformers", reason="needs transformers, from the encoder extra")
    with pytest.raises(InputError, match=rf"{tmp_path.name}.*FacebookAI/roberta-base"):
        Pretrained.load(str(tmp_path))
    with pytest.raises(InputError, match="cannot rebuild"):
        Pretrained.restore({})


def without_a_tokenizer(folder):
    for file in folder.glob("*token*"):
        file.unlink()


def with_config(**changes):
    def change(folder):
        file = folder / "config.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    return change


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (without_a_tokenizer, "tokenizer"),
        (with_config(num_hidden_layers=3), "weights do not fit"),
        (with_config(intermediate_size=8), "mismatch"),
    ],
)
def test_a_model_that_transformers_would_fill_in_at_random_is_refused(tmp_path, damage, reason):
    tiny_model(tmp_path)
    damage(tmp_path)
    with pytest.raises(InputError, match=rf"cannot load the encoder .*\(.*{reason}"):
        Pretrained.load(str(tmp_path))


def test_no_kernel_is_fetched_from_the_hub(tmp_path, monkeypatch):
    folder, asked, fetched = tiny_model(tmp_path, "yoso"), [], []
    from transformers import PreTrainedModel
    from transformers.models.yoso import modeling_yoso

    if not hasattr(modeling_yoso, "is_kernels_available"):
        pytest.skip("needs a transformers that fetches this model's kernel")
    for check in ("is_torch_cuda_available", "is_ninja_available", "is_kernels_available"):
        monkeypatch.setattr(modeling_yoso, check, lambda: True)
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", lambda name, **_: fetched.append(name))
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda model, use, *_, **__: asked.append(use))
    Pretrained.restore(Pretrained.load(folder).state())
    assert (asked, fetched) == ([False], [])


def test_without_transformers_one_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"\.\[encoder\]"):
        Pretrained.load("any")
