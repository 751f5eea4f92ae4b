"""DICOM to the picture that a viewer would show, with bone white."""

import contextlib
import io
import re
from collections.abc import Iterator
from datetime import date

import cv2
import numpy as np
import pydicom
from pydicom import pixels as dicom_pixels

from chest_datasets.errors import UnreadableImage
from chest_datasets.pixels import Frame, Header, check_dimensions, stretch, to_8_bits

_LUNG_WINDOW = (-1350, 150)
"""Centre -600 and width 1,500. A CT file's own window is often for soft tissue."""
_YEARS_PER_UNIT = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1.0, "": 1.0}


def read_dicom(data: bytes) -> Iterator[Frame]:
    dataset = pydicom.dcmread(io.BytesIO(data))
    if "PixelData" not in dataset and "FloatPixelData" not in dataset:
        raise UnreadableImage("a DICOM file with no pixels")
    count = int(dataset.get("NumberOfFrames") or 1)
    check_dimensions(dataset.Columns, dataset.Rows, count)
    header = _header(dataset)
    for number in range(count):
        grey = _displayed(dicom_pixels.pixel_array(dataset, index=number), dataset)
        yield Frame(grey, header, number if count > 1 else None)


def _displayed(samples: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples = dicom_pixels.apply_color_lut(samples, dataset)
    if samples.ndim == 3:
        return cv2.cvtColor(to_8_bits(samples), cv2.COLOR_RGB2GRAY)

    def shown(stored: np.ndarray) -> np.ndarray:
        values = dicom_pixels.apply_modality_lut(stored, dataset)
        if _is_in_hounsfield_units(dataset):
            values = np.interp(values, _LUNG_WINDOW, (0, 255)).round().astype(np.uint8)
        else:
            values = dicom_pixels.apply_voi_lut(values, dataset)
        if values.dtype != np.uint8:
            values = stretch(values)
        inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
        return 255 - values if inverted else values

    if samples.dtype.kind == "f" or samples.dtype.itemsize > 2:
        return shown(samples)
    # Transforming each possible value once is several times faster than each pixel.
    lowest, highest = int(samples.min()), int(samples.max())
    table = shown(np.arange(lowest, highest + 1).astype(samples.dtype)[None])[0]
    return table.take(samples.astype(np.int32) - lowest)


def _is_in_hounsfield_units(dataset: pydicom.Dataset) -> bool:
    """A CT that was saved as an 8-bit picture has been windowed already."""
    is_ct = str(dataset.get("Modality", "")).strip().upper() == "CT"
    return is_ct and dataset.BitsAllocated > 8 and "RescaleIntercept" in dataset


def _years(age: str, born: str, studied: str) -> float | None:
    if stated := re.fullmatch(r"(\d+)\s*([DWMY]?)", age.upper()):
        return int(stated[1]) * _YEARS_PER_UNIT[stated[2]]
    with contextlib.suppress(ValueError):
        years = (date.fromisoformat(studied) - date.fromisoformat(born)).days / 365.25
        if 0 <= years < 110:  # anonymisers write birth dates such as 1900
            return years
    return None


def _header(dataset: pydicom.Dataset) -> Header:
    def text(keyword: str) -> str:
        return str(dataset.get(keyword) or "").strip()

    return Header(
        patient=text("PatientID"),
        age=_years(text("PatientAge"), text("PatientBirthDate"), text("StudyDate")),
        sex=text("PatientSex"),
        view=text("ViewPosition"),
        modality=text("Modality").upper(),
        body_part=text("BodyPartExamined").upper(),
    )
