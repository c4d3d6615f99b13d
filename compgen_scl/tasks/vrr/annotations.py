"""The file that describes one split: COCO's, with a label for each image. Other COCO fields are ignored."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError

from compgen_scl.errors import InputError

FILE_NAME = "annotations.json"
LAYOUT_VERSION = 1
MOST_MEGABYTES = 200


class _CocoRecord(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class ImageRecord(_CocoRecord):
    id: str
    file_name: str
    label: Any = None
    """Checked only where it is needed, since `solve` does without."""
    width: int | None = None
    height: int | None = None


class BoxRecord(_CocoRecord):
    image_id: str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    category_id: str | None = None
    iscrowd: bool | None = None


class Category(_CocoRecord):
    id: str
    name: str


class CocoAnnotations(_CocoRecord):
    images: list[ImageRecord]
    annotations: list[BoxRecord] | None = None
    """None when the images are bare."""
    categories: list[Category] = []


def read_annotations(path: Path) -> CocoAnnotations:
    if path.stat().st_size > MOST_MEGABYTES * 10**6:
        raise InputError(f"{path} is over {MOST_MEGABYTES} MB; divide the pictures among several splits")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}); correct it and save it as UTF-8") from None
    if not isinstance(content, dict):
        raise InputError(f'{path} must hold a JSON object with "images" and "annotations"')
    if (version := content.get("layout_version", 1)) not in (LAYOUT_VERSION, str(LAYOUT_VERSION)):
        raise InputError(
            f"{path} has layout_version {version!r}, and this release reads {LAYOUT_VERSION}; upgrade compgen-scl"
        )
    try:
        return CocoAnnotations.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
        problem = "is missing; add it" if first["type"] == "missing" else f"is wrong: {first['msg'].lower()}"
        raise InputError(f"{path}: {place} {problem}") from None
