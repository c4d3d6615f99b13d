"""Crops go to the networks, their probabilities to a Scallop program, and its answer is the verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import torch
from torch import Tensor, nn

from compgen_scl.engine import FactBatch, Module, Sample
from compgen_scl.errors import InputError
from compgen_scl.tasks.vrr.augmentation import augment
from compgen_scl.tasks.vrr.crops import cut, to_input
from compgen_scl.tasks.vrr.perception import OBJECT_SIDE, OVERLAP_SIDE, shape_network, touch_network
from compgen_scl.tasks.vrr.scene import SHAPES, TRIANGLE, Box, Picture

# As shares of the objects' length, so that a picture's scale makes no difference.
OBJECT_MARGIN = 0.07
OVERLAP_MARGIN = 0.14
LEAST_CERTAINTY = 0.9
"""A less likely verdict is too close to call."""
_VIEWS_AT_ONCE = 32


@dataclass(frozen=True)
class CroppedPicture:
    """A picture as the networks and the program take it. It holds no weights, so it is cut once."""

    boxes: tuple[Box, ...]
    sample: Sample
    objects: Tensor
    """(objects, OBJECT_SIDE, OBJECT_SIDE, 3) bytes."""
    overlaps: Tensor
    """(overlaps, OVERLAP_SIDE, OVERLAP_SIDE, 3) bytes; empty unless the rule reads `touches`."""


@dataclass(frozen=True)
class Verdict:
    probability: float
    """That the picture is positive."""
    boxes: tuple[Box, ...]
    triangles: tuple[float, ...]
    """For each box, the probability that it holds a triangle."""
    deciding_pair: tuple[int, int] | None = None
    """In a positive picture, the likeliest triangle to meet something and what it meets, as positions in `boxes`."""

    @property
    def positive(self) -> bool:
        return self.probability > 0.5

    @property
    def certainty(self) -> float:
        """The probability of the likelier label."""
        return max(self.probability, 1 - self.probability)

    @property
    def doubts(self) -> tuple[str, ...]:
        """The reasons to give no verdict."""
        if not self.boxes:
            return ("no object was found in the picture",)
        is_close = self.certainty < LEAST_CERTAINTY
        return (f"it is too close to call, since neither label is {LEAST_CERTAINTY:.0%} likely",) if is_close else ()

    @property
    def is_triangle(self) -> tuple[bool, ...]:
        return tuple(probability > 0.5 for probability in self.triangles)


class RuleModel(nn.Module):
    def __init__(self, reasoner: Module, *, judges_touch: bool, augment: bool) -> None:
        super().__init__()
        self.reasoner = reasoner
        self.augment = augment
        self.shape = shape_network()
        self.touches = touch_network() if judges_touch else None

    def view(self, picture: Picture) -> CroppedPicture:
        if picture.boxes is None:
            raise ValueError("a bare picture needs a detector's boxes first")
        image, boxes = picture.image(), picture.boxes
        certain = tuple(("box", (number, *box)) for number, box in enumerate(boxes))
        overlaps = () if self.touches is None else self.reasoner.derive(certain, "overlap")

        shape_facts = [("shape", (number, shape)) for number in range(len(boxes)) for shape in SHAPES]
        touch_facts = [("touches", (a, b)) for a, b, *_ in overlaps]
        groups = tuple(tuple(range(first, first + len(SHAPES))) for first in range(0, len(shape_facts), len(SHAPES)))
        regions = [(Box(*edges), OVERLAP_MARGIN * (boxes[a].length + boxes[b].length) / 2) for a, b, *edges in overlaps]
        return CroppedPicture(
            boxes=boxes,
            sample=Sample(certain, (*shape_facts, *touch_facts), groups),
            objects=cut(image, [(box, OBJECT_MARGIN * box.length) for box in boxes], OBJECT_SIDE),
            overlaps=cut(image, regions, OVERLAP_SIDE),
        )

    def forward(self, views: Sequence[CroppedPicture]) -> Tensor:
        """Give (views,): the probability that each is positive."""
        return self._positive(_facts(views, self._perceive(views)))

    def judge(self, views: Sequence[CroppedPicture]) -> list[Verdict]:
        percepts = self._perceive(views)
        facts = _facts(views, percepts)
        probabilities = self._positive(facts).tolist()
        pairs = self.reasoner.infer(facts, "deciding_pair")
        verdicts = []
        for index, (view, (shapes, *_)) in enumerate(zip(views, percepts, strict=True)):
            triangles = shapes.view(-1, len(SHAPES))[:, SHAPES.index(TRIANGLE)]
            verdict = Verdict(probabilities[index], view.boxes, tuple(triangles.tolist()))
            if verdict.positive and (rows := pairs.rows[index]):
                triangle, other = rows[int(pairs.probabilities[index, : len(rows)].argmax())]
                verdict = replace(verdict, deciding_pair=(triangle, other))
            verdicts.append(verdict)
        return verdicts

    def can_be_positive(self, views: Sequence[CroppedPicture]) -> list[bool]:
        """Ask the program whether anything that the networks might see would make each picture positive."""
        derivable = []
        for start in range(0, len(views), _VIEWS_AT_ONCE):
            samples = [view.sample for view in views[start : start + _VIEWS_AT_ONCE]]
            undecided = torch.full((sum(len(sample.uncertain) for sample in samples),), 1 / len(SHAPES))
            derivable += [bool(rows) for rows in self.reasoner.infer(FactBatch(samples, undecided), "positive").rows]
        return derivable

    def _perceive(self, views: Sequence[CroppedPicture]) -> list[tuple[Tensor, ...]]:
        """Give, for each view, one flat tensor of probabilities from each network."""
        outputs = [self._run(self.shape, [view.objects for view in views])]
        if self.touches is not None:
            outputs.append(self._run(self.touches, [view.overlaps for view in views]))
        return list(zip(*outputs, strict=True))

    def _run(self, network: nn.Module, crops_by_view: list[Tensor]) -> Sequence[Tensor]:
        crops = torch.cat(crops_by_view)
        if self.training and self.augment:
            crops = augment(crops)
        output = network(to_input(crops, next(network.parameters()).device))
        if output.isnan().any():
            raise InputError("the networks have diverged; train with a lower --learning-rate")
        return output.flatten().split([len(each) * output.shape[1] for each in crops_by_view])

    def _positive(self, facts: FactBatch) -> Tensor:
        return self.reasoner.infer(facts, "positive", wanted=[[()]] * len(facts.samples)).probabilities[:, 0]


def _facts(views: Sequence[CroppedPicture], percepts: Sequence[Sequence[Tensor]]) -> FactBatch:
    return FactBatch([view.sample for view in views], torch.cat(list(chain.from_iterable(percepts))))
