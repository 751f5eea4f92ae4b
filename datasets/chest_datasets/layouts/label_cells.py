"""A table's labels: one column of names, or one column for each finding."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from chest_datasets.cells import class_name, is_unknown
from chest_datasets.errors import InputError
from chest_datasets.labels import key_of
from chest_datasets.layouts.columns import Roles, places_named, unused
from chest_datasets.names import (
    bare,
    findings_of,
    finds_nothing,
    label_of,
    sounds_diseased,
    sounds_healthy,
    sounds_uncertain,
)
from chest_datasets.tables import NoHeader, Table, listed

UNCERTAIN = "uncertain"
_PRESENT, _ABSENT, _BLANK = "present", "absent", "blank"
_MARKS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x", "present", "positive"), _PRESENT),
    **dict.fromkeys(("0", "false", "no", "n", "absent", "negative"), _ABSENT),
    **dict.fromkeys(("-1", "u", "uncertain", "unknown", "?"), UNCERTAIN),
}
_NOT_DISEASES = ("supportdevices", "unlabeled", "unlabelled")
_DECIMAL_COMMA = re.compile(r"\d,0+")
_DAMAGED_NUMBER = re.compile(r"#.*|-?inf|(?!-?\d+$)[-+().%\d ]+")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


@dataclass(frozen=True)
class Labels:
    """For each row, its label and its unknown findings. A missing label is empty."""

    names: list[str]
    unknown: list[tuple[str, ...]]
    findings: tuple[str, ...] = ()
    places: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()


def from_names(table: Table, place: int, renames: Mapping[str, str]) -> Labels:
    """``mass|nodule`` and ``['mass', 'nodule']`` are lists; ``mass, nodule`` often is."""
    renamed = set(map(key_of, renames))
    cells = table.column(place)
    distinct = set(cells)
    alone = set(map(class_name, distinct))
    open_cells = {cell for cell in distinct if key_of(cell) not in renamed}
    has_commas = _are_lists([_parts(cell, "[,;]") for cell in open_cells], alone)

    def label(cell: str) -> str:
        if cell not in open_cells or sounds_uncertain(cell):
            return class_name(cell) or "n/a"
        if is_unknown(cell):
            return ""
        if cell[0] + cell[-1] in ("[]", "{}") or cell.startswith(("('", "()")):
            quoted = ["".join(found) for found in _QUOTED.findall(cell)]
            names = _parts("|".join(quoted), r"\|") or _parts(cell[1:-1], "[,;|]")
            return label_of(names or ["no finding"])
        names = _parts(cell, "[,;|]" if has_commas else r"\|")
        names = [part for name in names for part in _conjoined(name, alone)]
        return label_of(names) if names else ""

    labels = {cell: label(cell) for cell in distinct}
    if "0" in labels.values():
        for cell in sorted(open_cells):
            if _DAMAGED_NUMBER.fullmatch(labels[cell]):
                raise InputError(
                    f"{table.where}, line {table.lines[cells.index(cell)]}: the label is {cell!r}; "
                    f"expected a class's number, or --label '{cell}=NEW' to say what it means"
                )
    return Labels([labels[cell] for cell in cells], [()] * len(cells))


def _parts(cell: str, separator: str) -> list[str]:
    parts = [cell] if _DECIMAL_COMMA.fullmatch(cell) else re.split(separator, cell)
    return list(filter(None, map(class_name, parts)))


def _are_lists(cells: list[list[str]], alone: Collection[str]) -> bool:
    """Unlike ``pneumonia, viral``, lists hold names that stand alone too, or change their order."""
    lists = {tuple(parts) for parts in cells if len(parts) > 1}
    return len(set(map(frozenset, lists))) < len(lists) or any(
        any(part in alone for part in parts) or all(map(sounds_diseased, parts)) for parts in lists
    )


def _conjoined(name: str, alone: Collection[str]) -> list[str]:
    parts = _parts(name, r"[+&]| and ")
    if len(parts) > 1 and all(part in alone or sounds_diseased(part) for part in parts):
        return parts
    words = _parts(name, " ")
    return words if len(words) > 1 and all(word in alone for word in words) else [name]


def _mark(cell: str) -> str | None:
    return _MARKS.get(class_name(cell)) or (_BLANK if is_unknown(cell) else None)


def finding_places(table: Table, roles: Roles, chosen: str | None) -> list[int]:
    """The columns of ones and zeros, if it is clear that they are findings."""
    if chosen:
        names = [chosen] if places_named(chosen, table.headings) else chosen.split(",")
        if all(named := [places_named(name, table.headings) for name in names]):
            return [places[0] for places in named]
    if "label" in roles:
        return []
    places = []
    for place in unused(table, roles):
        heading, cells = table.headings[place], {row[place] for row in table.rows}
        is_marks = all(map(_mark, cells)) or (
            sounds_diseased(heading) and any(map(_mark, cells - {""}))
        )
        if is_marks and not all(map(is_unknown, cells)) and bare(heading) not in _NOT_DISEASES:
            places.append(place)
    names = [table.headings[place] for place in places]
    has_healthy = len(names) > 1 and any(map(finds_nothing, names))
    if names and (has_healthy or all(map(sounds_diseased, names))):
        return places
    diseases = ",".join(list(filter(sounds_diseased, names)) or names) or "HEADING,HEADING"
    raise NoHeader(
        f"{table.where}: no column is clearly the label; it has {listed(table.headings)}. Pass "
        f"--column label=HEADING, or --column 'findings={diseases}' for columns of 1 and 0"
    )


def from_columns(table: Table, places: list[int]) -> Labels:
    """1 is present, 0 absent and -1 uncertain. Where zeros are written out, a blank is unknown."""
    names = [class_name(table.headings[place]).replace("|", " ") for place in places]
    rows = list(zip(*map(table.column, places), strict=True))
    marks = {cell: _mark(cell) for row in set(rows) for cell in row}
    has_zeros = _ABSENT in marks.values()
    doubtful = (UNCERTAIN, _BLANK) if has_zeros else (UNCERTAIN,)
    healthy = [name for name in names if finds_nothing(name)]
    findings = tuple(name for name in names if name not in healthy)
    read: dict[tuple[str, ...], tuple[str, tuple[str, ...]]] = {}
    for line, row in zip(table.lines, rows, strict=True):
        if row in read:
            continue
        said = {name: marks[cell] for name, cell in zip(names, row, strict=True)}
        present = [name for name in findings if said[name] == _PRESENT]
        unknown = tuple(sorted(name for name in findings if said[name] in doubtful))
        is_healthy = any(said[name] == _PRESENT for name in healthy)
        for name, cell in zip(names, row, strict=True):
            if marks[cell] is None:
                raise InputError(
                    f"{table.where}, line {line}: {name!r} is {cell!r}; expected 1, 0 or -1"
                )
        if is_healthy and present:
            raise InputError(
                f"{table.where}, line {line}: is both {healthy[0]!r} and {present[0]!r}; if that "
                "is no disease, name those that are with --column findings=HEADING,HEADING"
            )
        # Beside a healthy column, a row with no mark is unread, or has some other disease.
        is_clear = not unknown and (not healthy or (has_zeros and said[healthy[0]] == _BLANK))
        if present:
            read[row] = label_of(present), unknown
        else:
            read[row] = [*healthy, "no finding"][0] if is_healthy or is_clear else UNCERTAIN, ()
    note = f"In those columns a blank cell means {'unknown' if has_zeros else 'absent'}."
    return Labels(
        [read[row][0] for row in rows],
        [read[row][1] for row in rows],
        findings,
        tuple(places),
        (note,) * (_BLANK in marks.values()),
    )


def is_list(label: str) -> bool:
    return len(findings_of(label)) > 1


def looks_like_labels(table: Table) -> bool:
    """Whether any column calls an image healthy, as ``normal`` or as 0 beside 1."""
    for place in range(len(table.headings)):
        cells = {row[place] for row in table.rows}
        if 1 < len(cells) <= 30 and any(sounds_healthy(class_name(cell)) for cell in cells):
            return True
    return False
