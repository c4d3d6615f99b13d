"""`solve` on word problems. The networks' beliefs are scripted, so each test shows what the logic makes of them."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from compgen_scl import Run, program_path
from compgen_scl.__main__ import main
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.clause_reader.networks.perception import ClauseNetwork
from compgen_scl.tasks.wps.confidence.calibration import Confidence

ROOT = Path(__file__).parents[3]
START, END, GAIN, LOSS = ([0.9997 if column == row else 0.0001 for column in range(4)] for row in range(4))
HOLDS = END
PEARS = "Ann has 5 pears and eats 2. How many pears are left?"
SCRIPTED = Confidence(scope={"bias": -9, "each": 18}, calibration={"share of the answer": 2, "overruled": -9})
PEARS_READ = (HOLDS, "Ann pears"), (LOSS, "Ann -"), (END, "- pears")

pytestmark = pytest.mark.slow


def train(folder, *flags):
    problems = folder / "problems.jsonl"
    problems.write_text("".join((ROOT / "data/bundled.jsonl").read_text().splitlines(keepends=True)[:12]))
    assert main([*f"train --task wps --readers 1 --epochs 1 --data {problems} --out {folder}/run".split(), *flags]) == 0
    return str(folder / "run")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return train(tmp_path_factory.mktemp("solve"))


@pytest.fixture(scope="module")
def run(folder):
    return Run(folder)


@pytest.fixture
def believe(monkeypatch):
    """Script each clause: its role, and the words for its container and its entity. Any dealing is a transfer.

    The run's confidence is scripted too, since it was learned from other beliefs than these.
    """
    decide = Confidence.decide
    forward = ClauseNetwork.forward

    def believe(text, *clauses):
        def scripted(reader, *inputs):
            beliefs = forward(reader, *inputs)
            names = torch.zeros_like(beliefs.names)
            for position, (clause, (_, named)) in enumerate(zip(read_story(text).clauses, clauses, strict=True)):
                words = ["-", *(word.text for word in clause.words)]
                names[position, [0, 1], [words.index(word) for word in named.split()]] = 1
            roles = names.new_tensor([role for role, _ in clauses])
            return beliefs._replace(roles=roles, names=names, transfers=names.new_tensor([[1, 0]] * len(clauses)))

        monkeypatch.setattr(ClauseNetwork, "forward", scripted)
        monkeypatch.setattr(Confidence, "decide", lambda _, *arguments: decide(SCRIPTED, *arguments))
        return text

    return believe


@pytest.fixture
def solve(folder, capsys, monkeypatch):
    def solve(*words, status=0, stdin=b""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        assert main(["solve", folder, *map(str, words)]) == status
        return capsys.readouterr()

    return solve


def test_each_quantity_is_read_from_the_best_proof(run, believe):
    text = "Ann has 1,200 pens. Ann has 4 hats. Bo gave Ann 0.1 pens. Ann lost 0.3. How many pens does Ann have?"
    told = (HOLDS, "Ann pens"), (HOLDS, "Ann hats"), (LOSS, "Ann pens"), (LOSS, "Ann -")
    solution = run.solve(believe(text, *told, (END, "Ann pens")))
    assert (solution.answer, solution.equation, solution.asks) == (1199.8, "1200 + 0.1 - 0.3 = 1199.8", "end")
    assert [(each.value, each.role, each.container, each.entity) for each in solution.quantities] == [
        (1200, "holds", "Ann", "pens"),
        (4, "ignored", "Ann", "hats"),
        (0.1, "increase", "Ann", "pens"),
        (0.3, "decrease", "Ann", None),
    ]
    assert (solution.doubts, solution.runner_up) == ((), None)


@pytest.mark.parametrize(
    ("text", "roles", "equation"),
    [
        ("Ann lost 2. Ann has 3. How many did Ann have?", (LOSS, HOLDS, START), "2 + 3 = 5"),
        ("Ann won 2. Ann has 3. How many did Ann have?", (GAIN, HOLDS, START), "3 - 2 = 1"),
        ("Ann had 9. Ann won 2. Ann has 3. How many did Ann lose?", (HOLDS, GAIN, HOLDS, LOSS), "9 + 2 - 3 = 8"),
        ("Ann had 4. Ann lost 4. How many does Ann have?", (HOLDS, LOSS, END), "4 - 4 = 0"),
        ("Ann had 4. Ann lost 0. How many does Ann have?", (HOLDS, LOSS, END), "4 - 0 = 4"),
        ("Ann lost 2. Ann had 7 at first. How many does Ann have?", (LOSS, HOLDS, END), "7 - 2 = 5"),
    ],
)
def test_the_equation_has_the_signs_that_the_logic_gives(run, believe, text, roles, equation):
    solution = run.solve(believe(text, *((role, "- -") for role in roles)))
    assert (solution.guess or solution).equation == equation


def test_where_the_logic_overrules_the_networks_there_is_only_a_guess(run, believe):
    text = "Ann has 2 pears. Ann swapped 5 pears. How many pears does Ann have?"
    solution = run.solve(believe(text, (HOLDS, "- -"), ([0, 0, 0.05, 0.95], "- -"), (END, "- -")))
    assert (solution.answer, solution.equation, solution.quantities, solution.doubtful) == (None, None, (), True)
    assert "not sure" in solution.doubts[0]
    guess = solution.guess
    assert (guess.equation, guess.quantities[1].role, guess.doubtful) == ("2 + 5 = 7", "increase", True)
    assert guess.probability > 0.99 > solution.confidence


@pytest.mark.parametrize(("gain", "runner_up", "answer"), [(0.1, None, 3), (0.25, 7, 3), (0.4, 7, None)])
def test_a_close_runner_up_is_shown_and_a_closer_one_stops_the_answer(run, believe, gain, runner_up, answer):
    solution = run.solve(believe(PEARS, PEARS_READ[0], ([0, 0, gain, 1 - gain], "- -"), PEARS_READ[2]))
    likeliest = solution.guess or solution
    assert (likeliest.answer, likeliest.probability) == (3, pytest.approx(1 - gain, abs=0.001))
    assert (likeliest.runner_up and likeliest.runner_up.answer, solution.answer) == (runner_up, answer)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("Ann has 5 pears. Ann buys 3. Why?? How many?", "more than one question"),
        ("Ann has 5 pears. Ann buys 3 each day. How many?", "--perception story"),
    ],
)
def test_a_sure_reading_of_another_kind_of_text_is_no_answer(run, believe, text, doubt):
    solution = run.solve(believe(text, *((role, "- -") for role in (HOLDS, GAIN, END))))
    assert (solution.answer, solution.guess.answer) == (None, 8)
    assert solution.guess.probability > 0.99
    assert doubt in solution.doubts[0]


def test_solve_answers_and_declines_as_training_recorded(run, folder):
    problems, recorded = (Path(folder, name).read_text() for name in ("../problems.jsonl", "predictions.jsonl"))
    for problem, then in zip(*(map(json.loads, text.splitlines()) for text in (problems, recorded)), strict=True):
        solution = run.solve(problem["text"])
        now = solution.guess or solution
        assert (now.answer, now.probability) == (then["predicted"], pytest.approx(then["probability"], abs=0.005))
        assert (solution.answer is not None) == then["answered"]


def test_a_run_with_its_own_logic_is_explained_by_that_logic(tmp_path, believe):
    declarations = re.findall(r"^(?:type|import) .*", program_path("word_problem").read_text(), re.MULTILINE)
    rule = "rel answer(END, x * y / 1000000) = quantity(0, x) and quantity(1, y) and role(0, HOLDS) and x < 6000000"
    (tmp_path / "product.scl").write_text("\n".join([*declarations, rule]))
    folder = train(tmp_path, "--program", str(tmp_path / "product.scl"))
    (tmp_path / "product.scl").unlink()

    run = Run(folder)
    solution = run.solve(believe(PEARS, *PEARS_READ))
    assert (solution.answer, solution.equation, solution.asks) == (10, None, None)
    assert [each.role for each in solution.quantities] == ["holds", "used"]
    unsolved = run.solve(believe(PEARS.replace("5", "9"), *PEARS_READ))
    assert (unsolved.answer, unsolved.guess) == (None, None)
    assert "no consistent reading" in unsolved.doubts[0]


def test_the_command_prints_the_reasoning(solve, believe):
    assert solve(believe(PEARS, *PEARS_READ)).out == (
        "Answer: 3 (confidence 1.00)\n"
        "Equation: 5 - 2 = 3\n"
        "Asks for: end\n"
        "\n"
        "Quantity  Role      Container  Entity  Clause\n"
        "5         holds     Ann        pears   Ann has 5 pears\n"
        "2         decrease  Ann        -       Ann eats 2\n"
    )


def test_a_declined_problem_has_a_status_of_its_own_but_does_not_fail_a_file(solve, believe, tmp_path):
    text = believe(PEARS.replace("2.", "2 each day."), *PEARS_READ)
    first, second = solve(text, status=3).out.splitlines()[:2]
    assert first.startswith("No answer: this does not look like a story of gains and losses")
    assert second == "Guess, not to be relied on: 5 - 2 = 3"
    result = json.loads(solve(text, "--json", status=3).out)
    assert (result["answer"], result["doubtful"], result["guess"]["answer"]) == (None, True, 3)

    (tmp_path / "two.csv").write_text(f"text\n{text}\n{PEARS}\n")
    assert [each["answer"] for each in json.loads(solve(tmp_path / "two.csv", "--json").out)["solutions"]] == [None, 3]


@pytest.mark.parametrize(
    "typed", [PEARS, PEARS.replace(" and", "\r\nand").replace(". ", ".\n\n"), json.dumps({"text": PEARS})]
)
def test_standard_input_with_one_problem_is_the_same_as_an_argument(solve, believe, typed):
    believe(PEARS, *PEARS_READ)
    result = json.loads(solve("-", "--json", stdin=typed.encode("utf-8-sig")).out)
    assert result == json.loads(solve("--json", PEARS).out)
    assert (result["format"], result["answer"], result["doubtful"]) == (1, 3, False)


def test_a_problem_with_no_answer_does_not_stop_the_rest_of_its_file(solve, believe, tmp_path):
    believe(PEARS, *PEARS_READ)
    (tmp_path / "many.csv").write_text(f"id,text\na,Ann has \x1b[Hpears. How many?\nb,{PEARS}\n")
    output = solve(tmp_path / "many.csv", "--json", status=2)
    first, second = json.loads(output.out)["solutions"]
    assert (first["id"], first["answer"], second["answer"], second["error"]) == ("a", None, 3, None)
    assert "1 of 2 problems could not be read, starting with [a] the text has no quantities" in output.err

    printed = solve("-", status=2, stdin=(tmp_path / "many.csv").read_bytes()).out
    assert "\x1b" not in printed and f"[b] {PEARS}\nAnswer: 3" in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([" "], "the text is empty"),
        (["-"], "the text is empty"),
        (["Ann has some pears. How many are left?"], "has no quantities"),
        (["Ann has 5 pears and eats 2."], "has no question"),
        (["Ann has 5 pears. " * 400], "over the limit of 5,000"),
        (["Ann won 5. " * 51 + "How many?"], "over the limit of 50"),
        (["absent.txt"], "there is no file absent.txt"),
        ([ROOT / "docs/contact_sheet.png"], "is an image"),
        ([ROOT / "docs"], "cannot read"),
        ([PEARS, "--out", "x.png"], "are for pictures"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_that_cannot_be_answered_gets_a_message_and_a_status(solve, words, message):
    output = solve(*words, "--json", status=2)
    assert output.out == ""
    assert message in output.err


def test_loading_a_run_leaves_the_callers_random_numbers_alone(folder):
    state = torch.get_rng_state()
    Run(folder)
    assert torch.get_rng_state().equal(state)


def test_importing_the_package_needs_no_heavy_library():
    code = "import sys, compgen_scl; print(*{'torch', 'numpy', 'PIL', 'lark'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True).stdout.strip() == b""
