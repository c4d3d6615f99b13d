"""`story.scl`, against worked stories and an enumeration of readings."""

import math
from collections import defaultdict
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl._shipped import program_path
from compgen_scl.reasoning.choice import Reasoning
from compgen_scl.tasks.wps.story_reader.balance import balance_facts
from compgen_scl.tasks.wps.story_reader.beliefs import Part, log_weights

PARTS = dict(zip("<+->x", (part.name.lower() for part in Part), strict=True))
STORY = Reasoning(provenance="exact").load(program_path("story.scl"))


def certain(signs, amounts, sought):
    return (
        ("numbers", (len(amounts),)),
        *(("number", row) for row in enumerate(amounts)),
        *(("tells", (q, PARTS[sign])) for q, sign in enumerate(signs)),
        ("seeks", (PARTS[sought],)),
    )


@pytest.mark.parametrize(
    ("told", "sought", "expected"),
    [
        ("<9 -2", ">", [(True, 7)]),
        ("-2 x4 <9", ">", [(True, 7)]),
        (">7 -2", "<", [(True, 9)]),
        ("<9 >7", "-", [(True, 2)]),
        ("<9 >7", "+", []),
        ("<9 +3 -2 +1", ">", [(False, 11)]),
        ("<5 <5 -2", ">", [(False, 8)]),
        ("<9 >3 >4", "-", [(False, 2)]),
        ("+9 >4", "-", [(False, 5)]),
        ("+9 -4", ">", [(False, 5)]),
        ("<9 x3", ">", [(False, 9)]),
        ("<9 +3 >12 -2", ">", [(False, 10)]),
        ("<9 +3 <12 -2", ">", [(False, 10)]),
        ("<9 -3 >6 >4", "-", [(False, 2)]),
        ("<9 >5 +3", ">", [(False, 8)]),
        ("+3 >12 -2", ">", [(False, 10)]),
        ("<20 -5 +1 -3", "-", [(False, 8)]),
        ("<2 -5", ">", []),
        ("<-2 -5", ">", [(True, -7)]),
        ("<-2 >-5", "+", []),
        ("<9 >5", ">", []),
        ("<9 +5", "<", []),
        ("", ">", []),
    ],
)
def test_the_unknown_completes_the_balance(told, sought, expected):
    steps = told.split()
    facts = certain([step[0] for step in steps], [int(step[1:]) for step in steps], sought)
    assert list(STORY.derive(facts, "result")) == expected


@pytest.mark.slow
@pytest.mark.parametrize("provenance", ["exact", "diffaddmultprob"])
@pytest.mark.parametrize("amounts", [(9, 3, 12), (4, 4)])
def test_an_answer_is_as_likely_as_all_the_readings_that_reach_it(provenance, amounts):
    logits = torch.randn(3, len(amounts) + 1, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    logits[0, -1] = math.inf
    weights = log_weights(logits.T).exp()
    table = [dict(zip(PARTS, row, strict=True)) for row in weights.tolist()]
    expected = defaultdict(float)
    for *signs, sought in product(*[PARTS] * len(amounts), "<+->"):
        for result in STORY.derive(certain(signs, amounts, sought), "result"):
            weight = math.prod(row[sign] for row, sign in zip(table, [*signs, sought], strict=True))
            needs_an_untold_update = sought == ">" and ">" in signs and signs[-1] in "+-"
            expected[result] += weight * (0.05 if needs_an_untold_update else 1)
    reasoner = Reasoning(provenance=provenance).load(program_path("story.scl"))
    found = reasoner.infer(balance_facts([amounts], [weights], 1024), "result")
    assert dict(zip(found.rows[0], found.probabilities[0].tolist(), strict=True)) == pytest.approx(expected)


@given(st.integers(5, 50), st.sampled_from([1, 2, 100, 1024]), st.integers(0, 1000))
def test_the_beam_keeps_the_likeliest_reading_and_no_more_readings_than_its_width(numbers, width, seed):
    weights = torch.randn(numbers + 1, len(Part), generator=torch.Generator().manual_seed(seed)).softmax(1)
    [sample] = balance_facts([tuple(range(numbers))], [weights], width).samples
    likeliest = {("tells", (q, Part(part).name.lower())) for q, part in enumerate(weights[:-1].argmax(1).tolist())}
    assert likeliest <= set(sample.uncertain)
    assert width / 2 < math.prod(map(len, sample.groups[:-1])) <= width
