import json

import pytest

from compgen_scl import InputError, Solution
from eval import solving


class Scripted:
    """Says 3 to everything. It only guesses at a text with "each", and refuses one with no question."""

    def __init__(self, folder):
        pass

    def solve(self, text):
        if "?" not in text:
            raise InputError("the text has no question")
        return Solution(answer=None, guess=Solution(answer=3)) if "each" in text else Solution(answer=3)


def test_answers_and_guesses_of_one_half_are_counted(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(solving, "Run", Scripted)
    problems = [("1 and 2?", 3), ("1 and 3?", 4), ("2 and 1?", 3), ("3 each?", 3), ("3 more.", 3)]
    records = [{"text": text, "answer": answer, "split": "dev"} for text, answer in problems]
    (tmp_path / "some.json").write_text(json.dumps([*records, {"text": "5?", "answer": 5, "split": "test"}]))

    assert solving.main(["first", "second", "--half", "dev", "--data", str(tmp_path / "some.json"), "--json"]) == 0

    dev, _ = json.loads(capsys.readouterr().out)["results"]
    assert (dev["split"], dev["problems"]) == ("dev", 5)
    shares = [dev[name]["mean"] for name in ("likeliest", "answered", "right")]
    assert shares == pytest.approx([3 / 5, 3 / 5, 2 / 3])
