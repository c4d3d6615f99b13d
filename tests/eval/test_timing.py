from itertools import islice

import numpy as np
import pytest
import torch

from eval.stories import Stories
from eval.timing import MOST_STEPS, Outcome, Stopwatch, difference, forward_and_backward


def test_every_epoch_has_each_example_once_in_a_new_order_with_new_probabilities():
    steps = islice(Stories.drawn(2, 16).steps(8), 4)
    (a, first), (b, _), (c, again), (d, _) = ((step["examples"], step["probabilities"]) for step in steps)
    assert sorted(a + b) == sorted(c + d) == list(range(16))
    assert a != c
    assert not torch.equal(first, again)
    torch.testing.assert_close(first.sum(-1), torch.ones(8, 2))


@pytest.mark.parametrize(("budget", "warm_steps"), [(0, 1), (4, 4), (1000, MOST_STEPS)])
def test_loading_and_the_warm_up_are_kept_out_of_the_warm_time(budget, warm_steps):
    now = 0

    def load():
        nonlocal now
        now += 1000
        seen = set()

        def forward(examples, probabilities):
            nonlocal now
            now += 1 + 10 * len(set(examples) - seen)
            seen.update(examples)
            return probabilities * 2

        return forward_and_backward(forward)

    timing = Stopwatch(lambda: now, budget).run(load, Stories.drawn(2, 12).steps(4), warm_up=2)
    assert (timing.first, timing.warm, len(timing.outcomes)) == (1041, 1, 4)
    assert now == 1000 + 3 * 41 + warm_steps


@pytest.mark.parametrize(
    ("value", "gradient", "expected"), [(1, 1, 0), (2, 1, 0.5), (1, 0.75, 0.25), (1, np.nan, np.inf)]
)
def test_the_difference_covers_values_and_gradients_however_small_in_a_sample(value, gradient, expected):
    def outcome(value, gradient):
        return Outcome(np.array([1, 1e-9 * value]), [np.array([1, 1e-9 * gradient])])

    right = outcome(1, 1)
    assert difference([right, right], [right, outcome(value, gradient)]) == pytest.approx(expected)


def test_a_missing_gradient_or_step_is_a_difference():
    whole = Outcome(np.ones(1), [np.ones(1)])
    assert difference([whole], [Outcome(np.ones(1))]) == difference([whole], [whole, whole]) == np.inf
