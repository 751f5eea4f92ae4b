"""Read labelled images for an existing model, leaving out the patients that it has seen."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.examples import Examples, read_examples
from chest_datasets.hashes import near_pairs
from chest_datasets.pixels import Header
from chest_datasets.scan import Scanner
from chest_datasets.splits import same_person, same_picture
from keras_pneumonia.reporting import notes
from keras_pneumonia.store.folder import ModelFolder
from keras_pneumonia.support.console import say_unreadable
from keras_pneumonia.workflows.assessment import Assessment


@dataclass(frozen=True)
class Unseen:
    examples: Examples
    split: np.ndarray
    """As the source gives it; may be empty."""
    headers: list[Header]
    unreadable: dict[str, str]
    notes: list[str]
    catalog: Catalog

    def assessment(
        self, chosen: np.ndarray, first_class: str, title: str, prevalence: float | None
    ) -> Assessment:
        return Assessment(
            self.examples[chosen],
            first_class,
            title,
            self.catalog.description,
            self.notes,
            prevalence,
            len(self.unreadable),
            [self.headers[i] for i in np.flatnonzero(chosen)],
            self.catalog.synthetic,
        )


def read_unseen(catalog: Catalog, split: str, models: Sequence[ModelFolder], size: int) -> Unseen:
    """The images of ``split``, or of ``"all"``, whose patients none of the models has seen.

    Patients are linked over the whole source, since what a model saw may be in another split.
    """
    cases = [case for case in catalog.cases if split in ("all", case.split)]
    if not cases:
        raise InputError(f"{catalog.source}: has no {split} split")
    examples, scans, unreadable = read_examples(catalog, cases, size)
    say_unreadable(unreadable)
    others = [case for case in catalog.cases if split not in ("all", case.split)]
    everyone = scans + [scan for scan, _ in Scanner(catalog, 1, others)]
    people = same_person(everyone, same_picture(everyone)) if others else examples.patient
    hashes, seen = np.stack([s.hash for s in everyone]), np.concatenate([m.seen() for m in models])
    patients = people[: len(scans)]
    keep = ~np.isin(patients, people[[i for i, _ in near_pairs(hashes, seen)]])
    if not keep.any():
        raise InputError(
            f"{catalog.source}: the model was trained or calibrated on all {len(keep):,} of these "
            "images or their patients; use images that it has not seen"
        )
    scans = [scan for scan, kept in zip(scans, keep, strict=True) if kept]
    remarks = notes.about_data(
        synthetic=catalog.synthetic or any(model.card.data.synthetic for model in models),
        without_patient_id=sum(not scan.case.patient for scan in scans),
        left_out=catalog.left_out
        | {
            "the model was fitted on, or that show the same patients": int((~keep).sum()),
            "could not be read": len(unreadable),
        },
    )
    return Unseen(
        dataclasses.replace(examples, patient=patients)[keep],
        np.array([scan.case.split for scan in scans]),
        [scan.header for scan in scans],
        unreadable,
        remarks,
        catalog,
    )
