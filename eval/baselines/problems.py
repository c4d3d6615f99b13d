"""Word problems as the baselines see them: words, and for training an equation."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from compgen_scl.tasks.wps.clause_reader.distractors import Distractors
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import StoryClause, read_story
from compgen_scl.tasks.wps.downloads import read_source, sources
from compgen_scl.tasks.wps.public_data import read_paper_splits
from eval.baselines.equations import FIRST_QUANTITY, Equation, parse

SCORED = ("dev", "svamp_dev", "similar", "compositional")
DISTRACTED_COPIES = 4

_NUMERAL = re.compile(r"\d+(?:\.\d+)?")
_ENDS_SENTENCE = re.compile(r"(?!(?:Mrs?|Ms|Dr)\.).*[.?!]")
_CORRECTED_EQUATIONS = {"train:10": "- number1 number0"}


@dataclass(frozen=True)
class EquationProblem:
    id: str
    text: str
    answer: float
    equation: Equation = ()
    distracted: tuple[EquationProblem, ...] = ()
    """Copies with one more quantity, which the equation ignores."""

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Cut at spaces alone, as the authors count them."""
        return tuple(self.text.split())

    @cached_property
    def positions(self) -> tuple[int, ...]:
        """Of the quantities among the words."""
        return tuple(position for position, word in enumerate(self.words) if _NUMERAL.search(word))

    @cached_property
    def amounts(self) -> tuple[float, ...]:
        return tuple(float(_NUMERAL.findall(self.words[position])[0]) for position in self.positions)

    @cached_property
    def masked(self) -> tuple[str, ...]:
        """The words, with number0, number1 and so on for the quantities."""
        words = list(self.words)
        for index, position in enumerate(self.positions):
            words[position] = _NUMERAL.sub(f"number{index}", words[position], count=1)
        return tuple(words)


def read_splits() -> dict[str, list[EquationProblem]]:
    """Give the texts and answers that our own model gets, and the authors' equations for `train`."""
    paper = read_paper_splits()
    splits = {split: [EquationProblem(p.id, p.text, p.answer) for p in paper[split]] for split in ("train", *SCORED)}
    rows = csv.DictReader(read_source(sources()["paper/train.csv"]).splitlines())
    for index, (problem, row) in enumerate(zip(splits["train"], rows, strict=True)):
        written = _CORRECTED_EQUATIONS.get(problem.id, row["Equation"])
        splits["train"][index] = replace(problem, equation=parse(written, re.findall(r"number\d+", row["Question"])))
    return splits


def with_distractors(problems: Sequence[EquationProblem], random: Random) -> list[EquationProblem]:
    """Give each problem copies with the made-up clauses that our own model trains on."""
    stories = [read_story(problem.text) for problem in problems]
    distractors = Distractors(stories, random)
    extended = []
    for problem, story in zip(problems, stories, strict=True):
        made_up = [
            clause
            for _ in range(DISTRACTED_COPIES)
            for clause in distractors.add_to(story).quantities
            if clause not in story.quantities
        ]
        extended.append(replace(problem, distracted=tuple(_insert(clause, problem, random) for clause in made_up)))
    return extended


def _insert(clause: StoryClause, problem: EquationProblem, random: Random) -> EquationProblem:
    """Tell the clause as a sentence of its own, before any one of the problem's."""
    told = [word.text for word in clause.words]
    told[clause.anchor] = f"{float(clause.amount):.12g}"
    sentence = " ".join(told).replace(" 's", "'s").replace("$ ", "$")
    words = problem.words
    start = random.choice([0, *(end + 1 for end, word in enumerate(words[:-1]) if _ENDS_SENTENCE.fullmatch(word))])
    longer = replace(problem, text=" ".join([*words[:start], f"{sentence[0].upper()}{sentence[1:]}.", *words[start:]]))
    first_moved = FIRST_QUANTITY + sum(position < start for position in problem.positions)
    added = len(longer.positions) - len(problem.positions)
    return replace(longer, equation=tuple(symbol + added * (symbol >= first_moved) for symbol in problem.equation))
