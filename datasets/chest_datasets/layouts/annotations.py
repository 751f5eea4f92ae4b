"""Images with boxes, as LabelImg (Pascal VOC) XML, CVAT XML or COCO JSON."""

import contextlib
import dataclasses
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from chest_datasets.boxes import size_of
from chest_datasets.catalog import Box, Catalog
from chest_datasets.cells import number, plain_number
from chest_datasets.errors import InputError, located
from chest_datasets.files import Tree
from chest_datasets.json_files import parse_json
from chest_datasets.layouts.boxed import boxed_case, catalog_of, finding_name
from chest_datasets.layouts.locator import Locator
from chest_datasets.names import (
    SPLIT_SPELLINGS,
    tidy,
)
from chest_datasets.reading import Reading

SUFFIXES = (".xml", ".json")
_LOOKS_LIKE = {
    ".xml": rb"(?is)<annotation[\s>]|<annotations[\s>].*<(image|track)\s",
    ".json": rb'"(annotations|categories)"\s*:',
}


@dataclasses.dataclass(frozen=True)
class _Entry:
    """What an annotation file says of one image."""

    names: tuple[str, ...]
    """What the image may be called, the likeliest first."""
    boxes: list[Box]
    unboxed: list[str]
    """Findings that were named but not drawn."""
    patient: str = ""
    split: str = ""


def recognise(tree: Tree, reading: Reading) -> Catalog | None:
    names = [
        name
        for name in tree.documents
        if (pattern := _LOOKS_LIKE.get(posixpath.splitext(name)[1].casefold()))
        and re.search(pattern, tree.read(name).replace(b"\0", b""))
    ]
    if any(name.casefold().endswith(".xml") for name in names):  # then an empty one is damaged
        names = sorted({*names, *(name for name in tree.names if name.casefold().endswith(".xml"))})
    return read(tree, names, str(tree.path), reading) if names else None


def read(tree: Tree, names: list[str], source: str, reading: Reading) -> Catalog:
    locator, rows = Locator(tree), []
    for name in names:
        parse = _coco if name.casefold().endswith(".json") else _xml
        folder, where = posixpath.dirname(name), str(tree.path / name)
        with located(where):
            for entry in parse(tree.read(name), name):
                if file := _image_of(entry, folder, locator):
                    rows.append(
                        boxed_case(file, entry.boxes, entry.unboxed, entry.patient, entry.split)
                    )
                else:
                    locator.miss(entry.names[-1], where)
    note = f"Annotations: {names[0]}" + f" and {len(names) - 1:,} more" * (len(names) > 1) + "."
    return catalog_of(tree, source, rows, names, locator, reading, note)


def _image_of(entry: _Entry, folder: str, locator: Locator) -> str | None:
    for written in entry.names[:-1]:
        with contextlib.suppress(InputError):
            if file := locator.find(written, folder):
                return file
    return locator.find(entry.names[-1], folder)


def _split_in(text: str) -> str:
    words = re.findall("[a-z]+", text.casefold())
    return next((SPLIT_SPELLINGS[word] for word in words if word in SPLIT_SPELLINGS), "")


def _xml(data: bytes, name: str) -> Iterator[_Entry]:
    try:
        root: Element = ElementTree.fromstring(data.lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"is not valid XML ({error})") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].casefold()
    if root.tag == "annotation":
        yield _voc(root, name)
    elif root.tag == "annotations" and root.find("track") is None:
        yield from map(_cvat, root.iterfind("image"))
    else:
        raise InputError("is neither LabelImg's XML nor 'CVAT for images'")


def _corners(
    texts: Iterable[str | None], sides: Iterable[str]
) -> tuple[float, float, float, float]:
    left, top, right, bottom = map(number, (text or "" for text in texts), sides)
    return left, top, right, bottom


def _voc(root: Element, name: str) -> _Entry:
    size = size_of(root.findtext("size/width"), root.findtext("size/height"))
    sides = ("xmin", "ymin", "xmax", "ymax")
    boxes, unboxed = [], []
    for drawn in root.iterfind("object"):
        label = finding_name(drawn.findtext("name"))
        if drawn.find("bndbox") is None:
            unboxed.append(label)
        else:
            corners = _corners((drawn.findtext(f"bndbox/{side}") for side in sides), sides)
            boxes.append(Box(label, corners, size))
    # People rename an image and its XML together, and leave the name inside as it was.
    own = posixpath.splitext(posixpath.basename(name))[0]
    return _Entry(
        (own, PureWindowsPath(root.findtext("filename", "").strip()).name or own), boxes, unboxed
    )


def _cvat(image: Element) -> _Entry:
    """A polygon gives the box around it. Any other shape, or a tag, gives a finding with none."""
    size = size_of(image.get("width"), image.get("height"))
    sides = ("xtl", "ytl", "xbr", "ybr")
    boxes, unboxed = [], []
    for shape in image:
        label = finding_name(shape.get("label"))
        if shape.tag == "box" and not number(shape.get("rotation", "0"), "rotation") % 180:
            boxes.append(Box(label, _corners(map(shape.get, sides), sides), size))
        elif shape.tag == "polygon":
            values = [number(text, "point") for text in re.split("[,;]", shape.get("points", ""))]
            if len(values) < 6:
                raise InputError(f"a {label} polygon has fewer than three points")
            x, y = values[::2], values[1::2]
            boxes.append(Box(label, (min(x), min(y), max(x), max(y)), size))
        else:
            unboxed.append(label)
    return _Entry(
        (image.get("name", "").strip(),), boxes, unboxed, split=_split_in(image.get("subset", ""))
    )


def _coco(data: bytes, name: str) -> Iterator[_Entry]:
    document: Any = parse_json(data)

    def by_id(key: str) -> dict[str, Any]:
        items = {plain_number(str(item["id"])): item for item in document[key]}
        if len(items) < len(document[key]):
            raise InputError(f"two {key} have the same id")
        return items

    try:
        images, categories = by_id("images"), by_id("categories")
        boxes: dict[str, list[Box]] = {key: [] for key in images}
        unboxed: dict[str, list[str]] = {key: [] for key in images}
        for drawn in document["annotations"]:
            owner, kind = (plain_number(str(drawn[key])) for key in ("image_id", "category_id"))
            if owner not in images or kind not in categories:
                raise InputError(f"an annotation has an unknown id: {json.dumps(drawn)[:120]}")
            label = finding_name(categories[kind]["name"])
            if not any(drawn.get("bbox") or ()):
                unboxed[owner].append(label)
                continue
            x, y, width, height = (number(value, "bbox") for value in list(drawn["bbox"]))
            size = size_of(images[owner].get("width"), images[owner].get("height"))
            boxes[owner].append(Box(label, (x, y, x + width, y + height), size))
        for key, image in images.items():
            patient = image.get("patient_id")
            patient = "" if patient is None else plain_number(tidy(str(patient)))
            names, split = (str(image["file_name"]).strip(),), _split_in(posixpath.basename(name))
            yield _Entry(names, boxes[key], unboxed[key], patient, split)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"is not COCO JSON: {error} is missing") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"is not COCO JSON ({error})") from error
