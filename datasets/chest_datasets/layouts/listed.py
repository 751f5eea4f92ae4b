"""One case for each film, from lists that name it once for each finding, box or reader."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from chest_datasets.catalog import Box, Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.labels import key_of
from chest_datasets.names import (
    findings_of,
    label_of,
    sounds_healthy,
    sounds_normal,
    sounds_uncertain,
)

MAX_BOXES = 1000
_SAME_LESION_IOU = 0.5
_SAME_LESION_IOU_OF_TWO_READERS = 0.2

Rows = list[tuple[Case, str]]
"""What was said of one film, and by which reader."""


def one_case_a_film(
    draft: Catalog, renames: Mapping[str, str], readers: Sequence[str] | None = None
) -> Catalog:
    """``draft.cases`` are rows. The result has findings if any film has a box, or several."""
    rows = draft.cases
    renamed = {key_of(old): new for old, new in renames.items()}

    @cache
    def diseases(label: str) -> frozenset[str]:
        names = findings_of(label)
        return frozenset(n for n in names if not sounds_healthy(renamed.get(key_of(n), n)))

    labels = {row.label for row in rows}
    _refuse_boxes_of_class_zero(draft, renamed)
    films: dict[tuple[str, str], Rows] = defaultdict(list)
    is_plain = not any(row.boxes or row.unknown for row in rows) and "|" not in "".join(labels)
    repeats = Counter(row.file for row in rows)
    if is_plain and len(repeats) == len(rows):
        return draft
    # Most films have one row with no box, which needs no more thought.
    is_mixed = {label for label in labels if 0 < len(diseases(label)) < len(findings_of(label))}
    order: dict[object, Case | None] = {}
    for row, reader in zip(rows, readers or [""] * len(rows), strict=True):
        if row.boxes or repeats[row.file] > 1 or row.label in is_mixed:
            key = row.file, row.split * is_plain
            films[key].append((row, reader))
            order[key] = None
        else:
            order[row.file] = row
    for key, same in films.items():
        order[key] = _film(draft.source, same, {row.label: diseases(row.label) for row, _ in same})
    cases = list(filter(None, order.values()))
    left_out = Counter(draft.left_out) + Counter(
        {"have readers who disagree": len(order) - len(cases)}
    )
    notes = list(draft.notes)
    if len(order) < len(rows):
        notes.append(f"{len(rows):,} entries are about {len(order):,} films.")
    if readers and any(len({reader for _, reader in same}) > 1 for same in films.values()):
        notes.append("A finding or a box counts if more than half of a film's readers gave it.")
    drawn = len({(row.file, box) for row in rows for box in row.boxes if diseases(row.label)})
    if drawn > (kept := sum(len(case.boxes) for case in cases)):
        notes.append(f"{drawn:,} boxes were drawn around {kept:,} lesions; each is counted once.")
    catalog = dataclasses.replace(
        draft, cases=cases, left_out=draft.left_out | left_out, notes=tuple(notes)
    )
    if is_plain and not any(case.unknown or "|" in case.label for case in cases):
        return catalog
    kinds = {(case.label, case.unknown) for case in cases}
    names = {name for label, unknown in kinds for name in (*diseases(label), *unknown)}
    if not names:
        raise InputError(f"{draft.source}: has no box and no finding")
    named = cache(lambda label: label_of(diseases(label)))
    return dataclasses.replace(
        catalog,
        cases=[c if c.label == named(c.label) else c.called(named(c.label)) for c in cases],
        findings=tuple(sorted(names)),
        healthy_is_normal=any(map(sounds_normal, labels)),
    )


def _refuse_boxes_of_class_zero(draft: Catalog, renamed: Mapping[str, str]) -> None:
    """Some tools give a healthy image a box around everything. Others number diseases from 0."""
    for row in draft.cases:
        for box in row.boxes:
            if box.label == "0" and "0" not in renamed and min(box.corners) > 1:
                raise InputError(
                    f"{draft.source}: 0 usually means healthy, but {row.file} has a box of that "
                    "class; pass --label 0=NAME to name the finding, or --label 0=normal"
                )


def _film(source: str, rows: Rows, diseases: dict[str, frozenset[str]]) -> Case | None:
    first = rows[0][0]
    rows = [row for row in rows if not sounds_uncertain(row[0].label)] or rows
    facts: dict[str, Any] = {}
    for fact in ("patient", "split"):
        values = sorted({getattr(row, fact) for row, _ in rows} - {""})
        if len(values) > 1:
            raise InputError(f"{source}: {first.file} has more than one {fact}")
        facts[fact] = "".join(values)
    said: dict[str, set[str]] = defaultdict(set)
    for row, reader in rows:
        said[reader].update(findings_of(row.label))
    ill = set().union(*diseases.values())
    for names in said.values():
        if names & ill and names - ill:
            raise InputError(
                f"{source}: {first.file} is both healthy and {min(names & ill)!r}; if these are "
                "different readers' words, pass --column reader=HEADING"
            )
    votes = Counter(name for names in said.values() for name in names & ill)
    present = {name for name, count in votes.items() if 2 * count > len(said)}
    healthy = [min(names) for names in said.values() if not names & ill]
    if 2 * len(healthy) > len(said):
        return dataclasses.replace(first, label=min(healthy), boxes=(), unknown=(), **facts)
    if not present:
        return None
    unknown = {*votes, *(name for row, _ in rows for name in row.unknown)} - present
    drawn = dict.fromkeys((b, who) for row, who in rows for b in row.boxes if b.label in present)
    if len(drawn) > MAX_BOXES:
        raise InputError(f"{source}: {first.file} has over the limit of {MAX_BOXES:,} boxes")
    boxes = _lesions(drawn, len(said))
    return dataclasses.replace(
        first, label=label_of(present), boxes=boxes, unknown=tuple(sorted(unknown)), **facts
    )


def _lesions(drawn: Iterable[tuple[Box, str]], readers: int) -> tuple[Box, ...]:
    """Boxes around one lesion become their mean."""
    least = _SAME_LESION_IOU if readers == 1 else _SAME_LESION_IOU_OF_TWO_READERS
    groups: list[list[tuple[Box, str]]] = []
    for box, reader in drawn:
        overlaps = [
            (_iou(box, group[0][0]), -i)
            for i, group in enumerate(groups)
            if readers == 1 or all(reader != other for _, other in group)
        ]
        overlap, place = max(overlaps, default=(0, 0))
        if overlap >= least:
            groups[-place].append((box, reader))
        else:
            groups.append([(box, reader)])
    return tuple(_mean([box for box, _ in group]) for group in groups if 2 * len(group) > readers)


def _mean(boxes: list[Box]) -> Box:
    if len(boxes) == 1:
        return boxes[0]
    left, top, right, bottom = np.mean([box.corners for box in boxes], axis=0).tolist()
    return dataclasses.replace(boxes[0], corners=(left, top, right, bottom))


def _iou(one: Box, other: Box) -> float:
    if (one.label, one.drawn_on) != (other.label, other.drawn_on):
        return 0
    a, b = one.corners, other.corners
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return shared and shared / (areas - shared)
