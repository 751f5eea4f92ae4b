"""What the layouts share whose labels are listed in a file, apart from the images."""

import dataclasses
import posixpath
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Tree, may_be_image
from chest_datasets.names import findings_of, label_of, sounds_healthy


def locator(tree: Tree) -> Callable[..., str]:
    """Finds the image that a file in some folder of ``tree`` means by a name or a path."""

    @cache
    def by_ending() -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in filter(may_be_image, tree.names):
            base = posixpath.basename(name)
            for key in {name, posixpath.splitext(name)[0], base, posixpath.splitext(base)[0]}:
                index[key.casefold()].append(name)
        return index

    def locate(written: str, folder: str) -> str:
        name = posixpath.normpath(posixpath.join(folder, written.replace("\\", "/")))
        if tree.exists(name):
            return name
        matches = by_ending().get(name.casefold()) or by_ending().get(written.casefold(), [])
        if len(matches) > 1:
            raise InputError(f"{written!r} could be {matches[0]} or {matches[1]}; give its path")
        if not matches:
            raise InputError(f"no such file: {written!r}")
        return matches[0]

    return locate


def findings_catalog(
    source: str, layout: str, description: str, tree: Tree, rows: list[Case]
) -> Catalog:
    """``rows`` may name a file several times, once for each finding or box."""
    by_file = defaultdict(list)
    for row in rows:
        by_file[row.file].append(row)
    cases = [_merged(source, same) for same in by_file.values()]
    names = {name for case in cases for name in findings_of(case.label)}
    findings = tuple(sorted(name for name in names if not sounds_healthy(name)))
    if not findings:
        raise InputError(f"{source}: has no box and no finding")
    return Catalog(source, layout, description, tree, cases, findings=findings)


def _merged(source: str, rows: list[Case]) -> Case:
    file = rows[0].file
    names = {name for row in rows for name in findings_of(row.label)}
    diseases = {name for name in names if not sounds_healthy(name)}
    if diseases and diseases != names:
        raise InputError(f"{source}: {file} is both healthy and {min(diseases)!r}")
    facts: dict[str, Any] = {}
    for fact in ("patient", "split"):
        values = sorted({getattr(row, fact) for row in rows} - {""})
        if len(values) > 1:
            raise InputError(f"{source}: {file} has more than one {fact}")
        facts[fact] = "".join(values)
    # Some tools give a healthy image a box around everything.
    boxes = dict.fromkeys(box for row in rows for box in row.boxes if diseases)
    return dataclasses.replace(rows[0], label=label_of(diseases), boxes=tuple(boxes), **facts)
