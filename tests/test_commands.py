import subprocess
import sys
from io import BytesIO, TextIOWrapper
from pathlib import Path

import pytest

from compgen_scl import __version__
from compgen_scl.__main__ import _COMMANDS, main
from compgen_scl.cli.command import command

ROOT = Path(__file__).parents[1]


def python(*words):
    return subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", _COMMANDS)
def test_each_command_is_a_module_and_a_sub_command_whose_help_needs_no_torch(name):
    module = python("-X", "importtime", "-m", f"compgen_scl.{name}", "--help")
    assert module.stdout.startswith(f"usage: compgen-scl {name} ")
    imported = {line.split()[-1] for line in module.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "matplotlib"}
    assert python("-m", "compgen_scl", name, "--help").stdout == module.stdout


@pytest.mark.parametrize("words", [["compgen_scl.evaluate"], ["compgen_scl", "evaluate"]])
def test_bad_input_gives_one_line_and_status_two(words):
    result = python("-m", *words, "absent", "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: absent is not a folder")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [([], 0, "score a saved run"), (["--version"], 0, __version__), (["fit"], 2, "invalid choice")],
)
def test_the_script_explains_itself(capsys, words, status, text):
    with pytest.raises(SystemExit) as exit:
        main(words)
    assert exit.value.code == status
    assert text in "".join(capsys.readouterr())


def test_a_reader_that_stops_early_causes_no_complaint():
    endless = (
        "from compgen_scl.cli.command import command; command(lambda argv: [print('x' * 99) for _ in range(10**6)])()"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", endless], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    with process:
        assert process.stderr.read() == b""


def test_a_warning_is_shown_without_its_source_line():
    code = "import warnings; from compgen_scl.cli.command import command; command(lambda argv: warnings.warn('odd'))()"
    assert python("-c", code).stderr == "warning: odd\n"


def test_text_that_the_terminal_cannot_encode_is_escaped(monkeypatch):
    terminal = TextIOWrapper(BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", terminal)
    assert command(lambda argv: print(*argv, end=""))(["café"]) == 0
    assert terminal.buffer.getvalue() == rb"caf\xe9"


def test_an_output_that_is_closed_from_the_start_causes_no_complaint(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdout", None)
    assert main(["programs"]) == 141
    assert capsys.readouterr().err == ""
