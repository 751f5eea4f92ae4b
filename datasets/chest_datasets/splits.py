"""Split by patient, so that no person and no picture is on two sides."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from chest_datasets.catalog import SPLITS
from chest_datasets.errors import InputError
from chest_datasets.hashes import near_pairs
from chest_datasets.scan import Scan

HELD_OUT_SHARE = 0.15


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


def assign(scans: Sequence[Scan], source: str) -> Assignment:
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

    wanted = [] if "validation" in splits else ["validation"]
    if not any(scan.case.split for scan in scans):
        wanted.append("test")
    _hold_out(scans, people, splits, wanted)
    _require_every_class(scans, people, splits, source)
    return Assignment(splits, people, dict(left_out))


def _hold_out(
    scans: Sequence[Scan], people: np.ndarray, splits: list[str], wanted: list[str]
) -> None:
    frequency = Counter(scan.case.label for scan in scans)
    by_label = defaultdict(list)
    for person in members(people):
        if training := [i for i in person if splits[i] == "train"]:
            rarest = min((frequency[scans[i].case.label], scans[i].case.label) for i in training)
            by_label[rarest].append(training)
    for patients in by_label.values():
        # Hashing again keeps patients with many pictures from sorting first.
        patients.sort(key=lambda person: sha256(min(scans[i].digest for i in person)).digest())
        count = max(1, round(HELD_OUT_SHARE * len(patients)))
        for turn, split in enumerate(wanted):
            for person in patients[1:][turn * count : (turn + 1) * count]:
                for i in person:
                    splits[i] = split


def _require_every_class(
    scans: Sequence[Scan], people: np.ndarray, splits: list[str], source: str
) -> None:
    present = {(scan.case.label, split) for scan, split in zip(scans, splits, strict=True)}
    for label in sorted({scan.case.label for scan in scans}):
        for split in ("train", "validation"):
            if (label, split) not in present:
                count = len({people[i] for i, scan in enumerate(scans) if scan.case.label == label})
                raise InputError(
                    f"{source}: too few patients to split: the {split} split would have no "
                    f"{label!r} image ({count} distinct patients have that label)"
                )
