"""A CSV that lists each image's file and label, and perhaps its patient, split and more."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from chest_datasets.catalog import SPLIT_SPELLINGS, Case, Catalog, tidy
from chest_datasets.errors import InputError
from chest_datasets.files import Tree, may_be_image
from chest_datasets.tables import NoHeader, read_rows

SUFFIXES = (".csv", ".tsv")
_SPELLINGS = {
    "file": ("filename", "filepath", "path", "image", "imagepath", "imagefile", "imagename"),
    "label": ("class", "diagnosis", "finding", "labels", "category"),
    "patient": ("patientid", "subject", "subjectid", "patientnumber", "pid", "mrn"),
    "split": ("set", "subset", "partition"),
    "age": ("patientage", "ageyears"),
    "sex": ("gender", "patientsex", "patientgender"),
    "view": ("viewposition", "projection"),
    "site": ("hospital", "institution", "centre", "center"),
}
_UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "null", "unknown", "-", "?"}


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
    locate = _locator(tree, posixpath.dirname(name))
    cases = []
    for number, row in read_rows(tree.read(name), where, _SPELLINGS, ("file", "label")):
        try:
            cases.append(_case(row, locate))
        except InputError as error:
            raise InputError(f"{where}, line {number}: {error}") from error
    if not cases:
        raise InputError(f"{where}: has a header but no rows")
    return Catalog(where, "table", "a table of files and labels", tree, cases)


def _locator(tree: Tree, folder: str) -> Callable[[str], str]:
    @cache
    def by_ending() -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in filter(may_be_image, tree.names):
            base = posixpath.basename(name)
            for key in {name, base, posixpath.splitext(base)[0]}:
                index[key.casefold()].append(name)
        return index

    def locate(written: str) -> str:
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


def _case(row: dict[str, str], locate: Callable[[str], str]) -> Case:
    known = {column: "" if tidy(cell) in _UNKNOWN else tidy(cell) for column, cell in row.items()}
    for column in ("file", "label"):
        if not known[column]:
            raise InputError(f"the {column} is missing")
    if known["split"] and known["split"] not in SPLIT_SPELLINGS:
        raise InputError(f"the split is {row['split']!r}; expected train, validation or test")
    age = re.fullmatch(r"(\d*[.,]?\d+(?:e[+-]?\d{1,2})?) ?(?:y|yrs?|years?)?", known["age"])
    if known["age"] and not age:
        raise InputError(f"the age is {row['age']!r}; expected a number of years")
    return Case(
        file=locate(row["file"]),
        label=_plain_number(known["label"]),
        patient=_plain_number(known["patient"]),
        split=SPLIT_SPELLINGS.get(known["split"], ""),
        age=float(age[1].replace(",", ".")) if age else None,
        sex=known["sex"],
        view=known["view"],
        site=known["site"],
    )


def _plain_number(cell: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0, and 1007 into 1,007: still one patient or class."""
    if re.fullmatch(r"[1-9]\d{0,2}([ ,.]\d{3})+", cell):
        return re.sub(r"\D", "", cell)
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", cell)
    return number[1] if number else cell
