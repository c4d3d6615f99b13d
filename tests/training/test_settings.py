import json
from argparse import ArgumentParser
from pathlib import Path

import pytest
from pydantic import Field, field_validator

from compgen_scl.cli.flags import add_task_flags, settings_from_flags
from compgen_scl.errors import InputError
from compgen_scl.tasks import Settings
from tests.training.toy import OtherSettings, ToySettings


@pytest.fixture
def parser():
    parser = ArgumentParser()
    add_task_flags(parser, [])
    return parser


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--task toy", ToySettings()),
        ("--task toy --no-dropout --batch-size 2", ToySettings(dropout=False, batch_size=2)),
        ("--limit .5 --shape square --task other", OtherSettings(limit=0.5, shape="square")),
    ],
)
def test_fields_become_flags(parser, line, expected):
    assert settings_from_flags(parser.parse_args(line.split())) == expected


def test_help_gives_each_tasks_default(parser):
    text = " ".join(parser.format_help().split())
    assert "passes over the training examples (default: [toy] 3, [other] 10)" in text
    assert "drop 10% of the hidden units (default: on)" in text


def test_a_changed_default_keeps_the_bounds_of_its_field():
    with pytest.raises(InputError, match="--epochs must be at least 1"):
        ToySettings(epochs=0)


@pytest.mark.parametrize("values", [{"k": True}, {"k": 1.0}, {"k": None}, {"mirror": 1}, {"limit": 1.5}])
def test_values_of_the_wrong_kind_are_refused(values):
    with pytest.raises(InputError, match=f"--{next(iter(values))} must be"):
        OtherSettings(**values)


class Varied(Settings):
    widths: tuple[int, ...] = Field((8,), min_length=1)
    lexicon: Path | None = None
    depth: int

    @field_validator("depth")
    @classmethod
    def _is_even(cls, depth):
        if depth % 2:
            raise ValueError("it must be even")
        return depth


def test_tuples_and_paths_survive_a_run_folder():
    Path("words").touch()
    settings = Varied(widths=[2, 3], lexicon="words", depth=2).portable()
    assert (settings.widths, settings.paths) == ((2, 3), {"lexicon": Path("words").absolute()})
    assert Varied.from_saved(json.loads(json.dumps(settings.saved()))) == settings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "needs --depth"),
        ({"depth": 1}, "--depth cannot be 1: it must be even"),
        ({"depth": 2, "dept": 2}, "'dept'"),
    ],
)
def test_any_check_of_pydantics_names_the_flag(values, message):
    with pytest.raises(InputError, match=message):
        Varied(**values)


def test_a_task_gets_auto_unless_it_or_its_user_names_k_or_upstream():
    class WithK(Settings):
        k: int = 3

    assert Settings().provenance == Settings(k=5, provenance="auto").replace(seed=1).provenance == "auto"
    top_k = Settings(k=5), WithK(), Settings(engine="scallopy"), Settings().replace(k=5)
    assert {settings.provenance for settings in top_k} == {"difftopkproofs"}
