"""The generated ``demo`` set, for offline trials and tests."""

import cv2

from chest_datasets import phantom
from chest_datasets.catalog import Case, Catalog

_PATIENTS = 300


class _DrawnFiles:
    def read(self, name: str) -> bytes:
        label, patient, visit = name.removesuffix(".bmp").split("-")
        pixels = phantom.draw(label, int(patient), int(visit)).pixels
        return cv2.imencode(".bmp", pixels)[1].tobytes()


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
    return Catalog("demo", "demo", description, _DrawnFiles(), cases, synthetic=True)
