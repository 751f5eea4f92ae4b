"""A catalog from annotated images, whichever tool drew their boxes."""

import dataclasses
import posixpath
from collections import defaultdict
from collections.abc import Iterable

from chest_datasets.catalog import Box, Case, Catalog
from chest_datasets.cells import class_name
from chest_datasets.errors import InputError
from chest_datasets.files import Tree, films
from chest_datasets.layouts import nih
from chest_datasets.layouts.folders import IMAGE_FOLDERS
from chest_datasets.layouts.listed import one_case_a_film
from chest_datasets.layouts.locator import Locator
from chest_datasets.names import (
    NO_FINDING,
    SPLIT_SPELLINGS,
    findings_of,
    label_of,
    sounds_diseased,
    sounds_healthy,
    tidy,
)
from chest_datasets.reading import Reading


def catalog_of(
    tree: Tree,
    source: str,
    rows: list[Case],
    annotations: list[str],
    locator: Locator,
    reading: Reading,
    note: str,
) -> Catalog:
    """The annotated images, and those that their folder calls healthy."""
    missing = locator.settle(len({row.file for row in rows}), reading.allow_missing)
    names, left_out = films(tree)
    # An image that nobody annotated may be diseased, unless its folder says otherwise.
    others = sorted(set(names) - {row.file for row in rows})
    healthy = [name for name in others if any(map(sounds_healthy, name.split("/")[:-1]))]
    rows = _sick_by_folder(rows + [boxed_case(name, []) for name in healthy])
    reason = "have no annotation and are in no folder named as healthy"
    draft = Catalog(
        source,
        "boxes",
        "images with box annotations",
        tree,
        rows,
        left_out={reason: len(others) - len(healthy), **missing, **left_out},
        notes=(note,),
        tables=tuple(annotations),
    )
    if all(row.label == NO_FINDING for row in rows):
        raise InputError(f"{source}: has no box and no finding")
    return one_case_a_film(draft, reading.labels)


def _sick_by_folder(rows: list[Case]) -> list[Case]:
    """A film with no box is not healthy if it lies in a disease's folder, or beside ``normal``."""
    in_folder: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        folder = posixpath.dirname(row.file)
        while folder:
            in_folder[folder].update(findings_of(row.label))
            folder = posixpath.dirname(folder)
    findings = {name for row in rows for name in findings_of(row.label) if not sounds_healthy(name)}
    with_classes = {
        posixpath.dirname(f) for f in in_folder if sounds_healthy(posixpath.basename(f))
    }
    everything = posixpath.commonpath(
        [posixpath.dirname(row.file).lstrip("/") for row in rows] or [""]
    )
    marked = {row.file for row in rows if row.label != NO_FINDING}

    def disease_of(file: str) -> str:
        folder = posixpath.dirname(file).lstrip("/")
        if any(map(sounds_healthy, folder.split("/"))):
            return ""
        while folder != everything:
            parent, name = posixpath.dirname(folder), class_name(posixpath.basename(folder))
            is_class = parent in with_classes and name not in (*IMAGE_FOLDERS, *SPLIT_SPELLINGS)
            if name in findings or is_class or sounds_diseased(name):
                drawn = in_folder[folder] & findings
                return (
                    drawn.pop() if len(drawn) == 1 and name not in findings else finding_name(name)
                )
            folder = parent
        return ""

    sick = {
        row.file: name for row in rows if row.file not in marked and (name := disease_of(row.file))
    }
    vague = set(sick.values()) - findings

    def settled(row: Case) -> Case:
        if name := sick.get(row.file):
            return dataclasses.replace(
                row, label=name, unknown=tuple(sorted((findings | vague) - {name}))
            )
        is_ill = vague and not sounds_healthy(row.label)
        return dataclasses.replace(row, unknown=tuple(sorted(vague))) if is_ill else row

    return list(map(settled, rows))


def boxed_case(
    file: str, boxes: list[Box], unboxed: Iterable[str] = (), patient: str = "", split: str = ""
) -> Case:
    """The split is a folder of the image, or else what the annotations say."""
    folders = (SPLIT_SPELLINGS.get(tidy(folder)) for folder in file.split("/")[:-1])
    label = label_of([*(box.label for box in boxes), *unboxed])
    split = next(filter(None, folders), split)
    return Case(file, label, patient or nih.patient_in_name(file), split, boxes=tuple(boxes))


def finding_name(text: object) -> str:
    name = class_name("" if text is None else str(text))
    if not name or "|" in name:
        raise InputError(f"a box is called {name!r}; expected the name of one finding")
    return name
