"""`operations.scl`, against worked stories and an enumeration of readings."""

import math
from collections import defaultdict
from importlib.util import find_spec
from itertools import product

import pytest
import torch

from compgen_scl._shipped import program_path
from compgen_scl.reasoning.choice import Reasoning
from compgen_scl.tasks.wps.story_reader.beliefs import COUNTS, IS_BOTH, IS_RATE, IS_SOURCE, IS_TOTAL, log_weights
from compgen_scl.tasks.wps.story_reader.equations import operation_working
from compgen_scl.tasks.wps.story_reader.operations import OperationOutcome, operation_facts
from compgen_scl.tasks.wps.story_reader.passage import read_passage

OPERATIONS = Reasoning(provenance="exact").load(program_path("operations.scl"))
SIDES = {"+": 1.0, "-": -1.0, "x": 0.0}
READ_AS = {"gap": "change", "factor": "ratio", "plain": "state"}
WORKED = [
    ("+4 count, +6 rate", "total", ["6 * 4 = 24"]),
    ("+4 count, x9 count, -6 rate", "total", ["6 * 4 = 24"]),
    ("+0 count, +6 rate", "total", ["6 * 0 = 0"]),
    ("+1.5 rate, +0.1 count", "total", ["1.5 * 0.1 = 0.15"]),
    ("+40000 rate, +90000 count", "total", ["40000 * 90000 = 3600000000"]),
    ("+24 total, +4 count", "rate", ["24 / 4 = 6"]),
    ("+6 rate, +27 total", "count", ["27 / 6 = 4.5"]),
    ("+6 total, +0 count", "rate", []),
    ("+9 count, -2 count, +6 rate", "total", ["6 * (9 - 2) = 42"]),
    ("+2 count, -9 count, +6 rate", "total", ["6 * (9 - 2) = 42"]),
    ("+9 total, +3 total, +4 rate", "count", ["(9 + 3) / 4 = 3"]),
    ("+3 count, +8 rate, -5 total", "total", ["8 * 3 - 5 = 19"]),
    ("+90 total, -5 rate, +7 count", "total", ["90 - 5 * 7 = 55"]),
    ("-6 count, +5 rate, -4 total", "total", ["5 * 6 + 4 = 34"]),
    ("+48 total, +6 count, +2 rate", "rate", ["48 / 6 + 2 = 10"]),
    ("+2 rate, +3 rate, +4 count", "total", ["2 * 3 * 4 = 24", "(2 + 3) * 4 = 20"]),
    ("+2 count, +5 rate, +3 count, +4 rate", "total", []),
    ("+4 count, +6 count", "total", []),
    ("+4 lesser, -9 greater", "difference", ["9 - 4 = 5"]),
    ("+9 lesser, +4 greater", "difference", ["9 - 4 = 5"]),
    ("+20 greater, -8 greater, +2 lesser, +3 lesser", "difference", ["(20 - 8) - (2 + 3) = 7"]),
    ("+4 gap, +7 plain", "both", ["7 + (7 + 4) = 18"]),
    ("+4 gap, -11 plain", "both", ["11 + (11 - 4) = 18"]),
    ("+3 factor, +7 count", "both", ["7 + 7 * 3 = 28"]),
    ("+3 factor, +21 total", "both", ["21 + 21 / 3 = 28"]),
    ("+4 gap, +2 gap, +7 plain", "both", []),
]


def certain(told, asked):
    terms = [term.split() for term in told.split(", ")]
    kinds = [kind for _, kind in terms]
    return (
        ("numbers", (len(terms),)),
        ("asks_for", (asked,)),
        *(("value", (at, float(number[1:]))) for at, (number, _) in enumerate(terms)),
        *(("side", (at, SIDES[number[0]])) for at, (number, _) in enumerate(terms)),
        *(("measures", (at, READ_AS.get(kind, kind))) for at, kind in enumerate(kinds)),
        *(("worded_as", (at, kind)) for at, kind in enumerate(kinds) if kind in ("gap", "factor")),
    )


def equations(reasoner, facts):
    return [operation_working(reasoner, OperationOutcome(*row), facts)[0] for row in reasoner.derive(facts, "outcome")]


@pytest.mark.parametrize(("told", "asked", "expected"), WORKED)
def test_an_operation_joins_two_balances_and_is_written_out(told, asked, expected):
    assert equations(OPERATIONS, certain(told, asked)) == expected


@pytest.mark.skipif(find_spec("scallopy") is None, reason="needs upstream's scallopy package")
def test_upstream_derives_the_same():
    upstream = Reasoning(engine="scallopy").load(program_path("operations.scl"))
    for told, asked, expected in WORKED:
        assert equations(upstream, certain(told, asked)) == expected


def test_the_rates_of_nested_units_only_multiply():
    facts = *certain("+2 rate, +3 rate, +4 count", "total"), ("nested_units", ())
    assert equations(OPERATIONS, facts) == ["2 * 3 * 4 = 24"]


@pytest.mark.parametrize(("told", "kind"), [("+4 state, +7 plain", "gap"), ("+3 total, +7 count", "factor")])
def test_wording_alone_makes_no_comparison(told, kind):
    assert equations(OPERATIONS, (*certain(told, "both"), ("worded_as", (0, kind)))) == []


def likeliest(text, counts, is_source, is_rate, is_total, asks_both=-9):
    """Each list has a logit for each number, and then one for the question."""
    logits = torch.full((len(counts), 7), -9.0, dtype=torch.float64)
    logits[-1, IS_BOTH] = asks_both
    logits[:, [COUNTS, IS_SOURCE, IS_RATE, IS_TOTAL]] = logits.new_tensor([counts, is_source, is_rate, is_total]).T
    found = OPERATIONS.infer(operation_facts([read_passage(text)], [log_weights(logits).exp()], 1024), "outcome")
    return OperationOutcome(*found.rows[0][found.probabilities[0].argmax()]).amount


@pytest.mark.parametrize(
    ("sold", "expected"), [("3 jars", 7 * (15 - 3)), ("3 of them", 7 * 12), ("3 figs", 7 * 15 - 3)]
)
def test_numbers_that_count_the_same_things_are_of_one_kind(sold, expected):
    text = f"Bo had 15 jars and sold {sold}. A jar holds 7 figs. How many figs are left?"
    assert likeliest(text, [9, 9, 9, 9], [9, -9, 9, -9], [-9, -9, 9, -9], [-6, 2, 0, 9]) == expected


@pytest.mark.parametrize(("sold", "expected"), [("3 of them", 7 * (15 - 3)), ("3 jars", 7 * 3)])
def test_a_bare_number_needs_the_one_before_it(sold, expected):
    text = f"Bo had 15 jars and sold {sold}. A jar holds 7 figs. How many figs are left?"
    assert likeliest(text, [-2, 9, 9, 9], [9, -9, 9, -9], [-9, -9, 9, -9], [-9, -9, 0, 9]) == expected


@pytest.mark.parametrize(("sold", "expected"), [("3 figs", 15 * 7 - 3), ("3 of the figs", 15 * 7 - 3), ("3", 12 * 7)])
def test_a_number_that_counts_what_a_rate_does_is_a_total(sold, expected):
    text = f"Bo had 15 jars of 7 figs and sold {sold}. How many figs are left?"
    assert likeliest(text, [9, 9, 9, 9], [9, 9, -9, -9], [-9, 9, -9, -9], [-9, 0, -2, 9]) == expected


def test_a_rate_that_counts_what_an_earlier_number_does_makes_that_a_total():
    text = "Bo had 15 figs and bought 3 jars of 7 figs. How many figs has he?"
    assert likeliest(text, [9, 9, 9, 9], [9, 9, 9, -9], [-9, -9, 9, -9], [-2, -9, 0, 9]) == 15 + 3 * 7


@pytest.mark.parametrize(("given", "expected"), [(2, (3 - 2) * 8), (5, 3 * 8 - 5)])
def test_an_operand_seldom_loses_more_than_it_had(given, expected):
    text = f"Bo had 3 packs of 8 and gave away {given}. How many are left?"
    assert likeliest(text, [9, 9, 9, 9], [9, 9, -9, -9], [-9, 9, -9, -9], [-9, 0, -1, 9]) == expected


@pytest.mark.parametrize(("asks_both", "expected"), [(1, 6 + 6 * 3), (-1, 6 * 3)])
def test_the_question_decides_between_a_multiple_and_both_amounts(asks_both, expected):
    text = "Ida has 6 hats. Uma has 3 times as many as Ida. How many hats?"
    assert likeliest(text, [9, 9, 9], [9, 9, -9], [-9, 9, -9], [-9, 0, 9], asks_both) == expected


@pytest.mark.slow
def test_an_outcome_is_as_likely_as_all_the_readings_that_reach_it():
    logits = torch.randn(3, 7, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    logits[:, 0] = logits[0, 1] = logits[0, 5] = math.inf  # Some choices are certain, so that the worlds are few.
    batch = operation_facts([read_passage("Ann has 9 bags of 4 figs. How many?")], [log_weights(logits).exp()], 1024)
    [sample], chances = batch.samples, batch.probabilities.tolist()
    expected = defaultdict(float)
    for world in product(*([i for i in group if chances[i]] for group in sample.groups)):
        chosen = tuple(sample.uncertain[i] for i in world)
        for row in OPERATIONS.derive(sample.certain + chosen, "outcome"):
            expected[row] += math.prod(chances[i] for i in world)
    found = OPERATIONS.infer(batch, "outcome")
    possible = {
        row: chance for row, chance in zip(found.rows[0], found.probabilities[0].tolist(), strict=True) if chance
    }
    assert possible == pytest.approx(expected)
