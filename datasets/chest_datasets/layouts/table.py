"""A CSV that lists each image's file and label, and perhaps its patient, split, boxes and more."""

import posixpath
import re
from collections.abc import Callable

from chest_datasets.boxes import size_of
from chest_datasets.catalog import Box, Case, Catalog
from chest_datasets.errors import InputError, located
from chest_datasets.files import Tree
from chest_datasets.layouts.listed import findings_catalog, locator
from chest_datasets.names import SPLIT_SPELLINGS, findings_of, label_of, tidy
from chest_datasets.tables import NoHeader, class_name, is_unknown, number, plain_number, read_rows

SUFFIXES = (".csv", ".tsv")
_SPELLINGS = {
    "file": ("filename", "filepath", "path", "image", "imagepath", "imagefile", "imagename"),
    "label": ("class", "diagnosis", "finding", "findings", "labels", "category", "classname"),
    "patient": ("patientid", "subject", "subjectid", "patientnumber", "pid", "mrn"),
    "split": ("set", "subset", "partition"),
    "age": ("patientage", "ageyears"),
    "sex": ("gender", "patientsex", "patientgender"),
    "view": ("viewposition", "projection"),
    "site": ("hospital", "institution", "centre", "center"),
    "xmin": ("x", "x0", "left"),
    "ymin": ("y", "y0", "top"),
    "xmax": ("right",),
    "ymax": ("bottom",),
    "width": ("w",),
    "height": ("h",),
}


def recognise(tree: Tree) -> Catalog | None:
    """The label table at the top of a folder or archive, if it has one."""
    top = posixpath.commonpath(tree.names) if len(tree.names) > 1 else ""
    catalogs = {}
    for name in tree.names:
        if name.casefold().endswith(SUFFIXES) and posixpath.dirname(name) == top:
            try:
                catalogs[name] = read(tree, name)
            except NoHeader:
                continue
    if len(catalogs) > 1:
        raise InputError(f"{tree.path}: has several label tables ({', '.join(catalogs)}); pass one")
    return next(iter(catalogs.values()), None)


def read(tree: Tree, name: str) -> Catalog:
    where = str(tree.path / name)
    locate, cases = locator(tree), []
    rows = read_rows(tree.read(name), where, _SPELLINGS, ("file", "label"))
    # Alone, a column such as "left" or "y" is about something else.
    has_boxes = all(any(row[corner] for _, row in rows) for corner in ("xmin", "ymin"))
    for line, row in rows:
        with located(f"{where}, line {line}"):
            cases.append(_case(row, lambda file: locate(file, posixpath.dirname(name)), has_boxes))
    if not cases:
        raise InputError(f"{where}: has a header but no rows")
    if any(case.boxes for case in cases):
        return findings_catalog(where, "boxes", "a table of files and boxes", tree, cases)
    if any(len(findings_of(case.label)) > 1 for case in cases):
        return findings_catalog(where, "table", "a table of files and findings", tree, cases)
    return Catalog(where, "table", "a table of files and labels", tree, cases)


def _case(row: dict[str, str], locate: Callable[[str], str], has_boxes: bool) -> Case:
    known = {column: "" if is_unknown(cell) else tidy(cell) for column, cell in row.items()}
    for column in ("file", "label"):
        if not known[column]:
            raise InputError(f"the {column} is missing")
    if known["split"] and known["split"] not in SPLIT_SPELLINGS:
        raise InputError(f"the split is {row['split']!r}; expected train, validation or test")
    age = re.fullmatch(r"(\d*[.,]?\d+(?:e[+-]?\d{1,2})?) ?(?:y|yrs?|years?)?", known["age"])
    if known["age"] and not age:
        raise InputError(f"the age is {row['age']!r}; expected a number of years")
    names = list(filter(None, map(class_name, findings_of(known["label"]))))
    if not names:
        raise InputError(f"the label is {row['label']!r}; expected a name")
    label = label_of(names)
    return Case(
        file=locate(row["file"]),
        label=label,
        patient=plain_number(known["patient"]),
        split=SPLIT_SPELLINGS.get(known["split"], ""),
        age=float(age[1].replace(",", ".")) if age else None,
        sex=known["sex"],
        view=known["view"],
        site=known["site"],
        boxes=_boxes(row, label) if has_boxes else (),
    )


def _boxes(row: dict[str, str], label: str) -> tuple[Box, ...]:
    """With ``xmax``, ``width`` is the image's; without, it is the box's."""
    by_corners = bool(row["xmax"] or row["ymax"])
    columns = ("xmin", "ymin", *(("xmax", "ymax") if by_corners else ("width", "height")))
    if all(is_unknown(row[column]) for column in columns[: 4 if by_corners else 2]):
        return ()
    if len(findings_of(label)) > 1:
        raise InputError(f"one box has the findings {label!r}; give each its own row")
    left, top, right, bottom = (number(row[column], column) for column in columns)
    if not by_corners:
        return (Box(label, (left, top, left + right, top + bottom)),)
    return (Box(label, (left, top, right, bottom), size_of(row["width"], row["height"])),)
