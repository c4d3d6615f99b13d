import math
from random import Random

import pytest

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.confidence.calibration import chance_of_beyond
from compgen_scl.tasks.wps.confidence.logistic import fit_weights, sigmoid
from compgen_scl.tasks.wps.confidence.scope import fit_scope, is_beyond
from compgen_scl.tasks.wps.datasets import load_dataset
from compgen_scl.tasks.wps.problems import Problem
from compgen_scl.tasks.wps.reading import ReadingTask
from compgen_scl.tasks.wps.settings import WpsSettings


@pytest.mark.slow
def test_a_fit_finds_the_weights_that_drew_its_labels():
    random = Random(0)
    examples = [{"x": random.gauss(0, 1), "y": random.gauss(0, 1)} for _ in range(4000)]
    labels = [random.random() < sigmoid(2 * each["x"] - each["y"] + 0.5) for each in examples]
    assert fit_weights(examples, labels, decay=0.1) == pytest.approx({"x": 2, "y": -1, "bias": 0.5}, abs=0.15)
    assert "y" not in fit_weights(examples, labels, decay=0.1, positive=True)


@pytest.mark.parametrize(
    ("text", "answer", "beyond_sums", "beyond_operations"),
    [
        ("Ann had 9, got 4 and lost 2.", 11, False, False),
        ("Ann has 4 boxes of 6.", 24, True, False),
        ("Ann shares 9 and 3 among 4.", 3, False, False),
        ("Ann shares 19 and 5 among 4.", 6, True, False),
        ("Ann has 7, and Bo has twice as many.", 14, True, False),
        ("Ann has 7, and Bo has 2 more than her.", 9, True, False),
        ("Ann had 16 and ate half.", 8, True, True),
        ("Ann has 1, 2, 3, 4, 5 and 6.", 21, None, None),
    ],
)
def test_a_problem_is_beyond_a_reader_if_its_operations_cannot_reach_the_answer(
    text, answer, beyond_sums, beyond_operations
):
    problem = Problem("1", text, answer)
    assert (is_beyond(problem, operations=False), is_beyond(problem, operations=True)) == (
        beyond_sums,
        beyond_operations,
    )


@pytest.mark.slow
@pytest.mark.parametrize("operations", [False, True])
def test_one_word_puts_a_longer_story_out_of_scope(operations):
    scope = fit_scope(load_dataset("bundled", operations=True).splits["train"], operations)
    story = "Mo had 30 figs. He bought 10 more, and then gave {} away. How many figs does he have now?"
    assert chance_of_beyond(scope, story.format("4")) < 0.5 < chance_of_beyond(scope, story.format("half"))


def test_a_damaged_confidence_is_refused():
    with pytest.raises(InputError, match="damaged confidence"):
        ReadingTask(WpsSettings()).restore_confidence({"confidence": {"scope": {}, "calibration": {"bias": math.nan}}})
