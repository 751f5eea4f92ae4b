"""Recognise what ``--data`` names."""

from pathlib import Path

from chest_datasets import download
from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Folder, open_tree
from chest_datasets.layouts import demo, folders, kermany, table


def open_source(source: str | Path) -> Catalog:
    """A name (``kermany``, ``demo``), or the path of a folder, a zip archive or a CSV.

    >>> open_source("demo").labels
    ['bacterial', 'normal', 'viral']
    """
    if source == "demo":
        return demo.read()
    path = download.fetch(download.KERMANY) if source == "kermany" else Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; expected a path, kermany or demo")
    if path.is_file() and path.suffix.casefold() in (*table.SUFFIXES, ".txt"):
        return table.read(Folder(path.parent), path.name)
    if path.is_file() and path.suffix.casefold() != ".zip":
        raise InputError(f"{path}: expected a folder, a .zip archive or a .csv table")
    tree = open_tree(path)
    return table.recognise(tree) or kermany.recognise(tree) or folders.read(tree)
