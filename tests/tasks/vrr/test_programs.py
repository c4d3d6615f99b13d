import math
from functools import cache
from importlib.util import find_spec
from itertools import combinations, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl._shipped import program_path
from compgen_scl.engine import FactBatch, Sample
from compgen_scl.reasoning.choice import Reasoning

needs_scallopy = pytest.mark.skipif(not find_spec("scallopy"), reason="needs upstream scallopy")
pytestmark = pytest.mark.parametrize("engine", ["embedded", pytest.param("scallopy", marks=needs_scallopy)])

spans = st.lists(st.integers(0, 7), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.builds(lambda xs, ys: (xs[0], ys[0], xs[1], ys[1]), spans, spans)


@cache
def load(engine, name):
    return Reasoning(engine, k=6).load(program_path(name))


def box_facts(boxes):
    return tuple(("box", (number, *box)) for number, box in enumerate(boxes))


def overlaps_by_pixel(boxes):
    pixels = [set(product(range(left, right), range(top, bottom))) for left, top, right, bottom in boxes]
    shared = {(a, b): pixels[a] & pixels[b] for a, b in combinations(range(len(boxes)), 2)}
    return {pair: (*min(both), max(both)[0] + 1, max(both)[1] + 1) for pair, both in shared.items() if both}


@given(boxes=st.lists(boxes, max_size=5))
def test_boxes_meet_exactly_where_they_share_pixels(engine, boxes):
    reasoner, overlaps = load(engine, "boxes.scl"), overlaps_by_pixel(boxes)
    assert list(reasoner.derive(box_facts(boxes), "overlap")) == [(*pair, *box) for pair, box in overlaps.items()]
    assert set(reasoner.derive(box_facts(boxes), "boxes_meet")) == {*overlaps, *((b, a) for a, b in overlaps)}


@pytest.mark.parametrize("rule", ["boxes", "touches"])
@given(boxes=st.lists(boxes, max_size=3), chances=st.lists(st.floats(0.05, 0.95), min_size=6, max_size=6))
def test_a_rule_gives_the_weight_of_the_worlds_in_which_a_triangle_meets_something(engine, rule, boxes, chances):
    pairs = list(overlaps_by_pixel(boxes))
    facts = [("shape", (number, "triangle")) for number in range(len(boxes))]
    facts += [("touches", pair) for pair in pairs if rule == "touches"]
    chances = chances[: len(facts)]

    expected = 0
    for world in product([True, False], repeat=len(facts)):
        true = {row for (_, row), holds in zip(facts, world, strict=True) if holds}
        if any((one, "triangle") in true for pair in pairs for one in pair if rule == "boxes" or pair in true):
            expected += math.prod(p if holds else 1 - p for p, holds in zip(chances, world, strict=True))

    batch = FactBatch([Sample(box_facts(boxes), tuple(facts))], torch.tensor(chances))
    inference = load(engine, f"triangle_{rule}.scl").infer(batch, "positive", wanted=[[()]])
    assert inference.probabilities.item() == pytest.approx(expected, abs=1e-5)
