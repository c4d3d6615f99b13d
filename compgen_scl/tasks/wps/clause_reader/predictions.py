"""From the model's output to each problem's answer, and to how its reading compares with the labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache

from compgen_scl._shipped import program_path
from compgen_scl.engine import Module
from compgen_scl.tasks.task import Prediction
from compgen_scl.tasks.wps.answering.ranking import Answer, prediction
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import StoryClause
from compgen_scl.tasks.wps.clause_reader.grammar.text import read_word
from compgen_scl.tasks.wps.clause_reader.logic.relations import UNNAMED, Role, UnknownKind
from compgen_scl.tasks.wps.clause_reader.model import Reading
from compgen_scl.tasks.wps.clause_reader.networks.features import EncodedStory
from compgen_scl.tasks.wps.problems import SCALE, Concepts, Labels, Problem

_UNKNOWNS = {unknown.value: unknown.name.lower() for unknown in UnknownKind}
_QUESTION_ROLES = (Role.HOLDS, Role.HOLDS, Role.INCREASE, Role.DECREASE)


def predictions(
    problems: Sequence[Problem], stories: Sequence[EncodedStory], reading: Reading, answers: Sequence[Sequence[Answer]]
) -> Iterator[Prediction]:
    for problem, story, ranked, read in zip(problems, stories, answers, _as_read(stories, reading), strict=True):
        amounts = [amount / SCALE for amount in story.story.amounts]
        details = {
            "unknown": _UNKNOWNS.get(ranked[0].rows[0][0]) if ranked else None,
            "quantities": [{"value": x} | asdict(q) for x, q in zip(amounts, read.quantities, strict=True)],
            "question": {key: value for key, value in asdict(read.question).items() if key != "relevant"},
        }
        concepts = {} if problem.labels is None else _compare(read, problem.labels, story.story.clauses)
        yield prediction(problem, ranked, details, concepts)


def _as_read(stories: Sequence[EncodedStory], reading: Reading) -> Iterator[Labels]:
    """Give the networks' likeliest judgement of each clause, before the logic has had its say."""
    judged = reading.judgements
    roles = iter(judged.roles.argmax(1).tolist())
    relevance = iter((judged.relevance.argmax(1) == 0).tolist())
    pointers = iter(reading.beliefs.names.argmax(2).tolist())
    transfers = iter((judged.transfers.argmax(1) == 0).tolist())

    def concepts(story: EncodedStory, c: int, role: Role, relevant: bool) -> Concepts:
        clause = story.story.clauses[c]
        if next(transfers) and c in story.resolved.others:  # Labels take the side of the one asked about.
            role = Role(_opposite_roles()[role])
        container, entity = (clause.words[i - 1].text if i else UNNAMED for i in next(pointers))
        return Concepts(role.name.lower(), container, entity, relevant)

    for story, question in zip(stories, judged.questions.argmax(1).tolist(), strict=True):
        count = len(story.story.quantities)
        quantities = tuple(concepts(story, q, Role(next(roles)), next(relevance)) for q in range(count))
        yield Labels(quantities, concepts(story, count, _QUESTION_ROLES[question], True))


@cache
def _opposite_roles() -> dict[int, int]:
    return dict(Module(file=program_path("word_problem.scl")).derive((), "opposite_role"))


def _compare(read: Labels, truth: Labels, clauses: Sequence[StoryClause]) -> dict[str, list[bool]]:
    if len(read.quantities) != len(truth.quantities):
        return {}
    quantities = list(zip(read.quantities, truth.quantities, strict=True))
    every = list(zip([*quantities, (read.question, truth.question)], clauses, strict=True))
    return {
        "role": [ours.role == true.role for ours, true in quantities],
        "question": [read.question.role == truth.question.role],
        "container": [_names(ours.container, true.container, clause) for (ours, true), clause in every],
        "entity": [_names(ours.entity, true.entity, clause) for (ours, true), clause in every],
        "relevance": [ours.relevant == true.relevant for ours, true in quantities],
    }


def _names(chosen: str, label: str, clause: StoryClause) -> bool:
    """The right choice is the labelled word, or none where the clause leaves that word unsaid."""
    stem = read_word(label).stem
    if chosen == UNNAMED:
        return all(word.stem != stem for word in clause.words)
    return read_word(chosen).stem == stem
