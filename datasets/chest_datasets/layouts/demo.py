"""The generated ``demo`` set, for offline trials and tests."""

import dataclasses

import cv2
import numpy as np

from chest_datasets import phantom
from chest_datasets.catalog import Box, Case, Catalog

_PATIENTS = 300


def _draw(name: str) -> phantom.Phantom:
    label, patient, visit = name.removesuffix(".bmp").split("-")
    return phantom.draw(label, int(patient), int(visit))


class _DrawnFiles:
    def read(self, name: str) -> bytes:
        return cv2.imencode(".bmp", _draw(name).pixels)[1].tobytes()

    def stamp(self, name: str) -> bytes:
        return b""


def read() -> Catalog:
    cases = [
        Case(
            file=f"{label}-{patient}-{visit}.bmp",
            label=label,
            patient=str(patient),
            age=1 + patient % 7,
            sex="fm"[patient % 2],
        )
        for patient in range(_PATIENTS)
        for label in [phantom.CLASSES[patient % 3]]
        for visit in range(2)
    ]
    description = "synthetic chest phantoms with planted findings"
    catalog = Catalog("demo", "demo", description, _DrawnFiles(), cases, synthetic=True)
    return dataclasses.replace(
        catalog, any_disease="pneumonia", with_boxes=lambda _: _boxed(catalog)
    )


def _boxed(catalog: Catalog) -> Catalog:
    cases = [dataclasses.replace(case, boxes=_planted(case)) for case in catalog.cases]
    return dataclasses.replace(catalog, layout="boxes", cases=cases, findings=phantom.CLASSES[1:])


def _planted(case: Case) -> tuple[Box, ...]:
    """A box around the finding in each lung."""
    rows, columns = np.nonzero(_draw(case.file).finding)
    sides = [columns < phantom.SIZE // 2, columns >= phantom.SIZE // 2]
    lungs = [(columns[side].tolist(), rows[side].tolist()) for side in sides if side.sum() > 20]
    return tuple(Box(case.label, (min(x), min(y), max(x) + 1, max(y) + 1)) for x, y in lungs)
