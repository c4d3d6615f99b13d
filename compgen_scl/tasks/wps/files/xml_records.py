"""Records from XML, as in ASDiv: an element for each problem, with its fields as children or attributes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from compgen_scl.tasks.wps.files.fields import USUAL_SPLITS, asks
from compgen_scl.tasks.wps.files.names import ANSWER_NAMES, GENERIC_TEXT_NAMES, TEXT_NAMES, FieldNames, plain_name
from compgen_scl.tasks.wps.files.records import FileRecord, Place, PlacedError


def xml_records(text: str, names: FieldNames) -> Iterator[FileRecord]:
    try:
        root = fromstring(text.lstrip())
    except ParseError as error:
        reason = f"invalid XML ({str(error).partition(':')[0]}); correct it, and write & and < as &amp; and &lt;"
        raise PlacedError(Place("line", error.position[0]), reason) from None
    for element in root.iter():
        element.tag = names.rename(element.tag.rpartition("}")[2])
        element.attrib = {names.rename(name): value for name, value in element.attrib.items()}
    # Every element of a problem's tag is a record, so that an odd one is reported and not passed over.
    tags = (
        _tags_with(root, (*TEXT_NAMES, *ANSWER_NAMES))
        or _tags_with(root, GENERIC_TEXT_NAMES)
        or {element.tag for element in root.iter() if any(asks(child.text or "") for child in element)}
    )
    pending: list[tuple[Element, str | None]] = [(root, None)]
    number = 0
    while pending:
        element, split = pending.pop()
        split = element.get("split", _name(element) if _name(element) in USUAL_SPLITS else split)
        if element.tag not in tags:
            pending += [(child, split) for child in reversed(element)]
            continue
        number += 1
        children = [(child.tag, " ".join("".join(child.itertext()).split())) for child in element]
        own_text = [(element.tag, element.text)] if (element.text or "").strip() else []
        yield FileRecord(Place("item", number), [*element.attrib.items(), *own_text, *children, ("split", split)])


def _tags_with(root: Element, fields: Collection[str]) -> set[str]:
    return {element.tag for element in root.iter() if not _field_names(element).isdisjoint(fields)}


def _field_names(element: Element) -> set[str]:
    return {*map(plain_name, element.attrib), *(_name(child) for child in element if _is_field(child))}


def _is_field(element: Element) -> bool:
    return bool((element.text or "").strip()) and set(map(plain_name, element.attrib)).isdisjoint(ANSWER_NAMES)


def _name(element: Element) -> str:
    return plain_name(element.tag)
