"""NIH ChestX-ray14, whole or in part, at any size and in any format.

Its traps:

- Every boxed image is in the official test list, so a detector gets a split of its own.
- Boxes cover only some of an image's findings. A finding without one is not a negative.
- Boxes are in the 1,024 px frame, and their table says ``Infiltrate`` for ``Infiltration``.
- Releases differ in the label table's name and headings, and the first has ages over 400.
- The labels were mined from reports, and many are wrong.
"""

import dataclasses
import re
from collections import defaultdict
from functools import lru_cache
from hashlib import sha256

from chest_datasets.catalog import Box, Case, Catalog
from chest_datasets.cells import number
from chest_datasets.errors import InputError, located
from chest_datasets.files import Tree, films, last_named, stem_of
from chest_datasets.names import NO_FINDING, findings_of, label_of, tidy
from chest_datasets.tables import has_columns, read_rows, read_table

CREDIT = "ChestX-ray14, NIH Clinical Center; Wang et al., CVPR 2017"
HOME = "https://nihcc.app.box.com/v/ChestXray-NIHCC"
LABEL_TABLE = r"data_entry_2017[^/]*\.csv"
BOXED = (
    *("Atelectasis", "Cardiomegaly", "Effusion", "Infiltration"),
    *("Mass", "Nodule", "Pneumonia", "Pneumothorax"),
)
FINDINGS = (
    *BOXED,
    *("Consolidation", "Edema", "Emphysema", "Fibrosis", "Hernia", "Pleural_Thickening"),
)
_NAMES = {tidy(name).replace("_", " "): name for name in (*FINDINGS, NO_FINDING)}
_NAMES["infiltrate"] = "Infiltration"
_IMAGE = re.compile(r"(\d{8})_\d{3}")
_LABEL_COLUMNS = {
    "imageindex": (),
    "findinglabels": (),
    "age": ("patientage",),
    "sex": ("patientsex", "patientgender"),
    "view": ("viewposition",),
}
_REQUIRED = ("imageindex", "findinglabels")
_BOX_COLUMNS = {"imageindex": (), "findinglabel": (), "x": ("bboxx",), "y": (), "w": (), "h": ()}
_MOST_UNBOXED = 5000


def patient_in_name(name: str) -> str:
    image = _IMAGE.fullmatch(stem_of(name))
    return str(int(image[1])) if image else ""


def _finding(text: str) -> str:
    name = _NAMES.get(tidy(text).replace("_", " "))
    if name is None:
        raise InputError(f"{text!r} is not one of ChestX-ray14's findings")
    return name


def recognise(tree: Tree) -> Catalog | None:
    table = last_named(tree, LABEL_TABLE)
    if table is None:
        return None
    names, left_out = films(tree)
    files = {stem_of(name): name for name in names}
    files = {stem: name for stem, name in files.items() if _IMAGE.fullmatch(stem)}
    if not files:
        raise InputError(f"{tree.path}: has NIH's table but no image; unpack images_001.tar.gz")
    where, splits = str(tree.path / table), _official_splits(tree)
    sheet = read_table(tree.read(table), where, has_columns(_LABEL_COLUMNS, _REQUIRED))
    columns = sheet.columns(_LABEL_COLUMNS)
    cases = []
    for line, image, *cells in zip(sheet.lines, *columns.values(), strict=True):
        if (stem := stem_of(image)) in files:
            if splits and stem not in splits:
                raise InputError(f"{where}, line {line}: {stem} is in neither official list")
            try:
                label, age, sex, view = _facts(*cells)
            except InputError as error:
                raise InputError(f"{where}, line {line}: {error}") from error
            patient, split = str(int(stem[:8])), splits.get(stem, "")
            cases.append(Case(files[stem], label, patient, split, age, sex, view))
    if not cases:
        raise InputError(f"{where}: lists none of the {len(files):,} images")
    catalog = Catalog(
        str(tree.path),
        "nih",
        f"NIH ChestX-ray14 ({len(cases):,} of its {len(sheet.lines):,} images)",
        tree,
        cases,
        CREDIT,
        findings=FINDINGS,
        left_out={"are not in the label table": len(files) - len({case.file for case in cases})}
        | left_out,
        notes=(f"Table: {table}.",),
        tables=tuple(name for name in tree.documents if "_2017" in name),
        also_rules_out=("Lung Opacity",),
    )
    return dataclasses.replace(catalog, with_boxes=lambda merged: _boxed(tree, catalog, merged))


def _official_splits(tree: Tree) -> dict[str, str]:
    lists = {
        "train": last_named(tree, r"train_val_list\.txt"),
        "test": last_named(tree, r"test_list\.txt"),
    }
    return {
        stem.decode(): split
        for split, name in lists.items()
        if name
        for stem in re.findall(rb"\d{8}_\d{3}", tree.read(name))
    }


@lru_cache(2**16)
def _facts(findings: str, age: str, sex: str, view: str) -> tuple[str, int | None, str, str]:
    return _label(findings), whole_years(age), tidy(sex), tidy(view)


@lru_cache(2**12)
def _label(findings: str) -> str:
    return label_of(map(_finding, findings_of(findings)))


def whole_years(age: str) -> int | None:
    """Some of NIH's ages are impossible."""
    years = re.fullmatch(r"(\d{1,3})(?:[.,]0+)?Y?", age.upper())
    return int(years[1]) if years and int(years[1]) < 110 else None


def _read_boxes(tree: Tree) -> dict[str, list[Box]]:
    boxes: dict[str, list[Box]] = defaultdict(list)
    if table := last_named(tree, r"bbox_list_2017[^/]*\.csv"):
        where = str(tree.path / table)
        for line, row in read_rows(tree.read(table), where, _BOX_COLUMNS, _BOX_COLUMNS):
            with located(f"{where}, line {line}"):
                x, y, w, h = (number(row[column], column) for column in "xywh")
                box = Box(_finding(row["findinglabel"]), (x, y, x + w, y + h), (1024, 1024))
                if box.label not in BOXED or not patient_in_name(row["imageindex"]):
                    raise InputError(f"NIH has no {box.label} box on {row['imageindex']!r}")
            boxes[stem_of(row["imageindex"])].append(box)
    return boxes


def _boxed(tree: Tree, catalog: Catalog, merged: bool) -> Catalog:
    """Alone, only the findings that have boxes. Among other sources, all of them."""
    boxes, wanted = _read_boxes(tree), FINDINGS if merged else BOXED
    boxed: list[Case] = []
    unboxed: list[Case] = []
    for case in catalog.cases:
        own = tuple(boxes[stem_of(case.file)])
        findings = {*findings_of(case.label), *(box.label for box in own)} & set(wanted)
        if findings or case.label == NO_FINDING:
            case = dataclasses.replace(case, label=label_of(findings), split="", boxes=own)
            (boxed if own else unboxed).append(case)
    unboxed.sort(key=lambda case: sha256(stem_of(case.file).encode()).digest())
    return dataclasses.replace(
        catalog,
        layout="nih_boxes",
        description=f"{catalog.description}, {len(boxed):,} of them with boxes",
        cases=boxed + unboxed[:_MOST_UNBOXED],
        findings=wanted,
        held_out=(0.1, 0.2),
        left_out=catalog.left_out
        | {
            "have only findings that NIH never boxed": len(catalog.cases) - len(boxed + unboxed),
            f"have no box, beyond the {_MOST_UNBOXED:,} used": len(unboxed[_MOST_UNBOXED:]),
        },
    )
