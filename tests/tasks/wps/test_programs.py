"""The accumulator, relevance and word-problem programs, against worked stories and an enumeration of readings."""

import math
from collections import defaultdict
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl._shipped import program_path
from compgen_scl.reasoning.choice import Reasoning
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.clause_reader.logic.beam import within_beam
from compgen_scl.tasks.wps.clause_reader.logic.people import ResolvedStory
from compgen_scl.tasks.wps.clause_reader.logic.relations import Question, UnknownKind
from compgen_scl.tasks.wps.clause_reader.logic.relevance import Relevance
from compgen_scl.tasks.wps.clause_reader.logic.story_facts import Judgements, story_facts
from compgen_scl.tasks.wps.clause_reader.networks.features import Features, Vocabulary
from compgen_scl.tasks.wps.problems import SCALE
from compgen_scl.tasks.wps.settings import WpsSettings

ROLES = "=+-x<>"
ACCUMULATOR = Reasoning().load(program_path("accumulator.scl"))
SOLVERS = {
    name: Reasoning(provenance=name).load(program_path("word_problem.scl"))
    for name in ("exact", "diffaddmultprob", "difftopkproofs")
}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("=5", {"end": 5}),
        ("=5 +3 -2 +10", {"end": 16}),
        ("x9 =5 x9 -7 x9", {"end": -2}),
        ("+3 -2 =5", {"start": 4}),
        ("=5 =2", {"missing": -3}),
        ("=5 +3 -1 =20 x9", {"missing": 13}),
        ("+3 -5", {"net": -2}),
        ("=5 =2 +1", {}),
        ("=5 =2 =1", {}),
        ("=9 +3 =12 -2", {"end": 10}),
        ("=9 =9 -2", {"end": 7}),
        ("+9 +3 =12 -2", {"end": 10}),
        ("=9 +3 =12 =7", {"missing": -5}),
        ("-2 <9 +1", {"end": 8}),
        ("=5 <4 -2", {"end": 7}),
        (">3 -2 x9 -1", {"start": 6}),
        (">3 <4", {"missing": -1}),
        ("=5 >9 +1", {"missing": 3}),
        (">3 >4", {}),
        ("=5 <4", {}),
        ("x9", {}),
        ("", {}),
    ],
)
def test_the_accumulator_gives_what_the_steps_leave_untold(steps, expected):
    rows = [(t, ROLES.index(step[0]), int(step[1:])) for t, step in enumerate(steps.split())]
    facts = (("steps", (len(rows),)), *(("step", row) for row in rows))
    derived = {name: list(ACCUMULATOR.derive(facts, name)) for name in ("end", "start", "missing", "net")}
    assert {name: rows for name, rows in derived.items() if rows} == {name: [(x,)] for name, x in expected.items()}


def answers_of(reading, amounts):
    """Yield (question, unknown, amount) for one reading. A holds in mid-story may restate the amount so far."""
    steps = list(zip(reading, amounts, strict=True))
    yield from plain_answers([step for step in steps if step[0] != "x"])
    for t, (role, amount) in enumerate(steps[:-1]):
        so_far = plain_answers([step for step in steps[:t] if step[0] != "x"])
        if role == "=" and any(question == Question.AT_END and x == amount for question, _, x in so_far):
            yield from answers_of(reading[t:], amounts[t:])
            break


def plain_answers(told):
    held = [amount for role, amount in told if role == "="]
    net = sum(amount if role == "+" else -amount for role, amount in told if role != "=")
    if told and not held:
        yield from [(Question.AT_END, UnknownKind.SUM, net), (Question.GAINED, UnknownKind.SUM, net)]
        yield Question.LOST, UnknownKind.SUM, -net
    elif len(held) == 1 and told[0][0] == "=":
        yield Question.AT_END, UnknownKind.END, held[0] + net
    elif len(held) == 1 and told[-1][0] == "=":
        yield Question.AT_START, UnknownKind.START, held[0] - net
        yield from [
            (Question.GAINED, UnknownKind.BALANCE, held[0] - net),
            (Question.LOST, UnknownKind.BALANCE, net - held[0]),
        ]
    elif len(held) == 2 and told[0][0] == told[-1][0] == "=":
        yield Question.GAINED, UnknownKind.CHANGE, held[1] - held[0] - net
        yield Question.LOST, UnknownKind.CHANGE, held[0] + net - held[1]


def story_of(amounts):
    return read_story("".join(f"Ann has {amount}. " for amount in amounts) + "How many?")


def distributions(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator, dtype=torch.float64).softmax(-1) for shape in shapes]


def answers(provenance, resolved, judgements, out_of_turn=0, beam=1024):
    inference = SOLVERS[provenance].infer(story_facts([resolved], judgements, out_of_turn, beam), "answer")
    return dict(zip(inference.rows[0], inference.probabilities[0].tolist(), strict=False))


def sure(choices, size):
    return torch.eye(size, dtype=torch.float64)[choices]


@pytest.mark.slow
@pytest.mark.parametrize("provenance", ["exact", "diffaddmultprob"])
@given(st.lists(st.integers(0, 6), max_size=4), st.frozensets(st.integers(0, 4)), st.integers(0, 1000))
def test_an_answer_is_as_likely_as_all_the_readings_that_reach_it(provenance, amounts, others, seed):
    count = len(amounts)
    judgements = Judgements(*distributions(seed, (count, 3), (count, 2), (1, 4), (count + 1, 2)))
    roles, relevance, questions, transfers = judgements
    turned = transfers[:, :1] * torch.tensor([[c in others] for c in range(count + 1)])
    roles = torch.lerp(roles, roles[:, [0, 2, 1]], turned[:-1])
    questions = torch.lerp(questions, questions[:, [0, 1, 3, 2]], turned[-1:])
    steps = torch.cat([roles * relevance[:, :1], relevance[:, 1:]], 1).tolist()
    expected = defaultdict(float)
    for reading in product(ROLES[:4], repeat=len(amounts)):
        weight = math.prod(step[ROLES.index(role)] for step, role in zip(steps, reading, strict=True))
        for question, unknown, amount in answers_of(reading, amounts):
            if amount >= 0:
                expected[unknown, amount * SCALE] += weight * questions[0, question].item()

    assert answers(provenance, ResolvedStory(story_of(amounts), others), judgements) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("told", "question", "answer"),
    [
        ("-2 =9", Question.AT_END, (UnknownKind.END, 7)),
        ("=5 =4 -2", Question.AT_END, (UnknownKind.END, 7)),
        ("=3 -2", Question.AT_START, (UnknownKind.START, 5)),
        ("=3 =4", Question.LOST, (UnknownKind.CHANGE, 1)),
    ],
)
def test_a_story_told_out_of_turn_is_answered_only_if_that_is_allowed(told, question, answer):
    steps = told.split()
    roles = sure([ROLES.index(step[0]) for step in steps], 3)
    judgements = Judgements(roles, sure([0] * len(steps), 2), sure([question], 4), sure([0] * (len(steps) + 1), 2))
    resolved = ResolvedStory(story_of([step[1:] for step in steps]))
    for out_of_turn, expected in (0.01, {(answer[0], answer[1] * SCALE)}), (0, set()):
        assert {row for row, p in answers("exact", resolved, judgements, out_of_turn).items() if p} == expected


@given(st.integers(0, 1000))
def test_a_quantity_is_irrelevant_only_for_naming_something_else(seed):
    text = "Ann has 5 pens. Bo has 4 figs. She eats 2. How many pens has Ann?"
    story = Vocabulary({}).encode(ResolvedStory(read_story(text)))
    nameable = Features.of([story], torch.device("cpu")).thing > 0
    (names,) = distributions(seed, (4, 2, 1 + nameable.shape[1]))
    names[..., 1:] *= nameable[:, None]
    names /= names.sum(-1, keepdim=True)

    def differs(q, aspect):
        pairs = product(story.things[q].items(), story.things[-1].items())
        return sum(names[q, aspect, 1 + i] * names[-1, aspect, 1 + j] for (i, a), (j, b) in pairs if a != b)

    relevant = torch.stack([(1 - differs(q, 0)) * (1 - differs(q, 1)) for q in range(3)])
    found = Relevance(WpsSettings())([story.candidates], names, nameable)
    torch.testing.assert_close(found, torch.stack([relevant, 1 - relevant], 1))


@given(st.integers(6, 50), st.sampled_from([1, 2, 100, 1024]), st.integers(0, 1000))
def test_the_beam_keeps_the_likeliest_reading_and_no_more_readings_than_its_width(quantities, width, seed):
    roles, relevance, transfers = distributions(seed, (quantities, 5), (quantities, 2), (quantities, 2))
    possible = torch.ones(quantities, 9, dtype=torch.bool)
    possible[::2, -2:] = False
    kept = within_beam(torch.cat([roles, relevance, transfers], 1), possible, width)
    steps, sides = kept[:, [1, 2, 3, 4, 6]], kept[1::2, -2:]
    assert not kept[~possible].any()
    assert steps.gather(1, torch.cat([roles[:, 1:] * relevance[:, :1], relevance[:, 1:]], 1).argmax(1, True)).all()
    assert sides.gather(1, transfers[1::2].argmax(1, keepdim=True)).all()
    assert math.prod(steps.sum(1).tolist() + sides.sum(1).tolist()) <= width
    assert steps.sum() + sides.sum() == len(steps) + len(sides) + int(math.log2(width))


def test_a_story_of_twenty_updates_is_answered_within_the_beam():
    amounts = [10**7, *(2**i for i in range(20))]
    roles = torch.tensor([[0.8, 0.1, 0.1]] + [[0.1, 0.7, 0.2], [0.1, 0.2, 0.7]] * 10, dtype=torch.float64)
    relevance = torch.tensor([[0.9, 0.1]] * 21, dtype=torch.float64)
    questions = torch.tensor([[0.1, 0.7, 0.1, 0.1]], dtype=torch.float64)
    judgements = Judgements(roles, relevance, questions, sure([0] * 22, 2))
    found = answers("difftopkproofs", ResolvedStory(story_of(amounts)), judgements, out_of_turn=0.005, beam=16)
    assert max(found, key=found.get) == (UnknownKind.END, (10**7 + sum((-2) ** i for i in range(20))) * SCALE)
    assert 1 < sum(unknown == UnknownKind.END for unknown, _ in found) <= 16


HOLDS = Reasoning().load(program_path("holds.scl"))


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("=9 +3 -2", {"at_start": 9, "at_end": 10}),
        ("=9 +3 =12 -2", {"at_start": 9, "at_end": 10}),
        ("+3 -2 =5", {"at_start": 4, "at_end": 5}),
        ("=9 -1 =5 +2", {"at_start": 9, "at_end": 7, "untold": -3}),
        ("+3", {}),
    ],
)
def test_the_papers_rules_follow_an_amount_in_order(steps, expected):
    verbs = dict(zip("=+-", ("holds", "increase", "decrease"), strict=True))
    events = [("event", (t, verbs[step[0]], int(step[1:]))) for t, step in enumerate(steps.split())]
    facts = (("events", (len(events),)), *events)
    derived = {name: list(HOLDS.derive(facts, name)) for name in ("at_start", "at_end", "untold")}
    assert {name: rows for name, rows in derived.items() if rows} == {name: [(x,)] for name, x in expected.items()}


@pytest.mark.parametrize(("start", "expected"), [("-5", [(UnknownKind.END, -8 * SCALE)]), ("2", [])])
def test_an_amount_falls_below_zero_only_in_a_story_that_tells_of_one_there(start, expected):
    judgements = Judgements(sure([0, 2], 3), sure([0, 0], 2), sure([Question.AT_END], 4), sure([0] * 3, 2))
    found = answers("exact", ResolvedStory(story_of([start, 3])), judgements)
    assert [row for row, probability in found.items() if probability] == expected
