"""Split by patient, so that no person and no picture is on two sides."""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import stem_of
from chest_datasets.hashes import near_pairs
from chest_datasets.names import NO_FINDING, SPLITS, findings_of, label_of
from chest_datasets.patients import placeholders
from chest_datasets.scan import Scan


def _numbered(sets: DisjointSet) -> np.ndarray:
    return np.unique([sets[i] for i in range(len(sets))], return_inverse=True)[1]


def same_picture(scans: Sequence[Scan]) -> np.ndarray:
    """A number for each scan, shared by exact and near duplicates."""
    hashes, which = np.unique([scan.hash for scan in scans], axis=0, return_inverse=True)
    sets = DisjointSet(range(len(hashes)))
    for i, j in near_pairs(hashes, hashes):
        sets.merge(i, j)
    return _numbered(sets)[which.ravel()]


def same_person(scans: Sequence[Scan], pictures: np.ndarray | None = None) -> np.ndarray:
    """A number for each scan, shared wherever an id or a file is, or a number in ``pictures``."""
    sets = DisjointSet(range(len(scans)))
    first: dict[Hashable, int] = {}
    stamped = placeholders([scan.case for scan in scans], [scan.ids for scan in scans])
    for i, scan in enumerate(scans):
        ids = [scan.case.patient, *(key for key in scan.ids if key not in stamped)]
        keys: list[Hashable] = [("patient", key) for key in ids if key]
        keys += [("file", scan.case.file), ("picture", i if pictures is None else pictures[i])]
        for key in keys:
            sets.merge(i, first.setdefault(key, i))
    return _numbered(sets)


def members(keys: Iterable[Hashable]) -> list[list[int]]:
    """The positions that share each key, in order of first appearance."""
    found = defaultdict(list)
    for position, key in enumerate(keys):
        found[key].append(position)
    return list(found.values())


@dataclass(frozen=True)
class Assignment:
    splits: list[str]
    """For each scan; empty for one that is left out."""
    people: np.ndarray
    left_out: dict[str, int]
    """How many scans, by reason."""
    cases: list[Case]
    """Each scan's case, with what other sources know of the same picture."""


def assign(scans: Sequence[Scan], catalog: Catalog, seen: np.ndarray | None = None) -> Assignment:
    """Keep the splits that the source gives, and draw the missing ones from training patients.

    The result does not depend on the order of the scans or on a run's seed. ``seen`` holds the
    hashes of pictures that a parent model was fitted on; their patients can only be trained on.
    """
    pictures = same_picture(scans)
    people = same_person(scans, pictures)
    cases = [scan.case for scan in scans]
    splits = [case.split for case in cases]
    left_out: Counter[str] = Counter()
    is_seen = np.zeros(len(scans), bool)
    if seen is not None:
        matched = [i for i, _ in near_pairs(np.stack([scan.hash for scan in scans]), seen)]
        is_seen = np.isin(people, people[matched])

    def leave_out(position: int, reason: str) -> None:
        splits[position] = ""
        left_out[reason] += 1

    for person in members(people):
        furthest = max((splits[i] or "train" for i in person), key=SPLITS.index)
        furthest = "train" if is_seen[person[0]] else furthest
        for i in person:
            splits[i] = splits[i] or furthest
            if splits[i] != furthest and is_seen[i]:
                leave_out(i, f"were for {splits[i]}, but the parent model has seen their patient")
            elif splits[i] != furthest:
                leave_out(i, f"shared a patient or a picture with the {furthest} split")
    for copies in members(pictures):
        kept = sorted((i for i in copies if splits[i]), key=lambda i: cases[i].part)
        for i in kept[1:]:
            if cases[i].part != cases[kept[0]].part:
                cases[kept[0]] = _combined(cases[kept[0]], cases[i])
                leave_out(i, "were in an earlier source too")
        kept = [i for i in copies if splits[i] in ("train", "validation")]
        for identical in members(scans[i].digest for i in kept):
            same = [kept[at] for at in identical]
            conflict = len({scans[i].case.label for i in same}) > 1
            for i in same if conflict else same[1:]:
                leave_out(i, "had conflicting labels" if conflict else "were exact duplicates")

    _hold_out(scans, cases, people, splits, catalog)
    splits = [split and ("train" if is_seen[i] else split) for i, split in enumerate(splits)]
    _require_every_class(cases, people, splits, is_seen, catalog)
    return Assignment(splits, people, dict(left_out), cases)


def _combined(first: Case, second: Case) -> Case:
    """One picture in two sources: the first is believed, and the second fills its gaps."""
    if (first.label == NO_FINDING) != (second.label == NO_FINDING):
        return first
    learned = set(first.unknown) - set(second.unknown)
    present = {*findings_of(first.label), *learned.intersection(findings_of(second.label))}
    unboxed = present - {box.label for box in first.boxes}
    return dataclasses.replace(
        first,
        label=label_of(present) if learned else first.label,
        unknown=tuple(name for name in first.unknown if name not in learned),
        boxes=first.boxes + tuple(box for box in second.boxes if box.label in unboxed),
    )


def _shares(cases: list[Case], splits: list[str], catalog: Catalog) -> list[dict[str, float]]:
    """For each source, the share of patients to draw for each split that it does not give."""
    given = {(case.part, case.split) for case in cases}
    kept = {(c.part, c.split) for c, split in zip(cases, splits, strict=True) if split == c.split}
    shares = []
    for number, part in enumerate(catalog.parts or [catalog]):
        wanted = {} if (number, "validation") in kept else {"validation": part.held_out[0]}
        if not any((number, split) in given for split in SPLITS):
            wanted["test"] = part.held_out[1]
        shares.append(wanted)
    return shares


def _hold_out(
    scans: Sequence[Scan],
    cases: list[Case],
    people: np.ndarray,
    splits: list[str],
    catalog: Catalog,
) -> None:
    def lot(person: list[int]) -> bytes:
        # Stored runs of the other layouts were split by pixels. Names survive re-encoding.
        if catalog.layout in ("rsna", "merged"):
            names = (ascii(cases[i].patient or stem_of(cases[i].file)).encode() for i in person)
            return sha256(min(names)).digest() + min(scans[i].digest for i in person)
        # Hashing again keeps patients with many pictures from sorting first.
        return sha256(min(scans[i].digest for i in person)).digest()

    shares = _shares(cases, splits, catalog)
    kinds = [[f"boxed {b.label}" for b in case.boxes] or findings_of(case.label) for case in cases]
    frequency = Counter(kind for some in kinds for kind in some)
    groups = defaultdict(list)
    for person in members(people):
        if training := [i for i in person if splits[i] == "train"]:
            boxed = [i for i in training if cases[i].boxes]
            rarest = min((frequency[kind], kind) for i in boxed or training for kind in kinds[i])
            _, part = min((len(shares[cases[i].part]), cases[i].part) for i in person)
            groups[part, rarest].append(training)
    for (part, _), patients in groups.items():
        spare = iter(sorted(patients, key=lot)[1:])
        for split, share in shares[part].items():
            for person in itertools.islice(spare, max(1, round(share * len(patients)))):
                for i in person:
                    splits[i] = split


def _require_every_class(
    cases: list[Case], people: np.ndarray, splits: list[str], is_seen: np.ndarray, catalog: Catalog
) -> None:
    """Among many findings a rare one may be absent, but not all of them, nor all the boxes."""
    labels = [case.label for case in cases]
    if catalog.findings:
        diseased = [findings_of(label)[0] in catalog.findings for label in labels]
        labels = [catalog.any_disease if ill else "healthy" for ill in diseased]
    if any(case.boxes for case in cases):
        labels = ["boxed" if case.boxes else "" for case in cases]
    present = set(zip(labels, splits, strict=True))
    gaps = [
        (label, split)
        for label in sorted(set(labels) - {""})
        for split in ("train", "validation")
        if (label, split) not in present
    ]
    if not gaps:
        return
    label, split = gaps[0]
    has_it = np.array(labels) == label
    count, seen = len(set(people[has_it])), len(set(people[has_it & is_seen]))
    if seen and split == "validation":
        raise InputError(
            f"{catalog.source}: the validation split would have no {label!r} image, because the "
            f"parent model has seen {seen} of those {count} patients; add patients that are new"
        )
    rare = " ".join(dict.fromkeys(f"--label '{name}='" for name, _ in gaps))
    raise InputError(
        f"{catalog.source}: too few patients to split: the {split} split would have "
        f"no {label!r} image ({count} distinct patients have that label)"
        + f". Join classes with --label OLD=NEW, or leave them out with {rare}"
        * (not catalog.findings)
    )
