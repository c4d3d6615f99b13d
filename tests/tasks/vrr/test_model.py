import pytest
import torch
from PIL import Image

from compgen_scl.errors import InputError
from compgen_scl.tasks.vrr.concepts import score_concepts
from compgen_scl.tasks.vrr.generator import generate
from compgen_scl.tasks.vrr.model import Verdict
from compgen_scl.tasks.vrr.scene import Box, Picture, Scene
from compgen_scl.tasks.vrr.settings import VrrSettings
from compgen_scl.tasks.vrr.task import PictureTask
from compgen_scl.training.loop import fit

APART = (Box(0, 0, 10, 10), Box(10, 0, 20, 10))
MEETING = (Box(0, 0, 10, 10), Box(9, 9, 20, 20))


def blank():
    return Image.new("RGB", (60, 40))


def scene(boxes, label=False, shapes=None):
    return Scene(id="a", image=blank, label=label, boxes=boxes, shapes=shapes)


class Redness(torch.nn.Module):
    """Takes red for a triangle."""

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def forward(self, crops):
        return crops[:, :, 16, 16]


@pytest.mark.parametrize("rule", ["boxes", "touches"])
@pytest.mark.parametrize("boxes", [(), APART[:1], APART])
def test_a_picture_in_which_no_boxes_meet_is_false(rule, boxes):
    task = PictureTask(VrrSettings(rule=rule))
    task.model.eval()
    (verdict,) = task.judge([Picture(image=blank, boxes=boxes)])
    assert (verdict.probability, verdict.deciding_pair, len(verdict.triangles)) == (0, None, len(boxes))


@pytest.mark.parametrize("rule", ["boxes", "touches"])
def test_the_deciding_pair_is_the_triangle_and_what_it_meets(rule):
    boxes = (Box(0, 0, 10, 10), Box(8, 8, 18, 18), Box(30, 0, 40, 10), Box(38, 8, 48, 18), Box(50, 30, 60, 40))
    image = blank()
    for box, colour in zip(boxes, ["blue", "blue", "blue", "red", "red"], strict=True):
        image.paste(colour, box)
    task = PictureTask(VrrSettings(rule=rule))
    task.rule.shape = Redness()
    task.model.eval()
    empty, verdict = task.judge([scene(()), Picture(image=lambda: image, boxes=boxes)])
    assert not empty.positive
    assert verdict.is_triangle == (False, False, False, True, True)
    assert verdict.deciding_pair == (3, 2)


def test_a_picture_is_seen_alike_at_any_size(few_pictures):
    model = PictureTask(VrrSettings(rule="touches")).rule
    small = next(each for each in generate("train") if each.label)
    boxes = tuple(Box(*(7 * edge for edge in box)) for box in small.boxes)
    first, second = model.view(small), model.view(Picture(image=lambda: small.image().resize((700, 700)), boxes=boxes))
    assert (first.objects.float() - second.objects).abs().mean() < 3
    assert (first.overlaps.float() - second.overlaps).abs().mean() < 3


@pytest.mark.slow
def test_the_triangle_concept_is_learned_from_labels_alone():
    torch.manual_seed(0)
    train = [Scene(id=s.id, image=s.image, label=s.label, boxes=s.boxes) for s in generate("train")[:1500]]
    task = PictureTask(VrrSettings(rule="touches", epochs=4, batch_size=32))
    (stage,) = task.stages(train)
    list(fit(stage, seed=0))
    task.model.eval()
    right, judged = torch.tensor([each.concepts["triangle"] for each in task.predict(generate("cps_dev")[:200])]).sum(0)
    assert right / judged > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("provenance", ["difftopkproofs", "diffaddmultprob", "exact"])
def test_the_labels_reach_both_networks(few_pictures, provenance):
    task = PictureTask(VrrSettings(rule="touches", provenance=provenance))
    (stage,) = task.stages(generate("train") + generate("crowded"))
    stage.loss(stage.examples).value.backward()
    for network in (task.rule.shape, task.rule.touches):
        assert sum(parameter.grad.abs().sum() for parameter in network.parameters()) > 0


def test_a_positive_in_which_no_boxes_meet_is_unexplained():
    (stage,) = PictureTask(VrrSettings()).stages([scene(MEETING, True), scene(APART, True), scene(APART, False)])
    assert stage.loss([0, 1, 2]).unexplained == 1
    assert stage.loss([2]).value == 0


def test_the_program_alone_says_which_pictures_can_be_positive(tmp_path):
    (tmp_path / "any.scl").write_text('import "triangle_boxes.scl"\nrel positive() = shape(_, "triangle")')
    for program, expected in (None, [False, False, True]), (str(tmp_path / "any.scl"), [False, True, True]):
        model = PictureTask(VrrSettings(rule="boxes", program=program)).rule
        assert model.can_be_positive([model.view(scene(boxes)) for boxes in ((), APART, MEETING)] * 12) == expected * 12


def test_training_pictures_that_teach_nothing_are_refused():
    (stage,) = PictureTask(VrrSettings()).stages([scene(APART), scene(())])
    with pytest.raises(InputError, match="no two boxes meet"):
        next(fit(stage, seed=0))


def test_an_object_that_the_detector_missed_counts_against_both_concepts():
    truth = scene((Box(0, 0, 10, 10), Box(1, 0, 11, 10), Box(30, 0, 40, 10)), shapes=("triangle", "triangle", "circle"))
    verdict = Verdict(0, boxes=(Box(30, 1, 40, 10), Box(0, 0, 10, 10)), triangles=(0.1, 0.9))
    assert score_concepts(truth, verdict, detected=True) == {"triangle": (2, 3), "box": (2, 3)}
    assert score_concepts(truth, Verdict(0, (), ()), detected=True) == {"triangle": (0, 3), "box": (0, 3)}
