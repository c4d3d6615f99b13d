import json
import re
from itertools import permutations
from pathlib import Path

import pytest

import compgen_scl
import compgen_scl.engine as scallopy
from compgen_scl.__main__ import main
from compgen_scl.reasoning.bundle import bundle
from compgen_scl.reasoning.substitute import inputs_of
from compgen_scl.tasks.registry import settings_class

ROOT = Path(__file__).parents[1]
FILES = sorted((ROOT / "scallop_programs").glob("*.scl"))
PAGE = (ROOT / "docs" / "programs.md").read_text()


def test_the_command_prints_every_path_or_the_chosen_ones(capsys):
    assert main(["programs"]) == 0
    assert capsys.readouterr().out.splitlines() == list(map(str, FILES))
    assert main(["programs", "boxes", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["programs"] == {"boxes.scl": str(compgen_scl.program_path("boxes.scl"))}
    assert main(["programs", "circles"]) == 2
    assert "choose from accumulator.scl" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("pair", list(permutations(FILES, 2)), ids=lambda pair: "+".join(file.stem for file in pair))
def test_any_two_programs_can_be_imported_together(pair, tmp_path):
    (tmp_path / "both.scl").write_text("".join(f'import "{file.name}"\n' for file in pair))
    types = bundle(tmp_path / "both.scl").program.types
    for file in pair:
        own = bundle(file)
        for relation in inputs_of(own):
            columns = own.program.types[relation]
            assert types[relation] == columns


def test_all_of_the_programs_can_be_imported_at_once():
    context = scallopy.Context("unit")
    context.add_program("".join(f'import "{file.name}"\n' for file in FILES))
    context.add_program("""
        rel question(2)
        rel names = {(1, 7), (2, 7)}
        rel mentions(0, CONTAINER, "bo")
        rel asks_about(CONTAINER, "ann")
    """)
    context.run()
    assert (context.relation("holder"), context.relation("relevant")) == ([(7,)], [(0, False)])


@pytest.mark.parametrize(
    "own", ["type event(name: String)", 'rel event = {"fair"}', "type event(usize, String, i32)", "type events(i32)"]
)
def test_a_clash_with_an_import_is_refused_with_both_places(own):
    context = scallopy.Context()
    context.add_program(f'import "holds.scl"\n{own}')
    with pytest.raises(scallopy.ScallopError, match=r"(?s)^<program>:2:.*`events?`.*holds\.scl:1[01]:6"):
        context.run()


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_program_is_on_the_page_and_opens_with_what_it_takes_and_gives(file):
    program = bundle(file)
    header = file.read_text().partition("\n\n")[0]
    takes, gives = (
        dict(re.findall(r"^//(?: Takes| Gives)? {1,10}(\w+)\((.*?)\)", part, re.MULTILINE))
        for part in re.split("(?=// Gives)", header)
    )
    assert f"| `{file.name}` |" in PAGE
    assert sorted(takes) == sorted(inputs_of(program))
    assert gives
    for relation, columns in (takes | gives).items():
        assert len(re.findall("[^,]+", columns)) == len(program.program.types[relation])


@pytest.mark.parametrize(
    "settings",
    [{"task": "wps"}, {"task": "wps", "perception": "story"}, {"task": "vrr"}, {"task": "vrr", "rule": "boxes"}],
)
def test_the_page_names_what_a_substitute_must_give(settings):
    values = {name: value for name, value in settings.items() if name != "task"}
    for name, outputs in settings_class(settings["task"])(**values).logic.items():
        assert f"`{name}` | {', '.join(f'`{output}`' for output in outputs)} |" in PAGE


def test_the_examples_on_the_page_work(tmp_path):
    holds, inside = re.findall(r"```scallop\n(.*?)```", PAGE, re.DOTALL)
    assert compgen_scl.program_path("holds.scl").read_text().endswith(holds)

    (tmp_path / "inside.scl").write_text(inside)
    settings = settings_class("vrr")(rule="boxes", program=str(tmp_path / "inside.scl"))
    reasoner = settings.load_program(compgen_scl.program_path("triangle_boxes.scl"))
    boxes = [("box", row) for row in [(0, 0, 0, 9, 9), (1, 2, 2, 4, 4), (2, 8, 8, 12, 12)]]
    triangles = [("shape", (number, "triangle")) for number in range(3)]
    assert list(reasoner.derive((*boxes, *triangles), "deciding_pair")) == [(1, 0)]
