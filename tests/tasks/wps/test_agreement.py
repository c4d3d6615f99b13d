import torch

from compgen_scl.tasks.wps.story_reader.agreement import in_agreement
from compgen_scl.tasks.wps.story_reader.beliefs import COUNTS, IS_RATE, IS_TOTAL
from compgen_scl.tasks.wps.story_reader.passage import read_passage

STORY = read_passage("Bo had 15 jars and 9 lids. He sold 3 of the jars and broke 2. A jar holds 7 figs. How many figs?")


def logits(rate):
    rows = torch.zeros(6, 7)
    rows[:, COUNTS] = torch.tensor([1, -5, -2, 4, 6, 30])
    rows[:, IS_RATE] = torch.tensor([-9, -9, -9, -9, rate, -9])
    rows[:, IS_TOTAL] = torch.tensor([-6, 5, -3, 3, 1, 8])
    return rows


def test_numbers_of_one_noun_are_of_one_kind_and_a_bare_number_needs_the_one_before_it():
    agreed = in_agreement(STORY, logits(rate=9))
    assert agreed[:, IS_TOTAL].tolist() == [-2, 5, -2, -2, 1, 8]
    assert agreed[:, COUNTS].tolist() == [1, -5, 4, 4, 6, 30]


def test_a_story_without_a_rate_is_left_as_it_is():
    assert in_agreement(STORY, logits(rate=-9)).equal(logits(rate=-9))
