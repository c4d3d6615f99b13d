"""`solve` on a picture: the verdict, and a marked copy that destroys no file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from compgen_scl._atomic import write_atomically
from compgen_scl._console import columns
from compgen_scl.errors import InputError
from compgen_scl.tasks.solver import Reply, Show, Solver, as_json
from compgen_scl.tasks.vrr.results import Judgement

if TYPE_CHECKING:
    from PIL.Image import Image

    from compgen_scl.tasks.vrr.task import PictureTask

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_LABELS = {True: "positive", False: "negative"}


class PictureSolver(Solver):
    flags: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "box": {
            "type": float,
            "nargs": 4,
            "action": "append",
            "metavar": ("LEFT", "TOP", "RIGHT", "BOTTOM"),
            "help": "once for each object, in pixels (default: the run's detector, or a COCO file beside the image)",
        },
        "out": {"type": Path, "metavar": "FILE", "help": "the marked image (default: a new NAME-marked.png here)"},
        "overwrite": {"action": "store_true", "help": "replace the file at --out"},
    }

    def __init__(
        self,
        run: Path,
        source: str,
        box: Sequence[Sequence[float]] | None = None,
        out: Path | None = None,
        overwrite: bool = False,
    ) -> None:
        if not os.path.isfile(source):  # noqa: PTH113
            raise InputError(f"{run} was trained on pictures, and {source[:200]!r} is not an image file")
        self._image, self._boxes = Path(source), box
        self._out = _marked_path(self._image, out, overwrite)

    def solve(self, task: PictureTask, show: Show) -> Reply:
        from compgen_scl.tasks.vrr.judgement import judge

        judgement = judge(task, self._image, self._boxes)
        _save(judgement.marked, self._out)
        show([*_describe(judgement), "", f"Saved the marked image in {self._out}"])
        return Reply(as_json(judgement) | {"marked": str(self._out)}, declined=judgement.positive is None)


def _describe(judgement: Judgement) -> Iterator[str]:
    if judgement.positive is None:
        yield f"No verdict: {'; '.join(judgement.doubts)}"
        yield f"Guess: {_LABELS[bool(judgement.guess)]} (probability {judgement.probability:.2f})"
    else:
        yield f"Verdict: {_LABELS[judgement.positive]} (probability {judgement.probability:.2f})"
    if judgement.deciding_pair:
        yield "Deciding pair: objects {} and {}".format(*judgement.deciding_pair)
    objects = enumerate(zip(judgement.boxes, judgement.triangles, strict=True))
    yield from columns(
        ("Object", "Left", "Top", "Right", "Bottom", "P(triangle)"),
        [(str(position), *map(str, box), f"{triangle:.2f}") for position, (box, triangle) in objects],
    )


def _marked_path(image: Path, out: Path | None, overwrite: bool) -> Path:
    if out is None:
        names = (Path(f"{image.stem}-marked{f'-{n}' if n > 1 else ''}.png") for n in count(1))
        return next(name for name in names if not name.exists())
    if out.suffix.lower() not in _FORMATS or out.is_dir():
        raise InputError(f"--out must name a .png or .jpg file, not {out}")
    if out.exists() and image.exists() and out.samefile(image):
        raise InputError(f"{out} is the image itself; choose another --out")
    if out.exists() and not overwrite:
        raise InputError(f"{out} already exists; choose another --out, or pass --overwrite")
    return out


def _save(image: Image, path: Path) -> None:
    content = BytesIO()
    image.save(content, _FORMATS[path.suffix.lower()])
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content.getvalue())
