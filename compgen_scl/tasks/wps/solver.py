"""`solve` on one word problem, or on a file of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from compgen_scl._console import columns
from compgen_scl.errors import InputError
from compgen_scl.tasks.solver import Reply, Show, Solver, as_json
from compgen_scl.tasks.wps.answering.solution import Solution, number
from compgen_scl.tasks.wps.settings import FIELD_FLAGS

if TYPE_CHECKING:
    from compgen_scl.tasks.wps.problems import Unsolved
    from compgen_scl.tasks.wps.reading import ReadingTask

_NONE = "-"


class WordProblemSolver(Solver):
    flags: ClassVar = {
        name: {"metavar": "NAME", "help": FIELD_FLAGS[name]} for name in ("text_field", "question_field")
    }

    def __init__(
        self, run: Path, source: str, text_field: str | None = None, question_field: str | None = None
    ) -> None:
        # These import the readers of files, which `--help` must not wait for.
        from compgen_scl.tasks.wps.answering.answerable import check_answerable
        from compgen_scl.tasks.wps.answering.sources import read_source
        from compgen_scl.tasks.wps.files import FieldNames

        self._source = read_source(source, FieldNames(text_field, question_field))
        if isinstance(self._source, str):
            check_answerable(self._source)

    def solve(self, task: ReadingTask, show: Show) -> Reply:
        if not isinstance(self._source, str):
            return _solve_each(task, self._source, show)
        solution = task.solve(self._source)
        show(_describe(solution))
        return Reply(as_json(solution), declined=solution.answer is None)


def _solve_each(task: ReadingTask, problems: Sequence[Unsolved], show: Show) -> Reply:
    """A text that is no problem does not stop the others."""
    records, failures = [], []
    for problem in problems:
        try:
            solution = task.solve(problem.text)
            record, lines = as_json(solution) | {"error": None}, list(_describe(solution))
        except InputError as error:
            record, lines = {"answer": None, "error": str(error)}, [f"No answer: {error}"]
            failures.append(f"[{problem.id}] {error}")
        records.append({"id": problem.id, "text": problem.text} | record)
        show([" ".join(f"[{problem.id}] {problem.text}".split()), *lines, ""])
    show([f"Answered {sum(record['answer'] is not None for record in records)} of {len(records)} problems."])
    if not failures:
        return Reply({"solutions": records})
    summary = f"{len(failures)} of {len(records)} problems could not be read, starting with {failures[0]}"
    return Reply({"solutions": records}, summary)


def _describe(solution: Solution) -> Iterator[str]:
    if solution.answer is not None:
        yield f"Answer: {number(solution.answer)} (confidence {solution.confidence:.2f})"
        yield from [f"Equation: {solution.equation}"] if solution.equation else []
        yield from _working(solution)
        return
    yield f"No answer: {'; '.join(solution.doubts)}"
    if solution.guess:
        yield f"Guess, not to be relied on: {_briefly(solution.guess)}"
        yield from _working(solution.guess)


def _working(solution: Solution) -> Iterator[str]:
    if solution.asks:
        yield f"Asks for: {solution.asks}"
    if other := solution.runner_up:
        yield f"Runner-up: {_briefly(other)} (probability {other.probability:.2f})"
    yield from columns(
        ("Quantity", "Role", "Container", "Entity", "Clause"),
        [(number(q.value), q.role, q.container or _NONE, q.entity or _NONE, q.clause) for q in solution.quantities],
    )


def _briefly(solution: Solution) -> str:
    return solution.equation or number(solution.answer or 0.0)
