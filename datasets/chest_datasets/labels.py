"""Settle the labels of any layout: rename them, join the healthy ones, leave out the unsure."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from functools import cache

from chest_datasets.catalog import Case, Catalog
from chest_datasets.cells import class_name
from chest_datasets.errors import InputError
from chest_datasets.names import (
    NO_FINDING,
    findings_of,
    finds_nothing,
    label_of,
    sounds_healthy,
    sounds_normal,
    sounds_uncertain,
)


def key_of(name: str) -> str:
    """Equal for ``Lung_Opacity`` and ``lung opacity``. A blank is ``n/a``."""
    return class_name(name.replace("_", " ")) or "n/a"


def levels_of(name: str) -> list[str]:
    """A name, then the wider ones that it falls under.

    >>> levels_of("Pneumonia/Viral/SARS")
    ['pneumonia/viral/sars', 'pneumonia/viral', 'pneumonia']
    """
    steps = key_of(name).split("/")
    return ["/".join(steps[:depth]) for depth in range(len(steps), 0, -1)]


def settle(catalog: Catalog, renames: Mapping[str, str]) -> Catalog:
    """Apply ``--label OLD=NEW``, and the rules that hold for every layout."""
    names = _new_names(catalog, {key_of(old): new for old, new in renames.items()})
    if all(new == [old] for old, new in names.items()):
        return catalog
    changes = [f"{old} as {label_of(new)}" for old, new in names.items() if new and new != [old]]
    notes = (*catalog.notes, *[f"Labels: read {', '.join(changes)}."] * bool(changes))
    catalog = dataclasses.replace(catalog, notes=notes)
    if catalog.findings or any(len(new) > 1 for new in names.values()):
        catalog = _with_findings(catalog, names)
    else:
        catalog = _with_classes(catalog, names)
    if not catalog.cases:
        raise InputError(f"{catalog.source}: no image is left with a known label")
    return catalog


def _new_names(catalog: Catalog, renames: dict[str, str]) -> dict[str, list[str]]:
    """For each class or finding, what it becomes: nothing, if it is left out."""
    labels = catalog.labels
    spelled = {key_of(name): name for name in labels}
    names = {}
    for name in labels:
        new = next((renames[key] for key in levels_of(name) if key in renames), None)
        if new is None:
            names[name] = [] if sounds_uncertain(name) else [name]
        else:
            parts = filter(str.strip, findings_of(new))
            names[name] = [spelled.get(key_of(part), class_name(part)) for part in parts]
    kept = sorted({new for some in names.values() for new in some})
    if names.get("-1") == [] and "-1" not in renames and kept == ["1"]:
        raise InputError(
            f"{catalog.source}: the labels are 1 and -1, and -1 often means uncertain; if it "
            "means healthy, pass --label=-1=normal"
        )
    if healthy := sorted(filter(finds_nothing, kept), key=lambda name: name != "normal"):
        one = NO_FINDING if NO_FINDING in healthy and catalog.findings else healthy[0]
        names = {old: [one if n in healthy else n for n in new] for old, new in names.items()}
    return names


def _with_classes(catalog: Catalog, names: dict[str, list[str]]) -> Catalog:
    cases, left_out = [], Counter(catalog.left_out)
    for case in catalog.cases:
        if new := names[case.label]:
            cases.append(case if new == [case.label] else case.called(new[0]))
        else:
            left_out[f"are labelled {case.label!r}"] += 1
    return dataclasses.replace(catalog, cases=cases, left_out=dict(left_out))


def _with_findings(catalog: Catalog, names: dict[str, list[str]]) -> Catalog:
    def diseases(old: str) -> set[str]:
        return {new for new in names.get(old, ()) if not sounds_healthy(new)}

    @cache
    def relabelled(label: str, unknown: tuple[str, ...]) -> tuple[str, tuple[str, ...]] | None:
        present = set().union(*map(diseases, findings_of(label)))
        if not present and not all(names[old] for old in findings_of(label)):
            return None
        doubtful = set().union(*map(diseases, unknown)) - present
        return label_of(present), tuple(sorted(doubtful))

    cases: list[Case] = []
    left_out = Counter(catalog.left_out)
    for case in catalog.cases:
        new = relabelled(case.label, case.unknown)
        if new == (case.label, case.unknown) and not case.boxes:
            cases.append(case)
        elif new:
            boxes = dict.fromkeys(
                dataclasses.replace(box, label=name)
                for box in case.boxes
                for name in sorted(diseases(box.label))
            )
            cases.append(dataclasses.replace(case, label=new[0], unknown=new[1], boxes=(*boxes,)))
        else:
            left_out[f"are labelled {case.label!r}"] += 1
    order = catalog.findings or catalog.labels
    findings = tuple(dict.fromkeys(new for old in order for new in sorted(diseases(old))))
    if not findings:
        raise InputError(f"{catalog.source}: no finding is left")
    return dataclasses.replace(
        catalog,
        cases=cases,
        findings=findings,
        left_out=dict(left_out),
        healthy_is_normal=catalog.healthy_is_normal or any(map(sounds_normal, names)),
    )
