"""Split by patient, so that no person and no picture is on two sides."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from chest_datasets.catalog import SPLITS, Catalog, findings_of
from chest_datasets.errors import InputError
from chest_datasets.hashes import near_pairs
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


def same_person(scans: Sequence[Scan], pictures: np.ndarray) -> np.ndarray:
    """A number for each scan, shared wherever a patient id, a file or a picture is."""
    sets = DisjointSet(range(len(scans)))
    first: dict[Hashable, int] = {}
    for i, scan in enumerate(scans):
        patient = ("patient", scan.case.patient or i)
        for key in (patient, ("file", scan.case.file), ("picture", pictures[i])):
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


def assign(scans: Sequence[Scan], catalog: Catalog) -> Assignment:
    """Keep the splits that the source gives, and draw the missing ones from training patients.

    The result depends on the pictures alone, not on their order, their names or a run's seed.
    """
    pictures = same_picture(scans)
    people = same_person(scans, pictures)
    splits = [scan.case.split for scan in scans]
    left_out: Counter[str] = Counter()

    def leave_out(position: int, reason: str) -> None:
        splits[position] = ""
        left_out[reason] += 1

    for person in members(people):
        furthest = max((splits[i] or "train" for i in person), key=SPLITS.index)
        for i in person:
            splits[i] = splits[i] or furthest
            if splits[i] != furthest:
                leave_out(i, f"shared a patient or a picture with the {furthest} split")
    for copies in members(pictures):
        kept = [i for i in copies if splits[i] in ("train", "validation")]
        for identical in members(scans[i].digest for i in kept):
            same = [kept[at] for at in identical]
            conflict = len({scans[i].case.label for i in same}) > 1
            for i in same if conflict else same[1:]:
                leave_out(i, "had conflicting labels" if conflict else "were exact duplicates")

    wanted = {} if "validation" in splits else {"validation": catalog.held_out[0]}
    if not any(scan.case.split for scan in scans):
        wanted["test"] = catalog.held_out[1]
    _hold_out(scans, people, splits, wanted)
    _require_every_class(scans, people, splits, catalog)
    return Assignment(splits, people, dict(left_out))


def _hold_out(
    scans: Sequence[Scan], people: np.ndarray, splits: list[str], wanted: dict[str, float]
) -> None:
    kinds = [
        [f"boxed {box.label}" for box in scan.case.boxes] or findings_of(scan.case.label)
        for scan in scans
    ]
    frequency = Counter(kind for some in kinds for kind in some)
    by_label = defaultdict(list)
    for person in members(people):
        if training := [i for i in person if splits[i] == "train"]:
            boxed = [i for i in training if scans[i].case.boxes]
            rarest = min((frequency[kind], kind) for i in boxed or training for kind in kinds[i])
            by_label[rarest].append(training)
    for patients in by_label.values():
        # Hashing again keeps patients with many pictures from sorting first.
        patients.sort(key=lambda person: sha256(min(scans[i].digest for i in person)).digest())
        spare = iter(patients[1:])
        for split, share in wanted.items():
            for person in itertools.islice(spare, max(1, round(share * len(patients)))):
                for i in person:
                    splits[i] = split


def _require_every_class(
    scans: Sequence[Scan], people: np.ndarray, splits: list[str], catalog: Catalog
) -> None:
    """Among many findings a rare one may be absent, but not all of them, nor all the boxes."""
    labels = [scan.case.label for scan in scans]
    if catalog.findings:
        diseased = [findings_of(label)[0] in catalog.findings for label in labels]
        labels = [catalog.any_disease if ill else "healthy" for ill in diseased]
    if any(scan.case.boxes for scan in scans):
        labels = ["boxed" if scan.case.boxes else "" for scan in scans]
    present = set(zip(labels, splits, strict=True))
    for label in sorted(set(labels) - {""}):
        for split in ("train", "validation"):
            if (label, split) not in present:
                count = len(set(people[np.array(labels) == label]))
                raise InputError(
                    f"{catalog.source}: too few patients to split: the {split} split would have "
                    f"no {label!r} image ({count} distinct patients have that label)"
                )
