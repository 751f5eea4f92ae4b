"""The RSNA Pneumonia Detection Challenge, whole or in part, as DICOM or as resized copies.

Its traps:

- ``patientId`` names an image, not a person, so one person may be in two splits.
- ``Target`` 0 is not "normal": only the table of classes tells normal films from other diseases.
- Nobody recorded whether a film with an opacity has another abnormality too.
- Boxes are in the 1,024 px frame, and a film has one row for each.
- The challenge's test images have no published labels.
"""

import re
from collections import defaultdict
from functools import lru_cache

from chest_datasets.catalog import Box, Case, Catalog
from chest_datasets.cells import class_name, is_unknown, number
from chest_datasets.errors import InputError, UnreadableImage, located
from chest_datasets.files import Tree, films, last_named, stem_of
from chest_datasets.images import read_frames
from chest_datasets.layouts.nih import whole_years
from chest_datasets.names import NO_FINDING, bare, tidy
from chest_datasets.tables import read_rows

CREDIT = (
    "RSNA Pneumonia Detection Challenge, RSNA and STR (Shih et al. 2019), "
    "from images of the NIH Clinical Center"
)
OPACITY, OTHER = "Lung Opacity", "Other Abnormality"
LABEL_TABLE = r"stage_\d_train_labels[^/]*\.csv"
_OWN_TABLES = r"stage_\d_|headers\.csv"
_target = lru_cache(16)(class_name)
_SIDE = 1024
_CLASSES = {"normal": NO_FINDING, "lungopacity": OPACITY, "nolungopacitynotnormal": OTHER}
_BOX_COLUMNS = ("x", "y", "width", "height")

Corners = tuple[float, float, float, float]


def recognise(tree: Tree) -> Catalog | None:
    table = last_named(tree, LABEL_TABLE)
    if table is None:
        return None
    targets, corners = _targets(tree, table)
    classes, facts, tests = _classes(tree), _headers(tree), _test_list(tree)
    names, left_out = films(tree)
    files: dict[str, str] = {}
    for name in sorted(names, key=lambda name: not name.casefold().endswith(".dcm")):
        stem = stem_of(name).casefold()
        if stem not in targets:
            left_out["are not in the label table, like the challenge's own test images"] += 1
        elif files.setdefault(stem, name) != name:
            left_out["are second copies of an image"] += 1
    if not files:
        raise InputError(f"{tree.path / table}: none of its {len(targets):,} images is here")
    if strangers := tests - set(targets):
        raise InputError(f"{tree.path}: test_list.txt names {min(strangers)!r}, which has no label")
    frame = _frame(tree, files, corners)
    cases = []
    for stem, file in sorted(files.items()):
        label = classes.get(stem) if classes else OPACITY if targets[stem] else NO_FINDING
        if label is None or (label == OPACITY) != targets[stem]:
            raise InputError(f"{tree.path / table}: the table of classes disagrees about {stem}")
        age, sex, view = facts.get(stem, (None, "", ""))
        split = "test" if stem in tests else "train" if tests else ""
        boxes = tuple(Box(OPACITY, box, frame) for box in dict.fromkeys(corners.get(stem, ())))
        unknown = (OTHER,) if classes and label == OPACITY else ()
        cases.append(Case(file, label, "", split, age, sex, view, boxes=boxes, unknown=unknown))
    notes = [
        f"Table: {table}; boxes are in " + (f"the {_SIDE:,} px frame." if frame else "pixels."),
        "Its ids name images, not people, so patients cannot be fully separated.",
    ]
    if not classes:
        notes.append(
            "There is no stage_2_detailed_class_info.csv, so every film without an opacity "
            "counts as healthy, though many have another disease."
        )
    return Catalog(
        str(tree.path),
        "rsna",
        f"the RSNA pneumonia challenge ({len(cases):,} of its {len(targets):,} images)",
        tree,
        cases,
        CREDIT,
        findings=(OPACITY, OTHER) if classes else (OPACITY,),
        left_out=dict(left_out),
        notes=tuple(notes),
        tables=tuple(filter(re.compile(_OWN_TABLES).search, tree.documents)),
        healthy_is_normal=bool(classes),
    )


def _targets(tree: Tree, table: str) -> tuple[dict[str, bool], dict[str, list[Corners]]]:
    """Whether each film has an opacity, and its boxes."""
    columns = dict.fromkeys(("patientid", "target", *_BOX_COLUMNS), ())
    where = str(tree.path / table)
    targets: dict[str, bool] = {}
    corners = defaultdict(list)
    for line, row in read_rows(tree.read(table), where, columns, columns):
        with located(f"{where}, line {line}"):
            stem, target = row["patientid"].casefold(), _target(row["target"])
            if target not in ("0", "1"):
                raise InputError(f"the Target is {row['target']!r}; expected 0 or 1")
            if targets.setdefault(stem, target == "1") != (target == "1"):
                raise InputError(f"{stem} has the Targets 0 and 1")
            if target == "1" and not all(is_unknown(row[name]) for name in _BOX_COLUMNS):
                x, y, width, height = (number(row[name], name) for name in _BOX_COLUMNS)
                corners[stem].append((x, y, x + width, y + height))
    return targets, corners


def _classes(tree: Tree) -> dict[str, str]:
    classes: dict[str, str] = {}
    if table := last_named(tree, r"stage_\d_detailed_class_info[^/]*\.csv"):
        where, columns = str(tree.path / table), dict.fromkeys(("patientid", "class"), ())
        rows = read_rows(tree.read(table), where, columns, columns)
        known = {text: _CLASSES.get(bare(text)) for text in {row["class"] for _, row in rows}}
        for line, row in rows:
            label = known[row["class"]]
            if label is None or classes.setdefault(row["patientid"].casefold(), label) != label:
                raise InputError(f"{where}, line {line}: {row['class']!r} is not this film's class")
    return classes


def _headers(tree: Tree) -> dict[str, tuple[float | None, str, str]]:
    """Age, sex and view, for copies that lost their DICOM headers."""
    facts: dict[str, tuple[float | None, str, str]] = {}
    if table := last_named(tree, r"headers\.csv"):
        columns = {
            "patientid": (),
            "age": ("patientage",),
            "sex": ("patientsex",),
            "view": ("viewposition",),
        }
        for _, row in read_rows(tree.read(table), str(tree.path / table), columns, ["patientid"]):
            age = whole_years(row["age"])
            facts[row["patientid"].casefold()] = age, tidy(row["sex"]), tidy(row["view"])
    return facts


def _test_list(tree: Tree) -> set[str]:
    name = last_named(tree, r"test_list\.txt")
    lines = tree.read(name).decode("utf-8-sig", "replace").split() if name else []
    return {stem_of(line).casefold() for line in lines}


def _frame(
    tree: Tree, files: dict[str, str], corners: dict[str, list[Corners]]
) -> tuple[int, int] | None:
    """The published frame, unless the table was resized along with the images."""
    reach = max((max(box) for boxes in corners.values() for box in boxes), default=0)
    for file in files.values():
        try:
            side = max(next(read_frames(tree.read(file))).pixels.shape)
        except UnreadableImage:
            continue
        if reach > _SIDE + 1 or reach <= side + 1 < _SIDE:
            return None
        break
    return _SIDE, _SIDE
