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
from hashlib import sha256

from chest_datasets.catalog import Box, Case, Catalog
from chest_datasets.errors import InputError, located
from chest_datasets.files import Tree, films, last_named, stem_of
from chest_datasets.names import NO_FINDING, findings_of, label_of, tidy
from chest_datasets.tables import number, read_rows

CREDIT = "ChestX-ray14, NIH Clinical Center; Wang et al., CVPR 2017"
HOME = "https://nihcc.app.box.com/v/ChestXray-NIHCC"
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
    table = last_named(tree, r"data_entry_2017[^/]*\.csv")
    if table is None:
        return None
    names, left_out = films(tree)
    files = {stem_of(name): name for name in names}
    files = {stem: name for stem, name in files.items() if _IMAGE.fullmatch(stem)}
    if not files:
        raise InputError(f"{tree.path}: has NIH's table but no image; unpack images_001.tar.gz")
    where, splits = str(tree.path / table), _official_splits(tree)
    rows = read_rows(tree.read(table), where, _LABEL_COLUMNS, ("imageindex", "findinglabels"))
    cases = []
    for line, row in rows:
        if (stem := stem_of(row["imageindex"])) in files:
            with located(f"{where}, line {line}"):
                if splits and stem not in splits:
                    raise InputError(f"{stem} is in neither official list")
                cases.append(_case(files[stem], row, splits.get(stem, "")))
    if not cases:
        raise InputError(f"{where}: lists none of the {len(files):,} images")
    catalog = Catalog(
        str(tree.path),
        "nih",
        f"NIH ChestX-ray14 ({len(cases):,} of its {len(rows):,} images)",
        tree,
        cases,
        CREDIT,
        findings=FINDINGS,
        left_out={"are not in the label table": len(files) - len({case.file for case in cases})}
        | left_out,
        notes=(f"Table: {table}.",),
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


def _case(file: str, row: dict[str, str], split: str) -> Case:
    years = re.fullmatch(r"(\d+)(?:[.,]0+)?Y?", row["age"].upper())
    return Case(
        file,
        label_of(map(_finding, findings_of(row["findinglabels"]))),
        patient_in_name(file),
        split,
        age=int(years[1]) if years and int(years[1]) < 110 else None,
        sex=tidy(row["sex"]),
        view=tidy(row["view"]),
    )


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
