"""Reading a folder of pictures. Every image and box is checked before any is used."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from compgen_scl.errors import InputError
from compgen_scl.tasks.vrr.annotations import BoxRecord, CocoAnnotations, ImageRecord, read_annotations
from compgen_scl.tasks.vrr.images import read_image
from compgen_scl.tasks.vrr.layouts import CocoFile, coco_files, find_splits
from compgen_scl.tasks.vrr.scene import MOST_OBJECTS, TRIANGLE, Box, Scene

MOST_OVERHANG = 2
"""A box that reaches this many pixels past its image is clipped. One that reaches further is in another format."""

_LABEL = TypeAdapter(bool)


def read_folder(folder: Path, *, need_boxes: bool = True) -> dict[str, list[Scene]]:
    splits = {}
    for split, file in find_splits(folder).items():
        content = read_annotations(file.path)
        if content.annotations is None and need_boxes:
            raise InputError(
                f'{file.path} has no "annotations"; add the boxes, or use a run trained with --boxes detected'
            )
        splits[split] = _read_scenes(file, content, folder)
    return splits


def listed_boxes(image: Path) -> tuple[Box, ...] | None:
    """Give an image's boxes, if a COCO file lists them in its folder or in one of the two above."""
    for root in image.absolute().parents[:3]:
        for file in coco_files(root):
            content = read_annotations(file.path)
            for record in content.images if content.annotations is not None else ():
                is_listed = record.file_name.endswith(image.name) and (path := file.locate(record.file_name)).is_file()
                if is_listed and path.samefile(image):
                    return _checked_boxes(file.path, image, record, _objects_by_image(file.path, content)[record.id])
    return None


def _read_scenes(file: CocoFile, content: CocoAnnotations, folder: Path) -> list[Scene]:
    objects = _objects_by_image(file.path, content)
    names = {category.id: category.name.strip().lower() for category in content.categories}
    # Categories that do not name the triangle, such as a lone "object", say nothing about the concept.
    shapes = names if TRIANGLE in names.values() else {}
    labels = [_label(f"{file.path}: images[{index}].label", image) for index, image in enumerate(content.images)]
    scenes = []
    for image, label in zip(content.images, labels, strict=True):
        path, records = file.locate(image.file_name), objects[image.id]
        boxes = _checked_boxes(file.path, path, image, records)
        known = tuple(shapes[each.category_id] for each in records if each.category_id in shapes)
        scenes.append(
            Scene(
                id=(path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix(),
                image=partial(read_image, path),
                label=label,
                boxes=None if content.annotations is None else boxes,
                shapes=known if shapes and len(known) == len(boxes) else None,
            )
        )
    return scenes


def _label(place: str, image: ImageRecord) -> bool:
    try:
        return _LABEL.validate_python(image.label.strip() if isinstance(image.label, str) else image.label)
    except ValidationError:
        problem = "is missing" if image.label is None else f"is wrong: {image.label!r:.40}"
        raise InputError(f'{place} {problem}; give each image "label": true or false. Only solve needs none') from None


def _objects_by_image(file: Path, content: CocoAnnotations) -> dict[str, list[BoxRecord]]:
    objects: dict[str, list[BoxRecord]] = {}
    for index, image in enumerate(content.images):
        if image.id in objects:
            raise InputError(f"{file}: images[{index}] repeats the id {image.id}; give each image its own")
        objects[image.id] = []
    for index, record in enumerate(content.annotations or ()):
        if record.image_id not in objects:
            raise InputError(
                f"{file}: annotations[{index}] has image_id {record.image_id}, which no image has; correct it"
            )
        if not record.iscrowd:
            objects[record.image_id].append(record)
    return objects


def _checked_boxes(file: Path, path: Path, image: ImageRecord, records: list[BoxRecord]) -> tuple[Box, ...]:
    name = image.file_name
    if len(records) > MOST_OBJECTS:
        raise InputError(f"{file}: {name} has {len(records)} boxes, over the limit of {MOST_OBJECTS}; cut it up")
    width, height = read_image(path).size
    if (image.width or width, image.height or height) != (width, height):
        raise InputError(
            f"{path} is {width}x{height} pixels, but {file} says {image.width}x{image.height}; "
            "if the image was resized or turned, change its boxes to match"
        )
    return tuple(
        _checked_box(f"{file}: the box {list(each.bbox)} of {name}", each, (width, height)) for each in records
    )


def _checked_box(place: str, record: BoxRecord, size: tuple[int, int]) -> Box:
    hint = "give it as [left, top, width, height], in pixels"
    left, top, width, height = record.bbox
    if max(-left, -top, left + width - size[0], top + height - size[1]) > MOST_OVERHANG:
        raise InputError(f"{place} reaches outside the image, which is {size[0]}x{size[1]}; {hint}")
    edges = zip((left, top, left + width, top + height), size * 2, strict=True)
    box = Box(*(int(min(max(edge, 0), side) + 0.5) for edge, side in edges))
    if min(width, height, box.width, box.height) < 1:
        raise InputError(f"{place} is less than a pixel across; {hint}")
    return box
