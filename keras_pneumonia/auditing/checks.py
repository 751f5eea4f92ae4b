"""What ``audit`` looks for: leaks, duplicates, conflicts and shortcuts."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from chest_datasets.examples import Examples
from chest_datasets.names import findings_of
from chest_datasets.pixels import resize
from chest_datasets.scan import Scan
from chest_datasets.splits import members, same_person, same_picture
from keras_pneumonia.evaluation import intervals

SHORTCUT_AUC = 0.8
_FOLDS = 5


def find_groups(scans: Sequence[Scan]) -> dict[str, list[list[int]]]:
    """For each kind of problem, the groups of scans that have it."""

    def varied(group: list[int], trait: Callable[[Scan], object]) -> bool:
        return len({trait(scans[i]) for i in group}) > 1

    def split(scan: Scan) -> str:
        return scan.case.split or "train"

    copies = [group for group in members(same_picture(scans)) if len(group) > 1]
    patients = members(same_person(scans))
    return {
        "exact_duplicates": [g for g in members(scan.digest for scan in scans) if len(g) > 1],
        "near_duplicates": [g for g in copies if varied(g, lambda scan: scan.digest)],
        "conflicting_labels": [g for g in copies if varied(g, lambda scan: scan.case.label)],
        "images_across_splits": [g for g in copies if varied(g, split)],
        "patients_across_splits": [g for g in patients if varied(g, split)],
    }


def class_balance(scans: Sequence[Scan]) -> dict[str, dict[str, int]]:
    counts = Counter(
        (scan.case.split or "no split", name)
        for scan in scans
        for name in findings_of(scan.case.label)
    )
    splits, labels = (sorted(set(names)) for names in zip(*counts, strict=True))
    return {split: {label: counts[split, label] for label in labels} for split in splits}


def find_shortcuts(scans: Sequence[Scan], examples: Examples) -> list[dict[str, Any]]:
    """How well things that are not anatomy tell each class from the rest, on unseen patients."""
    border = np.ones((16, 16), bool)
    border[1:-1, 1:-1] = False
    clues = {
        "file size": np.log([[scan.file_bytes] for scan in scans]),
        "image size": np.log([[scan.width, scan.height] for scan in scans]),
        "brightness": np.array([[image.mean(), image.std()] for image in examples.image]),
        "border": np.array([resize(image, 16)[border] for image in examples.image], float),
    }
    rows = []
    for label, truth in _by_class(examples).items():
        if min(len(np.unique(examples.patient[side])) for side in (truth, ~truth)) < _FOLDS:
            continue
        folds = list(StratifiedGroupKFold(_FOLDS).split(truth, truth, examples.patient))
        statistics = {
            clue: intervals.auc(truth, _held_out_scores(values, truth, folds))
            for clue, values in clues.items()
        }
        for clue, auc in intervals.estimate(statistics, examples.patient).items():
            found = (auc["value"] or 0) >= SHORTCUT_AUC and (auc["low"] or 0) > 0.5
            rows.append({"clue": clue, "class": label, "auc": auc, "shortcut": found})
    return rows


def _held_out_scores(values: np.ndarray, truth: np.ndarray, folds: list[Any]) -> np.ndarray:
    if not np.ptp(values, axis=0).any():
        return np.zeros(len(truth))
    model = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=500)
    )
    return cross_val_predict(model, values, truth, cv=folds, method="decision_function")


def examples_to_show(group: list[int], scans: Sequence[Scan], most: int = 4) -> list[int]:
    """A few of a group's scans: first one of each split and label, since those are the problem."""
    kinds = {(scans[i].case.split, scans[i].case.label): i for i in reversed(group)}
    return list(dict.fromkeys([*sorted(kinds.values()), *group]))[: max(most, len(kinds))]


def mean_pictures(examples: Examples) -> dict[str, np.ndarray]:
    """For each class or finding, the mean of its images."""
    return {
        name: examples.image[has].mean(axis=0).astype("uint8")
        for name, has in _by_class(examples).items()
    }


def _by_class(examples: Examples) -> dict[str, np.ndarray]:
    listed = list(map(findings_of, examples.label.tolist()))
    return {n: np.array([n in names for names in listed]) for n in sorted(set().union(*listed))}
