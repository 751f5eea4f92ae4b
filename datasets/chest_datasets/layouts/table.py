"""Tables that list each image's file and label, and perhaps its patient, split, boxes and more."""

import dataclasses
import posixpath
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from chest_datasets.boxes import size_of
from chest_datasets.catalog import Box, Case, Catalog
from chest_datasets.cells import class_name, is_unknown, number, plain_number
from chest_datasets.errors import InputError, UnreadableImage
from chest_datasets.files import Tree, is_our_picture
from chest_datasets.layouts import label_cells
from chest_datasets.layouts.columns import Roles, places_named, places_of, roles_of, unused
from chest_datasets.layouts.label_cells import Labels
from chest_datasets.layouts.listed import one_case_a_film
from chest_datasets.layouts.locator import Locator
from chest_datasets.layouts.rows import wanted_rows
from chest_datasets.names import (
    SPLIT_SPELLINGS,
    bare,
    sounds_healthy,
    split_named,
    tidy,
    years_of,
)
from chest_datasets.reading import BOX_ROLES, Reading
from chest_datasets.tables import NoHeader, Table, listed, read_table

Value = TypeVar("Value")

_TRUE = ("1", "true", "yes")
_FLAGGED_SPLITS = {
    "isvalid": ("train", "validation"),
    "isval": ("train", "validation"),
    "istest": ("train", "test"),
    "istrain": ("test", "train"),
}


class OurAnswers(NoHeader):
    """The table holds a model's answers, which are not the truth."""


@dataclass
class Sheet:
    """A table whose columns are understood."""

    name: str
    table: Table
    roles: Roles
    findings: list[int]
    left_out: Counter[str] = field(default_factory=Counter)


def load(tree: Tree, name: str, reading: Reading) -> Table:
    """The table in a file, if it has a column of images and is not one of our own outputs."""

    def has(*roles: str) -> Callable[[list[str]], bool]:
        return lambda cells: all(places_of(role, cells, reading.columns) for role in roles)

    def has_file(cells: list[str]) -> bool:
        return sum(map(bool, cells)) > 1 and has("file")(cells) and not cells[0].isdigit()

    where = str(tree.path / name)
    try:
        data = tree.read(name)
        tests = [has("file", "label"), has_file]
        table = read_table(data, where, *tests * (not reading.columns.get("file", "").isdigit()))
    except UnreadableImage as error:
        raise InputError(f"{where}: {error}") from error
    except NoHeader as error:
        raise NoHeader(f"{error}. Pass --column file=HEADING and --column label=HEADING") from None
    keys = set(map(bare, table.headings))
    if keys >= {"file", "status", "label", "score"} and keys & {"model", "truth"}:
        raise OurAnswers(f"{where}: holds a model's answers, which cannot be taken as the truth")
    return table


def understand(name: str, table: Table, reading: Reading) -> Sheet:
    roles = roles_of(table, reading.columns)
    if "file" not in roles:
        raise NoHeader(
            f"{table.where}: has no header row, so its columns are called {listed(table.headings)}"
            "; pass --column file=NUMBER and --column label=NUMBER"
        )
    if not table.rows:
        raise NoHeader(f"{table.where}: has a header but no rows")
    findings = label_cells.finding_places(table, roles, reading.columns.get("findings"))
    return Sheet(name, table, roles, findings)


def read(tree: Tree, sheets: list[Sheet], reading: Reading) -> Catalog:
    """Several tables are the splits of one source, and their names or folders say which."""
    source = sheets[0].table.where if len(sheets) == 1 else str(tree.path)
    splits = [split_of(sheet.name) for sheet in sheets] if len(sheets) > 1 else [""]
    if len(sheets) > 1 and (not all(splits) or len(set(splits)) < len(splits)):
        names = [sheet.name for sheet in sheets]
        raise InputError(
            f"{source}: has several label tables ({listed(names)}); pass one, as in "
            f"--data '{tree.path / names[0]}', or each with a --data of its own"
        )
    locator, left_out = Locator(tree), Counter[str]()
    cases: list[Case] = []
    readers: list[str] = []
    notes: list[str] = []
    for sheet in sheets:
        sheet.table, sheet.left_out = wanted_rows(sheet.table, reading.where)
    labelled = [_labels(sheet, reading) for sheet in sheets]
    findings = {name for labels in labelled for name in labels.findings}
    for sheet, labels, split in zip(sheets, labelled, splits, strict=True):
        own = cases_of(sheet, _lacking(labels, findings), split, locator, reading.allow_missing)
        who = sheet.table.column(sheet.roles.get("reader"))
        readers += [reader for reader, case in zip(who, own, strict=True) if case]
        cases += filter(None, own)
        notes += [*_account(sheet, labels), *labels.notes]
        left_out += sheet.left_out
    left_out.update(locator.settle(len({case.file for case in cases}), reading.allow_missing))
    if not cases:
        raise InputError(f"{source}: no row has both an image and a label")
    draft = Catalog(
        source,
        "boxes" if any(case.boxes for case in cases) else "table",
        "",
        tree,
        cases,
        left_out=dict(left_out),
        notes=tuple(notes),
        tables=tuple(sheet.name for sheet in sheets),
        headings=tuple(heading for sheet in sheets for heading in sheet.table.headings),
    )
    catalog = one_case_a_film(draft, reading.labels, readers)
    if catalog.findings:  # a column of zeros is still a finding that was looked for
        catalog = dataclasses.replace(
            catalog, findings=tuple(sorted({*catalog.findings, *findings}))
        )
    what = "boxes" if draft.layout == "boxes" else "findings" if catalog.findings else "labels"
    return dataclasses.replace(catalog, description=f"a table of files and {what}")


def split_of(name: str) -> str:
    parts = posixpath.splitext(name)[0].split("/")
    own = {SPLIT_SPELLINGS.get(word) for word in tidy(parts[-1]).replace("-", "_").split("_")}
    found = [*map(split_named, reversed(parts)), *(own - {None} if len(own) == 2 else ())]
    return next(filter(None, found), "")


def _labels(sheet: Sheet, reading: Reading) -> Labels:
    if sheet.findings:
        return label_cells.from_columns(sheet.table, sheet.findings)
    return label_cells.from_names(sheet.table, sheet.roles["label"], reading.labels)


def _lacking(labels: Labels, findings: set[str]) -> Labels:
    """A finding that only another table has a column for is unknown on this one's sick films."""
    if not (lacking := findings - set(labels.findings)):
        return labels
    unknown = [
        own if sounds_healthy(name) else tuple(sorted({*own, *lacking} - {*name.split("|")}))
        for name, own in zip(labels.names, labels.unknown, strict=True)
    ]
    return dataclasses.replace(labels, unknown=unknown)


def _account(sheet: Sheet, labels: Labels) -> list[str]:
    headings = sheet.table.headings
    roles = [f"{role} is {headings[place]!r}" for role, place in sheet.roles.items()]
    if labels.places:
        roles.append(f"findings are {listed([headings[place] for place in labels.places])}")
    others = [headings[i] for i in unused(sheet.table, sheet.roles) if i not in labels.places]
    return [
        f"Table {sheet.name}: {', '.join(roles)}.",
        *[f"Columns not used: {listed(others)}."] * bool(others),
    ]


def cases_of(
    sheet: Sheet, labels: Labels, split: str, locator: Locator, allow_missing: bool
) -> list[Case | None]:
    """A case for each row, or None for one that is left out."""
    table, roles = sheet.table, sheet.roles

    def parsed(role: str, parse: Callable[[str], Value]) -> list[Value]:
        """Each distinct cell is parsed once."""
        cells, values = table.column(roles.get(role)), {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = parse("" if is_unknown(cell) else tidy(cell))
            except InputError as error:
                raise InputError(
                    f"{table.where}, line {table.lines[cells.index(cell)]}: the {role} is "
                    f"{cell!r}; {error}. To do without this column, pass --column {role}="
                ) from error
        return [values[cell] for cell in cells]

    heading = bare(table.headings[roles["split"]]) if "split" in roles else ""
    facts = zip(
        parsed("patient", plain_number),
        parsed("split", lambda text: _split(text, heading) or split),
        parsed("age", _age),
        parsed("sex", str),
        parsed("view", str),
        parsed("site", str),
        strict=True,
    )
    folder = posixpath.dirname(sheet.name)
    subfolders = table.column(next(iter(places_named("folder", table.headings)), None))
    corners = {role: table.column(roles.get(role)) for role in BOX_ROLES if "xmin" in roles}
    rows = zip(table.column(roles["file"]), labels.names, labels.unknown, facts, strict=True)
    cases: list[Case | None] = [None] * len(table.rows)
    for i, (written, label, unknown, fact) in enumerate(rows):
        try:
            if not label or is_unknown(written):
                _skip_or_stop(sheet, i, "label" if written and not label else "file", allow_missing)
            elif is_our_picture(written):
                sheet.left_out["are heat maps or overlays"] += 1
            elif file := (
                subfolders[i] and locator.find(f"{subfolders[i]}/{written}", folder)
            ) or locator.find(written, folder):
                boxes = _boxes({r: c[i] for r, c in corners.items()}, label) if corners else ()
                patient, part, age, sex, view, site = fact
                cases[i] = Case(file, label, patient, part, age, sex, view, site, boxes, unknown)
            else:
                locator.miss(written, f"{table.where}, line {table.lines[i]}")
        except InputError as error:
            raise InputError(f"{table.where}, line {table.lines[i]}: {error}") from error
    return cases


def _skip_or_stop(sheet: Sheet, row: int, role: str, allow_missing: bool) -> None:
    if not allow_missing:
        cell = sheet.table.rows[row][sheet.roles[role]].strip() or "n/a"
        healthy = f", or --label '{cell}=normal' if they are healthy" * (role == "label")
        raise InputError(f"the {role} is missing; pass --allow-missing to skip such rows{healthy}")
    sheet.left_out[f"have no {role}"] += 1


def _split(text: str, heading: str) -> str:
    if heading in _FLAGGED_SPLITS and class_name(text) in (*_TRUE, "0", "false", "no"):
        return _FLAGGED_SPLITS[heading][class_name(text) in _TRUE]
    if text and text not in SPLIT_SPELLINGS:
        raise InputError("expected train, validation or test")
    return SPLIT_SPELLINGS.get(text, "")


def _age(text: str) -> float | None:
    years = years_of(text)
    if text and years is None:
        raise InputError("expected a number of years")
    return years


def _boxes(row: dict[str, str], label: str) -> tuple[Box, ...]:
    """With ``xmax``, ``width`` is the image's; without, it is the box's."""
    by_corners = bool(row["xmax"] or row["ymax"])
    columns = ("xmin", "ymin", *(("xmax", "ymax") if by_corners else ("width", "height")))
    if all(is_unknown(row[column]) for column in columns[: 4 if by_corners else 2]):
        return ()
    left, top, right, bottom = (number(row[column], column) for column in columns)
    if left == top == right == bottom <= 0:  # how some programs write "no box"
        return ()
    if label_cells.is_list(label):
        raise InputError(f"one box has the findings {label!r}; give each its own row")
    if not by_corners:
        return (Box(label, (left, top, left + right, top + bottom)),)
    return (Box(label, (left, top, right, bottom), size_of(row["width"], row["height"])),)
