"""Recognise what ``--data`` names."""

import contextlib
import gc
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from chest_datasets import download, tables
from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Archive, Folder, Tree, open_tree
from chest_datasets.layouts import annotations, demo, nih, rsna, search, table
from chest_datasets.merging import merge
from chest_datasets.options import as_asked, check_heeded, check_roles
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
    if not sources:
        raise InputError("no source was given")
    if len({Path(one).expanduser().resolve() for one in sources}) < len(sources):
        raise InputError(f"one source is given twice: {', '.join(map(str, sources))}")
    check_roles(reading)
    with _without_collecting():
        found = [_recognise(one, reading) for one in sources]
        check_heeded(found, reading)
        parts = [as_asked(catalog, reading) for catalog in found]
        return parts[0] if len(parts) == 1 else merge(parts)


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Looking for cycles among a large table's rows would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _recognise(source: Source, reading: Reading) -> Catalog:
    if source == "demo":
        return demo.read()
    path = Path(source).expanduser()
    for outer in path.parents:
        if outer.suffix.casefold() == ".zip" and outer.is_file():
            return _read_file(Archive(outer), path.relative_to(outer).as_posix(), reading)
    path = _path_of(source)
    if path.is_dir() or (path.is_file() and path.suffix.casefold() == ".zip"):
        return search.read(open_tree(path), reading)
    return _read_file(Folder(path.parent), path.name, reading)


def _read_file(tree: Tree, name: str, reading: Reading) -> Catalog:
    """A table or an annotation file, with the images around it."""
    where, lower = tree.path / name, name.casefold()
    if not tree.exists(name):
        raise InputError(f"{where}: no such file")
    is_public = re.fullmatch(f"(.*/)?({nih.LABEL_TABLE}|{rsna.LABEL_TABLE})", lower)
    if (is_public and not reading.columns) or lower.endswith((".yaml", ".yml")):
        return search.read(tree, reading)
    if lower.endswith((*tables.SUFFIXES, ".txt")):
        sheet = table.understand(name, table.load(tree, name, reading), reading)
        return table.read(tree, [sheet], reading)
    if lower.endswith(annotations.SUFFIXES):
        return annotations.read(tree, [name], str(where), reading)
    raise InputError(
        f"{where}: expected a folder, a .zip archive, a .csv or .xlsx table, COCO .json, "
        "CVAT .xml or YOLO's data.yaml"
    )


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
