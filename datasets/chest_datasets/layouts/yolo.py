"""YOLO folders: for each image, a text file with one box a line, in shares of the frame."""

import posixpath
import re
from collections import defaultdict
from typing import Any

from chest_datasets.catalog import Box, Catalog
from chest_datasets.cells import number
from chest_datasets.errors import InputError, located
from chest_datasets.files import Tree, films, last_named
from chest_datasets.layouts.boxed import boxed_case, catalog_of, finding_name
from chest_datasets.layouts.locator import Locator
from chest_datasets.names import SPLIT_SPELLINGS
from chest_datasets.reading import Reading
from chest_datasets.tables import text_of

_LINE = re.compile(rb"\W*\d+(\.0+)?([ \t]+-?[\d.,]+(e-?\d+)?){4}")
_SIDE = 1000.0
"""Shares are scaled to a square of this size, which fits any image."""


def recognise(tree: Tree, reading: Reading) -> Catalog | None:
    texts = [name for name in tree.documents if name.casefold().endswith(".txt")]
    if not texts:
        return None
    images = defaultdict(list)
    for name in films(tree)[0]:
        images[_key(name)].append(name)
    labels = [name for name in texts if _key(name) in images or "labels/" in name.casefold()]
    labels = [name for name in labels if posixpath.basename(name) != "classes.txt"]
    if not any(_LINE.match(tree.read(name).replace(b"\0", b"")) for name in labels):
        return None
    settings = _settings(tree)
    names, splits = _names(tree, settings), _splits(tree, settings)
    rows, locator = [], Locator(tree)
    for name in labels:
        with located(str(tree.path / name)):
            found = images.get(_key(name), [])
            if len(found) > 1:
                raise InputError(f"could be for {found[0]} or {found[1]}")
            lines = filter(str.strip, text_of(tree.read(name)).splitlines())
            boxes = [_box(line.split(), names) for line in lines]
        if found:
            rows.append(boxed_case(found[0], boxes, split=_split(found[0], splits)))
        else:
            locator.miss(_key(name), str(tree.path / name))
    note = (
        "YOLO labels." if names else "YOLO labels, with no data.yaml or classes.txt to name them."
    )
    return catalog_of(tree, str(tree.path), rows, labels, locator, reading, note)


def _key(name: str) -> str:
    """Equal for ``train/images/a.jpg`` and ``train/labels/a.txt``."""
    parts = posixpath.splitext(name.casefold())[0].split("/")
    return "/".join([*(p for p in parts[:-1] if p not in ("images", "labels")), parts[-1]])


def _settings(tree: Tree) -> dict[str, Any]:
    import yaml  # slow to import

    for name in tree.documents:
        if name.casefold().endswith((".yaml", ".yml")):
            try:
                # The base loader keeps every value as text, so a class called "no" is not False.
                settings = yaml.load(text_of(tree.read(name)), yaml.BaseLoader)
            except (yaml.YAMLError, RecursionError) as error:
                cause = " ".join(str(error).split())
                raise InputError(f"{tree.path / name}: is not valid YAML ({cause})") from error
            if isinstance(settings, dict) and "names" in settings:
                return settings
    return {}


def _names(tree: Tree, settings: dict[str, Any]) -> dict[str, str]:
    names = settings.get("names")
    if names is None and (file := last_named(tree, r"(classes\.txt|[^/]*\.names)")):
        names = text_of(tree.read(file)).strip().splitlines()
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names or {}, dict) or not all(
        isinstance(n, str) for n in (names or {}).values()
    ):
        raise InputError(f"{tree.path}: YOLO's names are not a list of names")
    return names or {}


def _splits(tree: Tree, settings: dict[str, Any]) -> dict[str, str]:
    """The split of each folder that the settings name, and of each image in a list of theirs."""
    splits: dict[str, str] = {}
    for key, split in SPLIT_SPELLINGS.items():
        value = settings.get(key)
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, str) and (path := path.replace("\\", "/").strip("./")):
                listing = last_named(tree, re.escape(posixpath.basename(path)))
                lines = text_of(tree.read(listing)).splitlines() if listing else [path]
                for line in filter(str.strip, lines):
                    entry = line.strip().replace("\\", "/")
                    splits.setdefault(posixpath.basename(entry) if listing else entry, split)
    return splits


def _split(file: str, splits: dict[str, str]) -> str:
    parts = file.split("/")
    runs = ("/".join(parts[i:j]) for i in range(len(parts)) for j in range(len(parts), i, -1))
    return next((splits[run] for run in runs if run in splits), "")


def _box(words: list[str], names: dict[str, str]) -> Box:
    kind, *values = (number(word, "value") for word in words)
    if len(values) == 4:
        x, y, width, height = values
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(values) >= 6 and len(values) % 2 == 0:  # an outline
        corners = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    else:
        raise InputError(f"a line has {len(words)} numbers; expected class, x, y, width, height")
    if max(values) > 1.01:
        raise InputError(f"a box has the value {max(values):g}; expected shares of the image")
    if names and f"{kind:g}" not in names:
        raise InputError(f"class {kind:g} is not among the {len(names)} that have names")
    left, top, right, bottom = (_SIDE * min(max(side, 0), 1) for side in corners)
    name = finding_name(names.get(f"{kind:g}", f"class {kind:g}"))
    return Box(name, (left, top, right, bottom), (_SIDE, _SIDE))
