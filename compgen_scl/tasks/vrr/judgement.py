"""Judge one picture of a user's, and mark it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import torch
from PIL.Image import Image

from compgen_scl.errors import InputError
from compgen_scl.tasks.vrr.contact_sheet import mark
from compgen_scl.tasks.vrr.folder import listed_boxes
from compgen_scl.tasks.vrr.images import prepare_image, read_image
from compgen_scl.tasks.vrr.results import Judgement
from compgen_scl.tasks.vrr.scene import MOST_OBJECTS, Box, Picture
from compgen_scl.tasks.vrr.task import PictureTask

_LEAST_MARKED_SIDE = 400


@torch.no_grad()
def judge(task: PictureTask, source: str | PathLike[str] | Image, boxes: Sequence[Sequence[float]] | None) -> Judgement:
    image = prepare_image(source, "the image") if isinstance(source, Image) else read_image(Path(source))
    if boxes is not None:
        [verdict] = task.rule.judge([task.rule.view(Picture(image=lambda: image, boxes=_checked(boxes, image.size)))])
    else:
        listed = _listed(source) if task.detector is None else None
        [verdict] = task.judge([Picture(image=lambda: image, boxes=listed)])

    shown = replace(verdict, deciding_pair=None) if verdict.doubts else verdict
    return Judgement(
        positive=None if verdict.doubts else verdict.positive,
        guess=verdict.positive if verdict.doubts else None,
        probability=min(verdict.certainty, 1.0),
        boxes=verdict.boxes,
        triangles=verdict.triangles,
        deciding_pair=shown.deciding_pair,
        doubts=verdict.doubts,
        marked=mark(image, shown, max(_LEAST_MARKED_SIDE, *image.size)),
    )


def _listed(source: str | PathLike[str] | Image) -> tuple[Box, ...]:
    boxes = None if isinstance(source, Image) else listed_boxes(Path(source))
    if boxes is None:
        raise InputError(
            "this run has no detector, and no COCO file beside the image lists its boxes; give each object's box "
            "with --box LEFT TOP RIGHT BOTTOM (in Python, boxes=), or use a run trained with --boxes detected"
        )
    return boxes


def _checked(boxes: Sequence[Sequence[float]], size: tuple[int, int]) -> tuple[Box, ...]:
    hint = "give its left, top, right and bottom edges, in pixels"
    if len(boxes) > MOST_OBJECTS:
        raise InputError(f"there are {len(boxes)} boxes, over the limit of {MOST_OBJECTS}; cut the picture up")
    checked = []
    for edges in boxes:
        try:
            box = Box(*(math.floor(edge + 0.5) for edge in edges))
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"the box {edges!r:.100} is not four numbers; {hint}") from None
        if min(box.width, box.height) < 1:
            raise InputError(f"the box {tuple(box)} is less than a pixel across; {hint}")
        if min(box) < 0 or box.right > size[0] or box.bottom > size[1]:
            raise InputError(f"the box {tuple(box)} reaches outside the image, which is {size[0]}x{size[1]}; {hint}")
        checked.append(box)
    return tuple(checked)
