"""Read labelled images for an existing model, leaving out the patients that it has seen."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chest_datasets.catalog import Case, Catalog, NoBoxes
from chest_datasets.errors import InputError
from chest_datasets.examples import Examples, read_examples
from chest_datasets.hashes import near_pairs
from chest_datasets.sources import open_source
from keras_pneumonia.console import say_unreadable
from keras_pneumonia.evaluation import notes
from keras_pneumonia.runtime.folder import SEEN, ModelFolder
from keras_pneumonia.runtime.headers import header_objection


@dataclass(frozen=True)
class Unseen:
    examples: Examples
    split: np.ndarray
    """As the source gives it; may be empty."""
    refused_by_header: np.ndarray
    unreadable: dict[str, str]
    notes: list[str]


def healthy_class(catalog: Catalog, folder: ModelFolder, named: str | None) -> str:
    classes, labels = folder.classes, catalog.labels
    if named is None and (classes[0] in labels or set(labels) <= set(classes)):
        return classes[0]
    return catalog.healthy_label(named)


def seen_hashes(folder: ModelFolder) -> np.ndarray:
    return np.load(folder.checked(SEEN), allow_pickle=False)


def of_other_patients(examples: Examples, hashes: np.ndarray) -> np.ndarray:
    seen = [i for i, _ in near_pairs(examples.hash, hashes)]
    return ~np.isin(examples.patient, examples.patient[seen])


def catalog_for(folder: ModelFolder, source: str | Path) -> Catalog:
    """A detector gets the boxes, if the source has any."""
    catalog = open_source(source)
    if folder.card["task"] == "detection":
        with contextlib.suppress(NoBoxes):
            return catalog.for_detection()
    return catalog


def read_unseen(catalog: Catalog, cases: list[Case], folder: ModelFolder) -> Unseen:
    examples, scans, unreadable = read_examples(catalog, cases, folder.image_size)
    say_unreadable(unreadable)
    keep = of_other_patients(examples, seen_hashes(folder))
    if not keep.any():
        raise InputError(
            f"{catalog.source}: the model was trained or calibrated on all {len(keep):,} of these "
            "images or their patients; use images that it has not seen"
        )
    scans = [scan for scan, kept in zip(scans, keep, strict=True) if kept]
    limits = folder.card["scope"]["header_limits"]
    remarks = notes.about_data(
        synthetic=catalog.synthetic or folder.card["data"]["synthetic"],
        without_patient_id=sum(not scan.case.patient for scan in scans),
        left_out=catalog.left_out
        | {
            "the model was fitted on, or that show the same patients": int((~keep).sum()),
            "could not be read": len(unreadable),
        },
    )
    return Unseen(
        examples[keep],
        np.array([scan.case.split for scan in scans]),
        np.array([header_objection(scan.header, limits) is not None for scan in scans]),
        unreadable,
        remarks,
    )
