"""Recognise what ``--data`` names."""

from pathlib import Path

from chest_datasets import download
from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Folder, open_tree
from chest_datasets.layouts import annotations, demo, folders, kermany, nih, table


def open_source(source: str | Path) -> Catalog:
    """A name (``kermany``, ``nih``, ``demo``), or a folder, zip archive, CSV or annotation file.

    >>> open_source("demo").labels
    ['bacterial', 'normal', 'viral']
    """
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
    for layout in (nih, table, annotations, kermany):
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
