"""Recognise what ``--data`` names."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from chest_datasets import download
from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Folder, open_tree
from chest_datasets.labels import settle
from chest_datasets.layouts import annotations, demo, folders, kermany, nih, rsna, table
from chest_datasets.merging import merge
from chest_datasets.reading import Reading

Source = str | Path


def open_source(source: Source | Sequence[Source], reading: Reading = Reading()) -> Catalog:  # noqa: B008
    """List the images and labels of one source, or of several as one.

    Args:
        source: A name (``kermany``, ``nih``, ``demo``), or a folder, zip archive, table or
            annotation file; or a sequence of these.
        reading: The columns, rows and labels to use, where the source does not make them clear.

    >>> open_source("demo").labels
    ['bacterial', 'normal', 'viral']
    >>> open_source("demo", Reading(labels={"viral": "bacterial"})).labels
    ['bacterial', 'normal']
    """
    sources = [source] if isinstance(source, str | Path) else list(source)
    parts = [_as_asked(_recognise(one, reading), reading) for one in sources]
    return parts[0] if len(parts) == 1 else merge(parts)


def _as_asked(catalog: Catalog, reading: Reading) -> Catalog:
    boxed = catalog.with_boxes
    return dataclasses.replace(
        settle(catalog, reading.labels),
        with_boxes=(lambda merged: _as_asked(boxed(merged), reading)) if boxed else None,
    )


def _recognise(source: Source, reading: Reading) -> Catalog:
    if source == "demo":
        return demo.read()
    path = _path_of(source)
    suffix = path.suffix.casefold() if path.is_file() else None
    if suffix in (*table.SUFFIXES, ".txt"):
        return table.read(Folder(path.parent), path.name)
    if suffix in annotations.SUFFIXES:
        return annotations.read(Folder(path.parent), [path.name], str(path))
    if suffix not in (None, ".zip"):
        raise InputError(f"{path}: expected a folder, a .zip archive, a .csv table or COCO .json")
    tree = open_tree(path)
    for layout in (nih, rsna, table, annotations, kermany):
        if catalog := layout.recognise(tree):
            return catalog
    return folders.read(tree)


def _path_of(source: str | Path) -> Path:
    if source == "kermany":
        return download.fetch(download.KERMANY)
    path = Path(source).expanduser()
    if source == "nih" and not path.exists():
        path = download.cache_folder() / "nih"
        if not path.exists():
            raise InputError(
                f"ChestX-ray14 is 45 GB, so it is not fetched for you. Get its tables, lists and "
                f"any of its archives from {nih.HOME}; unpack them in {path}, or pass a path"
            )
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; expected a path, kermany, nih or demo")
    return path
