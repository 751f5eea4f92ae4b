"""Divide NIH ChestX-ray14 images by age and patient, for the shipped model's scope check."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from chest_datasets.files import may_be_image, open_tree
from chest_datasets.tables import read_rows

ADULT_AGE = 18
_COLUMNS = {"image": ("imageindex",), "age": ("patientage",), "patient": ("patientid",)}


@dataclass(frozen=True)
class Film:
    name: str
    content: bytes
    patient: int
    age: int
    role: str
    """For an adult: fit, develop (choosing the recipe) or report. Otherwise child."""


def nih_films(source: Path) -> Iterator[Film]:
    tree = open_tree(source)
    table = next(name for name in tree.names if "Data_Entry_2017" in name)
    rows = [row for _, row in read_rows(tree.read(table), table, _COLUMNS, _COLUMNS)]
    by_stem = {PurePosixPath(row["image"]).stem: row for row in rows}
    ever_a_child = {row["patient"] for row in rows if int(row["age"]) < ADULT_AGE}
    for name in filter(may_be_image, tree.names):
        row = by_stem[PurePosixPath(name).stem]
        patient = int(row["patient"])
        role = ("fit", "fit", "fit", "develop", "report")[patient % 5]
        role = "child" if row["patient"] in ever_a_child else role
        yield Film(PurePosixPath(name).name, tree.read(name), patient, int(row["age"]), role)
