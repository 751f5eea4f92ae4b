"""Images with boxes, as LabelImg (Pascal VOC) XML files or as COCO JSON."""

import dataclasses
import functools
import json
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from chest_datasets.boxes import size_of
from chest_datasets.catalog import Box, Case, Catalog
from chest_datasets.errors import InputError, located
from chest_datasets.files import Tree, may_be_image
from chest_datasets.json_files import parse_json
from chest_datasets.layouts import nih
from chest_datasets.layouts.listed import findings_catalog, locator
from chest_datasets.names import NO_FINDING, SPLIT_SPELLINGS, label_of, sounds_healthy, tidy
from chest_datasets.tables import class_name, number, plain_number

SUFFIXES = (".xml", ".json")
_LOOKS_LIKE = {".xml": rb"(?i)<annotation[\s>]", ".json": rb'"(annotations|categories)"\s*:'}

Locate = Callable[[str], str]


def recognise(tree: Tree) -> Catalog | None:
    names = [
        name
        for name in tree.names
        if (pattern := _LOOKS_LIKE.get(posixpath.splitext(name)[1].casefold()))
        and re.search(pattern, tree.read(name).replace(b"\0", b""))
    ]
    if any(name.casefold().endswith(".xml") for name in names):  # then an empty one is damaged
        names = sorted({*names, *(name for name in tree.names if name.casefold().endswith(".xml"))})
    return read(tree, names, str(tree.path)) if names else None


def read(tree: Tree, names: list[str], source: str) -> Catalog:
    locate = locator(tree)
    rows: list[Case] = []
    for name in names:
        parse = _coco if name.casefold().endswith(".json") else _voc
        folder = posixpath.dirname(name)
        with located(str(tree.path / name)):
            rows += parse(tree.read(name), name, functools.partial(locate, folder=folder))
    # An image that nobody annotated may be diseased, unless its folder says otherwise.
    others = sorted(set(filter(may_be_image, tree.names)) - {row.file for row in rows})
    healthy = [name for name in others if any(map(sounds_healthy, name.split("/")[:-1]))]
    rows += [_case(name, name, []) for name in healthy]
    catalog = findings_catalog(source, "boxes", "images with box annotations", tree, rows)
    reason = "have no annotation and are in no folder named as healthy"
    return dataclasses.replace(catalog, left_out={reason: len(others) - len(healthy)})


def _case(file: str, annotation: str, boxes: list[Box], patient: str = "") -> Case:
    """The split is a folder of the image, or a word in a COCO file's name."""
    words = [tidy(folder) for folder in file.split("/")[:-1]]
    if annotation.casefold().endswith(".json"):
        words += re.findall("[a-z]+", posixpath.basename(annotation).casefold())
    split = next((SPLIT_SPELLINGS[word] for word in words if word in SPLIT_SPELLINGS), "")
    label = label_of(box.label for box in boxes) if boxes else NO_FINDING
    return Case(file, label, patient or nih.patient_in_name(file), split, boxes=tuple(boxes))


def _name(text: object) -> str:
    name = class_name("" if text is None else str(text))
    if not name or "|" in name:
        raise InputError(f"a box is called {name!r}; expected the name of one finding")
    return name


def _voc(data: bytes, name: str, locate: Locate) -> Iterator[Case]:
    try:
        root: Element = ElementTree.fromstring(data.lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"is not valid XML ({error})") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].casefold()
    if root.tag != "annotation":
        raise InputError(f"starts with <{root.tag}>; expected LabelImg's <annotation>")
    size = size_of(root.findtext("size/width"), root.findtext("size/height"))
    boxes = []
    for drawn in root.iterfind("object"):
        sides = ("xmin", "ymin", "xmax", "ymax")
        left, top, right, bottom = (number(drawn.findtext(f"bndbox/{s}", ""), s) for s in sides)
        boxes.append(Box(_name(drawn.findtext("name")), (left, top, right, bottom), size))
    try:
        # People rename an image and its XML together, and leave the name inside as it was.
        file = locate(posixpath.splitext(posixpath.basename(name))[0])
    except InputError:
        file = locate(PureWindowsPath(root.findtext("filename", "").strip()).name)
    yield _case(file, name, boxes)


def _coco(data: bytes, name: str, locate: Locate) -> Iterator[Case]:
    document: Any = parse_json(data)

    def by_id(key: str) -> dict[str, Any]:
        items = {plain_number(str(item["id"])): item for item in document[key]}
        if len(items) < len(document[key]):
            raise InputError(f"two {key} have the same id")
        return items

    try:
        images, categories = by_id("images"), by_id("categories")
        boxes: dict[str, list[Box]] = {key: [] for key in images}
        for drawn in document["annotations"]:
            owner, kind = (plain_number(str(drawn[key])) for key in ("image_id", "category_id"))
            if owner not in images or kind not in categories:
                raise InputError(f"an annotation has an unknown id: {json.dumps(drawn)[:120]}")
            x, y, width, height = (number(value, "bbox") for value in list(drawn["bbox"]))
            size = size_of(images[owner].get("width"), images[owner].get("height"))
            label = _name(categories[kind]["name"])
            boxes[owner].append(Box(label, (x, y, x + width, y + height), size))
        for key, image in images.items():
            patient = image.get("patient_id")
            patient = "" if patient is None else plain_number(tidy(str(patient)))
            yield _case(locate(str(image["file_name"]).strip()), name, boxes[key], patient)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"is not COCO JSON: {error} is missing") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"is not COCO JSON ({error})") from error
