import math

import pytest
import torch
from PIL import Image

from compgen_scl.engine import ScoreKind, Semiring, score_kind
from compgen_scl.tasks.task import Dataset
from compgen_scl.tasks.vrr import task as pictures_task
from compgen_scl.tasks.vrr.scene import Box, Scene
from compgen_scl.tasks.vrr.settings import VrrSettings
from compgen_scl.tasks.wps import task as words_task
from compgen_scl.tasks.wps.problems import Problem, fixed_point
from compgen_scl.tasks.wps.settings import WpsSettings


class LogSum(Semiring):
    zero, one = -math.inf, 0.0
    add, mult, tag, recover = map(staticmethod, (torch.logaddexp, torch.add, torch.log, torch.exp))


@pytest.mark.parametrize(
    ("scores", "names"),
    [
        (ScoreKind.PROBABILITIES, "exact difftopkproofs difftopbottomkclauses diffsamplekproofs diffmaxmultprob"),
        (ScoreKind.ESTIMATES, "diffaddmultprob diffnandmultprob"),
        (ScoreKind.DEGREES, "diffminmaxprob diffnandminprob"),
    ],
)
def test_each_provenance_is_known_by_what_its_scores_are(scores, names):
    assert set(map(score_kind, names.split())) == {scores}


def test_a_users_semiring_is_judged_by_what_it_recovers():
    assert score_kind(LogSum()) is ScoreKind.ESTIMATES


@pytest.mark.parametrize(
    ("provenance", "expected"),
    [("exact", -math.log(4 / 9)), ("diffaddmultprob", (2 / 3) ** 2), ("diffminmaxprob", (1 / 3) ** 2)],
)
def test_a_picture_costs_cross_entropy_only_where_its_score_is_a_probability(provenance, expected):
    boxes = (Box(0, 0, 20, 20), Box(10, 10, 30, 30))
    negative = Scene(id="", image=lambda: Image.new("RGB", (30, 30)), boxes=boxes, label=False)
    # An untrained network gives each of the two objects a third of being a triangle.
    (stage,) = pictures_task.PictureTask(VrrSettings(rule="boxes", provenance=provenance)).stages([negative])
    assert stage.loss([0]).value.item() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("provenance", "lowers_rivals"), [("diffaddmultprob", False), ("diffminmaxprob", True)])
def test_wrong_answers_to_a_word_problem_cost_something_only_where_scores_are_degrees(provenance, lowers_rivals):
    problem = Problem("pears", "Ann has 5 pears. She eats 2 pears. How many pears does Ann have?", 3)
    settings = WpsSettings(provenance=provenance, readers=1, prior=False, distractors=False)
    task = words_task.WordProblems.create(settings, Dataset("one", {"train": [problem]}))
    task.model.eval()
    (stage,) = task.stages([problem])
    stories = [stage.examples[0].story]
    rows = task.model(stories)[0].rows
    scores = task.model.explain(stories, rows)[0].flatten()
    right = torch.tensor([amount == fixed_point(3) for _, amount in rows[0]])

    expected = -scores[right].sum().log() - lowers_rivals * (1 - scores[~right]).log().sum()
    assert stage.loss(stage.examples).value.item() == pytest.approx(expected.item(), rel=1e-3)
